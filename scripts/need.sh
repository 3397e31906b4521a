#!/usr/bin/env bash
# Usage: need.sh build|test
# Installs the programs that building or testing lacks on Debian and Ubuntu; elsewhere, names them.
set -euo pipefail

declare -a missing=()

# need PACKAGE COMMAND...: the package is missing if the command fails.
need() {
    local -r package=$1
    shift
    "$@" >/dev/null 2>&1 || missing+=("$package")
}

need build-essential c++ --version
[[ -e "$(dirname "$0")/../.z3/lib/libz3.so" ]] || need python3-pip python3 -m pip --version
if [[ $1 == test ]]; then
    need gcc-riscv64-linux-gnu riscv64-linux-gnu-gcc --version
    need g++-riscv64-linux-gnu riscv64-linux-gnu-g++ --version
    need libc6-dev-riscv64-cross test -e /usr/riscv64-linux-gnu/lib/libc.a
    need gcc-riscv64-unknown-elf riscv64-unknown-elf-gcc --version
    need qemu-user qemu-riscv64 --version
    need qemu-system-misc qemu-system-riscv32 --version
    need gdb-multiarch gdb-multiarch --version
    need clang clang --version
    need libc++-dev test -e /usr/include/c++/v1/vector
    need lldb-19 lldb-19 --version
    need lld ld.lld --version
    need tmux tmux -V
    need cvc5 cvc5 --version
    need yosys yosys -V
    need iverilog iverilog -V
fi
((${#missing[@]})) || exit 0

if ! command -v apt-get >/dev/null; then
    echo "Please install what Debian calls: ${missing[*]}" >&2
    exit 1
fi
echo "Installing ${missing[*]}" >&2
declare -a as_root=(env DEBIAN_FRONTEND=noninteractive)
((EUID == 0)) || as_root=(sudo "${as_root[@]}")
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" apt-get install -qq --yes --no-install-recommends "${missing[@]}"
