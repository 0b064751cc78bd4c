#!/bin/sh
# Runs in the image's build, with the build arguments as variables. The current folder has any staged
# archive, and in release/ the name of the fixture image's release.
# Writes fixtures/ and the entry point's settings/ into the folder $1.
set -eu
out=$1 settings=$1/settings
fixtures=${fixtures:-} tag=${tag:-latest}
mkdir -p "$settings"

: >"$settings/warnings"
ignored() { echo "warning: the build argument $1 is ignored: $2" | tee -a "$settings/warnings" >&2; }
[ -z "${branch:-}" ] || ignored branch "this simulator is not built from execution-specs"
[ -z "$fixtures" ] || [ "$tag" = latest ] || ignored tag "fixtures is given too"

# One word a line. xargs knows quotes as a shell does, and expands nothing.
printf '%s' "${wirex_options:-}" | xargs -r printf '%s\n' >"$settings/options"

# rerun_with NAME VALUE: adds a build argument to those that give these fixtures again.
rerun_with() {
    case $2 in
    *[!A-Za-z0-9_./:@-]*) word="'$1=$(printf '%s' "$2" | sed "s/'/'\\\\''/g")'" ;;
    *) word=$1=$2 ;;
    esac
    rerun="${rerun:+$rerun }--sim.buildarg $word"
    printf '%s' "$rerun" >"$settings/build-args"
}
rerun=

if [ -z "$fixtures" ]; then
    mkdir "$out/fixtures"
    rerun_with image "${image:?}"
    rerun_with tag "$tag"
    release=$(find release -mindepth 1 -maxdepth 1 -printf %f | tr -cd 'A-Za-z0-9._@+-')
    if [ -n "$release" ]; then
        mkdir "$out/fixtures/.meta"
        printf '{"origin": {"release": "%s"}, "contents": {"offered": [], "unpacked": []}}\n' \
            "$release" >"$out/fixtures/.meta/wirex.json"
    fi
    exit
fi

input=$fixtures
if [ "$fixtures" = /fixtures ]; then
    input=fixtures.tar.gz
    if [ ! -f "$input" ]; then
        echo "error: fixtures=/fixtures needs a fixtures.tar.gz beside the Dockerfile" >&2
        exit 1
    fi
fi

# Only the formats that will run are unpacked.
set --
previous=
while IFS= read -r word; do
    case $previous:$word in
    --format:*) set -- "$@" "--format=$word" ;;
    *:--format=*) set -- "$@" "$word" ;;
    esac
    previous=$word
done <"$settings/options"
root=$(wirex cache --input="$input" --cache-folder="$out/cache" "$@")
mv "$root" "$out/fixtures"

origin() { sed -n "s/^ *\"$1\": \"\(.*\)\",\{0,1\}\$/\1/p" "$out/fixtures/.meta/wirex.json"; }
case $(printf '%s' "$fixtures" | tr '[:upper:]' '[:lower:]') in
# Results are published, so they get the URL without its credentials and query.
*://*) fixtures=$(origin url) ;;
latest) fixtures=$(origin release) ;;
*@ | *@latest) release=$(origin release) && fixtures=${fixtures%@*}@${release##*@} ;;
esac
rerun_with fixtures "$fixtures"
