"""What each of a model's outputs holds, and the checks on that."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..declare.output import STATISTICS, Interval, Output, by_place, interval_of
from ..errors import InputError, KeyPath, suggest, under
from ..grid.grid import Place, describe_axes, place_on
from ..kernel.graph import Node, Read, apply, reads
from ..language.quantities import GridArray, Role, grid_array
from ..language.solving import REPORTS
from ..syntax.parser import parse
from .equations import Equations
from .masks import mask_array
from .stage import Query
from .staging import lower_query
from .tendencies import Assignments
from .windows import Window, window_of


class Statistic(NamedTuple):
    """The mean, min or max of a field or a definition, over the steps between two records."""

    reduction: str
    source: str


@dataclass(frozen=True, eq=False)
class Recording:
    """One output."""

    declared: Output
    path: KeyPath
    """Its place in the model."""
    interval: Interval
    fields: tuple[str, ...]
    """The fields and definitions that a record holds as they are."""
    statistics: Mapping[str, Statistic]
    """By the names of their variables."""
    series: Mapping[str, str | None]
    """For each series, the set of points at which it has its values, if any."""
    window: Window = field(default_factory=dict)
    """The part of the grid that a record holds."""

    @property
    def sources(self) -> dict[str, str]:
        """For each variable of a record, the field or definition that it comes from."""
        statistics = {name: each.source for name, each in self.statistics.items()}
        return {name: name for name in self.fields} | statistics


def lower_outputs(equations: Equations) -> tuple[Recording, ...]:
    model, found = equations.model, []
    for path, output in by_place(model.output).items():
        with under(*path):
            for key in ("fields", *STATISTICS):
                with under(key):
                    _require_on_grid(equations, getattr(output, key) or ())
            if model.time is None and (asked := [k for k in STATISTICS if getattr(output, k)]):
                cause = "a steady problem has no steps to take this over"
                raise InputError(cause, "Remove it, or give the model a `time`.", path=(asked[0],))
            fields = tuple(dict.fromkeys(model.fields if output.fields is None else output.fields))
            statistics = {
                f"{name}_{reduction}": Statistic(reduction, name)
                for reduction in STATISTICS
                for name in getattr(output, reduction)
            }
            series = {
                name: _points_of(equations, name, text) for name, text in output.series.items()
            }
            interval = interval_of(output, model._time)
        recording = Recording(output, path, interval, fields, statistics, series)
        found.append(_with_window(equations, recording) if output.at else recording)
    return tuple(found)


def _with_window(equations: Equations, output: Recording) -> Recording:
    sources = output.sources.values()
    places = {name: each.place for name, each in equations.fields.items() if name in sources}
    places |= {array.name: array.place for array in lower_definitions(equations, sources)}
    with under(*output.path, "at"):
        return replace(output, window=window_of(equations.grid, output.declared.at, places))


def _require_on_grid(equations: Equations, names: Iterable[str]) -> None:
    model = equations.model
    for name in (name for name in names if name not in model.fields):
        if name not in model.define:
            remedy = suggest(name, filter(str.isidentifier, [*model.fields, *model.define]))
            raise InputError(f"there is no field or definition '{name}'", remedy)
        if points := equations.scope.operand(name).points:
            cause = f"{name} has its values at {points}, and not on the grid"
            raise InputError(cause, f"Move it under output.series, as `{name}: {name}`.")


def _points_of(equations: Equations, name: str, text: str) -> str | None:
    """Checks a series, and returns its set of points."""
    grid = equations.grid
    with under("series", name):
        operand = equations.scope.operand(text)
        equations.scope.refuse_calls(parse(text), ["old"])
        if operand.is_on_grid(grid):
            axes = operand.spanned_axes(grid)
            extent = f"varies along {describe_axes(grid, axes)}"
            raise parse(text).error(
                "a series is one number, or one for each point, and this "
                + ("fills the grid" if len(axes) == len(grid) else extent),
                "Reduce it with sum, mean, integral, amin or amax, or sample it.",
            )
    return operand.points


def lower_series(equations: Equations, outputs: Iterable[Recording]) -> Query:
    """The query for the series of all the outputs."""
    texts: dict[str, str] = {}
    for output in outputs:
        for name, text in output.declared.series.items():
            if texts.setdefault(name, text) != text:
                cause = f"an earlier output has another series called {name}"
                raise InputError(cause, "Rename this one.", path=(*output.path, "series", name))
    return lower_query(equations, texts, "output.series.")


def lower_definitions(equations: Equations, names: Iterable[str]) -> Assignments:
    """Those of these names that are definitions, each as an array."""
    diagnostics = {}
    for name in (name for name in names if name not in equations.fields):
        with under("define", name):
            equations.scope.refuse_calls(parse(name), ("old", *REPORTS))
        node, target = equations.lower_anywhere(name, f"the output {name}")
        own = place_on(target.place, ()) if _is_one_number(equations, node) else target.place
        diagnostics[grid_array(name, own, Role.DIAGNOSTIC)] = node
    return diagnostics


def _is_one_number(equations: Equations, node: Node) -> bool:
    """Whether a value has no axes left of fields that have fewer than the grid."""
    fields = [equations.fields[name] for name in reads([node]) if name in equations.fields]
    return not node.axes and any(each.absent for each in fields)


def masks_of_definitions(
    equations: Equations, diagnostics: Assignments
) -> tuple[dict[str, GridArray], Assignments]:
    """The mask of each recorded definition that has a coast, and how to compute the new ones."""
    masks, assigned = dict[str, GridArray](), dict[tuple[Node, Place], GridArray]()
    for array, node in diagnostics.items():
        wet = equations.scope.coasts.wet(node, array.location)
        stored = wet.quantity if isinstance(wet, Read) else None
        if isinstance(stored, GridArray) and stored.place == array.place:
            masks[array.name] = stored
        elif wet and wet.axes <= array.axes:
            own = mask_array(array.name, array.place)
            masks[array.name] = assigned.setdefault((wet, array.place), own)
    return masks, {array: apply("sign", wet) for (wet, _), array in assigned.items()}
