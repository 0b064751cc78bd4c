GETH_VERSION := v1.17.10
TOOLS := $(CURDIR)/.tools
GETH_STAMP := $(TOOLS)/geth-$(GETH_VERSION)
TARGET := $(or $(CARGO_TARGET_DIR),$(CURDIR)/target)
export PATH := $(TOOLS)/bin:$(PATH)

# $(call need,COMMAND,WHAT TO INSTALL)
need = @command -v $(1) >/dev/null || { echo "make: '$(1)' is missing. Install $(2)." >&2; exit 1; }

.PHONY: demo test lint geth fixtures corpus bench ethrex fuzz mutants rust

## Runs the bundled fixtures on geth.
demo: geth rust
	cargo run --locked -- run --client geth --client-bin "$(TOOLS)/bin/geth" --input bundled -n auto

test: geth rust
	cargo test --locked

lint: rust
	$(call need,shellcheck,shellcheck)
	cargo fmt --check
	cargo fmt --check --manifest-path ethrex-node/Cargo.toml
	cargo clippy --locked --all-targets -- -D warnings
	git grep -IlE '^#!.*(/| )(ba)?sh$$' -- ':!*.md' ':!*.rs' | xargs shellcheck

## Installs the pinned geth and evm into .tools/bin.
geth: | rust
	@test -e "$(GETH_STAMP)" || $(MAKE) --no-print-directory install-geth

.PHONY: install-geth
install-geth:
	$(call need,go,Go from https://go.dev/dl)
	@echo "Installing geth and evm $(GETH_VERSION) into .tools/bin; this takes a few minutes."
	GOBIN="$(TOOLS)/bin" go install \
		github.com/ethereum/go-ethereum/cmd/geth@$(GETH_VERSION) \
		github.com/ethereum/go-ethereum/cmd/evm@$(GETH_VERSION)
	touch "$(GETH_STAMP)"

rust:
	$(call need,cargo,Rust from https://rustup.rs)
	$(call need,cc,a C compiler such as gcc)

## Fills fixtures/scenarios into fixtures/filled again.
fixtures: geth
	cargo run --locked -- fill fixtures/scenarios --output fixtures/filled \
		--format blockchain_test_engine_x --format blockchain_test_x --format blockchain_test

## Compares outcomes on geth with reference verdicts: make corpus CORPUS=DIR [ARCHIVES="smoke …"]
corpus: geth
	@test -d "$(CORPUS)/verdicts" || { echo "make: set CORPUS to a folder with NAME.tar.gz and verdicts/NAME.tsv." >&2; exit 1; }
	$(call need,jq,jq)
	cargo build --locked --release
	scripts/corpus.sh "$(TARGET)/release/wirex" "$(CORPUS)" $(ARCHIVES)
