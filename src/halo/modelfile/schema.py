"""The model file's JSON Schema, which pydantic derives from the declarations."""

from __future__ import annotations

from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from ..declare.model import ModelDeclaration
from ..syntax.pointwise import FUNCTION_PRIMITIVES

_WORDS = "|".join(["pi", "and", "or", "not", *FUNCTION_PRIMITIVES])
_CONSTANT = rf"^([-+*/%<>=!(),.0-9eE_\s]|{_WORDS})+$"


def model_schema() -> JsonSchemaValue:
    schema = TypeAdapter(ModelDeclaration).json_schema(schema_generator=_SchemaWithShortForms)
    return schema | {
        "$schema": _SchemaWithShortForms.schema_dialect,
        "title": "halo model",
        "description": "A grid, fields and their equations.",
    }


class _SchemaWithShortForms(GenerateJsonSchema):
    """Allows the short forms of a file: constant expressions for numbers, and empty sections."""

    def float_schema(self, schema: Any) -> JsonSchemaValue:
        return _or_its_text(super().float_schema(schema))

    def int_schema(self, schema: Any) -> JsonSchemaValue:
        return _or_its_text(super().int_schema(schema))

    def dict_schema(self, schema: Any) -> JsonSchemaValue:
        return _or_nothing(super().dict_schema(schema))

    def dataclass_schema(self, schema: Any) -> JsonSchemaValue:
        keys = super().dataclass_schema(schema) | {"additionalProperties": False}
        return keys if "required" in keys else _or_nothing(keys)

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False  # it would only repeat the key


def _or_its_text(number: JsonSchemaValue) -> JsonSchemaValue:
    """Such text is 2*pi, and also 1e-3, which a YAML 1.1 library does not take for a number."""
    return number | {"type": [number["type"], "string"], "pattern": _CONSTANT}


def _or_nothing(mapping: JsonSchemaValue) -> JsonSchemaValue:
    """A key with nothing after it, such as `c:`, stands for an empty mapping."""
    return mapping | {"type": ["object", "null"]}
