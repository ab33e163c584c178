"""A constant expression stands wherever a number does."""

import math

import jsonschema
import pytest
import yaml

import halo
from halo import ops
from halo.model import program_of
from halo.modelfile.schema import model_schema

FILE = """\
grid: {x: {cells: 2**4, extent: [-pi, 2*pi]}}
parameters: {third: 1/3, angle: "atan2(1, 1) % (pi/8) + cos(0)"}
points: {gauge: {x: [pi/2, sqrt(2)]}}
fields: {c: {}, p: {boundary: {x: {dirichlet: 0}}}}
updates: [{repeat: 1 + 1, updates: [{c: c + third}]}]
constraints:
  - p: solve(laplacian(p) == c, tolerance=10**-3, max_iterations=2*25, method=krylov)
time: {dt: 1/10, steps: 0.3/0.1}
output: {every: 6/2}
"""
NUMBERS = {
    **{"2**4": "16", "-pi, 2*pi": f"{-math.pi}, {math.tau}", "1/3": repr(1 / 3), "1 + 1": "2"},
    **{"pi/2, sqrt(2)": f"{math.pi / 2}, {math.sqrt(2)}", "1/10": "0.1", "0.3/0.1": "3"},
    **{'"atan2(1, 1) % (pi/8) + cos(0)"': "1", "6/2": "3"},
}


def load(tmp_path, text, overrides=None):
    (tmp_path / "m.yaml").write_text(text)
    return halo.load(tmp_path / "m.yaml", overrides)


def test_a_file_means_the_same_as_with_the_numbers(tmp_path):
    plain = FILE
    for expression, number in NUMBERS.items():
        plain = plain.replace(expression, number)
    assert load(tmp_path, FILE) == load(tmp_path, plain)


def test_the_options_of_a_solve_are_worked_out(tmp_path):
    program_of(load(tmp_path, FILE))
    for old, new in (("10**-3", "10**3"), ("2*25", "25/2"), ("2*25", "2 - 25")):
        with pytest.raises(halo.InputError, match="cannot be"):
            load(tmp_path, FILE.replace(old, new))


def test_the_schema_admits_them_but_not_other_text():
    jsonschema.validate(yaml.safe_load(FILE), model_schema())
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(FILE.replace("1/3", "3 km")), model_schema())


def test_overrides_and_python_arguments_take_them(tmp_path):
    model = load(tmp_path, FILE, {"grid.x.cells": "3*7", "parameters.third": "exp(1)"})
    assert (model.grid["x"].cells, model.parameters["third"]) == (21, pytest.approx(math.e))
    assert halo.Axis("2**3", (0, 2 * ops.pi)) == halo.Axis(8, (0, math.tau))


@pytest.mark.parametrize("text", ["__import__('os')", "9**9**9", "sum(2)", "sqrt(-1)", "2 +", "t"])
def test_anything_else_is_refused_with_its_line(tmp_path, text):
    with pytest.raises(halo.InputError, match=r"m\.yaml:2: parameters\.third"):
        load(tmp_path, FILE.replace("1/3", f'"{text}"'))
