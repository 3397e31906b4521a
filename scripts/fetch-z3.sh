#!/usr/bin/env bash
# Puts Z3's library in .z3/lib, from the wheel that Z3's authors publish.
# Debian's Z3 is older than the z3 crate supports, and Z3's source needs a newer GCC than Debian 12 has.
set -euo pipefail
cd "$(dirname "$0")/.."

readonly version=5.5.0.0
readonly library=libz3.so.5.5

download=$(mktemp -d)
trap 'rm -rf "$download"' EXIT
python3 -m pip download --quiet --disable-pip-version-check --no-deps --only-binary :all: \
    --dest "$download" "z3-solver==$version"
python3 -m zipfile --extract "$download"/*.whl "$download/wheel"

mkdir -p .z3/lib
cp scripts/z3-licence.txt .z3/LICENSE.txt
ln -sf "$library" .z3/lib/libz3.so
# Last, and by renaming, since the Makefile takes this file to mean that all is in place.
cp "$download/wheel/z3/lib/$library" .z3/lib/partial
mv .z3/lib/partial ".z3/lib/$library"
