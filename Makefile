PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint constraints.txt

.PHONY: example test test-long lint docs

example: .venv/installed
	$(BIN)/openeval run --benchmark docs/examples/sql

test: .venv/installed-dev
	$(BIN)/python -m compileall -q .pkg core store plugins cli
	$(BIN)/python -m pytest -q -n auto --dist worksteal

test-long: .venv/installed-dev
	$(BIN)/python -m pytest -q -n auto -m long --timeout 3600

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

docs: .venv/installed-dev
	$(BIN)/python tests/cli/test_reference.py
	$(BIN)/python tests/test_api.py
	$(BIN)/python tests/test_settings_reference.py
	$(BIN)/python tests/test_builtins_reference.py

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable '.[dev,ts,postgres,dask]'
	touch $@
