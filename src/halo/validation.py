"""One validation for files and Python objects: pydantic, with errors in halo's words."""

from __future__ import annotations

import dataclasses
import functools
import numbers
import os
import re
import unicodedata
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar, dataclass_transform

import pydantic
from pydantic import AfterValidator, BeforeValidator, WithJsonSchema

from .errors import InputError, suggest

T = TypeVar("T")


def _refuse_bool(value: Any) -> Any:
    if isinstance(value, bool):
        raise InputError(f"expected a number, not {str(value).lower()}")
    return value


def _spelled(value: Any) -> Any:
    """A field or an expression made in Python, as a file would spell it."""
    return text if isinstance(text := getattr(value, "_expression", None), str) else value


def _as_text(value: Any) -> Any:
    """Numbers are valid expressions and units, so they are kept as their text."""
    value = _spelled(value)
    if isinstance(_refuse_bool(value), numbers.Integral):
        return str(value)
    return repr(float(value)) if isinstance(value, numbers.Real) else value


def _path_as_text(path: Any) -> Any:
    return os.fspath(path) if isinstance(path, os.PathLike) else path


def check_name(name: str) -> str:
    """The name as expressions will spell it."""
    if not name.isidentifier() or name in ("and", "or", "not"):
        raise InputError(
            f"'{name}' cannot be a name",
            "Use letters, digits and underscores, start with a letter, and avoid and, or, not.",
        )
    return unicodedata.normalize("NFKC", name)


Name = Annotated[str, BeforeValidator(_spelled), AfterValidator(check_name)]
Text = Annotated[str, BeforeValidator(_as_text), WithJsonSchema({"type": ["string", "number"]})]
PathText = Annotated[Text, BeforeValidator(_path_as_text)]
Number = Annotated[float, pydantic.Field(allow_inf_nan=False), BeforeValidator(_refuse_bool)]
Count = Annotated[int, pydantic.Field(gt=0, lt=2**31), BeforeValidator(_refuse_bool)]
Steps = Annotated[int, pydantic.Field(ge=0, lt=2**31), BeforeValidator(_refuse_bool)]


def in_schema(**keywords: Any) -> Any:
    """An annotation that adds keywords to the JSON Schema, for a rule that no type states."""
    return pydantic.Field(json_schema_extra=keywords)


class Declaration:
    """Base of the declared objects: refuses unknown keys, naming the nearest."""

    @pydantic.model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        given = data if isinstance(data, Mapping) else getattr(data, "kwargs", None) or {}
        known = _keys(cls)
        for key, value in given.items():
            if key not in known:
                remedy = suggest(str(key), known)
                if value is None and not str(key).isidentifier():
                    remedy = f"Write `key: value`, with quotes if the value has a comma. {remedy}"
                raise InputError(f"unknown key '{key}'", remedy, path=(key,))
        return data


def _keys(cls: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(cls) if field.init]


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
def declaration(cls: type[T]) -> type[T]:
    """Make a frozen, validated dataclass whose constructor raises InputError.

    Each attribute is a key of the model file, and its docstring describes it in the JSON Schema.
    """
    config = pydantic.ConfigDict(use_attribute_docstrings=True)
    checked: Any = pydantic.dataclasses.dataclass(cls, frozen=True, config=config)
    construct = checked.__init__

    @functools.wraps(construct)
    def init(self: T, *args: Any, **kwargs: Any) -> None:
        try:
            construct(self, *args, **kwargs)
        except pydantic.ValidationError as error:
            problem = _explain(error)
            if problem.path and isinstance(position := problem.path[0], int):
                problem.path = (*_keys(cls)[position : position + 1], *problem.path[1:])
            raise problem from None

    checked.__init__ = init
    return checked


@functools.cache
def _adapter(kind: Any) -> pydantic.TypeAdapter[Any]:
    return pydantic.TypeAdapter(kind)


def validate(kind: Any, data: Any) -> Any:
    """Plain data, or objects, as an instance of the type `kind`."""
    try:
        return _adapter(kind).validate_python(data)
    except pydantic.ValidationError as error:
        raise _explain(error) from None


def _explain(error: pydantic.ValidationError) -> InputError:
    first = error.errors()[0]
    path = tuple(key for key in first["loc"] if key != "[key]")
    context, given = first.get("ctx", {}), first["input"]
    if isinstance(own := context.get("error"), InputError):
        own.path = (*path, *own.path)
        return own
    if first["type"] == "missing" and isinstance(given, list | tuple):
        return InputError(f"got {list(given)!r:.80}", "Write [low, high].", path=path[:-1])
    if first["type"] == "missing":
        return InputError("this is required", "Add it.", path=path)
    if first["type"] == "literal_error":
        choices = context["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        return InputError(f"unknown choice {given!r}", suggest(str(given), choices), path=path)
    wanted = first["msg"].removeprefix("Input ").split(", unable")[0]
    if first["type"] in ("dataclass_type", "dict_type"):
        wanted = "should be a mapping, written as `key: value`"
    if first["type"] in ("tuple_type", "list_type"):
        wanted = "should be a list, written as [a, b]"
    if first["type"] == "string_type":
        wanted = "should be text or a number"
    if first["type"] == "too_long":
        wanted = f"should have {context['max_length']} items, with a point in any decimal number"
    shown = "nothing" if given is None else repr(given)[:80]
    remedy = f"This {wanted[0].lower()}{wanted[1:]}.{_hint(first['type'], given)}"
    return InputError(f"got {shown}", remedy, path=path)


_NUMBER_HINTS = {
    r"[-+]?[\d.]+(,[\d.]+)+([eE][-+]?\d+)?": "Write decimals with a point, and thousands unmarked.",
    r"[-+]?[\d.]+[dD][-+]?\d+": "Write the exponent with e, as in 1e-3.",
    r"[-+]?\.?\d[\d.eE+-]* *[^\W\d][\w /^-]*": "Leave out the units.",
    r".*([*/+^(]|pi).*": "Work it out, or give the expression a name under `define`.",
}


def _hint(fault: str, given: Any) -> str:
    if not isinstance(given, str):
        return ""
    if fault in ("float_parsing", "int_parsing"):
        hints = (hint for form, hint in _NUMBER_HINTS.items() if re.fullmatch(form, given[:80]))
        return f" {next(hints, '')}".rstrip()
    if fault in ("dataclass_type", "dict_type") and re.match(r"\w+:\S", given):
        return " Put a space after the colon."
    return ""
