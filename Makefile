PREFIX ?= /usr/local
Z3 := .z3/lib/libz3.so.5.5
STRATA := target/release/strata
DEMO := $(STRATA) examples/abs.tril --args -5

# Documentation tests run from a temporary folder, where the relative run path does not reach Z3.
CARGO := LD_LIBRARY_PATH="$(CURDIR)/.z3/lib:$$LD_LIBRARY_PATH" cargo

.PHONY: build demo test test-outside lint bench dist install build-tools test-tools

build: $(Z3)
	cargo build --release --locked -p strata-cli

# The transcript refutes a property, which gives a batch the status 1.
demo: build
	@if [ -t 0 ] && [ -t 1 ]; then $(DEMO); else $(DEMO) --batch --echo -x examples/abs.strata; [ $$? -le 1 ]; fi

test: $(Z3) test-tools
	$(CARGO) build --workspace --locked
	$(CARGO) test --workspace --locked

# The ignored tests, for each outside folder whose variable is set.
OUTSIDE := $(if $(STRATA_SHARED),shared_) $(if $(SAIL_RISCV),normative_) \
	$(if $(RISCV_TESTS),riscv_tests_) $(if $(HERDTOOLS),herd_) $(if $(RV64_ROOT),debian_programs) $(if $(CORES),rtl::packaged::)
UNSET := $(if $(STRATA_SHARED),,shared_) $(if $(SAIL_RISCV),,normative_) \
	$(if $(RISCV_TESTS),,riscv_tests_) $(if $(HERDTOOLS),,herd_) $(if $(RV64_ROOT),,debian_programs) $(if $(CORES),,rtl::packaged::)
RUST_GUEST = $(wildcard $(shell rustc --print sysroot)/lib/rustlib/riscv64gc-unknown-linux-gnu)
UNSET += $(if $(RUST_GUEST),,rust_values_) $(if $(QEMU10),,qemu10_)
test-outside: $(Z3) test-tools
	$(if $(strip $(OUTSIDE)),,$(error Set STRATA_SHARED, SAIL_RISCV, RISCV_TESTS, HERDTOOLS or CORES))
	$(CARGO) build --workspace --locked
	$(CARGO) test --workspace --locked --tests -- --ignored $(addprefix --skip ,$(UNSET))

lint: $(Z3)
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --all-features --locked -- -D warnings

bench: build test-tools
	$(CARGO) bench --locked -p strata-tests

dist: build
	scripts/dist.sh

install: build
	scripts/install.sh "$(PREFIX)"

$(Z3): | build-tools
	scripts/fetch-z3.sh

build-tools:
	@scripts/need.sh build

test-tools:
	@scripts/need.sh test
