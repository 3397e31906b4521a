#!/usr/bin/env bash
# Records calls.c, for one format version: make-calls.sh STRATA VERSION
# A sample is never made again. If a change stops one from replaying, the format needs a new version.
set -euo pipefail
strata=$(realpath "$1") version=v$2
here=$(cd "$(dirname "$0")" && pwd)
# A recording holds its working folder, so that has a plain name.
folder=/tmp/sample
mkdir "$folder" "$folder"/root "$folder"/root/lib
trap 'rm -r "$folder"' EXIT
cd "$folder"
cp "$here"/calls.c .

flags=(-g -O1 -nostdlib -ffreestanding -Wl,--no-relax -ffile-prefix-map="$folder"=.)
riscv64-linux-gnu-gcc "${flags[@]}" -static calls.c -o calls
riscv64-linux-gnu-gcc "${flags[@]}" -static -march=rv32imac -mabi=ilp32 calls.c -o calls32
riscv64-linux-gnu-gcc "${flags[@]}" -DDYNAMIC -pie -Wl,--dynamic-linker=/lib/loader.so calls.c -o dynamic
echo 'long triple(long x) { return 3 * x; }' >library.c
riscv64-linux-gnu-gcc "${flags[@]}" -shared -e triple library.c -o root/lib/library.so
# The loader only finds AT_ENTRY, which is 9, and jumps there. There is one argument and no variable.
echo '.globl _start; _start: addi t0, sp, 32; li t2, 9; 1: ld t1, (t0); addi t0, t0, 16; bne t1, t2, 1b; ld t0, -8(t0); jr t0' >loader.s
riscv64-linux-gnu-gcc -nostdlib -shared loader.s -o root/lib/loader.so

# record NAME 'COMMAND; ...' ARGUMENT...: the recording, and what `run` prints of it.
record() {
    local sample=$here/$1-$version script
    IFS=';' read -ra script <<<"${2//$'\n'/}; save $sample.strata"
    rm -f data
    echo 'typed in' | env -i "$strata" debug --batch "${script[@]/#/--execute=}" "${@:3}"
    "$strata" run "$sample.strata" >"$sample.txt" || true
}
record calls continue calls
record calls32 continue calls32
record dynamic continue dynamic --sysroot root
for ending in fault clone exec; do record "$ending" continue calls -- "$ending"; done
# Three branches: one from the first run, one from that branch, and one that stops short.
record branches 'break paths; break memory; continue; bookmark paths; continue; bookmark memory; delete; continue;
    bookmark first; goto memory; set buffer[999] = 1; break clocks; continue; bookmark clocks; delete; continue; bookmark second;
    goto clocks; set alarms = 2; continue; bookmark third; goto paths; set $tp = 77; stepi 900; bookmark fourth' calls
