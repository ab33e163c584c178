"""How an input stands in a graph."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from ..kernel.graph import Node, apply, in_order, read, special
from . import names
from .operand import Operand, Place, fixed
from .specials import EVERY_POINT, Record


@dataclass(frozen=True)
class Layout:
    """What an input varies along."""

    place: Place
    """None along the axes that it lacks."""
    points: str | None
    times: tuple[float, ...]
    """Of its records, since the run's start, rising. Empty if it does not vary in time."""

    @property
    def axes(self) -> list[int]:
        return [axis for axis, on_faces in enumerate(self.place) if on_faces is not None]


def array_name(name: str) -> str:
    """The mark tells the back ends that the array may hold NaN where it is not needed."""
    return f"?{name}"


def input_read_by(node: Node) -> str | None:
    if node.kind == "read" and node.detail.startswith("?"):
        return node.detail[1:]
    return node.detail.input if isinstance(node.detail, Record) else None


def inputs_of(roots: Iterable[Node]) -> set[str]:
    return set(filter(None, map(input_read_by, in_order(roots))))


def input_operand(name: str, layout: Layout) -> Operand:
    record = Record(name, point=EVERY_POINT if layout.points else None)
    if layout.times:
        node = _between_records(record, layout)
    elif layout.points:
        node = special("record", [], record, [])
    else:
        node = read(array_name(name), layout.axes)
    return fixed(layout.place if layout.axes else None, node, layout.points)


def _between_records(record: Record, layout: Layout) -> Node:
    time, times = read(names.TIME), Record(record.input, "times")
    before, after, since, until = (
        special("record", [time], each._replace(later=later), axes)
        for each, axes in ((record, layout.axes), (times, []))
        for later in (False, True)
    )
    weight = apply("minimum", apply("maximum", (time - since) / (until - since), 0), 1)
    return before * (-weight + 1) + after * weight


def on_wall(node: Node, axis: int, side: int) -> Node:
    """An input that sits on faces along `axis`, at those of one wall."""
    record = node.detail if node.kind == "record" else Record(str(input_read_by(node)))
    return special("record", node.operands, record._replace(wall=(axis, side)), node.axes - {axis})
