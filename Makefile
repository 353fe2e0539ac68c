PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready

.PHONY: demo test test-slow lint benchmark gpu-check

demo: $(READY)
	$(BIN)/panoexport demo $(if $(IMAGE),"$(IMAGE)") $(if $(HEIGHT),--camera-height $(HEIGHT))

test: $(READY)
	$(BIN)/pytest

test-slow: $(READY)
	$(BIN)/pytest -m slow

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(READY)
	$(BIN)/python benchmarks/networks.py
	$(BIN)/python benchmarks/serving.py
	$(BIN)/python benchmarks/learning.py

gpu-check: $(READY)
	$(BIN)/python -c "from panoexport.runtime import backends; print(backends.cuda.gpu(0).name)"
	$(BIN)/pytest -m gpu
	$(MAKE) benchmark

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[all,tensorrt-rtx,dev]"
	touch $@
