"""The back ends. A new one is added to this list, and nowhere else."""

from __future__ import annotations

from ..errors import InputError, suggest
from .backend import Backend
from .native.backend import Native
from .xla.backend import Xla

NATIVE, XLA = Native(), Xla()

BACKENDS: list[Backend] = [NATIVE, XLA]
"""In order of preference: `auto` takes the first that can run."""


def backend_names() -> list[str]:
    return ["auto", *(backend.name for backend in BACKENDS)]


def check_backend_name(name: str) -> str:
    if name not in backend_names():
        raise InputError(f"unknown back end '{name}'", suggest(str(name), backend_names()))
    return name
