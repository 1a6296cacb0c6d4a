PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench headline

demo: $(VENV)/.run
	$(BIN)/patchbench run

test: $(VENV)/.test
	$(BIN)/pytest --numprocesses auto --dist loadfile --ignore tests/benchmarks

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.bench
	$(BIN)/pytest tests/benchmarks

headline: $(VENV)/.run
	$(BIN)/patchbench run --preset strongest --dataset vehicles --splits 20 --seed 2718 --budget 10,all
	$(BIN)/patchbench run --preset strongest --dataset caltech101 --dataset horses --splits 5 --seed 2027

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.bench: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
