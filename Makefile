# Every target sets up what it needs in .venv, and rebuilds the package when a source has changed.

PYTHON ?= python3
PYKERNELS_PEERS ?= .peers
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
# OpenCL's drivers are hidden: its tests are slow, and .ci/opencl alone runs them.
PYTEST := OCL_ICD_VENDORS=none $(BIN)/pytest -n 2
# Folders too, since a folder's date changes when a file in it is deleted or moved.
SOURCES := pyproject.toml setup.py CMakeLists.txt \
	$(shell find csrc pykernels tools -name __pycache__ -prune -o ! -name '*.so' -print)

.PHONY: demo test test-slow test-c lint bench peers clean

demo: .venv/extra-mpich
	$(BIN)/python examples/solve.py
	$(BIN)/python examples/own_loop.py
	$(BIN)/mpirun -n 2 $(BIN)/python examples/solve.py

test: .venv/extra-test
	$(PYTEST) -m "not slow and not opencl" $(ARGS)

test-slow: .venv/extra-test
	$(PYTEST) -m "slow and not opencl" $(ARGS)

test-c: .venv/build-tools
	$(BIN)/cmake -B build/c -G Ninja -DCMAKE_MAKE_PROGRAM=$(abspath $(BIN)/ninja) -DPYKERNELS_TESTS=ON
	$(BIN)/cmake --build build/c
	build/c/tests/c/driver generic threads openmp serial
	build/c/tests/c/header

lint: .venv/extra-lint .venv/extra-plot
	bash .ci/lint

bench: .venv/extra-examples .venv/extra-mpich .venv/extra-metis
	$(BIN)/python benchmarks/run.py $(ARGS)

# The solvers that `make bench` compares with. The wrappers of MUMPS and UMFPACK cannot be
# installed beside PETSc, so they get an environment inside the other.
peers:
	micromamba create --yes --prefix $(abspath $(PYKERNELS_PEERS)) --override-channels \
		--channel conda-forge petsc4py 'petsc=*=real*' mpi4py mpich scipy pyamg mkl-devel \
		scikit-sparse pypardiso 'libblas=*=*openblas' pip
	$(PYKERNELS_PEERS)/bin/python -m pip install --quiet approx-chol rslab
	micromamba create --yes --prefix $(abspath $(PYKERNELS_PEERS))/direct --override-channels \
		--channel conda-forge python-mumps scikit-umfpack 'libblas=*=*openblas'

clean:
	rm -rf .venv build dist *.egg-info

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# What pip would put in an isolated environment. Here its paths stay the same, so build/ is reused.
.venv/build-tools: pyproject.toml | $(BIN)/pip
	$(BIN)/python -c 'import tomllib; project = tomllib.load(open("$<", "rb")); \
		print(*project["build-system"]["requires"], *project["dependency-groups"]["bundle"])' \
		| xargs $(PIP)
	@touch $@

# Not editable, so that what is tested is the wheel that a user installs.
.venv/installed: $(SOURCES) .venv/build-tools
	$(PIP) --no-build-isolation .
	@touch $@

# Naming the installed package adds an extra's dependencies without compiling again.
.venv/extra-%: pyproject.toml | .venv/installed
	$(PIP) 'pykernels[$*]'
	@touch $@
