"""How an input stands in a graph."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from ..grid.fold import stored_axes
from ..grid.grid import Grid, Place
from ..kernel.graph import Node, Quantity, Read, apply, in_order, interned, read
from .opaque import Opaque
from .operand import Operand, fixed
from .quantities import TIME


@dataclass(frozen=True)
class InputDimensions:
    """What an input varies along."""

    place: Place
    """None along the axes that it lacks."""
    points: str | None
    times: tuple[float, ...]
    """The times of its records since the run's start, rising. Empty if it does not vary in time."""
    period: float | None = None
    """If the records repeat, after how long.

    The times then span one period, from the start or before it. The last record is the first again.
    """

    @property
    def axes(self) -> list[int]:
        return [axis for axis, on_faces in enumerate(self.place) if on_faces is not None]


@dataclass(frozen=True, kw_only=True)
class InputArray(Quantity):
    """An input as a block stores it: by time and by point, if it has those, and then by axis."""

    times: tuple[float, ...] = field(repr=False)
    place: Place
    period: float | None


@dataclass(frozen=True, eq=False, repr=False)
class Record(Opaque):
    """Part of an input. If the input varies in time, the operand is the time since the start."""

    source: InputArray
    is_later: bool = False
    """Whether this is the second of the two records around that time, rather than the first."""
    point: int | None = None
    """The one point of its set at which it is taken, if not at all of them."""
    wall: tuple[int, int] | None = None
    """The axis and side of the wall on which it is taken, if any."""


@dataclass(frozen=True, eq=False, repr=False)
class RecordWeight(Opaque):
    """How far its operand, a time, lies from one record of an input to the next: 0 to 1."""

    source: InputArray


def input_read_by(node: Node) -> InputArray | None:
    if isinstance(node, Record):
        return node.source
    if isinstance(node, Read) and isinstance(node.quantity, InputArray):
        return node.quantity
    return None


def inputs_of(roots: Iterable[Node]) -> set[str]:
    """The names of the inputs that these graphs read."""
    return {source.name for node in in_order(roots) if (source := input_read_by(node))}


def input_operand(grid: Grid, name: str, dimensions: InputDimensions, points: int = 0) -> Operand:
    """An input as a value of the language. `points` counts those of its set, if it has one."""
    axes = stored_axes(grid, dimensions.axes)
    source = InputArray(
        name,
        axes,
        points,
        may_be_missing=True,
        times=dimensions.times,
        place=dimensions.place,
        period=dimensions.period,
    )
    node: Node
    if dimensions.times:
        time = (read(TIME),)
        earlier = interned(Record(time, axes, source))
        later = interned(Record(time, axes, source, is_later=True))
        weight = interned(RecordWeight(time, frozenset(), source))
        blend = earlier * (1 - weight) + later * weight
        # At a record's own time the other one is not needed, and may have a gap.
        node = apply("where", weight, apply("where", 1 - weight, blend, later), earlier)
    elif points:
        node = interned(Record((), axes, source))
    else:
        node = read(source)
    return fixed(dimensions.place if axes else None, node, dimensions.points)


def on_wall(node: Node, axis: int, side: int) -> Node:
    """An input that sits on faces along `axis`, taken at the faces of one wall."""
    source = input_read_by(node)
    assert source
    record = node if isinstance(node, Record) else Record((), node.axes, source)
    return interned(replace(record, axes=node.axes - {axis}, wall=(axis, side)))
