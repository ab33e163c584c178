"""The schedule: every routine of a program, for one split and one back end. It needs no JAX."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from ..backends.backend import Backend
from ..kernel.reach import widest
from ..kernel.sweep import Kernel
from ..language.quantities import TIME_STEP
from ..parallel.decomposition import Decomposition, decompose
from ..parallel.storage import Storage
from ..program.program import Program
from ..program.stage import Nested, Query, Stage, halo_widths, stencil_widths
from .builder import RoutineBuilder
from .depth import blocking_depth
from .halos import steady_stage, touched_by
from .padding import storage_for
from .repeats import add_nested
from .rounds import RecordingRound, deepening_stage, recording_depth, recording_of, round_of
from .routine import Routine
from .temporal_blocking import steps_per_exchange


@dataclass(frozen=True, eq=False)
class Schedule:
    program: Program
    backend: Backend
    storage: Storage
    step: Routine
    """Takes one step, with an exchange before each stage."""
    round: Routine
    """Takes up to `steps_per_exchange` steps on one exchange. If that is 1, it is `step`."""
    recording: RecordingRound | None
    """None unless rounds of several steps can record the series."""
    deepen: Routine
    """Gives the constant fields halos as deep as a round needs."""
    sample: Routine
    """Computes the series."""
    step_length: Routine | None
    """Computes `time.dt`, if it follows the state."""
    until: Routine | None
    observe: Routine
    """Settles, and computes the definitions of which means or extremes are recorded."""
    settle: Routine
    """Brings the wall faces up to date, so that a state is ready to be read."""
    refresh: Routine
    """Computes the masks and fills the steady arrays' ghosts anew, and settles."""
    diagnose: Routine
    """Computes the recorded definitions."""
    trimmed: Mapping[str, Kernel]
    """The arrays that a loop of single steps carries cut down to a kernel's own layers."""

    def steps_for(self, sampled: bool) -> Routine:
        """The routine that takes the most steps at once, with the series or without them."""
        if not sampled:
            return self.round
        return self.recording.round if self.recording else self.step


def make_schedule(program: Program, split: Decomposition, backend: Backend) -> Schedule:
    steps = steps_per_exchange(program, split, backend.costs)
    with_series = recording_depth(program, split, steps)
    depth = with_series or blocking_depth(program, split, steps)
    storage = storage_for(split, program.stencil_reach, backend, depth)
    steady, changing = program.steady, touched_by(program, program.step)

    off_grid = [*program.moved, *([TIME_STEP.name] if program.step_length else [])]

    step = RoutineBuilder(program, storage, [*changing, *off_grid])
    add_nested(step, program.nested_step, steady)
    single = deep = step.finish()

    deepen = RoutineBuilder(program, storage)
    if steps > 1:
        deep = round_of(program, storage, steps)
        deepen.add_stages([deepening_stage(program, depth, changing)])

    def between_steps(*stages: Stage) -> RoutineBuilder:
        touched = [*changing, *touched_by(program, stages), *program.reports, *off_grid]
        return RoutineBuilder(program, storage, touched)

    def answering(query: Query) -> Routine:
        builder = between_steps(query.stage)
        builder.add_stages([query.stage], steady)
        return builder.finish()

    observe = between_steps(program.accumulated, program.wall_faces)
    if program.has_statistics:
        _add_settling(observe, program)
    if program.accumulated.operations:
        observe.add_stages([program.accumulated], steady)
        observe.add_stages([program.wall_faces], steady)

    settle = RoutineBuilder(program, storage)
    _add_settling(settle, program)

    refresh = RoutineBuilder(program, storage)
    for stage in program.mask_stages():
        refresh.add_stages([stage])
    refresh.add_wall_faces(program.steady_fields)
    refresh.add_stages([steady_stage(program)])
    _add_settling(refresh, program)

    diagnose = RoutineBuilder(program, storage)
    diagnose.add_stages([program.diagnostics], steady)
    diagnose.add_stages([program.wall_faces], steady)  # the exchange has run over them

    # Only a scheme's history may be cut down, since nothing outside the loop reads its ghosts.
    trimmable = backend.trimmable([each for sweep in single.sweeps for each in sweep.passes])
    history = [name for name in program.history if not program.placements[name].absent]
    return Schedule(
        program,
        backend,
        storage,
        step=single,
        round=deep,
        recording=recording_of(program, storage, steps) if with_series else None,
        deepen=deepen.finish(),
        sample=answering(program.sampling),
        step_length=answering(program.step_length) if program.step_length else None,
        until=answering(program.until) if program.until else None,
        observe=observe.finish(),
        settle=settle.finish(),
        refresh=refresh.finish(),
        diagnose=diagnose.finish(),
        trimmed={name: trimmable[name] for name in history if name in trimmable},
    )


def schedule_start(schedule: Schedule, given: Collection[str]) -> Routine:
    """The routine that makes the initial state, when the user has `given` some of its fields."""
    return _starting(schedule, given, schedule.program.initial_constraints)


def schedule_replacement(schedule: Schedule, changed: Collection[str]) -> Routine:
    """The routine that makes a state whole again, once these fields and so on are replaced."""
    program = schedule.program
    return _starting(schedule, program.fields, program.constraints_on(changed))


def _starting(schedule: Schedule, given: Collection[str], constraints: Nested[Stage]) -> Routine:
    program = schedule.program
    start = RoutineBuilder(program, schedule.storage)
    for stage in program.initial_stages(given):
        start.add_stages([stage])
    start.add_wall_faces(program.fields)
    start.add_slack()
    start.add_stages([steady_stage(program)])
    if constraints:
        add_nested(start, constraints, program.steady)
        start.add_wall_faces(name for name in program.fields if name not in program.steady)
    start.add_stages([program.wall_faces], program.steady)
    return start.finish()


def schedule_query(schedule: Schedule, query: Query) -> tuple[Routine, Storage]:
    """A query's routine, and the storage that it runs on: a wider one, if its stencils need it."""
    program, storage, split = schedule.program, schedule.storage, schedule.storage.decomposition
    ndim = len(program.grid)
    halo = halo_widths([query.stage], ndim)
    decompose(program.grid, split.blocks, [max(sides) for sides in halo])  # or refuse the blocks
    reach = widest([program.stencil_reach, stencil_widths([query.stage], ndim)], ndim)
    if reach != program.stencil_reach:
        storage = storage_for(split, reach, schedule.backend)
    builder = RoutineBuilder(program, storage)
    builder.add_stages([query.stage])
    return builder.finish(), storage


def _add_settling(builder: RoutineBuilder, program: Program) -> None:
    builder.add_wall_faces(name for name in program.fields if name not in program.steady)
    builder.add_stages([program.wall_faces], program.steady)
