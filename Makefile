PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test check shipped

install: .venv/installed

# The base package is all that the demo needs. The extras bring torch, which is gigabytes.
.venv/base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable .
	touch $@

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable ".[train,gpu,dev]"
	touch .venv/base $@

demo: .venv/base
	$(BIN)/emitterwatch demo

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile

check: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright

# The models that ship in the package, all from simulated data.
shipped: install
	rm -rf build/simulated
	$(BIN)/emitterwatch simulate build/simulated/demo --preset ook --emitters 4 --bursts 100
	$(BIN)/emitterwatch train build/simulated/demo --out models/shipped/demo.bundle --false-unknown-rate 0.002 --device cpu
	$(BIN)/emitterwatch simulate build/simulated/adsb --frames --emitters 30 --bursts 60
	$(BIN)/emitterwatch train build/simulated/adsb --profile adsb --no-gallery --out models/shipped/adsb.bundle --device cpu
	$(BIN)/python -m emitterwatch.training.general models/shipped/general.bundle
	$(BIN)/emitterwatch train-modulation --out models/shipped/modulation.svm
