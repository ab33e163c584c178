"""`run` from a state, with a callback, and in memory."""

import numpy as np
import pytest
from support.short_runs import (
    COUNTER,
    DRIFT,
    WAVES,
    assert_same_output,
    both_formats,
    contents,
    finish,
    model,
    read,
    refused,
    simulation,
)

import halo

RATE = {"parameters": {"rate": 100}, "tendencies__c": "rate", "time__steps": 12}
RATE["output"] = {"every": 4, "mean": ["c"], "series": {"low": "amin(c)"}}


@both_formats
def test_a_run_starts_at_its_state_and_resumes_with_it(path, capsys):
    counter = simulation(COUNTER, **RATE)
    state = counter.advance(counter.initial_state(parameters={"rate": 10}), 3)
    part = finish(counter, path, state=state, callback=lambda state: state.step == 8)
    assert (part.time.values.tolist(), part.series_time.values.tolist()) == (
        [3, 4, 8],
        [*range(3, 9)],
    )
    refused(counter, path, r"rate is 100.0 now and 10.0 before.*\n.*state=state", resume=True)
    dataset = counter.run(path, state=state, resume=True).load()
    assert "changed" not in capsys.readouterr().err
    assert dataset.low.values.tolist() == list(range(30, 130, 10))
    np.testing.assert_array_equal(dataset.c_mean[:, 0], [np.nan, 40, 65, 105])
    assert_same_output(dataset, finish(counter, f"unbroken_{path}", state=state))
    assert counter.gather(state)["c"][0] == 30
    counter.run(path, state=counter.advance(state, 1), resume=True).close()
    assert "is not the one that the run started from" in capsys.readouterr().err
    same = simulation(COUNTER, **RATE, parameters__rate=10)
    assert_same_output(finish(same, path, resume=True), dataset)


@pytest.mark.parametrize(
    ("given", "key"),
    [
        ({"inputs": {"push": np.full(10, 2.0)}}, "inputs.push"),
        ({"points": {"well": {"x": [7.0]}}}, "points.well"),
        ({"weights": {"gain": 3.0}}, "weights.gain"),
        ({"fields": {"depth": np.arange(10.0)}}, "fields.c.mask"),
    ],
)
def test_what_only_the_state_held_is_not_dropped_in_silence(given, key):
    fed = halo.Model(
        grid={"x": {"cells": 10, "extent": [0, 10]}},
        fields={"depth": {"initial": 1}, "c": {"mask": "depth > 0"}},
        inputs={"push": halo.Data(array=np.ones(10), dims=["x"])},
        points={"well": {"x": 3}},
        external=["gain"],
        tendencies={"c": "gain(push) + inject(well)"},
        time={"scheme": "euler", "dt": 1, "steps": 2},
    )
    external = {"gain": lambda weight, value: value if weight is None else weight * value}
    simulated = halo.Simulation(fed, transport="serial", backend="xla", external=external)
    state = simulated.initial_state(**given)
    first = finish(simulated, "out.nc", state=state)
    refused(simulated, "out.nc", f"{key} has other values now, and that run was given", resume=True)
    assert_same_output(finish(simulated, "out.nc", state=state, resume=True), first)


@both_formats
def test_the_callback_sees_each_record_and_its_failure_loses_nothing(path):
    counter, seen = simulation(COUNTER, **RATE), []

    def watch(state):
        seen.append(state)
        return 1 / (int(state.step) - 8)  # neither a number nor a list stops a run

    with pytest.raises(ZeroDivisionError):
        finish(counter, path, callback=watch)
    assert read(path).time.values.tolist() == [0, 4, 8]
    dataset = finish(counter, path, callback=watch, resume=True)
    assert [counter.gather(each)["c"][0] for each in seen] == [0, 400, 800, 1200]
    assert_same_output(dataset, finish(counter, f"unbroken_{path}"))


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        (WAVES, {"fields__h__mask": "x > 2", "output__at": {"x": [-2, 4], "y": 3}}),
        (DRIFT, {}),
    ],
    ids=["a masked slice", "an adaptive run"],
)
def test_in_memory_gives_the_stored_dataset_and_writes_nothing(text, settings, caplog):
    simulated = simulation(text, transport="shard_map", blocks=3, **settings)
    before = contents()
    dataset = simulated.run(in_memory=True, progress=False)
    assert (contents(), "only the model's first output" in caplog.text) == (before, text == DRIFT)
    stored = finish(simulated, "out.zarr")
    assert_same_output(dataset, stored)
    for name, each in stored.variables.items():
        assert dataset[name].dtype == each.dtype
        assert dataset[name].encoding.get("coordinates") == each.encoding.get("coordinates")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"in_memory": True, "output": "out.nc"}, "writes no file"),
        ({"in_memory": True, "resume": True}, "writes no file"),
        ({"in_memory": True, "overwrite": True}, "writes no file"),
        ({"progress": print}, "pass it as callback"),
        ({"callback": True}, "not a function"),
    ],
)
def test_options_that_cannot_work_are_refused(options, words):
    with pytest.raises(halo.InputError, match=words):
        halo.Simulation(model(COUNTER), transport="serial").run(**options)
