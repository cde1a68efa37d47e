"""Ranks side by side, as inline SVG."""

from collections.abc import Callable, Iterable, Sequence

from cudaguard.report import words

MOST_COLUMNS = 128
MOST_COLUMNS_WITH_GAPS = 64
MOST_COLUMNS_NUMBERED = 16
HEIGHT = 100
LOWEST = 5  # so that a rank which hit a site at all can be told from one that did not

Worded = Callable[[float], str]


class RankAxis:
    """Gives a rank the same column in every chart. Where ranks are many, neighbours share one."""

    def __init__(self, ranks: Sequence[int]) -> None:
        self.ranks = ranks
        self.ranks_per_column = share = max(1, -(-len(ranks) // MOST_COLUMNS))
        self._column_of = {rank: index // share for index, rank in enumerate(ranks)}
        self.labels = [
            words.numbered("rank", ranks[first : first + share], 3)
            for first in range(0, len(ranks), share)
        ]

    def _bars(self, heights: Iterable[tuple[int, int]]) -> str:
        gap = 0.12 if len(self.labels) <= MOST_COLUMNS_WITH_GAPS else 0
        return "".join(f"M{x + gap:g} {HEIGHT}v-{y}h{1 - 2 * gap:g}v{y}" for x, y in heights)

    def scale(self) -> str:
        few = len(self.ranks) <= MOST_COLUMNS_NUMBERED
        shown = self.ranks if few else (self.ranks[0], self.ranks[-1])
        numbers = "".join(f"<span>{rank}</span>" for rank in shown)
        return f'<p class="axis{" every" if few else ""}">{numbers}</p>'

    def chart(
        self, values: Iterable[tuple[int, float]], worded: Worded, marked: Iterable[int] = ()
    ) -> str:
        """A column shows the largest value of its ranks, so that a straggler stands out."""
        columns: dict[int, float] = {}
        for rank, value in values:
            column = self._column_of[rank]
            columns[column] = max(value, columns.get(column, 0))
        top = max(columns.values(), default=0) or 1
        heights = {x: max(LOWEST, round(HEIGHT * value / top)) for x, value in columns.items()}
        marks = {x: heights.pop(x, LOWEST) for x in sorted({self._column_of[r] for r in marked})}
        width = len(self.labels)
        readings = "|".join(worded(columns[x]) if x in columns else "" for x in range(width))
        return (
            f'<svg class="ranks" viewBox="0 0 {width} {HEIGHT}" preserveAspectRatio="none" '
            f'role="img" aria-label="Ranks side by side" data-readings="{readings}">'
            f'<path class="bars" d="{self._bars(heights.items())}"/>'
            f'<path class="marks" d="{self._bars(marks.items())}"/></svg>'
        )
