"""Writes a model back as a model file."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from ..boundary.condition import Condition
from ..boundary.parsing import as_written
from ..declare.data import Data
from ..errors import InputError
from ..model import Model
from .yaml_reader import read_scalar

_ORDER = [
    "dtype",
    "grid",
    "parameters",
    "fields",
    "inputs",
    "points",
    "define",
    "tendencies",
    "updates",
]

Locate = Callable[[Data, tuple[str, ...]], str]
"""The `file` to write for some data, given its keys in the model."""


def model_text(model: Model) -> str:
    """A model file that gives this model: the one it was read from, if nothing was overridden."""
    if model._source.text and not model._source.overridden:
        return model._source.text
    return _dump(model, lambda data, _: data.file or f"(an array of shape {np.shape(data.array)})")


def save(model: Model, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write a file from which `load` gives this model. Its arrays go to files beside it."""
    if not isinstance(model, Model):
        raise InputError(f"{repr(model)[:60]} is not a model", "Write halo.save(model, path).")
    path, arrays = Path(path).expanduser(), {}

    def locate(data: Data, keys: tuple[str, ...]) -> str:
        if data.file is not None:
            return data.file if os.path.isabs(data.file) else _relative(data._path, path.parent)
        name = f"{path.stem}_{keys[1]}.{'nc' if hasattr(data.array, 'coords') else 'npy'}"
        arrays[path.with_name(name)] = data.array
        return name

    text = _dump(model, locate)
    if not overwrite and (taken := [file for file in (path, *arrays) if file.exists()]):
        remedy = "Choose another path, or pass overwrite=True."
        raise InputError(f"{taken[0]} exists already", remedy)
    try:
        for file, array in arrays.items():
            _write_array(file, array)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}", "Choose another path.") from None


def _relative(file: str, folder: Path) -> str:
    return Path(os.path.relpath(os.path.realpath(file), os.path.realpath(folder))).as_posix()


def _write_array(file: Path, array: Any) -> None:
    # By way of another name, since the array may be mapped from the file that it replaces.
    partial = file.with_name(f".{file.name}")
    if file.suffix == ".nc":
        array.reset_coords(drop=True).rename("data").to_netcdf(partial, engine="netcdf4")
    else:
        np.save(partial, np.ma.filled(array.astype(float), np.nan) if np.ma.isMA(array) else array)
    partial.replace(file)


def _dump(model: Model, locate: Locate) -> str:
    def plain(value: Any, keys: tuple[str, ...]) -> Any:
        match value:
            case Condition():
                return plain(as_written(value), keys)
            case Data():
                variable = value.variable if value.file else None
                data = {"file": locate(value, keys), "variable": variable, "dims": value.dims}
                return {key: plain(each, ()) for key, each in data.items() if each is not None}
            case Mapping():
                return {key: plain(each, (*keys, key)) for key, each in value.items()}
            case tuple() | list():
                return [plain(each, keys) for each in value]
            case str():
                return _as_number(value)
        return plain(_chosen(value), keys) if dataclasses.is_dataclass(value) else value

    sections = plain(model, ())
    sections = {"name": model.name, **{k: sections[k] for k in _ORDER if k in sections}, **sections}
    return "\n".join(
        yaml.dump({key: section}, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)
        for key, section in sections.items()
    )


def _chosen(declared: Any) -> dict[str, Any]:
    """The members that are not at their defaults."""
    chosen = {}
    for field in dataclasses.fields(declared):
        factory = field.default_factory
        default = field.default if factory is dataclasses.MISSING else factory()
        if getattr(declared, field.name) != default:
            chosen[field.name] = getattr(declared, field.name)
    return chosen


def _as_number(text: str) -> str | float:
    """Without quotes, if it reads back as the same text."""
    number = read_scalar(text)
    return number if type(number) in (int, float) and repr(number) == text else text


class _Dumper(yaml.SafeDumper):
    def represent_list(self, items: Any) -> yaml.SequenceNode:
        in_line = not any(isinstance(item, dict) for item in items)
        return self.represent_sequence("tag:yaml.org,2002:seq", items, in_line)

    def represent_str(self, text: str) -> yaml.ScalarNode:
        style = ">" if "\n" in text else None if read_scalar(text) == text else "'"
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(list, _Dumper.represent_list)
_Dumper.add_representer(str, _Dumper.represent_str)
