"""The JSON Schema accepts what halo accepts, and marks what halo would refuse."""

import dataclasses
import json
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import yaml
from support import EXAMPLES
from support.command import halo as command

import halo
from halo.boundary.registry import CONDITIONS

SHORT_FORMS = """\
name: 7
grid:
  y: {cells: 4, extent: [0, 900e3], units: 1}
  x: {cells: 1e1, extent: [-1e0, 1_000], periodic: true}
parameters: {k: 1e-3}
points: {gauge: {x: [0.5, 6e-1], y: 1e0}}
inputs: {depth: {file: depth.npy, dims: [y]}}
fields:
  c:
  h: {initial: 1, mask: 1, boundary: {south: {neumann: 0}, north: {robin: {a: 1, b: k}}}}
  u: {at: [x], boundary: {y: {low: free_slip, high: {dirichlet: t}}}}
  v: {at: v, initial: {file: v.npy}, boundary: {y: no_slip}}
define:
  one: 1
  flux: {expression: "diff(h, y)", boundary: {y: {dirichlet: 0}}}
tendencies: {h: 0}
updates:
time: {dt: 1e-3, steps: 2e3, scheme: ab2}
output: {every: 1e3, fields: [h], series: {level: "sample(h, gauge)"}}
checkpoint:
run: {blocks: {x: 2}, backend: xla, steps_per_exchange: auto}
"""


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(command("schema").stdout)
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


def load(text):
    np.save("depth.npy", np.ones(4))
    np.save("v.npy", np.ones((5, 10)))
    Path("m.yaml").write_text(text)
    return halo.load("m.yaml")


def test_the_examples_are_accepted(validator):
    for file in EXAMPLES.glob("*.yaml"):
        validator.validate(yaml.safe_load(file.read_text(encoding="utf-8")))


@pytest.mark.parametrize(
    "change",
    [
        ("", ""),
        ("steps: 2e3", "end: 1e0"),
        ("tendencies: {h: 0}\nupdates:", "tendencies:\nupdates: [{h: 0}, {c: h}]"),
        ("{x: 2}", "2"),
        ("exchange: auto", "exchange: 1"),
    ],
)
def test_the_short_forms_are_accepted_by_both(validator, change):
    text = SHORT_FORMS.replace(*change)
    assert load(text).time.dt == 0.001
    validator.validate(yaml.safe_load(text))


SLIPS = [
    ("tendencies", "tendancies"),
    ("ab2", "ab9"),
    ("xla", "cuda"),
    ("cells: 4", "cells: x"),
    ("cells: 4", "cells: 0"),
    ("cells: 4", "cells: 4.5"),
    ("cells: 4, ", ""),
    ("[0, 900e3]", "[0]"),
    ("periodic", "periodc"),
    ("k: 1e-3", "k: 1 m"),
    ("6e-1", "far"),
    ("mask", "masc"),
    ("neumann", "newman"),
    ("no_slip", "noslip"),
    ("no_slip", "dirichlet"),
    ("high:", "hihg:"),
    ("a: 1, ", ""),
    ("{neumann: 0}", "{neumann: 0, dirichlet: 0}"),
    ("file: depth.npy, ", ""),
    ("file: v.npy", "fiel: v.npy"),
    ("expression", "expr"),
    ("steps: 2e3", "steps: 2, end: 1"),
    ("steps: 2e3, ", ""),
    ("exchange: auto", "exchange: often"),
    ("{x: 2}", "two"),
]


@pytest.mark.parametrize(("right", "wrong"), SLIPS)
def test_a_slip_is_marked_by_both(validator, right, wrong):
    text = SHORT_FORMS.replace(right, wrong)
    assert not validator.is_valid(yaml.safe_load(text))
    with pytest.raises(halo.InputError):
        load(text)


@pytest.mark.parametrize("kind", CONDITIONS)
def test_every_registered_condition_is_accepted(validator, kind):
    values = {field.name: 1 for field in dataclasses.fields(kind)}
    written = {kind.keyword: values if len(values) > 1 else 1} if values else kind.keyword
    validator.validate(yaml.safe_load(SHORT_FORMS.replace("no_slip", json.dumps(written))))


def test_every_key_is_described(validator):
    kinds = ["Axis", "Field", "Definition", "Data", "Time", "Output", "Checkpoint", "Run"]
    for section in (validator.schema, *(validator.schema["$defs"][kind] for kind in kinds)):
        keys = section["properties"]
        assert [key for key in keys if not keys[key].get("description")] == []
