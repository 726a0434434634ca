PYTHON ?= python3
BIN := .venv/bin
RUN := runs/demo-$(shell date +%Y%m%d-%H%M%S)
TEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal
OUTPUT ?= runs/experiment
IMAGE_PYTHON ?= 3.12
IMAGE_PLATFORMS ?= manylinux_2_28_x86_64 manylinux2014_x86_64

.PHONY: setup demo sandbox experiment test test-all paper gpu-bundle gpu-check coverage lint format

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "focus_pl needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: setup
	$(BIN)/python main.py test --model.source focus-medium --model.verify '{}' --run_dir $(RUN)/focus-medium
	@$(BIN)/python -m focus_pl.reports.demo_report $(RUN) focus-medium
	$(MAKE) -f scripts/sandbox.mk OUTPUT=$(RUN)/sandbox METHODS=paper
	@$(BIN)/python -m focus_pl.reports.demo_report $(RUN)/sandbox start paper
	$(BIN)/python main.py fit -c configs/demo/grpo.yaml --run_dir $(RUN)/grpo

sandbox: setup
	$(MAKE) -f scripts/sandbox.mk

experiment: setup
	$(if $(DATA),,$(error give the folder of scripts/photographs.py: make experiment DATA=FOLDER))
	$(BIN)/python benchmarks/experiment.py --data "$(DATA)" --output "$(OUTPUT)" $(OPTIONS)

test: setup
	$(TEST) -m "not slow"

test-all: setup
	$(TEST)

# A plan needs no `setup`, and so no network.
paper: $(if $(PLAN),,setup)
	@$(MAKE) --no-print-directory -f scripts/paper.mk

# The wheels that a PyTorch image lacks. gpu-check installs them into a temporary folder.
gpu-bundle:
	rm -rf dist/gpu-bundle
	$(PYTHON) -m pip download --quiet --no-deps --only-binary :all: --dest dist/gpu-bundle \
	  --python-version $(IMAGE_PYTHON) $(IMAGE_PLATFORMS:%=--platform %) --requirement benchmarks/gpu_bundle.txt
	@du -sh dist/gpu-bundle

# With no `setup`, since a GPU machine may have no network.
gpu-check:
	$(or $(wildcard $(BIN)/python),$(PYTHON)) benchmarks/gpu_check.py $(OPTIONS)

coverage: setup
	$(TEST) --cov --cov-report=term:skip-covered --cov-fail-under=90

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: setup
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
