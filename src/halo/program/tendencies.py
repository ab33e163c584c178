"""Turns tendencies and a scheme into the assignments of one step."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from ..kernel.graph import Node, Read, apply, constant, read, substitute
from ..language.quantities import EARLIER_STEPS, ELAPSED, STEP, GridArray, Role, is_adaptive
from ..language.shifts import total
from .schemes import NOW, Scheme, StageCoefficients, Weight

Assignments = dict[GridArray, Node]


def time_at(dt: Read, fraction: float = 0) -> Node:
    """The time since the start, at a fraction of the step. Fixed steps are counted, not summed."""
    if not is_adaptive(dt):
        return (read(STEP) + fraction) * dt
    return read(ELAPSED) + dt * fraction if fraction else read(ELAPSED)


def stored_slope(field: GridArray, slope: str) -> GridArray:
    """The array in which a scheme keeps a slope of a field. Checkpoints store it by this name."""
    return replace(field, name=f"{field.name}@{slope}", role=Role.TENDENCY)


def estimate_of(field: GridArray) -> GridArray:
    """The array of a field's provisional value, between two stages."""
    return replace(field, name=f"{field.name}@estimate", role=Role.ESTIMATE)


def scheme_assignments(
    scheme: Scheme, tendencies: Mapping[GridArray, Node], dt: Read
) -> Iterator[tuple[Node, Assignments]]:
    """For each stage of the scheme, its time and what it assigns."""
    estimates = {field.name: read(estimate_of(field)) for field in tendencies}
    for stage in scheme.stages:
        is_first, is_last = stage is scheme.stages[0], stage is scheme.stages[-1]
        assigned: Assignments = {}
        for field, tendency in tendencies.items():
            slopes: dict[str, Node] = {
                name: read(stored_slope(field, name)) for name in stage.slopes
            }
            slopes[NOW] = tendency if is_first else substitute(tendency, estimates)
            change = weighted_change(stage, slopes, dt)
            if stage.carry:
                change = (estimates[field.name] - read(field)) * stage.carry + change
            assigned[field if is_last else estimate_of(field)] = read(field) + change
            for name, slope in slopes_to_store(stage, slopes).items():
                assigned[stored_slope(field, name)] = slope
        yield time_at(dt, stage.at), assigned


def weighted_change(stage: StageCoefficients, slopes: Mapping[str, Node], dt: Read) -> Node:
    """What a stage adds for these slopes."""
    weights = stage.weights
    if is_adaptive(dt):
        weights = stage.uneven_weights(*(read(each) / dt for each in EARLIER_STEPS))
    return total(slopes[name] * (_by_step(each) * dt) for name, each in weights.items())


def slopes_to_store(stage: StageCoefficients, slopes: Mapping[str, Node]) -> dict[str, Node]:
    return {
        name: total(slopes[slope] * weight for slope, weight in weights.items())
        for name, weights in stage.stores.items()
    }


def _by_step(weights: tuple[Weight, ...]) -> Node:
    """The weight for the current step. The last one holds for all later steps."""
    chosen = constant(0) + weights[-1]
    for step, weight in enumerate(weights[:-1]):
        chosen = apply("where", apply("equal", read(STEP), step), weight, chosen)
    return chosen
