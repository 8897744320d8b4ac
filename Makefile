# Each target sets up what it needs in a virtual environment here, and touches nothing else.
PYTHON ?= python3
BIN = .venv/bin

# The rclpy wheels must not meet a sourced ROS installation.
unexport PYTHONPATH LD_LIBRARY_PATH AMENT_PREFIX_PATH ROS_DISTRO RMW_IMPLEMENTATION
unexport _ROS_WHEELS_BOOTSTRAP_COMPLETE
export OMP_NUM_THREADS = 1
export OPENBLAS_NUM_THREADS = 1

.PHONY: demo test lint test-jazzy bench docs

demo: .venv/installed
	$(BIN)/lagrange demo $(ROBOT)

test: lint
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

test-jazzy: .venv-jazzy/installed
	.venv-jazzy/bin/pytest -n 2 -m ros

bench: .venv/tools
	$(BIN)/python benchmarks/run_all.py $(BENCH)

docs: .venv/installed
	$(BIN)/python -m lagrange_control.settings.reference > docs/parameters.md

.venv/installed: setup.py
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[all]"
	touch $@

.venv/tools: .venv/installed
	$(BIN)/pip install --quiet --editable ".[all,test,lint]"
	touch $@

.venv-jazzy/installed: setup.py
	$(PYTHON) -m venv .venv-jazzy
	.venv-jazzy/bin/pip install --quiet --editable ".[ros-jazzy,test]"
	touch $@
