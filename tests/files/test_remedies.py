"""Whoever does what an error's remedy says gets a model that loads."""

import re
from pathlib import Path

import numpy as np
import pytest
from support.command import halo as command

import halo

GOOD = """\
name: waves
grid:
  y: {cells: 4, extent: [0, 4]}
  x: {cells: 8, extent: [0, 8], periodic: true}
parameters:
  g: 9.81
points: {gauge: {x: 1, y: 2}}
fields:
  h: {initial: sin(x), units: m, boundary: {y: no_slip}}
  u: {at: u}
define:
  flux: avg(h, x) * u
tendencies:
  h: -diff(flux, x)
  u: -g * diff(h, x)
time: {dt: 60, steps: 2}
output: {every: 1}
"""
FLUX = "avg(h, x) * u"
FLOAT64 = "\ndtype: float64"

# The text that is replaced, the mistake, words of the remedy, and the result of following them.
REMEDIES = [
    ("[0, 8]", "[0, 2*g]", "only numbers, pi and", "[0, 2*9.81]"),
    ("[0, 8]", "[0, g]", "only numbers, pi and", "[0, 9.81]"),
    ("[0, 8]", "[0, 1/0]", "with a finite value", "[0, 1/0.1]"),
    ("[0, 8]", "[0, 2pi]", "Write * for a product", "[0, 2*pi]"),
    ("[0, 8]", "[0, 8km]", "Convert it to the units of the rest", "[0, 8000]"),
    ("[0, 8]", "[8, 0]", "low less than high", "[0, 8]"),
    ("[0, 8]", "[8]", "Write [low, high]", "[0, 8]"),
    ("[0, 8]", "[0, 1e-200]", "nearer to 1", "[0, 1]"),
    ("[0, 8]", "[1e17, 1.0000000000000002e17]", "nearer origin", "[0, 16]"),
    ("dt: 60", "dt: 1 min", "time: {units: s}", "dt: 1 min, units: s"),
    ("every: 1", "every: 1d", "counts steps: divide the duration", "every: 1440"),
    ("every: 1", "every: 0.5", "counts steps: divide the duration", "every: 720"),
    ("steps: 2", "steps: 6 h", "counts steps: divide the duration", "steps: 360"),
    ("steps: 2", "steps: 2, end: 120", "exactly one of steps and end", "end: 120"),
    ("steps: 2", "end: 100", "End at 60 or 120", "end: 120"),
    ("steps: 2", "end: -60", "End after the start", "end: 60"),
    ("cells: 4", "cells: 9/2", "valid integer", "cells: 8/2"),
    ("cells: 4", "cells:4", "space after the colon", "cells: 4"),
    ("9.81", "9,81", "with a point", "9.81"),
    ("9.81", "1d-3", "exponent with e", "1e-3"),
    ("9.81", "2000-1-1", "put spaces around each minus", "2000 - 1 - 1"),
    ("9.81", "true", "true is 1", "1"),
    ("9.81", "!!float 1", "Remove it", "1"),
    ("9.81", "1e39", "Set `dtype: float64`", f"1e39{FLOAT64}"),
    ("9.81", "9.81\n  2g: 1", "start with a letter", "9.81\n  g2: 1"),
    ("9.81", "9.81\n  dx: 1", "Rename it", "9.81\n  width: 1"),
    ("9.81", "9.81\n  g: 1", "Keep one", "1"),
    ("waves", r'"C:\data"', "single quotes", r"'C:\data'"),
    ("waves", r'"a\bc"', "single quotes", r"'a\bc'"),
    ("waves", "w" * 300, "at most 200 bytes", "w" * 200),
    ("waves", "waves: a test", "quote a value that holds `: `", '"waves: a test"'),
    ("waves", "*waves", "quotes around a value that starts with *", '"*waves"'),
    ("units: m", "units: m[2]", "put quotes around a value", 'units: "m[2]"'),
    ("sin(x)", "max(x, 1)", "put quotes around the expression", '"max(x, 1)"'),
    ("at: u", "at: [1]", "should be a name", "at: [x]"),
    ("at: u", "at: w", "such as [x]", "at: [x]"),
    ("no_slip", "dirichlet", "{dirichlet: ...}", "{dirichlet: 0}"),
    (
        "no_slip",
        "robin",
        "{robin: {a: ..., b: ..., value: ...}}",
        "{robin: {a: 1, b: 1, value: 1}}",
    ),
    ("no_slip", "{no_slip: 0}", "Write just no_slip", "no_slip"),
    ("y: no_slip", "x: periodic", "Remove it, and set `periodic: true`", ""),
    ("  flux:", "\tflux:", "Indent with spaces", "  flux:"),
    (
        "define:",
        "inputs: {w: w.npy}\ndefine:",
        "{file: PATH",
        "inputs: {w: {file: w.npy}}\ndefine:",
    ),
    (FLUX, "u^2", "Write **", "u**2"),
    (FLUX, "2u", "Write *", "2*u"),
    (FLUX, "u[1]", "shift(a, x, 1)", "shift(u, x, 1)"),
    (FLUX, "np.sin(u)", "no prefix", "sin(u)"),
    (FLUX, "u if u > 0 else 0", "where(condition, a, b)", "where(u > 0, u, 0)"),
    (FLUX, "u > 0 && u < 1", "Write and, or, not", "u > 0 and u < 1"),
    (FLUX, "flux = u", "only the right-hand side", "u"),
    (FLUX, "\u201cu\u201d", "straight quotes", '"u"'),
    (FLUX, "u * (2e308 > 1)", "below 1e308", "u * (9.9e307 > 1)"),
    (
        FLUX,
        "u + " * 1500 + "u",
        "Name some of its parts under `define`",
        f"{'part + ' * 29}part\n  part: {'u + ' * 49}u",
    ),
]


def load(text):
    Path("m.yaml").write_text(text, encoding="utf-8")
    return halo.load("m.yaml")


def remedy_for(text):
    with pytest.raises(halo.InputError, match=r"^m\.yaml:\d+: ") as refusal:
        load(text)
    return refusal.value.remedy


@pytest.mark.parametrize(
    ("old", "mistake", "words", "mended"), REMEDIES, ids=lambda text: text[:20]
)
def test_a_remedy_works(old, mistake, words, mended):
    assert GOOD.count(old) == 1
    np.save("w.npy", np.ones(8))
    assert words in remedy_for(GOOD.replace(old, mistake))
    assert list(load(GOOD.replace(old, mended)).fields) == ["h", "u"]


def test_the_ends_that_a_remedy_offers_are_accepted():
    text = GOOD.replace("dt: 60, steps: 2", f"dt: {1 / 3000}, start: 1e6, end: END")
    ends = re.match(r"End at (\S+) or (\S+),", remedy_for(text.replace("END", "1000000.0005")))
    assert [load(text.replace("END", end)).time.end > 1e6 for end in ends.groups()] == [True, True]


def test_the_coordinates_that_a_remedy_offers_are_accepted():
    text = GOOD.replace("[0, 4]", "[5400000.123456781, 5400001.123456789]")
    limits = re.match(r"Keep it from (\S+) to (\S+)\.$", remedy_for(text))
    model = load(text.replace("y: 2", f"y: [{limits[1]}, {limits[2]}]"))
    assert model.points["gauge"]["y"] == model.grid["y"].extent


@pytest.mark.parametrize(
    ("mistake", "words", "mended"),
    [
        ("--set time.steps", "as in time.steps=100", "--set time.steps=100"),
        ("--set output.every=1d", "counts steps", "--set output.every=1440"),
        ("--set grid.x.extent.1=9", "extent as a whole", "--set grid.x.extent=[0,9]"),
        ("--set parameters.G=1", "Did you mean 'g'?", "--set parameters.g=1"),
        ("--blocks 2x3", "as in y=2,x=3", "--blocks y=2,x=3"),
    ],
)
def test_a_remedy_for_an_option_works(mistake, words, mended):
    Path("m.yaml").write_text(GOOD)
    refusal = command("plan", "m.yaml", *mistake.split())
    assert (refusal.status, words in refusal.stderr) == (2, True), refusal.stderr
    assert command("plan", "m.yaml", *mended.split()).status == 0
