"""Models from Python objects, and the way back to a file."""

import dataclasses
import pickle
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from support import EXAMPLES
from support.small_models import line, model_of

import halo
from halo import ops
from halo.language.functions import FUNCTIONS

a, b, c, x = ops.symbols("a b c x")


@pytest.mark.parametrize(
    "text",
    [
        "a - (b - c)", "a - b - c", "a / (b * c)", "(a + b) * c", "a + (b + c)", "-a**2",
        "(-a)**2", "a**b**c", "(a**b)**c", "(-2)**a", "2 - a", "1 / a", "a * -1.5", "-(a * b)",
        "(a < b) == c", "a + 1 >= b", "a != 0", "abs(a - b)",
    ],
)  # fmt: skip
def test_operators_write_what_was_typed(text):
    assert repr(eval(text)) == text


def test_logic_numpy_numbers_and_text_mix_in():
    assert repr(~(a > 0) & ((b < 1) | c)) == "not a > 0 and (b < 1 or c)"
    assert repr(np.float32(0.5) * a + np.int64(2)) == "0.5 * a + 2"
    assert repr(a * "b + c") == "a * (b + c)"
    assert repr(ops.avg(a, x, "y", order=4)) == "avg(a, x, y, order=4)"


def test_every_function_of_the_language_is_in_ops():
    assert set(ops.__all__) == {*FUNCTIONS, "symbols", "t", "dt", "stage_dt", "pi"}


@pytest.mark.parametrize(
    "mistake", [lambda: 0 < a < 1, lambda: max(a, 0), lambda: a * np.ones(3), lambda: a + np.nan]
)
def test_what_python_would_get_wrong_is_refused(mistake):
    with pytest.raises(halo.InputError):
        mistake()


def test_objects_give_the_model_that_text_does():
    grid, g = halo.Grid(x=halo.Axis(4, (0, 4))), ops.symbols("g")
    h = halo.Field(initial=ops.exp(-x))
    u = halo.Field(at="u", boundary={"x": halo.Dirichlet(ops.sin(ops.t))})
    old = halo.Field(initial=h, mask=x > 1)
    flux = halo.Definition(ops.avg(h, x) * u, boundary={x: halo.NoSlip()})
    from_objects = model_of(
        grid,
        {"h": h, "u": u, "old": old},
        parameters={g: 10},
        define={"flux": flux},
        updates=[{h: h - ops.diff(flux, x), old: h}, {u: u - g * ops.diff(h, x)}],
        output=halo.Output(fields=[h, flux], series={"mass": ops.integral(h)}),
    )
    assert from_objects == model_of(
        {"x": line(4)},
        {
            "h": {"initial": "exp(-x)"},
            "u": {"at": "u", "boundary": {"x": {"dirichlet": "sin(t)"}}},
            "old": {"initial": "h", "mask": "x > 1"},
        },
        parameters={"g": 10},
        define={"flux": {"expression": "avg(h, x) * u", "boundary": {"x": "no_slip"}}},
        updates=[{"h": "h - diff(flux, x)", "old": "h"}, {"u": "u - g * diff(h, x)"}],
        output={"fields": ["h", "flux"], "series": {"mass": "integral(h)"}},
    )
    assert from_objects != dataclasses.replace(from_objects, parameters={"g": 9})
    simulation = halo.Simulation(from_objects, backend="xla")
    assert simulation.evaluate(g * ops.sum(h), simulation.initial_state({h: np.ones(4)})) == 40


def test_a_field_needs_exactly_one_name():
    h, stranger = halo.Field(), halo.Field()
    with pytest.raises(halo.InputError, match="does not list"):
        model_of({"x": line(4)}, {"h": h}, tendencies={h: stranger})
    with pytest.raises(halo.InputError, match="both as h and as k"):
        model_of({"x": line(4)}, {"h": h, "k": h}, tendencies={"h": -h})


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.yaml")), ids=lambda path: path.stem)
def test_a_saved_model_loads_as_it_was(path):
    model = halo.load(path)
    halo.save(model, "copy.yaml")
    assert halo.load("copy.yaml") == model == pickle.loads(pickle.dumps(model))


def test_arrays_are_saved_beside_the_model_and_nothing_is_replaced_unasked():
    wind = halo.Data(array=xr.DataArray([3.0, 2, 1], {"x": [2.5, 1.5, 0.5]}))
    fields = {"a": halo.Field(initial=np.arange(3)), "b": halo.Field(initial=wind, units="1e3")}
    model = model_of({"x": line(3)}, fields, name="064")
    Path("out").mkdir()
    halo.save(model, "out/m.yaml")
    with pytest.raises(halo.InputError, match="exists already"):
        halo.save(model, "out/m.yaml")
    loaded = halo.load("out/m.yaml")
    assert (loaded.name, loaded.fields["b"].units) == ("064", "1e3")
    simulation = halo.Simulation(loaded, backend="xla")
    np.testing.assert_equal(
        simulation.gather(simulation.initial_state()), {"a": [0, 1, 2], "b": [1, 2, 3]}
    )


def test_an_override_reaches_into_updates():
    model = halo.load(EXAMPLES / "yee_cavity.yaml", {"updates.1.Ez": "0"})
    assert model.updates[1] == {"Ez": "0"}
    with pytest.raises(halo.InputError, match="no such item"):
        halo.load(EXAMPLES / "yee_cavity.yaml", {"updates.2.Ez": "0"})
