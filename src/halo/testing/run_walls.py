"""Checks the ghosts that a run's own steps read, which `Domain.exchange` has no part in filling.

A state hides its ghosts, so a probe model copies them into other fields, by shifts.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from ..boundary.condition import Keep
from ..boundary.neumann import Neumann
from ..declare.field import Field
from ..declare.model import equations_in
from ..declare.time import Time, fixed_step
from ..model import Model
from ..simulation.simulation import Simulation
from .case import Case
from .reference import SIDES, oracle, point_count, rule_on, width_pairs
from .reference_grid import walled_sides
from .trial import first_difference

Offset = tuple[int, ...]


def run_reads_oracle_ghosts(model: Model, case: Case) -> None:
    """In a step on the model's back end, the ghosts of the case's fields equal the oracle's.

    Each field has its `axes` from the model. The oracle sees it repeated along the others.
    """
    assert isinstance(case.transport, str)
    grid, widths = case.grid, width_pairs(case.grid, case.width)
    reads = [
        (name, offset) for name in case.fields for offset in _towards_corners(model, case, name)
    ]
    taken = [*case.fields, *case.parameters, *grid._inputs]
    probes = dict(zip(_names_other_than(taken), reads, strict=False))
    simulation = Simulation(
        _probe_model(model, case, probes), transport=case.transport, blocks=case.blocks
    )
    uniform = np.random.default_rng(case.seed).uniform
    wholes = {
        name: uniform(-1, 1, [point_count(grid, field, axis) for axis in _axes(model, name)])
        for name, field in case.fields.items()
    }
    copies = simulation.gather(simulation.advance(simulation.initial_state(wholes), 1))

    for probe, (name, offset) in probes.items():
        absent = [n for n, axis in enumerate(grid) if axis not in _axes(model, name)]
        shape = [point_count(grid, case.fields[name], axis) for axis in grid]
        whole, copy = (
            np.broadcast_to(np.expand_dims(each, absent), shape).astype(model.dtype)
            for each in (wholes[name], copies[probe])
        )
        padded = oracle(
            grid, case.fields[name], whole, widths, t=case.t, parameters=case.parameters
        )
        starts = [widths[axis][0] + by for axis, by in zip(grid, offset, strict=True)]
        wanted = padded[tuple(map(slice, starts, np.add(starts, whole.shape)))]
        wanted = oracle(grid, _probe_of(case, name), wanted, 0)  # it has a fold of its own
        if index := first_difference(copy, wanted, least_scale=1):
            point = np.delete(np.add(index, offset), absent).tolist()
            raise AssertionError(
                f"a step reads {name}{point} as {copy[index]}, and it should be {wanted[index]}"
            )


def _axes(model: Model, name: str) -> list[str]:
    """Those that a field has, in the grid's order."""
    stated = model.fields[name].axes
    return [axis for axis in model.grid if stated is None or axis in stated]


def _probe_of(case: Case, name: str) -> Field:
    """A field beside this one. It needs conditions only because a pole would pin its faces."""
    field = case.fields[name]
    boundary = {axis: Neumann() for axis, line in case.grid.items() if not line.periodic}
    return Field(at=field.at, boundary=boundary, scalar=field.scalar)


def _names_other_than(taken: Collection[str]) -> Iterator[str]:
    return (f"probe{n}" for n in itertools.count() if f"probe{n}" not in taken)


def _conditions(case: Case, name: str, axis: str) -> dict[str, object]:
    """The field's conditions along an axis, by side. A model has no use for `Keep`."""
    sides = walled_sides(case.grid[axis])
    rules = {SIDES[side]: rule_on(case.fields[name], axis, side) for side in sides}
    return {word: rule for word, rule in rules.items() if not isinstance(rule, Keep | None)}


def _towards_corners(model: Model, case: Case, name: str) -> list[Offset]:
    """The longest shift towards each corner that reads only ghosts which have a value."""
    along_axes = []
    for axis, (low, high) in width_pairs(case.grid, case.width).items():
        walls = {SIDES[side] for side in walled_sides(case.grid[axis])}
        filled = set(SIDES) - walls | set(_conditions(case, name, axis))
        if axis not in _axes(model, name):
            filled = set()
        along_axes.append({-low if "low" in filled else 0, high if "high" in filled else 0})
    return sorted(itertools.product(*along_axes))


def _with_own_axes(model: Model, name: str, field: Field) -> Field:
    """A field with just the axes that `name` has in the model."""
    axes = _axes(model, name)
    boundary = {axis: rules for axis, rules in field.boundary.items() if axis in axes}
    return replace(field, axes=tuple(axes), boundary=boundary)


def _probe_model(model: Model, case: Case, probes: dict[str, tuple[str, Offset]]) -> Model:
    """One step copies each probe's field, shifted by its offset, into the probe."""
    fields = {}
    for name, field in case.fields.items():
        boundary = {axis: rules for axis in case.grid if (rules := _conditions(case, name, axis))}
        fields[name] = _with_own_axes(model, name, replace(field, boundary=boundary))
    # A run fills a constant field's ghosts in another way, so the same fields must change here.
    changing = {name for item in equations_in(model).values() for name in item}
    updates = {name: f"-{name}" for name in fields if name in changing}
    for probe, (name, offset) in probes.items():
        fields[probe], updates[probe] = _with_own_axes(model, name, _probe_of(case, name)), name
        for axis, by in zip(case.grid, offset, strict=True):
            if axis in _axes(model, name):
                updates[probe] = f"shift({updates[probe]}, {axis}, {by})"
    return Model(
        case.grid,
        dtype=model.dtype,
        fields=fields,
        inputs={name: model.inputs[name] for name in case.grid._inputs},
        parameters={name: value for name, value in case.parameters.items() if name != "dt"},
        updates=(updates,),
        time=Time(
            dt=case.parameters.get("dt", fixed_step(model._time) or 1), steps=1, start=case.t
        ),
        run=replace(model.run, blocks=None, steps_per_exchange=1),
    )
