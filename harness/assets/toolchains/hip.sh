#!/usr/bin/env bash
# ROCm's device libraries, from conda-forge. Distributions' own may be too old to know gfx1151.
set -euo pipefail

dest=${1:?usage: hip.sh DEST_FOLDER}
package=rocm-device-libs=6.4.3=hc43e286_0
# Of the libraries that get linked, so that a damaged cache is noticed as well as a changed package.
bitcode_sha256=02f5e817d1290aa46eb0c84bf99a1182199f510a851b8b4fd8ca91acf117cde9

is_pinned_bitcode() {
  local files=("$1"/lib/amdgcn/bitcode/oc*.bc)
  [[ -f ${files[0]} && $(cat -- "${files[@]}" | sha256sum) == "$bitcode_sha256  -" ]]
}

# HIP 5.2's headers (Debian 12) build __syncthreads on a function that later device libraries
# dropped, leaving hip.bc empty. Without it no kernel with a barrier links.
restore_fence_for_old_headers() {
  local library=$dest/lib/amdgcn/bitcode/hip.bc clang
  grep -qs __atomic_work_item_fence /usr/include/hip/amd_detail/device_library_decls.h || return 0
  grep -qs __atomic_work_item_fence "$library" && return 0
  # Later compilers read the oldest one's bitcode, but not the other way round.
  if ! clang=$(command -v clang-19 || command -v clang); then
    echo "hip: install clang 19 or later, then run this again" >&2
    exit 1
  fi
  "$clang" -x c -O2 --target=amdgcn-amd-amdhsa -nogpulib -Xclang -mcode-object-version=none \
    -emit-llvm -c -o "$library" - <<'END'
void __atomic_work_item_fence(unsigned flags, int order, int scope) {
  if (scope <= 1) __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
  else if (scope == 2) __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent");
  else __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "");
}
END
}

export LC_ALL=C # the order of the glob above
if is_pinned_bitcode "$dest"; then
  restore_fence_for_old_headers
  echo "hip: $package is already in $dest"
  exit 0
fi

if ! conda=$(command -v micromamba || command -v mamba || command -v conda); then
  echo "hip: micromamba, mamba or conda is needed to fetch $package." >&2
  echo "hip: with ROCm installed you do not need this toolchain; to run on gfx1151, take 7.2 or later." >&2
  exit 1
fi

mkdir -p -- "$dest"
work=$(mktemp -d -- "$dest.XXXXXX")
trap 'rm -rf -- "$work"' EXIT
"$conda" create --yes --quiet --no-deps --prefix "$work/env" --channel conda-forge "$package"
mkdir -p "$work/new/lib/amdgcn"
cp -RL "$work/env/lib/amdgcn/bitcode" "$work/new/lib/amdgcn/"
if ! is_pinned_bitcode "$work/new"; then
  echo "hip: the bitcode of $package does not have the pinned hash; nothing was installed" >&2
  exit 1
fi
rm -rf -- "${dest:?}/lib"
mv "$work/new/lib" "$dest/"
restore_fence_for_old_headers
echo "hip: installed $package in $dest"
