"""The errors that halo raises, and how they read."""

from __future__ import annotations

import difflib
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

KeyPath = tuple[str | int, ...]
_MOST_CHOICES = 30


class HaloError(Exception):
    """Base of every error that halo raises on purpose. Its text is safe for a terminal."""

    def __str__(self) -> str:
        return printable(super().__str__())


@dataclass
class Frame:
    """A place within one of a model's functions."""

    path: KeyPath
    excerpt: str
    origin: str = ""  # "file:line", once known


class Excerpt(NamedTuple):
    """Part of an expression. If that is a call, the places to which it leads, innermost first."""

    text: str
    inside: tuple[Frame, ...] = ()


class InputError(HaloError, ValueError):
    """A model, an option or an argument is wrong. Raised before any work starts."""

    def __init__(
        self, cause: str, remedy: str = "", *, path: KeyPath = (), excerpt: str | Excerpt = ""
    ) -> None:
        super().__init__(cause)
        self.cause = cause
        self.remedy = remedy
        self.path = path
        self.origin = ""  # "file:line", once known
        self.show(Excerpt(excerpt) if isinstance(excerpt, str) else excerpt)

    def show(self, excerpt: Excerpt) -> None:
        self.excerpt: str = excerpt.text
        self.inside: tuple[Frame, ...] = excerpt.inside

    def __str__(self) -> str:
        lines: list[str] = []
        for frame in (*self.inside, Frame(self.path, self.excerpt, self.origin)):
            where = [part for part in (frame.origin, ".".join(map(str, frame.path))) if part]
            if lines:
                lines.append(f"  called from {': '.join(where)}".rstrip())
            else:
                lines.append(": ".join([*where, self.cause]))
            lines += [f"    {line}" for line in frame.excerpt.splitlines()]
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
