PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# With CPU=1, PyTorch comes from here, without CUDA.
CPU_INDEX ?= https://download.pytorch.org/whl/cpu

.PHONY: demo test lint docs wheel oldest install benchmark

demo: $(INSTALLED)
	$(BIN)/graphdoor demo

test: lint docs
	$(BIN)/pytest --numprocesses 2 --dist worksteal

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(INSTALLED)
	$(BIN)/mkdocs build --strict --quiet

# Install a wheel into an empty environment outside the checkout, and run the demo there.
wheel: $(INSTALLED)
	set -e; place=$$(mktemp -d); trap 'rm -rf "$$place"' EXIT; \
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir "$$place" .; \
	$(PYTHON) -m venv "$$place/venv"; \
	"$$place/venv/bin/pip" install --quiet --no-compile --constraint constraints.txt "$$place"/*.whl; \
	cd "$$place"; GRAPHDOOR_CACHE=cache venv/bin/graphdoor demo; \
	GRAPHDOOR_CACHE=cache venv/bin/graphdoor scan synthetic

# Run the tests on the oldest versions that pyproject.toml allows.
oldest:
	$(PYTHON) -m venv .venv-oldest
	grep -oE '"[a-z-]+>=[0-9.]+' pyproject.toml | tr -d '"' | sed 's/>=/==/' > .venv-oldest/pins.txt
	.venv-oldest/bin/pip install --quiet --constraint .venv-oldest/pins.txt --editable '.[test]'
	.venv-oldest/bin/pytest

benchmark: $(INSTALLED)
	$(BIN)/python benchmarks/run.py

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
ifdef CPU
	$(BIN)/python -m pip install --constraint constraints.txt --index-url $(CPU_INDEX) --no-deps torch
else
	@echo "On Linux, PyTorch brings several GB of CUDA packages. To do without, stop and add CPU=1."
endif
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[dev]'
	touch $@
