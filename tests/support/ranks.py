"""Runs a function of a test module on real MPI ranks. They start slowly: give each many cases."""

import functools
import importlib.util
import os
import pickle
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

TESTS = Path(__file__).parents[1]


@functools.cache
def launcher():
    """The mpiexec of this environment, with its options for many ranks on this host."""
    program = shutil.which("mpiexec", path=sysconfig.get_path("scripts")) or shutil.which("mpiexec")
    if "HYDRA" in subprocess.check_output([program, "--version"], text=True):
        return program, "-launcher", "fork", "-hosts", "127.0.0.1", "-localhost", "127.0.0.1"
    return program, "--oversubscribe", "--bind-to", "none"


def mpiexec(ranks, *command, timeout=300, env=None):
    """Run a command on this host's ranks. After `timeout` seconds, mpiexec ends them."""
    settings = {"UCX_TLS": "self,sm", "MPIEXEC_TIMEOUT": str(timeout), "PYTHONPATH": str(TESTS)}
    return subprocess.run(
        [*launcher(), "-n", str(ranks), *map(str, command)],
        env=os.environ | settings | (env or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=timeout + 30,
        check=False,
    )


def on_ranks(ranks, function, *arguments, timeout=300, env=None):
    """What `function(*arguments)` returns on each rank, in order."""
    with tempfile.TemporaryDirectory() as folder:
        call = (function.__code__.co_filename, function.__name__, arguments)
        Path(folder, "call").write_bytes(pickle.dumps(call))
        # `-m mpi4py` aborts the job if one rank raises.
        command = (sys.executable, "-m", "mpi4py", "-m", __name__, folder)
        result = mpiexec(ranks, *command, timeout=timeout, env=env)
        assert result.returncode == 0, result.stdout + result.stderr
        return [pickle.loads(Path(folder, str(rank)).read_bytes()) for rank in range(ranks)]


def _serve(folder):
    from mpi4py import MPI

    from support.jax_settings import configure_jax

    configure_jax(devices=1)
    file, name, arguments = pickle.loads(Path(folder, "call").read_bytes())
    spec = importlib.util.spec_from_file_location(Path(file).stem, file)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    result = getattr(module, name)(*arguments)
    Path(folder, str(MPI.COMM_WORLD.Get_rank())).write_bytes(pickle.dumps(result))


if __name__ == "__main__":
    _serve(sys.argv[1])
