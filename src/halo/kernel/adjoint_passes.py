"""The adjoint of each kind of pass, as passes that update the cotangents in place.

The cotangent of a scalar or a profile is a whole array here, which is summed afterwards.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Sequence
from dataclasses import replace

from .derivatives import adjoint_kernel, cotangents
from .derived_sweeps import Slopes, moving_part
from .evaluation import Span, evaluate
from .graph import (
    Apply,
    Node,
    Read,
    constant,
    moved,
    offset_along,
    read,
    shift,
    substitute,
)
from .sweep import Fill, Gather, Kernel, Pass, Scatter


def adjoint_passes(one: Pass, slopes: Slopes, masks: Sequence[str]) -> list[Pass]:
    """`masks` are as for `adjoint_kernel`."""
    if not slopes.keys() & one.written:
        return []
    if isinstance(one, Kernel):
        return [_of_kernel(moving_part(one, slopes), slopes, masks)]
    if isinstance(one, Fill):
        return list(_of_fill(one, slopes))
    points = (one.indices, one.count, one.shape, one.start, one.size)
    array, values = slopes[one.array.name], slopes[one.values].name
    if isinstance(one, Gather):
        return [Scatter(array, values, *points, adds=True)]
    return [Gather(array, values, *points), Scatter(array, zeros_for(one), *points)]


def zeros_for(scatter: Scatter) -> str:
    """The name of the list of zeros with which the adjoint of a scatter clears its points."""
    return f"the zeros for {scatter.indices}"


def _of_kernel(kernel: Kernel, slopes: Slopes, masks: Sequence[str]) -> Kernel:
    adjoint = adjoint_kernel(kernel, slopes, masks)
    only_read = {each.name: each for name, each in slopes.items() if name not in kernel.written}
    outputs = tuple(
        (name, read(only_read[name]) + node if name in only_read else node)
        for name, node in adjoint.outputs
    )
    return replace(adjoint, outputs=outputs)


def _of_fill(fill: Fill, slopes: Slopes) -> list[Fill]:
    """The layers that it wrote hand their cotangents to their sources, and become zero."""
    own, written = slopes[fill.array], range(len(fill.layers))

    def layer(array: Node, number: int) -> Node:
        return shift(array, offset_along(fill.axis, number, len(fill.shape)))

    # Each layer that it reads of its own array stands in as a quantity, to get a cotangent.
    numbers: dict[str, int] = {}
    originals: dict[str, Node] = {}

    def stand_in(node: Node, span: Span) -> Node:
        if not isinstance(node, Read) or node.name != fill.array:
            return shift(node, span.offset)
        name = f"layer {span.offset[fill.axis]} of {node.name}"
        numbers[name], originals[name] = span.offset[fill.axis], shift(node, span.offset)
        return read(replace(node.quantity, name=name))

    here = Span((0,) * len(fill.shape))
    roots = evaluate([(root, here) for root in fill.roots], stand_in, Apply.with_operands)
    seeds = [(root, layer(read(own), number)) for number, root in enumerate(roots)]
    found = cotangents(seeds, {*slopes, *numbers})
    found = {name: substitute(term, originals) for name, term in found.items()}

    fills = [
        replace(fill, array=slopes[name].name, layers=(read(slopes[name]) + term,))
        for name, term in found.items()
        if name not in numbers
    ]
    terms = {numbers[name]: term for name, term in found.items() if name in numbers}
    # The run with the written layers goes last, since the others read them.
    for run in sorted(_runs({*terms, *written}), key=lambda run: 0 in run):
        kept = (constant(0) if number in written else layer(read(own), number) for number in run)
        new = (old + terms.get(number, 0) for number, old in zip(run, kept, strict=True))
        start = moved(fill.start, offset_along(fill.axis, run[0], len(fill.shape)))
        layers = tuple(layer(each, -run[0]) for each in new)
        fills.append(replace(fill, array=own.name, layers=layers, start=start))
    return fills


def _runs(numbers: Collection[int]) -> list[list[int]]:
    """The numbers in ascending order, in groups of consecutive ones."""
    groups = itertools.groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])
    return [[number for _, number in group] for _, group in groups]
