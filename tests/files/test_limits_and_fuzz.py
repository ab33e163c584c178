"""A model file cannot run code or keep halo busy, and only halo's own error comes out of it."""

import contextlib
import copy
import os
import re
import warnings
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from support.command import halo as command

import halo
from halo.language.functions import FUNCTIONS
from halo.syntax.parser import parse

MODEL = """\
grid:
  y: {cells: 6, extent: [0, 1], units: m}
  x: {cells: 8, extent: [0, 1], periodic: true}
parameters: {k: 2}
points: {gauge: {x: [0.5, 0.6], y: 0.5}}
fields:
  h: {initial: x, mask: y > 0.1, boundary: {y: {low: {neumann: 0}, high: {robin: {a: 1, b: k}}}}}
  u: {at: [x], units: m, boundary: {y: free_slip}}
define:
  flux: {expression: "diff(h, y)", boundary: {south: {dirichlet: t}}}
  extra: 1
tendencies:
  h: diff(flux, y) + k * laplacian(h) + extra
time: {dt: 0.1, steps: 2, start: 0, scheme: ab2, epsilon: 0, units: s}
output: {every: 1, fields: [h, flux], series: {level: "sample(h, gauge)"}}
checkpoint: {every: 1}
run: {blocks: {x: 2}, backend: xla, steps_per_exchange: auto}
name: m
"""


def load(content):
    Path("m.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return halo.load("m.yaml")


def with_expression(text):
    return MODEL.replace("extra: 1", f"extra: {text}")


def test_the_model_that_is_mutated_is_good():
    assert load(MODEL).time.steps == 2


@pytest.mark.parametrize(
    "code",
    [
        "__import__('os').mkdir('ran')",
        "open('ran', 'w')",
        "exec(h)",
        "h.__class__",
        "\"(lambda: open('ran', 'w'))()\"",
        "\"[open('ran', 'w') for h in (1,)]\"",
        "f\"{open('ran', 'w')}\"",
        "!!python/object/apply:os.mkdir [ran]",
        "!!python/name:os.system",
    ],
)
def test_code_is_refused_and_not_run(code):
    with pytest.raises(halo.InputError, match=r"m\.yaml:11"):
        load(with_expression(code))
    assert os.listdir() == ["m.yaml"]


def laughs(first, form):
    lines = (f"a{n + 1}: &a{n + 1} {form % ', '.join([f'*a{n}'] * 9)}" for n in range(12))
    return "\n".join([f"a0: &a0 {first}", *lines])


LIMITS = {
    "size": (MODEL + "#" * 10_000_000, "larger than 10000000 bytes"),
    "nesting": ("a: " + "[" * 100_000, "deeper than 30"),
    "alias in itself": ("a: &a [*a]", "deeper than 30"),
    "merge in itself": ("a: &a {<<: *a}", "deeper than 30"),
    "aliases": (laughs("x", "[%s]"), "expands to more than"),
    "merges": (laughs("{x: 1}", "{<<: [%s]}"), "expands to more than"),
    "aliases of long text": (f"a: &a {'x' * 20_000}\nb: [{'*a, ' * 99}]", "expands to more than"),
    "long expression": (with_expression("h + " * 6000 + "h"), "longer than 20000"),
    "brackets": (with_expression("(" * 5000 + "h" + ")" * 5000), "nest"),
    "signs": (with_expression("-" * 19_000 + "h"), "nests too deeply"),
    "chains in chains": (with_expression("(0 < " * 60 + "h" + " < 1)" * 60), "nests too deeply"),
    "tower of powers": (with_expression("9**9**9**9"), "too large"),
    "large product": (with_expression("h + -1e200 * 1e200"), "too large"),
    "long number": (with_expression("9" * 400), "too large"),
    "wide shift": (with_expression("shift(h, x, 1000000000)"), "cannot take"),
    "nested stencils": (
        "grid: {x: &a {cells: 8, extent: [0, 1], periodic: true}, y: *a, z: *a}\n"
        "fields: {c: {}}\ntime: {dt: 1, steps: 1}\n"
        f"tendencies:\n  c: {'laplacian(' * 12}c{', order=8)' * 12}",
        r"m\.yaml:5: .* over 20000",
    ),
    "escape beyond unicode": ('name: "\\UFFFFFFFF"', "not YAML"),
}


@pytest.mark.parametrize(("text", "words"), LIMITS.values(), ids=LIMITS)
def test_a_limit_is_named(text, words):
    with pytest.raises(halo.InputError, match=words):
        load(text)


def check(text):
    """The model is refused in halo's words, or else it can be shown, planned and saved."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        try:
            model = load(text)
        except halo.InputError as error:
            check_refused(error)
        else:
            check_accepted(model)


def check_refused(error):
    assert "m.yaml" in str(error)
    assert error.remedy
    assert not CONTROL.search(str(error))


def check_accepted(model):
    plan = command("plan", "m.yaml")
    assert plan.status in (0, 2)
    assert not CONTROL.search(repr(model) + plan.stdout + plan.stderr)
    assert all(len(name.encode()) < 250 for name in (model.name, *model.fields))
    sizes = [model.time.dt, *(axis.spacing for axis in model.grid.values())]
    sizes = np.abs([*sizes, *filter(None, model.parameters.values())]).astype(model.dtype)
    assert np.isfinite([sizes, 1 / sizes]).all()
    halo.save(model, "copy.yaml", overwrite=True)
    assert halo.load("copy.yaml") == model


CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
TOKENS = [*"+-*/(),=<>^.[]{}:#'\"\\ \n\t&!|%@", "**", "- ", ": ", "<<", "and", "not", "order"]
TOKENS += ["\x1b", "\\e", "\\ud800", "\u200b", "\u202e", "\N{MINUS SIGN}"]
NAMES = ["h", "u", "k", "x", "y", "t", "dx", "flux", "extra", "gauge", "lambda", "π"]
NUMBERS = ["0", "1", "2", "-1", "0.5", "064", "1e308", "e-200", "1e-320", "99999999999"]
soup = st.lists(st.sampled_from(TOKENS + NAMES + NUMBERS), max_size=12).map("".join)
expressions = st.recursive(
    st.sampled_from(NAMES + NUMBERS),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from(["+", "/", "**", "<", "or"]), inner)
        | st.builds(
            lambda name, arguments, more: f"{name}({', '.join(arguments + more)})",
            st.sampled_from(sorted(FUNCTIONS)),
            st.lists(inner, max_size=3),
            st.lists(inner.map("order={}".format), max_size=1),
        )
    ),
    max_leaves=6,
)
words = st.sampled_from([*NAMES, "low", "file", "cells", "expression", "dirichlet", "auto", ""])
any_text = st.text(st.characters(exclude_categories=()), max_size=4)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | words | soup | any_text,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=2),
    max_leaves=4,
)
DATA = yaml.safe_load(MODEL)
EXAMPLES = settings(max_examples=int(os.environ.get("HALO_FUZZ_EXAMPLES", "100")))


def places(data, path=()):
    keys = data if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ()
    return [each for key in keys for each in [(*path, key), *places(data[key], (*path, key))]]


def with_value(path, value):
    section = data = copy.deepcopy(DATA)
    for key in path[:-1]:
        section = section[key]
    section[path[-1]] = value
    return yaml.safe_dump(data, sort_keys=False)


@EXAMPLES
@given(st.text() | soup | expressions)
def test_any_text_parses_or_is_refused(text):
    with contextlib.suppress(halo.InputError):
        assert parse(text).text


@EXAMPLES
@given(st.binary() | st.text().map(str.encode) | soup)
def test_any_bytes_are_refused(content):
    with pytest.raises(halo.InputError, match=r"m\.yaml"):
        load(content)


@EXAMPLES
@given(st.integers(0, len(MODEL)), st.integers(0, 6), soup)
def test_any_slip_of_the_fingers_loads_or_is_refused(at, deleted, typed):
    check(MODEL[:at] + typed + MODEL[at + deleted :])


@EXAMPLES
@given(st.sampled_from([*places(DATA), ("inputs",), ("updates",)]), values)
def test_any_value_anywhere_loads_or_is_refused(path, value):
    check(with_value(path, value))


EXPRESSION_PLACES = [
    ("tendencies", "h"),
    ("define", "extra"),
    ("fields", "h", "initial"),
    ("fields", "h", "mask"),
    ("fields", "h", "boundary", "y", "low", "neumann"),
    ("output", "series", "level"),
]


@EXAMPLES
@given(st.sampled_from(EXPRESSION_PLACES), expressions)
def test_any_expression_anywhere_loads_or_is_refused(path, text):
    check(with_value(path, text))


def value_at(path):
    section = DATA
    for key in path:
        section = section[key]
    return section


NUMBER_PLACES = [path for path in places(DATA) if isinstance(value_at(path), int | float)]
TEXT_PLACES = [path for path in places(DATA) if isinstance(value_at(path), str)]
ODD_TEXTS = ["\x1b[2J", "\ud800", " # \x07\udc80", "\N{MINUS SIGN}1", "a" * 300]


@pytest.mark.parametrize("path", NUMBER_PLACES, ids=str)
def test_a_number_of_any_size_loads_or_is_refused(path):
    for number in (1e-320, 1e-200, 1e-40, 1e40, 1e200, -1.7e308):
        check(with_value(path, number))


@pytest.mark.parametrize("path", TEXT_PLACES, ids=str)
def test_odd_characters_in_any_text_load_or_are_refused(path):
    for odd in ODD_TEXTS:
        check(with_value(path, value_at(path) + odd))
