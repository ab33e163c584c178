"""`halo plan`"""

from __future__ import annotations

import json
from typing import Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.table import Table

from ..backends.choice import planned_backend
from ..model import program_of
from ..schedule.schedule import make_schedule
from ..schedule.split import split_in_process
from ..schedule.summary import summarise
from .options import BackendName, Blocks, ModelFile, Settings, cores, load_model, parse_blocks

_TOTALS = ("messages", "bytes", "total_messages", "total_bytes")


def plan(
    model_file: ModelFile,
    blocks: Blocks = None,
    backend: BackendName = None,
    settings: Settings = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not tables.")] = False,
) -> None:
    """Show the blocks, spacings, halo widths, solves and messages of a step. Needs no devices."""
    model = load_model(model_file, settings)
    split = split_in_process(model, parse_blocks(blocks), cores, backend)
    chosen = planned_backend(backend or model.run.backend)
    summary = summarise(make_schedule(program_of(model), split, chosen))
    if as_json:
        print(json.dumps(summary, indent=2))
    else:
        _print_tables(summary)


def _print_tables(summary: dict[str, Any]) -> None:
    console = Console(markup=False, highlight=False)
    axes = list(summary["blocks"])

    blocks = _table("axis", "blocks", "cells per block", "stored", "smallest spacing")
    for axis, stored in zip(axes, summary["block_shape"], strict=True):
        cells = " to ".join(map(str, sorted(set(summary["block_cells"][axis]))))
        spacing = f"{summary['smallest_spacing'][axis]:.6g}"
        blocks.add_row(axis, str(summary["blocks"][axis]), cells, str(stored), spacing)

    widths = _table("field", *(f"width in {axis} (low, high)" for axis in axes), "corners")
    for name, along in summary["widths"].items():
        widths.add_row(
            f"{name} (once)" if name in summary["exchanged_once"] else name,
            *(", ".join(map(str, along.get(axis, ["no axis"]))) for axis in axes),
            "yes" if name in summary["corners"] else "no",
        )

    console.print(f"{summary['model']}, on the {summary['backend']} back end", blocks, widths)
    if summary["solves"]:
        _print_solves(console, summary["solves"])
    if split := summary["split_line_axes"]:
        along = " and ".join(split)
        console.print(f"The counts below leave out what cumint, edge and sums along {along} send.")
    for each in summary["repeats"]:
        console.print(
            f"The repeat of {', '.join(each['fields'])} takes {each['turns_per_exchange']} of its "
            f"{each['turns']} turns on one exchange."
        )
    step = {key: summary[f"{key}_per_step"] for key in _TOTALS}
    heading = f"Per step: {_count(summary['exchanges_per_step'], 'exchange')}."
    _print_traffic(console, heading, {"list": summary["messages"], **step})
    if (deep := summary["deep_exchange"]) and deep["list"]:
        steps = summary["steps_per_exchange"]
        heading = f"With steps_per_exchange {steps}, one deeper exchange serves {steps} steps:"
        console.print(f"\n{heading}")
        _print_traffic(console, f"Per {steps} steps: 1 exchange.", deep)


def _print_solves(console: Console, solves: list[dict[str, Any]]) -> None:
    table = _table("solve for", "method", "couples along", "tolerance", "most iterations")
    for each in solves:
        limits = ["direct", ""]
        if each["tolerance"]:
            limits = [f"{each['tolerance']:.3g}", str(each["max_iterations"])]
        axes = ", ".join(each["axes"]) or "no axis"
        table.add_row(", ".join(each["fields"]), each["method"], axes, *limits)
    console.print(table, "The counts below leave out what the solves send.")


def _print_traffic(console: Console, heading: str, traffic: dict[str, Any]) -> None:
    counts = ["layers", "bytes", "senders"]
    if any(each["times"] > 1 for each in traffic["list"]):
        counts.append("times")
    messages = _table("exchange", "axis", "fills", "fields", *counts)
    messages.collapse_padding = "times" in counts  # to fit in 80 columns
    for each in traffic["list"]:
        messages.add_row(
            str(each["exchange"]),
            each["axis"],
            "across the fold" if each["fills"] == "fold" else f"{each['fills']} ghosts",
            ", ".join(each["fields"]),
            *(f"{each[count]:,}" for count in counts),
        )
    if traffic["list"]:
        console.print(messages)
    console.print(
        f"{heading} The busiest block sends {_count(traffic['messages'], 'message')}, "
        f"{_count(traffic['bytes'], 'byte')}.\n"
        f"All blocks together send {_count(traffic['total_messages'], 'message')}, "
        f"{_count(traffic['total_bytes'], 'byte')}."
    )


def _table(*headers: str) -> Table:
    return Table(*headers, box=box.SIMPLE_HEAD)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"
