PYTHON ?= python3
VENV ?= .venv
FUZZ ?= -max_total_time=40
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

# Tests run in parallel, where BLAS threads only get in each other's way.
export OPENBLAS_NUM_THREADS ?= 1

.PHONY: demo docs test lint test-fast test-slow fuzz install

demo: $(INSTALLED)
	$(BIN)/outreach run clinic

docs: $(INSTALLED)
	$(BIN)/python docs/generate.py

test: lint test-fast

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-fast: $(INSTALLED)
	$(BIN)/pytest -n 2 -m "not slow"

test-slow: $(INSTALLED)
	$(BIN)/pytest -n 2 -m slow

fuzz: $(INSTALLED)
	for parser in expressions durations weekdays hours targets; do \
	  $(BIN)/python tests/fuzz_parsers.py $$parser $(FUZZ) -verbosity=0 || exit 1; \
	done

install: $(INSTALLED)

# uv installs several times as fast as pip. Without bytecode, every process may compile pandas anew.
$(INSTALLED): pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable ".[dev]"
	touch $@

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(None if sys.version_info >= (3, 14) else \
	  "Python 3.14 or newer is needed; try: make PYTHON=python3.14")'
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv
