"""Equations that cannot mean anything are refused, with the cause or the remedy."""

import re

import numpy as np
import pytest
from support.small_models import line, model_of, simulate

import halo

WALLS = {"x": "free_slip", "y": "free_slip"}
FIELDS = {"h": {"boundary": WALLS}, "u": {"at": "u", "boundary": WALLS}, "bare": {}}
POINTS = {"p": {"y": 4, "x": [1, 2]}, "q": {"y": 0.1, "x": 3}}


def assert_refused(words, fields=None, **sections):
    with pytest.raises(halo.InputError, match=re.escape(words)):
        model_of(
            {"y": line(8), "x": line(9)}, FIELDS | (fields or {}), **{"points": POINTS} | sections
        )


@pytest.mark.parametrize(
    ("tendency", "words"),
    [
        ("h * u", "avg(h, x) or avg(u, x)"),
        ("diff(h, x)", "Write avg(diff(h, x), x)"),
        ("diff(upwind(h, h, x), x)", "Write avg(h, x)"),
        ("diff(weno(h, u, y), y)", "Write avg(u, y, x)"),
        ("diff(upwind(h, u, x, order=2), x)", "1, 3 or 5"),
        ("laplacian(h, order=3)", "even number"),
        ("laplacian(bare)", "reads bare beyond the low side of y"),
        ("amax(diff(bare, x))", "reads bare beyond the low side of x"),
        ("sum(sample(bare, q))", "reads bare beyond the low side of y"),
        ("noise(x)", "as a seed"),
        ("noise(0.5)", "as a seed"),
        ("inject(h)", "not a set of points"),
        ("inject(p, h)", "Write sample(h, p)"),
        ("inject(p, sample(h, q))", "needed at p"),
        ("h * sample(h, p)", "needed at p"),
        ("sample(h, p)", "Write inject(p, ...)"),
        ("diff(sample(h, p), x)", "works on the grid"),
        ("integral(sample(h, p))", "no volume"),
        ("p", "set of points"),
    ],
)
def test_a_tendency_is_refused(tendency, words):
    assert_refused(words, tendencies={"h": tendency})


@pytest.mark.parametrize(
    ("sections", "words"),
    [
        ({"updates": [{"h": 1}, {"hh": 1}]}, "updates.1.hh: there is no field"),
        ({"output": {"series": {"s": "h"}}}, "fills the grid"),
        ({"output": {"series": {"h": "sum(h)"}}}, "another variable"),
        ({"define": {"s": "sample(h, p)"}, "output": {"fields": ["s"]}}, "under output.series"),
        ({"points": {"p": {"x": 9.5, "y": 1}}}, "points.p.x: 9.5 is outside the grid"),
        ({"points": {"p": {"x": 1, "y": []}}}, "no y"),
        ({"points": {"p": {"x": [1, 2, 3], "y": [1, 2]}}}, "2 coordinates for 3 points"),
        ({"points": {"h": {"x": 1, "y": 1}}}, "h is a field already"),
        ({"fields": {"m": {"mask": "t < 1"}}}, "depends on the time"),
        ({"fields": {"m": {"mask": "h > 0"}}, "tendencies": {"h": 1}}, "reads h"),
        ({"fields": {"m": {"mask": "u"}}}, "Write avg(u, x)"),
        ({"fields": {"m": {"initial": "m + 1"}}}, "cycle: m -> m"),
        ({"fields": {"m": {"initial": np.ones((9, 8))}}}, "the field has (8, 9)"),
        ({"fields": {"m": {"boundary": {"x": {"dirichlet": "diff(u, x)"}}}}}, "a stencil along x"),
        ({"fields": {"m": {"boundary": {"x": {"dirichlet": "noise(1)"}}}}}, "cannot read noise"),
        (
            {
                "fields": {"m": {"boundary": {"x": {"neumann": "w"}}}},
                "inputs": {"w": np.ones((8, 9))},
            },
            "none is on the wall",
        ),
        ({"define": {"f": {"expression": "x", "boundary": {"z": "no_slip"}}}}, "no axis or side"),
        ({"define": {"f": {"expression": "x", "boundary": {"x": {"neumann": "f"}}}}}, "cycle"),
        (
            {
                "define": {"f": {"expression": "diff(bare, x)", "boundary": {"west": "no_slip"}}},
                "tendencies": {"h": "diff(f, x)"},
            },
            "reads bare beyond the high side of x",
        ),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_model_is_refused(sections, words):
    assert_refused(words, **sections)


def test_a_simulation_refuses_what_it_would_misread():
    whole, split = (simulate({"x": line(4)}, {"h": {}}, blocks) for blocks in (1, 2))
    state = split.initial_state()
    for mistake, words in [
        (lambda: whole.gather(state), "another split"),
        (lambda: split.advance((state, {}), 1), "not a state"),
        (lambda: split.advance(state, 1.5), "whole number"),
        (lambda: split.advance(state, 1, {"k": 1}), "no parameter 'k'"),
        (lambda: split.initial_state({"h": np.ones(4, complex)}), "real numbers"),
        (lambda: split.evaluate("sum(hh)", state), "Did you mean 'h'"),
    ]:
        with pytest.raises(halo.InputError, match=words):
            mistake()
