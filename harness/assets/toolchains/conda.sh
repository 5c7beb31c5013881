# shellcheck shell=bash
# For the installers that take several packages from conda-forge.

# conda_hash PREFIX: one hash of the hashes of all its packages, as sha256sum prints it.
conda_hash() {
  python3 - "$1/conda-meta" <<'END' | LC_ALL=C sort | sha256sum
import json, pathlib, sys
for record in pathlib.Path(sys.argv[1]).glob("*.json"):
    print(json.loads(record.read_text())["sha256"])
END
}

# copy_loaded PREFIX FOLDER: copies those of the libraries in ldd's output, on stdin, that PREFIX has.
copy_loaded() {
  local name
  while read -r name _; do
    [[ ! -f $1/lib/$name ]] || cp -L -- "$1/lib/$name" "$2/"
  done
}
