"""A model at a glance, for a terminal and for a notebook."""

from __future__ import annotations

import html
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ..declare.grid import describe_location
from .settings import step_count

if TYPE_CHECKING:
    from .model import Model

Rows = list[tuple[str, list[str]]]
"""Headings, each with its lines."""


def model_rows(model: Model) -> Rows:
    grid, time = model.grid, model.time
    axes = [
        f"{name}: {axis.cells} cells from {axis.extent[0]:g} to "
        + _with_units(axis.extent[1], axis.units)
        + ", periodic" * axis.periodic
        for name, axis in grid.items()
    ]
    fields = [
        f"{name} at {describe_location(grid, model._program.fields[name].location)}"
        + (f", in {field.units}" if field.units else "")
        for name, field in model.fields.items()
    ]
    equations = [f"d{name}/dt = {text}" for name, text in model.tendencies.items()]
    equations += [f"{name} <- {text}" for update in model.updates for name, text in update.items()]
    scheme = f", by {time.scheme}" if model.tendencies else ""
    rows = {
        "grid": axes,
        "fields": fields,
        "parameters": _listed(f"{name} = {value:g}" for name, value in model.parameters.items()),
        "inputs": _listed(model.inputs),
        "points": _listed(model.points),
        "define": _listed(model.define),
        "equations": [" ".join(equation.split()) for equation in equations],
        "time": [f"{step_count(time)} steps of {_with_units(time.dt, time.units)}{scheme}"],
    }
    return [(heading, lines) for heading, lines in rows.items() if lines]


def _with_units(value: float, units: str | None) -> str:
    return f"{value:g} {units or ''}".strip()


def _listed(words: Iterable[str]) -> list[str]:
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
