# shellcheck shell=bash
# What the jobs need to know. It is a committed file because a fork's pull request gets no variables.
# A variable that is set and not empty overrides its line here.

# The git URL and the commit that cargo builds `harness` from, where it is not on the runner's PATH.
HARNESS_SOURCE=${HARNESS_SOURCE:-''}
HARNESS_REV=${HARNESS_REV:-''}

# The folder of harness.toml, if it is not the top.
HARNESS_SUITE=${HARNESS_SUITE:-''}

# A shell command that installs what the kernels need, such as `harness install-toolchains ggml`.
HARNESS_SETUP=${HARNESS_SETUP:-''}

# This repository's own kernels need every toolchain. Away from a CI service, that is left to you.
if [[ -n ${GITHUB_ACTIONS:-}${GITLAB_CI:-} ]]; then
  HARNESS_SETUP=${HARNESS_SETUP:-'bash harness/assets/ci/install-hip.sh && scripts/install-toolchains'}
fi
