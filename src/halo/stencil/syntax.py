"""Expressions have Python's syntax. They are parsed into a small tree, and never executed."""

from __future__ import annotations

import ast
import functools
import keyword
import math
import re
import unicodedata
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

from ..errors import InputError

_MAX_LENGTH = 20_000
_LOOKALIKES = str.maketrans({"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-"})
_KEYWORDS = re.compile(rf"\b({'|'.join(set(keyword.kwlist) - {'and', 'or', 'not'})})\b")
_SYMBOLS = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**",
    ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!=",
    ast.And: "and", ast.Or: "or", ast.Not: "not", ast.USub: "negative",
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class Term:
    """A number, a name, or a call. An operator is a call whose `name` is its symbol."""

    source: str
    span: tuple[int, int]
    number: float | None = None
    name: str = ""
    arguments: tuple[Term, ...] | None = None
    keywords: tuple[tuple[str, Term], ...] = ()

    @property
    def text(self) -> str:
        return self.source[slice(*self.span)]

    @property
    def is_name(self) -> bool:
        return self.number is None and self.arguments is None

    def error(self, cause: str, remedy: str = "") -> InputError:
        """An error that underlines this term."""
        return InputError(cause, remedy, excerpt=_underline(self.source, *self.span))

    def walk(self) -> Iterator[Term]:
        stack = [self]
        while stack:
            term = stack.pop()
            yield term
            stack += reversed([*(term.arguments or ()), *(value for _, value in term.keywords)])


def _underline(source: str, start: int, end: int) -> str:
    first, last = max(0, start - 40), min(end, start + 100)
    return f"{source[first : last + 40]}\n{' ' * (start - first)}{'^' * max(1, last - start)}"


@functools.lru_cache(maxsize=4096)
def parse(text: str) -> Term:
    source = " ".join(re.sub(r"#.*", "", text).translate(_LOOKALIKES).split())
    if not source:
        raise InputError("the expression is empty", "Write a number or an expression.")
    if len(source) > _MAX_LENGTH:
        raise InputError(
            f"the expression is longer than {_MAX_LENGTH} characters",
            "Name some of its parts under `define`.",
        )
    # Masked, a keyword such as `lambda` is an ordinary name.
    masked = _KEYWORDS.sub(lambda match: "_" * len(match[0]), source)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return _Converter(source).convert(ast.parse(masked, mode="eval").body)
    except SyntaxError as error:
        at = min(max((error.offset or 0) - 1, 0), len(source))
        raise InputError(
            f"this is not an expression: {error.msg.split('. Perhaps')[0]}",
            _syntax_remedy(source),
            excerpt=_underline(source, at, at + 1),
        ) from None
    except (RecursionError, MemoryError):
        raise too_deep() from None
    except InputError:
        raise
    except ValueError as error:  # null bytes, lone surrogates
        raise InputError(f"this is not an expression: {error}") from None


def too_deep() -> InputError:
    return InputError("the expression nests too deeply", "Name some of its parts under `define`.")


def _syntax_remedy(source: str) -> str:
    if re.search(r"\bif\b.*\belse\b", source):
        return "Write where(condition, a, b)."
    if source.count("(") > source.count(")"):
        return "Close the bracket. Inside braces, put quotes around an expression with a comma."
    return "Expressions have Python's syntax, such as 2*x + sin(y)**2."


class _Converter:
    def __init__(self, source: str) -> None:
        self.source, self.encoded = source, source.encode()

    def convert(self, node: ast.expr) -> Term:
        offsets = (node.col_offset, node.end_col_offset)
        start, end = (len(self.encoded[:offset].decode()) for offset in offsets)
        here = Term(self.source, (start, end))

        def call(operator: ast.AST, *operands: Term) -> Term:
            if isinstance(operator, ast.BitXor):
                raise here.error("^ is not a power", "Write ** for a power.")
            if type(operator) not in _SYMBOLS:
                raise here.error(
                    "this operator is not supported", "Use + - * / **, comparisons, and, or, not."
                )
            return Term(self.source, here.span, name=_SYMBOLS[type(operator)], arguments=operands)

        match node:
            case ast.Constant(value=int() | float() as value):
                if value >= 2**1023 or not math.isfinite(value):
                    raise here.error("this number is too large")
                return Term(self.source, here.span, number=float(value))
            case ast.Name():
                return Term(self.source, here.span, name=unicodedata.normalize("NFKC", here.text))
            case ast.UnaryOp(op=ast.UAdd()):
                return self.convert(node.operand)
            case ast.UnaryOp():
                return call(node.op, self.convert(node.operand))
            case ast.BinOp():
                return call(node.op, self.convert(node.left), self.convert(node.right))
            case ast.BoolOp():
                return call(node.op, *map(self.convert, node.values))
            case ast.Compare():
                sides = [self.convert(side) for side in (node.left, *node.comparators)]
                tests = list(map(call, node.ops, sides, sides[1:]))
                return tests[0] if len(tests) == 1 else call(ast.And(), *tests)
            case ast.Call(func=ast.Name()) if all(each.arg for each in node.keywords):
                return Term(
                    self.source,
                    here.span,
                    name=self.convert(node.func).name,
                    arguments=tuple(map(self.convert, node.args)),
                    keywords=tuple((str(k.arg), self.convert(k.value)) for k in node.keywords),
                )
        raise here.error(
            "this is not part of the expression language",
            "Use numbers, names, operators and plain calls, such as sin(x).",
        )
