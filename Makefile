PYTHON ?= python3
TEST_WORKERS ?= 2
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/hit demo

# A file's tests share fixtures, so they stay on one worker. Two workers with a thread each get far
# more done than one with two.
test: .venv/installed
	OMP_NUM_THREADS=1 MKL_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest \
		--numprocesses $(TEST_WORKERS) --dist loadfile --no-loadscope-reorder --durations 15

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The stack asks for OpenCV's desktop build, which cannot load on a server without libGL.
.venv/installed: setup.cfg setup.py pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install $(PIP_OPTIONS) --editable '.[dev]'
	$(BIN)/python -c 'import cv2' 2>/dev/null || \
		$(BIN)/pip install --force-reinstall --no-deps opencv-contrib-python-headless
	touch $@
