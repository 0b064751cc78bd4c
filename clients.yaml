# A Hive client file: ./hive --sim eels/consume-wirex --client-file clients.yaml
# `--client reth,besu` narrows it. Each client is built from the image that Hive's recipe names;
# `build_args: {tag: ...}` pins one, and a `nametag` becomes part of every test name.
- client: besu
- client: erigon
- client: ethrex
- client: go-ethereum
- client: nethermind
- client: nimbus-el
- client: reth
