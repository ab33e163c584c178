"""Starts the command again as MPI ranks on this host."""

from __future__ import annotations

import importlib.util
import os
import shutil
import sys
import sysconfig
from typing import NoReturn

from ..errors import InputError

_INSTALL = (
    "Run `pip install mpich` (unless the machine has its own MPI), then `pip install mpi4jax`."
)


def relaunch(ranks: int) -> NoReturn:
    """Become `mpiexec`, so that signals and the exit status pass straight through."""
    if importlib.util.find_spec("mpi4jax") is None:
        raise InputError("the mpi4jax transport needs mpi4jax, which is not installed", _INSTALL)
    # MPI from a wheel lies beside this Python, and that is the one mpi4py has loaded.
    mpiexec = shutil.which("mpiexec", path=sysconfig.get_path("scripts")) or shutil.which("mpiexec")
    if mpiexec is None:
        raise InputError("there is no mpiexec to start the ranks with", _INSTALL)
    environment = {
        # MPICH's settings for one host. Other libraries ignore them.
        "HYDRA_LAUNCHER": "fork",
        "UCX_TLS": "self,sm",
        # The ranks write to a pipe, and cannot tell that it ends in a terminal.
        **({"TTY_COMPATIBLE": "1"} if sys.stderr.isatty() else {}),
        **os.environ,
    }
    on_loopback = ["-hosts", "127.0.0.1", "-localhost", "127.0.0.1"] if _is_mpich(mpiexec) else []
    command = [mpiexec, *on_loopback, "-n", str(ranks), sys.executable, "-P", "-m", "halo"]
    os.execve(mpiexec, command + sys.argv[1:], environment)


def _is_mpich(mpiexec: str) -> bool:
    return os.path.exists(os.path.join(os.path.dirname(mpiexec), "hydra_pmi_proxy"))
