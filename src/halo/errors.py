"""The errors that halo raises, and how they read."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

KeyPath = tuple[str | int, ...]


class HaloError(Exception):
    """Base of every error that halo raises on purpose."""


class InputError(HaloError, ValueError):
    """A model, an option or an argument is wrong. Raised before any work starts."""

    def __init__(
        self, cause: str, remedy: str = "", *, path: KeyPath = (), excerpt: str = ""
    ) -> None:
        super().__init__(cause)
        self.cause = cause
        self.remedy = remedy
        self.path = path
        self.excerpt = excerpt
        self.origin = ""  # "file:line", once known

    def __str__(self) -> str:
        where = [part for part in (self.origin, ".".join(map(str, self.path))) if part]
        lines = [": ".join([*where, self.cause])]
        lines += [f"    {line}" for line in self.excerpt.splitlines()]
        if self.remedy:
            lines.append(f"  {self.remedy}")
        return "\n".join(lines)


class RunError(HaloError, RuntimeError):
    """A run that had started could not finish."""


@contextmanager
def under(*keys: str | int) -> Iterator[None]:
    """Place any InputError raised inside beneath these keys of the model."""
    try:
        yield
    except InputError as error:
        error.path = (*keys, *error.path)
        raise


def suggest(word: str, choices: Iterable[str]) -> str:
    """A remedy for an unknown word: the nearest choice, or else all of them."""
    known = list(choices)
    nearest = [choice for choice in known if choice.lower() == word.lower()]
    nearest = nearest or difflib.get_close_matches(word, known, n=1)
    if nearest:
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {', '.join(known)}." if known else "None is declared."
