# Each target installs what it needs into .venv. Settings are variables: JURYBOX_PORT=9000 make run
VENV ?= .venv
BIN := $(VENV)/bin
# uv finds or fetches the Python that .python-version names. A machine without uv gets one in .uv.
UV := $(or $(shell command -v uv),.uv/bin/uv)
INSTALL := $(UV) pip install --quiet --python $(VENV) --compile-bytecode --constraints constraints.txt \
	--only-binary :all: --no-binary jurybox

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

# In this folder pyenv's python3 would be the one that .python-version names, which may be absent.
.uv/bin/uv:
	cd / && python3 -m venv '$(CURDIR)/.uv'
	.uv/bin/python -m pip install --quiet --disable-pip-version-check --only-binary :all: uv

$(VENV)/.python: .python-version | $(UV)
	$(UV) venv --quiet --clear --python $$(cat .python-version) $(VENV)
	@touch $@

$(VENV)/.service: $(VENV)/.python pyproject.toml constraints.txt | $(UV)
	@echo "Installing jurybox into $(VENV), which takes a minute."
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.dev: $(VENV)/.python pyproject.toml constraints.txt | $(UV)
	@echo "Installing jurybox and its test tools into $(VENV), which takes a minute or two."
	$(INSTALL) --editable '.[dev]'
	@touch $(VENV)/.service $@
