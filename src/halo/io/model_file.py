"""Reads a model file, and writes a model back as one."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from ..declare.boundary import Dirichlet, FreeSlip, Neumann, NoSlip, Robin
from ..declare.validation import validate
from ..errors import InputError, KeyPath, suggest
from ..model.model import Model
from ..model.source import Source
from .yaml_reader import MAX_BYTES, decode, read_yaml

_RIVALS: dict[KeyPath, KeyPath] = {
    ("time", "steps"): ("time", "end"),
    ("time", "end"): ("time", "steps"),
}


def load(path: str | os.PathLike[str], overrides: Mapping[str, Any] | None = None) -> Model:
    """Read and check a model file. `overrides` replaces values by key, as in "grid.x.cells"."""
    file = os.fspath(path)
    text = decode(_content(file), file)
    data, lines = read_yaml(text, file)
    changes = {tuple(key.split(".")): value for key, value in (overrides or {}).items()}
    source = Source(file, text, lines, tuple(changes))
    with source.blame():
        if not isinstance(data, dict):
            raise InputError("this is not a model", "A model has the keys grid, fields and time.")
        data = {key: {} if value is None else value for key, value in data.items()}
        for keys, value in changes.items():
            section = _section(data, keys)
            if keys[0] == "parameters" and len(keys) == 2 and keys[1] not in section:
                raise InputError("there is no such parameter", suggest(keys[1], section), path=keys)
            section[keys[-1]] = value
            if keys in _RIVALS and _RIVALS[keys] not in changes:
                section.pop(_RIVALS[keys][-1], None)
        if isinstance(data.get("fields"), dict):  # `c:` alone is a field with every default
            data["fields"] = {name: {} if f is None else f for name, f in data["fields"].items()}
        model: Model = validate(Model, {"name": Path(file).stem, **data})
    object.__setattr__(model, "_source", source)
    return model


def _content(file: str) -> bytes:
    try:
        with open(file, "rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}", "Check the path.") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{file} is larger than {MAX_BYTES} bytes", "Is it a model file?")
    return content


def _section(data: dict[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    """The mapping that holds the last of these keys."""
    for depth, key in enumerate(keys[:-1], start=1):
        if data.get(key) is None:
            data[key] = {}
        if not isinstance(data[key], dict):
            whole = ".".join(keys[:depth])
            raise InputError(f"{whole} has no keys", f"Override {whole} as a whole.", path=keys)
        data[key] = dict(data[key])  # it may be the caller's, from an earlier override
        data = data[key]
    return data


def model_text(model: Model) -> str:
    """A model file that gives this model: the one it was read from, if nothing was overridden."""
    if model._source.text and not model._source.overridden:
        return model._source.text
    return yaml.dump(_plain(model), sort_keys=False, allow_unicode=True, default_flow_style=None)


def _plain(value: Any) -> Any:
    match value:
        case FreeSlip():
            return "free_slip"
        case NoSlip():
            return "no_slip"
        case Dirichlet() | Neumann():
            return {type(value).__name__.lower(): value.value}
        case Robin():
            return {"robin": dataclasses.asdict(value)}
        case Mapping():
            return {key: _plain(each) for key, each in value.items()}
        case tuple() | list():
            return [_plain(each) for each in value]
    if dataclasses.is_dataclass(value):
        given = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return {key: _plain(each) for key, each in given.items() if each not in (None, {})}
    return value
