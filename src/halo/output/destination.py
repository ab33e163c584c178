"""Where a run writes, and the reasons to refuse that before anything is touched."""

from __future__ import annotations

import math
import os
import re
from pathlib import Path

from ..declare.output import require_apart
from ..declare.points import FILE, table_of
from ..declare.time import run_length, step_count
from ..errors import InputError, under
from ..files.data import Data
from ..files.tables import Table
from ..model import Model, program_of
from .files import PARTIAL
from .run_folder import RunFolder, is_netcdf

_MOST_TIMES = 10**8  # readers load a time axis whole
_LONGEST_NAME = 255  # bytes, on the common file systems


def output_paths(model: Model, chosen: str | os.PathLike[str] | None) -> list[Path]:
    """That of each output. `chosen` replaces the first's."""
    first, *others = (each.declared.path for each in program_of(model).outputs)
    texts = [os.fspath(chosen or first or f"{model.name}.zarr"), *map(str, others)]
    paths = list(map(_writable, texts))
    used = [[Path(os.path.realpath(each)) for each in (p, RunFolder(p).path)] for p in paths]
    with model._source.blame(), under("output"):
        require_apart(used)
    return paths


def _writable(text: str) -> Path:
    if re.search(r"^\w+://|[\0-\x1f\ud800-\udc7f\udd00-\udfff]", text):
        raise InputError(f"cannot write {text!r}", "Give a path on this machine's file system.")
    path = Path(os.path.expanduser(text))
    if is_netcdf(path) and re.search(r"[\udc80-\udcff]", text):
        raise InputError(f"NetCDF cannot write {text!r}", "Give a path in UTF-8, or write Zarr.")
    longest_suffix = PARTIAL if is_netcdf(path) else ""
    names = (*path.parent.parts, path.name + longest_suffix)
    if any(len(os.fsencode(name)) > _LONGEST_NAME for name in names):
        raise InputError(
            f"cannot write {text[:40]!r}...: the name is too long for a file",
            "Give a shorter path, with --output or output.path.",
        )
    return path


def require_bounded_output(model: Model) -> None:
    if model._time.until:  # it may end long before its last step
        return
    steps, length = step_count(model._time) or 0, run_length(model._time)
    for output in program_of(model).outputs:
        every, duration = output.interval
        records = steps // every if every else 0
        if duration and math.isfinite(length):
            records = int(min(length / duration, 1e18))
        counts = {
            "series": steps if output.series else 0,
            "every" if output.declared.every else "interval": records,
        }
        for key, count in counts.items():
            if count > _MOST_TIMES:
                raise InputError(
                    f"this would record {count:,} times, and the most is {_MOST_TIMES:,}",
                    "Record less, or split the work into several runs.",
                    path=(*output.path, key),
                )


def refuse_own_source(model: Model, output: Path) -> None:
    """A run must not write over a file that it reads, under whatever name."""
    sources: dict[tuple[str, ...], object]
    sources = {("inputs", name): data for name, data in model.inputs.items()}
    sources |= {("fields", name, "initial"): each.initial for name, each in model.fields.items()}
    sources |= {("grid", name, "faces"): axis.faces for name, axis in model.grid.items()}
    sources |= {("points", name, FILE): table_of(each) for name, each in model.points.items()}
    for keys, data in sources.items():
        if isinstance(data, Data | Table) and data.file and _draws_on(Path(data._path), output):
            raise InputError(
                f"this reads {data.file}, and the run would write over it as {output}",
                "Write to another path, with --output or output.path.",
                path=keys,
            )


def _draws_on(source: Path, output: Path) -> bool:
    """Whether the source is the output, or a store with links to the output's arrays."""
    if not (os.path.exists(source) and os.path.exists(output)):
        return False
    arrays = source.iterdir() if source.is_dir() else ()
    homes = [each.resolve().parent for each in arrays if each.is_dir()]
    return any(each.samefile(output) for each in (source, *homes))
