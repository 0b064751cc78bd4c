#!/bin/sh
# Starts geth for WireX. Copy it as the pattern for a client that `--client` does not know:
#
#   wirex run --client-cmd examples/start.sh --client-name go-ethereum --input bundled
#
# WireX runs this script once for each client that it needs, and kills the script's process group
# afterwards. What the script prints is the client's log. These variables are set:
#
#   WIREX_GENESIS      the genesis file in geth's format, with the chain configuration
#   WIREX_DATADIR      an empty folder, removed afterwards
#   WIREX_JWT_FILE     the secret for the Engine API, as hex
#   WIREX_P2P_PORT     a free port on 127.0.0.1, for devp2p
#   WIREX_RPC_PORT     another, for JSON-RPC
#   WIREX_ENGINE_PORT  another, for the Engine API
#   HIVE_*             what a Hive client image gets: the network ID, the fork times and more
set -eu

# 1. Keep every file in WIREX_DATADIR, since several clients run at once. If your client has a
#    genesis format of its own or needs an `init` command, this is the place for that.
# 2. Listen on loopback only. geth's --port would listen on every address, so this takes a file.
#    The empty DataDir keeps geth's database in memory.
config=$WIREX_DATADIR/geth.toml
cat >"$config" <<TOML
[Node]
DataDir = ""
[Node.P2P]
ListenAddr = "127.0.0.1:$WIREX_P2P_PORT"
TOML

# 3. Use `exec`, so that WireX sees how the client ends. Line by line, the flags:
#    - load the test's chain, and execute every block of it (full sync);
#    - look for no other peers, and open no other port or socket;
#    - serve `admin`, which tells WireX the devp2p address, and `eth` and `web3`;
#    - serve the Engine API;
#    - allow a reorg from the end of one test's chain to another's, and use little memory.
exec geth --config "$config" --keystore "$WIREX_DATADIR/keys" \
  --override.genesis "$WIREX_GENESIS" --networkid "$HIVE_NETWORK_ID" --syncmode full \
  --nodiscover --bootnodes= --nat none --ipcdisable \
  --http --http.addr 127.0.0.1 --http.port "$WIREX_RPC_PORT" --http.api admin,eth,web3 \
  --authrpc.addr 127.0.0.1 --authrpc.port "$WIREX_ENGINE_PORT" --authrpc.jwtsecret "$WIREX_JWT_FILE" \
  --engine.maxreorgdepth 512 --cache 64 "$@"
