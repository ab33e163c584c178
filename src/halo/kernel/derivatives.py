"""Derivatives of graphs, as graphs, so that a back end compiles them as it does any kernel.

The branch that `where` does not take, a masked cell and a Dirichlet face all get a cotangent of
zero, and zero times infinity is NaN. So a partial derivative that is not finite counts as zero.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from .graph import Kernel, Node, apply, constant, in_order, moved, read, shift
from .reach import reaches
from .simplify import simplify

MAY_HAVE_GAPS = "?"
"""Begins the name of an array that can hold NaN."""

_SINGULAR = {"divide", "power", "sqrt", "log", "exp", "tan"}

# For each operand, the partial derivative, from the result and the operands.
_PARTIALS: dict[str, Callable[..., list[Node | float]]] = {
    "add": lambda y, a, b: [1, 1],
    "subtract": lambda y, a, b: [1, -1],
    "negative": lambda y, a: [-1],
    "multiply": lambda y, a, b: [b, a],
    "divide": lambda y, a, b: [apply("divide", 1, b), -(y * apply("divide", 1, b))],
    "power": lambda y, a, b: [b * apply("power", a, b - 1), y * apply("log", a)],
    "sqrt": lambda y, a: [apply("divide", 0.5, y)],
    "log": lambda y, a: [apply("divide", 1, a)],
    "exp": lambda y, a: [y],
    "sin": lambda y, a: [apply("cos", a)],
    "cos": lambda y, a: [-apply("sin", a)],
    "tan": lambda y, a: [y * y + 1],
    "tanh": lambda y, a: [-(y * y) + 1],
    "erf": lambda y, a: [apply("exp", -(a * a)) * (2 / math.sqrt(math.pi))],
    "abs": lambda y, a: [apply("sign", a)],
    "maximum": lambda y, a, b: [_share(a, b), _share(b, a)],
    "minimum": lambda y, a, b: [_share(b, a), _share(a, b)],
}


def _share(winner: Node, loser: Node) -> Node:
    return apply("greater", winner, loser) + apply("equal", winner, loser) * 0.5


def tangents(roots: Sequence[Node], moving: Mapping[str, str]) -> list[Node]:
    """Each root's tangent. `moving` maps the name of a read to the name of its tangent."""
    slopes, found = _Slopes(roots, moving), dict[Node, Node]()
    for node in slopes.active:
        if node.kind == "read":
            found[node] = read(moving[node.detail], node.axes)
        elif node.kind == "shift":
            found[node] = shift(found[node.operands[0]], node.detail)
        else:
            terms = [scale(found[operand]) for operand, scale in slopes.of(node)]
            found[node] = sum(terms[1:], terms[0])
    return [found.get(root, constant(0)) for root in roots]


def cotangents(seeds: Sequence[tuple[Node, Node]], moving: Collection[str]) -> dict[str, Node]:
    """From (root, its cotangent), those of the moving reads. Nothing is summed along an axis."""
    slopes, found = _Slopes([root for root, _ in seeds], moving), dict[Node, Node]()

    def add(node: Node, term: Node) -> None:
        found[node] = found[node] + term if node in found else term

    for root, seed in seeds:
        add(root, seed)
    for node in reversed(slopes.active):
        if node not in found or node.kind == "read":
            continue
        if node.kind == "shift":
            add(node.operands[0], shift(found[node], tuple(-step for step in node.detail)))
        else:
            for operand, scale in slopes.of(node):
                add(operand, scale(found[node]))
    return {n.detail: c for n, c in found.items() if n.kind == "read" and n.detail in moving}


class _Slopes:
    def __init__(self, roots: Sequence[Node], moving: Collection[str]) -> None:
        self._can_overflow: dict[Node, bool] = {}
        self.active: dict[Node, None] = {}
        """The nodes that change smoothly with a moving read, each after its operands."""
        for node in in_order(roots):
            is_moving = node.kind == "read" and node.detail in moving
            if is_moving or any(each in self.active for each in _smooth_operands(node)):
                self.active[node] = None

    def of(self, node: Node) -> Iterator[tuple[Node, Callable[[Node], Node]]]:
        """Each active operand of a pointwise node, with the map from its change to the node's."""
        if node.kind == "where":
            test, a, b = node.operands
            maps = [
                (a, lambda change: apply("where", test, change, 0)),
                (b, lambda change: apply("where", test, 0, change)),
            ]
            yield from (each for each in maps if each[0] in self.active)
            return
        partials = _PARTIALS[node.kind](node, *node.operands)
        for operand, partial in zip(node.operands, partials, strict=True):
            if operand in self.active:
                yield operand, self._finite(partial).__mul__

    def _finite(self, partial: Node | float) -> Node:
        if not isinstance(partial, Node):
            return constant(partial)
        for node in in_order([partial], skip=self._can_overflow):
            inherited = any(self._can_overflow[operand] for operand in node.operands)
            self._can_overflow[node] = inherited or is_singular(node)
        if not self._can_overflow[partial]:
            return partial
        return apply("where", apply("less", apply("abs", partial), math.inf), partial, 0)


def _smooth_operands(node: Node) -> Sequence[Node]:
    if node.kind == "where":
        return node.operands[1:]
    return node.operands if node.kind == "shift" or node.kind in _PARTIALS else ()


def is_singular(node: Node) -> bool:
    """Whether it can be infinite or NaN though its operands are finite."""
    if node.kind == "read":
        return node.detail.startswith(MAY_HAVE_GAPS)
    if node.kind == "constant":
        return not math.isfinite(node.detail)
    by_constant = node.kind == "divide" and node.operands[1].kind == "constant"
    return node.kind in _SINGULAR and not (by_constant and node.operands[1].detail)


def unused_names(names: Iterable[str], taken: Collection[str]) -> dict[str, str]:
    """A name for the derivative of each, unlike those of the derivatives already `taken`."""
    primes = "'" * (1 + max((len(name) - len(name.lstrip("'")) for name in taken), default=0))
    return {name: f"{primes}:{name}" for name in names}


def tangent_kernel(kernel: Kernel, moving: Mapping[str, str]) -> Kernel:
    """Updates the outputs' tangents. `moving` must include every output."""
    slopes = tangents(simplify(kernel).roots, moving)
    names = (moving[name] for name, _ in kernel.outputs)
    return replace(kernel, outputs=tuple(zip(names, slopes, strict=True)))


def adjoint_kernel(kernel: Kernel, moving: Mapping[str, str], masks: Sequence[str]) -> Kernel:
    """Turns the outputs' cotangents into those of all that moves, each a whole array.

    `masks` name, for each axis, an array that is 1 within the kernel's box and 0 outside it.
    """
    ndim, outputs = len(kernel.shape), dict(simplify(kernel).outputs)
    inside = math.prod((read(name, [axis]) for axis, name in enumerate(masks)), start=constant(1))
    given = {name: read(moving[name], range(ndim)) for name in outputs}
    seeds = [(root, apply("where", inside, given[name], 0)) for name, root in outputs.items()]
    found = cotangents(seeds, moving)
    for name in outputs:  # outside the box, an output keeps its old value
        found[name] = found.get(name, constant(0)) + apply("where", inside, 0, given[name])
    reach = functools.reduce(operator.or_, reaches(outputs.values(), ndim).values())
    return Kernel(
        tuple((moving[name], node) for name, node in found.items()),
        kernel.shape,
        moved(kernel.start, reach.low),
        moved(kernel.size, tuple(map(sum, reach.widths))),
    )
