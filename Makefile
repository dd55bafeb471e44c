PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

LOCK := requirements.lock
# Each worker starts a server, so the one that stays up serves a single process.
WORKERS := $(if $(LEAFPROBE_TEST_SERVER),,--numprocesses auto --maxprocesses 4) -p no:benchmark
PYTEST := $(BIN)/pytest $(WORKERS)
BENCH := --timeout 3600 --benchmark-quiet
USE_PG := $(if $(PG),programs=$$(scripts/install-postgres $(PG)) && LEAFPROBE_PG_BIN=$$programs)
QUICK := readers writes claims condition
VERSIONS ?= oldest newest
CALLS ?= 1000000
SEED ?= 1
PG_CONFIG ?= pg_config

# Container images set this, and each process that a test starts would compile leafprobe again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help demo test test-quick server lock test-stack test-frameworks soak lint bench bench-peers publish-functions install-extension postgres

help:
	@echo 'make demo               show leafprobe on a throwaway PostgreSQL'
	@echo 'make test               run the tests; PG=18 picks a version, ARGS= goes to pytest'
	@echo 'make test-quick         run the main tests, in under a minute'
	@echo 'make server             keep a server up, for one test at a time'
	@echo 'make test-stack         test with PgBouncer, pg_partman, replicas, horsies and the recipes'
	@echo 'make test-frameworks    test the Django and SQLAlchemy integrations; VERSIONS=oldest or newest'
	@echo 'make soak               compare CALLS= calls with the parent, a million by default, amid writes and DDL'
	@echo 'make lint               run ruff, mypy, import-linter and sqlfluff'
	@echo 'make lock               renew the versions that development and CI use'
	@echo 'make bench              run the benchmarks; ARGS= goes to pytest'
	@echo 'make bench-peers        compare with horsies and other ways, and draw the plot'
	@echo 'make publish-functions  publish readers; takes DSN= and CONFIG=, or TABLE= and ID='
	@echo 'make install-extension  install the files for CREATE EXTENSION leafprobe'

$(VENV)/installed: pyproject.toml $(LOCK)
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint $(LOCK) --editable '.[dev]'
	@touch $@

$(VENV)/with-%: $(VENV)/installed
	$(BIN)/pip install --quiet --constraint $(LOCK) --editable '.[$*]'
	@touch $@

postgres: $(VENV)/installed
	@$(BIN)/python -c 'from leafprobe.demo.server import Server; Server()' >/dev/null 2>&1 || scripts/install-postgres

demo: postgres
	@$(BIN)/leafprobe demo

test: postgres
	$(USE_PG) $(PYTEST) --ignore tests/stack --ignore tests/frameworks $(ARGS)

test-quick: postgres
	$(USE_PG) $(PYTEST) --unlinted tests/unit tests/golden $(QUICK:%=tests/integration/test_%.py) $(ARGS)

server: postgres
	@$(USE_PG) $(BIN)/python -m tests.server

lock: $(VENV)/installed
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip compile --quiet --universal --all-extras --no-annotate --no-emit-package leafprobe \
		--custom-compile-command 'make lock' --output-file $(LOCK) pyproject.toml $(ARGS)

test-stack: $(VENV)/with-recipes
	programs=$$(scripts/install-stack) && LEAFPROBE_PG_BIN=$$programs $(PYTEST) tests/stack $(ARGS)

test-frameworks: postgres
	scripts/install-stack >/dev/null
	for versions in $(VERSIONS); do \
		bin=$$(scripts/install-frameworks $$versions) && \
		$(USE_PG) $$bin/pytest $(WORKERS) tests/frameworks $(ARGS) || exit; \
	done

soak: postgres
	$(USE_PG) LEAFPROBE_SOAK_CALLS=$(CALLS) LEAFPROBE_SOAK_SEED=$(SEED) \
		$(BIN)/pytest -s -p no:benchmark tests/stack/test_soak.py $(ARGS)

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict generator
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/sqlfluff lint sql/*.sql
	$(BIN)/python scripts/lint_shapes.py

bench: postgres
	$(USE_PG) $(BIN)/pytest benchmarks --ignore benchmarks/peers $(BENCH) $(ARGS)

bench-peers: postgres $(VENV)/with-plots
	$(USE_PG) $(BIN)/pytest benchmarks/peers $(BENCH) $(ARGS)

install-extension: $(VENV)/installed
	share=$$($(PG_CONFIG) --sharedir) && \
		$(BIN)/leafprobe install --extension-files "$(DESTDIR)$$share/extension"

# These reach the recipe through the environment, unexpanded: a DSN must not show in the output or
# in the process list, and a name may hold quotes or a dollar sign.
unexport DSN CONFIG TABLE ID
publish-functions: export given_dsn := $(value DSN)
publish-functions: export given_config := $(value CONFIG)
publish-functions: export given_table := $(value TABLE)
publish-functions: export given_id := $(value ID)
publish-functions: $(VENV)/installed
	@LEAFPROBE_DSN="$${given_dsn:-$$LEAFPROBE_DSN}" $(BIN)/leafprobe publish \
		$${given_config:+--config "$$given_config"} \
		$${given_table:+--table "$$given_table"} $${given_id:+--id "$$given_id"}
