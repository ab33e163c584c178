"""`halo plot`: what the figure holds, and that the files are pictures."""

import os
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from support import ROOT
from support.command import halo as command
from support.pictures import plot
from support.short_runs import COUNTER, read, run


@pytest.fixture(autouse=True)
def stored(in_empty_folder):
    shutil.copytree(ROOT / "tests/runs/format_1", ".", dirs_exist_ok=True)


def test_a_map_has_coordinates_units_and_zero_in_the_middle():
    axes, bar = plot("waves.zarr")
    (image,) = axes.images
    np.testing.assert_array_equal(image.get_array(), read("waves.zarr").h[-1])
    assert (image.origin, list(image.get_extent())) == ("lower", [0, 10, 0, 7])
    assert (axes.get_xlabel(), axes.get_ylabel(), bar.get_ylabel()) == ("x (m)", "y (m)", "h (m)")
    assert axes.get_title() == "waves: h at time = 3.45 s"
    assert (image.cmap.name, sum(image.get_clim())) == ("RdBu_r", 0)
    with Image.open("waves_h.png") as file:
        assert file.format == "PNG"


def test_a_series_has_a_line_for_each_point():
    (axes,) = plot("waves.nc", "--field", "level", "--output", "level.svg")
    np.testing.assert_array_equal(
        [line.get_ydata() for line in axes.lines], read("waves.nc").level.T
    )
    assert "gauges_x = 7.5 m" in axes.get_legend().texts[1].get_text()
    assert "<svg" in Path("level.svg").read_text()


def test_one_axis_gives_a_line_of_the_last_finished_record():
    run(COUNTER, "line.zarr", blocks=2, time__steps=4)
    for chunk in ("3.1", "4.0", "4.1"):  # as if the run were still writing record 3
        os.remove(f"line.zarr/c/{chunk}")
    (line,) = plot("line.zarr")[0].lines
    np.testing.assert_array_equal(
        line.get_xydata(), np.c_[np.arange(10) + 0.5, np.arange(200, 210)]
    )


def test_three_axes_give_a_slice():
    axes = {name: {"cells": 3, "extent": [0, 3e4], "units": "m"} for name in "zyx"}
    cube = run(COUNTER, "cube.zarr", grid=axes, fields__c__initial="x + 2*y + 4*z", time__steps=1).c
    middle = plot("cube.zarr")[0]
    np.testing.assert_array_equal(middle.images[0].get_array(), cube[-1, 1])
    assert ("z = 15 km" in middle.get_title(), middle.images[0].cmap.name) == (True, "viridis")
    upright = plot("cube.zarr", "--at", "x=26e3", "--at", "time=0")[0]
    np.testing.assert_array_equal(upright.images[0].get_array(), cube[0, :, :, 2])
    assert (upright.get_xlabel(), upright.get_ylabel()) == ("y (km)", "z (km)")


def test_a_small_domain_far_from_the_origin_keeps_its_metres_and_its_digits():
    extents = {"y": [5400000, 5400012], "x": [612000, 612020]}
    run(
        COUNTER,
        "far.nc",
        grid={name: {"cells": 4, "extent": each, "units": "m"} for name, each in extents.items()},
        points={"wells": {"x": [612005.25, 612005.5], "y": 5400006}},
        output__series={"level": "sample(c, wells)"},
        time__start=1798200000,
        time__steps=1,
    )
    axes = plot("far.nc")[0]
    assert (axes.get_xlabel(), axes.get_title()) == ("x (m)", "counter: c at time = 1798200001")
    first, second = plot("far.nc", "--field", "level")[0].get_legend().texts
    assert ("612005.25 m" in first.get_text(), "5400006 m" in second.get_text()) == (True, True)


def test_a_gif_has_a_frame_for_each_record_on_one_scale():
    (image,) = plot("waves.zarr", "--field", "flux", "--output", "film.gif")[0].images
    assert image.get_clim()[1] == abs(read("waves.zarr").flux).max()
    with Image.open("film.gif") as film:
        assert film.n_frames == 4


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["absent.zarr"], "there is no absent.zarr"),
        (["waves.yaml"], "is not a run's output"),
        (["waves.zarr", "--field", "flx"], "Did you mean 'flux'?"),
        (["waves.zarr", "--at", "z=1"], "has no axis 'z'"),
        (["waves.zarr", "--at", "y=99"], "from 0.5 to 6.5"),
        (["waves.zarr", "--at", "x"], "AXIS=VALUE"),
        (["waves.zarr", "--output", "waves.nc"], "End its name in .png"),
        (["waves.zarr", "--output", "absent/a.png"], "cannot write"),
        (["waves.zarr", "--field", "level", "--output", "a.gif"], "level is a series"),
    ],
)
def test_a_wrong_request_is_explained(arguments, words):
    result = command("plot", *arguments)
    assert (result.status, words in result.stderr) == (2, True), result.stderr


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_control_characters_reach_neither_the_terminal_nor_the_picture():
    dataset = read("waves.zarr").drop_encoding().rename(h="h\x1b[2J").assign_attrs(title="a\x07b")
    dataset["h\x1b[2J"].attrs["units"] = dataset.time.attrs["units"] = "m\x00\x9b--"
    dataset.to_zarr("odd.zarr")
    axes, bar = plot("odd.zarr", "--field", r"h\x1b[2J", "--output", "odd.svg")
    assert axes.get_title() == r"a\x07b: h\x1b[2J at time = 3.45 m\x00\x9b--"
    assert bar.get_ylabel() == r"h\x1b[2J (m\x00\x9b--)"
    assert ElementTree.parse("odd.svg").getroot().tag.endswith("svg")
    dataset[["h\x1b[2J"]].to_zarr("alone.zarr")
    assert command("plot", "alone.zarr").stderr == "Wrote alone_h\\x1b[2J.png\n"


def test_a_name_that_is_too_long_is_explained():
    for arguments in (["a" * 300], ["waves.zarr", "--output", "a" * 300 + ".png"]):
        assert command("plot", *arguments).status == 2
