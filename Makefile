# Each target sets up what it needs in .venv. You need Python 3.10 or later, and Rust.

PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
INSTALL := $(BIN)/python -m pip install --quiet
BENCHES ?= $(subst /,.,$(basename $(wildcard benches/accuracy/[a-z]*.py benches/speed/[a-z]*.py)))
FUZZ_SECONDS ?= 1200
NEON_TESTS ?= simd:: kernels:: tree::partitioner tree::predict density:: learners::mlp _isa instruction_set
export PYO3_PYTHON := $(BIN)/python
# Cargo counts its own jobs.
unexport MAKEFLAGS

.PHONY: demo test test-rust test-neon lint lint-rust lint-python bench docs installs fuzz saved build

demo: build .venv/group-demo
	$(BIN)/python examples/demo.py

# With `--jobs 2`, the Rust tests build while the extension does. Pytest then has the cores to itself.
test: lint-python test-rust lint-rust .venv/group-test
	$(BIN)/pytest --quiet --numprocesses 2 --dist loadgroup

test-rust:
	cargo test --locked

# On x86-64 Linux, this needs qemu-user, gcc-aarch64-linux-gnu and the Rust target.
test-neon:
	CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc \
	CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64 -L /usr/aarch64-linux-gnu" \
	cargo test --locked --target aarch64-unknown-linux-gnu --lib -- $(NEON_TESTS)

lint: lint-rust lint-python

lint-rust: .venv/ready
	cargo fmt --check
	cargo clippy --locked --all-targets --features python -- -D warnings

lint-python: build .venv/group-lint
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest densewood._core --mypy-config-file pyproject.toml \
		--allowlist tests/stubtest_allowlist.txt

bench: build .venv/group-bench
	for bench in $(BENCHES); do $(BIN)/python -m $$bench $(if $(TABLES),--tables "$(TABLES)") || exit; done

docs: build .venv/group-docs
	$(BIN)/mkdocs build --strict

installs: .venv/ready
	$(BIN)/python tests/packaging/installs.py

fuzz:
	cargo run --manifest-path fuzz/Cargo.toml --example write_seeds
	cargo fuzz run --sanitizer none read_model fuzz/corpus -- \
		-max_total_time=$(FUZZ_SECONDS) -timeout=10 -malloc_limit_mb=256

saved: build .venv/group-test
	cd tests/python && $(BIN)/python -m persist.write_fixtures

build: .venv/built

.venv/built: .venv/ready Cargo.toml Cargo.lock $(shell find src -name '*.rs')
	VIRTUAL_ENV="$(CURDIR)/.venv" $(BIN)/maturin develop --quiet --release --locked --extras plot,dask,skpro
	touch $@

# Two installs must not run at the same time.
.venv/group-lint: | .venv/group-test
.venv/group-%: .venv/ready | .venv/built
	$(INSTALL) --group $*
	touch $@

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(INSTALL) 'pip>=25.1' 'maturin>=1.9.4,<2'
	touch $@
