"""What is legal but seldom meant gets one warning, whose remedy ends it."""

import copy
from pathlib import Path

import numpy as np
import pytest

import halo

GOOD = """\
dtype: float64
grid: {x: {cells: 8, extent: [0, 8]}}
parameters: {coast: 6, k: 1}
points:
  gauge: {x: [0, 5.5]}
  well: {x: 2}
fields:
  depth: {initial: coast - x, mask: depth > 0}
  c: {initial: x**2, mask: depth > 0 and x < coast, boundary: {x: {neumann: 0}}}
tendencies:
  c: k * inject(well) + noise(1)
time: {dt: 1, steps: 1, scheme: rk4}
output:
  series: {seen: "sample(c, gauge)"}
"""


def simulation_of(*replacements):
    text = GOOD
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    Path("m.yaml").write_text(text)
    model = copy.deepcopy(halo.load("m.yaml"))
    return halo.Simulation(model, transport="shard_map", blocks=2, backend="xla")


def warnings(caplog):
    said = [record.getMessage() for record in caplog.records if record.name == "halo"]
    caplog.clear()
    return said


SYMPY = ("noise(1)", "avg(diff(c, x, 2), x)")


@pytest.mark.parametrize(
    ("mistake", "words", "remedy"),
    [
        (("noise(1)", "noise(t/dt)"), ["m.yaml:11", "scheme: euler"], ("rk4", "euler")),
        (SYMPY, ["m.yaml:11", "write diff(diff(c, x), x)"], (SYMPY[1], "diff(diff(c, x), x)")),
        (SYMPY, ["write diff(c, x, order=2)"], ("x, 2)", "x, order=2)")),
        (("5.5]", "5.6]"), ["m.yaml:5", "gauge at x = 5.6", "Move it"], ("5.6]", "5.4]")),
        (("{x: 2}", "{x: 5.6}"), ["m.yaml:6", "source at x = 5.6 loses"], ("5.6}", "5.5}")),
        (("(c, gauge", "(laplacian(c), gauge"), ["gauge at x = 5.5"], ("[0, 5.5]", "[1, 4.5]")),
    ],
)
def test_a_trap_is_warned_of_once_until_its_remedy_is_followed(mistake, words, remedy, caplog):
    simulation_of(mistake)
    (said,) = warnings(caplog)
    assert all(each in said for each in words), said
    simulation_of(mistake, remedy)
    assert not warnings(caplog)


def test_a_parameter_of_a_mask_belongs_in_the_initial_state(caplog):
    simulation = simulation_of(("k * inject(well) + noise(1)", "k"), ("x**2", "0"))
    state = simulation.advance(simulation.initial_state(), 1, {"k": 2, "coast": 6})
    assert not warnings(caplog)
    for _ in range(2):
        simulation.advance(state, 1, {"coast": 7})
    (said,) = warnings(caplog)
    assert "m.yaml:9" in said
    assert "Give coast to initial_state" in said
    state = simulation.advance(simulation.initial_state(parameters={"coast": 7}), 1)
    np.testing.assert_allclose(simulation.gather(state)["c"], [1] * 7 + [0])
