#!/usr/bin/env bash
# Stands in for a client's binary under `--client`, and runs $BENCH_BINARY as Hive's wrapper for
# $BENCH_CLIENT would. Of WireX's flags it keeps those that name files and ports, or that keep the
# client on loopback. The wrapper's own work with jq is left out, and so are its WebSocket ports.
set -eu

own=()
for flag; do
  case ${flag%%=*} in
  --datadir | --data-path | --chain | --genesis-file | --log.file.directory) own+=("$flag") ;;
  *port | *ports | *addr | *-host | --p2p-interface | *jwt*secret) own+=("$flag") ;;
  --network*id | --nat* | *discover* | --ipcdisable) own+=("$flag") ;;
  esac
done

# only NAME...: prints those of the kept flags, one a line.
only() {
  local IFS='|'
  printf '%s\n' "${own[@]}" | grep -E "^--($*)="
}

api=admin,debug,trace,eth,net,txpool,web3,testing
case $BENCH_CLIENT in
reth)
  mapfile -t files < <(only datadir chain log.file.directory)
  "$BENCH_BINARY" init -vvv "${files[@]}"
  exec "$BENCH_BINARY" node -vvv "${own[@]}" --http --http.api=$api \
    --rpc.compute-state-root-for-eth-simulate --block-interval=500000 --debug.startup-sync-state-idle
  ;;
besu)
  # Its temporary files still go where WireX removes them.
  export JDK_JAVA_OPTIONS="\"-Djava.io.tmpdir=$TMPDIR\" \"-Djna.tmpdir=$TMPDIR\" -XX:-UsePerfData"
  export BESU_OPTS=-Dsecp256k1.randomize=false
  exec "$BENCH_BINARY" "${own[@]}" --data-storage-format=BONSAI --logging=INFO --color-enabled=false \
    --min-gas-price=1 --tx-pool-price-bump=0 --rpc-gas-cap=50000000 --sync-mode=FULL \
    --snapsync-server-enabled --rpc-http-enabled --rpc-http-api="${api^^}" --engine-rpc-enabled
  ;;
erigon)
  both=(--log.console.verbosity=3 --fakepow --db.size.limit=2GB)
  # WireX asks for one init in each group, but the wrapper runs one at every start.
  [[ ${*: -2:1} != init ]] || exit 0
  "$BENCH_BINARY" "${both[@]}" "$(only datadir)" init "$WIREX_GENESIS"
  exec "$BENCH_BINARY" "${both[@]}" "${own[@]}" --http --http.api=$api --externalcl --no-downloader \
    --txpool.blobslots=1000 --txpool.totalblobpoollimit=10000 --sync.parallel-state-flushing=false
  ;;
esac
