PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready
export ORT_DISABLE_TELEMETRY := 1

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
	$(BIN)/python benchmarks/serving.py --exports
	$(BIN)/python benchmarks/cameras.py
	$(BIN)/python benchmarks/bulk.py
	$(BIN)/python benchmarks/http_server.py
	$(BIN)/python benchmarks/learning.py

gpu-check: $(READY)
	$(BIN)/python -c "from panoexport.runtime import backends; print(backends.cuda.gpu(0).name)"
	$(BIN)/pytest -m gpu
	$(BIN)/python benchmarks/variants.py
	$(MAKE) benchmark

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[all,tensorrt-rtx,dev]"
	touch $@
