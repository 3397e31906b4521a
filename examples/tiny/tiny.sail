// A whole architecture: three 4-bit registers, and a program of sixteen 4-bit words.

default Order dec

$include <option.sail>
$include <arith.sail>
$include <string.sail>
$include <mapping.sail>
$include <vector_dec.sail>
$include <generic_equality.sail>
$include <strata.sail>

register pc : bits(4)
register R1 : bits(4)
register R2 : bits(4)

union instruction = { INC : unit, ADD : unit, ILLEGAL : bits(4) }

mapping encoding : instruction <-> bits(4) = {
  INC() <-> 0x0,
  ADD() <-> 0x1,
  ILLEGAL(word) <-> word,
}

mapping assembly : instruction <-> string = {
  INC() <-> "inc" ^ spc() ^ "R1",
  ADD() <-> "add" ^ spc() ^ "R2" ^ sep() ^ "R1",
  forwards ILLEGAL(_) => "illegal",
}

// Cause 2 is an illegal instruction, as in RISC-V.
function illegal(word : bits(4)) -> unit = host_trap(0x0000_0000_0000_0002, sail_zero_extend(word, 64))

val execute : instruction -> unit
scattered function execute
function clause execute INC() = { R1 = R1 + 1; pc = pc + 1 }
function clause execute ADD() = { R2 = R2 + R1; pc = pc + 1 }
function clause execute ILLEGAL(word) = illegal(word)
end execute

// Each word is the low half of one byte of memory.
function decode(byte : bits(8)) -> instruction = encoding(byte[3..0])

function fetch() -> bits(8) = host_read(HOST_FETCH, sail_zero_extend(pc, 64), 1, false, false)

function step() -> unit = execute(decode(fetch()))
