PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet
TORCH := torch==2.13.0

.PHONY: demo test

# The examples hold errors on purpose, so some cases are flagged.
demo: .venv/.run
	$(BIN)/chartproof validate examples/cases.csv

test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q

# On Linux, PyPI's torch brings 3 GB of CUDA. Without a GPU take the CPU build: from wherever pip is set up to look,
# or else from PyTorch's own index.
.venv/.torch:
	$(PYTHON) -m venv .venv
	if [ "$$(uname)" = Linux ] && ! nvidia-smi >/dev/null 2>&1; then \
	  $(PIP) "$(TORCH)+cpu" 2>/dev/null || $(PIP) "$(TORCH)" --index-url https://download.pytorch.org/whl/cpu; \
	fi
	touch $@

.venv/.run: .venv/.torch pyproject.toml
	$(PIP) --editable .
	touch $@

.venv/.dev: .venv/.torch pyproject.toml
	$(PIP) --editable '.[dev]'
	touch $@
