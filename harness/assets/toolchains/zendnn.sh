#!/usr/bin/env bash
# ZenDNN, which no registry carries alone, out of AMD's zentorch wheel. That library links against
# libtorch, so conda-forge's is installed beside it. No Python is run from either.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname -- "${BASH_SOURCE[0]}")/conda.sh"

dest=${1:?usage: zendnn.sh DEST_FOLDER}
version=5.2.2
# Later wheels do not export matmul_direct, and kernels/zendnn/zendnn_5_2_2.h describes this one.
wheel=zentorch==2.12.0.0
wheel_sha256=1ed5b5e85083a9fb8dd6f73cea8cc9e616654a42cbe1248eb7f58d426ad202bc
packages=(
  _openmp_mutex=4.5=8_kmp_llvm
  libabseil=20260526.0=cxx17_h0dc7533_3
  libgcc=16.2.0=ha9f2e26_7
  libprotobuf=7.35.1=h622638d_3
  libstdcxx=16.2.0=h934c35e_7
  libtorch=2.12.1=cpu_mkl_h4f7e408_100
  libzlib=1.3.2=h25fd6f3_3
  llvm-openmp=23.1.3=h7148c6a_1
  mkl=2026.1.0=hd2095e1_245
  sleef=3.9.0=ha0421bc_0
)
# Of the packages' own hashes, sorted.
packages_sha256=e0a0695622595678600d5f53e9b977165475217055748ef35286ca67617e1a30

mkdir -p -- "$dest"
dest=$(readlink -f -- "$dest")
quoted=${dest//\\/\\\\}
quoted=${quoted//\"/\\\"}
manifest="# From $wheel, sha256 $wheel_sha256
# and packages of conda-forge, sha256 $packages_sha256
version = \"$version\"
flags = [\"-L$quoted/lib\", \"-lzentorch\"]
library_path = [\"$quoted/lib\"]"

if [[ -f $dest/lib/libzentorch.so && -f $dest/sdk.toml && $(<"$dest/sdk.toml") == "$manifest" ]]; then
  echo "zendnn: ZenDNN $version is already in $dest"
  exit 0
fi

if ! python3 -m pip --version >/dev/null 2>&1; then
  echo "zendnn: pip is needed to fetch $wheel. Or set ZENDNN_ROOT to your own ZenDNN." >&2
  exit 1
fi
if ! conda=$(command -v micromamba || command -v mamba || command -v conda); then
  echo "zendnn: micromamba, mamba or conda is needed to fetch libtorch." >&2
  echo "zendnn: or set ZENDNN_ROOT to your own ZenDNN." >&2
  exit 1
fi

work=$(mktemp -d -- "$dest.XXXXXX")
trap 'rm -rf -- "$work"' EXIT

echo "$wheel --hash=sha256:$wheel_sha256" >"$work/requirements.txt"
python3 -m pip download --quiet --disable-pip-version-check --no-deps --only-binary :all: \
  --python-version 3.11 --platform manylinux_2_28_x86_64 \
  --require-hashes --requirement "$work/requirements.txt" --dest "$work"
python3 -m zipfile --extract "$work"/*.whl "$work/wheel"

"$conda" create --yes --quiet --no-deps --prefix "$work/env" --channel conda-forge "${packages[@]}"
if [[ $(conda_hash "$work/env") != "$packages_sha256  -" ]]; then
  echo "zendnn: conda-forge's packages do not have the pinned hashes; nothing was installed" >&2
  exit 1
fi

# Only what gets loaded is kept: this folder goes on the worker's library path, ahead of the system's.
mkdir "$work/lib"
install -m 755 "$work/wheel/zentorch/libzentorch.so" "$work/lib/"
needed=$(cd "$work" && LD_LIBRARY_PATH=env/lib ldd lib/libzentorch.so 2>&1)
if grep 'not found' <<<"$needed" >&2; then
  echo "zendnn: ZenDNN cannot load on this system (see above); nothing was installed" >&2
  exit 1
fi
copy_loaded "$work/env" "$work/lib" <<<"$needed"

rm -rf -- "$dest/sdk.toml" "${dest:?}/lib"
mv "$work/lib" "$dest/"
echo "$manifest" >"$dest/sdk.toml"
echo "zendnn: installed ZenDNN $version in $dest"
