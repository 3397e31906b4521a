#!/usr/bin/env bash
# Packs what install.sh lays out into target/dist/strata-VERSION-HOST.tar.gz, and prints that path.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
version=$(sed -n 's/^version = "\(.*\)"$/\1/p' "$root/Cargo.toml")
host=$(rustc -vV | sed -n 's/^host: //p')
stage=$(mktemp -d)
declare -r root version host stage
declare -r name="strata-$version-$host" folder="${CARGO_TARGET_DIR:-$root/target}/dist"
trap 'rm -rf "$stage"' EXIT

DESTDIR= "$root/scripts/install.sh" "$stage/$name" >/dev/null
mkdir -p "$folder"
tar -C "$stage" --sort=name --owner=0 --group=0 --numeric-owner -czf "$folder/$name.tar.gz" "$name"
echo "$folder/$name.tar.gz"
