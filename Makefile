PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: help demo test lint bench publish-functions postgres

help:
	@echo 'make demo               show leafprobe on a throwaway PostgreSQL'
	@echo 'make test               run the tests; ARGS= goes to pytest'
	@echo 'make lint               run ruff, mypy and sqlfluff'
	@echo 'make bench              run the benchmarks; ARGS= goes to pytest'
	@echo 'make publish-functions  publish readers; takes DSN= and CONFIG=, or TABLE= and ID='

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@

postgres: $(VENV)/installed
	@$(BIN)/python -m leafprobe.demo.binaries >/dev/null 2>&1 || scripts/install-postgres

demo: postgres
	@$(BIN)/leafprobe demo

test: postgres
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 -p no:benchmark $(ARGS)

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict generator
	$(BIN)/sqlfluff lint sql/*/*.sql

bench: postgres
	$(BIN)/pytest benchmarks --timeout 3600 --benchmark-quiet $(ARGS)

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
