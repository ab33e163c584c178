"""Lowers tendencies and a scheme to the assignments of one step."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ..kernel.graph import Node, apply, constant, read, substitute
from ..language import names
from ..language.stencils import total
from .schemes import Scheme, Substep

_STEP, _DT = read(names.STEP), read(names.TIME_STEP)


def time_at(fraction: float = 0) -> Node:
    """The time since the start, at a fraction of this step. From its number, so it never drifts."""
    return (_STEP + fraction) * _DT


def register(field: str, role: str) -> str:
    """The name of an array that a scheme keeps beside a field."""
    return f"{field}@{role}"


def field_of(array: str) -> str:
    return array.partition("@")[0]


def is_slope(array: str) -> bool:
    """Whether an array holds a stored tendency, to which the field's conditions do not apply."""
    return array.partition("@")[2] not in ("", "stage")


def substeps(
    scheme: Scheme, tendencies: Mapping[str, Node], ndim: int
) -> Iterator[tuple[Node, dict[str, Node]]]:
    """For each substep, its time and what it assigns."""

    def array(name: str) -> Node:
        return read(name, range(ndim))

    stages = {field: array(register(field, "stage")) for field in tendencies}
    for substep in scheme.substeps:
        time = time_at(substep.at)
        known = {names.TIME: time, **({} if substep is scheme.substeps[0] else stages)}
        assigned = {}
        for field, tendency in tendencies.items():
            slopes = {role: array(register(field, role)) for role in _slopes_read(substep)}
            slopes["now"] = substitute(tendency, known)
            change = total(slopes[s] * (_by_step(w) * _DT) for s, w in substep.weights.items())
            if substep.carry:
                change = (stages[field] - array(field)) * substep.carry + change
            target = field if substep is scheme.substeps[-1] else register(field, "stage")
            assigned[target] = array(field) + change
            for role, weights in substep.stores.items():
                assigned[register(field, role)] = total(slopes[s] * w for s, w in weights.items())
        yield time, assigned


def _slopes_read(substep: Substep) -> set[str]:
    return set(substep.weights).union(*substep.stores.values())


def _by_step(weights: tuple[float, ...]) -> Node:
    chosen = constant(weights[-1])
    for step, weight in enumerate(weights[:-1]):
        chosen = apply("where", apply("equal", _STEP, step), weight, chosen)
    return chosen
