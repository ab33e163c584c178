"""Data means the same however it is listed, placed or selected."""

from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from support.matched import EAST, SPHERE, matched, on_grid, span
from support.small_models import line, model_of

import halo
from halo.declare.points import names_of, place_points
from halo.driver import inputs
from halo.model import program_of

ONE = {"x": line(1)}


def dated(times, calendar="360_day", units="days since 2000-01-01"):
    attrs = {"units": units, "calendar": calendar}
    return xr.DataArray(np.arange(len(times), dtype=float), {"time": ("time", times, attrs)})


@pytest.mark.parametrize("role", ["input", "cycle", "initial"])
def test_a_climatology_follows_the_calendar_of_data_that_is_listed_after_it(role):
    data = {"e": halo.Data(array=np.arange(12.0), dims=["time"], cycle="1 year")}
    fields, records = {"h": {}}, dated([0.0, 100])
    if role == "initial":
        fields = {"h": {"initial": records.expand_dims("x")}}
    else:
        data["a"] = halo.Data(array=records, cycle="1 year" if role == "cycle" else None)
    time = {"units": "days since 2000-01-01", "dt": 1, "steps": 1}
    found = program_of(model_of(ONE, fields, inputs=data, time=time)).inputs["e"].dimensions
    assert (found.period, found.times[:2]) == (360, (-15, 15))


def test_an_initial_value_shares_the_calendar_only_at_the_start():
    fields = {"h": {"initial": dated([0.0, 1000]).expand_dims("x")}}
    model = model_of(ONE, fields, time={"units": "d", "start": "2000-01-01", "dt": 1, "end": 720})
    assert program_of(model).matcher.timeline.calendar.value == "standard"


def test_a_raw_file_with_an_extent_is_cropped_and_regridded(caplog):
    north, east = np.arange(-78, 80, 4), np.arange(2, 360, 4)
    (1000 * north[:, None] + east).astype(">f4").tofile("a.bin")
    raw = {"dtype": ">f4", "dims": ["y", "x"]}
    own = raw | {"shape": [40, 90], "extent": {"y": [-80, 80], "x": [0, 360]}}
    region = {"y": span(2, 20, 28), "x": span(2, -8, 0)}
    assert on_grid(region, "a.bin", SPHERE, **own).tolist() == [[22354, 22358], [26354, 26358]]
    cell = {"y": span(1, 20, 26), "x": span(1, 10, 20)}
    assert on_grid(cell, "a.bin", SPHERE, **own, regrid="linear").item() == pytest.approx(23015)

    raw |= {"dims": ["time", "y", "x"], "cycle": 360}
    with pytest.raises(halo.InputError, match=r"(?s)no coordinates.*`extent.*`shape`"):
        matched(region, "a.bin", **raw, regrid="linear")
    assert not caplog.text
    matched(region, "a.bin", **raw)
    assert "`shape: [900, 2, 2]`" in caplog.text


def points_in(text):
    Path("p.csv").write_bytes(text.encode())
    grid = {"y": span(4, -60, 60), "x": span(4, 0, 360, True)}
    model = model_of(grid, {"h": {}}, points={"p": {"file": "p.csv"}})
    return place_points(model.grid, model.points["p"]), names_of(model.points["p"])


@pytest.mark.parametrize(
    "text",
    [
        "Station,Longitude (°W),Latitude (°S)\nA,155,20\n",
        "Station Name,Lon (W),Lat (S)\nA,155,20\n",
        "name,lon (degrees),lat (degrees)\nA,-155,-20\n",
        "name,x,y\n-,degrees_west,degrees_south\nA,155,20\n",
        "Gauges, from here, there, and elsewhere\nname,x,y\nA,205,-20\n",
        "Gauges, from here, there, and elsewhere\nname;x;y\nA;205,0;-20,0\n",
    ],
)
def test_the_header_of_a_table_is_found_and_understood(text):
    assert points_in(text) == ({"y": (-20,), "x": (205,)}, ("A",))


def test_a_first_row_without_numbers_is_no_header():
    with pytest.raises(halo.InputError, match="line 2: y is 'n/a'"):
        points_in("name,x,y\nA,n/a,n/a\nB,3,4\n")


def along(name, values, **attrs):
    return xr.DataArray(np.arange(len(values), dtype=float), {name: (name, values, attrs)})


def test_data_in_degrees_west_is_refused():
    with pytest.raises(halo.InputError, match="in degrees_west, and the grid counts the other"):
        matched({"x": span(2, 0, 20)}, along("lon", [5.0, 15], units="degrees_west"))


@pytest.mark.parametrize(
    ("data", "select"),
    [
        (along("lon", [10.0, 350], **EAST), {"lon": -10}),
        (along("depth", [0.0, 500], positive="down"), {"z": -500}),
        (along("level", [0.1, 1 / 3]), {"level": 0.3333333}),
        (dated([180.0, 540]), {"time": 2001}),
        (dated([180.0, 540]), {"time": 540}),
    ],
)
def test_select_follows_the_conventions_of_axes(data, select):
    assert on_grid({"s": line(1)}, data, select=select).item() == 1


def test_a_number_that_is_a_year_and_a_stored_time_is_refused():
    with pytest.raises(halo.InputError, match="both a year"):
        matched(ONE, dated([0.0, 2000]), select={"time": 2000})


@pytest.mark.parametrize("held", [2**25, 0], ids=["held", "streamed"])
def test_a_missing_record_is_refused_by_its_date(held, monkeypatch):
    monkeypatch.setattr(inputs, "MOST_HELD_BYTES", held)
    records = dated(np.arange(40.0))
    records[32] = np.nan
    time = {"units": "days since 2000-01-01", "dt": 1, "steps": 35}
    model = model_of(ONE, {"h": {}}, inputs={"a": records}, tendencies={"h": "a"}, time=time)
    with pytest.raises(halo.InputError, match=r"(?s)t = 32 \(2000-02-03.*Add `fill: nearest`"):
        halo.Simulation(model, backend="xla").initial_state()


def test_an_end_between_steps_gets_dates_for_a_remedy():
    time = {"units": "h", "start": "2000-01-01", "dt": 7}
    with pytest.raises(halo.InputError, match=r"End at 2000-01-01 21:00:00 or .* dt to 6\."):
        halo.Time(**time, end="2000-01-02")
    assert halo.Time(**time, end="2000-01-01 21:00:00").end == 21
