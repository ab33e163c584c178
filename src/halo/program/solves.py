"""Lowers the solves of one item to linear systems, whose coefficients hold the walls and land."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError, KeyPath, under
from ..grid.metrics import volume
from ..kernel.graph import Node, apply, constant, read, reads, substitute
from ..language.opaque import Opaque
from ..language.operand import abridged, centres
from ..language.quantities import TIME, GridArray
from ..language.solving import SolveCall
from ..language.walled import with_wall, without_walls
from ..solvers.system import Coupling, System, Unknown
from ..syntax.parser import Term, shallow
from .equations import Equations, computed_range
from .linear import Form, NotLinear, UnknownValue, linear_form, negative, product, with_unknowns
from .methods import system_of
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
    forms = {}
    for name, call in calls.items():
        node = equations.lower_equation(call.equation, name, *path, name)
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
                raise _explain(equations, call.equation, calls) from None
    _require_unknowns(calls, forms, path)
    for group in _coupled_groups(forms):
        stencil = _stencil(equations, {name: forms[name] for name in group})
        right = tuple(negative(forms[name].get(None, constant(0))) for name in group)
        stencil, right = _in_range(stencil, right)
        asking = next((name for name in group if calls[name].method), group[0])
        with under(*path, asking):
            system = system_of(stencil, [calls[name] for name in group], equations.model.dtype)
        targets = tuple(equations.arrays[name] for name in group)
        yield LinearEquations(path, system, stencil, right, targets)


def _span(equations: Equations, name: str) -> tuple[tuple[int, int], ...]:
    grid = equations.grid
    return tuple(computed_range(grid, equations.fields[name], axis) for axis in range(len(grid)))


def _unknown_value(equations: Equations, name: str) -> Node:
    return read(UnknownValue(name, equations.arrays[name].axes))


def _mask(equations: Equations, name: str) -> Node:
    return read(equations.mask_arrays[name]) if name in equations.masks else constant(1)


def _walled_unknown(equations: Equations, name: str, ends_step: bool) -> Node:
    """An unknown that is zero on land, and that follows its conditions on and beyond the walls."""
    node = apply("where", _mask(equations, name), _unknown_value(equations, name), 0)
    later = {TIME.name: read(TIME) + equations.dt} if ends_step else {}
    for wall, values in equations.walls[name].items():
        values = {role: substitute(value, later) for role, value in values.items()}
        node = with_wall(equations.grid, node, equations.fields[name].closure(*wall), values)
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
            initial = equations.scope.lower(field.initial, equations.fields[name].location, name)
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
    return volume(equations.grid, at, lambda each: coasts.metric(each, at, read(field))).varying


def _explain(equations: Equations, equation: Term, names: Collection[str]) -> InputError:
    """The error for the innermost term of an equation that is not linear, or not local."""
    grid, scope = equations.grid, equations.scope
    unknowns = {name: _unknown_value(equations, name) for name in names}

    def fault(term: Term) -> Node | None:
        try:
            operand = scope.check(term)
            node = with_unknowns(operand.at(operand.nearest(centres(grid))), unknowns)
            linear_form(node, len(grid))
        except NotLinear as error:
            return error.node
        except InputError:  # an axis or a set of points, which has no value
            pass
        return None

    term, node, definition = equation, None, ""
    while inner := next(filter(fault, scope.parts(term)), None):
        definition = f", in the definition {term.name}" if term.is_name else definition
        term, node = inner, fault(inner)
    read_here = {each.name for each in scope.within(term) if each.is_name}
    used = [name for name in names if name in read_here]
    if isinstance(node, Opaque):
        return term.error(
            f"a solve reads its unknown only through stencils, and {abridged(term.text)} reads "
            f"all of {' and '.join(used)}{definition}",
            f"Write old({used[0]}) in it. A free constant needs no such term: its mean is zero.",
        )
    return term.error(
        f"a solve must be linear in {' and '.join(used)}, "
        f"and {abridged(term.text)} is not{definition}",
        f"Write old({used[0]}) where the value from before the item will do, as in "
        f"old({used[0]}) * {used[0]}. To iterate on that, put the item in a repeat.",
    )
