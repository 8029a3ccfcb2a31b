PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
UV := .tools/bin/uv

unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint bench soak mutate

run: $(VENV)/.synced
	@$(BIN)/oncegate quickstart $(ARGS)

test: lint
	$(BIN)/pytest -q -n 3 $(ARGS)

mutate: $(VENV)/.synced
	$(BIN)/python -m tests.mutation $(ARGS)

lint: $(VENV)/.synced
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p oncegate
	$(BIN)/lint-imports

bench: $(VENV)/.synced build/peers/.synced
	$(BIN)/python -m tests.benchmarks --peers build/peers $(ARGS)

soak: $(VENV)/.synced
	$(BIN)/python -m tests.faults.soak $(ARGS)
	FLEET_KEYS=1000 $(BIN)/pytest -q tests/faults/test_fleet.py

build/peers/.synced: tests/benchmarks/subjects/requirements.txt | $(UV)
	$(UV) venv --quiet --allow-existing --python $(PYTHON) build/peers
	$(UV) pip install --quiet --compile-bytecode --python build/peers -r $<
	@touch $@

$(VENV)/.synced: pyproject.toml uv.lock | $(UV)
	UV_PROJECT_ENVIRONMENT=$(VENV) $(UV) sync --quiet --compile-bytecode --locked --all-extras --python $(PYTHON)
	@touch $@

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv
