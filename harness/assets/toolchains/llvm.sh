#!/usr/bin/env bash
# A recent llvm-objdump, from conda-forge, for GPUs that the system's does not know.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname -- "${BASH_SOURCE[0]}")/conda.sh"

dest=${1:?usage: llvm.sh DEST_FOLDER}
version=22.1.2
packages=(
  icu=78.3=py310h44b86e0_2
  libgcc=16.2.0=ha9f2e26_7
  libiconv=1.18=h0cb94f2_3
  libllvm22=22.1.2=hf7376ad_0
  libstdcxx=16.2.0=h934c35e_7
  libxml2-16=2.15.4=hf3af7cc_1
  libzlib=1.3.2=h25fd6f3_3
  llvm-tools-22=22.1.2=h3b15d91_0
  zstd=1.5.7=hb78ec9c_7
)
# Of the packages' own hashes, sorted.
packages_sha256=d76afec5e907f5ecba05e142460c2df2709ec0cedc193a064c3fa60e368b99dc

if [[ $("$dest/bin/llvm-objdump" --version 2>/dev/null) == *"version $version"* ]]; then
  echo "llvm: llvm-objdump $version is already in $dest"
  exit 0
fi

if ! conda=$(command -v micromamba || command -v mamba || command -v conda); then
  echo "llvm: micromamba, mamba or conda is needed to fetch llvm-objdump. Or install your system's llvm." >&2
  exit 1
fi
if ! command -v python3 >/dev/null; then
  echo "llvm: python3 is needed to check the packages. Or install your system's llvm." >&2
  exit 1
fi

mkdir -p -- "$dest"
work=$(mktemp -d -- "$dest.XXXXXX")
trap 'rm -rf -- "$work"' EXIT
"$conda" create --yes --quiet --no-deps --prefix "$work/env" --channel conda-forge "${packages[@]}"
if [[ $(conda_hash "$work/env") != "$packages_sha256  -" ]]; then
  echo "llvm: conda-forge's packages do not have the pinned hashes; nothing was installed" >&2
  exit 1
fi

# Only the one program is kept, with the libraries that it loads from beside it.
mkdir "$work/bin" "$work/lib"
cp -- "$work/env/bin/llvm-objdump-${version%%.*}" "$work/bin/llvm-objdump"
copy_loaded "$work/env" "$work/lib" < <(ldd "$work/env/bin/llvm-objdump-${version%%.*}")
if ! "$work/bin/llvm-objdump" --version >/dev/null; then
  echo "llvm: llvm-objdump cannot load on this system (see above); nothing was installed" >&2
  exit 1
fi

rm -rf -- "${dest:?}/bin" "${dest:?}/lib"
mv "$work/lib" "$work/bin" "$dest/"
echo "llvm: installed llvm-objdump $version in $dest"
