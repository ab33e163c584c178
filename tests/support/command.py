"""Runs the `halo` command: in this process, which is quick, or as a process of its own."""

import contextlib
import io
import os
import subprocess
import sys
from typing import NamedTuple

from halo.cli import main

HALO = (sys.executable, "-m", "halo")


class Outcome(NamedTuple):
    status: int
    stdout: str
    stderr: str


def halo(*arguments):
    """In this process, unless the command would replace itself by mpiexec."""
    arguments = [str(each) for each in arguments]
    if any("mpi4jax" in each for each in arguments) or arguments[:1] == ["doctor"]:
        return halo_process(*arguments)
    stdout, stderr = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
        try:
            main(arguments)
            status = 0
        except SystemExit as exit:
            status = exit.code or 0
    return Outcome(status, stdout.getvalue(), stderr.getvalue())


def halo_process(*arguments, timeout=240, env=None, command=HALO):
    result = subprocess.run(
        [*command, *map(str, arguments)],
        env=os.environ | {"MPIEXEC_TIMEOUT": str(timeout)} | (env or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=timeout + 30,
        check=False,
    )
    return Outcome(result.returncode, result.stdout, result.stderr)
