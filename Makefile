PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint constraints.txt

.PHONY: setup demo test test-slow check-wheel lint pins demo-bundle

setup: .venv/.installed

# moodwatch without its extras.
.venv/.core: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv==0.14.0
	$(INSTALL) --editable .
	$(BIN)/python -m compileall -q shared streams services
	touch $@

.venv/.installed: .venv/.core
	$(INSTALL) --all-extras --requirement pyproject.toml
	touch $@

# PyPI's torch for Linux cannot be imported without CUDA's libraries, and together they take 5 GB.
# So without a GPU the demo shows the detector, unless `make setup` has been run.
demo: $(if $(shell nvidia-smi --list-gpus 2>/dev/null | grep '^GPU'),setup,.venv/.core)
	$(BIN)/moodwatch demo

test: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile -m 'not install and not slow'

# Faults and wrong clocks on running systems, which have to be waited out.
test-slow: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile -m slow

check-wheel: setup
	$(BIN)/pytest -m install tests/install

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Run after changing the simulator, the features or BD-Net.
demo-bundle: setup
	scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && \
	$(BIN)/moodwatch simulate --out "$$scratch/demo-cohort" --patients 320 --weeks 52 --seed 2025 && \
	$(BIN)/moodwatch train "$$scratch/demo-cohort" --out services/moodwatch_services/demo_bundle

# Run after changing the dependencies in pyproject.toml.
pins:
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --output-file constraints.txt
