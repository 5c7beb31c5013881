# shellcheck shell=bash
# Sourced by the checks that compile this repository's GPU kernels for AMD without the harness.
# Moves to the repository root and gives them $gpu_kernels, $clang, $work and compile_hip.

[[ ${HARNESS:-} == */* ]] && HARNESS=$(readlink -m -- "$HARNESS")
cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../.." || exit 2

# shellcheck disable=SC2034
mapfile -t gpu_kernels < <(grep -lx 'backend = "hip"' kernels/*/kernel.toml | cut -d/ -f2)
toolchains=${HARNESS_TOOLCHAINS:-${XDG_CACHE_HOME:-$HOME/.cache}/harness/toolchains}

cannot_run() {
  echo "${0##*/}: $*" >&2
  exit 2
}

rocm=${ROCM_PATH:-${HIP_PATH:-/opt/rocm}}
hip_flags=(-x hip -std=c++20 -O3 -fPIC -fuse-cuid=none -Wall -Wextra -Werror
  -Wno-unused-command-line-argument -Ikernels -Iharness/assets/include)
if clang=$(command -v "$rocm/lib/llvm/bin/clang++" || command -v "$rocm/llvm/bin/clang++"); then
  hip_flags+=("--rocm-path=$rocm")
else
  clang=$(command -v clang++-19 || command -v clang++) || cannot_run "install clang 19 or later"
  bitcode=$toolchains/rocm-device-libs/lib/amdgcn/bitcode
  [[ -d $bitcode ]] || cannot_run "no ROCm and no $bitcode; run scripts/install-toolchains hip"
  hip_flags+=(--rocm-path=/usr "--rocm-device-lib-path=$bitcode")
fi

ck_include=
for folder in ${CK_ROOT:+"$CK_ROOT/include"} "$rocm/include" "$toolchains/ck/include"; do
  if [[ -z $ck_include && -f $folder/ck_tile/core.hpp ]]; then ck_include=$folder; fi
done
[[ -n $ck_include ]] || cannot_run "no Composable Kernel; set CK_ROOT or run scripts/install-toolchains ck"

work=$(mktemp -d)
trap 'rm -rf -- "$work"' EXIT

# write_headers HARNESS: puts each operation's header in $work/headers/OPERATION.
write_headers() {
  local operation
  for operation in operations/*/operation.toml; do
    operation=$(basename "$(dirname "$operation")")
    mkdir -p "$work/headers/$operation"
    "$1" list --header "$operation" >"$work/headers/$operation/harness_op.h"
  done
}

# operation_of KERNEL: nothing for a ternary GEMV.
operation_of() { sed -n 's/^operation = "\(.*\)"$/\1/p' "kernels/$1/kernel.toml"; }

# compile_hip KERNEL ARCH FLAGS...
compile_hip() {
  "$clang" "${hip_flags[@]}" -isystem "$ck_include" "-I$work/headers/$(operation_of "$1")" \
    "--offload-arch=$2" "${@:3}" "kernels/$1"/*.hip
}

# Runs each line of the input as a call of the function $1, as many at once as there are cores.
for_each_line() {
  local words running=0 failed=0
  while read -ra words; do
    if ((running == $(nproc))); then
      wait -n || failed=1
      running=$((running - 1))
    fi
    "$1" "${words[@]}" </dev/null &
    running=$((running + 1))
  done
  for (( ; running > 0; running--)); do wait -n || failed=1; done
  return "$failed"
}
