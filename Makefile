# Installs what is missing and drives the CMake project. README.md describes the targets.

PYTHON ?= python3
CUDA_HOME ?= /usr/local/cuda
JOBS ?= $(shell nproc)

BUILD_PACKAGES := ninja-build python3-dev python3-venv flatbuffers-compiler libflatbuffers-dev \
  libcli11-dev libdlpack-dev libdnnl-dev libfmt-dev libhwy-dev libprotozero-dev libxxhash-dev libzip-dev \
  nlohmann-json3-dev
TEST_PACKAGES := git libgtest-dev libgmock-dev pkgconf
LINT_PACKAGES := clang-format-22 clang-tidy-22 libomp-22-dev

VENV_PYTHON := .venv/bin/python
REQUIREMENTS := build $(if $(wildcard $(CUDA_HOME)/lib64/libnvrtc.so.13),,cuda)
CONFIGURE := cmake -S . -B build -G Ninja -DPython_EXECUTABLE="$(CURDIR)/$(VENV_PYTHON)" $(CMAKE_FLAGS)
CXX_FOLDERS := bench cli examples fuzz include python src tests
PREFIX ?= /usr/local
# Runs cargo on the crate, where it is installed.
cargo = $(if $(shell command -v cargo),cd rust && STOKER_LIB_DIR="$(CURDIR)/build" cargo $(1),@echo "No cargo: skipped")

.PHONY: all install demo test test-models test-packages test-ray bench lint format clean setup test-setup test-build
.NOTPARALLEL:

all: setup
	$(CONFIGURE)
	cmake --build build --parallel $(JOBS) --target stoker_cli stoker_python stoker_runtime

install: all
	cmake --install build --prefix "$(PREFIX)"

demo: all
ifdef MODEL
	build/stoker build "$$MODEL" -o build/demo.plan $(FLAGS)
	build/stoker inspect build/demo.plan
	build/stoker bench build/demo.plan
else
	build/stoker build examples/digits/digits.onnx -o build/demo.plan $(FLAGS)
	$(VENV_PYTHON) examples/digits/classify.py build/demo.plan
endif

test: test-build
	build/stoker_tests --gtest_brief=1
	$(VENV_PYTHON) -m pytest

test-models: test-build .venv/models.installed
	$(VENV_PYTHON) -m pytest -m models

test-packages: all .venv/test.installed
	$(VENV_PYTHON) -m pytest tests/packages

test-ray: all .venv/test.installed .venv/ray.installed
	$(VENV_PYTHON) -m mypy python/stoker/ray.py
	$(VENV_PYTHON) -m pytest tests/cluster

bench: all .venv/test.installed
	$(VENV_PYTHON) -m bench $(FLAGS)

lint: test-setup
	scripts/install-packages $(LINT_PACKAGES)
	$(VENV_PYTHON) scripts/check_includes.py
	$(VENV_PYTHON) -m ruff format --check
	$(VENV_PYTHON) -m ruff check
	$(VENV_PYTHON) -m mypy
	$(call cargo,fmt --check)
	$(call cargo,clippy --offline --all-targets --target-dir ../build/rust -- --deny warnings)
	$(call cargo,clippy --offline --all-targets --target-dir ../build/rust --no-default-features -- --deny warnings)
	$(call each_cxx_file,clang-format-22 --dry-run --Werror)
	cmake --build build --target stoker_schema
	find $(CXX_FOLDERS) -name '*.cpp' -print0 | xargs -0 -n 1 -P $(JOBS) clang-tidy-22 -p build --quiet \
	  --extra-arg=--gcc-install-dir=$(dir $(shell $(CXX) -print-libgcc-file-name))

format: .venv/test.installed
	scripts/install-packages $(LINT_PACKAGES)
	$(VENV_PYTHON) -m ruff format
	$(VENV_PYTHON) scripts/rust_bindings.py > rust/src/sys.rs
	$(call cargo,fmt)
	$(call each_cxx_file,clang-format-22 -i)

clean:
	rm -rf build build-wheel

each_cxx_file = find $(CXX_FOLDERS) -regex '.*\.\(h\|c\|cpp\|cuh\)' -exec $(1) {} +

setup:
	scripts/install-packages $(BUILD_PACKAGES)
	@$(MAKE) --silent $(REQUIREMENTS:%=.venv/%.installed) .venv/stoker.linked

test-setup: setup .venv/test.installed
	scripts/install-packages $(TEST_PACKAGES)
	$(CONFIGURE) -DSTOKER_TESTS=ON

test-build: test-setup
	cmake --build build --parallel $(JOBS)

.venv/bin/pip:
	$(PYTHON) -m venv .venv

.venv/%.installed: requirements/%.txt | .venv/bin/pip
	@echo "Installing $<"
	$(VENV_PYTHON) -m pip install --quiet --no-compile --requirement $<
	@touch $@

# The path is relative to site-packages, so that the checkout can move.
.venv/stoker.linked: | .venv/bin/pip
	echo ../../../../build/python > "$$($(VENV_PYTHON) -c 'import site; print(site.getsitepackages()[0])')/stoker.pth"
	@touch $@
