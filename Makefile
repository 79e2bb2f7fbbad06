PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
READERS ?= .readers

.PHONY: run test lint test-cuda test-readers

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

# Other programs open what we write. PDAL and GDAL come from conda-forge, so this needs micromamba.
test-readers: $(READY) $(READERS)/programs/bin/pdal $(READERS)/scanpy/ready $(READERS)/gmsh/ready
	@sh .ci/system-packages mesh-readers
	GAMLA_READERS=$(abspath $(READERS)) $(BIN)/pytest tests/readers

$(READERS)/programs/bin/pdal:
	micromamba create --quiet --yes --prefix $(abspath $(READERS))/programs --channel conda-forge libpdal-core libgdal-core

$(READERS)/%/ready:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet $*
	touch $@

$(READY): requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.txt
	$(BIN)/pip install --quiet --no-deps --no-build-isolation -e .
	touch $@
