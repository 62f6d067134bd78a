# Each target installs what it needs into .venv.
PYTHON ?= python3
PORT ?= 9092
BIN := .venv/bin

.PHONY: install demo test lint kafka faults bench-worker bench-models papers

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "rankdrift needs Python 3.11 or later: try make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/installed: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --editable .
	@touch $@

.venv/installed-%: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --editable '.[$*]'
	@touch $@ .venv/installed

install: .venv/installed

demo: .venv/installed
	@$(BIN)/rankdrift demo $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

kafka:
	@exec $(PYTHON) deploy/kafka/local_kafka.py --port $(PORT)
