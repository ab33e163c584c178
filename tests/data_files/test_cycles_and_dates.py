"""Dates, durations and calendars in `time`, and records that repeat."""

import datetime
from pathlib import Path

import cftime
import numpy as np
import pytest
import xarray as xr
from support.matched import matched
from support.small_models import fields_after, line, model_of

import halo
from halo.model import program_of

GRID = {"x": line(1)}
MID_MONTHS = 366 + 730.485 * np.arange(12)  # hours into an average year


def records(times, units=None, **attrs):
    """Each record holds its own number."""
    attrs |= {"units": units} if units else {}
    return xr.DataArray(np.arange(len(times), dtype=float), {"time": ("time", times, attrs)})


def clock(**time):
    return {"time": {"dt": 1, "steps": 1, "units": "d"} | time}


def cycle_of(data, cycle, time, **options):
    """The times, and the record that is read at each."""
    match = matched(GRID, data, clock(**time), cycle=cycle, **options)
    times, period = match.dimensions.times, match.dimensions.period
    values = match.read([np.arange(1)], slice(None), float).ravel()
    assert times[0] <= 0 < times[1]
    assert (times[-1], values[-1]) == (times[0] + period, values[0])
    return np.array(times), values


def test_dates_and_durations_become_numbers_and_survive_saving():
    Path("m.yaml").write_text(
        "grid: {x: {cells: 1, extent: [0, 1]}}\nfields: {h: }\n"
        "time: {dt: 6 h, start: 2000-02-01, end: 2000-03-01 12:00, units: days, calendar: 360_day}"
    )
    model = halo.load("m.yaml")
    assert model.time == halo.Time(
        0.25, end=30.5, units="days since 2000-02-01 00:00:00", calendar="360_day"
    )
    assert program_of(model).matcher.timeline.calendar.value == "360_day"
    halo.save(model, "saved.yaml")
    assert halo.load("saved.yaml").time == model.time


@pytest.mark.parametrize(
    ("start", "days"),
    [
        ("2000-03-01", 60),
        (datetime.date(2000, 3, 1), 60),
        (datetime.datetime.fromisoformat("2000-03-01T18:00+06:00"), 60.5),
        (np.datetime64("2000-03-01"), 60),
        (cftime.DatetimeNoLeap(2000, 3, 1), 59),
        (cftime.Datetime360Day(2000, 2, 30), 59),
        ("2 weeks", 14),
    ],
)
def test_a_start_may_be_any_kind_of_date(start, days):
    time = halo.Time(datetime.timedelta(hours=12), 1, start=start, units="days since 2000-01-01")
    assert (time.dt, time.start) == (0.5, days)


@pytest.mark.parametrize(
    ("time", "words"),
    [
        ({"start": "2000-01-01"}, "start: this is a date, and the model states no units"),
        ({"end": "2000-01-01", "units": "s"}, "end: .* which date t = 0 is"),
        ({"start": "2001-02-29", "units": "s"}, "start: cannot count from 2001-02-29"),
        ({"end": "1 month", "units": "d"}, "end: 1 month has no fixed length"),
        ({"end": "3 fortnights", "units": "d"}, "fortnights is no unit of time"),
        ({"end": "6 h"}, "end: 6 h cannot be put in the model's units"),
        ({"calendar": "360"}, "calendar: unknown calendar '360'"),
    ],
)
def test_times_that_cannot_be_counted_are_refused(time, words):
    with pytest.raises(halo.InputError, match=words):
        halo.Time(**{"dt": 1, "end": 5} | time)


def test_data_in_another_calendar_than_the_models_names_the_remedy():
    data = records([0, 360], "days since 2000-01-01", calendar="360_day")
    with pytest.raises(halo.InputError, match="Set `calendar: 360_day` under time"):
        matched(GRID, data, clock(start="2000-03-01", steps=60))
    found = matched(GRID, data, clock(start="2000-03-01", calendar="360_day"))
    assert found.dimensions.times == (-60, 300)


def test_records_that_do_not_cover_the_run_are_refused_by_date():
    data = records([0, 59], "days since 2000-01-01", calendar="360_day")
    time = {"start": "2000-02-01", "steps": 40, "calendar": "360_day"}
    with pytest.raises(halo.InputError, match=r"end at t = 29 \(2000-02-30 .* \(2000-03-11 "):
        matched(GRID, data, clock(**time) | {"tendencies": {"h": "a"}})
    with pytest.raises(halo.InputError, match=r"start at .*2000-01-01.* needed at .*1999-12-30"):
        matched(GRID, data, clock(start=-1, units="days since 2000-01-01"))


@pytest.mark.parametrize(
    ("time", "day"),
    [
        ({}, 0),
        ({"start": 400}, 400 - 365.2425),
        ({"start": "2001-07-01"}, 181),
        ({"start": "2001-07-01", "calendar": "noleap"}, 181),
        ({"start": 11354, "units": "days since 1970-01-01"}, 31),
        ({"start": 20, "units": "days since 0000-01-01"}, 20),
    ],
)
def test_a_climatology_in_year_0_follows_the_day_of_the_year(time, day):
    times, months = cycle_of(records(MID_MONTHS, "hour since 0000-01-01 00:00:00"), "1 year", time)
    year = 365 if "calendar" in time else 365.2425
    np.testing.assert_allclose((times + day) % year, MID_MONTHS[months.astype(int)] / 24)


def test_a_climatology_is_stretched_between_years_of_360_and_365_days():
    standard = records(MID_MONTHS, "hour since 0000-01-01")
    times, months = cycle_of(standard, "1 year", {"start": "2050-07-01", "calendar": "360_day"})
    assert months[:2].tolist() == [5, 6]
    np.testing.assert_allclose(times, np.arange(-15, 346, 30), atol=0.04)
    thirties = records(36015 + 30 * np.arange(12), "days since 1900-01-01", calendar="360_day")
    times, months = cycle_of(thirties, "365 d", {"start": "2001-01-01", "calendar": "noleap"})
    assert months[:2].tolist() == [11, 0]
    np.testing.assert_allclose(times, (np.arange(13) - 0.5) * 365 / 12)


def test_a_climatology_of_a_real_year_keeps_its_dates():
    data = records(np.array([f"1990-{month:02}-15" for month in range(1, 13)], "M8[s]"))
    times, months = cycle_of(data, "1 year", {"start": "2023-03-15"})
    assert (times[:2].tolist(), months[:2].tolist()) == ([0, 31], [2, 3])


def test_a_climatology_needs_its_cycle():
    with pytest.raises(halo.InputError, match="cycle: 1 year"):
        matched(GRID, records(MID_MONTHS, "hour since 0000-01-01"), clock(start="2001-01-01"))


def test_records_without_times_lie_in_the_middle_of_equal_parts():
    times, months = cycle_of(np.arange(12), "360 d", {}, dims=["time"])
    assert times.tolist() == list(range(-15, 346, 30))
    assert months.tolist() == [11, *range(12)]
    by_month = xr.DataArray(np.arange(12), {"month": np.arange(1, 13)})
    times, months = cycle_of(by_month, "1 year", {"start": "2000-03-16", "calendar": "360_day"})
    assert (times[0], months[0]) == (0, 2)


def test_a_daily_cycle_starts_at_midnight():
    times, values = cycle_of(
        records([0, 6, 12, 18], "hours"), "24 h", {"start": "2000-05-01 07:00", "units": "h"}
    )
    assert (times.tolist(), values.tolist()) == ([-1, 5, 11, 17, 23], [1, 2, 3, 0, 1])


def test_a_record_one_period_after_the_first_is_its_repeat():
    times, values = cycle_of(records([0.0, 4, 10]), 10, {"start": 25})
    assert (times.tolist(), values.tolist()) == ([-1, 5, 9], [1, 0, 1])


def test_a_cycle_that_does_not_suit_the_records_is_refused_or_announced(caplog):
    for cycle, words in [
        (9, "span 10, and the cycle only 9"),
        (0, "greater than 0"),
        ("x", "cycle"),
    ]:
        with pytest.raises(halo.InputError, match=words):
            matched(GRID, records([0.0, 4, 10]), clock(), cycle=cycle)
    matched(GRID, records([0.0, 4, 10]), clock(), cycle="1 year")
    assert "span only 10 of its cycle" in caplog.text


def test_a_cycle_and_dated_data_share_the_date_of_t_0():
    climate = halo.Data(array=np.arange(12), dims=["time"], cycle="365 d")
    dated = records([0, 9], "days since 2001-07-01", calendar="noleap")
    for inputs in ({"b": dated, "a": climate}, {"a": climate, "b": dated}):
        matched_inputs = program_of(model_of(GRID, {"h": {}}, inputs=inputs, **clock())).inputs
        assert matched_inputs["a"].dimensions.times[0] == pytest.approx(5.5 * 365 / 12 - 181)


def test_an_initial_value_blends_december_into_january():
    data = halo.Data(array=np.arange(12.0)[:, None], dims=["time", "x"], cycle="360 d")
    assert fields_after(0, GRID, {"a": {"initial": data}}, **clock(start=365))[
        "a"
    ] == pytest.approx(11 / 3)
