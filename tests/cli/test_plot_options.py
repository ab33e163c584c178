"""`halo plot`: colours, dates, space against time, points, and what newer outputs hold."""

import re

import numpy as np
import pytest
import xarray
from PIL import Image
from support import ROOT
from support.pictures import plot, refusal, ticks

from halo.plot.dates import Dates

WAVES = ROOT / "tests/runs/format_1/waves.nc"


@pytest.fixture
def waves():
    """A real output, to be changed. It has 4 records of 7 x 10 cells, and 10 samples."""
    return xarray.load_dataset(WAVES).drop_encoding()


def saved(dataset):
    dataset.to_netcdf("out.nc")
    return "out.nc"


def dated(dataset, times, calendar):
    clock = {"units": "days since 2001-01-01", "calendar": calendar}
    return dataset.assign_coords(time=("time", times, clock))


def with_means(dataset):
    times = dataset.time.values
    bounds = np.c_[np.r_[times[0], times[:-1]], times]
    dataset = dataset.assign_coords(time_bounds=(("time", "ends"), bounds))
    dataset.time.attrs["bounds"] = "time_bounds"
    mean = (dataset.h + 5).where(dataset.time != times[0])
    return dataset.assign(h_mean=mean.assign_attrs(cell_methods="time: mean"))


def with_receivers(dataset, count, **places):
    """Receiver i reads i + 1000 * the sample's number."""
    values = np.arange(count) + 1000.0 * np.arange(dataset.sizes["series_time"])[:, None]
    places = {name: ("rec", each) for name, each in places.items()}
    return dataset.assign(trace=(("series_time", "rec"), values)).assign_coords(places)


@pytest.mark.parametrize(
    ("options", "limits", "colours", "points"),
    [
        ("--vmax 0.25", (-0.25, 0.25), "RdBu_r", "both"),
        ("--vmin -9", (-9, 9), "RdBu_r", "neither"),
        ("--vmin -0.25 --vmax 9", (-0.25, 9), "viridis", "min"),
        ("--vmin 0", (0, 1), "viridis", "min"),
        ("--vmin -2 --vmax 2 --cmap gray_r", (-2, 2), "gray_r", "neither"),
    ],
)
def test_the_colours_follow_the_options(waves, options, limits, colours, points):
    waves.h[-1] = np.linspace(-1, 1, 10)
    (image,) = plot(saved(waves), *options.split())[0].images
    assert (image.get_clim(), image.cmap.name, image.colorbar.extend) == (limits, colours, points)


def test_the_limits_hold_to_the_last_frame_of_a_map_and_of_a_line():
    options = ("--vmin", "-0.1", "--vmax", "0.3", "--output", "a.gif")
    assert plot(WAVES, *options)[0].images[0].get_clim() == (-0.1, 0.3)
    assert plot(WAVES, "--at", "y=3", *options)[0].get_ylim() == (-0.1, 0.3)


@pytest.mark.parametrize(
    ("calendar", "date", "record"),
    [("standard", "2001-03-02", 1), ("360_day", "2001-03-02", 2), ("360_day", "2001-02-30", 0)],
)
def test_a_date_is_read_and_written_in_the_outputs_calendar(waves, calendar, date, record):
    axes = plot(saved(dated(waves, [59, 60, 61, 62.25], calendar)), "--at", f"time={date}")[0]
    np.testing.assert_array_equal(axes.images[0].get_array(), waves.h[record])
    assert axes.get_title() == f"waves: h at time = {date}"


def test_a_wrong_date_gets_a_remedy_that_works(waves):
    out = saved(dated(waves, [59, 60, 61, 62.25], "noleap"))
    for date, cause in (("2004-02-29", "noleap has no 2004-02-29"), ("March", "cannot read")):
        message = refusal(out, "--at", f"time={date}")
        assert cause in message
        assert '--at "time=2001-03-04 06:00"' in message
    assert plot(out, "--at", "time=2001-03-04 06:00")[0].get_title().endswith("2001-03-04 06:00")
    assert "from 2001-03-01 to 2001-03-04 06:00" in refusal(out, "--at", "time=1999-01-01")
    assert plot(out, "--at", "time=1440 h")[0].get_title().endswith("2001-03-02")


@pytest.mark.parametrize(
    ("calendar", "first", "last", "expected"),
    [
        ("360_day", 57.5, 60.5, {"2001-02-29": 58, "2001-02-30": 59, "2001-03-01": 60}),
        ("standard", 20, 100, {"2001-02": 31, "2001-03": 59, "2001-04": 90}),
        ("noleap", -10, 7000, {"2005": 1460, "2010": 3285, "2015": 5110, "2020": 6935}),
        ("julian", 0.2, 0.8, {f"2001-01-01 {hour:02}:00": hour / 24 for hour in (6, 12, 18)}),
    ],
)
def test_ticks_fall_on_round_dates(calendar, first, last, expected):
    times, texts = Dates("2001-01-01", 86400, calendar).ticks(first, last, 4)
    assert dict(zip(texts, times, strict=True)) == pytest.approx(expected)


@pytest.mark.filterwarnings("error")
def test_an_axis_may_begin_before_year_1():
    assert Dates("0001-01-01", 86400, "standard").ticks(-0.5, 2.5, 4)[0] == [0, 1, 2]


def test_space_against_time_has_time_downwards_or_to_the_right(waves):
    axes = plot(WAVES, "--y", "time", "--at", "y=1.5")[0]
    np.testing.assert_array_equal(axes.images[0].get_array(), waves.h[:, 1])
    assert (axes.get_xlim(), axes.get_ylim()) == ((0, 10), pytest.approx((3.525, 2.925)))
    assert (axes.get_ylabel(), axes.get_title()) == ("time (s)", "waves: h at y = 1.5 m")
    axes = plot(WAVES, "--field", "v", "--x", "time", "--y", "y")[0]
    np.testing.assert_array_equal(axes.images[0].get_array(), waves.v[:, :, 5].T)
    assert (axes.get_ylim(), axes.get_title()) == ((-0.5, 7.5), "waves: v at x = 5.5 m")


def test_uneven_records_reach_halfway_to_their_neighbours_under_dates(waves):
    line = dated(waves, [10, 30, 110, np.nan], "360_day").isel(y=2)  # of a run that was killed
    axes = plot(saved(line), "--y", "time")[0]
    (mesh,) = axes.collections
    assert mesh.get_coordinates()[:, 0, 1].tolist() == [0, 20, 70, 150]
    np.testing.assert_array_equal(mesh.get_array(), line.h[:3])
    assert (ticks(axes.yaxis)["2001-03"], axes.get_ylabel()) == (60, "time (360_day)")
    np.testing.assert_array_equal(plot("out.nc")[0].lines[0].get_ydata(), line.h[2])


def test_a_mean_is_chosen_and_named_by_its_period(waves):
    means = with_means(dated(waves, [0, 31, 59, 90], "standard"))
    out = saved(means)
    for date in ("2001-02-02", "2001-03-01"):  # the first is nearer to the record before
        axes = plot(out, "--field", "h_mean", "--at", f"time={date}")[0]
        np.testing.assert_array_equal(axes.images[0].get_array(), means.h_mean[2])
        assert axes.get_title() == "waves: h_mean from 2001-02-01 to 2001-03-01"
    assert plot(out, "--field", "h")[0].get_title() == "waves: h at time = 2001-04-01"
    assert "2001-01-01 to 2001-04-01" in refusal(out, "--field", "h_mean", "--at", "time=91")


def test_a_mean_fills_its_period_and_has_no_empty_frame(waves):
    means = with_means(waves.assign_coords(time=waves.time.copy(data=[3, 4, 6, 7])))
    options = (saved(means), "--field", "h_mean")
    axes = plot(*options, "--at", "y=1.5", "--output", "a.gif")[0]
    assert axes.get_title() == "waves: h_mean from time = 6 to 7 s at y = 1.5 m"
    with Image.open("a.gif") as film:
        assert film.n_frames == 3
    (mesh,) = plot(*options, "--x", "time")[0].collections
    assert mesh.get_coordinates()[0, :, 0].tolist() == [3, 4, 6, 7]
    (line,) = plot(*options, "--at", "y=1.5,x=0.5")[0].lines
    assert line.get_xdata().tolist() == [3, 4, 4, 6, 6, 7]
    np.testing.assert_array_equal(line.get_ydata()[::2], means.h_mean[1:, 1, 0])


def test_a_run_that_ended_early_shows_its_only_mean_or_says_that_it_has_none(waves):
    means = with_means(waves)
    means.h_mean[2:] = np.nan
    assert plot(saved(means), "--field", "h_mean")[0].get_title().endswith("= 3 to 3.15 s")
    means.h_mean[1] = np.nan
    assert "no record of h_mean is written yet" in refusal(saved(means), "--field", "h_mean")


def test_names_reach_the_legend_and_pick_a_point(waves):
    out = saved(waves.assign_coords(gauges=["Hilo, HI", "0"]))
    options = (out, "--field", "level")
    assert [each.get_text() for each in plot(*options)[0].get_legend().texts] == ["Hilo, HI", "0"]
    for place, point in (("gauges=Hilo, HI", 0), ("gauges=0", 1), ("gauges_x=7", 1)):
        (axes,) = plot(*options, "--at", place)
        np.testing.assert_array_equal(axes.lines[0].get_ydata(), waves.level[:, point])
    assert axes.get_title() == "waves: level at 0"
    assert "Did you mean 'Hilo, HI'?" in refusal(*options, "--at", "gauges=Hilo HI")
    assert ticks(plot(*options, "--y", "time")[0].xaxis) == {"Hilo, HI": 0, "0": 1}


def test_many_receivers_are_an_image_by_position_with_time_downwards(waves):
    shot = with_receivers(waves, 13, rec_x=np.arange(13.0)[::-1] * 10, rec_y=np.full(13, 2.0))
    shot["series_time"] = shot.series_time.where(np.arange(10) < 9)
    shot.trace[8:] = np.nan
    axes = plot(saved(shot), "--field", "trace")[0]
    np.testing.assert_array_equal(axes.images[0].get_array(), shot.trace[:8, ::-1])
    assert (axes.get_xlim(), axes.get_ylim()) == ((-5, 125), pytest.approx((3.375, 2.975)))
    assert (axes.get_xlabel(), axes.get_title()) == ("rec_x", "waves: trace at rec_y = 2")
    (line,) = plot("out.nc", "--field", "trace", "--at", "time=3.05")[0].lines
    np.testing.assert_array_equal(line.get_data(), [np.arange(13) * 10, 1012 - np.arange(13)])
    assert len(plot(saved(shot.isel(rec=slice(12))), "--field", "trace")[0].lines) == 12


def test_scattered_receivers_keep_their_order_unless_a_position_is_chosen(waves):
    x = np.arange(14) * 5 % 14
    options = (
        saved(with_receivers(waves, 14, rec_x=x * 1.0, rec_y=x % 2 * 1.0)),
        "--field",
        "trace",
    )
    assert plot(*options)[0].images[0].get_array()[0].tolist() == list(range(14))
    by_x = plot(*options, "--y", "rec_x")[0].images[0].get_array()
    assert by_x[x, 0].tolist() == list(range(14))
    assert "Write rec in place of rec_y" in refusal(*options, "--x", "rec_y")
    assert plot(*options, "--x", "rec")[0].get_xlabel() == "rec"


def test_moving_points_are_known_by_number_and_thinned(waves):
    options = (saved(with_receivers(waves, 100_000)), "--field", "trace")
    axes = plot(*options)[0]
    assert (len(axes.lines), axes.images[0].get_array().shape) == (0, (10, 2000))
    assert axes.get_xlim() == (-0.5, 99_999.5)
    assert plot(*options, "--at", "rec=77")[0].get_title() == "waves: trace at rec = 77"
    legend = plot(saved(with_receivers(waves, 2)), "--field", "trace")[0].get_legend()
    assert [each.get_text() for each in legend.texts] == ["rec = 0", "rec = 1"]


def test_a_window_of_a_slice_says_where_each_variable_lies(waves):
    cut = waves.isel(y=2, y_f=2, x=slice(3, 6), x_f=slice(4, 6))
    cut = cut.assign_coords(y_bounds=("ends", [2.0, 3.0]))
    cut.y.attrs["bounds"] = "y_bounds"
    for name, own in (("h", "y"), ("flux", "y"), ("v", "y_f")):
        cut[name].attrs["halo_absent_axes"] = "y"
        cut[name].encoding["coordinates"] = own
    out = saved(cut)
    assert plot(out, "--field", "v")[0].get_title() == "waves: v at time = 3.45 s, y = 2 m"
    axes = plot(out, "--field", "flux", "--y", "time")[0]
    assert (axes.get_xlim(), axes.get_title()) == ((3.5, 5.5), "waves: flux at y = 2.5 m")
    assert plot(out, "--field", "level")[0].get_title() == "waves: level"
    assert "Leave out --at y, since the output holds only y = 2.5." in refusal(out, "--at", "y=1")


@pytest.mark.parametrize(
    ("wrong", "words", "mended"),
    [
        ("--cmap virdis", "Did you mean 'viridis'", "--cmap viridis"),
        ("--cmap magma --at y=1", "Leave out --cmap", "--at y=1"),
        ("--vmin 2 --vmax 1", "Give --vmin the smaller .* viridis_r", "--cmap viridis_r"),
        ("--vmax nan", "Give a finite number", None),
        ("--vmin 50", "leaves no range.*Give --vmax too", "--vmin 50 --vmax 60"),
        ("--vmax -50 --at y=1", "Give --vmin too", "--vmax -50 --vmin -60 --at y=1"),
        ("--at time=2001-03-15", "only numbers.*as in time=3.45", "--at time=3.45"),
        ("--at x=east", "Write a number, as in x=9.5", None),
        ("--y tme", "Did you mean 'time'", None),
        ("--y time --at time=3", "Leave out --y time", None),
        ("--y time --output a.gif", "Write a .png", None),
        ("--x x --y x", "Leave out one of them", None),
    ],
)
def test_a_wrong_option_has_a_remedy(wrong, words, mended):
    assert re.search(words, refusal(WAVES, *wrong.split()), re.DOTALL)
    if mended:
        assert plot(WAVES, *mended.split())[0].has_data()
