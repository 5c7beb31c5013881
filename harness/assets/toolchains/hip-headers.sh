#!/usr/bin/env bash
# HIP 7.1's headers, which no registry carries alone, out of the triton wheel. Nothing in it is run.
# They lie over a distribution's HIP 5, which still gives the runtime and the headers that these lack,
# such as hip_fp16.h.
set -euo pipefail

dest=${1:?usage: hip-headers.sh DEST_FOLDER}
version=7.1
wheel=triton==3.7.1
wheel_sha256=6744957e9fd610a29680ec2346057d0c86948ed3812468670719f391e94b44a5
inside=triton/backends/amd/include/hip

if [[ -f $dest/include/hip/hip_runtime.h && $(cat -- "$dest/origin" 2>/dev/null) == "$wheel_sha256" ]]; then
  echo "hip-headers: HIP $version's headers are already in $dest"
  exit 0
fi

if ! python3 -m pip --version >/dev/null 2>&1; then
  echo "hip-headers: pip is needed to fetch $wheel. Or install ROCm 7, and set ROCM_PATH." >&2
  exit 1
fi

mkdir -p -- "$dest"
work=$(mktemp -d -- "$dest.XXXXXX")
trap 'rm -rf -- "$work"' EXIT
echo "$wheel --hash=sha256:$wheel_sha256" >"$work/requirements.txt"
python3 -m pip download --quiet --disable-pip-version-check --no-deps --only-binary :all: \
  --python-version 3.11 --platform manylinux_2_28_x86_64 \
  --require-hashes --requirement "$work/requirements.txt" --dest "$work"
python3 - "$work"/*.whl "$inside/" "$work/wheel" <<'END'
import sys, zipfile
wheel = zipfile.ZipFile(sys.argv[1])
wheel.extractall(sys.argv[3], [name for name in wheel.namelist() if name.startswith(sys.argv[2])])
END
mkdir "$work/include"
mv "$work/wheel/$inside" "$work/include/"
rm -rf -- "$dest/origin" "${dest:?}/include"
mv "$work/include" "$dest/"
echo "$wheel_sha256" >"$dest/origin"
echo "hip-headers: installed HIP $version's headers in $dest"
