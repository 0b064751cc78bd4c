#!/bin/sh
# One step of `git bisect run`: builds the client, and runs WireX on it.
#
#   git bisect run /path/to/bisect.sh 'BUILD COMMAND' repro EVIDENCE_DIR --client geth=build/bin/geth
#
# A commit is bad only if a test failed. One that does not build, or whose client does not start,
# is skipped. WireX's own exit code cannot say that: it is 1 for failures and for errors.
set -u
good=0 bad=1 skip=125 abort=255

sh -c "${1:?give the build command, and then the arguments for wirex}" || exit $skip
shift
results=$(mktemp -d) || exit $abort
trap 'rm -rf "$results"' EXIT

wirex "$@" --quiet --no-html --results "$results" --log-to "$results"
case $? in
    0) exit $good ;;
    1) grep -q '"outcome":"failed"' "$results/results.jsonl" && exit $bad || exit $skip ;;
    *) exit $abort ;;
esac
