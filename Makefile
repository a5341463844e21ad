PYTHON ?= python3
TORCH := torch==2.13.0
# What PyPI's build of that torch requires. With a CPU build, the tests get it too.
TRITON := triton==3.7.1
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile
SPARSE := .venv-sparse
# Two versions of numba would overwrite each other's cache.
SPARSE_PYTHON := NUMBA_CACHE_DIR=$(CURDIR)/$(SPARSE)/kernels \
    micromamba run --prefix $(CURDIR)/$(SPARSE) python
PYTEST := -m pytest --numprocesses logical --maxprocesses 8 --dist loadfile
KERNELS := $(shell grep -rlE '_jit import|numba' --include '*.py' torch_geometric_hsal)
FLOORS := $(PYTHON) .ci/floors.py pyproject.toml

.PHONY: test test-sparse lint docs dist check-wheel demo gpu-check clean-kernels

test: .venv/installed build/kernels
	$(BIN)/python $(PYTEST) $(TESTS)

# The import is there because, without these three, their tests would be skipped.
test-sparse: $(SPARSE)/installed build/kernels
	$(SPARSE_PYTHON) -c 'import pyg_lib, torch_scatter, torch_sparse'
	$(SPARSE_PYTHON) $(PYTEST) $(TESTS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/installed
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning docs docs/_build

# The wheel is built from the sdist, so checking it checks both.
dist: .venv/installed
	rm -rf dist
	$(BIN)/python -m build --quiet

check-wheel: dist
	PYTHON=$(PYTHON) .ci/check-install $(TORCH) dist/*.whl

demo: .venv/package build/kernels
	$(BIN)/python examples/quick_start.py

# It installs nothing, as a machine with a card may reach no package index.
gpu-check:
	$(or $(wildcard $(BIN)/python),$(PYTHON)) benchmarks/gpu_check.py

clean-kernels:
	find torch_geometric_hsal -name '*.nb[ic]' -delete
	rm -rf $(SPARSE)/kernels

# numba would keep a kernel's compiled callers in other files after it has changed.
build/kernels: $(KERNELS)
	$(MAKE) clean-kernels
	mkdir -p build && touch $@

# Both name torch, so that pip neither chooses its version nor replaces it.
.venv/package: pyproject.toml Makefile
	$(PYTHON) -m venv .venv
	$(INSTALL) $(TORCH) -e .
	touch $@

.venv/installed: .venv/package
	$(INSTALL) $(TORCH) "$(TRITON); sys_platform == 'linux'" -e '.[dev]'
	touch $@

# The oldest version of everything that pyproject.toml allows.
$(SPARSE)/created: pyproject.toml Makefile
	micromamba create --yes --quiet --prefix $(CURDIR)/$(SPARSE) \
	    --override-channels --channel conda-forge python=3.11 pip \
	    "py$$($(FLOORS) | grep ^torch==)=cpu*" pytorch_scatter pytorch_sparse pyg-lib
	touch $@

$(SPARSE)/installed: $(SPARSE)/created
	$(FLOORS) >$(SPARSE)/floors.txt
	$(SPARSE_PYTHON) -m pip install --quiet --no-compile -e '.[sparse,test]' \
	    --constraint $(SPARSE)/floors.txt
	touch $@
