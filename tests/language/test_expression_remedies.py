"""Whoever does what the remedy for an expression says gets a model that loads."""

import re

import numpy as np
import pytest
from support.small_models import fields_after, line, model_of

import halo

WALLS = {"x": "free_slip", "y": "free_slip"}
FIELDS = {"h": {"boundary": WALLS}, "u": {"at": "u", "boundary": WALLS}, "bare": {}}
POINTS = {"p": {"y": 2, "x": [1, 2]}, "q": {"y": 1, "x": 3}}


def load(fields=(), periodic=False, **sections):
    grid = {"y": line(4), "x": line(5, periodic)}
    return model_of(grid, FIELDS | dict(fields), **{"points": POINTS} | sections)


def follow(mistake, words, followed):
    with pytest.raises(halo.InputError) as refusal:
        load(**mistake)
    assert words in refusal.value.remedy
    return load(**followed)


@pytest.mark.parametrize(
    ("mistake", "words", "followed"),
    [
        ("h * u", "or avg(u, x)", "h * avg(u, x)"),
        ("diff(h, x)", "Write avg(diff(h, x), x)", "avg(diff(h, x), x)"),
        ("diff(upwind(h, h, x), x)", "Write avg(h, x)", "diff(upwind(h, avg(h, x), x), x)"),
        ("diff(h, x, 2)", "write diff(diff(h, x), x)", "diff(diff(h, x), x)"),
        ("h + 3 * diff(h, x, 2)", "write diff(diff(h, x), x)", "h + 3 * diff(diff(h, x), x)"),
        ("diff(h, x, x)", "write diff(diff(h, x), x)", "diff(diff(h, x), x)"),
        ("diff(u, x, 1)", "write diff(u, x, order=4)", "diff(u, x, order=4)"),
        ("laplacian(h, order=3)", "even number", "laplacian(h, order=4)"),
        ("diff(upwind(h, u, x, 2), x)", "1, 3 or 5", "diff(upwind(h, u, x, 3), x)"),
        ("avg(h, x, x)", "nest two calls", "avg(avg(h, x), x)"),
        ("shift(h, x, 0.5)", "whole number", "shift(h, x, 1)"),
        ("diff(u)", "Write diff(a, axis, order=2)", "diff(u, x, order=2)"),
        ("diff(u, X)", "Did you mean 'x'", "diff(u, x)"),
        ("sin", "write sin(a)", "sin(h)"),
        ("h(1 + x)", "write h * (...)", "h * (1 + x)"),
        ("noise(0.5)", "whole number", "noise(5)"),
        ("p", "Write inject(p)", "inject(p)"),
        ("inject(p, h)", "Write sample(h, p)", "inject(p, sample(h, p))"),
        ("inject(p, sample(h, q))", "reduce one of them", "inject(p, sum(sample(h, q)))"),
        ("sample(h, p)", "Write inject(p, ...)", "inject(p, sample(h, p))"),
        ("sample(h, p)", "reduce them with sum or mean", "mean(sample(h, p))"),
        ("laplacian(sample(h, p))", "with inject(p, ...)", "laplacian(inject(p, sample(h, p)))"),
        ("integral(sample(h, p))", "Use sum or mean", "sum(sample(h, p))"),
        ("h if x else 0", "where(condition, a, b)", "where(x, h, 0)"),
        ("h > 0 && x > 0", "Write and, or, not", "h > 0 and x > 0"),
        ("(h > 0) & (x > 0)", "comparisons, and, or, not", "(h > 0) and (x > 0)"),
        ("h^2", "Write **", "h**2"),
        ("h\N{SUPERSCRIPT TWO}", "Write **", "h**2"),
        ("2h", "Write *", "2 * h"),
        ("1d-3", "exponent with e", "1e-3"),
        ("h = 1", "only the right-hand side", "1"),
        ("0,5", "with a point", "0.5"),
        ("h[1]", "shift(a, x, 1)", "shift(h, x, 1)"),
        ("np.sin(x)", "write sin(x)", "sin(x)"),
        ("sin(x", "Close the bracket", "sin(x)"),
        ("1e999", "below 1e308", "1e307"),
    ],
)
def test_the_remedy_for_a_tendency_works(mistake, words, followed):
    follow({"tendencies": {"h": mistake}}, words, {"tendencies": {"h": followed}})


def wall(value, at="u", **inputs):
    """A field whose south wall holds this value. Each input is given by its dimensions."""
    lengths = {"y": 4, "y_f": 5, "x": 5, "x_f": 6, "p": 2}
    return {
        "fields": {"m": {"at": at, "boundary": {"south": {"dirichlet": value}}}},
        "inputs": {
            name: {"array": np.ones([lengths[each] for each in dims]), "dims": dims}
            for name, dims in inputs.items()
        },
    }


def needing_walls(boundary):
    return {"fields": {"bare": {"boundary": boundary}}, "tendencies": {"h": "shift(bare, x, 1)"}}


def masked(mask, **sections):
    return {"fields": {"m": {"mask": mask}}, **sections}


def chain(term, length):
    """Definitions of which each adds to the last."""
    define = {f"d{n + 1}": f"d{n} + {term}" for n in range(length)}
    return {"define": {"d0": term} | define, "tendencies": {"h": f"d{length}"}}


SAMPLED = {"define": {"s": "sample(h, p)"}}


@pytest.mark.parametrize(
    ("mistake", "words", "followed"),
    [
        (wall("w", w=["x"]), "Write avg(w, x)", wall("avg(w, x)", w=["x"])),
        (
            wall("v * w", v=["x_f"], w=["x"]),
            "or avg(w, x)",
            wall("v * avg(w, x)", v=["x_f"], w=["x"]),
        ),
        (wall("w", "h", w=["x_f"]), "Write avg(w, x)", wall("avg(w, x)", "h", w=["x_f"])),
        (wall("w", w=["y", "x_f"]), "edge(w, y, low)", wall("edge(w, y, low)", w=["y", "x_f"])),
        (wall("w", w=["y", "x_f"]), "without the dimension y", wall("w", w=["x_f"])),
        (wall("w", w=["y", "x_f"]), "on the faces y_f", wall("w", w=["y_f", "x_f"])),
        (wall("w", w=["p"]), "along the grid's axes", wall("w", w=["x_f"])),
        (wall("h"), "Write avg(h, x)", wall("avg(h, x)")),
        (wall("diff(u, y)"), "Write edge(diff(u, y), y, low)", wall("edge(diff(u, y), y, low)")),
        (wall("noise(1)"), "Write edge(..., y, low) around it", wall("edge(noise(1), y, low)")),
        (needing_walls({}), "{x: {neumann: 0}}", needing_walls({"x": {"neumann": 0}})),
        (
            needing_walls({"west": "no_slip"}),
            "{x: {high: {neumann: 0}}}`.",
            needing_walls({"west": "no_slip", "x": {"high": {"neumann": 0}}}),
        ),
        (
            needing_walls({}) | {"fields": dict.fromkeys(FIELDS, {})},  # noqa: RUF024
            "make x periodic",
            needing_walls({}) | {"fields": dict.fromkeys(FIELDS, {}), "periodic": True},  # noqa: RUF024
        ),
        (masked("u"), "Write avg(u, x)", masked("avg(u, x)")),
        (masked("t < 1"), "where(...) in the equation", {"updates": [{"h": "where(t < 1, h, 0)"}]}),
        (
            {"define": {"bend": "diff(h, x, 2)"}, "tendencies": {"h": "bend"}},
            "write diff(diff(h, x), x)",
            {"define": {"bend": "diff(diff(h, x), x)"}, "tendencies": {"h": "bend"}},
        ),
        (
            SAMPLED | {"output": {"fields": ["s"]}},
            "as `s: s`",
            SAMPLED | {"output": {"series": {"s": "s"}}},
        ),
        ({"output": {"series": {"s": "h"}}}, "with sum", {"output": {"series": {"s": "sum(h)"}}}),
        (
            {"define": {"s": {"expression": "sample(h, p)", "boundary": WALLS}}},
            "Remove the conditions",
            SAMPLED,
        ),
        ({"define": {"a": "b", "b": "a"}}, "without the next", {"define": {"a": "b", "b": "1"}}),
        ({"tendencies": {"h": " + ".join(["h"] * 2000)}}, "under `define`", chain("h", 2000)),
        ({"tendencies": {"h": " + ".join(["x"] * 2000)}}, "under `define`", chain("x", 2000)),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_the_remedy_for_a_model_works(mistake, words, followed):
    follow(mistake, words, followed)


def test_the_advised_second_derivative_is_one():
    fields = {"c": {"initial": "x**2", "boundary": {"x": {"neumann": "2 * x"}}}}
    with pytest.raises(halo.InputError) as refusal:
        model_of({"x": line(4)}, fields, updates=[{"c": "diff(c, x, 2)"}])
    (advised,) = re.findall(r"second derivative, write (.*?)\. ", refusal.value.remedy)
    found = fields_after(1, {"x": line(4)}, fields, updates=[{"c": advised}])
    assert found["c"].tolist() == [2] * 4
