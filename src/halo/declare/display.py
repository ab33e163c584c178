"""Headings with lines of text, laid out for a terminal and for a notebook."""

from __future__ import annotations

import html
from collections.abc import Iterable

Rows = list[tuple[str, list[str]]]
"""Headings, each with its lines."""


def with_units(value: float, units: str | None) -> str:
    return f"{value:g} {units or ''}".strip()


def listed(words: Iterable[str]) -> list[str]:
    return [line] if (line := ", ".join(words)) else []


def as_text(title: str, rows: Rows) -> str:
    body = (
        f"  {'' if number else heading:12}{line}"
        for heading, lines in rows
        for number, line in enumerate(lines)
    )
    return "\n".join([title, *body])


def as_html(title: str, rows: Rows) -> str:
    style = 'style="text-align: left; vertical-align: top"'
    body = (
        f"<tr><th {style}>{heading}</th>"
        f"<td {style}><code>{'<br>'.join(map(html.escape, lines))}</code></td></tr>"
        for heading, lines in rows
    )
    return f"<b>{html.escape(title)}</b><table>{''.join(body)}</table>"
