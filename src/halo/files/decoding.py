"""Turns stored numbers into values: unpacks them, and marks the missing ones, as CF says.

The rules are those of netCDF4, which applies them only to NetCDF files, and passes over an
attribute that has another type than its variable. Here they hold for every source and type.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError

_PACKING = frozenset({"scale_factor", "add_offset"})
_CONVERSION = _PACKING | {"_Unsigned"}
_MARKERS = ("_FillValue", "missing_value")
RANGE = frozenset({"valid_range", "valid_min", "valid_max"})
CODING = _CONVERSION.union(_MARKERS, RANGE)
"""The attributes by which CF packs values and marks the missing ones."""

ZERO_IS_UNCLEAR = "halo_zero_is_unclear"
"""A key of the encoding: the file does not say whether a stored 0 is a value or a gap."""


class Decoder:
    """For one variable. `encoding` is xarray's record of how it was stored and decoded."""

    def __init__(self, dtype: Any, attrs: Mapping[str, Any], encoding: Mapping[str, Any]) -> None:
        self._zero_is_unclear = ZERO_IS_UNCLEAR in encoding
        self._already_unpacked = not _CONVERSION & set(attrs) and bool(_CONVERSION & set(encoding))
        if self._already_unpacked:
            dtype = encoding.get("dtype", dtype)
        # xarray leaves in place a missing_value of another type, so that one is looked for again.
        self._attrs = {
            key: encoding[key]
            for key in (*_CONVERSION, "missing_value")
            if encoding.get(key) is not None
        } | dict(attrs)
        self._is_packed = not _PACKING.isdisjoint(self._attrs)
        self._scale, self._offset = self._number("scale_factor", 1), self._number("add_offset", 0)
        if not (self._scale and np.isfinite([self._scale, self._offset]).all()):
            cause = f"the data's scale_factor is {self._scale}, and its add_offset {self._offset}"
            raise InputError(cause, "Correct those attributes.")

        self._stored_type = self._type = np.dtype(dtype).newbyteorder("=")
        self.range_fault = ""
        """Why the valid range makes no sense and is ignored, if it is."""
        limits = self._stated_range()
        is_unsigned_range = isinstance(limits[1], np.integer) and limits[0] >= 0 and limits[1] > 127
        if self._type == np.int8 and is_unsigned_range:  # CF's older way to say so
            self._attrs.setdefault("_Unsigned", "true")
        sign = {"true": "u", "false": "i"}.get(str(self._attrs.get("_Unsigned")).lower())
        if sign and self._type.kind in "iu":
            self._type = np.dtype(f"{sign}{self._type.itemsize}")
        self._markers = self._default_fill(encoding)
        for key in _MARKERS:
            for marker in self._numbers(key):
                self._markers += self._stored_forms(marker)
        self._limits = self._stored_ranges(limits)

    def decode(self, part: Any, dtype: Any = None) -> NDArray[Any]:
        """Floats, with NaN for what is missing or infinite. By default they keep their width.

        The result is `part` itself if that needs no change.
        """
        values, missing = np.asarray(np.ma.getdata(part)), np.ma.getmask(part)
        if not missing.any() and self._is_plain(values, dtype or values.dtype):
            return values.astype(dtype or self._type, copy=False)
        with np.errstate(over="ignore", invalid="ignore"):
            if self._already_unpacked:
                stored = self._packed(values)
            else:
                stored = values = values.astype(self._type, copy=False)
                if self._is_packed:
                    wide = np.result_type(stored, self._scale, self._offset, np.float32)
                    values = stored.astype(wide) * self._scale + self._offset
            for marker in self._markers:
                missing = missing | (stored == marker)
            if self._zero_is_unclear and (~missing & (stored == 0)).any():
                raise InputError(
                    f"a stored 0 may mean {self._offset:g}, or missing, since it is the fill_value",
                    "Give the array the attribute missing_value: 0, or another fill_value.",
                )
            missing = missing | self._out_of_range(stored, missing)
            values = np.array(
                values, dtype or (values.dtype if values.dtype.kind == "f" else float)
            )
        np.copyto(values, np.nan, where=missing | np.isinf(values))
        return values

    def _is_plain(self, values: NDArray[Any], dtype: Any) -> bool:
        """Whether these are floats that mean what they say. Their extremes show that cheaply."""
        is_coded = (
            self._is_packed or self._already_unpacked or self._limits or self._zero_is_unclear
        )
        if is_coded or self._type.kind != "f" or not values.size:
            return False
        low, high = np.fmin.reduce(values, None), np.fmax.reduce(values, None)
        with np.errstate(over="ignore"):
            has_marker = any(low <= marker <= high for marker in self._markers)
            return not has_marker and bool(np.isfinite(np.array([low, high]).astype(dtype)).all())

    def count_invalid(self, values: NDArray[Any]) -> tuple[int, bool]:
        """How many values the range rules out, and whether they still look like those stored."""
        with np.errstate(over="ignore", invalid="ignore"):
            stored = self._packed(values) if self._already_unpacked else values.astype(self._type)
        stored = stored[np.isfinite(stored) & ~np.isin(stored, self._markers)]
        count = max((int(((stored < a) | (stored > b)).sum()) for a, b in self._limits), default=0)
        if count and self._type.kind in "iu":
            storable = np.iinfo(self._type)
            if stored.min() < storable.min or stored.max() > storable.max:
                return count, False
        return count, count == 0 or count < stored.size

    def _numbers(self, key: str) -> NDArray[Any]:
        """An attribute as a vector, which is empty if the attribute is absent."""
        given = self._attrs.get(key)
        numbers = np.ravel([] if given is None else given)
        if numbers.dtype.kind in "biuf":
            return numbers
        words = re.findall(r"[^\s,]*\d[^\s,]*", " ".join(numbers.astype(str)))
        try:
            return np.array([float(word) for word in words])
        except ValueError:
            cause = f"the data's {key} is {given!r}, which is not a number"
            raise InputError(cause, "Correct that attribute.") from None

    def _number(self, key: str, default: float) -> Any:
        numbers = self._numbers(key)
        if numbers.size > 1:
            cause = f"the data's {key} is {numbers}, which is not one number"
            raise InputError(cause, "Correct that attribute.")
        return numbers[0] if numbers.size else default

    def _packed(self, values: Any) -> Any:
        """The stored numbers that come nearest to these values."""
        stored = (np.asarray(values, np.float64) - self._offset) / self._scale
        return np.rint(stored) if self._type.kind in "iu" else stored

    def _default_fill(self, encoding: Mapping[str, Any]) -> list[Any]:
        """What NetCDF leaves where nothing was written."""
        from netCDF4 import default_fillvals

        markers = []
        if self._type in (np.float32, np.float64):  # too large to be data, in any source
            markers.append(default_fillvals["f8"])
        # Only xarray's variables from NetCDF files have a source. Bytes have no value to spare.
        stored_type = np.dtype(encoding.get("dtype", self._stored_type))
        has_own = "_FillValue" in self._attrs or "_FillValue" in encoding
        if "source" in encoding and not has_own and stored_type.itemsize > 1:
            fill = default_fillvals.get(stored_type.str[1:], np.nan)
            markers.append(self._with_sign(fill))
        return markers

    def _with_sign(self, number: Any) -> Any:
        """Under `_Unsigned`, attributes are stored with the same wrong sign as the data."""
        number = np.asarray(number).item()  # a Python number compares at the data's precision
        if self._type.kind == "u" and "_Unsigned" in self._attrs and number < 0:
            return number + 2 ** (8 * self._type.itemsize)
        return number

    def _stored_forms(self, marker: Any) -> list[Any]:
        """The stored numbers that a fill or missing value may stand for."""
        if self._type.kind != "f":
            forms = [self._with_sign(marker)]
            if self._is_packed and marker.dtype.kind == "f":  # the type of unpacked values
                forms.append(self._packed(marker))
            return forms
        # 1e20 is another number in float32, and the data or the marker may once have been that.
        with np.errstate(over="ignore"):
            single = np.float32(marker)
            forms = [self._type.type(each) for each in (marker, single, float(str(single)))]
        return [form for form in forms if (form == 0) == (marker == 0)]

    def _stated_range(self) -> list[Any]:
        """The two limits as the attributes give them, or infinite ones."""
        try:
            given = self._numbers("valid_range")
            if given.size == 2:
                return list(given)
            if given.size == 0:
                return [self._number("valid_min", -np.inf), self._number("valid_max", np.inf)]
            self.range_fault = f"the data's valid_range is {given}, which is not two numbers"
        except InputError as error:
            self.range_fault = error.cause
        return [-np.inf, np.inf]

    def _stored_ranges(self, limits: list[Any]) -> list[tuple[Any, Any]]:
        """The least and greatest valid stored number, for each way to read the limits."""
        stated = [limit for limit in limits if np.isfinite(limit)]
        if not stated:
            return []
        low, high = map(self._with_sign, limits)
        if low > high:
            self.range_fault = f"the data's valid range runs from {low:g} down to {high:g}"
            return []
        in_floats = any(limit.dtype.kind == "f" for limit in stated)
        if not (in_floats and self._is_packed and self._type.kind in "iu"):
            return [(low, high)]

        # CF wants stored numbers here, but floats on packed integers are often unpacked values.
        least, greatest = np.sort(self._packed(limits))
        storable = np.iinfo(self._type)
        could_be_stored = all(n % 1 == 0 and storable.min <= n <= storable.max for n in stated)
        if could_be_stored and least <= high and low <= greatest:
            return [(least, greatest), (low, high)]
        return [(least, greatest)]

    def _out_of_range(self, stored: NDArray[Any], missing: Any) -> Any:
        readings = [(stored < low) | (stored > high) for low, high in self._limits]
        if len(readings) == 2 and (~missing & (readings[0] != readings[1])).any():
            raise InputError(
                "the data is packed and its valid range is in floats, so it is unclear whether "
                "that range limits the stored numbers or the unpacked values",
                f"Give the range in stored numbers of type {self._stored_type}, or delete it.",
            )
        return readings[0] if readings else False
