# shellcheck shell=bash
# What the scripts beside this one share. Start them at the top of the repository.
#
#   HARNESS_SUITE    the folder of harness.toml (default: the top)
#   HARNESS_OUT      where results go (default: harness-results)
#   HARNESS_REQUIRE  backends that this runner must have, as in cpu,hip
#   HARNESS_SETUP    a shell command that installs what the kernels need
#   HARNESS          the binary; else the one on PATH; else it is built from
#   HARNESS_SOURCE   this git URL, at HARNESS_REV if that is set
set -euo pipefail
# In CI, exit 1 must mean a regression and nothing else.
trap 'exit 2' ERR
set -o errtrace

fail() {
  echo "error: $*" >&2
  exit 2
}

top=$(git rev-parse --show-toplevel)
out=$(realpath -m -- "${HARNESS_OUT:-harness-results}")
mkdir -p -- "$out"
cd -- "$top/${HARNESS_SUITE:-.}"

# Sets `harness`.
find_harness() {
  local tools=${RUNNER_TEMP:-$out}/harness-tools
  harness=${HARNESS:-$(command -v harness || echo "$tools/bin/harness")}
  if command -v -- "$harness" >/dev/null; then return; fi
  if [[ -n ${HARNESS:-} ]]; then
    fail "HARNESS is $HARNESS, which is not a program"
  elif [[ -n ${HARNESS_SOURCE:-} ]]; then
    cargo install --locked --root "$tools" --git "$HARNESS_SOURCE" \
      ${HARNESS_REV:+--rev "$HARNESS_REV"} kernel-harness
  elif grep -qs '^name = "kernel-harness"' "$top/harness/Cargo.toml"; then
    cargo install --locked --root "$tools" --path "$top/harness"
  else
    fail "harness is not on PATH; install it on the runner, or set HARNESS_SOURCE to its git URL"
  fi
}

set_up_kernels() {
  if [[ -n ${HARNESS_SETUP:-} ]]; then (cd -- "$top" && bash -ec "$HARNESS_SETUP"); fi
}

fetch_history() {
  if [[ $(git rev-parse --is-shallow-repository) == true ]]; then
    git fetch --quiet --unshallow origin
  fi
}

# Shows the Markdown in GitHub's step summary, where there is one.
summarise() {
  if [[ -n ${GITHUB_STEP_SUMMARY:-} && -f $1 ]]; then cat -- "$1" >>"$GITHUB_STEP_SUMMARY"; fi
}

# verdict ARGUMENT...: runs harness with every output, and exits as it did.
verdict() {
  local status=0
  rm -f -- "$out"/{result.json,summary.md,result.html,junit.xml}
  "$harness" "$@" --json "$out/result.json" --markdown "$out/summary.md" \
    --html "$out/result.html" --junit "$out/junit.xml" || status=$?
  summarise "$out/summary.md"
  exit "$status"
}

# Unless `options` has it already. An empty HARNESS_RULE_OUT lets unsettled cases pass.
add_rule_out() {
  local share=${HARNESS_RULE_OUT-10%}
  if [[ -n $share && " ${options[*]}" != *" --rule-out"* ]]; then options+=(--rule-out "$share"); fi
}
