#!/usr/bin/env bash
# Runs archives on geth, and compares each test that did not pass with verdicts/NAME.tsv.
# Usage: corpus.sh WIREX CORPUS [NAME...]
set -euo pipefail
export LC_ALL=C

wirex=$1 corpus=$2
shift 2
if (($# == 0)); then
  for verdicts in "$corpus"/verdicts/*.tsv; do set -- "$@" "$(basename "$verdicts" .tsv)"; done
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

status=0
for name; do
  options=()
  # Its verdicts were taken with single-block tests included.
  if [[ $name == mislabelled ]]; then options=(--wirex-min-blocks 1); fi
  "$wirex" run --client geth -n 2 -q --input "$corpus/$name.tar.gz" --cache-folder "$work/cache" \
    --results "$work/$name" --log-to "$work/logs" "${options[@]}" >"$work/out" || (($? == 1))
  echo "$name: $(tail -n 1 "$work/out")"
  jq -r 'select(.type == "test" and .outcome != "passed")
    | [.outcome, .reason, (.name | sub("-go-ethereum(-bal_[a-z]+)?$"; ""))] | join("\t")' \
    "$work/$name/results.jsonl" | sort >"$work/got"
  if ! diff <(sort "$corpus/verdicts/$name.tsv") "$work/got"; then
    echo "$name differs from its verdicts (<: expected, >: got)" >&2
    status=1
  fi
done
exit "$status"
