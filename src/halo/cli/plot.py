"""`halo plot`"""

from __future__ import annotations

import re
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
            help="Take the nearest slice, as in z=0.5, time=100, "
            "time=2001-03-15 or gauges=Hilo. "
            "Default: the last record, and the middle of the first of three axes.",
        ),
    ] = None,
    x: Annotated[
        str | None,
        typer.Option("--x", metavar="AXIS", help="The axis that runs across the page, or time."),
    ] = None,
    y: Annotated[
        str | None,
        typer.Option(
            "--y",
            metavar="AXIS",
            help="The axis that runs up the page. --y time draws space against time.",
        ),
    ] = None,
    vmin: Annotated[
        float | None,
        typer.Option(metavar="VALUE", help="The low end of the colours, or of a line's range."),
    ] = None,
    vmax: Annotated[
        float | None,
        typer.Option(metavar="VALUE", help="The high end of the colours, or of a line's range."),
    ] = None,
    cmap: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="A colour map of matplotlib's, such as magma or gray_r."),
    ] = None,
) -> None:
    """Draw a field, a series, or an animation over time."""
    from ..output.reading import open_output
    from ..plot.picture import draw
    from ..plot.scale import Scale
    from ..plot.selection import Sides, default_variable, select, with_printable_text

    places, scale = _places(at or []), Scale(vmin, vmax, cmap)
    with open_output(store) as stored:
        dataset = with_printable_text(stored)
        name = field or default_variable(dataset)
        file = Path(output or f"{Path(store).stem}_{name}.png").expanduser()
        is_film = file.suffix.lower() == ".gif"
        data, sides = select(dataset, name, places, Sides(x, y), is_film)
        draw(data, sides, scale, dataset.attrs.get("title"), file)
    print(f"Wrote {file}", file=sys.stderr)


def _places(texts: list[str]) -> dict[str, str]:
    places = {}
    # A comma starts another place only before an "=", since a point's name may hold one.
    for text in (part for each in texts for part in re.split(",(?=[^,]*=)", each)):
        axis, _, value = (part.strip() for part in text.partition("="))
        if not axis or not value:
            remedy = "Write AXIS=VALUE, as in z=0.5 or time=100."
            raise InputError(f"cannot read --at {text}", remedy)
        places[axis] = value
    return places
