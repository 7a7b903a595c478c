# `make run` and `make test` work on a fresh checkout: each installs what it needs into $(VENV).

PYTHON ?= python3
VENV ?= .venv
JOBS ?= 2
ARGS ?= --source sim --fault overheating
HTTP ?= 127.0.0.1:8750

TORCH_VERSION := 2.13.0
TORCH_CPU_INDEX := https://download.pytorch.org/whl/cpu
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip

.DEFAULT_GOAL := run
.PHONY: run test lint format system-packages

run: $(VENV)/.installed
	$(BIN)/agent run $(if $(HTTP),--http $(HTTP)) $(ARGS)

test: system-packages lint
	$(BIN)/pytest -n $(JOBS) --dist worksteal

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.installed-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

system-packages:
	@sh .ci/system-packages

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "fluxwatch needs Python 3.11 or newer: make PYTHON=python3.12" >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(PIP) install --quiet --editable .
	@touch $@

# On Linux, PyPI's torch brings several GB of CUDA, so the CPU build goes in first: from pip's own
# sources if they have it, or else from PyTorch's index. A torch that is already there stays.
$(VENV)/.installed-dev: pyproject.toml | $(BIN)/pip
	$(PIP) show --quiet torch 2>/dev/null || \
		$(PIP) install --quiet --no-deps torch==$(TORCH_VERSION)+cpu 2>/dev/null || \
		$(PIP) install --quiet --no-deps torch==$(TORCH_VERSION) --index-url $(TORCH_CPU_INDEX)
	$(PIP) install --quiet --editable '.[train,dev]'
	@touch $@ $(VENV)/.installed
