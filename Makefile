PYTHON ?= python3
BIN := .venv/bin
RUN := runs/demo-$(shell date +%Y%m%d-%H%M%S)
TEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal
OUTPUT ?= runs/experiment

.PHONY: setup demo experiment test gpu-check coverage lint format help-pages

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "focus_pl needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: setup
	$(BIN)/python main.py test --run_dir $(RUN)/before
	$(BIN)/python main.py fit --config configs/demo.yaml --run_dir $(RUN)/train
	$(BIN)/python main.py test --ckpt_path $(RUN)/train/checkpoints/last.ckpt --run_dir $(RUN)/after
	@$(BIN)/python -m focus_pl.reports.demo_report $(RUN)

experiment: setup
	$(if $(DATA),,$(error give the folder of scripts/gqa_photographs.py: make experiment DATA=FOLDER))
	$(BIN)/python benchmarks/experiment.py --data "$(DATA)" --output "$(OUTPUT)" $(OPTIONS)

test: setup
	$(TEST)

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

# After a change to an option.
help-pages: setup
	$(BIN)/python scripts/help_pages.py
