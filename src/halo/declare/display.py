"""Headings with lines of text, laid out for a terminal and for a notebook."""

from __future__ import annotations

import html
from collections.abc import Iterable

Rows = list[tuple[str, list[str]]]
"""Headings, each with its lines."""


def with_units(value: float, units: str | None) -> str:
    return f"{value:g} {units or ''}".strip()


def listed(words: Iterable[str]) -> list[str]:
    """The words on one line, or no line if there are none."""
    line = ", ".join(words)
    return [line] if line else []


def as_text(title: str, rows: Rows) -> str:
    text = [title]
    for heading, lines in rows:
        text += [f"  {heading:12}{line}" for line in lines[:1]]
        text += [f"  {'':12}{line}" for line in lines[1:]]
    return "\n".join(text)


def as_html(title: str, rows: Rows) -> str:
    style = 'style="text-align: left; vertical-align: top"'
    body = (
        f"<tr><th {style}>{heading}</th>"
        f"<td {style}><code>{'<br>'.join(map(html.escape, lines))}</code></td></tr>"
        for heading, lines in rows
    )
    return f"<b>{html.escape(title)}</b><table>{''.join(body)}</table>"
