PYTHON ?= python3
# A version, which uv finds or fetches, or the path of an interpreter.
NEWEST_PYTHON ?= 3.14
# More than a small machine has cores, because many tests wait for a server, a lease or a time limit.
TEST_PROCESSES ?= 5
VENV ?= .venv
BIN := $(VENV)/bin
UV := .tools/bin/uv

unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint bench soak mutate compat oldest newest smoke sbom screenshots

run: $(VENV)/.synced
	@$(BIN)/oncegate quickstart $(ARGS)

test: lint build/generator/.synced
	$(BIN)/pytest -q -n $(TEST_PROCESSES) --dist worksteal $(ARGS)

compat: oldest newest

# The suite on the floors of pyproject.toml, and on the newest Python with the locked versions.
oldest newest: %: build/%/.synced build/generator/.synced
	build/$@/bin/pytest -q -n $(TEST_PROCESSES) --dist worksteal $(ARGS)

# The few tests on the floors that CI has time for.
smoke: build/oldest/.synced
	build/oldest/bin/pytest -q -n 2 tests/e2e/test_quickstart.py::test_quickstart_can_be_run_again \
		tests/entrypoints/library/test_gate.py tests/entrypoints/http/test_metrics.py

# The locked dependencies with every extra, as a CycloneDX software bill of materials.
SBOM ?= build/sbom.cdx.json
sbom: | $(UV)
	@mkdir -p $(dir $(SBOM))
	$(UV) export --quiet --frozen --all-extras --no-default-groups --format cyclonedx1.5 \
		--preview-features sbom-export --output-file $(SBOM)

mutate: $(VENV)/.synced
	$(BIN)/python -m tests.tools.mutation $(ARGS)

screenshots: $(VENV)/.synced
	$(BIN)/python -m tests.tools.screenshots $(ARGS)

lint: $(VENV)/.synced
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p oncegate
	$(BIN)/lint-imports

bench: $(VENV)/.synced build/peers/.synced
	$(BIN)/python -m tests.tools.benchmarks --peers build/peers $(ARGS)

soak: $(VENV)/.synced
	$(BIN)/python -m tests.faults.soak $(ARGS)
	$(BIN)/python -m tests.faults.partitions
	$(BIN)/python -m tests.faults.large_file
	FLEET_KEYS=1000 $(BIN)/pytest -q tests/faults/test_fleet.py

build/peers/.synced: tests/tools/benchmarks/subjects/requirements.txt | $(UV)
	$(UV) venv --quiet --allow-existing --python $(PYTHON) build/peers
	$(UV) pip install --quiet --compile-bytecode --python build/peers -r $<
	@touch $@

# openapi-python-client needs an older Typer than the locked one, so it is installed apart.
build/generator/.synced: tests/entrypoints/http/generator-requirements.txt | $(UV)
	$(UV) venv --quiet --allow-existing --python $(PYTHON) build/generator
	$(UV) pip install --quiet --compile-bytecode --python build/generator -r $<
	@touch $@

# The test tools take their newest versions that go with the floors. An old Starlette's test client
# needs httpx.
build/oldest/.synced: pyproject.toml | $(UV)
	$(UV) venv --quiet --clear --python $(PYTHON) build/oldest
	$(UV) pip compile --quiet --python build/oldest --all-extras --no-deps \
		--resolution lowest-direct -o build/oldest/floors.txt $<
	$(UV) pip install --quiet --python build/oldest -c build/oldest/floors.txt \
		-e . -r $< --all-extras --group test httpx
	@touch $@

build/newest/.synced: pyproject.toml uv.lock | $(UV)
	UV_PROJECT_ENVIRONMENT=build/newest $(UV) sync --quiet --locked --all-extras \
		--no-default-groups --group test --python $(NEWEST_PYTHON)
	@touch $@

$(VENV)/.synced: pyproject.toml uv.lock | $(UV)
	UV_PROJECT_ENVIRONMENT=$(VENV) $(UV) sync --quiet --compile-bytecode --locked --all-extras --python $(PYTHON)
	@touch $@

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv
