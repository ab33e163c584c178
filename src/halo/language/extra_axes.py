"""Finds the part of an expression that has axes which its field lacks, and says how to mend it."""

from __future__ import annotations

from collections.abc import Callable

from ..errors import InputError
from ..grid.grid import Grid, describe_axes
from ..syntax.parser import Term
from .reductions import axes_remedy

_EXTREMES = {"min": "amin", "max": "amax"}


def too_many_axes(
    grid: Grid,
    term: Term,
    extra: frozenset[int],
    extra_of: Callable[[Term], frozenset[int]],
    what: str,
    in_solve: bool,
) -> InputError:
    """The error for a term with `extra` axes. `extra_of` gives those of any part of it."""
    while inner := _part_to_blame(term, extra_of, what if in_solve else None):
        term, extra = inner, extra_of(inner)
    remedy = axes_remedy(grid, term.text, extra)
    if term.name in _EXTREMES and term.arguments and term.arguments[-1].name in grid:
        remedy += f" For the extreme along an axis, write {_EXTREMES[term.name]}."
    return term.error(
        f"this varies along {describe_axes(grid, extra)}, and {what} does not", remedy
    )


def _part_to_blame(
    term: Term, extra_of: Callable[[Term], frozenset[int]], unknown: str | None
) -> Term | None:
    """The part to reduce, where an integral of the whole would change more than it should.

    That would multiply the other terms of a sum by a length, or take in a solve's unknown.
    """
    blamed = [part for part in term.parts if extra_of(part)]
    is_sum = term.name in ("+", "-", "negative")
    is_factor = term.name in ("*", "/") and len(blamed) == 1
    has_unknown = any(each.is_name and each.name == unknown for each in term.walk())
    return blamed[0] if blamed and (is_sum or is_factor or has_unknown) else None
