#!/usr/bin/env bash
# Lays out a built strata under PREFIX. The tree can be moved afterwards, because the binary looks
# for Z3 in ../lib/strata from where it is.
#
# Usage: scripts/install.sh PREFIX      DESTDIR goes in front of PREFIX; STRATA_BIN names the binary.
set -euo pipefail

declare -r prefix="${DESTDIR:-}${1:?usage: scripts/install.sh PREFIX}"
root=$(cd "$(dirname "$0")/.." && pwd)
declare -r root
declare -r binary="${STRATA_BIN:-${CARGO_TARGET_DIR:-$root/target}/release/strata}"
declare -r documents="$prefix/share/doc/strata"

for needed in "$binary" "$root/.z3/lib/libz3.so" "$root/.z3/LICENSE.txt"; do
    [[ -e $needed ]] || { echo "error: $needed is missing: run make build first" >&2; exit 2; }
done

install_program() {
    install -D -m 755 "$binary" "$prefix/bin/strata"
    install -D -m 755 -t "$prefix/lib/strata" "$root"/.z3/lib/libz3.so.*
}

install_completions() {
    local -rA paths=(
        [bash]=bash-completion/completions/strata
        [fish]=fish/vendor_completions.d/strata.fish
        [zsh]=zsh/site-functions/_strata
    )
    local shell
    for shell in "${!paths[@]}"; do
        mkdir -p "$(dirname "$prefix/share/${paths[$shell]}")"
        "$prefix/bin/strata" completions "$shell" >"$prefix/share/${paths[$shell]}"
    done
}

install_documents() {
    mkdir -p "$prefix/share/man/man1" "$prefix/share/strata" "$documents"
    "$prefix/bin/strata" manual --output "$prefix/share/man/man1"
    cp -R "$root/examples" "$prefix/share/strata/"
    cp -R "$root/README.md" "$root/docs" "$documents/"
}

# Our licence, Z3's, and those of the crates that are linked in.
install_licences() {
    local -r licences="$documents/licences"
    local -ra manifest=(--locked --manifest-path "$root/Cargo.toml")
    local host folders name version folder
    install -D -m 644 -t "$licences/strata" "$root"/LICEN[CS]E*
    install -D -m 644 -t "$licences/libz3" "$root/.z3/LICENSE.txt"
    cargo tree "${manifest[@]}" -p strata-cli -e normal,no-proc-macro --prefix none --format '{p} {l}' |
        grep -v '^strata' | sed 's/ (\*)$//' | sort -u >"$licences/crates.txt"
    host=$(rustc -vV | sed -n 's/^host: //p')
    folders=$(cargo metadata "${manifest[@]}" --format-version 1 --filter-platform "$host" |
        grep -o '"manifest_path":"[^"]*' | sed 's|^"manifest_path":"||; s|/Cargo.toml$||')
    while read -r name version _; do
        folder=$(grep -F -m 1 "/$name-${version#v}" <<<"$folders")
        find "$folder" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' \) \
            -exec install -D -m 644 -t "$licences/$name-${version#v}" {} +
    done <"$licences/crates.txt"
}

install_program
install_completions
install_documents
install_licences
echo "installed $prefix/bin/strata"
