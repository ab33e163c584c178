# Every target sets up what it needs: uv, the environment, MPICH and mpi4jax.
PYTHON ?= python3
CONDA ?= micromamba
UV := $(or $(shell command -v uv),.tools/bin/uv)
VENV := $(or $(UV_PROJECT_ENVIRONMENT),.venv)
BIN := $(abspath $(VENV))/bin
READY := $(VENV)/.ready
export PATH := $(BIN):$(PATH)

.PHONY: run test test-multihost test-long test-openmpi test-lowest lint bench bench-gpu

run: $(READY)
	$(BIN)/halo run examples/shallow_water.yaml --overwrite

test: $(READY)
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal

# Needs Linux and root, to make network namespaces.
test-multihost: $(READY)
	$(BIN)/python tests/multihost/two_hosts.py

test-long: $(READY)
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal -m long

# Builds an environment with Open MPI, and tests signals and launching under it.
test-openmpi: | $(UV)
	UV=$(UV) PYTHON=$(PYTHON) bash tests/openmpi/run.sh

# Builds an environment with the lowest versions that pyproject.toml admits, for a smoke test.
test-lowest: | $(UV)
	UV=$(UV) PYTHON=$(PYTHON) bash tests/install/lowest.sh

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# To keep this short, the solves and the ocean run fewer cases here than their scripts do by default.
bench: $(READY) $(foreach peer,devito deepwave pyamg hypre veros,.tools/$(peer)/.ready)
	$(BIN)/python benchmarks/compare.py --devito .tools/devito/bin/python --json .tools/ratios.json
	$(BIN)/python benchmarks/chart.py .tools/ratios.json .tools/performance.png
	$(BIN)/python benchmarks/gradient.py --deepwave .tools/deepwave/bin/python
	$(BIN)/python benchmarks/scaling.py
	$(BIN)/python benchmarks/back_ends.py
	$(BIN)/python benchmarks/geometry.py
	$(BIN)/python benchmarks/control.py
	$(BIN)/python benchmarks/forcing.py
	$(BIN)/python benchmarks/startup.py
	$(BIN)/python benchmarks/estimate.py
	$(BIN)/python benchmarks/sparse_product.py
	$(BIN)/python benchmarks/transform_solve.py --dtypes float32
	$(BIN)/python benchmarks/masked_solve.py peers --pyamg .tools/pyamg --hypre .tools/hypre \
	  --shapes 1024x1024 96x96x96
	$(BIN)/python benchmarks/masked_solve.py cores sizes --shapes 1024x1024
	$(BIN)/python benchmarks/ocean.py --veros .tools/veros/bin/python --dtypes float32

bench-gpu: $(READY)
	$(BIN)/python benchmarks/gpu.py

# Devito caps NumPy's version, so it has an environment of its own.
.tools/devito/.ready: | $(UV)
	$(UV) venv --clear --python $(PYTHON) .tools/devito
	$(UV) pip install --python .tools/devito devito==4.8.23 mpi4py==4.1.2 mpich==5.0.2
	touch $@

.tools/deepwave/.ready: | $(UV)
	$(UV) venv --clear --seed --python $(PYTHON) .tools/deepwave
	.tools/deepwave/bin/pip install --quiet torch==2.13.0 deepwave==0.1.1 numpy==2.4.6
	touch $@

.tools/pyamg/.ready: | $(UV)
	$(UV) venv --clear --python $(PYTHON) .tools/pyamg
	$(UV) pip install --python .tools/pyamg pyamg==5.4.1 scipy==1.17.1 numpy==2.4.6
	touch $@

.tools/veros/.ready: | $(UV)
	$(UV) venv --clear --python $(PYTHON) .tools/veros
	$(UV) pip install --python .tools/veros veros==1.7.0 jax==0.10.2 scipy==1.17.1 numpy==2.4.6
	touch $@

# hypre is a C library, so it comes from conda-forge.
.tools/hypre/.ready:
	@command -v $(CONDA) >/dev/null \
	  || { echo "Installing hypre needs micromamba, or CONDA=mamba or CONDA=conda." >&2; exit 1; }
	rm -rf .tools/hypre
	$(CONDA) create --yes --quiet --prefix $(abspath .tools/hypre) --override-channels \
	  --channel conda-forge hypre=3.2.0 openmpi=5.0.11 python=3.12 numpy=2.5.4
	touch $@

$(READY): pyproject.toml | $(UV)
	$(UV) sync --python $(PYTHON)
	touch $@

# Debian's Python cannot make a venv without a further package, so pip alone is the fallback.
.tools/bin/uv:
	$(PYTHON) -m venv .tools && .tools/bin/pip install --quiet uv \
	  || { rm -rf .tools && $(PYTHON) -m pip install --quiet --target .tools uv; }
