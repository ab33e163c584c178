"""Expressions have Python's syntax. They are parsed into a small tree, and never executed."""

from __future__ import annotations

import ast
import functools
import keyword
import math
import operator
import re
import sys
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from ..errors import Excerpt, Frame, InputError, KeyPath

_MAX_LENGTH = 20_000
_MAX_TERMS = 100_000
_LARGEST = "Keep every number below 1e308."
_LOOKALIKES = str.maketrans(
    {"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{ZERO WIDTH SPACE}": " "}
)
_LEADING_ZEROS = re.compile(r"(?<![\w.])(?<![\d.][eE][-+])(0+)(\d++)(?![\w.])")
_KEYWORDS = re.compile(rf"\b({'|'.join(set(keyword.kwlist) - {'and', 'or', 'not'})})\b")
_SYMBOLS = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Mod: "%", ast.Pow: "**",
    ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!=",
    ast.And: "and", ast.Or: "or", ast.Not: "not", ast.USub: "negative",
}  # fmt: skip
_ARITHMETIC = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv,
    "%": operator.mod, "**": math.pow, "negative": operator.neg,
}  # fmt: skip
_SYNTAX_REMEDIES = {
    r"\bif\b.*\belse\b|\?": "Write where(condition, a, b).",
    r"&&|\|\||!(?!=)": "Write and, or, not.",
    "[\u2018\u2019\u201c\u201d]": "Use straight quotes, or none.",
    "[\u00b2\u00b3\u2070-\u207b]": "Write ** for a power.",
    "[\u00d7\u00b7\u22c5\u2217]": "Write * for a product.",
    r"(?<![\w.])[\d.]+[dD][-+]?\d": "Write the exponent with e, as in 1e-3.",
    r"^\w+ ?=[^=]": "Write only the right-hand side, or == to compare.",
    r"(?<![\w.])[\d.]+ ?(?![eE][-+]?\d|and|or)[^\W\d]|\) ?(?!and|or)\w": "Write * for a product.",
}
_NODE_REMEDIES = {
    ast.Constant: "Use numbers and names, without quotes.",
    ast.Tuple: "Write decimals with a point. A comma goes only between a function's arguments.",
    ast.Subscript: "For a neighbour, write shift(a, x, 1), diff(a, x) or avg(a, x).",
    ast.Attribute: "Functions and constants have no prefix: write sin(x) and pi.",
}


class Origin(NamedTuple):
    """Where in one of a model's functions a term is written, and the call that leads there."""

    path: KeyPath
    written: Term
    call: Term


@dataclass(frozen=True, eq=False)
class Term:
    """A number, a name, or a call. An operator is a call whose `name` is its symbol."""

    source: str
    span: tuple[int, int]
    number: float | None = None
    name: str = ""
    arguments: tuple[Term, ...] | None = None
    keywords: tuple[tuple[str, Term], ...] = ()
    origin: Origin | None = None

    @property
    def text(self) -> str:
        return self.source[slice(*self.span)]

    @property
    def is_name(self) -> bool:
        return self.number is None and self.arguments is None

    @property
    def parts(self) -> list[Term]:
        """A call's arguments, with or without a keyword."""
        return [*(self.arguments or ()), *(value for _, value in self.keywords)]

    @property
    def underlined(self) -> Excerpt:
        term, inside = self, []
        while term.origin:
            path, written, term = term.origin
            inside.append(Frame(path, _underline(written.source, *written.span)))
        return Excerpt(_underline(term.source, *term.span), tuple(inside))

    def error(self, cause: str, remedy: str = "") -> InputError:
        """An error that underlines this term."""
        return InputError(cause, remedy, excerpt=self.underlined)

    def walk(self) -> Iterator[Term]:
        """This term and all those inside it, from left to right. A shared one comes once."""
        stack, seen = [self], set[Term]()
        while stack:
            if (term := stack.pop()) not in seen:
                seen.add(term)
                yield term
                stack += reversed(term.parts)


def _underline(source: str, start: int, end: int) -> str:
    first, last = max(0, start - 40), min(end, start + 100)
    return f"{source[first : last + 40]}\n{' ' * (start - first)}{'^' * max(1, last - start)}"


@functools.lru_cache(maxsize=4096)
def parse(text: str) -> Term:
    """The tree of an expression. Comments, line breaks and look-alike signs make no difference."""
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
    masked = _LEADING_ZEROS.sub(lambda match: match[2].ljust(len(match[0])), masked)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            term = _Converter(source).convert(ast.parse(masked, mode="eval").body)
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
        raise InputError(f"this is not an expression: {error}", "Remove that character.") from None
    # In a < b < c, both comparisons hold b, so each level of such chains doubles the terms.
    pending = [term]
    for _ in range(_MAX_TERMS):
        pending += pending.pop().parts
        if not pending:
            return term
    raise too_deep()


def too_deep() -> InputError:
    return InputError("the expression nests too deeply", "Name some of its parts under `define`.")


@contextmanager
def shallow() -> Iterator[None]:
    """Report Python's recursion limit as an expression that nests too deeply."""
    try:
        yield
    except RecursionError:
        raise too_deep() from None


def _syntax_remedy(source: str) -> str:
    if source.count("(") > source.count(")"):
        return "Close the bracket. Inside braces, put quotes around an expression with a comma."
    remedies = (remedy for form, remedy in _SYNTAX_REMEDIES.items() if re.search(form, source))
    return next(remedies, "Expressions have Python's syntax, such as 2*x + sin(y)**2.")


class _Converter:
    """Turns Python's syntax tree into terms, and refuses whatever the language lacks."""

    def __init__(self, source: str) -> None:
        self.source, self.encoded = source, source.encode()
        self.values: dict[Term, float] = {}

    def fold(self, term: Term) -> Term:
        """Work out arithmetic on plain numbers, in floats, and refuse it if it overflows."""
        known = [self.values.get(each, each.number) for each in term.arguments or ()]
        if term.name in _ARITHMETIC and None not in known:
            try:
                self.values[term] = _ARITHMETIC[term.name](*known)  # type: ignore[operator]
            except OverflowError:
                self.values[term] = math.inf
            except (ZeroDivisionError, ValueError):  # `where` may well discard it
                return term
            if math.isinf(self.values[term]):
                raise term.error("this number is too large", _LARGEST)
        return term

    def convert(self, node: ast.expr) -> Term:
        offsets = (node.col_offset, node.end_col_offset)
        start, end = (len(self.encoded[:offset].decode()) for offset in offsets)
        here = Term(self.source, (start, end))

        def call(symbol: ast.AST, *operands: Term) -> Term:
            if isinstance(symbol, ast.BitXor):
                raise here.error("^ is not a power", "Write ** for a power.")
            if type(symbol) not in _SYMBOLS:
                raise here.error(
                    "this operator is not supported",
                    "Use + - * / % **, comparisons, and, or, not. For a // b, write floor(a / b).",
                )
            name = _SYMBOLS[type(symbol)]
            return self.fold(Term(self.source, here.span, name=name, arguments=operands))

        match node:
            case ast.Constant(value=int() | float() as value):
                if value > sys.float_info.max:
                    raise here.error("this number is too large", _LARGEST)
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
            case ast.Call(func=ast.Constant() | ast.BinOp() | ast.Call()):
                raise here.error("only a function can be called", "Write * for a product.")
        kind = type(node.func if isinstance(node, ast.Call) else node)
        raise here.error(
            "this is not part of the expression language",
            _NODE_REMEDIES.get(kind, "Use numbers, names, operators and calls, such as sin(x)."),
        )
