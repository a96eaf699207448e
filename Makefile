# Each target installs what it needs into .venv. Settings are variables: JURYBOX_PORT=9000 make run
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: run test check bench openapi

run: $(VENV)/.service
	$(BIN)/jurybox serve --demo

test: $(VENV)/.dev
	$(BIN)/pytest -n 2 --dist loadfile

check: $(VENV)/.dev
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/jurybox openapi | cmp - openapi.json || { echo "Run make openapi."; exit 1; }

bench: $(VENV)/.dev
	$(BIN)/python -m benchmarks.serving --peers fastapi-sklearn

openapi: $(VENV)/.service
	document=$$($(BIN)/jurybox openapi) && printf '%s\n' "$$document" > openapi.json

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("jurybox needs Python 3.11 or later. Name one, as in: make run PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.service: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing jurybox into $(VENV), which takes a minute or two."
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing jurybox and its test tools into $(VENV), which takes a few minutes."
	$(INSTALL) --editable '.[dev]'
	@touch $(VENV)/.service $@
