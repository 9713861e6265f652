# Each target sets up what it needs in .venv. PYTHON must be 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmark clean

demo: .venv/package.installed
	mkdir -p .venv/demo
	$(BIN)/treewright example iris --output .venv/demo/iris.csv
	$(BIN)/treewright fit .venv/demo/iris.csv --output .venv/demo/iris.tw
	$(BIN)/treewright predict .venv/demo/iris.tw .venv/demo/iris.csv --proba --output .venv/demo/predictions.csv
	head -n 4 .venv/demo/predictions.csv

test: .venv/test.installed
	$(BIN)/python -m pytest $(PYTEST_ARGS)

# The test extra brings the libraries whose types mypy checks against.
lint: .venv/test.installed .venv/lint.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/benchmark.installed
	$(BIN)/python -m benchmarks $(BENCHMARK_ARGS)

clean:
	rm -rf .venv

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/package.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/%.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[$*]"
	touch $@
