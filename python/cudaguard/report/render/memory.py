"""What the formats say of who holds the memory: at an error, at the peak, and on each card."""

from collections import defaultdict
from collections.abc import Iterator

from cudaguard.report import words
from cudaguard.report.read.findings import Holder, Snapshot
from cudaguard.report.read.processes import Process, State
from cudaguard.report.render import sentences
from cudaguard.report.render.health import who
from cudaguard.report.table.cards import Card, Tenant
from cudaguard.report.table.report import Report, Shortage
from cudaguard.report.words import counted

LEAST_PEAK_BYTES = 64 << 20
NO_CARDS = "No live process in these logs holds a card"


def kind_of_holders(snapshot: Snapshot) -> str:
    if snapshot.tensors and any(holder.library for holder in snapshot.holders):
        return (
            "The holders made PyTorch's live tensors, or grew what the library in brackets holds."
        )
    if snapshot.tensors:
        return "The holders are the lines that made the live tensors."
    return "The holders are the lines that called the driver; under a cache, those that grew it."


def holder_size(holder: Holder) -> str:
    return "~" * holder.estimated + words.size(holder.bytes)


def holder_place(holder: Holder, report: Report) -> str:
    if holder.fragmented:
        return "free fragments of the cache; PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True helps"
    if holder.cached:
        return "idle cache, which torch.cuda.empty_cache() returns"
    text = sentences.line_and_site(holder.place, report)
    return f"{text} ({holder.library})" if holder.library else text


def holder_text(holder: Holder, report: Report) -> str:
    return f"{holder_size(holder)} held by {holder_place(holder, report)}"


def scattered(snapshot: Snapshot, most: int, report: Report) -> list[str]:
    """Names the line whose holders come after the `most` largest, but together outweigh one."""
    by_line = defaultdict(list)
    for holder in snapshot.holders:
        if holder.place.user_site:
            by_line[holder.place.user_site].append(holder)
    shown = snapshot.holders[:most]
    hidden = [group for group in by_line.values() if group[0] not in shown]
    group = max(hidden, key=lambda group: sum(one.bytes for one in group), default=[])
    total = sum(one.bytes for one in group)
    if len(group) < 2 or total <= shown[-1].bytes:
        return []
    size = "~" * any(one.estimated for one in group) + words.size(total)
    line = sentences.line_at(group[0].place, report)
    return [f"{line} holds {size} in all, at {len(group)} places in the code that it calls"]


def _amounts(held: int, used: int | None) -> str:
    return words.size(held) + ("" if used is None else f" ({words.size(used)} in use)")


def shortage_heading(shortage: Shortage) -> str:
    group, finding = shortage.group, shortage.group.finding
    what = "Out of GPU memory" if finding.kind == "out_of_memory" else "Over the memory limit"
    times = ("at least " if group.is_lower_bound else "") + counted(group.calls, "time")
    return f"{what} {times} at {finding.line}"


def shortage_notes(shortage: Shortage) -> Iterator[str]:
    snapshot = shortage.snapshot
    yield f"last at {words.moment(shortage.last_time)} in {who([shortage.process])}"
    parts = [f"asked for {words.size(snapshot.bytes)}"] if snapshot.bytes else []
    if snapshot.held_bytes is not None:
        parts.append(f"held {_amounts(snapshot.held_bytes, snapshot.used_bytes)}")
    if parts:
        device = "" if snapshot.device is None else f" on GPU {snapshot.device}"
        yield f"it {' and '.join(parts)}{device}"


def _may_share(process: Process, uuid: str | None) -> bool:
    uuids = {snapshot.device_uuid for snapshot in process.memory.values()}
    return not (uuid and uuids) or uuid in uuids


def neighbours(shortage: Shortage, report: Report) -> Iterator[str]:
    """The process itself names its user's other processes. Anyone else is known from the logs."""
    victim, snapshot = shortage.process, shortage.snapshot
    for other in snapshot.others:
        largest = f": {holder_text(other.holder, report)}" if other.holder else ""
        yield f"pid {other.pid} held {_amounts(other.held_bytes, other.used_bytes)}{largest}"
    if shortage.group.finding.kind == "out_of_memory" and snapshot.held_bytes is not None:
        named = {victim.pid, *(other.pid for other in snapshot.others)}
        on_host = (p for p in report.processes if p.host == victim.host and p.pid not in named)
        held = {
            p: p.held_at(shortage.last_time) for p in on_host if _may_share(p, snapshot.device_uuid)
        }
        if held and held[most := max(held, key=held.__getitem__)] > 2 * snapshot.held_bytes:
            yield f"{who([most])} held {words.size(held[most])} on one of that host's GPUs then"


def leaks(report: Report) -> list[str]:
    return [
        f"Memory keeps growing at {sentences.line_and_site(holder.place, report)}, to "
        f"{words.size(holder.bytes)} in {who([process])}: something keeps the tensors made there; "
        "let them go, or keep only .detach().cpu() or .item()"
        for process, holder in report.leaks
    ]


def peak(report: Report) -> tuple[str, Snapshot] | None:
    """A heading and the holders, unless the peak is small or an error has named them already."""
    if not report.peak or report.shortages or not report.is_one_job:
        return None
    process, snapshot = report.peak
    if (snapshot.held_bytes or 0) < LEAST_PEAK_BYTES or not snapshot.holders:
        return None
    whose = f", in {who([process])}" if len(report.processes) > 1 else ""
    amounts = _amounts(snapshot.held_bytes or 0, snapshot.used_bytes)
    return f"At the peak of its use, GPU {snapshot.device} held {amounts}{whose}", snapshot


def card_title(card: Card) -> str:
    name = "A GPU" if card.number is None else f"GPU {card.number}"
    uuid = f" ({card.uuid[:12]})" if card.uuid else ""
    idle = f", {words.size(card.idle_bytes)} of it by idle processes" if card.idle_bytes else ""
    return f"{name}{uuid} on {words.clipped(card.host)}: {words.size(card.held_bytes)} held{idle}"


def _activity(process: Process) -> str:
    if process.state is State.IDLE:
        return f"idle for {words.duration(process.gauges.idle_seconds)}"
    return str(process.state.value)


def tenant_text(tenant: Tenant) -> str:
    activity = "computing only on other cards" if tenant.is_stray else _activity(tenant.process)
    used = tenant.snapshot.used_bytes
    in_use = "" if used is None else f", with {words.size(used)} in use"
    return f"{who([tenant.process])}: {activity}{in_use}"
