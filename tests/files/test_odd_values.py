"""Numbers that a float cannot hold, and text that a terminal or a disk cannot take."""

import json
import os
import re
from pathlib import Path

import pytest
from support.command import halo as command

import halo

MODEL = """\
name: rod
grid:
  x: {cells: 4, extent: [0, 4], periodic: true, units: m}
parameters: {k: 1}
points: {gauge: {x: 1}}
fields:
  c: {initial: 1, units: K}
tendencies:
  c: k * laplacian(c)
time: {dt: 0.1, steps: 1, scheme: ab2, units: s}
output: {series: {level: "sample(c, gauge)"}}
run: {backend: xla, transport: serial}
"""


def load(**overrides):
    Path("m.yaml").write_text(MODEL)
    return halo.load("m.yaml", {key.replace("__", "."): each for key, each in overrides.items()})


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("grid.x.extent", [0, 1e-200]),
        ("grid.x.extent", [0, 5e-324]),
        ("grid.x.extent", [0, 1e200]),
        ("grid.x.extent", [-1e308, 1e308]),
        ("grid.x.extent", [1e16, 1e16 + 2]),
        ("parameters.k", 1e-320),
        ("points.gauge.x", 1e300),
        ("time", {"dt": 1e-320, "steps": 1}),
        ("time", {"dt": 1e308, "steps": 2}),
        ("time", {"dt": 1, "steps": 2, "start": 1e17}),
    ],
)
def test_what_float64_cannot_hold_is_refused(key, value, dtype):
    with pytest.raises(halo.InputError, match=f"m.yaml .overridden.: {key}.*(float64|outside)"):
        load(dtype=dtype, **{key: value})


def test_a_volume_that_float64_cannot_hold_is_refused():
    axis = {"cells": 4, "extent": [0, 1e-120]}
    with pytest.raises(halo.InputError, match="volume"):
        halo.Model(dict.fromkeys("zyx", axis), {"c": {}}, halo.Time(1, 1), dtype="float64")


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("grid.x.extent", [0, 1e-40]),
        ("grid.x.extent", [0, 1e39]),
        ("parameters.k", -1e39),
        ("parameters.k", 1e-40),
        ("time.dt", 1e-40),
        ("time.dt", 1e39),
        ("time.epsilon", 1e39),
        ("time", {"dt": 1e30, "steps": 1, "start": -1e39}),
        ("time", {"dt": 1e38, "steps": 10}),
    ],
)
def test_what_float32_cannot_hold_needs_float64(key, value):
    with pytest.raises(halo.InputError, match=f"{key}.*float32.*\n.*`dtype: float64`"):
        load(points__gauge__x=0, **{key: value})
    assert load(points__gauge__x=0, dtype="float64", **{key: value}).dtype == "float64"


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("grid.x.extent", [0, 4e-12]),
        ("grid.x.extent", [0, 4e-15]),
        ("grid.x.extent", [5.4e6, 5.4e6 + 0.004]),
        ("grid.x.extent", [-1e21, 1e21]),
        ("parameters.k", 1.05e-34),
        ("parameters.k", 0),
        ("time", {"dt": 1e-24, "steps": 1000}),
        ("time", {"dt": 1e-3, "steps": 1000, "start": 1.7e9}),
    ],
)
def test_sizes_in_si_units_are_legal_in_float32(key, value):
    assert load(points__gauge__x=0, **{key: value}).dtype == "float32"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--set run.blocks=2e9", "run.blocks: these are too many"),
        ("--blocks x=2000000000", "--blocks: these are too many"),
        ("--set grid.y.cells=2e9 --set grid.y.extent=[0,1]", "grid: the grid has 4e+18 cells"),
    ],
)
def test_counts_too_large_to_plan_are_refused(options, words):
    Path("m.yaml").write_text(MODEL.replace("cells: 4", "cells: 2e9"))
    result = command("plan", "m.yaml", *options.split())
    assert (result.status, words in result.stderr) == (2, True), result.stderr


TEXTS = {
    "name": ("name: rod", 'name: "rod%s"'),
    "a field's units": ("units: K", 'units: "K%s"'),
    "an axis's units": ("units: m", 'units: "m%s"'),
    "the units of time": ("units: s", 'units: "s%s"'),
    "a comment": ("gauge)", "gauge) # %s"),
    "an expression": ("gauge)", "gauge) %s"),
    "the output's path": ("output: {", 'output: {path: "a%s.zarr", '),
    "a data file": ("initial: 1", 'initial: {file: "a%s.npy"}'),
    "a key": ("initial: 1", '"initial%s": 1'),
    "a declared name": ("k: 1", '"k%s": 1'),
    "a location": ("initial: 1", 'at: "h%s"'),
    "a condition": ("initial: 1", 'boundary: {x: "no_slip%s"}'),
    "a transport": ("serial", '"serial%s"'),
}


@pytest.mark.parametrize("escape", [r"\e[2J", r"\0", r"\x9b", r"\udc80", r"\uffff"])
@pytest.mark.parametrize(("old", "new"), TEXTS.values(), ids=TEXTS)
def test_a_control_character_is_refused_and_not_printed(old, new, escape):
    Path("m.yaml").write_text(MODEL.replace(old, new % escape))
    result = command("run", "m.yaml")
    assert (result.status, os.listdir()) == (2, ["m.yaml"])
    assert re.match(r"error: m\.yaml:\d+: ", result.stderr)
    assert result.stderr.replace("\n", "").isprintable()


def test_the_name_of_the_file_itself_is_escaped():
    assert "a\\x1b.yaml" in command("run", "a\x1b.yaml").stderr
    Path("a\x1b.yaml").write_text(MODEL.replace("name: rod", ""))
    assert halo.load("a\x1b.yaml").name == "a\\x1b"


def test_a_surrogate_from_python_is_refused():
    with pytest.raises(halo.InputError, match=r"units: the character U\+D800"):
        halo.Field(units="\ud800")


def test_a_pair_of_surrogates_as_json_writes_it_is_one_character():
    Path("m.yaml").write_text(MODEL.replace("rod", json.dumps("\N{WATER WAVE}")))
    assert halo.load("m.yaml").name == "\N{WATER WAVE}"


def test_a_label_is_one_line():
    model = load(name="a\nrod\n", fields__c__units="m\ts-1\r")
    assert (model.name, model.fields["c"].units) == ("a rod", "m s-1")


@pytest.mark.parametrize("name", ["rod", "c", "x", "gauge", "level"])
@pytest.mark.parametrize("long", ["a" * 300, "η" * 150], ids=["letters", "bytes"])
def test_a_name_too_long_for_the_output_is_refused(name, long):
    Path("m.yaml").write_text(re.sub(rf"\b{name}\b", long, MODEL), encoding="utf-8")
    with pytest.raises(halo.InputError, match=r"m\.yaml:\d+: .*too long"):
        halo.load("m.yaml")


@pytest.mark.parametrize("suffix", [".zarr", ".nc"])
def test_the_longest_names_can_be_written(suffix):
    text = re.sub(r"\b(c|rod)\b", "c" * 200, MODEL).replace("level", "s" * 200)
    Path("m.yaml").write_text(text)
    output = halo.Simulation(halo.load("m.yaml")).run("c" * 200 + suffix, progress=False)
    assert output["c" * 200].values.tolist() == [[1] * 4] * 2


def test_a_long_name_that_is_not_stored_is_legal():
    assert (
        len(load(name="a" * 300, output__path="a.zarr", parameters={"k": 1, "k" * 300: 1}).name)
        == 300
    )
