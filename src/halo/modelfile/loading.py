"""Reads a model file."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..declare.source import SourceFile
from ..errors import InputError, printable, suggest
from ..files.data import model_folder
from ..model import Model
from ..validation import validate
from .yaml_reader import MAX_BYTES, decode, read_yaml

_RIVALS = {
    **{("time", "steps"): "end", ("time", "end"): "steps"},
    **{(section, "every"): "interval" for section in ("output", "checkpoint")},
    **{(section, "interval"): "every" for section in ("output", "checkpoint")},
}
"""In each of these sections, overriding one key clears the other."""
_LISTS = ("constraints", "updates")


def load(path: str | os.PathLike[str], overrides: Mapping[str, Any] | None = None) -> Model:
    """Read and check a model file. `overrides` replaces values by key, as in "grid.x.cells"."""
    file = os.path.expanduser(path)
    text = decode(_content(file), file)
    data, lines = read_yaml(text, file)
    changes = {key_path(key): value for key, value in (overrides or {}).items()}
    source = SourceFile(file, text, lines, tuple(changes))
    with source.blame():
        if not isinstance(data, dict):
            raise InputError("this is not a model", "A model has the keys grid, fields and time.")
        data = _with_empty_mappings(data)
        _override(data, changes)
        if isinstance(data.get("fields"), dict):  # `c:` alone is a field with every default
            data["fields"] = _with_empty_mappings(data["fields"])
        data |= {key: [] for key in _LISTS if data.get(key) == {}}
        outside = model_folder.set(os.path.dirname(file))
        try:
            model: Model = validate(Model, {"name": printable(Path(file).stem), **data})
        finally:
            model_folder.reset(outside)
    object.__setattr__(model, "_source", source)
    return model


def key_path(dotted: str) -> tuple[str, ...]:
    """The keys in "grid.x.cells", spelled as the reader spells those of a file."""
    return tuple(unicodedata.normalize("NFKC", key) for key in dotted.split("."))


def _with_empty_mappings(section: dict[str, Any]) -> dict[str, Any]:
    return {key: {} if value is None else value for key, value in section.items()}


def _override(data: dict[str, Any], changes: Mapping[tuple[str, ...], Any]) -> None:
    for keys, value in changes.items():
        section = _section(data, keys)
        if keys[0] == "parameters" and len(keys) == 2 and keys[1] not in section:
            raise InputError("there is no such parameter", suggest(keys[1], section), path=keys)
        section[keys[-1]] = value
        rival = None if "series" in keys else _RIVALS.get((keys[0], keys[-1]))
        if rival and (*keys[:-1], rival) not in changes:
            section.pop(rival, None)


def _content(file: str) -> bytes:
    """The file's bytes. Of one that is too large, only enough to show that."""
    try:
        with open(file, "rb") as stream:
            return stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}", "Check the path.") from None


def _section(data: Any, keys: tuple[str, ...]) -> dict[str, Any]:
    """The mapping that holds the last of these keys. A number picks an item of a list."""
    for depth, key in enumerate(keys[:-1], start=1):
        whole, at = ".".join(keys[:depth]), _index(data, keys, depth - 1)
        inner = data[at] if isinstance(data, list) else data.get(key)
        is_items = (
            key in (*_LISTS, "output") and len(keys) > depth + 1 and isinstance(inner, list | tuple)
        )
        if whole == "output" and isinstance(inner, list | tuple) and not keys[1].isdecimal():
            remedy = f"Say which, counting from 0, as in output.0.{'.'.join(keys[1:])}."
            raise InputError("output is a list of outputs", remedy, path=keys)
        if not isinstance(inner, dict | None) and not is_items:
            raise InputError(f"{whole} has no keys", f"Override {whole} as a whole.", path=keys)
        # A copy, since it may be the caller's, from an earlier override.
        data[at] = list(inner) if isinstance(inner, list | tuple) else dict(inner or {})
        data = data[at]
    return data


def _index(data: Any, keys: tuple[str, ...], depth: int) -> Any:
    """The key at this depth, as an index into `data`."""
    if not isinstance(data, list):
        return keys[depth]
    if keys[depth] not in (numbers := [str(n) for n in range(len(data))]):
        raise InputError("there is no such item", f"Choose from: {', '.join(numbers)}.", path=keys)
    return int(keys[depth])
