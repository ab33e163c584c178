"""Python's operators, as a way of writing the text of an expression."""

from __future__ import annotations

import copy
import dataclasses
import math
import numbers
import re
import uuid
from collections.abc import Callable, Mapping
from typing import Any, Self

from ..errors import InputError

# How tightly each kind of expression binds, as in Python.
_ANY, _OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _SIGN, _POWER, _ATOM = range(10)
_TOKEN = re.compile(r"\b_unnamed_[0-9a-f]{32}\b")


def text_of(value: Any, binding: int = _ANY) -> str:
    """The text of an operand, in brackets if it binds less tightly than `binding`."""
    if isinstance(value, Operators):
        text, own = value._expression, value._binding
    elif isinstance(value, str):
        text, own = value, _ATOM if value.isidentifier() else _ANY
    elif isinstance(value, numbers.Real) and math.isfinite(value):
        text = str(int(value)) if isinstance(value, numbers.Integral) else repr(float(value))
        own = _SIGN if text.startswith("-") else _ATOM
    else:
        raise InputError(
            f"{repr(value)[:60]} cannot be part of an expression",
            "Use finite numbers, fields and symbols. An array enters a model under `inputs`.",
        )
    return text if own >= binding else f"({text})"


def _infix(symbol: str, binding: int, reflected: bool = False) -> Callable[..., Expression]:
    """The method for a binary operator. Brackets keep Python's grouping, and so its rounding."""
    if binding == _POWER:  # groups from the right
        left, right = binding + 1, binding
    elif binding == _COMPARISON:  # would form a chain on either side
        left, right = binding + 1, binding + 1
    else:
        left, right = binding, binding + 1

    def method(self: Operators, other: Any) -> Expression:
        a, b = (other, self) if reflected else (self, other)
        return Expression(f"{text_of(a, left)}{symbol}{text_of(b, right)}", binding)

    return method


class Operators:
    """Anything that can stand in an expression."""

    _expression: str
    _binding = _ATOM
    __array_ufunc__ = None  # so that a NumPy number on the left defers to these methods

    __add__, __radd__ = _infix(" + ", _SUM), _infix(" + ", _SUM, True)
    __sub__, __rsub__ = _infix(" - ", _SUM), _infix(" - ", _SUM, True)
    __mul__, __rmul__ = _infix(" * ", _PRODUCT), _infix(" * ", _PRODUCT, True)
    __truediv__, __rtruediv__ = _infix(" / ", _PRODUCT), _infix(" / ", _PRODUCT, True)
    __mod__, __rmod__ = _infix(" % ", _PRODUCT), _infix(" % ", _PRODUCT, True)
    __pow__, __rpow__ = _infix("**", _POWER), _infix("**", _POWER, True)
    __and__, __rand__ = _infix(" and ", _AND), _infix(" and ", _AND, True)
    __or__, __ror__ = _infix(" or ", _OR), _infix(" or ", _OR, True)
    __lt__, __le__ = _infix(" < ", _COMPARISON), _infix(" <= ", _COMPARISON)
    __gt__, __ge__ = _infix(" > ", _COMPARISON), _infix(" >= ", _COMPARISON)

    def __neg__(self) -> Expression:
        return Expression(f"-{text_of(self, _POWER)}", _SIGN)

    def __pos__(self) -> Self:
        return self

    def __invert__(self) -> Expression:
        return Expression(f"not {text_of(self, _NOT)}", _NOT)

    def __abs__(self) -> Expression:
        return Expression(f"abs({text_of(self)})")

    def __eq__(self, other: object) -> Any:
        return self._compare("==", other, True)

    def __ne__(self, other: object) -> Any:
        return self._compare("!=", other, False)

    def __hash__(self) -> int:
        return hash(self._expression)

    def _compare(self, symbol: str, other: object, when_same: bool) -> Any:
        if not isinstance(other, Operators | numbers.Real):
            return NotImplemented
        text = _infix(f" {symbol} ", _COMPARISON)(self, other)._expression
        # Containers compare their members, and need a plain answer.
        truth = None
        if isinstance(other, Operators):
            truth = self._same_as(other) == when_same
        return Expression(text, _COMPARISON, truth)

    def _same_as(self, other: Operators) -> bool:
        return self._expression == other._expression


class Expression(Operators):
    """The text that Python's operators have built so far."""

    def __init__(self, text: str, binding: int = _ATOM, truth: bool | None = None) -> None:
        self._expression, self._binding, self._truth = text, binding, truth

    def __repr__(self) -> str:
        return self._expression

    def __bool__(self) -> bool:
        if self._truth is None:
            raise InputError(
                "an expression is neither true nor false until the model runs",
                "Write & | ~ for and, or, not, and use where, min and max from halo.ops.",
            )
        return self._truth


class Unnamed(Operators):
    """A declaration that stands in expressions by a token, until a model gives it a name."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "_expression", f"_unnamed_{uuid.uuid4().hex}")

    def _same_as(self, other: Operators) -> bool:
        return type(self) is type(other) and _members(self) == _members(other)


def _members(declared: Any) -> dict[str, Any]:
    return {field.name: getattr(declared, field.name) for field in dataclasses.fields(declared)}


class Names:
    """Replaces the tokens of a model's declarations by the keys under which they are listed."""

    def __init__(self, *sections: Mapping[str, Any]) -> None:
        self._names: dict[str, list[str]] = {}
        for name, declared in (item for section in sections for item in section.items()):
            if isinstance(declared, Unnamed):
                self._names.setdefault(declared._expression, []).append(name)

    def fill(self, value: Any) -> Any:
        """A copy of some text, container or declaration, with a name in place of each token."""
        if isinstance(value, str):
            return _TOKEN.sub(self._name, value)
        if isinstance(value, tuple):
            return tuple(map(self.fill, value))
        if isinstance(value, dict):
            filled = {self.fill(key): self.fill(each) for key, each in value.items()}
            if len(filled) < len(value):
                raise InputError("a field is listed twice, as an object and by name", "Keep one.")
            return filled
        if dataclasses.is_dataclass(value):
            value = copy.copy(value)
            for name, member in _members(value).items():
                object.__setattr__(value, name, self.fill(member))
        return value

    def _name(self, token: re.Match[str]) -> str:
        match self._names.get(token[0], []):
            case [name]:
                return name
            case []:
                raise InputError(
                    "this uses a Field, Definition or Data that the model does not list",
                    "Add it to `fields`, `define` or `inputs`.",
                )
            case names:
                raise InputError(
                    f"this uses an object that is listed both as {' and as '.join(names)}",
                    "Make one object for each name.",
                )
