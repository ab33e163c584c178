"""How conditions are written in a model file.

The form follows from a condition's attributes. With none it is a word, as in `free_slip`. With one
it is `{keyword: value}`, and with several `{keyword: {attribute: value, ...}}`.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Union

from pydantic import Field, PlainValidator

from ..errors import InputError, suggest, under
from ..grid.topology import SIDE_NAMES
from ..validation import Text, validate
from .condition import Condition, Keep, Rule, expressions_of
from .registry import CONDITIONS


def _attributes(kind: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(kind)]


def _form(kind: type[Condition]) -> str:
    """How a kind of condition is written, for a remedy."""
    attributes = _attributes(kind)
    if not attributes:
        return kind.keyword
    if len(attributes) == 1:
        return f"{{{kind.keyword}: ...}}"
    keys = ", ".join(f"{attribute}: ..." for attribute in attributes)
    return f"{{{kind.keyword}: {{{keys}}}}}"


def _write_one_of() -> str:
    *others, last = map(_form, CONDITIONS)
    return f"Write one of {', '.join(others)} or {last}."


def _kind_named(keyword: str) -> Any:
    return next((kind for kind in CONDITIONS if kind.keyword == keyword), None)


def _parse_word(word: str) -> Condition:
    if word == "periodic":
        raise InputError(
            "periodic is no condition", "Remove it, and set `periodic: true` on the grid's axis."
        )
    kind = _kind_named(word)
    if kind is None:
        keywords = [each.keyword for each in CONDITIONS]
        raise InputError(f"unknown condition '{word}'", suggest(word, keywords))
    if _attributes(kind):
        raise InputError(f"{word} needs a value", _write_one_of())
    return kind()


def _parse_with_value(keyword: str, value: Any) -> Condition:
    kind = _kind_named(keyword)
    if kind is None:
        choices = [*(each.keyword for each in CONDITIONS if _attributes(each)), *SIDE_NAMES]
        raise InputError(f"unknown condition '{keyword}'", suggest(str(keyword), choices))
    if not _attributes(kind):
        raise InputError(f"{keyword} takes no value", f"Write just {keyword}.")
    if len(_attributes(kind)) == 1:
        return kind(validate(Text, value))
    return validate(kind, value)


def _parse_condition(spec: Any) -> Condition | Rule:
    if isinstance(spec, type):
        raise InputError(f"{spec.__name__} is a class", f"Write {spec.__name__}().")
    if callable(spec) or isinstance(spec, Condition | Keep):
        return spec
    if isinstance(spec, str):
        return _parse_word(spec)
    if isinstance(spec, Mapping) and any(value is None for value in list(spec.values())[1:]):
        raise InputError(
            "the value was split at a comma",
            "Inside braces, put quotes around an expression that holds a comma.",
        )
    if not isinstance(spec, Mapping) or len(spec) != 1:
        raise InputError(f"{spec!r:.80} is not one condition", _write_one_of())
    ((keyword, value),) = spec.items()
    with under(keyword):
        return _parse_with_value(keyword, value)


def _parse_sides(spec: Any) -> Condition | Rule | dict[str, Condition | Rule]:
    """One condition for both sides of an axis, or a mapping with `low` and `high`."""
    if not isinstance(spec, Mapping) or not any(side in spec for side in SIDE_NAMES):
        return _parse_condition(spec)
    sides = {}
    for side, condition in spec.items():
        with under(side):
            if side not in SIDE_NAMES:
                raise InputError(f"unknown side '{side}'", suggest(str(side), SIDE_NAMES))
            sides[side] = _parse_condition(condition)
    return sides


def _written_type(kind: type[Condition]) -> Any:
    """A type with the shape that this kind of condition has in a file, for the JSON Schema."""
    attributes, about = _attributes(kind), Field(description=kind.__doc__)
    if not attributes:
        return Annotated[Literal[kind.keyword], about]
    value = Text if len(attributes) == 1 else kind
    return _mapping_type(kind.keyword, [(kind.keyword, Annotated[value, about])])


def _mapping_type(name: str, keys: list[Any]) -> Any:
    return dataclasses.make_dataclass(name, keys, namespace={"__doc__": "A boundary condition."})


_ANY_CONDITION: Any = Union[*map(_written_type, CONDITIONS)]
_ONE_FOR_EACH_SIDE = _mapping_type("sides", [(side, _ANY_CONDITION, None) for side in SIDE_NAMES])
_Sides = Annotated[
    Any, PlainValidator(_parse_sides, json_schema_input_type=_ANY_CONDITION | _ONE_FOR_EACH_SIDE)
]

Boundary = dict[Text, _Sides]
"""The `boundary` of a field or a definition: conditions by axis, or by compass side."""


def as_written(condition: Condition) -> str | dict[str, Any]:
    """A condition as the plain data from which it is parsed."""
    expressions = expressions_of(condition)
    if not expressions:
        return condition.keyword
    if len(expressions) == 1:
        return {condition.keyword: next(iter(expressions.values()))}
    return {condition.keyword: expressions}
