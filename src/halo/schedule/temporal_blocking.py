"""Settles `run.steps_per_exchange`: how many steps run on one exchange of deep halos."""

from __future__ import annotations

from ..backends.backend import Costs
from ..errors import InputError, under
from ..grid.fold import fold_axes
from ..language.quantities import GridArray
from ..parallel.decomposition import Decomposition
from ..program.operations import AlongAxis, Call, Operation
from ..program.program import Program
from ..program.stage import Repeated
from .blocking_cost import quickest_steps
from .depth import blocking_depth, too_narrow
from .halos import touched_by
from .loop_invariants import Dependence, Varies
from .sources import scattered_sources

MOST_STEPS = 256
"""A larger request is cut to this. Nothing is gained beyond it, and a sweep's tables grow."""


def steps_per_exchange(program: Program, split: Decomposition, costs: Costs | None) -> int:
    """The number that the model asks for, or else the quickest by the back end's `costs`."""
    asked = program.model.run.steps_per_exchange
    if asked != "auto":
        with program.model._source.blame(), under("run", "steps_per_exchange"):
            _require_possible(program, split, min(asked, MOST_STEPS))
        return min(asked, MOST_STEPS)
    if costs is None or _need_of_exchanges(program) or _streams_whole_arrays(program):
        return 1
    return quickest_steps(program, split, costs)


def _need_of_exchanges(program: Program) -> str:
    """Why each step needs an exchange of its own. Empty if it does not."""
    if fold_axes(program.grid):
        return "a fold takes an exchange in every step"
    if program.step_length:
        return "time.dt follows the state, which takes an exchange in every step"
    if program.moved:
        return "points that move take an exchange in every step"
    if any(isinstance(each, Call) for stage in program.step for each in stage.operations):
        return "an external function takes an exchange in every step"
    if program.solved:
        return "a solve takes exchanges in every step"
    if any(isinstance(item, Repeated) for item in program.nested_step):
        return "a repeat takes an exchange in every turn"
    if any(isinstance(each, AlongAxis) for stage in program.step for each in stage.operations):
        return "these equations work along a whole axis, which takes an exchange in every step"
    if any(program.placements[name].absent for name in touched_by(program, program.step)):
        return "a changing field with fewer axes takes an exchange in every step"
    if _reads_whole_state(program):
        return "these equations reduce over the whole grid, which takes an exchange in every step"
    return ""


def _require_possible(program: Program, split: Decomposition, steps: int) -> None:
    if steps > 1 and (cause := _need_of_exchanges(program)):
        raise InputError(cause, "Set steps_per_exchange to 1 or auto.")
    depth = blocking_depth(program, split, steps)
    if (axis := too_narrow(depth, split)) is not None:
        name, layers = split.grid.names[axis], depth.deepest(len(split.counts))[axis].max()
        raise InputError(
            f"{steps} steps on one exchange need a halo of {layers} along {name}, "
            f"which is too wide for blocks of {split.sizes[axis].min()} cells",
            f"Lower steps_per_exchange, set it to auto, or use fewer blocks along {name}.",
        )


def _temporaries(program: Program, varying: Varies) -> list[Operation]:
    """The step's operations that assign no array of the state, and that vary in this way."""
    dependence = Dependence(touched_by(program, program.step))
    return [
        operation
        for stage in program.step
        for operation in stage.operations
        if dependence.follow(operation) is varying
        and not isinstance(operation.writes[0], GridArray)
    ]


def _reads_whole_state(program: Program) -> bool:
    """Whether a step reduces or samples a changing field, which a sweep cannot do as it goes."""
    return bool(_temporaries(program, Varies.WITH_STATE))


def _streams_whole_arrays(program: Program) -> bool:
    """Whether a step needs a new array of the block's size. A round would hold one for each."""
    timed = _temporaries(program, Varies.WITH_TIME)
    whole = {each.writes[0].name for each in timed if len(each.writes[0].axes) == len(program.grid)}
    return bool(whole - scattered_sources(program))
