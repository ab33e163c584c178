"""Follows a routine on one block, inside a mapped function."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping
from dataclasses import replace

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..exchange.executor import execute
from ..grid.metrics import Metric
from ..grid.profiles import Profile
from ..jax_support.reordering import Order, each_reordered, inverse
from ..kernel.graph import reads
from ..language.quantities import Precise
from ..parallel.repadding import narrowed, widened
from ..program.stage import Nested, Repeated, flattened
from ..schedule.routine import Exchange, Instruction, Rounds, Routine, RunSweep, Widened, written_by
from .clock import Clock
from .graphs import Graphs, Values
from .operations import perform


class Interpreter:
    """Makes a routine into a function of the arrays and the clock, for use in a loop or just once.

    The loop-invariant instructions run when it is made, on the `values` given then.
    """

    def __init__(self, routine: Routine, graphs: Graphs, values: Values, clock: Clock) -> None:
        self._routine, self._graphs = routine, graphs
        self._boxes = {
            each: jnp.stack([graphs.blocks.look_up(*along) for along in enumerate(each.boxes)], 2)
            for each in flattened([*routine.invariant, *routine.timed, *routine.body])
            if isinstance(each, RunSweep)
        }
        roots = [root for sweep in routine.sweeps for each in sweep.passes for root in each.roots]
        quantities = reads(roots)
        tables = (each for each in quantities.values() if isinstance(each, Profile | Metric))
        profiles = {each.name: graphs.value(each, values) for each in tables}
        self._fixed = self._follow(routine.invariant, values | profiles | clock.readings())
        self.order = graphs.blocks.storage.round_order if routine.steps > 1 else None
        """The order of the axes in memory while the body runs, if it is not the grid's."""
        arrays = {name for name, each in quantities.items() if each.axes}
        constant = picked(self._fixed, sorted(arrays & self._fixed.keys()))
        self._held = each_reordered(constant, self.order)

    def __call__(self, arrays: Mapping[str, Array], clock: Clock, steps: Array | int = 1) -> Values:
        """All values, once the routine has taken so many steps from `clock`."""
        routine = self._routine
        values = self._fixed | each_reordered(self._held, inverse(self.order)) | dict(arrays)
        if routine.steps == 1:
            return self._follow(routine.body, self._at(clock, values))
        stacked = {name for sweep in routine.sweeps for name in sweep.stacked} - routine.written
        if stacked:
            timed = jax.vmap(lambda n: picked(self._at(clock.after(n), values), sorted(stacked)))
            values |= timed(steps_before(routine.steps, steps))
        return self._follow(routine.body, values, steps, self.order)

    def _at(self, clock: Clock, values: Values) -> Values:
        """The values, with all that depends on the clock but not on the state."""
        return self._follow(self._routine.timed, values | clock.readings())

    def _follow(
        self,
        instructions: Nested[Instruction],
        values: Values,
        steps: Array | int = 1,
        order: Order = None,
    ) -> Values:
        for instruction in instructions:
            if isinstance(instruction, Widened):
                values = values | self._widened(instruction, values)
            elif isinstance(instruction, Repeated):
                values = self._repeat(instruction, values)
            elif isinstance(instruction, Exchange):
                values = execute(instruction.plan, self._graphs.blocks, values, order=order)
            elif isinstance(instruction, RunSweep):
                sweep, axes, boxes = instruction.sweep, instruction.axes, self._boxes[instruction]
                values = {n: each for n, each in values.items() if n not in instruction.new}
                values = values | self._graphs.sweep(sweep, axes, values, boxes, steps, order)
            else:
                values = values | perform(instruction, self._graphs, values)
        return values

    def _repeat(self, loop: Repeated[Instruction], values: Values) -> Values:
        carried = sorted(written_by(loop.items) & values.keys())

        def turn(arrays: Values, steps: Array | None) -> tuple[Values, None]:
            new = self._follow(loop.items, values | arrays, 1 if steps is None else steps)
            return picked(new, carried), None

        # Reverse mode then keeps only what each turn starts from.
        turn = jax.checkpoint(turn, prevent_cse=False)
        steps = jnp.array(loop.turns, jnp.int32) if isinstance(loop, Rounds) else None
        return values | lax.scan(turn, picked(values, carried), steps, loop.count)[0]

    def _widened(self, work: Widened, values: Values) -> Values:
        """The arrays that it assigns, back in the usual storage."""
        graphs, wide = self._graphs, copy.copy(self)
        wide._graphs = replace(graphs, blocks=replace(graphs.blocks, storage=work.storage))
        usual = graphs.blocks.storage
        arrays = {
            each.name: widened(graphs.value(each, values), each.axes, usual, work.storage)
            for each in work.given
        }
        arrays |= picked(values, (each.name for each in work.given if isinstance(each, Precise)))
        arrays = wide._follow(work.items, arrays)
        return {
            each.name: narrowed(arrays[each.name], each.axes, work.storage, usual)
            for each in work.given
            if each.name in work.assigned
        }


def steps_before(most: int, steps: Array | int) -> Array:
    """For each repeat of a round, how many of its steps come before. It skips its first repeats."""
    return jnp.maximum(steps + jnp.arange(-most, 0, dtype=jnp.int32), 0)


def picked(values: Mapping[str, Array], names: Iterable[str]) -> Values:
    return {name: values[name] for name in names}
