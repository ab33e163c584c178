"""A new user's first minutes: a new environment with no MPI, far from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from support import ROOT
from support.short_runs import read

UV = shutil.which("uv") or ROOT / ".tools/bin/uv"
SOURCES = ("pyproject.toml", "README.md", "LICENSE", ".gitignore", "src", "transports", "examples")
SHORT = ("shallow_water.yaml", "--set", "time.steps=10", "--overwrite")


def call(*command, status=0, **settings):
    unwanted = ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE", "VIRTUAL_ENV", "CC", "XLA_FLAGS")
    environment = {name: value for name, value in os.environ.items() if name not in unwanted}
    result = subprocess.run(
        command,
        env=environment | settings,
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result.stderr


def test_a_wheel_and_a_git_url_install_a_working_command(tmp_path):
    source, halo = tmp_path / "source", tmp_path / "env/bin/halo"
    source.mkdir()
    for name in SOURCES:
        copy = shutil.copytree if (ROOT / name).is_dir() else shutil.copy
        copy(ROOT / name, source / name)
    install = (UV, "pip", "install", "--quiet", "--python", tmp_path / "env/bin/python")

    call(UV, "venv", "--python", sys.executable, "env")
    call(
        UV, "build", "--python", sys.executable, "--out-dir", "dist", source
    )  # by way of the sdist
    call(*install, *Path("dist").glob("*.whl"))
    call(halo, "new", "shallow_water")
    assert "(native, " in call(halo, "run", *SHORT)
    native = read("shallow_water.zarr")
    refusal = call(halo, "run", *SHORT, "--transport", "mpi4jax", status=2)
    assert "pip install mpi4jax" in refusal
    assert "Traceback" not in refusal

    git = ("git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.org")
    call(*git, "init")
    call(*git, "add", ".")
    call(*git, "commit", "--no-gpg-sign", "--no-verify", "--message", "all")
    call(*install, "--reinstall-package", "halo-stencil", f"git+{source.as_uri()}")
    shutil.rmtree(source)
    os.remove("shallow_water.yaml")
    call(halo, "new", "shallow_water")
    said = call(halo, "run", *SHORT, PATH=str(halo.parent))  # no compiler is on this path
    assert "no C compiler" in said
    assert "(xla, " in said
    assert abs(read("shallow_water.zarr").h - native.h).max(skipna=False) < 1e-3
