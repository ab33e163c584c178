"""A model means the same however it was typed or saved."""

from pathlib import Path

import numpy as np
import pytest

import halo
from halo.cli.options import load_model
from halo.declare.outline import differing_keys, outline
from halo.syntax.parser import parse

CLEAN = """\
# Température
grid:
  x: {cells: 64, extent: [-2.0, 900000.0], periodic: true}
parameters:
  rate: -0.001
fields:
  a: {initial: x, units: m}
  b: {initial: x, units: m}
tendencies:
  a: rate * a
time: {dt: 0.5, steps: 1000}
"""
ALIKE = "  a: {initial: x, units: m}\n  b: {initial: x, units: m}"

HABITS = {
    "exponents": CLEAN.replace("-0.001", "-1e-3").replace("900000.0", "900E3").encode(),
    "exponent for a count": CLEAN.replace("1000", "1e3").encode(),
    "leading zero": CLEAN.replace("64", "064").encode(),
    "underscores": CLEAN.replace("900000.0", "900_000").encode(),
    "bare point and plus": CLEAN.replace("0.5", "+.5").encode(),
    "quoted number": CLEAN.replace("0.5", '"0.5"').encode(),
    "yes": CLEAN.replace("true", "yes").encode(),
    "capitals": CLEAN.replace("true", "TRUE").encode(),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "no last newline": CLEAN.rstrip().encode(),
    "dos end of file": CLEAN.encode() + b"\x1a",
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "utf-16, big end": CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "no-break spaces": CLEAN.replace(" ", "\N{NO-BREAK SPACE}").encode(),
    "zero-width space": CLEAN.replace("rate:", "rate\N{ZERO WIDTH SPACE}:").encode(),
    "unicode minus": CLEAN.replace("-", "\N{MINUS SIGN}").encode(),
    "en dash": CLEAN.replace("-", "\N{EN DASH}").encode(),
    "tabs after the indent": CLEAN.replace(": ", ":\t").replace("\n", "\t\n\t\n").encode(),
    "document marks": f"---\n{CLEAN}...\n".encode(),
    "folded expression": CLEAN.replace("rate * a", ">\n    rate\n    * a").encode(),
    "alias": CLEAN.replace(ALIKE, "  a: &f {initial: x, units: m}\n  b: *f").encode(),
    "merge": CLEAN.replace(ALIKE, "  a: &f {initial: x, units: m}\n  b: {<<: *f}").encode(),
    "own key over a merge": CLEAN.replace("b: {", "b: {<<: {units: s}, ").encode(),
    "empty sections": f"{CLEAN}define:\noutput:\n".encode(),
}


def loaded(content):
    Path("m.yaml").write_bytes(content)
    return halo.load("m.yaml")


@pytest.mark.parametrize("content", HABITS.values(), ids=HABITS)
def test_a_habit_changes_nothing(content):
    assert content != CLEAN.encode()
    model = loaded(content)
    assert model.grid["x"] == halo.Axis(64, (-2, 9e5), periodic=True)
    assert (model.parameters, model.time) == ({"rate": -0.001}, halo.Time(0.5, 1000))
    assert differing_keys(outline(model), outline(loaded(CLEAN.encode()))) == []


def test_a_legacy_encoding_is_named():
    with pytest.raises(halo.InputError, match=r"m\.yaml:1: .*\n.*Save the file as UTF-8"):
        loaded(CLEAN.encode("cp1252"))


def test_a_name_that_looks_like_a_number_stays_as_typed():
    assert loaded(f"name: 007\n{CLEAN}".encode()).name == "007"


@pytest.mark.parametrize("quoting", ["{}", "'{}'", '"{}"', "&file {}", '&file "{}"'])
@pytest.mark.parametrize("name", ["a\u2212b.npy", "a\u202fb.npy", "a\u200bb.npy"])
def test_a_file_name_keeps_its_look_alikes(name, quoting):
    np.save(name, np.zeros(64))
    text = CLEAN.replace(
        "b: {initial: x", f"b:\u200b {{initial: {{file:\u00a0{quoting.format(name)}}}"
    )
    assert loaded(text.encode()).fields["b"].initial.file == name


def test_quoted_labels_keep_their_look_alikes_and_numbers_do_not():
    text = CLEAN.replace("-0.001", '"\u22120.001"').replace("units: m", "units: s\u22121")
    model = loaded(f'name: "\\"a\u2212b\\""\n{text}'.encode())
    assert (model.name, model.fields["a"].units) == ('"a\u2212b"', "s-1")
    assert model.parameters == {"rate": -0.001}


def test_an_override_is_read_as_the_file_is():
    np.save("a\u2212b.npy", np.zeros(64))
    Path("m.yaml").write_text(CLEAN.replace("rate", "\N{MICRO SIGN}"), encoding="utf-8")
    settings = ["name=007", "parameters.\N{MICRO SIGN}=2", "inputs.d.file=a\u2212b.npy"]
    model = load_model("m.yaml", settings)
    assert (model.name, model.parameters) == ("007", {"\N{GREEK SMALL LETTER MU}": 2})
    assert model.inputs["d"].file == "a\u2212b.npy"


@pytest.mark.parametrize("style", [">", ">-", "|"])
def test_a_comment_in_an_expression_ends_with_its_line(style):
    text = CLEAN.replace("rate * a", f"{style}\n    rate * a  # decay\n    + 1  # a source")
    assert parse(loaded(text.encode()).tendencies["a"]).text == "rate * a + 1"


def test_odd_names_work_from_the_file_to_the_output():
    model = loaded(
        """
        grid: {θ: {cells: 2, extent: [0, 2]}}
        parameters: {no: 1, on: 10, lambda: 100, \N{MICRO SIGN}: 1000, int: 064, null: 0}
        fields: {η: {initial: θ}, off: {}, in: {}}
        tendencies:
          η: no + on + lambda + \N{GREEK SMALL LETTER MU} + null
          off: int + 010 \N{MINUS SIGN} 1e-01
          in: η
        time: {dt: 1, steps: 1, scheme: euler}
        """.encode()
    )
    simulation = halo.Simulation(model, transport="serial")
    for path in ("odd.zarr", "odd.nc"):
        last = simulation.run(path, progress=False).isel(time=-1)
        np.testing.assert_allclose(last["η"], [1111.5, 1112.5])
        np.testing.assert_allclose(last["off"], [73.9, 73.9])
        np.testing.assert_array_equal(last["in"], last["θ"])


@pytest.mark.parametrize(
    ("text", "value"),
    [("007", 7), ("00", 0), ("100", 100), ("1.007", 1.007), ("01.5", 1.5), ("1e+007", 1e7)],
)
def test_leading_zeros_in_an_expression_are_decimal(text, value):
    assert parse(text).number == value
