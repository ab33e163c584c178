"""Finds the parts of a float32 model's graphs that must be computed in float64.

Float32 keeps seven digits, so it cannot tell the cells apart at y = 5,400,000, or the steps at
t = 1e9. What depends only on coordinates, the time, parameters and numbers is therefore worked out
in float64, and rounded once.

That is cheap for a value that varies along one axis at most. One that varies along several needs an
array of its own. It gets one if it calls the maths library, which would magnify the rounding of its
argument, or if a few trial points show that its terms cancel or leave the range of float32.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..declare.model import ModelDeclaration
from ..grid.grid import Grid
from ..grid.profiles import GridProfile
from ..kernel.evaluation import Span, evaluate
from ..kernel.graph import Apply, Constant, Node, Read, Shift, in_order, interned, read
from ..kernel.primitives import SLOW
from ..kernel.simplify import is_moderate, power_of_two_near
from ..language.inputs import Record, RecordWeight
from ..language.opaque import Opaque, Uniform
from ..language.points import PointCoordinate, Position
from ..language.quantities import ELAPSED, STEP, TIME_STEP, Parameter, Precise

_NEVER_AMPLIFY_ROUNDING = ("multiply", "divide", "negative", "abs", "where")
_SMOOTH = ("add", "subtract", "negative", "multiply", "divide")
_MOST_CANCELLATION = 16
_LARGEST = 1e30
# Unevenly spaced, so that they do not all fall on the nodes of a wave.
_TRIAL_FRACTIONS = np.array([0, 0.13, 0.31, 0.5, 0.58, 0.83, 1])
# Not taken from the run's length, since extending a run must not change how it is computed.
_TRIAL_STEPS = np.array([0.0, 1.0, 100.0])


@dataclass(frozen=True, eq=False, repr=False)
class InDouble(Opaque):
    """Its operand, computed in float64 and then rounded."""

    typical: float | None


def with_double_precision(roots: list[Node], time: Node, model: ModelDeclaration) -> list[Node]:
    """The graphs with `InDouble` around the parts that need it. `time` is their stage's time."""
    if model.dtype == "float64":
        return roots
    known = _known_beforehand(roots, time)
    needed = _needing_double(known, model)
    new: dict[Node, Node] = {}
    for node in in_order(roots):
        if node in needed:
            new[node] = _in_double(node, needed[node])
        elif isinstance(node, Uniform | Record | RecordWeight):
            new[node] = node  # a seed or a record's time is never rounded at all
        else:
            new[node] = node.with_operands([new[operand] for operand in node.operands])
    return [new[root] for root in roots]


def _known_beforehand(roots: list[Node], time: Node) -> list[Node]:
    """The nodes that depend only on coordinates, the time, parameters and numbers."""
    known: dict[Node, None] = {}
    for node in in_order(roots):
        if isinstance(node, Read):
            is_given = isinstance(
                node.quantity, GridProfile | PointCoordinate | Parameter | Precise
            )
            is_known = is_given or node.name in (STEP.name, TIME_STEP.name)
        else:
            is_stencil_on_profile = isinstance(node, Shift) and len(node.axes) == 1
            is_computed = type(node) in (Constant, Apply) or is_stencil_on_profile
            is_known = is_computed and all(operand in known for operand in node.operands)
        if is_known:
            known[node] = None
    # The parts of the time are rounded no worse than the time itself.
    parts = set(in_order([time])) - {time}
    return [node for node in known if node not in parts]


def _needing_double(known: list[Node], model: ModelDeclaration) -> dict[Node, Any]:
    """Those of these nodes that float32 could spoil, each with its values at the trial points."""
    candidates, needed = set(known), dict[Node, Any]()

    def operate(node: Apply, operands: list[Any]) -> Any:
        values = np.float64(node.primitive.compute(*operands))
        if node in candidates and _is_at_risk(node, operands, values):
            needed[node] = values
        return values

    here = Span((0,) * len(model.grid))
    with np.errstate(all="ignore"):
        fetch = functools.partial(_trial_values, grid=model.grid)
        evaluate([(node, here) for node in known], fetch, operate)
    return needed


def _is_at_risk(node: Apply, operands: list[Any], values: Any) -> bool:
    if (size := _size(node, values)) and not 1 / _LARGEST < size < _LARGEST:
        return True
    if node.applies(*_NEVER_AMPLIFY_ROUNDING):
        return False
    if _is_start_up(node):
        return False
    if len(node.axes) <= 1 or node.primitive.cost >= SLOW:
        return True
    if node.primitive.is_comparison:
        values = operands[0] - operands[1]
    return max(map(_largest, operands)) > _MOST_CANCELLATION * _largest(values)


def _is_start_up(node: Apply) -> bool:
    """Whether it asks for one of the first steps, as a scheme does. Float32 can tell those."""
    if not node.applies("equal") or node.operands[0] is not read(STEP):
        return False
    return isinstance(number := node.operands[1], Constant) and number.value < 2**24


def _trial_values(node: Node, span: Span, grid: Grid) -> Any:
    """A leaf's values. Time and the sets of points have the dimensions before the grid's."""
    if isinstance(node, Constant):
        return np.float64(node.value)
    assert isinstance(node, Read)
    quantity, ndim = node.quantity, len(grid)
    if isinstance(quantity, GridProfile):
        last = grid.axes[quantity.axis].cells - 1
        indices = np.rint(_TRIAL_FRACTIONS * last).astype(np.int64)
        values, later = (
            quantity.values(indices + span.offset[quantity.axis]),
            ndim - 1 - quantity.axis,
        )
    elif isinstance(quantity, PointCoordinate):
        values, later = np.resize(quantity.values, len(_TRIAL_FRACTIONS)), ndim
    elif isinstance(quantity, Position):
        values, later = np.resize(quantity.examples, len(_TRIAL_FRACTIONS)), ndim
    elif quantity in (STEP, ELAPSED):
        values, later = _TRIAL_STEPS, ndim + 1
    elif quantity == TIME_STEP:  # it follows the state
        values, later = np.ones_like(_TRIAL_STEPS), ndim + 1
    else:
        return np.float64(quantity.typical)
    return values.reshape(-1, *[1] * later)


def _size(node: Node, values: Any) -> float | None:
    """A node's order of magnitude, unless the trial points may have missed a narrow peak of it."""
    is_one_number = np.ndim(values) == 0
    functions = (each for each in in_order([node]) if isinstance(each, Apply))
    if is_one_number or all(each.applies(*_SMOOTH) for each in functions):
        return _largest(values)
    return None


def _largest(values: Any) -> float:
    return float(np.where(np.isfinite(values), abs(values), 0).max())


def _in_double(node: Node, values: Any) -> Node:
    """A very large or small result is stored near 1, and a kernel merges the factor with others."""
    size = _size(node, values)
    scale = power_of_two_near(size) if size and not is_moderate(size) else 1.0
    typical = float(values) / scale if np.ndim(values) == 0 else None
    return interned(InDouble((node / scale,), node.axes, typical)) * scale
