PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: install demo test-fast test test-slow lint bench

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e ".[dev,local,report,polars,mcp]"
	touch $@

demo: install
	$(BIN)/python -m demo

# One worker takes the smoke scenario, and the other steals its share of the rest.
test-fast: install
	$(BIN)/python -m pytest -m "smoke or not (spark or slow)" -n 2 --dist worksteal

# A file's tests share fixtures that are slow to build, so each file stays with one worker.
test: install
	$(BIN)/python -m pytest -m "not slow" -n 2 --dist loadfile

test-slow: install
	$(BIN)/python -m pytest -m slow -n 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python -m benchmarks $(CASES)
