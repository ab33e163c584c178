"""Makes an invented relief and wind, laid out as NOAA's files are, for the regional tutorial.

The files have the variables and habits of two data sets of Ferret: longitudes from 20 to
380, a column that repeats the seam, months in the year 0, and -1e34 where there is no wind.
"""

import numpy as np
import xarray as xr

# Land is a union of ellipses, which sketch the shores of the North Sea.
# Each has a longitude and a latitude, and then its half-widths along them, in degrees.
LANDS = [
    (-4.5, 57, 2.5, 1.8),  # Scotland
    (-2.6, 54, 2.4, 2.4),  # northern England
    (-1.8, 52.2, 3.2, 1.5),  # southern England
    (10, 49, 8.5, 4.8),  # the continent
    (9.6, 55, 1.4, 2.4),  # Jutland
    (9, 61, 4.2, 3),  # Norway
    (60, 48, 50, 22),  # Asia
]


def relief(lon, lat):
    """The height in metres: land, and a shelf sea that deepens to the north and away from it."""
    east = (lon + 180) % 360 - 180
    radii = [np.hypot((east - x) / a, (lat - y) / b) for x, y, a, b in LANDS]
    offshore = xr.concat([(r - 1) * land[3] for r, land in zip(radii, LANDS, strict=True)], "land")
    shelf = np.interp(lat, [53, 56, 61, 64], [30, 60, 170, 3000])
    return -np.tanh(offshore.min("land") / 0.4) * lat.copy(data=shelf)


def winds(lat, hours):
    """Westerlies in m/s, which are strongest in January and then blow from the south-west."""
    winter = np.cos(2 * np.pi * (hours - 366) / 8765.82)
    belt = np.exp(-(((abs(lat) - 55) / 15) ** 2))
    return {
        "UWND": (2.5 + winter) * belt,
        "VWND": (0.7 + winter) * belt,
        "WSPD": 6 + (2 + 2 * winter) * belt,
    }


def axis(name, values, units, **attributes):
    return xr.DataArray(values, {name: (name, values, {"units": units} | attributes)}, name)


def write(path, variables, units):
    dataset = xr.Dataset({name: a.assign_attrs(units=units) for name, a in variables.items()})
    dataset.attrs["title"] = "Invented values, for a tutorial"
    gaps = {"dtype": "float32", "_FillValue": -1e34, "missing_value": -1e34}
    dataset.to_netcdf(path, format="NETCDF3_CLASSIC", encoding=dict.fromkeys(variables, gaps))
    print(f"Wrote {path}")


if __name__ == "__main__":
    lon = axis("ETOPO20X1_1081", 20 + (np.arange(1081) + 0.5) / 3, "degrees_east", modulo=" ")
    lat = axis("ETOPO20Y", -90 + (np.arange(540) + 0.5) / 3, "degrees_north")
    write("relief.cdf", {"ROSE": relief(lon, lat).transpose(*lat.dims, ...)}, "METERS")

    lon = axis("COADSX", np.arange(21.0, 380, 2), "degrees_east", modulo=" ")
    lat = axis("COADSY", np.arange(-89.0, 90, 2), "degrees_north")
    hours = axis(
        "TIME", 366 + 730.485 * np.arange(12), "hour since 0000-01-01 00:00:00", modulo=" "
    )
    sea = relief(lon, lat) < 0
    at_sea = {name: wind.where(sea) for name, wind in winds(lat, hours).items()}
    write("wind.cdf", at_sea, "M/S")
