#!/usr/bin/env bash
# Gives a hosted Debian or Ubuntu runner what HIP kernels need to be built for gfx1151 and emulated.
# A machine that has ROCm or CUDA, or that is no CI runner, is left as it is.
set -euo pipefail

micromamba_url=https://conda.anaconda.org/conda-forge/linux-64/micromamba-1.5.8-0.tar.bz2
micromamba_sha256=3376ccb2ace4bb1549659067f9f1e332fdd34e92e3be85d5968c8f45cff2b467
packages=(clang-19 lld-19 llvm-19 clang-tools-19 libamdhip64-dev)

if [[ -z ${GITHUB_ACTIONS:-}${GITLAB_CI:-} || -d ${ROCM_PATH:-/opt/rocm} || -e /dev/nvidiactl ]]; then exit 0; fi

if ! dpkg --status "${packages[@]}" &>/dev/null; then
  as_root=()
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${packages[@]}" bzip2 curl >/dev/null
fi

if ! command -v micromamba >/dev/null; then
  work=$(mktemp -d)
  trap 'rm -rf -- "$work"' EXIT
  curl --fail --silent --show-error --location --output "$work/archive" "$micromamba_url"
  sha256sum --check --quiet <<<"$micromamba_sha256  $work/archive"
  tar -xjf "$work/archive" -C "$work" bin/micromamba
  PATH=$work/bin:$PATH
fi
harness install-toolchains hip
