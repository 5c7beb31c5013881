#!/usr/bin/env bash
# One verdict for the shards that ci/gate.sh left. A missing shard is exit 2.
#
#   ci/merge.sh [OPTION...]
# shellcheck source-path=SCRIPTDIR
source "$(dirname -- "${BASH_SOURCE[0]}")/common.sh"

options=("$@")
add_rule_out
find_harness
verdict merge "$out"/shards/*.json "${options[@]}"
