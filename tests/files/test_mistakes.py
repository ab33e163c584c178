"""Each mistake in a model gives status 2, with the file, the line, the text and the remedy."""

import os
from pathlib import Path

import pytest
from support.command import halo

GOOD = """\
grid:
  y: {cells: 4, extent: [0, 4]}
  x: {cells: 8, extent: [0, 8], periodic: true}
parameters:
  gravity: 9.81
fields:
  h: {initial: sin(x), boundary: {y: {neumann: 0}}}
  u: {at: u}
define:
  flux: avg(h, x) * u
tendencies:
  h: -diff(flux, x) + laplacian(h)
  u: -gravity * diff(h, x)
time: {dt: 0.1, steps: 2, scheme: rk3}
output: {every: 1}
"""
FLUX = "avg(h, x) * u"

# What is replaced, by what, the line to blame, and what the message must say.
MISTAKES = {
    "misspelt section": ("tendencies:", "tendancies:", 11, ["tendancies", "'tendencies'?"]),
    "misspelt key": ("periodic", "periodc", 3, ["periodc", "'periodic'?"]),
    "misspelt name": ("-gravity", "-gravty", 13, ["gravty", "^^^^^^", "'gravity'?"]),
    "misspelt function": ("laplacian", "laplacain", 12, ["laplacain", "'laplacian'?"]),
    "misspelt condition": ("neumann", "nuemann", 7, ["nuemann", "'neumann'?"]),
    "misspelt scheme": ("rk3", "RK3", 14, ["RK3", "'rk3'?"]),
    "misspelt field": ("  u: -grav", "  uu: -grav", 13, ["uu", "'u'?"]),
    "misspelt output": ("every: 1", "fields: [flx]", 15, ["flx", "'flux'?"]),
    "misspelt transport": ("output:", "run: {transport: serail}\noutput:", 15, ["'serial'?"]),
    "greek for a built-in": ("sin(x)", "sin(π*x)", 7, ["π", "'pi'?"]),
    "two locations": (FLUX, "h * u", 10, ["h * u", "cell centres", "faces in x", "avg(h, x)"]),
    "wrong location": ("diff(h, x)", "h", 13, ["faces in x", "avg("]),
    "caret": (FLUX, "u^2", 10, ["u^2", "**"]),
    "superscript": (FLUX, "u²", 10, ["u²", "**"]),
    "no product sign": (FLUX, "2u", 10, ["2u", "Write *"]),
    "times sign": (FLUX, "2 \N{MULTIPLICATION SIGN} u", 10, ["Write *"]),
    "number called": (FLUX, "2(u + 1)", 10, ["Write *"]),
    "module prefix": (FLUX, "np.sin(u)", 10, ["np.sin", "no prefix"]),
    "index": (FLUX, "u[1]", 10, ["u[1]", "shift("]),
    "conditional": (FLUX, "u if u > 0 else 0", 10, ["where("]),
    "open bracket": (FLUX, "avg(h, x * u", 10, ["Close the bracket"]),
    "split at a comma": ("sin(x)", "max(x, 1)", 7, ["max(x, 1)", "comma", "quotes"]),
    "split at two commas": ("sin(x)", "where(x, x, x)", 7, ["comma", "quotes"]),
    "decimal comma in braces": ("0.1", "0,1", 14, ["0,1", "with a point"]),
    "decimal comma": ("9.81", "9,81", 5, ["9,81", "with a point"]),
    "decimal comma in an expression": (FLUX, "0,5 * u", 10, ["with a point"]),
    "decimal comma in a list": ("[0, 4]", "[0, 4,5]", 2, ["2 items", "with a point"]),
    "units in a number": ("9.81", "9.81 m/s", 5, ["9.81 m/s", "units"]),
    "fortran exponent": ("9.81", "1d-3", 5, ["1d-3", "with e"]),
    "sexagesimal": ("9.81", "1:30", 5, ["1:30", "number"]),
    "name in a constant": ("[0, 8]", "[0, 2*L]", 3, ["2*L", "only numbers, pi"]),
    "repeated key": ("define:", "  u: {at: u}\ndefine:", 9, ["'u'", "line 8", "line 9"]),
    "repeated look-alike": ("  gravity:", "  \u00b5: 1\n  \u03bc: 2\n  gravity:", 6, ["line 5"]),
    "cycle": (FLUX, "a\n  a: b\n  b: flux", 10, ["flux -> a -> b -> flux"]),
    "missing condition": (", boundary: {y: {neumann: 0}}", "", 7, ["beyond the low side of y"]),
    "missing key": ("cells: 4, ", "", 2, ["grid.y.cells", "required"]),
    "half an extent": ("[0, 4]", "[4]", 2, ["[low, high]"]),
    "no cells": ("cells: 4", "cells: 0", 2, ["greater than 0"]),
    "a sliver of a step": ("steps: 2", "end: 0.25", 14, ["2.5 steps", "0.2 or 0.3"]),
    "name in use": ("gravity: 9.81", "gravity: 9.81\n  dx: 1", 6, ["dx", "Rename"]),
    "tab": ("  flux:", "\tflux:", 10, ["tabs"]),
    "no space in braces": ("cells: 4", "cells:4", 2, ["cells:4", "space after the colon"]),
    "no space": ("gravity: 9.81", "gravity:9.81\n  f: 1", 5, ["space after the colon"]),
    "open brace": ("{at: u}", "{at: u", 8, ["Close the bracket"]),
    "curly quotes": (FLUX, "\u201cu\u201d", 10, ["straight quotes"]),
    "unknown alias": ("{at: u}", "*wind", 8, ["wind", "&anchor"]),
    "grid beyond the memory": (
        "y: {cells: 4",
        "z: {cells: 1e6, extent: [0, 1], periodic: true}\n  y: {cells: 1e6",
        1,
        ["GiB", "fewer cells"],
    ),
}


@pytest.mark.parametrize(("old", "new", "line", "words"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_explained(old, new, line, words):
    assert GOOD.count(old) == 1
    Path("m.yaml").write_text(GOOD.replace(old, new), encoding="utf-8")
    result = halo("run", "m.yaml")
    assert (result.status, result.stdout, os.listdir()) == (2, "", ["m.yaml"])
    assert result.stderr.startswith(f"error: m.yaml:{line}: "), result.stderr
    assert [word for word in words if word not in result.stderr] == [], result.stderr


def test_the_model_without_a_mistake_is_accepted():
    Path("m.yaml").write_text(GOOD)
    assert halo("plan", "m.yaml").status == 0


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--set", "time.stepz=3"], "(overridden): time.stepz: unknown key"),
        (["--set", "parameters.gravty=3"], "'gravity'?"),
        (["--set", "time.steps"], "KEY=VALUE"),
        (["--blocks", "z=2"], "no axis 'z'"),
        (["--blocks", "two"], "y=2,x=3"),
        (["--blocks", "y=5"], "at most 4"),
        (["--backend", "nativ"], "'native'?"),
        (["--transport", "shardmap"], "'shard_map'?"),
        (["--overwrite", "--resume"], "Choose one"),
        (["--output", "m.yaml/out.zarr"], "cannot write"),
        (["--output", "s3://bucket/out.zarr"], "this machine's file system"),
        (["--set", 'output.path="a\\0"'], "U+0000"),
        (["--set", "tendencies.v" + ".a" * 5000 + "=1"], "deeper than 30"),
        (["--set", "time.steps=2e9"], "output.every: this would record 2,000,000,000 times"),
        (["--output", "m.yaml", "--overwrite"], "move it away"),
        (["--output", ".", "--overwrite"], "move it away"),
    ],
)
def test_a_wrong_option_is_explained(options, words):
    Path("m.yaml").write_text(GOOD)
    result = halo("run", "m.yaml", *options)
    assert (result.status, os.listdir(), Path("m.yaml").read_text()) == (2, ["m.yaml"], GOOD)
    assert words in result.stderr


@pytest.mark.parametrize(
    ("content", "words"),
    [(None, "No such file"), (b"", "not a model"), (b"- 1", "not a model"), (b"\x89PNG", "UTF-8")],
)
def test_a_file_that_is_no_model_is_explained(content, words):
    if content is not None:
        Path("m.yaml").write_bytes(content)
    result = halo("run", "m.yaml")
    assert result.status == 2
    assert "m.yaml" in result.stderr
    assert words in result.stderr
