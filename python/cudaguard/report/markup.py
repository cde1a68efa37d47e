"""Small parts of the HTML page."""

import html
from collections.abc import Iterable

from cudaguard.commands.parsing import printable


def text(plain: str) -> str:
    """Everything that came from a log goes through here."""
    return html.escape(printable(plain))


def listed(lines: Iterable[str]) -> str:
    return "<ul>" + "".join(f"<li>{text(line)}</li>" for line in lines) + "</ul>"


def bar(value: float, largest: float) -> str:
    fill = f'<i style="width:{value / largest:.1%}"></i>' if value else ""
    return f'<span class="bar">{fill}</span>'
