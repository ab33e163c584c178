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
from .directions import direction_of, usual_units
from .opening import positions_in, require_file

NAME_TITLES = ("name", "station name", "station_name", "station")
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
                    "Write a number without units or marks for thousands, or delete the row. "
                    "Units go in brackets after the column's name.",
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
    delimiter = max(readings, key=lambda each: _likeness_to_header(readings[each]))
    if not readings[delimiter]:
        raise InputError(
            f"{file} has no line of column names with numbers below it",
            "Start it with a line such as `name,x,y`, and give each point a line.",
        )
    header, *rows = readings[delimiter]
    units_below = _units_in(rows[0], header)
    if units_below:
        del rows[0]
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
        name, units = _name_and_units(title)
        cells = tuple(row.cells[n] for row in rows)
        columns.append(Column(name, {"units": units or units_below.get(n, "")}, cells))
    return Table(file, path, tuple(columns), tuple(f"line {row.line}" for row in rows), delimiter)


def _rows(lines: list[str], delimiter: str) -> list[_Row]:
    """Those that are not blank."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = [_Row(reader.line_num, [" ".join(cell.split()) for cell in cells]) for cells in reader]
    return [row for row in rows if any(row.cells)]


def _from_header_on(rows: list[_Row]) -> list[_Row]:
    """The header is the likeliest row that holds no number, of those that have one below them."""
    has_number = [any(map(_NUMBER.fullmatch, row.cells)) for row in rows]
    last = max((n for n, each in enumerate(has_number) if each), default=0)
    candidates = [n for n in range(last) if not has_number[n]]
    if not candidates:
        return []
    # A title may be as wide as the header, but has no numbers straight below it.
    return rows[max(candidates, key=lambda n: (_likeness_to_header(rows[n:]), has_number[n + 1])) :]


def _likeness_to_header(rows: list[_Row]) -> tuple[int, bool, int]:
    """Of the first row: its usual titles, whether it is as long as the data's, and its width."""
    if not rows:
        return 0, False, 0
    titles = map(_name_and_units, rows[0].cells)
    usual = sum(_is_position(*each) or each[0].lower() in NAME_TITLES for each in titles)
    data = next(row for row in rows if any(map(_NUMBER.fullmatch, row.cells)))
    return usual, 1 < _width(rows[0]) == len(data.cells), _width(rows[0])


def _name_and_units(title: str) -> tuple[str, str]:
    name, units = parts.groups() if (parts := _WITH_UNITS.fullmatch(title)) else (title, "")
    return name.lstrip("# "), units


def _is_position(name: str, units: str) -> bool:
    return bool(name) and direction_of(name, {"units": units}) in ("x", "y", "z")


def _units_in(row: _Row, header: _Row) -> dict[int, str]:
    """By the number of the column. It is empty unless this is a row of units."""
    units = dict(enumerate(cell.strip("()[]") for cell in row.cells))
    titles = enumerate(map(_name_and_units, header.cells))
    of_positions = {usual_units(units.get(n)) for n, each in titles if _is_position(*each)} - {""}
    has_number = any(map(_NUMBER.fullmatch, row.cells))
    is_units = of_positions and of_positions <= {"degrees", "m", "km", "cm", "mm"}
    return units if is_units and not has_number else {}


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
