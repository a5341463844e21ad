PYTHON ?= python3
BIN := .venv/bin

.PHONY: test demo

test: .venv/installed
	$(BIN)/python -m pytest

demo: .venv/installed
	$(BIN)/python examples/quick_start.py

# torch comes first, so that the package's range does not choose its version.
.venv/installed: pyproject.toml Makefile
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install torch==2.13.0
	$(BIN)/python -m pip install -e '.[dev]'
	touch $@
