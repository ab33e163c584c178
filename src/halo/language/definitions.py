"""The texts under `define`, and an order in which each comes after those that it uses."""

from __future__ import annotations

import graphlib
from collections.abc import Mapping
from typing import Any

from ..boundary.condition import expressions_of
from ..declare.field import Definition
from ..errors import InputError, under
from ..syntax.parser import Term, parse
from .own_functions import OwnFunction


def expression_of(definition: str | Definition) -> str:
    return definition if isinstance(definition, str) else definition.expression


def wall_texts(conditions: Any) -> list[str]:
    if isinstance(conditions, dict):
        return [text for each in conditions.values() for text in wall_texts(each)]
    return list(expressions_of(conditions).values())


def terms_of(definition: str | Definition) -> list[Term]:
    """Every term of a definition or a function, those of its boundary values included."""
    walls = [] if isinstance(definition, str) else wall_texts(definition.boundary)
    return [term for text in (expression_of(definition), *walls) for term in parse(text).walk()]


def definition_order(
    definitions: Mapping[str, str | Definition], functions: Mapping[str, OwnFunction]
) -> list[str]:
    """The keys of `define`. `functions` are those among them, by name."""
    by_key = {function.key: function for function in functions.values()}
    uses: dict[str, list[str]] = {key: [] for key in definitions}
    for key, definition in definitions.items():
        with under("define", key):
            terms = terms_of(definition)
        for term in terms:
            if not term.is_name and term.name in functions:
                uses[key].append(functions[term.name].key)
            is_hidden = key in by_key and by_key[key].hides(term.name)
            if term.is_name and term.name in definitions and not is_hidden:
                uses[key].append(term.name)
    try:
        return list(graphlib.TopologicalSorter(uses).static_order())
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        cause, remedy = "these definitions form a cycle", "Rewrite one of them without the next."
        if not by_key.keys().isdisjoint(cycle):
            cause = "a function cannot be recursive, and these use each other"
        if len(cycle) == 2 and cycle[0] in by_key:
            cause = "a function cannot be recursive, and this one calls itself"
            remedy = "Write the calls out. To iterate on a field, use a repeat under updates."
        path = ("define", cycle[0])
        raise InputError(f"{cause}: {' -> '.join(cycle)}", remedy, path=path) from None
