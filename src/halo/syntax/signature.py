"""The keys of `define`: a name, or a function's name and arguments, as in advect(c, axis)."""

from __future__ import annotations

from typing import NamedTuple

from ..errors import InputError
from .parser import parse


class Signature(NamedTuple):
    name: str
    arguments: tuple[str, ...]


def is_signature(key: str) -> bool:
    return "(" in key


def read_signature(key: str) -> Signature:
    if key.count("(") > key.count(")"):
        raise InputError(
            f"'{key}' lacks its closing bracket",
            "Close it. Inside braces, put quotes around a key that holds a comma.",
        )
    remedy = "Write a name, and then a name for each argument, as in advect(c, axis)."
    call = parse(key)
    if call.arguments is None or not call.text.partition("(")[0].strip().isidentifier():
        raise call.error("this is neither a name nor a function", remedy)
    if call.keywords:
        raise call.keywords[0][1].error("an argument cannot have a default value", remedy)
    names: list[str] = []
    for argument in call.arguments:
        if not argument.is_name:
            raise argument.error(f"{argument.text} cannot be an argument's name", remedy)
        if argument.name in names:
            raise argument.error(f"two arguments are called {argument.name}", "Rename one.")
        names.append(argument.name)
    return Signature(call.name, tuple(names))


def defined_name(key: str) -> str:
    """The name that a key of `define` declares."""
    return read_signature(key).name if is_signature(key) else key
