#!/usr/bin/env bash
# Records the samples of one format version: make.sh STRATA VERSION
# A sample is never made again. If a change stops one from replaying, the format needs a new version.
set -euo pipefail
strata=$(realpath "$1") version=v$2
here=$(cd "$(dirname "$0")" && pwd)
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
cd "$folder"
cp "$here"/../programs/travel/{wander,ticker}.c "$here"/../tril/gcd.tril .
printf 'some input text' >input

flags=(-g -O1 -nostdlib -DSTEPS=150 -ffile-prefix-map="$folder"=.)
riscv64-linux-gnu-gcc "${flags[@]}" -static wander.c -o wander
riscv64-unknown-elf-gcc "${flags[@]}" -mcmodel=medany -march=rv32imac_zicsr_zifencei -mabi=ilp32 \
    -Wl,-Ttext=0x80000000,--no-relax ticker.c -o ticker

# A recording holds the environment, so there is none.
record() { env -i "$strata" debug "${@:2}" --batch -e "save $here/$1-$version.strata"; }
echo 'typed in' | record process wander -e 'break one_round if round == 3' -e continue -e 'bookmark third' \
    -e delete -e continue -e 'goto 5000' -e 'set $tp = 77' -e 'stepi 100' -e 'bookmark other'
cp log "$here/process-$version.txt"
record board ticker -e continue
"$strata" run ticker >"$here/board-$version.txt"
record gcd gcd.tril --args 48,18 -e continue
