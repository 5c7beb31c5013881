# shellcheck shell=bash
# Sourced by the trials. Gives them $top, $harness, a $work folder, and a clone to edit.
set -euo pipefail

top=$(readlink -f "$(dirname "${BASH_SOURCE[0]}")/../..")
[[ ${HARNESS:-} ]] || cargo build --release --quiet --manifest-path "$top/Cargo.toml"
# shellcheck disable=SC2034
harness=$(readlink -f "$(command -v "${HARNESS:-$top/target/release/harness}")")
work=$(mktemp -d)
hog=
trap 'stop_load; rm -rf -- "$work"' EXIT

# start_load idle|hog
start_load() {
  [[ $1 == hog ]] || return 0
  [[ -x $work/hog ]] || c++ -std=c++20 -O2 -pthread "$top/scripts/lib/hog.cpp" -o "$work/hog"
  "$work/hog" &
  hog=$!
}

stop_load() {
  [[ -z $hog ]] || kill "$hog"
  hog=
}

enter_clone() {
  git -c advice.detachedHead=false clone --quiet "${REPOSITORY:-$top}" "$work/clone"
  cd "$work/clone"
}

# expect_exit CODE COMMAND...
expect_exit() {
  local status=0
  "${@:2}" || status=$?
  ((status == $1)) || { echo "expected exit $1, not $status" >&2 && return 1; }
}

# run_steps "ALL STEPS" [CHOSEN...]: calls each function, undoing its edits after it.
run_steps() {
  local all step began
  read -ra all <<<"$1"
  shift
  (($#)) || set -- "${all[@]}"
  for step; do
    [[ " ${all[*]} " == *" $step "* ]] || { echo "the steps are: ${all[*]}" >&2 && exit 2; }
    echo "== $step"
    began=$SECONDS
    "$step"
    git checkout --quiet -- .
    echo "($((SECONDS - began)) s)"
  done
}
