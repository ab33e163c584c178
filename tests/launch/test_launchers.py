"""What halo makes of a launcher's variables, and what it asks of mpiexec. No rank is started."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.command import HALO, halo_process
from support.launching import srun
from support.short_runs import COUNTER, model

import halo
from halo.cli import doctor

ONE_PROCESS = {
    "no launcher": {},
    "a batch script": {"SLURM_PROCID": "0", "SLURM_NTASKS": "128"},
    "srun -n 1": srun(0, 1),
    "srun -n 1 --mpi=pmix": srun(0, 1) | {"PMIX_RANK": "0"},
    "PMIx, in an allocation of one task": {"PMIX_RANK": "0", "SLURM_NTASKS": "1"},
    "MPICH's mpiexec -n 1, under srun": srun(1, 4) | {"PMI_RANK": "0", "PMI_SIZE": "1"},
    "Open MPI's mpiexec -n 1": {
        "PMIX_RANK": "0",
        "OMPI_COMM_WORLD_RANK": "0",
        "OMPI_COMM_WORLD_SIZE": "1",
    },
}


@pytest.mark.parametrize("variables", ONE_PROCESS.values(), ids=ONE_PROCESS)
def test_a_process_with_no_other_ranks_uses_its_own_cores(variables, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    simulation = halo.Simulation(model(COUNTER), blocks=2, backend="xla")
    assert (simulation.transport, simulation.blocks) == ("shard_map", {"x": 2})


@pytest.mark.parametrize(
    ("variables", "is_guarded"),
    [
        (srun(0, 1) | {"PMIX_RANK": "0"}, False),
        (srun(0, 4), False),
        (srun(0, 4) | {"PMIX_RANK": "0"}, True),
    ],
    ids=["one task", "tasks without MPI", "four ranks"],
)
def test_importing_halo_guards_the_exit_only_of_several_mpi_ranks(variables, is_guarded):
    script = "import sys, halo; print(sys.excepthook is not sys.__excepthook__)"
    result = halo_process(command=(sys.executable, "-c", script), env=variables)
    assert result.stdout == f"{is_guarded}\n"


def program(name, text):
    Path("bin").mkdir(exist_ok=True)
    Path("bin", name).write_text(f"#!{sys.executable} -S\n{text}")
    Path("bin", name).chmod(0o755)


def asked_of_mpiexec(version, *options, **variables):
    """The arguments and the environment that the command gives to an mpiexec of this version."""
    model(COUNTER)
    program(
        "mpiexec",
        "import json, os, sys\n"
        f"if sys.argv[1] == '--version': print({version!r})\n"
        "else: print(json.dumps([sys.argv[1:], dict(os.environ)]))",
    )
    # The command looks beside Python first.
    script = "import sysconfig, halo.cli; sysconfig.get_path = lambda _: 'bin'; halo.cli.main()"
    hidden = ("UCX_TLS", "CUDA_VISIBLE_DEVICES", "JAX_PLATFORMS")
    inherited = {name: value for name, value in os.environ.items() if name not in hidden}
    printed = subprocess.check_output(
        [sys.executable, "-c", script, "run", "counter.yaml", "--transport", "mpi4jax", *options],
        env=inherited | {"PATH": f"bin:{os.environ['PATH']}"} | variables,
        timeout=120,
    )
    arguments, environment = json.loads(printed)
    return " ".join(arguments), environment


def test_only_ranks_that_are_confined_to_this_host_lose_the_network():
    arguments, environment = asked_of_mpiexec("HYDRA build details:", "--blocks", "4")
    assert ("-hosts 127.0.0.1" in arguments, environment["UCX_TLS"]) == (True, "self,sm")
    arguments, environment = asked_of_mpiexec("mpiexec (Open MPI) 5.0.11", "--blocks", "4")
    assert ("--oversubscribe" in arguments, "UCX_TLS" in environment) == (True, False)


def test_relaunched_ranks_take_the_gpus_in_turn():
    plugin = Path("site/jax_cuda12_pjrt-1.dist-info")
    plugin.mkdir(parents=True)
    (plugin / "METADATA").write_text("Name: jax-cuda12-pjrt\nVersion: 1\n")
    (plugin / "entry_points.txt").write_text("[jax_plugins]\nxla_cuda12 = jax_plugins.xla_cuda12\n")
    program("nvidia-smi", "print('GPU-a\\nGPU-b')")

    def settings_by_rank(blocks, **variables):
        arguments, _ = asked_of_mpiexec("", "--blocks", blocks, PYTHONPATH="site", **variables)
        return [each.partition(f" {HALO[0]}")[0] for each in arguments.split(" : ")]

    assert settings_by_rank("2") == [f"-n 1 env CUDA_VISIBLE_DEVICES=GPU-{gpu}" for gpu in "ab"]
    assert settings_by_rank("3", CUDA_VISIBLE_DEVICES="5,7") == [
        f"-n 1 env CUDA_VISIBLE_DEVICES={gpu} XLA_PYTHON_CLIENT_PREALLOCATE=false" for gpu in "575"
    ]
    assert settings_by_rank("2", JAX_PLATFORMS="cpu") == ["-n 2"]


@pytest.mark.parametrize(("devices", "blocks"), [("1 gpu", 1), ("2 gpu", 2), ("1 cpu", 2)])
def test_the_doctor_asks_for_no_more_gpus_than_there_are(devices, blocks, monkeypatch):
    count, kind = devices.split()
    Path("jax.py").write_text(f"device_count = lambda: {count}\ndefault_backend = lambda: '{kind}'")
    monkeypatch.setenv("PYTHONPATH", os.getcwd())
    tried = {}
    monkeypatch.setattr(doctor, "_trouble_with", lambda _, name, n: tried.update({name: n}))
    doctor.doctor()
    assert (tried["shard_map"], tried["serial"], tried["mpi4jax"]) == (blocks, 2, 2)
