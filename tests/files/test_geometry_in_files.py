"""Faces, geometries, folds and coasts in a model file: saved, planned, and with mistakes."""

import json
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import xarray
import yaml
from support.command import halo as command

import halo
from halo.modelfile.schema import model_schema

GOOD = """\
grid:
  z:
    faces: [0, 1, 3]
  y:
    cells: 4
    extent: [-60, 60]
  x:
    periodic: true
    cells: 8
    extent: [0, 360]
geometry:
  sphere: 2
fields:
  c:
    initial: 1
time: {dt: 1, steps: 1}
"""
FACES, SPHERE, NORTH = "faces: [0, 1, 3]", "sphere: 2", "[-60, 60]"
FOLD = (NORTH, f"{NORTH}\n    fold: true")

# Replacements that make a mistake, its line, words of the remedy, and what following it replaces.
MISTAKES = [
    ([("1, 3]", "3, 1]")], 3, "greater than the one before", ("3, 1]", "3, 4]")),
    ([("[0, 1, 3]", "[3, 1, 0]")], 3, "Reverse their order", ("[3, 1, 0]", "[0, 1, 3]")),
    ([("[0, 1, 3]", "[0]")], 3, "both ends", ("[0]", "[0, 1]")),
    ([(FACES, "faces: s**2")], 2, "Add `cells`", ("s**2", "s**2\n    cells: 3")),
    ([(FACES, "cells: 3\n    faces: log(s)")], 4, "finite", ("log(s)", "log(1 + s)")),
    ([(FACES, "cells: 3\n    faces: z**2")], 4, "in s, pi and numbers", ("z**2", "s**2")),
    ([(FACES, f"{FACES}\n    cells: 3")], 4, "Remove `cells`", ("cells: 3", "")),
    ([(FACES, f"{FACES}\n    extent: [0, 1]")], 4, "Remove `extent`", ("extent: [0, 1]", "")),
    ([(NORTH, "[-60, 100]")], 6, "from -90 to 90", ("100", "90")),
    ([("360", "400")], 10, "360 at most", ("400", "360")),
    ([(SPHERE, "sphere: -2")], 12, "positive", ("-2", "2")),
    ([(SPHERE, "scale:\n    x: y")], 13, "positive", ("x: y", "x: y + 61")),
    ([(SPHERE, "scale:\n    xx: 2")], 13, "'x'", ("xx", "x")),
    ([(SPHERE, "thickness: c")], 12, "coordinates, inputs without time", ("ss: c", "ss: 1 + z")),
    ([(SPHERE, f"{SPHERE}\n  scale: {{z: 2}}")], 13, "Keep one", ("scale: {z: 2}", "")),
    ([(SPHERE, "longitude: x")], 12, "Give both", ("de: x", "de: x\n  latitude: y")),
    ([FOLD, ("cells: 8", "cells: 7")], 10, "Give x 8 cells", ("cells: 7", "cells: 8")),
    ([FOLD, ("periodic: true", "")], 8, "periodic: true", ("  x:", "  x:\n    periodic: true")),
    ([FOLD, (NORTH, "[-60, 90]")], 7, "Remove this", ("fold: true", "")),
    ([("initial: 1", "coast: no_slip")], 15, "Add a `mask`", ("slip", "slip\n    mask: y > 0")),
]


@pytest.mark.parametrize(("changes", "line", "words", "mended"), MISTAKES)
def test_a_mistake_has_its_line_and_a_remedy_that_works(changes, line, words, mended):
    text = GOOD
    for change in changes:
        text = text.replace(*change)
    Path("m.yaml").write_text(text)
    with pytest.raises(halo.InputError, match=rf"^m\.yaml:{line}: ") as caught:
        halo.load("m.yaml")
    assert words in caught.value.remedy
    Path("m.yaml").write_text(text.replace(*mended))
    assert halo.load("m.yaml").grid.names == ("z", "y", "x")


def saved_and_loaded(model):
    """From another folder, as the schema allows it. Also returns what the file says."""
    Path("saved").mkdir()
    halo.save(model, "saved/m.yaml")
    keys = yaml.safe_load(Path("saved/m.yaml").read_text())
    jsonschema.validate(keys, model_schema())
    return halo.load("saved/m.yaml"), keys


@pytest.mark.parametrize(
    ("axis", "written"),
    [
        ({"faces": [0, 1, 4]}, {"faces": [0, 1, 4]}),
        ({"faces": np.array([0, 1, 4])}, {"faces": [0, 1, 4]}),
        ({"faces": halo.Data(array=np.array([0, 1, 4]))}, {"faces": [0, 1, 4]}),
        ({"faces": {"file": "z.npy"}}, {"faces": {"file": "../z.npy"}}),
        ({"faces": "4 * s**2", "cells": 2}, {"faces": "4 * s**2", "cells": 2}),
    ],
)
def test_faces_come_back_without_what_follows_from_them(axis, written):
    np.save("z.npy", [0, 1, 4])
    model = halo.Model({"z": axis}, {"c": {}}, halo.Time(1, 1))
    loaded, keys = saved_and_loaded(model)
    assert (loaded, keys["grid"]["z"]) == (model, written)


@pytest.mark.parametrize("in_grid", [True, False])
def test_a_geometry_a_fold_a_coast_and_scalars_come_back(in_grid):
    axes = {"y": halo.Axis(2, (0, 2), fold=True), "x": halo.Axis(4, (0, 4), periodic=True)}
    shape = halo.Geometry(scale={"x": "width"}, thickness=2, longitude="x", latitude="y")
    inputs = {
        "width": xarray.DataArray([1.0, 2.0], dims="y"),
        "drag": halo.Data(array=np.ones((2, 4)), dims=("y", "x_f"), scalar=True),
    }
    fields = {"c": halo.Field(at="u", mask="y > 1", coast="no_slip", scalar=True)}
    grid, stated = (
        (halo.Grid(**axes, geometry=shape), {}) if in_grid else (axes, {"geometry": shape})
    )
    model = halo.Model(grid, fields, halo.Time(1, 1), inputs=inputs, **stated)
    loaded, _ = saved_and_loaded(model)
    assert (loaded.grid, loaded.geometry, loaded.fields) == (model.grid, shape, model.fields)
    assert (loaded.inputs["drag"].scalar, loaded.inputs["width"].scalar) == (True, False)


def test_the_plan_gives_the_smallest_length_that_is_not_on_a_pole():
    Path("m.yaml").write_text(GOOD.replace(NORTH, "[-90, 90]"))
    found = json.loads(command("plan", "m.yaml", "--json").stdout)["smallest_spacing"]
    assert found == pytest.approx({"z": 1, "y": np.pi / 2, "x": np.pi / 2 * np.sin(np.pi / 8)})
    assert "0.601118" in command("plan", "m.yaml").stdout


def test_the_plan_names_the_messages_that_cross_the_fold():
    walls = "boundary: {y: no_slip, z: no_slip}\ntendencies: {c: laplacian(c)}"
    Path("m.yaml").write_text(GOOD.replace(*FOLD).replace("initial: 1", walls))
    options = ("plan", "m.yaml", "--blocks", "y=2,x=2")
    messages = json.loads(command(*options, "--json").stdout)["messages"]
    assert {each["fills"] for each in messages if each["axis"] == "y"} == {"low", "high", "fold"}
    assert {each["senders"] for each in messages if each["fills"] == "fold"} == {2}
    assert "across the fold" in command(*options).stdout


def test_the_plan_lists_a_coasts_mask_as_exchanged_once():
    coast = "mask: y > 0\n    coast: free_slip\ntendencies: {c: laplacian(c)}"
    Path("m.yaml").write_text(GOOD.replace("initial: 1", coast))
    plan = json.loads(command("plan", "m.yaml", "--blocks", "2", "--json").stdout)
    assert (plan["exchanged_once"], list(plan["widths"])) == (["mask of c"], ["c", "mask of c"])
