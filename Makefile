PYTHON ?= python3
BIND ?= 127.0.0.1:8000
BIN := .venv/bin
PYTEST := $(BIN)/pytest
ifeq ($(DATABASE),postgresql)
PYTEST := $(BIN)/python -m tests.support.services $(PYTEST)
endif
# The newest versions of some packages need a newer Python, so one from pyenv is used if there is one.
NEWEST_PYTHON ?= $(lastword $(PYTHON) $(sort $(wildcard $(HOME)/.pyenv/versions/3.1[2-9].*/bin/python)))
# Between them, these use every package that the portal depends on.
DEPENDENCY_TESTS := tests/hpcportal/test_gate.py tests/hpcportal/test_sign_in.py \
	tests/hpcportal/test_outside_sign_in.py tests/hpcportal/test_slow_requests.py \
	tests/hpcportal/test_installation.py::test_prometheus_accepts_the_metrics \
	tests/hpcportal/test_faults.py::test_a_killed_worker_and_a_restarted_redis \
	tests/jobs/polling/prometheus/test_failures.py tests/jobs/sources/test_saved_files.py \
	tests/jobs/test_ingest.py tests/reports/notes/test_admin.py \
	tests/reports/waiting/test_forecasts.py::test_a_replay_learns_of_the_few_jobs_that_wait_long \
	tests/reports/waiting/test_forecasts.py::test_the_page_and_the_replay_give_the_same_forecast

.PHONY: run demo test test-live test-lowest test-newest lint bench screenshots

run: .venv/has-core
	@$(BIN)/hpcportal serve --bind $(BIND) --demo-if-empty

demo: .venv/has-core
	@$(BIN)/hpcportal demo --bind $(BIND)

test: .venv/has-test
	$(PYTEST) -n 2 --dist loadfile $(ARGS)

test-live: .venv/has-test .venv/snakemake/bin/snakemake
	$(BIN)/pytest tests/live $(ARGS)

test-lowest:
	$(PYTHON) -m venv --clear .venv/lowest
	$(PYTHON) -I tests/support/lowest_versions.py > .venv/lowest/constraints.txt
	.venv/lowest/bin/pip install --quiet --no-compile --constraint .venv/lowest/constraints.txt --editable '.[test,ldap]'
	.venv/lowest/bin/pytest --nomigrations $(DEPENDENCY_TESTS)

test-newest:
	$(NEWEST_PYTHON) -m venv --clear .venv/newest
	.venv/newest/bin/pip install --quiet --no-compile --editable '.[test,ldap]'
	.venv/newest/bin/pytest --nomigrations $(DEPENDENCY_TESTS)

lint: export HPCPORTAL_DATA_DIR = $(CURDIR)/.venv/lint-data
lint: .venv/has-test .venv/has-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/hpcportal makemigrations --check --dry-run

bench: .venv/has-test .venv/has-bench
	$(BIN)/python -m tests.benchmarks $(ARGS)

screenshots: .venv/has-test
	$(BIN)/python -m tests.browser.screenshots

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "hpcportal needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

# Snakemake has an environment of its own, as it does on a cluster.
.venv/snakemake/bin/snakemake: | $(BIN)/pip
	$(PYTHON) -m venv .venv/snakemake
	.venv/snakemake/bin/pip install --quiet snakemake==9.27.2 snakemake-executor-plugin-slurm==2.8.0

# has-core is the portal alone; any other name adds that extra.
.venv/has-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.$(if $(filter core,$*),,[$*])'
	@$(BIN)/python -m compileall -q hpcportal jobs reports
	@touch $@
