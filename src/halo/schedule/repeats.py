"""Schedules a repeat. Where it can, several turns run on one exchange of deep halos.

Only the arrays of the repeat get those halos, as copies. So the barotropic substeps of an ocean
do not make its three-dimensional fields any larger.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from ..boundary.placement import Placement
from ..exchange.plan import Halo, plan_across_storage
from ..grid.fold import fold_axes
from ..grid.grid import place_on
from ..grid.profiles import Profile
from ..kernel.graph import Quantity, reads
from ..kernel.reach import Reach
from ..language.operand import centres
from ..language.quantities import GridArray
from ..parallel.decomposition import Decomposition
from ..program.operations import Compute, Operation
from ..program.stage import Nested, Repeated, Stage, flattened
from .builder import RoutineBuilder, TurnBuilder
from .depth import depth_of, too_narrow
from .halos import ValidGhosts
from .loop_invariants import Dependence, Varies
from .padding import deepened
from .routine import Exchange, Instruction, Rounds, Widened

_MOST_TURNS = 32
# The margins are computed twice. That matters less in an array that is small beside the others.
_HALOS_IN_A_BLOCK, _HALOS_IN_A_BLOCK_OF_FEWER_AXES = 5, 2


def add_nested(builder: RoutineBuilder, items: Nested[Stage], steady: Collection[str]) -> None:
    """Add each stage with an exchange of the ghosts that it lacks, and each repeat as a loop."""
    valid = ValidGhosts()
    for item in items:
        if isinstance(item, Stage):
            builder.add_stages([item], {*steady, *valid.suffice_for(item)})
            valid.follow(item)
            continue
        if (turns := _turns_per_exchange(item, builder.storage.decomposition)) > 1:
            _add_in_rounds(builder, item, turns, steady)
        else:
            with builder.repeated(item.count):
                add_nested(builder, item.items, steady)
        valid.forget(
            name for stage in flattened(item.items) for name in (*stage.reads, *stage.assigned)
        )


def _stages_of(repeat: Repeated[Stage]) -> list[Stage]:
    return [item for item in repeat.items if isinstance(item, Stage)]


def _assigns(operation: Operation) -> bool:
    return isinstance(operation.writes[0], GridArray)


def _turns_per_exchange(repeat: Repeated[Stage], split: Decomposition) -> int:
    stages, ndim = _stages_of(repeat), len(split.grid)
    if len(stages) < len(repeat.items) or fold_axes(split.grid) or not _is_local(stages):
        return 1
    axes, *others = {array.axes for stage in stages for array in stage.arrays}
    if others or not axes or (len(axes) == ndim and split.size == 1):
        return 1
    halos = _HALOS_IN_A_BLOCK if len(axes) == ndim else _HALOS_IN_A_BLOCK_OF_FEWER_AXES
    widest = [sizes.min() // halos for sizes in split.sizes]
    turn = [_only_assigning(stage, ndim) for stage in stages]
    for turns in range(min(repeat.count, _MOST_TURNS), 1, -1):
        depth = depth_of(turn, turns, split)
        if all(depth.deepest(ndim).max(axis=1) <= widest) and too_narrow(depth, split) is None:
            return math.ceil(repeat.count / math.ceil(repeat.count / turns))  # alike in each round
    return 1


def _is_local(stages: Sequence[Stage]) -> bool:
    """Whether all but the stencils that assign are the same in every turn."""
    dependence = Dependence(name for stage in stages for name in stage.assigned)
    for operation in (operation for stage in stages for operation in stage.operations):
        is_stencil = isinstance(operation, Compute) and _assigns(operation)
        if dependence.follow(operation) is Varies.WITH_STATE and not is_stencil:
            return False
    return True


def _only_assigning(stage: Stage, ndim: int) -> Stage:
    """The stage's last operation. What the others compute, it reads like any array."""
    last = stage.operations[-1]
    return replace(stage, operations=(last,), reads=last.reads(ndim), margins={})


def _before_turns(stages: Sequence[Stage], assigned: Collection[str]) -> Stage:
    """The stage that computes all that the turns only read, and fills its ghosts at the walls."""

    def merged(every: Iterable[Mapping[str, Reach]]) -> dict[str, Reach]:
        found: dict[str, Reach] = {}
        for name, reach in (each for reaches in every for each in reaches.items()):
            found[name] = found.get(name, reach) | reach
        return {name: reach for name, reach in found.items() if name not in assigned}

    operations = {each.writes[0].name: each for s in stages for each in s.operations[:-1]}
    return replace(
        stages[0],
        operations=tuple(operations.values()),
        reads=merged(stage.reads for stage in stages),
        margins=merged(stage.margins for stage in stages),
    )


def _add_in_rounds(
    builder: RoutineBuilder, repeat: Repeated[Stage], turns: int, filled: Collection[str]
) -> None:
    stages, grid = _stages_of(repeat), builder.program.grid
    assigned = {array.name: array for stage in stages for array in stage.arrays}
    builder.add_stages([_before_turns(stages, assigned)], filled)

    turn = [_only_assigning(stage, len(grid)) for stage in stages]
    depth = depth_of(turn, turns, builder.storage.decomposition)
    storage = deepened(builder.storage, depth)
    inner = TurnBuilder(builder, storage, assigned, turns)
    inner.add_stages(turn, {name for stage in turn for name in stage.reads} - assigned.keys())
    routine = inner.finish()

    roots = (root for sweep in routine.sweeps for each in sweep.passes for root in each.roots)
    given: dict[str, Quantity] = {
        name: each for name, each in reads(roots).items() if not isinstance(each, Profile)
    }
    widths = tuple((int(low), int(high)) for low, high in depth.deepest(len(grid)))
    constant = {
        name: Halo(Placement.without_conditions(place_on(centres(grid), each.axes)), widths)
        for name, each in given.items()
        if each.axes and name not in assigned
    }
    deepen = plan_across_storage(storage, constant)
    first: Nested[Instruction] = (Exchange(deepen, len(routine.halos)),) if deepen.phases else ()

    each_round = tuple(min(turns, repeat.count - done) for done in range(0, repeat.count, turns))
    items = (*first, Rounds(len(each_round), routine.body, each_round))
    work = Widened(1, items, storage, (*(given | assigned).values(),), frozenset(assigned))
    builder.add_widened(work, len(first) + len(each_round) * routine.exchange_count)
