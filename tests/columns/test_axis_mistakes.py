"""A mistake with axes is refused at its line, and what the remedy says mends it."""

import re
from pathlib import Path

import pytest

import halo

MODEL = """\
grid:
  z: {cells: 4, extent: [0, 1]}
  y: {cells: 5, extent: [0, 1], periodic: true}
  x: {cells: 6, extent: [0, 1]}
time: {dt: 1, steps: 1}
fields:
  T: {boundary: {z: free_slip, x: free_slip}}
  w: {at: w}
  eta: {axes: [y, x], boundary: {x: free_slip}}
"""
LINE = MODEL.count("\n") + 1


def load(last_lines):
    Path("model.yaml").write_text(f"{MODEL}{last_lines}\n")
    return halo.load("model.yaml")


def refusal_of(last_lines):
    with pytest.raises(halo.InputError, match=rf"model\.yaml:{LINE}\b") as refusal:
        load(last_lines)
    return refusal.value


def surface(keys):
    return f"  m: {{axes: [y, x], {keys}}}"


@pytest.mark.parametrize(
    ("lines", "part"),
    [
        ('tendencies: {eta: "PART"}', "T"),
        ('tendencies: {eta: "PART"}', "w"),
        ('tendencies: {eta: "laplacian(eta) - 2 * PART + 1"}', "diff(T, z)"),
        ('tendencies: {eta: "PART / eta"}', "cumint(T, z, low)"),
        ('tendencies: {eta: "noise(1) + PART"}', "T * T"),
        ('updates: [{eta: "PART"}]', "sin(z)"),
        ('constraints: [{repeat: 2, updates: [{eta: "PART"}]}]', "mean(T, x)"),
        ('updates: [{eta: "solve(eta - laplacian(eta) == PART)"}]', "T"),
        ('updates: [{eta: "solve(noise(1) + PART * eta == 1)"}]', "exp(T)"),
        ('updates: [{eta: "solve(eta == diff(PART * diff(eta, x), x))"}]', "avg(T, x)"),
        (surface('initial: "PART"'), "T"),
        (surface('mask: "PART"'), "z > x"),
        (surface('boundary: {east: {dirichlet: "PART"}}'), "T"),
        (surface('boundary: {east: {robin: {a: "1 + PART", b: 1}}}'), "z"),
        ('  m: {axes: [], initial: "PART"}', "edge(eta, x, low)"),
        ('  m: {axes: [y], initial: "PART"}', "T"),
    ],
)
def test_each_remedy_for_too_many_axes_mends_it(lines, part):
    refusal = refusal_of(lines.replace("PART", part))
    assert "varies along" in refusal.cause
    choices = re.split(r"(?<=\))(?:,| or) (?=mean|edge)", refusal.remedy[len("Write ") : -1])
    functions = {"integral", "mean"} if "along y" in refusal.cause else {"integral", "mean", "edge"}
    assert {each.partition("(")[0] for each in choices} == functions
    for choice in choices:
        assert f"({part}, " in choice
        load(lines.replace("PART", choice))


def on_faces(name, value):
    return f'  {name}: {{at: u, boundary: {{east: {{dirichlet: "{value}"}}}}}}'


@pytest.mark.parametrize(
    ("lines", "wrong", "words", "right"),
    [
        ('tendencies: {eta: "?"}', "max(T, z)", "write amax", "amax(T, z)"),
        ('tendencies: {eta: "?"}', "edge(T, z, top)", "low or high", "edge(T, z, high)"),
        ('tendencies: {eta: "?"}', "edge(T, z)", "edge(a, axis, side)", "edge(T, z, low)"),
        ('tendencies: {eta: "?"}', "sum(T, z, z)", "each once", "sum(T, z)"),
        ('tendencies: {eta: "?"}', "sum(T, 0)", "Choose from: z", "sum(T, z)"),
        ('tendencies: {eta: "?"}', "edge(eta, y, low)", "integral or mean along y", "mean(eta, y)"),
        ('tendencies: {w: "?"}', "cumint(w, z, low)", "avg(w, z)", "cumint(avg(w, z), z, low)"),
        ('tendencies: {T: "?"}', "cumint(T, z, low)", "avg(cumint", "avg(cumint(T, z, low), z)"),
        ('tendencies: {eta: "?"}', "laplacian(eta, x, z)", "Leave z out", "laplacian(eta, x)"),
        ('tendencies: {eta: "?"}', "shift(eta, z, 1)", "Leave z out", "eta"),
        (
            'tendencies: {eta: "?"}',
            "diff(edge(T, z, low), z)",
            "diff inside the integral, mean or edge",
            "edge(diff(T, z), z, low)",
        ),
        (
            "tendencies: {w: ?",
            '"laplacian(cumint(T, z, low), z)"}',
            "{expression: ..., boundary: {z: {neumann: 0}}}",
            '"laplacian(f, z)"}\n'
            'define: {f: {expression: "cumint(T, z, low)", boundary: {z: {neumann: 0}}}}',
        ),
        (
            'updates: [{T: "solve(T + ? == 1)"}]',
            "integral(T, z)",
            "Write old(T) in it",
            "integral(old(T), z)",
        ),
        (
            'updates: [{eta: "solve(? == 1)"}]',
            "integral(eta, z)",
            "as in integral(1, z) * eta",
            "integral(1, z) * eta",
        ),
        (
            surface('initial: "?"') + '\n  n: {axes: [y, x], initial: "noise(1)"}',
            "noise(1) - mean(noise(1))",
            "noise alone to a field with the same `axes`",
            "n - mean(n)",
        ),
        (
            surface('initial: "?"')
            + '\n  n: {axes: [y, x], initial: "inject(P)"}\npoints: {P: {z: 1, y: 1, x: 1}}',
            "inject(P) - mean(inject(P))",
            "inject alone to a field with the same `axes`",
            "n - mean(n)",
        ),
        (
            'updates: [{eta: "solve(eta == 1)"? T: "solve(T == eta)"}]',
            ",",
            "separate items, the one with fewer axes first",
            "}, {",
        ),
        ('output: {series: {s: "?"}}', "integral(T, z)", "mean, integral", "mean(integral(T, z))"),
        ("  m: {axes: [?], boundary: {top: no_slip}}", "x", "add z to its `axes`", "x, z"),
        ("  m: {axes: [?], at: w}", "x", "Add z to `axes`", "x, z"),
        ("  m: {axes: [?]}", "x, x", "each once", "x"),
        ("  m: {axes: [?]}", "X", "Did you mean 'x'", "x"),
        (
            on_faces("a", "?"),
            "diff(T, x)",
            "edge(diff(T, x), x, high)",
            "edge(diff(T, x), x, high)",
        ),
        (on_faces("a", "?") + "\n  kept: {axes: [z, y]}", "a", "that lacks the axis x", "kept"),
        (on_faces("a", "b") + "\n" + on_faces("b", "?"), "a", "only points inside", "T"),
    ],
)
def test_the_remedy_mends_it(lines, wrong, words, right):
    assert words in refusal_of(lines.replace("?", wrong)).remedy
    load(lines.replace("?", right))


def test_a_cycle_of_wall_faces_is_spelled_out():
    cause = refusal_of("\n".join(map(on_faces, "abc", "bca"))).cause
    assert re.findall(r"(\w) on the high side of x", cause) == [*"abca"]


def test_a_solve_says_which_boundary_values_are_not_linear():
    lines = 'updates: [{a: "solve(a == laplacian(a, z))"}]'
    field = '  a: {boundary: {z: {neumann: "-abs(?) * a"}}}\n'
    with pytest.raises(halo.InputError, match=r"(?s)boundary values of a do not.*abs\(old\(a\)\)"):
        load(field.replace("?", "a") + lines)
    load(field.replace("?", "old(a)") + lines)


@pytest.mark.parametrize(("value", "words"), [("T", "reads T"), ("t * a", "depends on the time")])
def test_a_mask_cannot_change_by_way_of_a_wall(value, words):
    lines = f'  m: {{mask: "laplacian(a, x) > 0"}}\n  a: {{boundary: {{x: {{neumann: {value}}}}}}}'
    assert words in refusal_of(lines + "\ntendencies: {T: 1}").cause


@pytest.mark.parametrize(
    ("value", "is_doubtful"),
    [("x / integral(x)", True), ("x / integral(x, y, x)", False), ("integral(x * z)", False)],
)
def test_in_a_surface_a_plain_integral_of_a_formula_is_warned_of(value, is_doubtful, caplog):
    halo.Simulation(load(surface(f'initial: "{value}"')), backend="xla")
    assert ("Write integral(..., y, x) for the axes of m" in caplog.text) == is_doubtful
