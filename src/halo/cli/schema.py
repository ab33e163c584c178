"""`halo schema`"""

from __future__ import annotations

import json


def schema() -> None:
    """Print the model file's JSON Schema, for editors."""
    from ..modelfile.schema import model_schema

    print(json.dumps(model_schema(), indent=2))
