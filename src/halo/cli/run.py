"""`halo run`"""

from __future__ import annotations

from typing import Annotated

import typer

from ..backends.registry import check_backend_name
from ..errors import InputError
from ..parallel.launcher import launcher_rank
from ..schedule.split import split_model, transport_for
from .launch import offered_ranks, relaunch
from .options import (
    BackendName,
    Blocks,
    ModelFile,
    Settings,
    TransportName,
    load_model,
    parse_blocks,
)


def run(
    model_file: ModelFile,
    transport: TransportName = None,
    blocks: Blocks = None,
    backend: BackendName = None,
    output: Annotated[
        str | None,
        typer.Option(
            metavar="PATH",
            help="Zarr, or NetCDF if it ends in .nc. Replaces the first output's path.",
        ),
    ] = None,
    settings: Settings = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace earlier output.")] = False,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from the last checkpoint, if there is one.")
    ] = False,
) -> None:
    """Run a model, and write its output.

    Ctrl-C or SIGTERM saves a checkpoint and stops.
    """
    if overwrite and resume:
        raise InputError("--overwrite and --resume exclude each other", "Choose one.")
    if backend is not None:
        check_backend_name(backend)
    model, split = load_model(model_file, settings), parse_blocks(blocks)
    if transport_for(model, transport) == "mpi4jax" and launcher_rank() is None:
        relaunch(split_model(model, split, offered_ranks).size)

    # These are slow to import, so only once the model is known to be good.
    from ..driver.run import run_model
    from ..simulation.simulation import Simulation
    from .process import set_up_process

    set_up_process(model.dtype)
    simulation = Simulation(model, transport=transport, blocks=split, backend=backend)
    run_model(simulation._setup, output, overwrite=overwrite, resume=resume)
