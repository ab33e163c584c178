"""On an accelerator the time loop takes its steps in batches, so that it seldom asks its host."""

import jax
import numpy as np
import pytest
import xarray
from jax.experimental import io_callback
from support import EXAMPLES

import halo
from halo.jax_support import counting

STEPS = 147  # two batches of 64, two of 8, and three single steps


@pytest.fixture
def as_if_on_a_gpu(monkeypatch):
    return lambda: monkeypatch.setattr(jax, "default_backend", lambda: "gpu")


def test_few_turns_ask_whether_to_go_on(as_if_on_a_gpu, monkeypatch):
    asked, while_loop = [], jax.lax.while_loop

    def counting_questions(goes_on, turn, carry):
        def noted(carry):
            io_callback(lambda: asked.append(1), None, ordered=True)
            return turn(carry)

        return while_loop(goes_on, noted, carry)

    as_if_on_a_gpu()
    monkeypatch.setattr(counting.lax, "while_loop", counting_questions)
    total = jax.jit(lambda n: counting.counted_loop(n, lambda i, total: total + i, 0, False))(STEPS)
    assert int(total) == sum(range(STEPS))
    jax.effects_barrier()
    assert len(asked) == 7


def test_steps_in_batches_give_the_same_fields_and_series(as_if_on_a_gpu):
    small = {"grid.y.cells": 12, "grid.x.cells": 16, "output.series.energy": "mean(v**2)"}
    model = halo.load(EXAMPLES / "shallow_water.yaml", small)
    plain, batched = (halo.Simulation(model, transport="serial", backend="xla") for _ in range(2))
    start = plain.initial_state()
    expected, expected_series = plain.record(start, STEPS)
    as_if_on_a_gpu()
    found, series = batched.record(start, STEPS)
    assert int(found.step) == STEPS
    np.testing.assert_allclose(series["energy"], expected_series["energy"], rtol=1e-4)
    np.testing.assert_allclose(batched.gather(found)["h"], plain.gather(expected)["h"], rtol=1e-6)


def test_a_run_in_batches_halts_on_the_same_steps(as_if_on_a_gpu):
    model = halo.Model(
        halo.Grid(x=halo.Axis(8, (0, 8), periodic=True)),
        fields={"c": halo.Field(initial="1 + x")},
        tendencies={"c": "-c"},
        time=halo.Time(dt="0.3 / amax(c)", end=9, scheme="euler", until="amax(c) < 1"),
        output=halo.Output(interval=0.5, series={"peak": "amax(c)"}),
    )
    plain, batched = (halo.Simulation(model, transport="serial", backend="xla") for _ in range(2))
    expected = plain.run(in_memory=True, progress=False)
    assert expected.peak.size > 20
    assert expected.time[-1] < 9
    as_if_on_a_gpu()
    xarray.testing.assert_allclose(batched.run(in_memory=True, progress=False), expected)
