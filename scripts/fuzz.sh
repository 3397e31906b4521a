#!/usr/bin/env bash
# Runs one fuzz target under libFuzzer until it fails or the time is up.
# The corpus and the inputs that fail go to target/fuzz/TARGET.
#
# Usage: scripts/fuzz.sh TARGET [SECONDS]      tests/fuzz/src/lib.rs lists the targets.
set -euo pipefail

# Cargo calls this script as a wrapper of rustc, so that only strata's own crates are instrumented.
if [[ ${1:-} == *rustc ]]; then
    [[ " $* " == *" --crate-name "@(strata_|fuzz\ )* ]] || exec "$@"
    exec "$@" -Copt-level=1 -Cdebug-assertions -Cpasses=sancov-module \
        -Cllvm-args=-sanitizer-coverage-{level=4,inline-8bit-counters,pc-table,trace-compares}
fi

declare -rx STRATA_FUZZ_TARGET=${1:?usage: scripts/fuzz.sh TARGET [SECONDS]}
declare -ri seconds=${2:-600}
cd "$(dirname "$0")/.."
declare -r folder=$PWD/target/fuzz/$STRATA_FUZZ_TARGET

RUSTC_WORKSPACE_WRAPPER=$PWD/scripts/fuzz.sh CARGO_PROFILE_RELEASE_LTO=off \
    cargo build --release --locked -p strata-fuzz --example fuzz --features libfuzzer-sys/link_libfuzzer
mkdir -p "$folder/corpus"
STRATA_FUZZ_CORPUS=$folder/corpus target/release/examples/fuzz -runs=0 2>/dev/null ||
    { echo "error: '$STRATA_FUZZ_TARGET' is not a target, or its seeds cannot be made" >&2; exit 2; }

# As large as the stack of the binary's threads.
ulimit -s 65536
# Terms are never freed, so each round is a new process.
declare -i left
for ((left = seconds; left > 0; left -= 200)); do
    target/release/examples/fuzz "$folder/corpus" -artifact_prefix="$folder/" -max_len=32768 \
        -max_total_time=$((left < 200 ? left : 200)) -timeout=30 -rss_limit_mb=2048
done
