#!/bin/sh
# The image's entry point. Hive passes no arguments, so the options come from what prepare.sh wrote.
set -eu
settings=$(dirname "$0")

cat "$settings/warnings" >&2
WIREX_HIVE_BUILD_ARGS=$(cat "$settings/build-args")
export WIREX_HIVE_BUILD_ARGS
printf 'image built with: %s\n' "$WIREX_HIVE_BUILD_ARGS" >&2

while IFS= read -r word; do
    set -- "$@" "$word"
done <"$settings/options"
exec wirex run --input /fixtures "$@"
