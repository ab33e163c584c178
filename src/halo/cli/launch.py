"""Starts the command again as MPI ranks, and stands between them and the user."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import importlib.util
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Mapping
from importlib.metadata import entry_points
from typing import NoReturn

from ..driver.signals import STAND_INS, STAND_INS_VARIABLE, StopRequest
from ..errors import InputError
from ..parallel.launcher import INSTALL_MPI
from ..parallel.resources import usable_cores

_STDERR = 2
_PR_SET_PDEATHSIG = 1


def offered_ranks() -> range:
    """The numbers of ranks that suit this host, for when the user asks for none."""
    return range(1, (len(_gpus()) or usable_cores()) + 1)


def relaunch(ranks: int) -> NoReturn:
    """Run this command under `mpiexec`, and exit with its status."""
    if importlib.util.find_spec("mpi4jax") is None:
        raise InputError("the mpi4jax transport needs mpi4jax, which is not installed", INSTALL_MPI)
    # MPI from a wheel lies beside this Python, and that is the one mpi4py has loaded.
    mpiexec = shutil.which("mpiexec", path=sysconfig.get_path("scripts")) or shutil.which("mpiexec")
    if mpiexec is None:
        raise InputError(
            "there is no mpiexec to start the ranks with",
            "Put that of the MPI which mpi4jax was built against on the PATH.",
        )
    options, defaults, stand_ins = [], {}, {}
    version = _output_of(mpiexec, "--version")
    if "Open MPI" in version or "OpenRTE" in version:
        # Left alone, it allows one rank for each core, and binds every job to the same cores.
        options = ["--oversubscribe", "--bind-to", "none", "-x", f"{STAND_INS_VARIABLE}=1"]
        stand_ins = STAND_INS
    elif "HYDRA" in version or "Intel" in version:
        # All ranks are on this host, so they need neither a network nor a name server.
        options = ["-hosts", "127.0.0.1", "-localhost", "127.0.0.1"]
        defaults["HYDRA_LAUNCHER"] = "fork"
        if "MPI4JAX_USE_CUDA_MPI" not in os.environ:
            defaults["UCX_TLS"] = "self,sm"
    if sys.stderr.isatty():  # the ranks write to a pipe, and cannot tell that it ends in a terminal
        defaults["TTY_COMPATIBLE"] = "1"
    command = [mpiexec, *options, *_programs(ranks)]
    sys.exit(_supervise(command, defaults | os.environ, stand_ins))


def _programs(ranks: int) -> list[str]:
    """The arguments that tell mpiexec what each rank runs. The ranks take the GPUs in turn."""
    halo = [sys.executable, "-P", "-m", "halo", *sys.argv[1:]]
    if not (gpus := _gpus()):
        return ["-n", str(ranks), *halo]
    # JAX would reserve most of a GPU's memory for the first of the ranks that share it.
    sharing = ["XLA_PYTHON_CLIENT_PREALLOCATE=false"] if ranks > len(gpus) else []
    arguments = []
    for rank in range(ranks):
        own = f"CUDA_VISIBLE_DEVICES={gpus[rank % len(gpus)]}"
        arguments += [":", "-n", "1", "env", own, *sharing, *halo]
    return arguments[1:]


def _gpus() -> list[str]:
    """The NVIDIA GPUs that JAX would use, by CUDA's names. Starting JAX here would occupy them."""
    has_cuda = any("cuda" in plugin.name for plugin in entry_points(group="jax_plugins"))
    if not has_cuda or os.environ.get("JAX_PLATFORMS", "").startswith("cpu"):
        return []
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [name for name in visible.split(",") if name not in ("", "-1")]
    return _output_of("nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader").split()


def _output_of(*command: str) -> str:
    """What a program prints. Empty if it is absent or fails."""
    try:
        return subprocess.check_output(
            command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, text=True
        )
    except (OSError, subprocess.CalledProcessError):
        return ""


def _supervise(
    command: list[str], environment: Mapping[str, str], stand_ins: Mapping[int, int]
) -> int:
    """Run mpiexec, and return its status. Signals and its standard error go through this process.

    Otherwise Open MPI would kill the ranks at Ctrl-C, and MPICH at a closed pipe.
    """
    with subprocess.Popen(
        command,
        env=environment,
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        start_new_session=True,  # out of the terminal's reach
        preexec_fn=_dying_with_parent(),
    ) as mpiexec:
        assert mpiexec.stderr is not None
        request = StopRequest(lambda number: mpiexec.send_signal(stand_ins.get(number, number)))
        try:
            with request:
                while chunk := os.read(mpiexec.stderr.fileno(), 2**16):
                    with contextlib.suppress(OSError):  # nobody may be reading
                        os.write(_STDERR, chunk)
                mpiexec.wait()
        except KeyboardInterrupt:  # a second Ctrl-C
            mpiexec.send_signal(signal.SIGINT)
            mpiexec.communicate()
            return 128 + signal.SIGINT
    status = mpiexec.returncode if mpiexec.returncode >= 0 else 128 - mpiexec.returncode
    if request.signal in stand_ins and status == 128 + stand_ins[request.signal]:
        return 128 + request.signal  # it came before the ranks were listening
    return status


def _dying_with_parent() -> Callable[[], object] | None:
    """What a child process calls on Linux, so that SIGKILL to its parent ends it too."""
    if sys.platform != "linux":
        return None
    return functools.partial(ctypes.CDLL(None).prctl, _PR_SET_PDEATHSIG, signal.SIGKILL)
