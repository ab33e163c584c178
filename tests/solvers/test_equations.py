"""Which equations are refused, and which method each of the others gets."""

import json
import re
from pathlib import Path

import pytest
from support.command import halo as command
from support.small_models import line, model_of

import halo

WALLS = {"x": {"neumann": 0}, "y": {"dirichlet": 0}}
BOX = {"y": line(40), "x": line(50)}
DRIFT = "avg(diff(p, x), x)"
STRETCHED = {"y": {"cells": 40, "faces": "s**2 + s"}, "x": line(50)}
LARGE = {"y": line(1100), "x": line(1100)}
ROBIN = {"boundary": {axis: {"robin": {"a": 1, "b": 1, "value": 0}} for axis in "xy"}}


def solving(value, grid=BOX, p=None, **sections):
    fields = {
        "p": {"boundary": WALLS} | (p or {}),
        "q": {"boundary": WALLS},
        "f": {"initial": "1 + noise(1)**2", "boundary": {"x": "free_slip", "y": "free_slip"}},
    }
    item = value if isinstance(value, dict) else {"p": value}
    return model_of(grid, fields, parameters={"k": 2}, constraints=[item], **sections)


def planned(model):
    halo.save(model, "model.yaml", overwrite=True)
    return json.loads(command("plan", "model.yaml", "--json").stdout)["solves"]


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("solve(laplacian(p) + p**2 == f)", "linear in p, and p**2 is not"),
        ("solve(laplacian(p) == f / p)", "f / p is not"),
        ("solve(diff(avg(p, x) * diff(p, x), x) == f)", "avg(p, x) * diff(p, x) is not"),
        ("solve(laplacian(p) == where(p > 0, 1, f))", "p > 0 is not"),
        ("solve(laplacian(p) == max(p, 0))", "Write old(p)"),
        ({"p": "solve(p * q == f)", "q": "solve(q + p == 1)"}, "linear in p and q, and p * q"),
        ("solve(laplacian(p) - mean(p) == f)", "mean(p) reads all of p"),
        ("solve(laplacian(old(p)) == f)", "does not depend on p"),
        ("solve(p - p == f)", "does not depend on p"),
        ("2 * solve(laplacian(p) == f)", "a field's whole value"),
        ("solve(laplacian(p))", "two equals signs"),
        ("old(p) + 1", "old"),
        ("iterations(f)", "f is not a field that is solved for"),
        ("solve(laplacian(p) == f, tolerence=1e-3)", "Did you mean 'tolerance'?"),
        ("solve(laplacian(p) == f, tolerance=0)", "between 0 and 1"),
        ("solve(laplacian(p) == f, tolerance=k)", "between 0 and 1"),
        ("solve(laplacian(p) == f, max_iterations=2.5)", "a whole number"),
        ("solve(laplacian(p) == f, max_iterations=0)", "a whole number"),
        ("solve(laplacian(p) == f, method=multigird)", "Did you mean 'multigrid'?"),
        ("solve(laplacian(p) == f, method=tridiagonal)", "couples along several axes"),
        ("solve(laplacian(p) == f * p, method=transform)", "choose multigrid or krylov"),
        ("solve(laplacian(p) == avg(diff(p, x), x), method=multigrid)", "not symmetric"),
        ("solve(laplacian(p) == diff(f, x))", "avg("),
        ("solve(diff(p, x) == 1)", "Move each side, as in avg(..., x)"),
    ],
)
def test_an_equation_is_refused(value, words):
    with pytest.raises(halo.InputError, match=re.escape(words)):
        solving(value)


@pytest.mark.parametrize(
    ("sections", "words"),
    [
        ({"tendencies": {"p": "solve(laplacian(p) == f)"}}, "item of constraints or updates"),
        ({"updates": [{"repeat": 0, "updates": [{"q": 1}]}]}, "updates.0.repeat"),
        ({"updates": [{"repeat": 2, "updates": [{"r": 1}]}]}, "updates.0.updates.0.r"),
        ({"updates": [{"repeat": 2, "constraints": [{"q": 1}]}]}, "updates.0.constraints"),
        ({"p": {"boundary": {"x": {"dirichlet": "stage_dt"}}}}, "cannot read stage_dt"),
        ({"time": None, "updates": [{"q": 1}]}, "A steady problem has only constraints"),
    ],
)
def test_a_section_is_refused(sections, words):
    with pytest.raises(halo.InputError, match=re.escape(words)):
        solving("f", **sections)


def test_an_unknown_with_no_free_point_is_refused():
    with pytest.raises(halo.InputError, match="every point of p lies on a wall"):
        solving("solve(laplacian(p) == 1)", {"y": line(1), "x": line(4)}, {"at": "v"})


def test_a_term_in_a_definition_is_named_with_the_line_of_its_solve():
    Path("bad.yaml").write_text(
        "grid: {x: {cells: 8, extent: [0, 1], periodic: true}}\n"
        "fields: {T: {}}\n"
        "define:\n"
        "  loss: 3 * T**4\n"
        "constraints:\n"
        "  - T: solve(laplacian(T) == loss - 1)\n"
    )
    result = command("run", "bad.yaml")
    assert result.status == 2
    assert "bad.yaml:6: constraints.0.T" in result.stderr
    assert "T**4 is not, in the definition loss" in result.stderr
    assert "old(T)" in result.stderr


@pytest.mark.parametrize(
    ("equation", "options", "method"),
    [
        ("k * p == f", {}, "tridiagonal"),
        ("p - diff(avg(f, y) * diff(p, y), y) == f", {}, "tridiagonal"),
        ("p + avg(diff(p, x), x) == f", {"p": {"mask": "f > 2"}}, "tridiagonal"),
        ("laplacian(p) == f", {}, "transform"),
        ("f == diff(k * diff(p, x), x) + diff(diff(p, y), y) - p/k", {}, "transform"),
        ("laplacian(p) + k * p == f", {}, "transform"),
        ("laplacian(p) - y * p == f", {}, "transform"),
        ("laplacian(p) == f", {"grid": STRETCHED}, "transform"),
        ("laplacian(p) == f", {"grid": LARGE}, "transform"),
        ("laplacian(p) == f", {"p": ROBIN}, "transform"),
        ("laplacian(p) == f", {"grid": LARGE, "p": ROBIN}, "multigrid"),
        ("laplacian(p) - x * y * p == f", {}, "multigrid"),
        ("laplacian(p) - (abs(x - 17.5) + abs(y - 9.5) < 1) * p == f", {}, "multigrid"),
        ("laplacian(p) - old(p)**2 * p == f", {}, "multigrid"),
        ("div(x=avg(f, x) * diff(p, x), y=diff(p, y)) == f", {}, "multigrid"),
        ("laplacian(p) == f", {"p": {"mask": "f < 3", "coast": "free_slip"}}, "multigrid"),
        ("laplacian(p) + f * p == f", {}, "krylov"),
        ("f * laplacian(p) == f", {}, "krylov"),
        ("laplacian(p) + avg(diff(p, x), x) == f", {}, "krylov"),
        ("laplacian(p, order=4) == f", {}, "krylov"),
        # What spoils the structure hides in a branch, or behind a small factor.
        (f"laplacian(p) == where(t < 1, 0, where(t < 5, 5, 0)) * {DRIFT}", {}, "krylov"),
        (f"laplacian(p) == where(k, 0, {DRIFT})", {}, "krylov"),
        (f"laplacian(p) == (k > 1) * (1 - (k > 0)) * {DRIFT}", {}, "krylov"),
        (f"laplacian(p) == 1e-18 * f * {DRIFT}", {}, "krylov"),
        (f"laplacian(p) == 1e-18 * k / f * {DRIFT}", {}, "krylov"),
        (f"laplacian(p) == where(8 < y < 15, 0, (7 < y < 16) * (y > 9) * {DRIFT})", {}, "krylov"),
        (
            "laplacian(p) == p * where(y < k, 1, where(y < 2*k, 2, where(y < 3*k, 3, x)))",
            {},
            "multigrid",
        ),
        ("laplacian(p) == (1 + f / 1e18) * p", {}, "multigrid"),
        ("laplacian(p) == where(t < 1, 1, where(k > 2, 2, 3)) * p", {}, "transform"),
    ],
)
def test_the_method_follows_from_the_coefficients(equation, options, method):
    (system,) = planned(solving(f"solve({equation})", **options))
    assert system["method"] == method


def test_only_the_solves_that_read_each_other_are_one_system():
    apart = {"p": "solve(laplacian(p) == old(q))", "q": "solve(q - laplacian(q, y) == f)"}
    assert [(each["fields"], each["method"], each["axes"]) for each in planned(solving(apart))] == [
        (["p"], "transform", ["y", "x"]),
        (["q"], "tridiagonal", ["y"]),
    ]
    coupled = {
        "p": "solve(laplacian(p) == q, tolerance=1e-3, max_iterations=70)",
        "q": "solve(laplacian(q) == f, tolerance=1e-6)",
    }
    (system,) = planned(solving(coupled))
    assert system["fields"] == ["p", "q"]
    assert (system["tolerance"], system["max_iterations"]) == (1e-6, 70)
    assert re.search(r"p, q +krylov +y, x +1e-06 +70", command("plan", "model.yaml").stdout)


@pytest.mark.parametrize(
    ("dtype", "option", "tolerance"),
    [("float64", "", 1e-8), ("float32", "", 1e-5), ("float32", ", tolerance=1e-12", 2.0**-21)],
)
def test_the_tolerance_is_never_below_rounding(dtype, option, tolerance):
    model = solving(f"solve(laplacian(p) == f, method=multigrid{option})", dtype=dtype)
    assert planned(model)[0]["tolerance"] == tolerance
