"""The model file's JSON Schema. It has the file's short forms, which the classes lack."""

from __future__ import annotations

from typing import Any

Schema = dict[str, Any]

# halo reads 1e-3 and 900e3 as numbers, though a YAML 1.1 library takes them for text.
_NUMBER = {"type": ["number", "string"], "pattern": r"^[-+]?(\d[\d_]*\.?\d*|\.\d+)([eE][-+]?\d+)?$"}
_COUNT = {"type": ["integer", "string"], "minimum": 1, "pattern": r"^\d[\d_.]*([eE]\+?\d+)?$"}
_TEXT = _EXPRESSION = {"type": ["string", "number"]}
_NAMES = {"type": "array", "items": {"type": "string"}}


def _about(description: str, schema: Schema) -> Schema:
    return {"description": description, **schema}


def _keys(*required: str, **properties: Schema) -> Schema:
    return {
        "type": "object" if required else ["object", "null"],
        "properties": properties,
        "additionalProperties": False,
        **({"required": list(required)} if required else {}),
    }


def _named(each: Schema) -> Schema:
    return {"type": ["object", "null"], "additionalProperties": each}


def _either(*forms: Schema) -> Schema:
    return {"anyOf": list(forms)}


def _one_of(*words: str) -> Schema:
    return {"enum": list(words)}


_DATA = _keys(
    "file",
    file=_about("A NetCDF, Zarr or .npy file, relative to the model file.", _TEXT),
    variable=_about("The variable to read from it.", _TEXT),
    dims=_about("Names for its dimensions, in the file's order.", _NAMES),
)
_CONDITION = {"$ref": "#/$defs/condition"}
_CONDITIONS = _either(
    _one_of("free_slip", "no_slip"),
    _keys("dirichlet", dirichlet=_about("The value on the wall.", _EXPRESSION)),
    _keys("neumann", neumann=_about("The derivative along the outward normal.", _EXPRESSION)),
    _keys(
        "robin",
        robin=_about(
            "a f + b df/dn = value.",
            _keys("a", "b", a=_EXPRESSION, b=_EXPRESSION, value=_EXPRESSION),
        ),
    ),
)
_BOUNDARY = _about(
    "A condition for each bounded axis, or for west, east, south, north, bottom or top.",
    _named(_either(_CONDITION, _keys(low=_CONDITION, high=_CONDITION))),
)
_AXIS = _keys(
    "cells",
    "extent",
    cells=_about("How many equal cells.", _COUNT),
    extent=_about("[low, high]", {"type": "array", "items": _NUMBER, "minItems": 2, "maxItems": 2}),
    periodic=_about("Whether the axis wraps round. If not, it has walls.", {"type": "boolean"}),
    units=_TEXT,
)
_FIELD = _keys(
    at=_about(
        "h, center, u, v, w or q, or the axes along which the field sits on faces.",
        {**_NAMES, "type": ["string", "array"], "examples": ["h", "u", "v", "w", "q"]},
    ),
    initial=_about("An expression, or data from a file.", _either(_EXPRESSION, _DATA)),
    boundary=_BOUNDARY,
    mask=_about("Where this is false, the field is held at zero.", _EXPRESSION),
    units=_TEXT,
)
_DEFINITION = _either(_EXPRESSION, _keys("expression", expression=_EXPRESSION, boundary=_BOUNDARY))
_TIME = _keys(
    "dt",
    dt=_about("The time step.", _NUMBER),
    steps=_about("How many steps to take. Give this or end.", {**_COUNT, "minimum": 0}),
    end=_about("The time to stop at, a whole number of steps after the start.", _NUMBER),
    start=_about("The time at step 0.", _NUMBER),
    scheme=_about("How tendencies are stepped.", _one_of("euler", "ab2", "ab3", "rk3", "rk4")),
    epsilon=_about("ab2 weighs by 1.5 + epsilon and -(0.5 + epsilon).", _NUMBER),
    units=_TEXT,
) | {"oneOf": [{"required": ["steps"]}, {"required": ["end"]}]}
_OUTPUT = _keys(
    path=_about("A Zarr store, or a NetCDF file if it ends in .nc.", _TEXT),
    every=_about("Steps between records. Default: only the first and the last.", _COUNT),
    fields=_about("The fields and definitions to record. Default: all fields.", _NAMES),
    series=_about("Expressions to record at every step.", _named(_EXPRESSION)),
)
_RUN = _keys(
    transport={"type": "string", "examples": ["auto", "serial", "shard_map", "mpi4jax"]},
    blocks=_about("A number of blocks, or one for each axis.", _either(_COUNT, _named(_COUNT))),
    backend=_one_of("auto", "native", "xla"),
    steps_per_exchange=_about(
        "Trades wider halos for fewer messages.", _either(_one_of("auto"), _COUNT)
    ),
)


def model_schema() -> Schema:
    axes = {**_named(_AXIS), "type": "object", "minProperties": 1, "maxProperties": 3}
    places = _named(_either(_NUMBER, {"type": "array", "items": _NUMBER}))
    model = _keys(
        "grid",
        "fields",
        "time",
        name=_about("Default: the file's stem.", _TEXT),
        dtype=_one_of("float32", "float64"),
        grid=_about("One to three axes, in the order of the arrays' dimensions.", axes),
        parameters=_about("Numbers that can change without a compilation.", _named(_NUMBER)),
        fields=_about("The quantities on the grid.", {**_named(_FIELD), "minProperties": 1}),
        inputs=_about("Data along axes, a point set or time.", _named(_DATA)),
        points=_about("Sources and receivers, by their coordinates.", _named(places)),
        define=_about("Named expressions, in any order.", _named(_DEFINITION)),
        tendencies=_about("Each field's rate of change.", _named(_EXPRESSION)),
        updates=_about(
            "Instead of tendencies: new values. Later items see the result of earlier ones.",
            {"type": "array", "items": _named(_EXPRESSION)},
        ),
        time=_TIME,
        output=_OUTPUT,
        checkpoint=_keys(every=_about("Steps between checkpoints.", _COUNT)),
        run=_about("How to compute, never what.", _RUN),
    )
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "halo model",
        **model,
        "$defs": {"condition": _CONDITIONS},
    }
