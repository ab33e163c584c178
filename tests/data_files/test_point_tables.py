"""Points from tables and ranges, and their names."""

from pathlib import Path

import jsonschema
import numpy as np
import pytest
import xarray as xr
import yaml
from support.matched import EAST, NORTH, SPHERE, span
from support.small_models import line, model_of, values_of

import halo
from halo.declare.outline import differing_keys, outline
from halo.declare.points import names_of, place_points
from halo.modelfile.schema import model_schema

GRID = {"y": line(4), "x": line(8)}
PLAIN = "name,x,y\nOban,1.5,2\nLe Tréport,6.25,0.5\n"
PLACES, NAMES = {"y": (2, 0.5), "x": (1.5, 6.25)}, ("Oban", "Le Tréport")


def placed(points, grid=GRID, **sections):
    model = model_of(grid, {"h": {}}, points={"p": points}, **sections)
    return place_points(model.grid, model.points["p"]), names_of(model.points["p"])


def table(text):
    Path("p.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return {"file": "p.csv"}


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace(",", ";").replace(".", ","),
        PLAIN.replace(",", "\t"),
        PLAIN.replace("name,x,y", "Name, X (m), Y [m]"),
        "Tide gauges, north, 2020\n\n" + PLAIN.replace("\n", "\n,,\n"),
        "sep=;\nGauges;;\n" + PLAIN.replace(",", ";"),
        'y,remark,x,name,\n2,"old, rusty","1,5",Oban,\n0.5,,"6,25",Le Tréport\n',
    ],
    ids=["plain", "BOM", "semicolons", "tabs", "case", "title", "sep", "more columns"],
)
def test_a_table_reads_as_spreadsheets_save_it(text):
    assert placed(table(text)) == (PLACES, NAMES)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("1.5,2\n", "no line of column names"),
        ("name,x,y\n", "no line of column names"),
        ("x,north\n1,2\n", "no column for y. Its columns are x, north"),
        ("x,y\n1,2\n\nn/a,3\n", "line 4: x is 'n/a', which is no number"),
        ("x,y\n1,2\n3\n", "line 3: y is empty"),
        ("x,y\n1,5,2,5\n", "line 2 has more cells"),
        ("x;y\n1.250;2\n", r"line 2: x is 1.250, which may mean 1.250 or 1250\n.*1.2500"),
        ("x,y\n1,2\n9,2\n", "line 3: x = 9 is outside the grid"),
        ("name,x,y\na,1,2\na,2,2\n", "line 3: a second point is called a"),
        ("name,x,y\na,1,2\nTotal,1,2\n", "line 3 seems to hold totals"),
        ("x,x,y\n1,2,3\n", "2 columns called x"),
        (PLAIN.encode("latin-1"), r"line 3 is not text in UTF-8\n.*CSV UTF-8"),
    ],
)
def test_a_table_that_cannot_be_read_names_the_cause(text, words):
    with pytest.raises(halo.InputError, match=f"points.p.file: .*{words}"):
        placed(table(text))


def test_longitudes_latitudes_and_depths_find_their_axes():
    grid = {"z": span(2, -100, 0), "y": span(4, 0, 40), "x": span(4, -60, -20)}
    expected = {"z": (-5,), "y": (10,), "x": (-30,)}
    assert placed(table("Lon,Lat,depth\n330,10,5"), grid, **SPHERE) == (expected, None)
    assert placed(table("lon,lat\n-30,10") | {"z": -5}, grid, **SPHERE)[0] == expected
    assert list(placed(table("lon,lat\n-30,10"), grid, **SPHERE)[0]) == ["y", "x"]
    with pytest.raises(halo.InputError, match="x is in km, and the grid's x in m"):
        placed(table("x (km)\n1"), {"x": line(4) | {"units": "metres"}})


def test_a_netcdf_table_is_read_by_its_attributes():
    columns = {"east": ("s", [1.5, 6.25], EAST), "north": ("s", [2, 0.5], NORTH)}
    columns["station"] = ("s", np.char.encode(NAMES), {"cf_role": "timeseries_id"})
    times = {"time": ("time", [0, 1, 2], {"units": "days since 2000-01-01"})}
    xr.Dataset(columns, times).to_netcdf("p.nc", format="NETCDF3_CLASSIC")
    assert placed({"file": "p.nc"}, **SPHERE) == (PLACES, NAMES)


def test_a_range_and_names_may_be_written_out():
    points = {"x": {"from": 1, "to": 2, "count": 3}, "y": 1, "name": ["a", "b", 3]}
    assert placed(points) == ({"y": (1, 1, 1), "x": (1, 1.5, 2)}, ("a", "b", "3"))
    for change, words in [
        ({"x": {"from": 1, "to": 2}}, "count: N"),
        ({"x": {"from": 1, "to": 2, "count": 0}}, r"x\.count"),
        ({"name": ["a"]}, "1 names for 3 points"),
        ({"name": [1, 2, 3]}, "in quotes"),
    ]:
        with pytest.raises(halo.InputError, match=words):
            placed(points | change)


def test_axes_may_be_called_file_name_and_velocity():
    grid = dict.fromkeys(("file", "name", "velocity"), line(4))
    points = {"file": 1, "name": [1, 2], "velocity": {"from": 0, "to": 3, "count": 2}}
    assert placed(points, grid) == ({"file": (1, 1), "name": (1, 2), "velocity": (0, 3)}, None)


def test_a_table_lies_beside_its_model_file_and_is_saved_as_a_path():
    Path("study").mkdir()
    Path("study/p.csv").write_text(PLAIN, "utf-8")
    points = {
        "p": {"file": "p.csv"},
        "q": {"x": {"from": 1, "to": 2, "count": 2}, "y": 1, "name": ["1", "02"]},
    }
    text = {"grid": GRID, "fields": {"h": {}}, "points": points, "time": {"dt": 1, "steps": 1}}
    jsonschema.validate(text, model_schema())
    Path("study/m.yaml").write_text(yaml.safe_dump(text, sort_keys=False))
    model = halo.load("study/m.yaml")
    halo.save(model, "m.yaml")
    assert "file: study/p.csv" in Path("m.yaml").read_text()
    assert halo.load("m.yaml").points == model.points
    assert not differing_keys(outline(halo.load("m.yaml")), outline(model))
    Path("study/p.csv").write_text(PLAIN.replace("6.25", "6"), "utf-8")
    assert differing_keys(outline(halo.load("m.yaml")), outline(model)) == ["points.p.x"]


def test_a_table_places_receivers():
    found = values_of(
        ["sample(h, p)"], GRID, {"h": {"initial": "x + 10 * y"}}, points={"p": table(PLAIN)}
    )
    assert found == [[21.5, 11.25]]
