"""Finds the parts of a float32 model's graphs that must be computed in float64.

Float32 keeps seven digits, so it cannot tell the cells apart at y = 5,400,000, or the steps at
t = 1e9. What depends only on coordinates, the time, parameters and numbers is therefore worked out
in float64, and rounded once.

That is cheap for a value that varies along one axis at most. One that varies along several would
need an array of its own, so it gets one only if float32 proves inaccurate at a few trial points.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..declare.model import ModelDeclaration
from ..declare.settings import step_count
from ..grid.profiles import Coordinate
from ..kernel.evaluation import Span, evaluate
from ..kernel.graph import Apply, Constant, Node, Read, Shift, in_order, interned
from ..kernel.simplify import is_moderate
from ..language.inputs import Record, RecordWeight
from ..language.opaque import Opaque, Uniform
from ..language.points import PointCoordinate
from ..language.quantities import STEP, TIME_STEP, Parameter

_NEVER_AMPLIFY_ROUNDING = ("multiply", "divide", "negative", "abs", "where")
_TOLERANCE = 16 * float(np.finfo(np.float32).eps)
# Unevenly spaced, so that they do not all fall on the nodes of a wave.
_TRIAL_FRACTIONS = np.array([0, 0.13, 0.31, 0.5, 0.58, 0.83, 1])


@dataclass(frozen=True, eq=False, repr=False)
class InDouble(Opaque):
    """Its operand, computed in float64 and then rounded."""

    typical: float | None


class _Trial(NamedTuple):
    """A node's values at the trial points, computed in each precision."""

    double: Any
    single: Any


def with_double_precision(root: Node, time: Node, model: ModelDeclaration) -> Node:
    """The graph with `InDouble` around the parts that need it. `time` is its stage's time."""
    if model.dtype == "float64":
        return root
    known = _known_beforehand(root, time)
    needed = _needing_double(known, model)
    new: dict[Node, Node] = {}
    for node in in_order([root]):
        if node in needed:
            new[node] = _in_double(node, needed[node])
        elif isinstance(node, Uniform | Record | RecordWeight):
            new[node] = node  # a seed or a record's time is never rounded at all
        else:
            new[node] = node.with_operands([new[operand] for operand in node.operands])
    return new[root]


def _known_beforehand(root: Node, time: Node) -> list[Node]:
    """The nodes that depend only on coordinates, the time, parameters and numbers."""
    known: dict[Node, None] = {}
    for node in in_order([root]):
        if isinstance(node, Read):
            is_given = isinstance(node.quantity, Coordinate | PointCoordinate | Parameter)
            is_known = is_given or node.name == TIME_STEP.name
        else:
            is_stencil_on_profile = isinstance(node, Shift) and len(node.axes) == 1
            is_computed = isinstance(node, Constant | Apply) or is_stencil_on_profile
            is_known = is_computed and all(operand in known for operand in node.operands)
        if is_known or node is time:
            known[node] = None
    return list(known)


def _needing_double(known: list[Node], model: ModelDeclaration) -> dict[Node, Any]:
    """Those of these nodes that float32 would spoil, each with its values at the trial points."""
    needed: dict[Node, Any] = {}

    def fetch(node: Node, span: Span) -> _Trial:
        values = _trial_values(node, span, model)
        return _Trial(values, np.float32(values))

    def operate(node: Apply, operands: list[_Trial]) -> _Trial:
        doubles, singles = zip(*operands, strict=True)
        double = np.float64(node.primitive.compute(*doubles))
        trial = _Trial(double, np.float32(node.primitive.compute(*singles)))
        judged = trial
        if node.primitive.is_comparison:  # few trial points lie close enough to flip one
            judged = _Trial(doubles[0] - doubles[1], singles[0] - singles[1])
        is_cheap = len(node.axes) <= 1 and not node.applies(*_NEVER_AMPLIFY_ROUNDING)
        if node in candidates and (is_cheap or _is_inaccurate(judged)):
            needed[node] = double
            return _Trial(double, np.float32(double))
        return trial

    candidates, here = set(known), Span((0,) * len(model.grid))
    with np.errstate(all="ignore"):
        evaluate([(node, here) for node in known], fetch, operate)
    return needed


def _trial_values(node: Node, span: Span, model: ModelDeclaration) -> Any:
    """A leaf's values. Time and the sets of points have the dimensions before the grid's."""
    if isinstance(node, Constant):
        return np.float64(node.value)
    assert isinstance(node, Read)
    quantity, ndim = node.quantity, len(model.grid)
    if isinstance(quantity, Coordinate):
        indices = np.rint(_TRIAL_FRACTIONS * (quantity.line.cells - 1)).astype(np.int64)
        values, later = (
            quantity.values(indices + span.offset[quantity.axis]),
            ndim - 1 - quantity.axis,
        )
    elif isinstance(quantity, PointCoordinate):
        values, later = np.resize(quantity.values, len(_TRIAL_FRACTIONS)), ndim
    elif quantity == STEP:
        values, later = np.rint(_TRIAL_FRACTIONS[[0, 2, -1]] * step_count(model.time)), ndim + 1
    else:
        return np.float64(quantity.typical)
    return values.reshape(-1, *[1] * later)


def _is_inaccurate(trial: _Trial) -> bool:
    error = np.where(np.isfinite(trial.double), abs(trial.single - trial.double), 0)
    return not error.max() <= _TOLERANCE * _largest(trial.double)  # true for NaN too


def _largest(values: Any) -> float:
    return float(np.where(np.isfinite(values), abs(values), 0).max())


def _in_double(node: Node, values: Any) -> Node:
    """A very large or small result is stored near 1, and a kernel merges the factor with others."""
    largest, scale = _largest(values), 1.0
    if largest and not is_moderate(largest) and not node.applies("exp"):
        scale = math.ldexp(1, math.frexp(largest)[1] - 1)
    typical = largest / scale if not node.axes and np.ndim(values) == 0 else None
    return interned(InDouble((node / scale,), node.axes, typical)) * scale
