"""Chooses the fused multiply-adds, which the C compiler is forbidden to choose for itself."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from ...kernel.graph import Node, apply, in_order
from ...kernel.sweep import Kernel


def fuse_multiply_adds(kernel: Kernel) -> Kernel:
    """Fuse each product into the one sum that uses it.

    A shared product is rounded first, so that a flux leaves one cell just as it enters the next.
    """
    order = in_order(kernel.roots)
    uses = Counter([*kernel.roots, *(operand for node in order for operand in node.operands)])
    fused: dict[Node, Node] = {}
    for node in order:
        operands = [fused[operand] for operand in node.operands]
        fused[node] = node.with_operands(operands)
        if not node.applies("add", "subtract") or len(node.axes) < len(kernel.shape):
            continue
        is_product = [each.applies("multiply") and each.axes == node.axes for each in operands]
        if node.applies("subtract") and all(is_product):
            continue  # a*b - c*d must be zero, and never below, when the products are equal
        left, right = operands
        if is_product[1] and uses[node.operands[1]] == 1:
            a, b = right.operands
            fused[node] = apply("fma", -a if node.applies("subtract") else a, b, left)
        elif is_product[0] and uses[node.operands[0]] == 1:
            a, b = left.operands
            fused[node] = apply("fma", a, b, -right if node.applies("subtract") else right)
    return replace(kernel, outputs=tuple((name, fused[n]) for name, n in kernel.outputs))
