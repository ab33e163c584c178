#!/bin/bash
# Builds an environment whose mpi4jax is linked to Open MPI, and runs the launch tests in it.
#
# OPENMPI names the folder that holds an Open MPI's bin/mpicc and bin/mpiexec, such as /usr.
# Without it, micromamba installs one under .tools. Arguments are passed on to pytest.
set -euo pipefail
cd "$(dirname "$0")/../.."

VERSION=5.0.11
UV=${UV:-uv}
PYTHON=${PYTHON:-python3}
VENV=$PWD/.tools/openmpi-venv

if [ -z "${OPENMPI:-}" ]; then
  OPENMPI=$PWD/.tools/openmpi-$VERSION
  if [ ! -x "$OPENMPI/bin/mpiexec" ]; then
    if ! command -v micromamba > /dev/null; then
      echo "Install micromamba, or name an Open MPI: make test-openmpi OPENMPI=/usr" >&2
      exit 1
    fi
    micromamba create --yes --quiet --prefix "$OPENMPI" --channel conda-forge "openmpi=$VERSION"
  fi
  # Its wrappers would otherwise call conda's own compilers, which are not installed.
  export OMPI_CC=${CC:-cc} OMPI_CXX=${CXX:-c++}
fi
if ! "$OPENMPI/bin/mpiexec" --version 2>&1 | grep -qE "Open ?MPI|OpenRTE"; then
  echo "$OPENMPI/bin/mpiexec is not Open MPI's. Set OPENMPI to the folder that holds its bin/." >&2
  exit 1
fi
export PATH=$VENV/bin:$OPENMPI/bin:$PATH
MPI4PY_LIBMPI=$("$OPENMPI/bin/mpicc" --showme:libdirs | cut -d " " -f 1)
export MPI4PY_LIBMPI
# Containers run their tests as root.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1

# --no-config keeps MPICH, which pyproject.toml adds to mpi4jax's build, out of this one.
install() { "$UV" pip install --quiet --no-config --compile-bytecode --python "$VENV" "$@"; }

built_for="$PWD $OPENMPI $(cksum < pyproject.toml)"
if [ "$(cat "$VENV/.ready" 2> /dev/null)" != "$built_for" ]; then
  "$UV" venv --quiet --clear --python "$PYTHON" "$VENV"
  install --editable . mpi4py pytest setuptools wheel nanobind
  # No cache, since a wheel in it may be linked to another MPI.
  CUDA_PATH=/dev/null CFLAGS="-O1 -g0 -w" CXXFLAGS="-O1 -g0 -w" \
    install --no-cache --no-build-isolation-package mpi4jax --editable ".[mpi]"
  echo "$built_for" > "$VENV/.ready"
fi

exec "$VENV/bin/pytest" tests/openmpi/under_open_mpi.py tests/launch/test_real_ranks.py \
  tests/runs/test_on_ranks.py tests/transports/test_transports_mpi.py "$@"
