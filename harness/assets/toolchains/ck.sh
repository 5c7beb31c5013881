#!/usr/bin/env bash
# Composable Kernel's headers, out of AMD's aiter wheel. Nothing in the wheel is run.
set -euo pipefail

dest=${1:?usage: ck.sh DEST_FOLDER}
version=1.2.0
wheel=amd-aiter==0.1.7.post2.dev18
wheel_sha256=fe139d74438217c35e87e3b961166bac8db2d381eadccb371da2e63615f05a31
inside=aiter_meta/3rdparty/composable_kernel

mkdir -p -- "$dest"
dest=$(readlink -f -- "$dest")
quoted=${dest//\\/\\\\}
quoted=${quoted//\"/\\\"}
manifest="# From $wheel, sha256 $wheel_sha256
version = \"$version\"
flags = [\"-I$quoted/include\"]
library_path = []"

if [[ -f $dest/include/ck_tile/core.hpp && -f $dest/sdk.toml && $(<"$dest/sdk.toml") == "$manifest" ]]; then
  echo "ck: Composable Kernel $version is already in $dest"
  exit 0
fi

if ! python3 -m pip --version >/dev/null 2>&1; then
  echo "ck: pip is needed to fetch $wheel. Or set CK_ROOT to your own Composable Kernel." >&2
  exit 1
fi

work=$(mktemp -d -- "$dest.XXXXXX")
trap 'rm -rf -- "$work"' EXIT
echo "$wheel --hash=sha256:$wheel_sha256" >"$work/requirements.txt"
python3 -m pip download --quiet --disable-pip-version-check --no-deps --pre --only-binary :all: \
  --require-hashes --requirement "$work/requirements.txt" --dest "$work"
python3 -m zipfile --extract "$work"/*.whl "$work/wheel"
rm -rf -- "$dest/sdk.toml" "${dest:?}/include"
mv "$work/wheel/$inside/include" "$dest/"
echo "$manifest" >"$dest/sdk.toml"
echo "ck: installed Composable Kernel $version in $dest"
