"""Derivatives of graphs, as graphs, so that a back end compiles them as it does any kernel.

The branch that `where` does not take, a masked cell and a Dirichlet face all get a cotangent of
zero, and zero times infinity is NaN. So a partial derivative that is not finite counts as zero.
"""

from __future__ import annotations

import functools
import math
import operator
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from .graph import (
    Apply,
    Constant,
    Node,
    Quantity,
    Read,
    Shift,
    apply,
    constant,
    in_order,
    moved,
    read,
    shift,
)
from .primitives import Primitive
from .reach import reaches
from .simplify import simplify
from .sweep import Kernel


def partial_factors(primitive: Primitive, result: Node, *operands: Node) -> list[list[Node]]:
    """For each operand, the factors of the partial derivative, in the order of forward mode."""
    assert primitive.partials
    products = (
        each if isinstance(each, tuple) else (each,)
        for each in primitive.partials(apply, result, *operands)
    )
    return [[f if isinstance(f, Node) else constant(f) for f in factors] for factors in products]


def tangents(roots: Sequence[Node], changes: Mapping[str, Node]) -> list[Node]:
    """Each root's tangent, given that of each quantity that moves, by the quantity's name."""
    chain, found = _ChainRule(roots, changes), dict[Node, Node]()
    for node in chain.active:
        if isinstance(node, Read):
            found[node] = changes[node.name]
        elif isinstance(node, Shift):
            found[node] = shift(found[node.operands[0]], node.offset)
        else:
            terms = [chain.carry(found[each], node, n) for n, each in chain.active_operands(node)]
            found[node] = functools.reduce(operator.add, terms)
    return [found.get(root, constant(0)) for root in roots]


def cotangents(seeds: Sequence[tuple[Node, Node]], moving: Collection[str]) -> dict[str, Node]:
    """The cotangent of each moving quantity, given pairs of a root and its cotangent.

    Nothing is summed along an axis that a quantity lacks.
    """
    chain, found = _ChainRule([root for root, _ in seeds], moving), dict[str, Node]()
    terms: dict[Node, list[Node]] = defaultdict(list)
    for root, seed in seeds:
        terms[root].append(seed)
    for node in reversed(chain.active):
        if node not in terms:
            continue
        total = _sum_of(terms[node])
        if isinstance(node, Read):
            found[node.name] = total
        elif isinstance(node, Shift):
            terms[node.operands[0]].append(shift(total, tuple(-step for step in node.offset)))
        else:
            for number, operand in chain.active_operands(node):
                terms[operand].append(chain.carry(total, node, number, backwards=True))
    return found


def _sum_of(terms: Sequence[Node]) -> Node:
    """Shifts of one value are added first, to share its factors. No sum waits for a long chain."""
    alike: dict[Node, list[Node]] = defaultdict(list)
    for term in terms:
        alike[term.operands[0] if isinstance(term, Shift) else term].append(term)
    return _in_pairs([_in_pairs(each) for each in alike.values()])


def _in_pairs(terms: Sequence[Node]) -> Node:
    half = len(terms) // 2
    return _in_pairs(terms[:half]) + _in_pairs(terms[half:]) if half else terms[0]


class _ChainRule:
    """Carries changes across the nodes of one graph."""

    def __init__(self, roots: Sequence[Node], moving: Collection[str]) -> None:
        self._may_overflow: dict[Node, bool] = {}
        self.active: dict[Node, None] = {}
        """The nodes that change smoothly with a moving quantity, each after its operands."""
        for node in in_order(roots):
            is_moving = isinstance(node, Read) and node.name in moving
            if is_moving or any(self.active_operands(node)):
                self.active[node] = None

    def active_operands(self, node: Node) -> Iterator[tuple[int, Node]]:
        """The operands through which a change reaches a node, each with its position."""
        for number, operand in enumerate(node.operands):
            if node.applies("where"):
                is_smooth = number > 0
            else:
                is_smooth = not isinstance(node, Apply) or node.primitive.partials is not None
            if is_smooth and operand in self.active:
                yield number, operand

    def carry(self, change: Node, node: Node, operand: int, backwards: bool = False) -> Node:
        """A change times the partial derivative of a node by one of its operands."""
        assert isinstance(node, Apply)
        if node.applies("where"):
            branches = (change, 0) if operand == 1 else (0, change)
            return apply("where", node.operands[0], *branches)
        factors = partial_factors(node.primitive, node, *node.operands)[operand]
        for factor in reversed(factors) if backwards else factors:
            change = self._finite(factor) * change
        return change

    def _finite(self, factor: Node) -> Node:
        if may_overflow(factor, self._may_overflow):
            return apply("where", apply("isfinite", factor), factor, 0)
        return factor


def may_overflow(root: Node, verdicts: dict[Node, bool]) -> bool:
    """Whether a node can be infinite or NaN. `verdicts` remembers those on the nodes beneath."""
    for node in in_order([root], skip=verdicts):
        verdicts[node] = _is_singular(node) or any(verdicts[each] for each in node.operands)
    return verdicts[root]


def _is_singular(node: Node) -> bool:
    """Whether a node can be infinite or NaN though its operands are finite."""
    if isinstance(node, Read):
        return node.quantity.may_be_missing
    if isinstance(node, Constant):
        return not math.isfinite(node.value)
    if node.applies("divide") and isinstance(divisor := node.operands[1], Constant):
        return divisor.value == 0
    return isinstance(node, Apply) and node.primitive.is_singular


def unused_names(names: Iterable[str], taken: Collection[str]) -> dict[str, str]:
    """A label for the derivative of each name: it has primes in front, until none is `taken`."""
    fresh = {name: name for name in names}
    while True:
        fresh = {name: f"'{label}" for name, label in fresh.items()}
        if not any(label in taken for label in fresh.values()):
            return fresh


def tangent_kernel(kernel: Kernel, moving: Mapping[str, Quantity]) -> Kernel:
    """The kernel that updates the outputs' tangents.

    `moving` gives the tangent of each quantity that has one, and must include every output.
    """
    changes = {name: read(tangent) for name, tangent in moving.items()}
    slopes = tangents(simplify(kernel).roots, changes)
    names = (moving[name].name for name in kernel.written)
    return replace(kernel, outputs=tuple(zip(names, slopes, strict=True)))


def inside_box(masks: Sequence[str]) -> Node:
    """1 within a box and 0 outside it, from the arrays that say so along each axis."""
    along = (read(Quantity(name, frozenset({axis}))) for axis, name in enumerate(masks))
    return functools.reduce(operator.mul, along)


def adjoint_kernel(kernel: Kernel, moving: Mapping[str, Quantity], masks: Sequence[str]) -> Kernel:
    """The kernel that turns the outputs' cotangents into those of all that moves.

    Each result is a whole array. `masks` names, for each axis, an array that is 1 within the
    kernel's box and 0 outside it.
    """
    ndim, outputs = len(kernel.shape), dict(simplify(kernel).outputs)
    inside = inside_box(masks)
    given = {name: read(moving[name]) for name in outputs}
    seeds = [(root, apply("where", inside, given[name], 0)) for name, root in outputs.items()]
    found = cotangents(seeds, moving)
    for name in outputs:  # outside the box, an output keeps its old value
        found[name] = found.get(name, constant(0)) + apply("where", inside, 0, given[name])
    reach = functools.reduce(operator.or_, reaches(outputs.values(), ndim).values())
    return Kernel(
        tuple((moving[name].name, node) for name, node in found.items()),
        kernel.shape,
        moved(kernel.start, reach.low),
        moved(kernel.size, tuple(map(sum, reach.widths))),
    )
