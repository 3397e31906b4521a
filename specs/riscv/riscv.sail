// strata's built-in model of RISC-V: RV32GC and RV64GC with Zba, Zbb and Zbs, in machine,
// supervisor and user modes. Start reading at `step`, in step.sail.

default Order dec

$include "prelude.sail"
$include "state.sail"
$include "traps.sail"
$include "protection.sail"
$include "paging.sail"
$include "memory.sail"
$include "csrs.sail"
$include "floats.sail"
$include "syntax.sail"

// Each instruction has a constructor, a meaning, an encoding and a spelling. The mappings work in
// both directions, so they also decode and assemble. The first clause that matches wins.
scattered union instruction

val execute : instruction -> unit
scattered function execute

val encoding : instruction <-> bits(32)
scattered mapping encoding

val compressed_encoding : instruction <-> bits(16)
scattered mapping compressed_encoding

val assembly : instruction <-> string
scattered mapping assembly

$include "instructions/integer.sail"
$include "instructions/control.sail"
$include "instructions/load_store.sail"
$include "instructions/multiply.sail"
$include "instructions/compressed.sail"
$include "instructions/atomic.sail"
$include "instructions/bits.sail"
$include "instructions/single.sail"
$include "instructions/double.sail"
$include "instructions/system.sail"
$include "instructions/aliases.sail"

// Every other word. One whose low bits are not 11 is 16 bits long.
union clause instruction = ILLEGAL : unit
function clause execute ILLEGAL() = illegal("no instruction of this hart has that encoding")
mapping clause encoding = backwards _ => ILLEGAL()
mapping clause compressed_encoding = ILLEGAL() <-> 0x0000
mapping clause compressed_encoding = backwards _ => ILLEGAL()
mapping clause assembly = ILLEGAL() <-> "illegal"

end instruction
end execute
end encoding
end compressed_encoding
end assembly

$include "step.sail"
