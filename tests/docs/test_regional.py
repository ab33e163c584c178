"""The model of the regional tutorial, against a known answer."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from support import EXAMPLES, ROOT

import halo


@pytest.mark.long
@pytest.mark.optimised
def test_in_a_closed_flat_basin_the_slope_balances_the_wind():
    page = (ROOT / "docs/regional.md").read_text(encoding="utf-8")
    for text, name in re.findall(r"```\w+\n(# (\S+)\n.*?)```", page, re.DOTALL):
        Path(name).write_text(text, encoding="utf-8")
    runpy.run_path(EXAMPLES / "stand_ins.py", run_name="__main__")
    closed = {f"fields.{name}.boundary": {} for name in ("eta", "u", "v")}
    # A stress towards the north that is the same everywhere has no curl, so the sea comes to rest.
    uniform = {"define.depth": 20, "define.stress_x": 0, "define.stress_y": 0.1}
    model = halo.load("north_sea.yaml", closed | uniform | {"time.end": "2001-03-01"})
    february = halo.Simulation(model, transport="serial").run(progress=False).isel(time=-1)
    level = february.eta_mean.sel(x=3.25, y=slice(54, 60))
    slope = np.diff(level) / (6371e3 * np.radians(1 / 3))
    np.testing.assert_allclose(slope, 0.1 / (1025 * 9.81 * 20), rtol=1e-3)
    assert abs(february.v_mean).max() < 1e-4
