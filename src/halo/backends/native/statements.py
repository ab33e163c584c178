"""A graph as C statements. Every identifier is numbered, so no user's name reaches the text."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from ...kernel.graph import Apply, Constant, Node, Offset, Shift, moved

Key = tuple[Node, Offset]

_OPERATORS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/"}


class Statements:
    """The straight-line body of one loop, over values of the C type `kind`: `one` or `many`.

    `fetch` gives the text of a value that is not to be computed here, or another value that must
    be computed before it can say, or None.
    """

    def __init__(self, kind: str, fetch: Callable[[Node, Offset], str | Key | None]) -> None:
        self.kind, self._fetch = kind, fetch
        self.lines: list[str] = []
        self.names: dict[Key, str] = {}

    def value(self, root: Node, offset: Offset) -> str:
        """Emit what `root` needs, and return the name that holds it."""
        stack = [unshifted(root, offset)]
        while stack:
            node, at = key = stack[-1]
            if key in self.names:
                stack.pop()
                continue
            text = self._fetch(node, at)
            if isinstance(text, tuple):
                stack.append(text)
                continue
            if text is None:
                operands = [unshifted(operand, at) for operand in node.operands]
                if missing := [each for each in operands if each not in self.names]:
                    stack += reversed(missing)
                    continue
                text = operation(node, [self.names[each] for each in operands], self.kind)
            self.names[key] = f"v{len(self.names)}"
            self.lines.append(f"const {self.kind} {self.names[key]} = {text};")
        return self.names[unshifted(root, offset)]


def unshifted(node: Node, offset: Offset) -> Key:
    if isinstance(node, Shift):
        return node.operands[0], moved(offset, node.offset)
    return node, offset


def operation(node: Node, operands: Sequence[str], kind: str) -> str:
    """The C for a constant or a primitive, on operands of the type `kind`."""
    if isinstance(node, Constant):
        return f"{kind}_of({literal(node.value)})"
    assert isinstance(node, Apply)
    if (name := node.primitive.name) in _OPERATORS:
        return f" {_OPERATORS[name]} ".join(operands)
    if name == "where" and _is_truth_value(node.operands[0]):
        name = "where_true"
    return f"{kind}_{name}({', '.join(operands)})"


def _is_truth_value(node: Node) -> bool:
    is_comparison = isinstance(node, Apply) and node.primitive.is_comparison
    return is_comparison or node.applies("isfinite", "logical_and", "logical_or", "logical_not")


def literal(value: float) -> str:
    if math.isfinite(value):
        return f"(real){value.hex()}"
    return "NAN" if math.isnan(value) else "INFINITY" if value > 0 else "-INFINITY"


def block(header: str, lines: Sequence[str]) -> list[str]:
    return [f"{header} {{", *(f"  {line}" for line in lines), "}"]
