GETH_VERSION := v1.17.10
TOOLS := $(CURDIR)/.tools
GETH_STAMP := $(TOOLS)/geth-$(GETH_VERSION)
TARGET := $(or $(CARGO_TARGET_DIR),$(CURDIR)/target)
export PATH := $(TOOLS)/bin:$(PATH)

# $(call need,COMMAND,WHAT TO INSTALL)
need = @command -v $(1) >/dev/null || { echo "make: '$(1)' is missing. Install $(2)." >&2; exit 1; }

.PHONY: demo test lint geth fixtures corpus bench clients ethrex fuzz mutants rust

## Runs the bundled fixtures on geth.
demo: geth rust
	cargo run --locked -- run --client geth --client-bin "$(TOOLS)/bin/geth" --input bundled -n auto

test: geth rust
	cargo test --locked

lint: rust
	$(call need,shellcheck,shellcheck)
	cargo fmt --check
	cargo fmt --check --manifest-path ethrex-node/Cargo.toml
	cargo fmt --check --manifest-path fuzz/Cargo.toml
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

ACTIONLINT_VERSION := v1.7.12
ACTIONLINT_STAMP := $(TOOLS)/actionlint-$(ACTIONLINT_VERSION)
NODE_MODULES := $(TOOLS)/browser/node_modules
CHROMIUM ?= $(firstword $(shell for name in google-chrome chromium chromium-browser; do command -v $$name || true; done) chromium)

## Checks report.html in headless Chromium, its script's types, and the GitHub workflows.
.PHONY: check-reports
check-reports: rust
	$(call need,node,Node.js 20 or later)
	$(call need,"$(CHROMIUM)",Chromium or set CHROMIUM to its path)
	$(call need,shellcheck,shellcheck)
	@test -e "$(ACTIONLINT_STAMP)" || $(MAKE) --no-print-directory install-actionlint
	@cmp -s tests/browser/package-lock.json "$(NODE_MODULES)/installed" || $(MAKE) --no-print-directory install-node-modules
	actionlint .github/workflows/*.yml ci-templates/*.yml
	"$(NODE_MODULES)/.bin/tsc" --project tests/browser
	cargo build --locked
	rm -rf "$(TARGET)/reports"
	NODE_PATH="$(NODE_MODULES)" CHROMIUM="$$(command -v "$(CHROMIUM)")" WIREX="$(TARGET)/debug/wirex" \
		REPORTS="$(TARGET)/reports" node --test --test-reporter spec tests/browser/report.test.js

.PHONY: install-actionlint install-node-modules
install-actionlint:
	$(call need,go,Go from https://go.dev/dl)
	GOBIN="$(TOOLS)/bin" go install github.com/rhysd/actionlint/cmd/actionlint@$(ACTIONLINT_VERSION)
	touch "$(ACTIONLINT_STAMP)"

install-node-modules:
	$(call need,npm,npm)
	mkdir -p "$(TOOLS)/browser"
	cp tests/browser/package*.json "$(TOOLS)/browser"
	cd "$(TOOLS)/browser" && npm ci --ignore-scripts --no-audit --no-fund
	cp tests/browser/package-lock.json "$(NODE_MODULES)/installed"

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
	cargo build --locked $(if $(DEBUG),,--release)
	scripts/corpus.sh "$(TARGET)/$(if $(DEBUG),debug,release)/wirex" "$(CORPUS)" $(ARCHIVES)

## Prints the figures of docs/performance.md: make bench CORPUS=DIR [ARGS="local tools …"]
bench: geth
	@test -f "$(CORPUS)/wide.tar.gz" || { echo "make: set CORPUS to a folder with wide.tar.gz." >&2; exit 1; }
	cargo build --locked --release
	cargo build --locked --example mutant-client
	cargo bench --locked --profile dev --bench table -- \
		"$(TARGET)/release/wirex" "$(TARGET)/debug/examples/mutant-client" "$(CORPUS)" $(ARGS)

## Runs the bundled fixtures on given binaries, against tests/known_failures: make clients RETH=… BESU=… ERIGON=… [ARGS=…]
clients: rust
	@test -n "$(RETH)$(BESU)$(ERIGON)" || { echo "make: set RETH, BESU or ERIGON to that client's binary." >&2; exit 1; }
	cargo build --locked
	scripts/clients.sh "$(TARGET)/debug/wirex" "reth=$(RETH)" "besu=$(BESU)" "erigon=$(ERIGON)" -- $(ARGS)

## Runs the bundled fixtures on ethrex: make ethrex [INPUT=…] [ARGS=…]
ethrex: rust
	$(call need,pkg-config,pkg-config and OpenSSL's headers)
	cargo build --locked --release --manifest-path ethrex-node/Cargo.toml --target-dir "$(TARGET)/ethrex"
	cargo run --locked -- run --client-name ethrex --client-cmd 'exec "$(TARGET)/ethrex/release/ethrex-node"' \
		--input "$(or $(INPUT),bundled)" -n auto $(ARGS)

## Fuzzes one parser: make fuzz PARSER=rlpx|message|fixture [SECONDS=600]
fuzz: rust
	$(call need,cargo-fuzz,it with: cargo install --locked cargo-fuzz)
	mkdir -p fuzz/corpus/$(PARSER)
	cargo fuzz run --sanitizer none $(PARSER) fuzz/corpus/$(PARSER) $(if $(filter fixture,$(PARSER)),fixtures/filled) \
		-- -max_total_time=$(or $(SECONDS),600) -max_len=16384 -timeout=10

## Mutates the code that decides outcomes, and lists what the unit tests let through.
mutants: rust
	$(call need,cargo-mutants,it with: cargo install --locked cargo-mutants)
	cargo mutants $(foreach module,corpus/chain run/plan sync/store sync/verdict,--file 'src/$(module)/**') -- --lib
