"""A resumed run keeps the dates of its records, and reports only real changes."""

import json
from pathlib import Path

import pytest

import halo
from halo.declare.outline import differing_keys
from halo.output.identity import as_stored, stored_outline

HERE = Path(__file__).parent


def run(**time):
    model = halo.Model(
        grid={"x": {"cells": 2, "extent": [0, 2]}},
        fields={"h": {}},
        tendencies={"h": "1"},
        time={"units": "d", "start": "2001-03-01", "dt": 1, "steps": 2} | time,
    )
    return halo.Simulation(model, backend="xla").run("a.nc", resume=True, progress=False)


def test_records_keep_their_dates():
    run().close()
    with pytest.raises(halo.InputError, match="date of t = 0 is 2002-03-01"):
        run(start="2002-03-01")
    with pytest.raises(halo.InputError, match="calendar is 360_day in this model"):
        run(calendar="360_day")
    with pytest.raises(halo.InputError, match="unit of t is 3600 s"):
        run(units="h")
    with run(units="days since 2001-3-1", start=0, steps=3) as output:
        assert output.h.values[-1, 0] == pytest.approx(3)


@pytest.mark.parametrize("name", ["format_1/waves", "format_2/drift"])
def test_a_stored_outline_is_that_of_its_model(name):
    stored = json.loads((HERE / f"{name}.zarr/halo-run/checkpoint.json").read_text())["model"]
    now = stored_outline(halo.load(HERE / f"{name}.yaml"))
    assert set(differing_keys(now, as_stored(stored))) <= {"time.steps", "time.end"}
