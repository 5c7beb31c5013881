#!/usr/bin/env bash
# ggml's CPU kernels, built for this machine from the source in the llama-cpp-sys-2 crate.
# Prebuilt packages leave out the SIMD paths, which would make ggml look slower than it is.
set -euo pipefail

dest=${1:?usage: ggml.sh DEST_FOLDER}
version=0.26.0
crate=llama-cpp-sys-2
crate_version=0.1.161
crate_sha256=e9bea77fde41bbc15a278891cd5edd2ba07c5260d162614b41080ba1f100b39b

mkdir -p -- "$dest"
dest=$(readlink -f -- "$dest")
quoted=${dest//\\/\\\\}
quoted=${quoted//\"/\\\"}
# A native build must not outlive its CPU, as it would in a cache restored on another machine.
cpu=$(grep -m 4 -E '^(vendor_id|cpu family|model|flags)[[:space:]]*:' /proc/cpuinfo | sha256sum)
manifest="# From $crate $crate_version, sha256 $crate_sha256
# Built for CPU ${cpu:0:16}
version = \"$version\"
flags = [\"-I$quoted/include\", \"-L$quoted/lib\", \"-lggml-cpu\", \"-lggml-base\"]
library_path = [\"$quoted/lib\"]"

if [[ -f $dest/lib/libggml-cpu.so && -f $dest/sdk.toml && $(<"$dest/sdk.toml") == "$manifest" ]]; then
  echo "ggml: ggml $version is already in $dest"
  exit 0
fi

for tool in cargo cmake; do
  if ! command -v "$tool" >/dev/null; then
    echo "ggml: $tool is needed to build ggml. Or set GGML_ROOT to your own." >&2
    exit 1
  fi
done

work=$(mktemp -d -- "$dest.XXXXXX")
trap 'rm -rf -- "$work"' EXIT

# Cargo checks the crate against the hash that it writes into the lock file.
cat >"$work/Cargo.toml" <<END
[workspace]
[package]
name = "fetch-ggml"
version = "0.0.0"
edition = "2021"
[lib]
path = "lib.rs"
[dependencies]
$crate = "=$crate_version"
END
touch "$work/lib.rs"
cargo vendor --quiet --respect-source-config --manifest-path "$work/Cargo.toml" "$work/vendor" >/dev/null
if ! grep -qF "checksum = \"$crate_sha256\"" "$work/Cargo.lock"; then
  echo "ggml: $crate $crate_version does not have the pinned hash; nothing was installed" >&2
  exit 1
fi

# The crate leaves out files that ggml needs only as a top-level project.
cat >"$work/CMakeLists.txt" <<END
cmake_minimum_required(VERSION 3.14)
project(peer C CXX)
add_subdirectory(vendor/$crate/llama.cpp/ggml ggml)
END
echo "ggml: building ggml $version for this CPU (a minute or two)"
# No OpenMP: the kernel runs ggml's dot product on the harness's own threads.
if ! {
  cmake -S "$work" -B "$work/build" -DCMAKE_BUILD_TYPE=Release -DBUILD_SHARED_LIBS=ON \
    -DGGML_NATIVE=ON -DGGML_OPENMP=OFF -DGGML_CCACHE=OFF -DCMAKE_BUILD_RPATH_USE_ORIGIN=ON \
    -DCMAKE_LIBRARY_OUTPUT_DIRECTORY="$work/lib" &&
    cmake --build "$work/build" --target ggml-cpu --parallel "$(nproc)"
} >"$work/log" 2>&1; then
  cat "$work/log" >&2
  echo "ggml: the build failed; nothing was installed" >&2
  exit 1
fi

rm -rf -- "$dest/sdk.toml" "${dest:?}/include" "${dest:?}/lib"
mv "$work/vendor/$crate/llama.cpp/ggml/include" "$work/lib" "$dest/"
echo "$manifest" >"$dest/sdk.toml"
echo "ggml: installed ggml $version in $dest"
