#!/usr/bin/env bash
# Installs pinned toolchains into the folder where the harness looks for them. Needs no root.
set -euo pipefail

here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
root=${HARNESS_TOOLCHAINS:-${XDG_CACHE_HOME:-$HOME/.cache}/harness/toolchains}
usual=(hip ck zendnn ggml)

usage() {
  cat <<END
usage: install-toolchains [NAME...]    (default: ${usual[*]})

  hip          ROCm's device libraries, so that a plain clang 19 or later compiles for gfx1151
  ck           Composable Kernel's headers
  zendnn       ZenDNN
  ggml         ggml's CPU kernels, built for this machine
  hip-headers  HIP 7.1's headers, for a system that has HIP 5
  llvm         llvm-objdump 22, for GPUs that the system's does not know

They go into $root
(set HARNESS_TOOLCHAINS to move it). Your own ROCm or SDK is always used first.
END
}

for name in "$@"; do
  case $name in
    hip | ck | zendnn | ggml | hip-headers | llvm) ;;
    -h | --help) usage && exit 0 ;;
    *) echo "install-toolchains: no toolchain is called '$name'" >&2 && usage >&2 && exit 2 ;;
  esac
done
(($#)) || set -- "${usual[@]}"

mkdir -p -- "$root"
root=$(readlink -f -- "$root") # sdk.toml holds absolute paths

failed=()
for name in "$@"; do
  folder=$name
  [[ $name == hip ]] && folder=rocm-device-libs
  exec 9>"$root/.$folder.lock"
  flock 9 # CI jobs may share one cache
  bash "$here/$name.sh" "$root/$folder" 9>&- || failed+=("$name")
done

if ((${#failed[@]})); then
  echo "install-toolchains: could not install: ${failed[*]} (see above)" >&2
  exit 1
fi
