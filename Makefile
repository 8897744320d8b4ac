# Each target sets up what it needs in a virtual environment here, and touches nothing else.
PYTHON ?= python3
BIN = .venv/bin

# What Ubuntu 22.04, and so ROS 2 Humble, ships. There are no rclpy wheels for it.
HUMBLE_PYTHON ?= python3.10
HUMBLE = numpy==1.21.5 scipy==1.8.0 sympy==1.9 mpmath==1.2.1 matplotlib==3.5.1 pyparsing==2.4.7 \
	lxml==4.8.0 pillow==9.0.1

# The rclpy wheels must not meet a sourced ROS installation.
unexport PYTHONPATH LD_LIBRARY_PATH AMENT_PREFIX_PATH ROS_DISTRO RMW_IMPLEMENTATION
unexport _ROS_WHEELS_BOOTSTRAP_COMPLETE
# The tests start some 150 processes, and each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE
export OMP_NUM_THREADS = 1
export OPENBLAS_NUM_THREADS = 1

.PHONY: demo test lint test-jazzy test-humble bench docs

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

test-humble: .venv-humble/installed
	.venv-humble/bin/pytest -n auto --maxprocesses 4 --dist worksteal $(TESTS)

bench: .venv/tools
	$(BIN)/python benchmarks/run_all.py $(BENCH)

docs: .venv/installed
	$(BIN)/python docs/generate.py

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

# Pinocchio's wheels ask for NumPy 2 but run on 1.21, so the old versions go in over them.
# It goes in alone and first, or pip searches for minutes among its libraries' versions.
.venv-humble/installed: setup.py Makefile
	$(HUMBLE_PYTHON) -m venv .venv-humble
	.venv-humble/bin/pip install --quiet pin==4.1.0
	.venv-humble/bin/pip install --quiet --editable ".[test]"
	.venv-humble/bin/pip install --quiet --no-deps $(HUMBLE)
	touch $@
