"""`halo doctor`"""

from __future__ import annotations

import contextlib
import os
import platform
import signal
import subprocess
import sys
import tempfile
from importlib.metadata import PackageNotFoundError, entry_points, version
from pathlib import Path

import typer

from ..backends.registry import BACKENDS
from ..parallel.launcher import BUILD_MPI4JAX, launcher_rank
from ..parallel.resources import usable_cores

_PATIENCE_SECONDS = 120
_STEPS, _CELLS = 5, 8
# Every step moves each value one cell along a ring, so the answer is known exactly.
_PROBE = f"""
grid: {{x: {{cells: {_CELLS}, extent: [0, {_CELLS}], periodic: true}}}}
fields: {{c: {{initial: x}}}}
tendencies: {{c: "shift(c, x, -1) - c"}}
time: {{scheme: euler, dt: 1, steps: {_STEPS}}}
"""


def doctor() -> None:
    """Try each transport and back end on a small model, and say how to mend those that fail.

    The status is 1 only if no model can run.
    """
    libraries = ", ".join(f"{name} {_version(name)}" for name in ("jax", "mpi4jax", "mpi4py"))
    print(f"halo {_version('halo-stencil')}, Python {platform.python_version()}, {libraries}")
    print(f"{platform.system()} on {platform.machine()}, {usable_cores()} usable cores")
    if launcher_rank() is not None:
        print("This is a rank of an MPI job. For a full report, run the doctor without a launcher.")
        return
    trials = {f"back end {each.name}": (each.name, "serial", 1) for each in reversed(BACKENDS)}
    has_one_accelerator = _has_one_accelerator()
    for name in sorted(point.name for point in entry_points(group="halo.transports")):
        # A CPU can be made into two devices, and a GPU cannot.
        blocks = 1 if has_one_accelerator and name not in ("serial", "mpi4jax") else 2
        trials[f"transport {name}"] = ("xla", name, blocks)
    working = 0
    for label, trial in trials.items():
        trouble = _trouble_with(*trial)
        if trouble:
            print(f"{label:22}does not work", *trouble, sep="\n    ", flush=True)
        else:
            print(f"{label:22}works", flush=True)
            working += 1
    if not working:
        raise typer.Exit(1)


def _version(distribution: str) -> str:
    try:
        return version(distribution)
    except PackageNotFoundError:
        return "not installed"


def _has_one_accelerator() -> bool:
    """Asks in another process, since JAX would keep the GPU that the trials need."""
    script = "import jax; print(jax.device_count(), jax.default_backend())"
    try:
        *_, count, kind = subprocess.check_output(
            [sys.executable, "-P", "-c", script],
            stderr=subprocess.DEVNULL,
            text=True,
            timeout=_PATIENCE_SECONDS,
        ).split()
    except subprocess.SubprocessError:  # the trials will show what is wrong
        return False
    return count == "1" and kind != "cpu"


def _trouble_with(backend: str, transport: str, blocks: int) -> list[str]:
    """Run the probe, and return the lines that say what went wrong, if anything did.

    It runs in a process of its own, since a broken library may crash or hang.
    """
    with tempfile.TemporaryDirectory(prefix="halo-doctor-") as folder:
        Path(folder, "probe.yaml").write_text(_PROBE)
        command = [sys.executable, "-P", "-m", "halo", "run", "probe.yaml", "--output", "probe.nc"]
        command += ["--backend", backend, "--transport", transport, "--blocks", str(blocks)]
        with subprocess.Popen(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            start_new_session=True,
        ) as process:
            try:
                said = process.communicate(timeout=_PATIENCE_SECONDS)[0]
            except subprocess.TimeoutExpired:
                return [f"It did not finish in {_PATIENCE_SECONDS} s.", _advice(transport)]
            finally:
                if process.poll() is None:
                    with contextlib.suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
        if process.returncode == 2:  # halo's own words, with their remedy
            return [line.strip() for line in said.rpartition("error: ")[2].splitlines()]
        if process.returncode:
            return [*said.strip().splitlines()[-3:], _advice(transport)]
        if not _is_right(Path(folder, "probe.nc")):
            return ["It gives a wrong answer.", _advice(transport)]
    return []


def _is_right(output: Path) -> bool:
    import netCDF4

    with netCDF4.Dataset(output) as file:
        return file["c"][-1].tolist() == [(i - _STEPS) % _CELLS + 0.5 for i in range(_CELLS)]


def _advice(transport: str) -> str:
    if transport == "mpi4jax":
        return (
            "mpi4jax must be built against this jax, and mpiexec must be of the MPI that mpi4py "
            f"loads. Run {BUILD_MPI4JAX}"
        )
    return "Check XLA_FLAGS, JAX_PLATFORMS and CC, and that `pip check` finds no conflicts."
