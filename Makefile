# Every target sets up what it needs in .venv, and rebuilds the package when a source has changed.

PYTHON ?= python3
PYKERNELS_PEERS ?= .peers
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
SOURCES := pyproject.toml setup.py \
	$(shell find csrc pykernels -type f ! -name '*.pyc' ! -name '*.so')

.PHONY: demo test lint bench peers clean

demo: .venv/extra-mpich
	$(BIN)/python examples/solve.py
	$(BIN)/python examples/own_loop.py
	$(BIN)/mpirun -n 2 $(BIN)/python examples/solve.py

test: .venv/extra-test
	$(BIN)/pytest $(ARGS)

lint: .venv/extra-lint .venv/extra-plot
	bash .ci/lint

bench: .venv/extra-mpich .venv/extra-metis
	$(BIN)/python benchmarks/run.py $(ARGS)

# PETSc, PyAMG and MKL, for `make bench` to compare with.
peers:
	micromamba create --yes --prefix $(abspath $(PYKERNELS_PEERS)) --override-channels \
		--channel conda-forge petsc4py 'petsc=*=real*' mpi4py mpich scipy pyamg mkl-devel

clean:
	rm -rf .venv build dist *.egg-info

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# Not editable, so that what is tested is what a user installs. Without build/, nothing stale is.
.venv/installed: $(SOURCES) | $(BIN)/pip
	rm -rf build
	$(PIP) .
	@touch $@

# Naming the installed package adds an extra's dependencies without compiling again.
.venv/extra-%: .venv/installed
	$(PIP) 'pykernels[$*]'
	@touch $@
