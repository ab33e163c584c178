"""Turns tendencies and a scheme into the assignments of one step."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from ..kernel.graph import Node, apply, constant, read, substitute
from ..language.quantities import STEP, GridArray, Role
from ..language.shifts import total
from .schemes import NOW, Scheme

Assignments = dict[GridArray, Node]


def time_at(dt: Node, fraction: float = 0) -> Node:
    """The time since the start, at a fraction of the step. It is never summed, so cannot drift."""
    return (read(STEP) + fraction) * dt


def stored_slope(field: GridArray, slope: str) -> GridArray:
    """The array in which a scheme keeps a slope of a field. Checkpoints store it by this name."""
    return replace(field, name=f"{field.name}@{slope}", role=Role.TENDENCY)


def estimate_of(field: GridArray) -> GridArray:
    """The array of a field's provisional value, between two stages."""
    return replace(field, name=f"{field.name}@estimate", role=Role.ESTIMATE)


def scheme_assignments(
    scheme: Scheme, tendencies: Mapping[GridArray, Node], dt: Node
) -> Iterator[tuple[Node, Assignments]]:
    """For each stage of the scheme, its time and what it assigns."""
    estimates = {field.name: read(estimate_of(field)) for field in tendencies}
    for stage in scheme.stages:
        is_first, is_last = stage is scheme.stages[0], stage is scheme.stages[-1]
        assigned: Assignments = {}
        for field, tendency in tendencies.items():
            stored = set(stage.weights).union(*stage.stores.values())
            slopes: dict[str, Node] = {name: read(stored_slope(field, name)) for name in stored}
            slopes[NOW] = tendency if is_first else substitute(tendency, estimates)
            change = total(slopes[s] * (_by_step(w) * dt) for s, w in stage.weights.items())
            if stage.carry:
                change = (estimates[field.name] - read(field)) * stage.carry + change
            assigned[field if is_last else estimate_of(field)] = read(field) + change
            for name, weights in stage.stores.items():
                terms = (slopes[slope] * weight for slope, weight in weights.items())
                assigned[stored_slope(field, name)] = total(terms)
        yield time_at(dt, stage.at), assigned


def _by_step(weights: tuple[float, ...]) -> Node:
    """The weight for the current step. The last one holds for all later steps."""
    chosen: Node = constant(weights[-1])
    for step, weight in enumerate(weights[:-1]):
        chosen = apply("where", apply("equal", read(STEP), step), weight, chosen)
    return chosen
