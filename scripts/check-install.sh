#!/usr/bin/env bash
# Installs strata by each route, outside the checkout. Then, with no variables set, the installed
# binary must refute and prove abs and open its screen.
#
# Usage: scripts/check-install.sh [dist] [git] [crates]      The default is all three.
#
# `git` and `crates` take the last commit and link the system's Z3 (on Debian, libz3-dev and
# pkg-config). Each is a release build of several minutes. The screen needs tmux.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
declare -r root work
declare -ra terminal=(tmux -u -f /dev/null -S "$work/tmux")
declare -ra clean=(env -i PATH=/usr/bin:/bin "HOME=$work" TERM=xterm-256color)
trap '"${terminal[@]}" kill-server 2>/dev/null || true; rm -rf "$work"' EXIT

fail() {
    echo "error: $*" >&2
    exit 1
}

# expect STATUS TEXT COMMAND...
expect() {
    local -ri wanted=$1
    local -r text=$2
    local -i status=0
    local output
    shift 2
    output=$("${clean[@]}" "$@") || status=$?
    [[ $status == "$wanted" && $output == *"$text"* ]] ||
        fail "$* ended with $status and printed '$output'; expected $wanted and '$text'"
}

# check_screen BINARY ABS_TRIL
check_screen() {
    local -i tries
    "${terminal[@]}" new-session -d -s screen -x 120 -y 40 "${clean[@]}" "$1" "$2" --args -5
    for ((tries = 0; tries < 300; tries++)); do
        if [[ $("${terminal[@]}" capture-pane -t screen -p) == *"tick 0"*"Sail"* ]]; then
            "${terminal[@]}" kill-session -t screen
            return
        fi
        sleep 0.1
    done
    fail "$1 did not open its screen"
}

# check BINARY ABS_TRIL
check() {
    local -ra prove=("$1" prove "$2" --ensures 'output nonnegative')
    expect 0 Z3 "$1" --version
    expect 1 0x8000000000000000 "${prove[@]}"
    expect 0 SAFE "${prove[@]}" --requires 'x != MININT'
    check_screen "$@"
}

route_dist() {
    local archive tree
    make -C "$root" build
    archive=$("$root/scripts/dist.sh")
    mkdir "$work/moved"
    tar -C "$work/moved" --strip-components 1 -xzf "$archive"
    "$root/scripts/install.sh" "$work/prefix"
    diff -r "$work/moved" "$work/prefix" || fail "the archive and the installed tree differ"
    for tree in "$work/moved" "$work/prefix"; do
        [[ $("${clean[@]}" ldd "$tree/bin/strata") == *"$tree/bin/../lib/strata/libz3"* ]] ||
            fail "$tree/bin/strata does not use the Z3 beside it"
        check "$tree/bin/strata" "$tree/share/strata/examples/abs.tril"
    done
}

route_git() {
    cargo install --locked --git "file://$root" --root "$work/git" --target-dir "$work/target"
    check "$work/git/bin/strata" "$root/examples/abs.tril"
}

# The crates are not in a registry yet, so each unpacked one is patched in for its name.
route_crates() {
    local -a patches=()
    local crate folder
    git clone --quiet "$root" "$work/clone"
    cargo package --manifest-path "$work/clone/Cargo.toml" --workspace --exclude strata-tests \
        --exclude strata-fuzz \
        --no-verify --target-dir "$work/packed"
    mkdir "$work/unpacked"
    for crate in "$work"/packed/package/*.crate; do
        tar -C "$work/unpacked" -xzf "$crate"
        folder=$(basename "$crate" .crate)
        patches+=(--config "patch.crates-io.${folder%-*}.path='$work/unpacked/$folder'")
    done
    cargo install "${patches[@]}" --path "$work"/unpacked/strata-cli-* --root "$work/crates" \
        --target-dir "$work/target"
    check "$work/crates/bin/strata" "$root/examples/abs.tril"
}

# Cargo reads .cargo/config.toml from the working folder, and the checkout's one names its own Z3.
cd "$work"
(($# > 0)) || set -- dist git crates
for route in "$@"; do
    [[ $route =~ ^(dist|git|crates)$ ]] || fail "no route '$route': expected dist, git or crates"
    "route_$route"
    echo "$route: ok"
done
