"""`halo check`: property tests of a model's exchanges."""

from __future__ import annotations

import contextlib
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import RunError
from ..parallel.launcher import launcher_rank
from ..schedule.split import transport_for
from .launch import relaunch
from .options import ModelFile, Settings, TransportName, load_model

if TYPE_CHECKING:
    from ..testing import Case

_RANKS, _CPU_DEVICES = 4, 8


def check(
    model_file: ModelFile,
    transport: TransportName = None,
    examples: Annotated[int, typer.Option(min=1, help="How many sizes and splits to try.")] = 10,
    seed: Annotated[int, typer.Option(min=0, help="Another seed draws other cases.")] = 0,
    settings: Settings = None,
) -> None:
    """Test the model's exchanges against NumPy, over many sizes and splits."""
    model = load_model(model_file, settings)
    transport = transport_for(model, transport)
    if transport == "mpi4jax" and launcher_rank() is None:
        relaunch(_RANKS)

    import jax  # slow, so only once the model is known to be good

    from ..testing.models import check_model, coupled_walls

    if model.dtype == "float64":
        jax.config.update("jax_enable_x64", True)
    if transport != "mpi4jax" and jax.config.values["jax_num_cpu_devices"] < 1:
        with contextlib.suppress(RuntimeError):  # JAX has started, and has the devices it has
            jax.config.update("jax_num_cpu_devices", _CPU_DEVICES)
    try:
        passed = check_model(
            model, transport=transport, examples=examples, seed=seed, on_case=_show
        )
    except AssertionError as error:
        raise RunError(str(error)) from None
    if not launcher_rank():
        print(f"{model.name}: all properties hold in {passed} cases on {transport}")
        if walls := coupled_walls(model):
            print(
                "These boundary values are coupled, so they were compared with one block, "
                f"and not with NumPy: {'; '.join(walls)}"
            )


def _show(case: Case) -> None:
    cells = " x ".join(str(line.cells) for line in case.grid.axes)
    blocks = " x ".join(str(case.blocks.get(axis, 1)) for axis in case.grid)
    print(f"ok  {cells} cells in {blocks} blocks: {', '.join(case.fields)}", file=sys.stderr)
