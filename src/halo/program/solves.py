"""Lowers the solves of one item to linear systems, whose coefficients hold the walls and land."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..errors import KeyPath, under
from ..grid.metrics import volume
from ..kernel.graph import Node, apply, constant, read, reads, substitute
from ..language.quantities import TIME, GridArray, wall_time
from ..language.solving import SolveCall
from ..language.walled import with_wall, without_walls
from ..solvers.system import Coupling, System, Unknown
from ..syntax.parser import shallow
from .equations import Equations, computed_range
from .linear import Form, NotLinear, linear_form, negative, product, unknown_value, with_unknowns
from .methods import system_of
from .not_linear import explain_not_linear
from .stencil import Stencil
from .trials import typical_value

_LARGEST_PLAIN_EXPONENT = 24


@dataclass(frozen=True, eq=False)
class LinearEquations:
    """Some solves that read each other, and so are one system."""

    path: KeyPath
    system: System
    stencil: Stencil
    right: tuple[Node, ...]
    targets: tuple[GridArray, ...]

    @property
    def graphs(self) -> list[Node]:
        return [*self.stencil.graphs, *self.right]

    def rewritten(self, change: Callable[[Node], Node]) -> LinearEquations:
        """The same system, with each of its graphs changed."""
        stencil = replace(
            self.stencil,
            coefficients={key: change(node) for key, node in self.stencil.coefficients.items()},
            masks=tuple(map(change, self.stencil.masks)),
            volumes=tuple(map(change, self.stencil.volumes)),
        )
        return replace(self, stencil=stencil, right=tuple(map(change, self.right)))


def lower_solves(
    equations: Equations, calls: Mapping[str, SolveCall], path: KeyPath, ends_step: bool
) -> Iterator[LinearEquations]:
    """The systems of the item at `path`. If it `ends_step`, the unknowns' walls are a dt later."""
    unknowns = {name: _walled_unknown(equations, name, ends_step) for name in calls}
    later = {wall_time(name).name: read(TIME) + equations.dt for name in calls if ends_step}
    forms = {}
    for name, call in calls.items():
        node = substitute(equations.lower_equation(call.equation, name, *path, name), later)
        first, last = zip(*_span(equations, name), strict=True)
        with under(*path, name), shallow():
            if any(np.greater(first, last)):
                raise call.term.error(
                    f"every point of {name} lies on a wall that dictates its value",
                    "Give the grid more cells between those walls.",
                )
            try:
                node = without_walls(equations.grid, with_unknowns(node, unknowns), last, first)
                forms[name] = linear_form(node, len(equations.grid))
            except NotLinear:
                raise explain_not_linear(equations, call.equation, name, calls) from None
    _require_unknowns(calls, forms, path)
    for group in _coupled_groups(forms):
        _require_same_axes(equations, {name: calls[name] for name in group}, path)
        stencil = _stencil(equations, {name: forms[name] for name in group})
        right = tuple(negative(forms[name].get(None, constant(0))) for name in group)
        stencil, right = _in_range(stencil, right)
        asking = next((name for name in group if calls[name].method), group[0])
        with under(*path, asking):
            system = system_of(stencil, [calls[name] for name in group], equations.model.dtype)
        targets = tuple(equations.arrays[name] for name in group)
        yield LinearEquations(path, system, stencil, right, targets)


def _span(equations: Equations, name: str) -> tuple[tuple[int, int], ...]:
    grid, field = equations.grid, equations.fields[name]
    return tuple(
        computed_range(grid, field, axis) if axis in field.axes else (0, 0)
        for axis in range(len(grid))
    )


def _mask(equations: Equations, name: str) -> Node:
    return read(equations.mask_arrays[name]) if name in equations.masks else constant(1)


def _walled_unknown(equations: Equations, name: str, ends_step: bool) -> Node:
    """An unknown that is zero on land, and that follows its conditions on and beyond the walls."""
    node = apply("where", _mask(equations, name), unknown_value(equations.arrays[name]), 0)
    later = {TIME.name: read(TIME) + equations.dt} if ends_step else {}
    placement, walls = equations.exchanged[name]  # its coupled walls are written out already
    for wall, values in walls.items():
        values = {role: substitute(value, later) for role, value in values.items()}
        node = with_wall(equations.grid, node, placement.closure(*wall), values)
    return node


def _require_unknowns(
    calls: Mapping[str, SolveCall], forms: Mapping[str, Form], path: KeyPath
) -> None:
    """Refuse an equation without an unknown, and an unknown without an equation."""
    for name, call in calls.items():
        is_read = any(name in _read_by(form) for form in forms.values())
        if not is_read or not _read_by(forms[name]):
            with under(*path, name):
                raise call.equation.error(
                    f"this equation does not depend on {name}, so it cannot be solved for it",
                    f"Write {name} in it, outside old(...). To assign a value, leave out solve.",
                )


def _require_same_axes(equations: Equations, calls: Mapping[str, SolveCall], path: KeyPath) -> None:
    first, *others = calls
    for name in (
        name for name in others if equations.arrays[name].axes != equations.arrays[first].axes
    ):
        with under(*path, name):
            raise calls[name].equation.error(
                f"{first} and {name} have different axes, so they cannot be solved for together",
                "Solve for them in separate items, the one with fewer axes first.",
            )


def _read_by(form: Form) -> set[str]:
    return {part.unknown for part in form if part}


def _coupled_groups(forms: Mapping[str, Form]) -> list[list[str]]:
    groups: list[set[str]] = []
    for name, form in forms.items():
        joined = {name, *_read_by(form)}
        joined = joined.union(*(group for group in groups if group & joined))
        groups = [*(group for group in groups if not group & joined), joined]
    return [[name for name in forms if name in group] for group in groups]


def _stencil(equations: Equations, forms: Mapping[str, Form]) -> Stencil:
    grid, names, zero = equations.grid, list(forms), (0,) * len(equations.grid)
    coefficients: dict[Coupling, Node] = {}
    for row, form in enumerate(forms.values()):
        for part, value in form.items():
            if part is None:
                continue
            coefficients.setdefault(Coupling(row, names.index(part.unknown), zero), constant(0))
            if part.offset != zero:  # the row sum stands for the diagonal
                coefficients[Coupling(row, names.index(part.unknown), part.offset or zero)] = value
    unknowns = tuple(
        Unknown(
            name,
            equations.fields[name].location,
            _span(equations, name),
            equations.fields[name].fold_sign,
            is_masked=name in equations.masks,
        )
        for name in names
    )
    masks = tuple(_mask(equations, name) for name in names)
    volumes = tuple(_volume(equations, equations.arrays[name]) for name in names)
    typical = _typical_values(equations, reads(coefficients.values()))
    return Stencil(grid, unknowns, dict(sorted(coefficients.items())), masks, volumes, typical)


def _typical_values(equations: Equations, names: Collection[str]) -> dict[str, float]:
    """See `Stencil.typical`."""
    typical = {}
    for name, field in equations.model.fields.items():
        if name in names and name not in equations.changing and isinstance(field.initial, str):
            initial = equations.scope.lower(field.initial, equations.fields[name].place, name)
            typical[name] = typical_value(equations.grid, initial)
    return typical


def _in_range(stencil: Stencil, right: tuple[Node, ...]) -> tuple[Stencil, tuple[Node, ...]]:
    """The system times a power of two, if its units would strain the range of float32."""
    here = np.ix_(*stencil.sample)
    largest = max(abs(stencil.expected(each, here)).max() for each in stencil.coefficients)
    exponent = math.frexp(largest)[1]
    if abs(exponent) <= _LARGEST_PLAIN_EXPONENT:
        return stencil, right
    scale = math.ldexp(1, -exponent)

    def scaled(node: Node) -> Node:
        return product(constant(scale), node)

    coefficients = {coupling: scaled(node) for coupling, node in stencil.coefficients.items()}
    return replace(stencil, coefficients=coefficients), tuple(map(scaled, right))


def _volume(equations: Equations, field: GridArray) -> Node:
    """The weights of `mean`."""
    coasts, at = equations.scope.coasts, field.location
    whole = volume(equations.grid, at, field.axes, lambda m: coasts.metric(m, at, read(field)))
    return whole.varying if whole.varying.axes <= field.axes else constant(1)
