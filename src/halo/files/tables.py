"""Reads a table of points: CSV as spreadsheets save it, or NetCDF."""

from __future__ import annotations

import csv
import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from .completeness import check_netcdf
from .data import full_path
from .opening import positions_in, require_file

_DELIMITERS = ";\t,|"
_NETCDF_STARTS = (b"CDF\x01", b"CDF\x02", b"CDF\x05", b"\x89HDF")
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_MAY_MARK_THOUSANDS = re.compile(r"\D?[1-9]\d{0,2}[.,]\d{3}")
_WITH_UNITS = re.compile(r"(.*?) *[(\[](.*)[)\]]")


@dataclass(frozen=True)
class Column:
    name: str
    attrs: dict[str, str]
    """Such as its units."""
    cells: tuple[str, ...]


class _Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    """Its cells are still text, since only the grid can say which columns matter."""

    file: str = field(compare=False)
    _path: str
    columns: tuple[Column, ...] = field(repr=False)
    places: tuple[str, ...] = field(repr=False)
    """Where each row is in the file, such as "line 3"."""
    delimiter: str = field(default="", repr=False)

    def column(self, name: str) -> Column | None:
        """The column of this name, in any letter case unless one has it exactly."""
        exact = [each for each in self.columns if each.name == name]
        found = exact or [each for each in self.columns if each.name.casefold() == name.casefold()]
        if len(found) > 1:
            raise InputError(f"{self.file} has {len(found)} columns called {name}", "Keep one.")
        return found[0] if found else None

    def numbers(self, column: Column) -> tuple[float, ...]:
        numbers = []
        for row, text in enumerate(column.cells):
            plain = text.replace(",", ".").replace("\N{MINUS SIGN}", "-")
            if not (_NUMBER.fullmatch(text) and math.isfinite(float(plain))):
                raise self.fault(
                    row,
                    f"{column.name} is {f'{text!r}, which is no number' if text else 'empty'}",
                    "Write a number without units or marks for thousands, or delete the row.",
                )
            if _MAY_MARK_THOUSANDS.fullmatch(text) and not self._marks_decimals(text[-4], column):
                raise self.fault(
                    row,
                    f"{column.name} is {text}, which may mean {plain} or {plain.replace('.', '')}",
                    f"Write {plain}0 or {plain.replace('.', '')}.",
                )
            numbers.append(float(plain))
        return tuple(numbers)

    def _marks_decimals(self, mark: str, column: Column) -> bool:
        """Whether a point or a comma is the decimal mark, by the column or the delimiter."""
        is_telling = (each for each in column.cells if not _MAY_MARK_THOUSANDS.fullmatch(each))
        marks = set("".join(is_telling)) & set(".,") or {"," if self.delimiter == ";" else "."}
        return mark in marks

    def fault(self, row: int, cause: str, remedy: str) -> InputError:
        return InputError(f"in {self.file}, {self.places[row]}: {cause}", remedy)


def read_table(file: str) -> Table:
    require_file(path := full_path(file))
    try:
        with open(path, "rb") as stream:
            is_netcdf = stream.read(4) in _NETCDF_STARTS
        return _read_netcdf(file, path) if is_netcdf else _read_csv(file, path)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        cause = f"in {file}, line {line} is not text in UTF-8"
        raise InputError(cause, "Save the table as 'CSV UTF-8'.") from None
    except (OSError, RuntimeError, csv.Error) as error:
        cause = f"cannot read {file}: {getattr(error, 'strerror', None) or error}"
        raise InputError(cause, "A table is a CSV or NetCDF file.") from None


def _read_csv(file: str, path: str) -> Table:
    lines = Path(path).read_text("utf-8-sig").splitlines(keepends=True)
    readings = {each: _from_header_on(_rows(lines, each)) for each in _DELIMITERS}
    delimiter = max(readings, key=lambda each: _width(readings[each][0]) if readings[each] else 0)
    if not readings[delimiter]:
        raise InputError(
            f"{file} has no line of column names with numbers below it",
            "Start it with a line such as `name,x,y`, and give each point a line.",
        )
    header, *rows = readings[delimiter]
    for row in rows:
        if any(row.cells[len(header.cells) :]):
            raise InputError(
                f"in {file}, line {row.line} has more cells than the {len(header.cells)} that "
                f"line {header.line} names",
                "Write decimals with a point, and put quotes around text that holds a delimiter.",
            )
        row.cells.extend([""] * len(header.cells))
    if re.fullmatch("(?i)(grand )?(total|sum):?", next(filter(None, rows[-1].cells))):
        cause = f"in {file}, line {rows[-1].line} seems to hold totals, and not a point"
        raise InputError(cause, "Delete it, or give that point another name.")
    columns = []
    for n, title in enumerate(header.cells):
        name, units = parts.groups() if (parts := _WITH_UNITS.fullmatch(title)) else (title, "")
        cells = tuple(row.cells[n] for row in rows)
        columns.append(Column(name.lstrip("# "), {"units": units}, cells))
    return Table(file, path, tuple(columns), tuple(f"line {row.line}" for row in rows), delimiter)


def _rows(lines: list[str], delimiter: str) -> list[_Row]:
    """Those that are not blank."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = [_Row(reader.line_num, [" ".join(cell.split()) for cell in cells]) for cells in reader]
    return [row for row in rows if any(row.cells)]


def _from_header_on(rows: list[_Row]) -> list[_Row]:
    """The header is the widest row that holds no number, of those that have one below them."""
    has_number = [any(map(_NUMBER.fullmatch, row.cells)) for row in rows]
    last = max((n for n, each in enumerate(has_number) if each), default=0)
    candidates = [n for n in range(last) if not has_number[n]]
    if not candidates:
        return []
    # A title may be as wide as the header, but has no numbers straight below it.
    return rows[max(candidates, key=lambda n: (_width(rows[n]), has_number[n + 1])) :]


def _width(row: _Row) -> int:
    return sum(map(bool, row.cells))


def _read_netcdf(file: str, path: str) -> Table:
    import xarray  # slow to import

    raw: Any = dict.fromkeys(("mask_and_scale", "decode_times", "decode_timedelta"), False)
    with xarray.open_dataset(path, engine="netcdf4", **raw) as dataset:
        check_netcdf(Path(path), file)
        lists = {str(name): each for name, each in dataset.variables.items() if each.ndim == 1}
        # A file of stations may hold their times too.
        dims = [
            each.dims for each in lists.values() if " since " not in str(each.attrs.get("units"))
        ]
        if not dims or not dataset.sizes[(along := max(dims, key=dims.count))[0]]:
            raise InputError(f"{file} holds no list of points", "Give a variable for each axis.")
        columns = [_column(name, each) for name, each in lists.items() if each.dims == along]
    places = tuple(f"index {n}" for n in range(len(columns[0].cells)))
    return Table(file, path, tuple(columns), places)


def _column(name: str, variable: Any) -> Column:
    values = variable.values
    if values.dtype.kind == "S":
        values = np.char.decode(values, "utf-8")
    elif values.dtype.kind in "iuf":
        values = np.array([str(each).removesuffix(".0") for each in positions_in(variable)])
    cells = tuple(" ".join(each.split()) for each in values.astype(str).tolist())
    return Column(name, {key: str(each) for key, each in variable.attrs.items()}, cells)
