#!/usr/bin/env bash
# Installs halo with the lowest version of each dependency that pyproject.toml admits, and runs a
# smoke test there. `make test-lowest` calls this, and sets UV and PYTHON.
set -euo pipefail
cd "$(dirname "$0")/../.."

environment=$PWD/.tools/lowest
"$UV" venv --clear --python "$PYTHON" "$environment"
# uv takes the lowest versions only of direct requirements, so they are read from the file.
"$UV" pip install --python "$environment" --resolution lowest-direct \
  --requirements pyproject.toml --all-extras
"$UV" pip install --python "$environment" --no-deps --reinstall-package halo-stencil .
PATH=$environment/bin:$PATH python tests/install/smoke.py
