# Each target installs what it needs into .venv.
PYTHON ?= python3
PORT ?= 9092
BIN := .venv/bin

.PHONY: install demo compile test test-lowest lint kafka faults bench-worker bench papers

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
	$(BIN)/rankdrift compile fborda kfc

# The demo compiles the models while it starts.
demo: .venv/installed
	@$(BIN)/rankdrift demo $(ARGS)

compile: .venv/installed-dev
	$(BIN)/rankdrift compile

# A test on Kafka waits for about three quarters of its time, so two cores carry six processes.
test: compile
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 6 --dist worksteal $(ARGS)

# The tests of the engine and the file readers, on the lowest versions that pyproject.toml allows.
# Long runs of our own logic are left to `test`, as they use no more of any library.
# The extras are only imported, and last, since `registry` raises confluent-kafka's version.
LOWEST := .cache/lowest
INSTALL_LOWEST := $(BIN)/uv pip install --quiet --python $(LOWEST)/venv
TEST_LOWEST := OMP_NUM_THREADS=1 NUMBA_CACHE_DIR=$(LOWEST)/numba $(LOWEST)/venv/bin/pytest -q -p no:cacheprovider
test-lowest: | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)/venv
	$(INSTALL_LOWEST) --resolution lowest-direct --editable .
	$(BIN)/uv pip freeze --quiet --python $(LOWEST)/venv --exclude-editable > $(LOWEST)/pins.txt
	$(INSTALL_LOWEST) --constraints $(LOWEST)/pins.txt \
		hypothesis jsonschema openpyxl pandas psutil pyarrow pytest pytest-timeout scipy
	$(TEST_LOWEST) tests/test_imports.py tests/engine tests/codecs tests/models/*/test_stored.py \
		tests/files --ignore tests/files/test_kcat.py --ignore tests/engine/test_budget.py \
		-k 'not (never_held and not auto-auto) and not room and not full_partition'
	$(INSTALL_LOWEST) --resolution lowest-direct --editable '.[aws,registry]'
	$(TEST_LOWEST) tests/test_imports.py

# The fault tests with three times the rounds.
faults: compile
	FAULT_SCALE=3 $(BIN)/pytest -n 2 -m faults $(ARGS)

bench-worker: compile
	$(BIN)/python -m benchmarks.worker $(ARGS)

# The other benchmarks: make bench NAME=drift_detection
bench: .venv/installed-bench
	$(BIN)/python -m benchmarks.$(or $(NAME),$(error name one: make bench NAME=drift_detection)) $(ARGS)

papers: .venv/installed
	$(BIN)/python -m benchmarks.papers $(if $(YEAST),--yeast $(YEAST)) $(ARGS)

# Node is needed for this alone.
ESLINT := .cache/eslint/node_modules
$(ESLINT):
	npm install --silent --no-audit --no-fund --prefix $(@D) eslint@9 @eslint/js@9 globals@16

lint: .venv/installed-dev $(ESLINT)
	NODE_PATH=$(ESLINT) $(ESLINT)/.bin/eslint pipeline/rankdrift/web/page
	$(BIN)/ruff check .
	$(BIN)/ruff check --select SLF001 pipeline producers
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python support/lint_names.py pipeline producers

kafka:
	@exec $(PYTHON) deploy/kafka/local_kafka.py --port $(PORT)
