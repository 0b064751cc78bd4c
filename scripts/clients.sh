#!/usr/bin/env bash
# Runs the bundled fixtures on each client, after and before the merge. It fails if a test fails
# that tests/known_failures does not list for that client. A client with an empty PATH is left out.
# Usage: clients.sh WIREX NAME=PATH... -- [OPTION...]
set -euo pipefail

lists=$(dirname "$0")/../tests/known_failures
wirex=$1
shift
clients=()
while [[ $1 != -- ]]; do
  if [[ $1 != *= ]]; then clients+=("$1"); fi
  shift
done
shift

status=0
for client in "${clients[@]}"; do
  name=${client%%=*}
  options=(--known-failures "$lists/$name.json")
  if [[ -f $lists/$name.flaky ]]; then options+=(--ignored "$lists/$name.flaky"); fi
  # No list excuses a test on whose network the client does not start, so this leaves those out.
  if [[ -f $lists/$name.regex ]]; then options+=(--regex "$(<"$lists/$name.regex")"); fi
  "$wirex" run --client "$client" --input bundled -q "${options[@]}" \
    --format blockchain_test_engine_x --format blockchain_test_x "$@" || status=1
done
exit "$status"
