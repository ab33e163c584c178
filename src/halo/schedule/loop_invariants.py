"""Takes out of a step what no back end knows, and what is dear and never changes."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ..kernel.derivatives import MAY_HAVE_GAPS
from ..kernel.graph import Node, in_order, read
from ..kernel.reach import SLOW
from ..language import names
from ..language.specials import KINDS, name_of, replaced


def hoisted(roots: Sequence[Node], evolving: Collection[str]) -> tuple[list[Node], dict[str, Node]]:
    """The roots with reads in place of those parts, and the part for each name."""
    order, changing = in_order(roots), {*evolving, names.STEP}
    steady, dear = set[Node](), set[Node]()
    for node in order:
        # Without shifts, it can be computed wherever its operands are stored.
        stays = node.kind != "shift" and not (node.kind == "read" and node.detail in changing)
        if stays and steady.issuperset(node.operands):
            steady.add(node)
            if node.axes and (_is_slow(node) or dear.intersection(node.operands)):
                dear.add(node)

    parts = dear | {node for node in order if node.kind in KINDS}
    used = [*roots, *(each for node in in_order(roots, skip=parts) for each in node.operands)]
    named = {MAY_HAVE_GAPS * (node in dear) + name_of(node): node for node in used if node in parts}
    return replaced(roots, {node: read(name, node.axes) for name, node in named.items()}), named


def _is_slow(node: Node) -> bool:
    return node.kind in SLOW and not (node.kind == "divide" and not node.operands[1].axes)
