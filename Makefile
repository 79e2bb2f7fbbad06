PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

.PHONY: run test lint test-cuda

run: $(READY)
	@sh .ci/system-packages open3d
	$(BIN)/gamla app

test: lint
	@sh .ci/system-packages open3d chromium
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-cuda: $(READY)
	$(BIN)/pytest tests/cuda

$(READY): requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.txt
	$(BIN)/pip install --quiet --no-deps --no-build-isolation -e .
	touch $@
