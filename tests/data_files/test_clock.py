"""Reference dates, time zones and calendars: all of a model's data is on one clock."""

import datetime

import cftime
import numpy as np
import pytest
import xarray
import xarray as xr
from support import ROOT
from support.data_values import read_at
from support.small_models import fields_after, line, model_of, simulate

import halo

SINCE_1970 = "days since 1970-01-01"
DAYS_BEFORE_MARCH_2004 = {  # counted from 2000-01-01
    "standard": 1461 + 60,
    "Gregorian": 1461 + 60,
    "proleptic_gregorian": 1461 + 60,
    "julian": 1461 + 60,
    "noleap": 4 * 365 + 59,
    "365_day": 4 * 365 + 59,
    "all_leap": 4 * 366 + 60,
    "366_day": 4 * 366 + 60,
    "360_day": 4 * 360 + 60,
}


def records(values, times, units=None, **attrs):
    attrs |= {"units": units} if units else {}
    return xr.DataArray(np.array(values, float), {"time": ("time", np.array(times), attrs)})


def ramp(units, end=100, **attrs):
    """Data whose value is its own time."""
    return records([-end, end], [-end, end], units, **attrs)


def day_of_year(calendar):
    return records(np.arange(1, 366), np.arange(365), "days since 2001-01-01", calendar=calendar)


@pytest.mark.parametrize(("calendar", "days"), DAYS_BEFORE_MARCH_2004.items())
def test_days_are_counted_in_the_calendar_of_the_data(calendar, days):
    dates = [cftime.datetime(2004, 3, day, calendar=calendar.lower()) for day in (1, 11)]
    inputs = {"a": ramp("days since 2004-03-01", calendar=calendar), "b": records([0, 10], dates)}
    assert read_at(days + 2, "days since 2000-01-01", **inputs) == pytest.approx([2, 2])


def test_a_reference_date_may_be_written_in_many_ways():
    six_in_the_morning = [
        "2000-01-01 06:00:00",
        "2000-1-1  6:0:0.0",
        "2000-01-01 06",
        "2000-01-01T06Z",
        "2000-01-01_06:00:00",
        "2000-01-01 06:00 UTC",
        "2000-01-01 06:00:00 0:00",
        "2000-01-01 00:00 -6:00",
        "2000-01-01 -06",
        "2000-01-01T11:30:00+0530",
        "2000-01-01 11:30 +530",
        "2000-01-01 16:00 +10",
    ]
    inputs = {f"a{n}": ramp(f"Hours SINCE {date}") for n, date in enumerate(six_in_the_morning)}
    found = read_at(8 * 60, "minutes since 2000-01-01", **inputs)
    assert found == pytest.approx([2] * len(inputs))


def test_dates_in_memory_may_be_of_any_kind():
    east = datetime.timezone(datetime.timedelta(hours=2))
    inputs = {
        "a": np.array(["2000-01-01", "2000-01-02"], "datetime64[s]"),
        "b": [datetime.datetime(2000, 1, day, 2, tzinfo=east) for day in (1, 2)],
        "c": [cftime.DatetimeGregorian(2000, 1, day) for day in (1, 2)],
        "e": ["2000-01-01_00:00:00", "2000-01-02_00:00:00"],
    }
    inputs = {name: records([0, 24], dates) for name, dates in inputs.items()}
    assert read_at(5, "hours since 2000-01-01 01:00", **inputs) == pytest.approx([6] * 4)


def test_months_have_a_length_only_in_the_360_day_calendar():
    months = ramp("months since 2000-01-01", calendar="360_day")
    assert read_at(45, "days since 2000-01-01", a=months) == pytest.approx([1.5])
    with pytest.raises(halo.InputError, match="Give both the same units"):
        read_at(45, "days since 2000-01-01", a=ramp("months since 2000-01-01"))


@pytest.mark.parametrize("units", ["years since 2000-01-01", "hour since 0000-01-01", "s since 0"])
def test_units_that_are_the_models_own_need_no_calendar(units):
    assert read_at(3, units, a=ramp(units), b=ramp(units)) == pytest.approx([3, 3])


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (ramp("days since 2000-01-01 00:00 EST"), "cannot read '2000-01-01 00:00 EST' as a date"),
        (ramp("days since 2000-02-30"), "cannot count from 2000-02-30"),
        (ramp("days since 2000-01-02", calendar="martian"), "calendar 'martian'"),
        (records([1, 2], [0, -999], missing_value=-999), "times repeat or are missing"),
        (records([1, 2], np.array(["NaT", "2000-01-01"], "M8[s]")), "times repeat or are missing"),
        (records([1, 2], ["early", "late"]), "Give numbers or dates"),
    ],
)
def test_times_that_cannot_be_read_are_refused(data, words):
    with pytest.raises(halo.InputError, match=words):
        read_at(0, "days since 2000-01-01", a=data)


def test_two_reference_dates_need_a_date_for_the_model():
    inputs = {"a": ramp("days since 2001-01-01"), "b": ramp("hours since 2001-01-15", 1000)}
    remedy = "s since 2001-01-01"
    with pytest.raises(halo.InputError, match=rf"inputs.b: .* inputs.a .*\n.*units: {remedy}}}"):
        read_at(0, "s", **inputs)
    assert read_at(0, remedy, **inputs) == pytest.approx([0, -14 * 24], abs=1e-9)


def test_one_reference_date_is_the_models_if_it_names_none():
    inputs = {"a": ramp("days since 2001-01-01"), "b": ramp("hours since 2001-1-1 02:00 +2")}
    assert read_at(43200, "s", **inputs) == pytest.approx([0.5, 12])


def test_two_units_need_units_for_the_model():
    inputs = {"a": ramp("hours"), "b": ramp("days")}
    with pytest.raises(halo.InputError, match=r"in days, those of inputs.a in hours"):
        read_at(0, None, **inputs)
    assert read_at(43200, "seconds", **inputs) == pytest.approx([12, 0.5])
    assert read_at(2, None, a=ramp("hours"), b=ramp("h")) == pytest.approx([2, 2])


def test_initial_values_are_on_the_same_clock_but_later_arrays_do_not_set_it():
    def field(date):
        return ramp(f"s since {date}").expand_dims(x=1)

    fields = {"a": {"initial": field("2001-01-01")}, "b": {"initial": field("2002-01-01")}}
    with pytest.raises(halo.InputError, match=r"fields.b.initial: .* fields.a.initial"):
        model_of({"x": line(1)}, fields)
    dated = simulate({"x": line(1)}, {"a": fields["a"]})
    with pytest.raises(halo.InputError, match="which date t = 0 is"):
        dated.initial_state({"a": field("2002-01-01")})
    undated = simulate({"x": line(1)}, {"a": {}}, time={"start": 5, "dt": 1, "steps": 1})
    for date in ("2001-01-01", "2002-01-01"):
        assert undated.gather(undated.initial_state({"a": field(date)}))["a"] == pytest.approx(5)


def test_two_calendars_are_refused_until_one_is_converted():
    standard, noleap = day_of_year("standard"), day_of_year("noleap")
    words = r"2001-02-09 .* noleap, and 2001-02-01 .*\n.*convert_calendar\('standard'"
    with pytest.raises(halo.InputError, match=words):
        read_at(11354, SINCE_1970, a=standard, b=noleap)
    decoded = xr.decode_cf(noleap.to_dataset(name="b"))
    decoded.convert_calendar("standard", align_on="date").to_netcdf("b.nc")
    assert read_at(11354, SINCE_1970, a=standard, b={"file": "b.nc"}) == [32, 32]


def test_two_calendars_go_together_for_as_long_as_their_dates_agree():
    inputs = {"a": day_of_year("standard"), "b": day_of_year("proleptic_gregorian")}
    assert read_at(11354, SINCE_1970, **inputs) == [32, 32]

    def leap_year(steps):
        units = "days since 2004-01-01"
        inputs = {"a": records(range(99), range(99), units, calendar="standard")}
        inputs["b"] = records(range(99), range(99), units, calendar="noleap")
        time = {"dt": 1, "steps": steps, "units": units}
        return simulate({"x": line(1)}, {"h": {}}, inputs=inputs, tendencies={"h": "b"}, time=time)

    with pytest.raises(halo.InputError, match=r"2004-03-01 .* 2004-02-29"):
        leap_year(60)
    january = leap_year(30)
    state = january.advance(january.initial_state(), 30)
    assert january.gather(state)["h"] == pytest.approx(450)
    with pytest.raises(halo.InputError, match="its records end at t = 30"):
        january.advance(state, 30)


@pytest.mark.parametrize("output", ["first.zarr", "first.nc"])
def test_output_starts_and_drives_a_run_whatever_the_calendar(output):
    time = {"start": 11354, "dt": 1, "steps": 2, "units": SINCE_1970}
    sections = {"inputs": {"day": day_of_year("noleap")}, "tendencies": {"h": "1"}}
    written = {"every": 1, "series": {"top": "amax(h)"}}
    first = simulate({"x": line(2)}, {"h": {}}, time=time, output=written, **sections)
    first.run(output, progress=False).close()
    with xarray.open_dataset(output) as dataset:
        assert str(dataset.time.values[0]) == "2001-02-09 00:00:00"  # day 40 of a noleap year
    inputs = {"top": {"file": output, "variable": "top"}, **sections["inputs"]}
    fields = {"h": {"initial": {"file": output, "variable": "h"}}, "g": {"initial": "top + day"}}
    later = time | {"start": 11355, "steps": 1}
    found = fields_after(0, {"x": line(2)}, fields, inputs=inputs, time=later)
    np.testing.assert_allclose([found["h"], found["g"]], [[1, 1], [42, 42]])


@pytest.mark.parametrize("suffix", ["zarr", "nc"])
def test_output_of_format_1_starts_and_drives_a_run(suffix):
    path = ROOT / "tests/runs/format_1" / f"waves.{suffix}"
    with halo.open_output(path) as stored:
        second = stored.h[1].load()
        highest = float(stored.highest.sel(series_time=second.time))
    fields = {"h": {"initial": {"file": path, "variable": "h"}}, "g": {"initial": "top"}}
    inputs = {"top": {"file": path, "variable": "highest"}}
    time = {"start": float(second.time), "dt": 0.01, "steps": 1, "units": "s"}
    found = fields_after(
        0, halo.load(path.with_suffix(".yaml")).grid, fields, inputs=inputs, time=time
    )
    np.testing.assert_array_equal(found["h"], second)
    np.testing.assert_allclose(found["g"], highest)


def test_a_start_far_from_the_origin_is_as_exact_as_one_near_it():
    start, time = 1e9, {"start": 1e9, "dt": 3600, "steps": 1}
    data = records([-100, 100, 3600], start + np.array([-100, 100, 3600])).expand_dims(x=1)
    assert fields_after(0, {"x": line(1)}, {"a": {"initial": data}}, time=time)["a"] == 0
    with pytest.raises(halo.InputError, match="start at t = 1000000100"):
        model_of({"x": line(1)}, {"a": {"initial": data[:, 1:]}}, time=time)


def test_float32_times_cover_the_run_that_they_were_rounded_from():
    tenths = records([0, 1, 2], np.float32([1000.2, 1000.3, 1000.6]))
    sections = {"inputs": {"a": tenths}, "tendencies": {"h": "a"}}
    time = {"start": 1000.2, "dt": 0.1, "steps": 4}
    found = fields_after(4, {"x": line(1)}, {"h": {}}, time=time, **sections)
    assert found["h"] == pytest.approx(0.05 + 0.45)


def test_float32_times_too_coarse_for_their_records_are_announced(caplog):
    since_1900, clock = "days since 1900-01-01", "hours since 2000-01-01"
    daily = records([0, 24], np.float32([36524, 36525]), since_1900)
    assert read_at(1.01, clock, dt=0.007, a=daily) == pytest.approx([1.01], abs=1e-9)
    assert not caplog.text
    hourly = records(range(24), np.float32(36524 + np.arange(24) / 24), since_1900)
    assert read_at(1, clock, a=hourly) == pytest.approx([1])
    assert "the times of inputs.a are float32" in caplog.text
    minutes = records(range(24), np.float32(36524 + np.arange(24) / 1440), since_1900)
    with pytest.raises(halo.InputError, match="store them as float64"):
        read_at(0, clock, a=minutes)
