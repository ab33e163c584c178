"""`halo plan`"""

from __future__ import annotations

import json
from typing import Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.table import Table

from ..model.placing import split_model
from ..model.summary import summarise
from .options import Blocks, ModelFile, Settings, cores, load_model, parse_blocks


def plan(
    model_file: ModelFile,
    blocks: Blocks = None,
    settings: Settings = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not tables.")] = False,
) -> None:
    """Show the blocks, halo widths, messages and bytes of a step. Needs no devices."""
    model = load_model(model_file, settings)
    summary = summarise(model, split_model(model, parse_blocks(blocks), cores))
    if as_json:
        print(json.dumps(summary, indent=2))
    else:
        _print_tables(summary)


def _print_tables(summary: dict[str, Any]) -> None:
    console = Console(markup=False, highlight=False)
    axes = list(summary["blocks"])

    blocks = _table("axis", "blocks", "cells per block", "stored")
    for axis, stored in zip(axes, summary["block_shape"], strict=True):
        cells = " to ".join(map(str, sorted(set(summary["block_cells"][axis]))))
        blocks.add_row(axis, str(summary["blocks"][axis]), cells, str(stored))

    widths = _table("field", *(f"width in {axis} (low, high)" for axis in axes), "corners")
    for name, along in summary["widths"].items():
        widths.add_row(
            f"{name} (once)" if name in summary["exchanged_once"] else name,
            *(f"{low}, {high}" for low, high in along.values()),
            "yes" if name in summary["corners"] else "no",
        )

    messages = _table("exchange", "axis", "fills", "fields", "bytes", "senders")
    for each in summary["messages"]:
        messages.add_row(
            str(each["exchange"]),
            each["axis"],
            f"{each['fills']} ghosts",
            ", ".join(each["fields"]),
            f"{each['bytes']:,}",
            str(each["senders"]),
        )

    console.print(summary["model"], blocks, widths)
    if summary["messages"]:
        console.print(messages)
    console.print(
        f"Per step: {_count(summary['exchanges_per_step'], 'exchange')}. The busiest block sends "
        f"{_count(summary['messages_per_step'], 'message')}, "
        f"{_count(summary['bytes_per_step'], 'byte')}.\n"
        f"All blocks together send {_count(summary['total_messages_per_step'], 'message')}, "
        f"{_count(summary['total_bytes_per_step'], 'byte')}."
    )


def _table(*headers: str) -> Table:
    return Table(*headers, box=box.SIMPLE_HEAD)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
