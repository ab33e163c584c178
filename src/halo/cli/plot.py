"""`halo plot`"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

import typer

from ..errors import InputError


def plot(
    store: Annotated[
        str, typer.Argument(metavar="OUTPUT", help="A run's .zarr store or .nc file.")
    ],
    field: Annotated[
        str | None, typer.Option(metavar="NAME", help="A field or a series. Default: the first.")
    ] = None,
    output: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="A .png, .svg or .pdf, or a .gif to see every record. Default: STORE_FIELD.png.",
        ),
    ] = None,
    at: Annotated[
        list[str] | None,
        typer.Option(
            metavar="AXIS=VALUE",
            help="Take the nearest slice, as in z=0.5 or time=100. "
            "Default: the last record, and the middle of the first of three axes.",
        ),
    ] = None,
) -> None:
    """Draw a field, a series, or an animation over time."""
    from ..output.reading import open_output
    from ..plot.picture import draw
    from ..plot.selection import default_variable, select, with_printable_text

    with open_output(store) as stored:
        dataset = with_printable_text(stored)
        name = field or default_variable(dataset)
        file = Path(output or f"{Path(store).stem}_{name}.png").expanduser()
        is_film = file.suffix.lower() == ".gif"
        draw(select(dataset, name, _places(at or []), is_film), dataset.attrs.get("title"), file)
    print(f"Wrote {file}", file=sys.stderr)


def _places(texts: list[str]) -> dict[str, float]:
    places = {}
    for text in (part for each in texts for part in each.split(",")):
        axis, _, value = text.partition("=")
        try:
            places[axis.strip()] = float(value)
        except ValueError:
            remedy = "Write AXIS=VALUE, as in z=0.5 or time=100."
            raise InputError(f"cannot read --at {text}", remedy) from None
    return places
