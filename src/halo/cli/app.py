"""The commands, and how their failures become exit statuses."""

from __future__ import annotations

import functools
import io
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from ..driver.stderr import lossy_stderr
from ..errors import HaloError, InputError
from ..parallel.job_exit import guard_if_in_job
from .check import check
from .doctor import doctor
from .new import new
from .plan import plan
from .plot import plot
from .run import run
from .schema import schema

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Start with `halo new shallow_water`, then `halo run shallow_water.yaml`. "
    "The exit status is 0 for success, 2 for bad input, and 1 for a run or check that failed.",
)
for _command in (new, run, plot, plan, check, doctor, schema):
    app.command()(_command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"halo {version('halo-stencil')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Finite-difference models on JAX, from one core to a cluster."""


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may be Greek where the locale is not
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.stderr = lossy_stderr()
    try:
        # Calling `app` itself would replace sys.excepthook.
        typer.main.get_command(app)(arguments, prog_name="halo")
    except HaloError as error:
        status = 2 if isinstance(error, InputError) else 1
        report = functools.partial(print, f"error: {error}", file=sys.stderr)
        if guard := guard_if_in_job():  # it lets one rank speak
            guard.fail(status, report)
        else:
            report()
        sys.exit(status)
