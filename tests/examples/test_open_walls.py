"""The examples and the recipes with open or absorbing walls, against their known answers."""

import re
import runpy

import numpy as np
import pytest
from support import ROOT, open_seas

pytestmark = pytest.mark.optimised

SCRIPT = runpy.run_path(ROOT / "docs" / "reflections.py")
ROWS = {
    name: figures.split(" | ")
    for name, figures in re.findall(r"^\| [\[`](.*?)[\]`]\S* \| (.*%) \|$", SCRIPT["PAGE"], re.M)
}

HALF_CELL = np.pi / 20  # in radians of the wave
HALF_STEP = np.arcsin(0.5 * np.sin(HALF_CELL))  # forward-backward, at a Courant number of 0.5
FLATHER = np.tan(HALF_CELL / 2) ** 2
CENTRED = (np.cos(HALF_STEP) - np.cos(HALF_CELL)) / (np.cos(HALF_STEP) + np.cos(HALF_CELL))
HEAD_ON = {
    "a closed wall": 1,
    "Flather": FLATHER,
    "Flather with incoming data": FLATHER,
    "Flather under updates": CENTRED,
    "Flather by a solve": CENTRED,
    "Sommerfeld on faces": FLATHER,
    "Sommerfeld on centres": FLATHER,
}
QUICK = ("Flather", "Flather under updates")


def test_each_recipe_has_a_row_on_its_page():
    assert set(ROWS) == {*SCRIPT["recipes"](), *SCRIPT["FLUXES"]} > set(HEAD_ON)


@pytest.mark.parametrize(
    "recipe",
    [pytest.param(r, marks=() if r in QUICK else pytest.mark.long) for r in SCRIPT["recipes"]()],
)
def test_a_recipe_reflects_what_its_page_and_the_theory_say(recipe):
    shares = SCRIPT["reflections"](recipe)
    assert [SCRIPT["percent"](share) for share in shares] == ROWS[recipe]
    if recipe in HEAD_ON:
        assert shares[0] == pytest.approx(HEAD_ON[recipe], rel=0.005)


@pytest.mark.long
@pytest.mark.parametrize("flux", SCRIPT["FLUXES"])
def test_an_outflow_leaves_behind_what_its_page_says(flux):
    assert [SCRIPT["percent"](SCRIPT["left_behind"](flux))] == ROWS[flux]


@pytest.mark.long
def test_the_tide_in_the_bay_converges_to_taylors():
    errors = [open_seas.rms(np.subtract(*open_seas.tide_in_the_bay(rows))) for rows in (15, 30)]
    assert errors[1] < 1.5e-3
    assert np.log2(errors[0] / errors[1]) == pytest.approx(2, abs=0.05)


@pytest.mark.long
def test_the_tsunami_leaves_the_map_as_if_the_sea_went_on():
    wide = open_seas.tsunami_gauges_without_echoes()
    opened, closed = (
        abs(open_seas.tsunami_gauges(overrides) - wide).max(axis=0)
        for overrides in (None, open_seas.CLOSED_MAP)
    )
    assert (opened < 0.17 * wide.max(axis=0)).all()
    assert (closed > 0.9 * wide.max(axis=0)).all()


@pytest.mark.long
def test_a_pml_leaves_far_less_of_a_pulse_than_a_sponge():
    free = open_seas.pressures(open_seas.OPEN_AIR)
    assert open_seas.echoes(open_seas.pressures(), free).max() < 0.002
    sponge = open_seas.echoes(open_seas.pressures(open_seas.SPONGE), free).max()
    assert sponge == pytest.approx(0.17, abs=0.02)
