PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Where the clones of OpenQA-eval, LLMBar and tau-bench are, for `make study`.
CLONES ?= $(if $(CIAGENT_CORPUS),$(CIAGENT_CORPUS)/original)

# The tests start many processes, and each would compile what it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-all lint generated study bench

demo: $(VENV)/.installed
	$(BIN)/ciagent demo

test: $(VENV)/.installed-dev
	$(BIN)/pytest -n auto -m "not slow"

test-all: $(VENV)/.installed-dev
	$(BIN)/pytest -n auto

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

generated: $(VENV)/.installed-dev
	$(BIN)/python -m ciagent.cli.schemas schemas
	$(BIN)/python docs/generate.py

study: $(VENV)/.installed
	$(BIN)/python -m benchmarks.study $(CLONES)

bench: $(VENV)/.installed-dev
	$(BIN)/python benchmarks/bench.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

# uv is many times faster, but does not read pip's settings, such as a mirror.
$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable '.[dev]' \
		|| $(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ $(VENV)/.installed
