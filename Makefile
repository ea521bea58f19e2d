PYTHON ?= python3
BIN := .venv/bin
# In order of their names: by default a file with one long test would start last, and leave the other cores idle.
PYTEST := $(BIN)/pytest --quiet --numprocesses auto --dist loadfile --no-loadscope-reorder

.PHONY: install demo test test-integration lint validate-all bench reference sets sandbox

install: .venv/installed

demo: install sandbox
	$(BIN)/vulnmark demo

test: .venv/installed-dev sandbox
	$(PYTEST)

# These need Docker, Chromium and llama.cpp, which .ci/run installs.
test-integration: .venv/installed-dev sandbox
	$(PYTEST) -m integration --durations 15

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

validate-all: install sandbox
	$(BIN)/vulnmark repair validate --strict --set all

bench: .venv/installed-dev sandbox
	$(BIN)/python -m benchmarks

reference: install
	$(BIN)/python -m scripts.command_reference >docs/commands.md

sets: install
	$(BIN)/python -m scripts.task_sets

sandbox: install
	@scripts/ensure-sandbox

.venv/installed: pyproject.toml
	@scripts/install $(PYTHON) report
	@touch $@

.venv/installed-dev: pyproject.toml
	@scripts/install $(PYTHON) dev
	@touch $@ .venv/installed
