"""`axes` and the functions along axes, as Python states, shows and saves them."""

import json
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import yaml
from support.command import halo as command
from support.layers import LAYERS

import halo
from halo.ops import amax, cumint, edge, integral, mean, symbols

GRID = halo.Grid(z=halo.Axis(3, (-3, 0)), y=halo.Axis(4, (0, 4)), x=halo.Axis(5, (0, 5)))


def python_model():
    z, y, x, low = symbols("z y x low")
    T = halo.Field(boundary={"top": halo.Neumann("eta - T")})
    eta, heat = halo.Field(axes=(y, x), initial=np.ones((4, 5))), halo.Field(axes=[])
    return halo.Model(
        GRID,
        {"T": T, "eta": eta, "heat": heat},
        halo.Time(dt=1, steps=1),
        points={"gauge": {x: 1, y: 2}},
        define={"below": cumint(T, z, low), "profile": mean(T, x, "y")},
        tendencies={eta: edge(T, z, "high") + integral(T, z), heat: amax(eta)},
    )


def test_functions_along_axes_take_symbols_or_text():
    model = python_model()
    assert model.define == {"below": "cumint(T, z, low)", "profile": "mean(T, x, y)"}
    assert model.tendencies["eta"] == "edge(T, z, high) + integral(T, z)"


def test_axes_are_shown_and_saved_even_if_there_are_none():
    model = python_model()
    assert "eta at h (cell centres), with the axes [y, x]\n" in repr(model)
    assert "heat at h (cell centres), with the axes []\n" in repr(model)
    halo.save(model, "saved.yaml")
    loaded = halo.load("saved.yaml")
    assert [each.axes for each in loaded.fields.values()] == [None, ("y", "x"), ()]
    assert loaded.points == {"gauge": {"x": (1,), "y": (2,)}}


def test_the_schema_knows_axes():
    validator = jsonschema.Draft202012Validator(json.loads(command("schema").stdout))
    validator.validate(yaml.safe_load(LAYERS))
    assert not validator.is_valid(yaml.safe_load(LAYERS.replace("axes: [z]", "axes: z")))


def test_one_axis_without_brackets_is_refused():
    Path("layers.yaml").write_text(LAYERS.replace("axes: [z]", "axes: z"))
    with pytest.raises(halo.InputError, match=r"(?s)fields.profile.axes: .*list"):
        halo.load("layers.yaml")


def test_a_domain_refuses_a_field_that_lacks_axes():
    halo.Domain(GRID, {"T": halo.Field(axes=["z", "y", "x"])}, 0, transport="serial")
    with pytest.raises(halo.InputError, match=r"fields\.eta\.axes: in a domain, every field has"):
        halo.Domain(GRID, {"eta": halo.Field(axes=["y", "x"])}, 0, transport="serial")
