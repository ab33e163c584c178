"""The commands, and how their failures become exit statuses."""

from __future__ import annotations

import json
import sys
import traceback
from typing import Annotated

import typer

from ..errors import HaloError, InputError
from ..exchange.transport import launcher_rank, usable_cores
from ..model.placing import split_model, transport_for
from ..model.summary import summarise
from .launch import relaunch
from .options import Blocks, ModelFile, Settings, TransportName, load_model, parse_blocks
from .plan_table import print_plan

app = typer.Typer(
    help="Finite-difference models on JAX.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _cores() -> range:
    return range(1, usable_cores() + 1)


@app.command()
def run(
    model_file: ModelFile,
    transport: TransportName = None,
    blocks: Blocks = None,
    backend: Annotated[
        str | None, typer.Option(help="auto, native or xla. Replaces run.backend.")
    ] = None,
    output: Annotated[
        str | None, typer.Option(help="The store to write. Replaces output.path.")
    ] = None,
    settings: Settings = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace earlier output.")] = False,
) -> None:
    """Run a model, and write its output."""
    model, split = load_model(model_file, settings), parse_blocks(blocks)
    if transport_for(model, transport) == "mpi4jax" and launcher_rank() is None:
        relaunch(split_model(model, split, _cores).size)

    import jax  # slow, so only once the model is known to be good

    from ..run.driver import run_model
    from ..run.simulation import Simulation

    if model.dtype == "float64":
        jax.config.update("jax_enable_x64", True)
    simulation = Simulation(model, transport=transport, blocks=split, backend=backend)
    run_model(simulation, output, overwrite=overwrite)


@app.command()
def plan(
    model_file: ModelFile,
    blocks: Blocks = None,
    settings: Settings = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not tables.")] = False,
) -> None:
    """Show the blocks, halo widths, messages and bytes of a step. Needs no devices."""
    model = load_model(model_file, settings)
    summary = summarise(model, split_model(model, parse_blocks(blocks), _cores))
    if as_json:
        print(json.dumps(summary, indent=2))
    else:
        print_plan(summary)


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments, prog_name="halo")
    except HaloError as error:
        if not launcher_rank():  # every rank has the same error
            print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except Exception:
        # One rank alone may have failed, and the others would wait for it for ever.
        if (mpi := sys.modules.get("mpi4py.MPI")) is None:
            raise
        traceback.print_exc()
        mpi.COMM_WORLD.Abort(1)
