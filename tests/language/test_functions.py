"""A model's own functions: what a call means, and how a mistake in one reads."""

import jax
import numpy as np
import pytest

import halo
from halo import ops
from halo.model import program_of

GRID = {
    "x": {"cells": 7, "extent": [0, 7], "periodic": True},
    "y": {"cells": 5, "extent": [0, 10]},
}
FILE = """\
grid: {x: {cells: 8, extent: [0, 1], periodic: true}}
fields: {c: {initial: sin(2*pi*x)}, u: {at: u, initial: 1}}
define:
  flux(c, axis): u * avg(c, axis)
  advect(c, axis): -diff(flux(c, axis), axis)
tendencies:
  c: advect(c, x)
time: {dt: 0.01, steps: 2}
"""


def model(define, tendency="0", wall="0", **others):
    fields = {
        "c": {"initial": "sin(x) + y**2 / 50", "boundary": {"y": {"neumann": wall}}},
        "u": {"at": "u", "initial": "cos(x + y)", "boundary": {"y": "free_slip"}},
    }
    return halo.Model(
        GRID,
        fields,
        {"dt": 0.1, "steps": 2},
        **{"parameters": {"k": 3}, "dtype": "float64"} | others,
        define=define,
        tendencies={"c": tendency},
    )


def graph(model):
    """Equal graphs are one object."""
    return next(e.graph for e in program_of(model).equations.as_written if "tendencies" in e.path)


def after_steps(model, **options):
    sim = halo.Simulation(model, **options)
    return sim.gather(sim.advance(sim.initial_state(), 2))["c"]


def refusal(*arguments, **others):
    with pytest.raises(halo.InputError) as caught:
        model(*arguments, **others)
    return str(caught.value)


MEANINGS = {
    "an axis": ({"d2(a, n)": "diff(diff(a, n), n)"}, "d2(c, y)", "diff(diff(c, y), y)"),
    "keywords": ({"f(a, b)": "a - 2*b"}, "f(b=c, a=k + 1)", "(k + 1) - 2*c"),
    "no arguments": ({"f()": "k * c"}, "f()", "k * c"),
    "hides a field": ({"f(c, k)": "c / k"}, "f(k, c)", "k / c"),
    "hides an axis": ({"f(x)": "shift(c, x, 1) * x * dx"}, "f(y)", "shift(c, y, 1) * y * dy"),
    "captures no name": ({"f(a, b)": "a - b", "g(b)": "f(b, 1)"}, "g(c)", "c - 1"),
    "nor a definition's": ({"f(k)": "k * e", "e": "k + 1"}, "f(c)", "c * (k + 1)"),
    "nor an inner function's": ({"f(k)": "g(k)", "g(a)": "a * k"}, "f(c)", "c * k"),
    "hides a definition": ({"f(e)": "e * e", "e": "f(c)"}, "e", "c * c"),
    "a spacing": ({"f(axis)": "g(axis)", "g(n)": "c / dn"}, "f(y)", "c / dy"),
    "the step stays": ({"f(t)": "t * dt"}, "f(c)", "c * dt"),
    "a component": ({"f(a, n)": "div(n=diff(a, n))"}, "f(c, y)", "div(y=diff(c, y))"),
    "a side": ({"f(s)": "edge(c, y, s)"}, "f(high)", "edge(c, y, high)"),
    "a shift": ({"f(n)": "shift(c, x, 1 - n)"}, "f(-1)", "shift(c, x, 2)"),
    "an order": ({"f(n)": "laplacian(c, x, order=2*n)"}, "f(2)", "laplacian(c, x, order=4)"),
    "hides floor": ({"floor(a)": "max(a, 0)"}, "floor(c)", "max(c, 0)"),
    "hides residual": ({"residual(a)": "a - 1"}, "residual(c)", "c - 1"),
    "hides div": ({"div(a)": "2 * a", "f(a)": "div(a=a)"}, "f(c)", "2 * c"),
    "a name beside a built-in": ({"clip": "2"}, "clip(c, 0, clip)", "clip(c, 0, 2)"),
}


@pytest.mark.parametrize(("define", "call", "meaning"), MEANINGS.values(), ids=MEANINGS)
def test_a_call_is_its_body_written_out(define, call, meaning):
    assert graph(model(define, call)) is graph(model({}, meaning))


def test_an_argument_may_be_a_set_of_points():
    points = {"well": {"x": 2.2, "y": 3.1}}
    called = model({"pump(p, a)": "inject(p, sample(a, p))"}, "pump(well, c)", points=points)
    written = model({}, "inject(well, sample(c, well))", points=points)
    np.testing.assert_array_equal(after_steps(called), after_steps(written))


def test_on_a_wall_its_fields_stand_for_their_edges():
    called = model({"cool(a)": "-k * a * (y - 1)"}, "laplacian(c)", wall="cool(c)")
    written = model({}, "laplacian(c)", wall="-k * c * (y - 1)")
    np.testing.assert_array_equal(after_steps(called), after_steps(written))


def test_its_conditions_follow_its_arguments():
    walls = {"axis": {"dirichlet": "inflow"}}
    define = {"flux(a, axis, inflow)": {"expression": "diff(a, axis)", "boundary": walls}}
    called = model(define, "div(x=flux(c, x, 7), y=flux(c, y, k * x))")
    flux = {"expression": "diff(c, y)", "boundary": {"y": {"dirichlet": "k * x"}}}
    written = model({"flux": flux}, "div(x=diff(c, x), y=flux)")
    np.testing.assert_array_equal(after_steps(called), after_steps(written))
    assert abs(after_steps(called) - after_steps(model({}, "laplacian(c)"))).max() > 0.1


def test_a_python_function_of_expressions_says_the_same():
    c, u, x = ops.symbols("c u x")

    def advect(a, axis):
        return -ops.diff(u * ops.wenoz(a, u, axis), axis)

    defined = model({"advect(a, axis)": advect(*ops.symbols("a axis"))}, "advect(c % 2, x)")
    assert graph(defined) is graph(model({}, advect(c % 2, x)))


def test_calls_that_double_at_each_level_are_checked_once():
    define = {"f0(a)": "a * a"} | {f"f{n + 1}(a)": f"f{n}(a + 1) + f{n}(a + 1)" for n in range(40)}
    nested = "f0(" * 40 + "c" + ")" * 40
    for text in ("f40(c)", nested):  # either has 2**40 terms, written out
        halo.Simulation(model(define, f"{text} + laplacian(c)", wall=text))


def test_calls_that_all_differ_are_refused_in_good_time():
    define = {"f0(a)": "a"} | {f"f{n + 1}(a)": f"f{n}(a + 1) + f{n}(a * 2)" for n in range(40)}
    assert "more than 2000 different calls" in refusal(define, "f40(c)")


MISTAKES = {
    "recursion": ({"f(a)": "f(a - 1)"}, "0", "cannot be recursive, and this one calls itself"),
    "mutual": ({"f(a)": "g(a)", "g(a)": "f(a)"}, "0", "cannot be recursive"),
    "through a definition": ({"f(a)": "a * e", "e": "f(1)"}, "0", "cannot be recursive"),
    "unused: a name": ({"f(depth)": "dept"}, "0", "Did you mean 'depth'?"),
    "unused: a function": ({"f(a)": "sine(a)"}, "0", "unknown function 'sine'"),
    "unused: arguments": ({"f(a)": "diff(a)"}, "0", "Write diff(a, axis, order=2)."),
    "unused: its own kind": ({"f(a)": "g(a, a)", "g(b)": "b"}, "0", "Write g(b)."),
    "unused: a component": ({"f(a)": "div(z=a)"}, "0", "no axis 'z'"),
    "an unused argument": ({"f(a, b)": "a"}, "f(c, 2 * q)", "unknown name 'q'"),
    "too few": ({"f(a, b)": "a * b"}, "f(c)", "Write f(a, b)."),
    "no call": ({"f(a)": "a"}, "f", "It is a function: write f(a)."),
    "a spacing of no axis": ({"f(x)": "x * dx"}, "f(c)", "c is not an axis"),
    "a built-in": ({"sin(a)": "a"}, "0", "sin is a function of the language already"),
    "a field's name": ({"c(a)": "a"}, "0", "c is a field already"),
    "twice": ({"f(a)": "a", "f(a, b)": "a"}, "0", "f is a definition already"),
    "one name twice": ({"f(a, a)": "a"}, "0", "two arguments are called a"),
    "a default": ({"f(a, b=1)": "a"}, "0", "cannot have a default value"),
    "a number": ({"f(2)": "1"}, "0", "cannot be an argument's name"),
    "split at a comma": ({"f(a": "a"}, "0", "put quotes around a key"),
    "no function": ({"(a) + b": "a"}, "0", "neither a name nor a function"),
    "old": ({"f(a)": "old(a)"}, "f(c)", "only within a solve"),
}


@pytest.mark.parametrize(("define", "tendency", "words"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_refused_by_name(define, tendency, words):
    assert words in refusal(define, tendency)


def error_in_file(tmp_path, old, new):
    (path := tmp_path / "m.yaml").write_text(FILE.replace(old, new))
    with pytest.raises(halo.InputError) as caught:
        halo.load(path)
    return str(caught.value).replace(f"{tmp_path}/", "")


def test_an_error_shows_the_function_and_each_call(tmp_path):
    assert error_in_file(tmp_path, "advect(c, x)", "1 + advect(u, x)").splitlines()[:-1] == [
        "m.yaml:4: define.flux(c, axis): u is at u (faces in x), "
        "but avg(c, axis) is at h (cell centres)",
        "    u * avg(c, axis)",
        "    ^^^^^^^^^^^^^^^^",
        "  called from m.yaml:5: define.advect(c, axis)",
        "    -diff(flux(c, axis), axis)",
        "          ^^^^^^^^^^^^^",
        "  called from m.yaml:7: tendencies.c",
        "    1 + advect(u, x)",
        "        ^^^^^^^^^^^^",
    ]


def test_an_error_in_its_conditions_shows_the_call_too(tmp_path):
    walled = "{expression: 'u * avg(c, axis)', boundary: {z: {dirichlet: 0}}}"
    text = error_in_file(tmp_path, "u * avg(c, axis)", walled)
    assert text.startswith("m.yaml:4: define.flux(c, axis).boundary.z: the grid has no axis")
    assert "called from m.yaml:7: tendencies.c\n" in text


def test_a_solve_sees_through_a_call():
    fields = {"p": {"boundary": {"y": {"dirichlet": 0}}}}
    define = {"screened(a)": "laplacian(a) - a", "square(a)": "a * a"}
    halo.Model(GRID, fields, define=define, constraints=[{"p": "solve(screened(p) == 1)"}])
    with pytest.raises(halo.InputError, match=r"(?s)square\(a\): a solve must be linear.*called"):
        halo.Model(GRID, fields, define=define, constraints=[{"p": "solve(square(p) == 1)"}])


def test_a_resumed_run_refuses_a_change_that_a_constant_field_would_miss(tmp_path):
    text = FILE.replace("initial: 1", "initial: twice(1)").replace(
        "define:", "define:\n  twice(a): 2*a"
    )
    (path := tmp_path / "m.yaml").write_text(text)
    halo.Simulation(halo.load(path)).run("out.zarr", progress=False)
    changed = halo.load(path, {"define.twice(a)": "3*a", "time.steps": 4})
    with pytest.raises(halo.InputError, match=r"fields\.u\.initial stays as the checkpoint has it"):
        halo.Simulation(changed).run("out.zarr", resume=True, progress=False)


def test_it_is_saved_shown_and_differentiated(tmp_path):
    first = model({"decay(a, rate)": "-rate * a"}, "decay(c, k)")
    halo.save(first, tmp_path / "m.yaml")
    again = halo.load(tmp_path / "m.yaml")
    assert again.define == first.define
    assert "decay(a, rate)" in repr(again)

    def slope(model):
        sim = halo.Simulation(model)

        def final(k):
            return sim.evaluate("sum(c)", sim.advance(sim.initial_state({}, {"k": k}), 2))

        return jax.grad(final)(3.0)

    assert slope(again) == slope(model({}, "-k * c")) != 0
