PYTHON ?= python3
BIN := .venv/bin
# CARLA's wheel needs glibc 2.31. setup.py leaves it out on the other systems that have no wheel.
CARLA := $(shell getconf GNU_LIBC_VERSION 2>/dev/null | awk -F. '$$2 >= 31 { print ",carla" }')
EXTRAS := dev,box2d,mujoco,procgen,arrow,pettingzoo,export,mlflow,wandb,ray$(CARLA)

# uv takes seconds where pip takes minutes. pip steps in where only it knows the local mirror.
pip-install = $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python -e '$(1)' \
	|| $(BIN)/python -m pip install -e '$(1)'

.PHONY: run test test-fast lint install bench docs

# Without CARLA_ROOT, so that the first run is always in the embedded town.
run: .venv/.core
	@env -u CARLA_ROOT $(BIN)/coach -p Carla_A3C_Small -n 8 $(RUN_FLAGS)
	@echo "Train the full-size network: $(BIN)/coach -p Carla_A3C -n 8"

# Some tests mostly wait for other processes, so a third worker keeps two cores busy.
test: install
	$(BIN)/pytest -n 3 --dist loadfile $(PYTEST_FLAGS)

test-fast: install
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow and not system" $(PYTEST_FLAGS)

# import-linter must see presets/ and environments/ where an install puts them.
lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	rm -rf build/lint && mkdir -p build/lint
	cp -r coach build/lint/ && cp -r presets environments build/lint/coach/
	cd build/lint && ../../$(BIN)/lint-imports --no-cache --no-logo ../../pyproject.toml

docs: install
	$(BIN)/mkdocs build --strict

bench: install build/peers/.ready build/factory/.tried
	$(BIN)/python benchmarks/peers/compare.py --peers build/peers/bin/python \
		--sample-factory build/factory/bin/python $(BENCH_FLAGS)
	ONEDNN_MAX_CPU_ISA=AVX2 $(BIN)/python benchmarks/peers/limits.py
	$(BIN)/python benchmarks/sleeping.py
	$(BIN)/python benchmarks/headline.py
	$(BIN)/python benchmarks/single_row.py
	$(BIN)/python benchmarks/scaling.py
	rm -f build/solving.json
	$(BIN)/python benchmarks/peers/solving.py --peers build/peers/bin/python

# Where Sample Factory does not install, the comparison goes on without it.
build/factory/.tried: benchmarks/peers/requirements-sample-factory.txt
	$(PYTHON) -m venv build/factory
	build/factory/bin/python -m pip install --quiet -r $< || rm -r build/factory/bin
	@touch $@

build/peers/.ready: benchmarks/peers/requirements.txt
	$(PYTHON) -m venv build/peers
	build/peers/bin/python -m pip install --quiet -r $<
	@touch $@

install: .venv/.all

.venv/.core: setup.py pyproject.toml | $(BIN)/uv
	@echo "Installing Coach into .venv" >&2
	@$(call pip-install,.)
	@touch $@

.venv/.all: setup.py pyproject.toml Makefile | $(BIN)/uv
	@echo "Installing Coach and its extras into .venv" >&2
	@$(call pip-install,.[$(EXTRAS)])
	@touch .venv/.core $@

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else \
		"Coach needs Python 3.11 or later: try make PYTHON=python3.11")'
	@$(PYTHON) -m venv .venv
	@$(BIN)/python -m pip install --quiet uv
