"""The items of `updates` and `constraints`: assignments, and repeats of further items."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any

from pydantic import PlainValidator

from ..errors import KeyPath
from ..validation import Count, Declaration, Name, Text, declaration, in_schema, validate


def _item(given: Any) -> Any:
    # A field may be called repeat or updates, but its value is never a list or a mapping.
    has_items = isinstance(given, Mapping) and (
        isinstance(given.get("updates"), list | tuple | dict)
        or ("repeat" in given and any(isinstance(each, list) for each in given.values()))
    )
    if has_items or isinstance(given, Repeat):
        return validate(Repeat, given)
    return validate(dict[Name, Text], given)


@declaration
class Repeat(Declaration):
    """Items that are applied several times over, and compiled once."""

    repeat: Count
    """How many times."""
    updates: tuple[
        Annotated[Any, PlainValidator(_item, json_schema_input_type=dict[str, Any])], ...
    ]
    """The items, which may be repeats themselves."""


Item = dict[str, str] | Repeat
Items = Annotated[
    tuple[
        Annotated[Item, PlainValidator(_item, json_schema_input_type=dict[Name, Text] | Repeat)],
        ...,
    ],
    in_schema(type=["array", "null"]),
]


def assignments_in(
    items: Sequence[Item], path: KeyPath
) -> Iterator[tuple[KeyPath, dict[str, str]]]:
    """Each item that assigns, however deeply it is nested, with its place in the model."""
    for number, item in enumerate(items):
        if isinstance(item, Repeat):
            yield from assignments_in(item.updates, (*path, number, "updates"))
        else:
            yield (*path, number), item
