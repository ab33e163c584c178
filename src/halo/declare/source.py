"""Where a model came from, so that an error can name the file and the line."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ..errors import InputError, KeyPath


@dataclass(frozen=True)
class Source:
    file: str = ""
    text: str = ""
    lines: dict[KeyPath, int] = field(default_factory=dict)
    overridden: tuple[KeyPath, ...] = ()

    @contextmanager
    def blame(self) -> Iterator[None]:
        """Give any InputError raised inside its place in the file."""
        try:
            yield
        except InputError as error:
            if self.file and not error.origin:
                self._locate(error)
            raise

    def _locate(self, error: InputError) -> None:
        path = error.path
        inside = any(path[: len(keys)] == keys for keys in self.overridden)
        above = any(keys[: len(path)] == path for keys in self.overridden)
        if inside or (path and above and path not in self.lines):
            error.origin = f"{self.file} (overridden)"
            return
        while path and path not in self.lines:
            path = path[:-1]
        error.origin = f"{self.file}:{self.lines[path]}" if path else self.file
        if path and not error.excerpt:
            error.excerpt = self.text.splitlines()[self.lines[path] - 1].strip()[:200]
