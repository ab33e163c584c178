"""One validation for files and Python objects: pydantic, with errors in halo's words."""

from __future__ import annotations

import dataclasses
import functools
import math
import numbers
import os
import re
import unicodedata
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar, dataclass_transform

import pydantic
from pydantic import AfterValidator, BeforeValidator, WithJsonSchema

from .errors import InputError, KeyPath, suggest
from .syntax.pointwise import compute, nearly_whole

T = TypeVar("T")

# These command a terminal, or cannot be written in XML. Tabs and line ends are not among them.
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufffe\uffff]")


def _refuse_bool(value: Any) -> Any:
    if isinstance(value, bool):
        raise InputError(
            f"expected a number, not {str(value).lower()}", "Write a number: true is 1, false is 0."
        )
    return value


def _expression_as_text(value: Any) -> Any:
    """A field or an expression made in Python becomes the text that a file would have."""
    text = getattr(value, "_expression", None)
    return text if isinstance(text, str) else value


def _number_as_text(value: Any) -> Any:
    """Numbers are valid expressions and units, so they are kept as their text."""
    if isinstance(_refuse_bool(value), numbers.Integral):
        return str(value)
    return repr(float(value)) if isinstance(value, numbers.Real) else value


def _constant_as_number(value: Any) -> Any:
    """A constant expression, such as 2*pi, becomes its value. pydantic judges anything else."""
    text = _expression_as_text(_refuse_bool(value))
    if not isinstance(text, str) or re.fullmatch(_NO_EXPRESSION, text.strip()):
        return text
    try:
        number = float(compute(text, {}, _ONLY_CONSTANTS))
    except InputError:
        if _number_hint(text):
            return text
        raise
    if not math.isfinite(number):
        raise InputError(f"{text:.80} is {number}", "Write an expression with a finite value.")
    return number


def _constant_as_whole_number(value: Any) -> Any:
    number = _constant_as_number(value)
    return number if number is value or isinstance(number, str) else nearly_whole(number)


def _path_as_text(path: Any) -> Any:
    return os.fspath(path) if isinstance(path, os.PathLike) else path


def _check_characters(text: str, *, errors: str = "strict") -> str:
    """Refuse control characters, and lone surrogates unless the `errors` handler encodes them."""
    try:
        text.encode(errors=errors)
    except UnicodeEncodeError as error:
        raise _not_text(text[error.start]) from None
    if control := _CONTROL_CHARACTER.search(text):
        raise _not_text(control[0])
    return text


def _not_text(character: str) -> InputError:
    return InputError(
        f"the character U+{ord(character):04X} cannot be in a model",
        "Remove it. If a backslash is meant, put single quotes around the text.",
    )


def _check_path(path: str) -> str:
    if layout := re.search(r"[\t\n\r]", path):
        raise _not_text(layout[0])
    # Python holds a file name that is not UTF-8 as surrogates.
    return _check_characters(path, errors="surrogateescape")


def _on_one_line(text: str) -> str:
    return " ".join(text.split()) if re.search(r"[\t\n\r]", text) else text


def check_name(name: str) -> str:
    """Refuse what cannot be a name, and return the name as expressions spell it."""
    spelled = unicodedata.normalize("NFKC", name)
    if not name.isidentifier() or spelled in ("and", "or", "not"):
        raise InputError(
            f"'{name}' cannot be a name",
            "Use letters, digits and underscores, start with a letter, and avoid and, or, not.",
        )
    return spelled


_String = Annotated[
    str,
    BeforeValidator(_number_as_text),
    BeforeValidator(_expression_as_text),
    WithJsonSchema({"type": ["string", "number"]}),
]
Text = Annotated[_String, AfterValidator(_check_characters)]
Label = Annotated[Text, AfterValidator(_on_one_line)]
"""Text that is only shown, such as units."""
PathText = Annotated[_String, BeforeValidator(_path_as_text), AfterValidator(_check_path)]
Name = Annotated[str, BeforeValidator(_expression_as_text), AfterValidator(check_name)]
Number = Annotated[float, pydantic.Field(allow_inf_nan=False), BeforeValidator(_constant_as_number)]
Count = Annotated[int, pydantic.Field(gt=0, lt=2**31), BeforeValidator(_constant_as_whole_number)]
Steps = Annotated[int, pydantic.Field(ge=0, lt=2**31), BeforeValidator(_constant_as_whole_number)]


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
    """Convert plain data or objects to the type `kind`, or raise InputError."""
    try:
        return _adapter(kind).validate_python(data)
    except pydantic.ValidationError as error:
        raise _explain(error) from None


def _explain(error: pydantic.ValidationError) -> InputError:
    """The first of pydantic's complaints, as a cause and a remedy."""
    first = error.errors()[0]
    path = tuple(key for key in first["loc"] if key != "[key]")
    context, given = first.get("ctx", {}), first["input"]
    if isinstance(own := context.get("error"), InputError):
        own.path = (*path, *own.path)
        return own
    if first["type"] == "missing" and isinstance(given, list | tuple):
        return InputError(f"got {list(given)!r:.80}", "Write [low, high].", path=path[:-1])
    if first["type"] in ("missing", "missing_argument"):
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
        is_number = isinstance(given, numbers.Real)  # which all text but a name accepts
        wanted = "should be a name" if is_number else "should be text or a number"
    if first["type"] == "too_long":
        wanted = f"should have {context['max_length']} items, with a point in any decimal number"
    shown = "nothing" if given is None else repr(given)[:80]
    remedy = f"This {wanted[0].lower()}{wanted[1:]}.{_hint(first['type'], given, path)}"
    return InputError(f"got {shown}", remedy, path=path)


_ONLY_CONSTANTS = (
    "This is a constant, so it can use only numbers, pi and pointwise functions. "
    "What follows from parameters goes under `define`."
)
_DATE = r"\d{4}-\d\d?-\d\d?"
_NO_EXPRESSION = rf"(?i:|[-+]?(inf|infinity|nan)|{_DATE})"
_CONVERT_UNITS = "Convert it to the units of the rest of the model, and write only the number."
_COUNT_STEPS = "It counts steps: divide the duration by time.dt, or give it as `interval` or `end`."
_NUMBER_HINTS = {
    r"[-+]?[\d.]+(,[\d.]+)+([eE][-+]?\d+)?": "Write decimals with a point, and thousands unmarked.",
    r"[-+]?[\d.]+[dD][-+]?\d+": "Write the exponent with e, as in 1e-3.",
    r"[-+]?[\d.]++([eE][-+]?\d+)?+ *(?!pi\b|π)([^\W\d][\w /^-]*|%)": _CONVERT_UNITS,
    r"\d+(:\d+)+": _CONVERT_UNITS,
    r"(?!π)[^\W\d]\w*": _ONLY_CONSTANTS,
    _DATE: "A date cannot stand here. For a difference, put spaces around each minus.",
}


def _number_hint(text: str) -> str:
    """What to do about text that was meant neither as a number nor as a constant expression."""
    return next((hint for form, hint in _NUMBER_HINTS.items() if re.fullmatch(form, text[:80])), "")


def _hint(fault: str, given: Any, path: KeyPath) -> str:
    """A further sentence for the remedy, if the value shows what its writer meant."""
    counts_steps = path[-1:] in [("every",), ("steps",)]
    if fault == "int_from_float" and counts_steps:
        return f" {_COUNT_STEPS}"
    if not isinstance(given, str):
        return ""
    if fault in ("float_parsing", "int_parsing") and (hint := _number_hint(given)):
        return f" {_COUNT_STEPS if counts_steps and hint is _CONVERT_UNITS else hint}"
    if fault in ("dataclass_type", "dict_type") and re.match(r"\w+:\S", given):
        return " Put a space after the colon."
    return ""
