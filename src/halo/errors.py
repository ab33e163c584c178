"""The errors that halo raises, and how they read."""

from __future__ import annotations

import difflib
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

KeyPath = tuple[str | int, ...]
_MOST_CHOICES = 30


class HaloError(Exception):
    """Base of every error that halo raises on purpose. Its text is safe for a terminal."""

    def __str__(self) -> str:
        return printable(super().__str__())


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
        return printable("\n".join(lines))


class RunError(HaloError, RuntimeError):
    """A run that had started could not finish."""


def printable(text: str) -> str:
    """The text with each control or invisible character, except a line feed, as an escape."""
    return "".join(
        character
        if character.isprintable() or character == "\n" or unicodedata.category(character) == "Zs"
        else ascii(character)[1:-1]
        for character in text
    )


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
    nearest = [choice for choice in known if _spelling(choice) == _spelling(word)]
    nearest = nearest or difflib.get_close_matches(word[:100], known, n=1)
    if nearest:
        return f"Did you mean '{nearest[0]}'?"
    if not known:
        return "None is declared."
    if len(known) > _MOST_CHOICES:
        known = [*known[:_MOST_CHOICES], "..."]
    return f"Choose from: {', '.join(known)}."


def _spelling(word: str) -> str:
    """The word in lower case. A lone Greek letter becomes its name, so that π matches pi."""
    letter = unicodedata.name(word, "") if len(word) == 1 else ""
    spelled = letter.rpartition(" ")[2] if letter.startswith("GREEK") else word
    return spelled.lower().replace("lamda", "lambda")
