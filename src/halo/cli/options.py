"""The arguments that the commands share, and how their text is read."""

from __future__ import annotations

import re
from typing import Annotated, Any

import typer

from ..backends.registry import backend_names
from ..declare.settings import check_blocks
from ..errors import InputError, under
from ..model import Model
from ..modelfile.loading import key_path, load
from ..modelfile.yaml_reader import read_yaml
from ..parallel.decomposition import BlockRequest
from ..parallel.resources import usable_cores

ModelFile = Annotated[str, typer.Argument(metavar="MODEL", help="The model's YAML file.")]
Blocks = Annotated[
    str | None,
    typer.Option(
        metavar="SPLIT", help="How to split the grid: auto, a number of blocks, or as in y=2,x=3."
    ),
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override the file, as in time.steps=100."),
]
BackendName = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help=f"One of {', '.join(backend_names())}. Replaces run.backend."
    ),
]
TransportName = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="auto, serial, shard_map or mpi4jax. Replaces run.transport."
    ),
]


def cores() -> range:
    """The numbers of blocks that suit this host, for when the user asks for none."""
    return range(1, usable_cores() + 1)


def load_model(file: str, settings: list[str] | None) -> Model:
    overrides: dict[str, Any] = {}
    for setting in settings or []:
        key, equals, value = setting.partition("=")
        if not equals or not key.strip():
            raise InputError(
                f"cannot read --set {setting}", "Write KEY=VALUE, as in time.steps=100."
            )
        overrides[key.strip()] = read_yaml(value, f"--set {key}", key_path(key.strip()))[0]
    return load(file, overrides)


def parse_blocks(text: str | None) -> BlockRequest | None:
    if text is None:
        return None
    pairs = [re.fullmatch(r"\s*(\w+)\s*=\s*([0-9]{1,10})\s*", part) for part in text.split(",")]
    by_axis = {pair[1]: int(pair[2]) for pair in pairs if pair}
    with under("--blocks"):
        if text == "auto":
            return "auto"
        if re.fullmatch(r"\s*[0-9]{1,10}\s*", text):
            return check_blocks(int(text))
        if len(by_axis) == len(pairs):
            return check_blocks(by_axis)
        raise InputError(
            f"cannot read '{text}'",
            "Give auto, a number, such as 4, or each axis once, as in y=2,x=3.",
        )
