"""The loop over time steps, on one block."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..backends.xla.kernels import trimmable, trimmed, untrimmed
from ..exchange.plan import Plan
from ..interpreter.evaluator import Computed, Evaluator
from ..kernel.graph import Kernel, constant, reads
from ..language import names
from ..parallel.blocks import Blocks
from ..program.program import Program
from ..schedule.rounds import Round, Work, plan_round

Arrays = dict[str, Array]
EvaluatorAt = Callable[[Array], Evaluator]
"""For the step of the given number."""

_NO_TIME = constant(0)  # the plans within a round hold no walls


class TimeLoop:
    def __init__(self, program: Program, blocks: Blocks, steps_per_exchange: int) -> None:
        self._program, self._blocks = program, blocks
        self._steps_per_exchange = steps_per_exchange
        self._round = functools.cache(lambda steps: plan_round(program, blocks.storage, steps))

    def single_steps(self, at: EvaluatorAt, arrays: Arrays) -> Rounds:
        """For a loop of the caller's own."""
        return Rounds(self._round(1), self._blocks, at, arrays, self._program.history)

    def advance(self, at: EvaluatorAt, arrays: Arrays, first: Array, steps: Array) -> Arrays:
        """The arrays `steps` steps after step `first`."""
        plan = self._round(self._steps_per_exchange)
        arrays = at(first).exchange(plan.opening, arrays, self._program.now)
        run = Rounds(plan, self._blocks, at, arrays, self._program.history)

        def one_round(count: Array, arrays: Arrays) -> Arrays:
            done = count * plan.steps
            return run(arrays, first + done, jnp.minimum(plan.steps, steps - done))

        def two_rounds(count: Array, arrays: Arrays) -> Arrays:
            return one_round(2 * count + 1, one_round(2 * count, arrays))

        arrays, done, rounds = run.enter(arrays), jnp.zeros_like(steps), -(-steps // plan.steps)
        if run.trims and not plan.messages:
            # Over two rounds, XLA lets an array and its replacement trade buffers, with no copy.
            arrays, done = lax.fori_loop(done, rounds // 2, two_rounds, arrays), rounds // 2 * 2
        return run.leave(lax.fori_loop(done, rounds, one_round, arrays))


class Rounds:
    """Runs one round, between `enter` and `leave`. What is the same in all is computed once."""

    def __init__(
        self, plan: Round, blocks: Blocks, at: EvaluatorAt, arrays: Arrays, history: Sequence[str]
    ) -> None:
        self._plan, self._evaluator_at, evaluator = plan, at, at(jnp.int32(0))
        self.trims: dict[str, Kernel] = {}
        if evaluator.backend.name == "xla" and plan.steps == 1:
            found = trimmable([each for work in plan.works for each in work.sweep.passes])
            self.trims = {name: found[name] for name in history if name in found}
        self._boxes = {
            work: jnp.stack([blocks.look_up(*each) for each in enumerate(work.boxes)], axis=2)
            for work in plan.works
        }
        changing = {names.STEP, *(name for work in plan.works for name in work.sweep.written)}
        parts = {name: node for work in plan.works for name, node in work.before.items()}
        self._steady = {
            name: evaluator.everywhere(node, arrays)
            for name, node in parts.items()
            if changing.isdisjoint(reads([node]))
        }

    def enter(self, arrays: Arrays) -> Arrays:
        return arrays | {name: trimmed(each, arrays[name]) for name, each in self.trims.items()}

    def leave(self, arrays: Arrays) -> Arrays:
        return arrays | {name: untrimmed(each, arrays[name]) for name, each in self.trims.items()}

    def __call__(self, arrays: Arrays, first: Array, steps: Array | int = 1) -> Arrays:
        for part in self._plan.parts:
            if isinstance(part, Plan):
                arrays = self._evaluator_at(first).exchange(part, arrays, _NO_TIME)
            else:
                arrays = arrays | self._sweep(part, arrays, first, steps)
        return arrays

    def _sweep(self, work: Work, arrays: Arrays, first: Array, steps: Array | int) -> Arrays:
        sweep, values = work.sweep, arrays | self._steady

        def values_at(step: Array, wanted: list[str]) -> Arrays:
            evaluator, computed = self._evaluator_at(step), Computed()
            parts = {name: work.before[name] for name in wanted if name in work.before}
            found = {n: evaluator.everywhere(node, arrays, computed) for n, node in parts.items()}
            return evaluator.known(wanted) | found

        values |= values_at(first, sorted(sweep.arguments.keys() - values.keys() - sweep.stacked))
        by_step = functools.partial(values_at, wanted=sorted(sweep.stacked))
        if sweep.repeats == 1:
            values |= {name: value[None] for name, value in by_step(first).items()}
        elif sweep.stacked:
            numbers = first + steps + jnp.arange(-sweep.repeats, 0, dtype=first.dtype)
            values |= jax.vmap(by_step)(jnp.maximum(numbers, first))
        return self._evaluator_at(first).backend.sweep(sweep, values, self._boxes[work], steps)
