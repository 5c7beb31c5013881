#!/usr/bin/env bash
# Gates the checkout against the branch it would be merged into. Exits as `harness compare` does.
#
#   ci/gate.sh [BRANCH [OPTION...]]
#
# With HARNESS_SHARD=I/N it gates one shard, and ci/merge.sh gives the verdict.
# HARNESS_RULE_OUT is the slowdown that every changed case must exclude (default: 10%), or `off`.
# HARNESS_REMOTE is where BRANCH is fetched from (default: origin).
# shellcheck source-path=SCRIPTDIR
source "$(dirname -- "${BASH_SOURCE[0]}")/common.sh"

branch=${1:-main}
branch=${branch#refs/heads/} # as a merge queue names it
remote=${HARNESS_REMOTE:-origin}
base=refs/remotes/origin/$branch
options=("${@:2}" ${HARNESS_REQUIRE:+--require "$HARNESS_REQUIRE"})
add_rule_out
shard_file=$out/shards/${HARNESS_SHARD:+${HARNESS_SHARD//\//-of-}}.json
rm -f -- "$shard_file"

fetch_history
# A job that holds no credentials cannot fetch, and makes do with what its checkout brought.
GIT_TERMINAL_PROMPT=0 git fetch --quiet "$remote" "+refs/heads/$branch:$base" ||
  git rev-parse --quiet --verify "$base" >/dev/null ||
  fail "cannot fetch the branch $branch from $remote"
find_harness
set_up

if [[ -n ${HARNESS_SHARD:-} ]]; then
  status=0
  "$harness" compare "origin/$branch" "${options[@]}" --shard "$HARNESS_SHARD" \
    --json "$shard_file" --markdown "$out/shard.md" || status=$?
  # ci/merge.sh can only say that this shard is missing.
  if ((status == 2)); then summarise "$out/shard.md"; fi
  exit "$status"
fi
verdict compare "origin/$branch" "${options[@]}"
