"""Warns of what is legal in a model, but seldom computes what its author meant."""

from __future__ import annotations

import logging
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from jax import Array
from numpy.typing import NDArray

from ..declare.field import place
from ..declare.model import equations_in
from ..errors import InputError, KeyPath
from ..grid.fold import originals
from ..grid.topology import SIDE_NAMES
from ..jax_support.tracing import is_traced
from ..kernel.graph import Read, in_order, reads
from ..kernel.reach import Reach, reaches
from ..language.definitions import expression_of
from ..language.movable import MovablePoints
from ..language.opaque import Edge, Injected, Sampled, Uniform, leaves
from ..language.operand import centres
from ..language.operators import first_derivative_remedy, has_unnamed_order
from ..language.points import Indices, PointSet
from ..language.quantities import STAGE_WEIGHT, TIME
from ..language.wall_values import every_value
from ..language.walled import Walled
from ..model import Model, program_of
from ..parallel.blocks import Blocks
from ..program.equations import computed_range, watched_expressions
from ..program.program import Program
from ..program.schemes import scheme_named
from ..program.stage import flattened
from ..stepping.state import State
from ..syntax.parser import parse
from .unnamed_axes import reductions_over_walls, sums_beyond_a_field

InitialState = Callable[[], State]


class Traps:
    """Making one warns of the model's traps. Each is told only once, by the first process."""

    def __init__(self, model: Model, blocks: Blocks, initial_state: InitialState | None) -> None:
        self._model, self._is_first_process = model, blocks.transport.process == 0
        self._said: set[tuple[KeyPath, str]] = set()
        program = program_of(model)
        self._read_by_masks = _read_by_masks(program)
        self._read_by_constraints = _read_by_constraints(program)
        for trap in (
            *_unnamed_orders(model),
            *_noise_within_a_step(program),
            *_reads_before_solves(program),
            *_replaced_pressures(program),
            *_walls_closed_by_coasts(program),
            *reductions_over_walls(program),
            *sums_beyond_a_field(program),
            *_points_on_masks(program, blocks, initial_state),
        ):
            self._warn(trap)

    def warn_of_moved_masks(self, old: Mapping[str, Array], new: Mapping[str, Array]) -> None:
        """Warn if a state's parameters are replaced by ones that may give other masks."""
        for name in _changed(old, new, self._read_by_masks):
            cause = f"the mask reads {name}, and the state was made with its earlier value"
            remedy = f"Give {name} to initial_state, and not to advance or record."
            self._warn(
                InputError(cause, remedy, path=("fields", self._read_by_masks[name], "mask"))
            )

    def warn_of_stale_constraints(self, old: Mapping[str, Array], new: Mapping[str, Array]) -> None:
        """Warn if a state's parameters are replaced by ones that its constraints did not see."""
        for name in _changed(old, new, self._read_by_constraints):
            cause = f"these read {name}, and were applied to the state with its earlier value"
            remedy = f"Give {name} to initial_state, and not to advance, record or evaluate."
            self._warn(InputError(cause, remedy, path=("constraints",)))

    def _warn(self, trap: InputError) -> None:
        if self._is_first_process and (trap.path, trap.cause) not in self._said:
            self._said.add((trap.path, trap.cause))
            try:
                with self._model._source.blame():
                    raise trap
            except InputError as located:
                logging.getLogger("halo").warning("halo: %s", located)


def _changed(
    old: Mapping[str, Array], new: Mapping[str, Array], among: Collection[str]
) -> Iterator[str]:
    """The parameters that have other values, or may have."""
    for name in (name for name in new if name in among):
        if is_traced((old[name], new[name])) or not np.array_equal(old[name], new[name]):
            yield name


def _read_by_constraints(program: Program) -> set[str]:
    """In a steady problem, that includes all that the fields' boundary values read."""
    names = set(reads(g for stage in flattened(program.initial_constraints) for g in stage.graphs))
    if program.model.time is None:
        names |= program.read_by_walls(names & set(program.fields))
    return names


def _read_by_masks(program: Program) -> dict[str, str]:
    """All that a mask reads, itself or in a field's boundary values, each with a masked field."""
    found: dict[str, str] = {}
    for field, mask in program.equations.masks.items():
        names = set(reads([mask]))
        found |= dict.fromkeys(names | program.read_by_walls(names & set(program.fields)), field)
    return found


def _expressions(model: Model) -> Iterator[tuple[KeyPath, str]]:
    """Each expression that may hold a stencil, with its place in the model."""
    for name, field in model.fields.items():
        for key, text in (("initial", field.initial), ("mask", field.mask)):
            if text and isinstance(text, str):
                yield ("fields", name, key), text
    sections: dict[KeyPath, Mapping[str, str]] = {
        ("define",): {name: expression_of(each) for name, each in model.define.items()},
        **equations_in(model),
    }
    yield from watched_expressions(model).items()
    for path, texts in sections.items():
        yield from (((*path, name), text) for name, text in texts.items())


def _unnamed_orders(model: Model) -> Iterator[InputError]:
    for path, text in _expressions(model):
        for call in filter(has_unnamed_order, parse(text).walk()):
            cause = "diff is a first derivative, and its third argument is the order of accuracy"
            remedy = first_derivative_remedy(call)
            yield InputError(cause, remedy, path=path, excerpt=call.underlined)


def _noise_within_a_step(program: Program) -> Iterator[InputError]:
    time = program.model._time
    if len(scheme_named(time.scheme, time.epsilon).stages) == 1:
        return
    for path, _, graph in program.equations.as_written:
        draws = (node for node in in_order([graph]) if isinstance(node, Uniform))
        if path[0] == "tendencies" and TIME.name in reads(draws):
            yield InputError(
                f"the seed of this noise depends on t, so the stages of {time.scheme} draw "
                "different fields, and a step does not add the variance that the equation states",
                "Write noise(step), which all the stages share, or set `scheme: euler` under time.",
                path=path,
            )


def _reads_before_solves(program: Program) -> Iterator[InputError]:
    """Initial values that read a field which is still zero, since only constraints set it."""
    stages = flattened(program.initial_constraints)
    constrained = {name for stage in stages for name in stage.assigned}
    fields = program.model.fields
    unset = {name for name in constrained if str(fields[name].initial) == "0"}
    for name, node in program.initial.graphs.items():
        for other in sorted(unset.intersection(reads([node]))):
            yield InputError(
                f"this reads {other}, which is zero until the constraints apply",
                f"Assign {name} in a later item of constraints, or give {other} an initial value.",
                path=("fields", name, "initial"),
            )


def _replaced_pressures(program: Program) -> Iterator[InputError]:
    """Recorded multipliers of projections, of which a step leaves only the last correction."""
    model, equations = program.model, program.equations.as_written
    updates = [each for each in equations if each.path[0] == "updates"]
    kept = reads(each.graph for each in updates)
    for path, field, graph in equations:
        is_multiplier = path[0] == "constraints" and STAGE_WEIGHT.name in reads([graph])
        is_lost = field in program.solved and field in program.recorded and field not in kept
        changed = [each.field for each in updates if each.field in reads([graph])]
        if model.tendencies and is_multiplier and is_lost and changed:
            yield InputError(
                f"the updates change {changed[0]}, so {field} is solved for again, and what is "
                "recorded of it is only the correction for that change",
                f"Copy it to a field of its own in the first item of updates, "
                f"or leave {field} out of output.fields.",
                path=path,
            )


def _walls_closed_by_coasts(program: Program) -> Iterator[InputError]:
    """Boundary values, such as Flather's, that read a wall face which only a coast holds at 0."""
    equations, grid = program.equations, program.grid
    values = [value for walls in equations.walls.values() for value in every_value(walls)]
    for node in in_order(each.graph for each in equations.as_written):
        if isinstance(node, Walled):
            values += node.values.values()
    for edge in leaves(values):
        if not isinstance(edge, Edge) or not edge.location[edge.axis]:
            continue
        wall, axis, side = (edge.axis, edge.side), grid.names[edge.axis], SIDE_NAMES[edge.side]
        for name in (name for name in reads([edge]) if name in equations.coasts):
            declared = place(grid, program.model.fields[name])
            if program.fields[name].pins_wall_face(*wall) and not declared.pins_wall_face(*wall):
                yield InputError(
                    f"a boundary value reads {name} on the {side} side of {axis}, which is closed: "
                    f"{name} has no condition there, so its coast holds it at zero",
                    f"To open it, add `boundary: {{{axis}: {{{side}: {{neumann: 0}}}}}}`. "
                    "If it is meant to be closed, give it free_slip.",
                    path=("fields", name, "coast"),
                )


class _Contact(NamedTuple):
    """The points of a masked field that a set of gauges reads, or that a set of sources feeds."""

    field: str
    points: PointSet
    indices: Indices
    """By axis, then by corner and offset, and then by point."""
    is_source: bool


def _contacts(program: Program) -> Iterator[_Contact]:
    equations, ndim = program.equations, len(program.grid)
    masked = set(equations.masks) - set(equations.coasts)
    for _, field, graph in equations.as_written:
        for leaf in leaves([graph]):
            if isinstance(leaf, Injected) and field in masked and not _may_move(leaf.points):
                fed = _spread(leaf.deltas.indices, reaches([graph], ndim)[leaf], -1)
                yield _Contact(field, leaf.points, fed, is_source=True)
    series = [equations.scope.operand(text) for text in watched_expressions(program.model).values()]
    graphs = [each.at(centres(program.grid)) for each in series]
    for node in in_order([*graphs, *(each.graph for each in equations.as_written)]):
        if isinstance(node, Sampled) and not _may_move(node.points):
            # The operands differ only by shifts towards ghosts, which mirror the points inside.
            corners, by_offset = node.points.readings(node.location)
            operand, offset = node.operands[0], np.array(next(iter(by_offset)))
            for leaf in leaves([operand]):
                if isinstance(leaf, Read) and leaf.name in masked:
                    indices = corners.indices - offset[:, None, None]
                    read = _spread(indices, reaches([operand], ndim)[leaf], 1)
                    yield _Contact(leaf.name, node.points, read, is_source=False)


def _may_move(points: PointSet) -> bool:
    return isinstance(points, MovablePoints)


def _spread(indices: Indices, reach: Reach, sign: int) -> Indices:
    """The corners' indices, moved by each offset of a stencil."""
    moves = sign * np.array(sorted(reach.offsets))
    return np.concatenate([indices + move[:, None, None] for move in moves], axis=1)


def _points_on_masks(
    program: Program, blocks: Blocks, initial_state: InitialState | None
) -> Iterator[InputError]:
    if not (program.equations.masks and program.points and initial_state):
        return
    if not (contacts := list(_contacts(program))):
        return
    state = initial_state()
    if is_traced(state.fields):
        return
    masks = {name: state.masks[array.name] for name, array in program.masks.items()}
    own = [_on_mask(program, blocks, masks[each.field], each) for each in contacts]
    for contact, *verdicts in zip(contacts, *blocks.transport.allgather(own), strict=True):
        touching, points = np.flatnonzero(np.any(verdicts, axis=0)), contact.points
        if touching.size:
            where = points.describe(touching)
            cause = f"the gauge at {where} mixes in zeros from masked points of {contact.field}"
            if contact.is_source:
                cause = f"the source at {where} loses weight to masked points of {contact.field}"
            remedy = f"Move it further from land, or give {contact.field} a `coast`."
            yield InputError(cause, remedy, path=("points", points.name))


def _on_mask(program: Program, blocks: Blocks, mask: Array, contact: _Contact) -> NDArray[np.bool_]:
    """For each of a contact's points, whether it touches a masked point on this process."""
    placement = program.fields[contact.field]
    indices = np.array(originals(program.grid, placement.location, list(contact.indices)).indices)
    for axis, line in enumerate(program.grid.axes):
        if line.periodic:
            indices[axis] %= line.cells
        else:  # ghosts and pinned wall faces hold what a condition gives them
            indices[axis] = indices[axis].clip(*computed_range(program.grid, placement, axis))
    is_masked = np.zeros(indices.shape[1:], bool)
    for _, region, values in blocks.shares(mask, placement.place):
        own_axes = zip(sorted(placement.axes), region, strict=True)
        local = [indices[axis] - span.start for axis, span in own_axes]
        is_own = np.ones_like(is_masked)
        for along, count in zip(local, values.shape, strict=True):
            is_own &= (along >= 0) & (along < count)
        is_masked[is_own] |= values[tuple(along[is_own] for along in local)] == 0
    return np.asarray(is_masked.any(axis=0))
