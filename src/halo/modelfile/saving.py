"""Writes a model back as a model file."""

from __future__ import annotations

import dataclasses
import os
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from ..boundary.condition import Condition
from ..boundary.parsing import as_written
from ..declare.model import ModelDeclaration
from ..declare.points import NAME
from ..errors import InputError
from ..files.data import Data, model_folder, options_of
from ..files.decoding import CODING
from ..files.opening import decoder_of, without_stale_range
from ..files.tables import Table
from ..grid.axes import Axis, every_face, is_stretched
from ..model import Model
from ..validation import validate
from .yaml_reader import CURLY_QUOTES, decode, needs_escapes, read_scalar, read_yaml

_ORDER = [
    "dtype",
    "grid",
    "geometry",
    "parameters",
    "fields",
    "inputs",
    "points",
    "define",
    "tendencies",
    "constraints",
    "updates",
]

Locate = Callable[[Data | Table, tuple[str, ...]], str]
"""The `file` to write for some data, given its keys in the model."""


class _Quoted(str):
    """Text that must stay text, even if it looks like a number."""


def model_text(model: Model) -> str:
    """The text of a model file for this model. It is the original, unless that was overridden."""
    if model._source.text and not model._source.overridden:
        return model._source.text
    return _dump(model, _as_declared)


def _as_declared(data: Data | Table, _: tuple[str, ...]) -> str:
    if isinstance(data, Table):
        return data.file
    return data.file or f"(an array of shape {np.shape(data.array)})"


def save(model: Model, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write a file from which `load` gives this model. Its arrays go to files beside it."""
    if not isinstance(model, Model):
        raise InputError(f"{repr(model)[:60]} is not a model", "Write halo.save(model, path).")
    path = Path(path).expanduser()
    arrays: dict[str, Any] = {}

    def locate(data: Data | Table, keys: tuple[str, ...]) -> str:
        if data.file is not None:
            return data.file if os.path.isabs(data.file) else _relative(data._path, path.parent)
        assert isinstance(data, Data)
        stem = f"{path.stem}_{keys[1]}"
        suffix = ".nc" if hasattr(data.array, "coords") else ".npy"
        while (stem + suffix).casefold() in map(str.casefold, arrays):  # a disk may ignore case
            stem += "_"
        arrays[stem + suffix] = data.array
        return stem + suffix

    content = _dump(model, locate).encode()
    _require_readable(content, path)
    try:
        for name in (path.name, *arrays):
            if (file := path.parent / name).exists() and (file.is_dir() or not overwrite):
                remedy = "Choose another path. To replace a file, pass overwrite=True."
                raise InputError(f"{file} exists already", remedy)
        _write_files(path, content, arrays)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}", "Choose another path.") from None


def _require_readable(content: bytes, path: Path) -> None:
    """Refuse to save what `load` would refuse, such as a model beyond the limits of a file."""
    outside = model_folder.set(str(path.parent))  # an axis reads its faces at once
    try:
        validate(ModelDeclaration, read_yaml(decode(content, path.name), path.name)[0])
    except InputError as error:
        raise InputError(f"cannot save {path}: {error.cause}", error.remedy) from None
    finally:
        model_folder.reset(outside)


def _relative(file: str, folder: Path) -> str:
    # A link keeps its own name, whose suffix gives the format.
    real = Path(file).parent.resolve() / Path(file).name
    return Path(os.path.relpath(real, folder.resolve())).as_posix()


def _write_files(path: Path, content: bytes, arrays: Mapping[str, Any]) -> None:
    # Nothing is replaced until all is written. An array may be mapped from the file it replaces.
    with tempfile.TemporaryDirectory(prefix=".halo-", dir=path.parent) as scratch:
        for name, array in arrays.items():
            _write_array(Path(scratch, name), array)
        for name in arrays:
            Path(scratch, name).replace(path.parent / name)
    path.write_bytes(content)


def _write_array(file: Path, array: Any) -> None:
    if file.suffix == ".npy":
        np.save(file, np.ma.filled(array.astype(float), np.nan) if np.ma.isMA(array) else array)
        return
    # Written as halo reads it, unpacked and with NaN for gaps, so that no rule is applied twice.
    array = without_stale_range(array)
    plain = array.copy(deep=False, data=decoder_of(array).decode(array.values))
    plain.attrs = {key: value for key, value in array.attrs.items() if key not in CODING}
    plain.encoding = {key: value for key, value in array.encoding.items() if key == "coordinates"}
    try:
        plain.to_dataset(name="data").to_netcdf(file, engine="netcdf4")
    except (TypeError, ValueError) as error:
        raise InputError(
            f"cannot save {file.name}: {error}",
            "Remove the attribute or coordinate that NetCDF cannot hold, or convert its type.",
        ) from None


def _dump(model: Model, locate: Locate) -> str:
    """The model as YAML, without its defaults."""

    def plain(value: Any, keys: tuple[str, ...]) -> Any:
        match value:
            case Condition():
                return plain(as_written(value), keys)
            case Data():
                options = options_of(value)
                if value.select:  # "1" is a label, and 1 a coordinate
                    options["select"] = {
                        key: _Quoted(each) if isinstance(each, str) else each
                        for key, each in value.select.items()
                    }
                if value.file is None:
                    options.pop("variable", None)
                return {"file": locate(value, keys), **plain(options, ())}
            case Table():
                return locate(value, keys)
            case str() if keys[:1] == ("points",) and keys[2:] == (NAME,):
                return _Quoted(value)
            case Axis() if is_stretched(value):
                return plain(_stated(value), keys)
            case Mapping():
                return {key: plain(each, (*keys, key)) for key, each in value.items()}
            case tuple() | list():
                return [plain(each, keys) for each in value]
        return plain(_chosen(value), keys) if dataclasses.is_dataclass(value) else value

    sections = plain(model, ())
    leading = {key: sections[key] for key in _ORDER if key in sections}
    sections = {"name": model.name, **leading, **sections}
    return "\n".join(
        yaml.dump({key: section}, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)
        for key, section in sections.items()
    )


def _chosen(declared: Any) -> dict[str, Any]:
    """The attributes of a declaration that differ from their defaults."""
    chosen = {}
    for field in dataclasses.fields(declared):
        factory = field.default_factory
        default = field.default if factory is dataclasses.MISSING else factory()
        if getattr(declared, field.name) != default:
            chosen[field.name] = getattr(declared, field.name)
    return chosen


def _stated(axis: Axis) -> dict[str, Any]:
    """A stretched axis without what follows from its faces. An array of faces becomes a list."""
    stated = _chosen(axis)
    del stated["extent"]
    if not isinstance(axis.faces, str):
        del stated["cells"]
    if isinstance(axis.faces, Data) and axis.faces.file is None:
        stated["faces"] = every_face(axis).tolist()
    return stated


class _Dumper(yaml.SafeDumper):
    """Writes YAML that halo's reader turns back into the same values."""

    def represent_list(self, items: Any) -> yaml.SequenceNode:
        in_line = not any(isinstance(item, dict) for item in items)
        return self.represent_sequence("tag:yaml.org,2002:seq", items, in_line)

    def represent_str(self, text: str) -> yaml.ScalarNode:
        tag, style, unquoted = "tag:yaml.org,2002:str", None, read_scalar(text)
        if needs_escapes(text):
            style = '"'
        elif "\n" in text:
            style = ">"
        elif type(unquoted) in (int, float) and isinstance(text, _Quoted):
            style = "'"
        elif type(unquoted) in (int, float) and repr(unquoted) == text:
            tag = self.resolve(yaml.ScalarNode, text, (True, False))  # so that it gets no quotes
        elif unquoted != text or text.startswith(CURLY_QUOTES):
            style = "'"
        return self.represent_scalar(tag, str(text), style)

    def write_double_quoted(self, text: str, split: bool = True) -> None:
        self.allow_unicode = False  # look-alike characters survive only as escapes
        super().write_double_quoted(text, split)
        self.allow_unicode = True

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(list, _Dumper.represent_list)
_Dumper.add_multi_representer(_Quoted, _Dumper.represent_str)
_Dumper.add_representer(str, _Dumper.represent_str)
