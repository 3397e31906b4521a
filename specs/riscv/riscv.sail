// strata's built-in model of RISC-V: the RVA23 profile and a little more, for RV64 and RV32, in machine,
// supervisor and user modes. Start reading at `step`, in step.sail.

default Order dec

$include "prelude.sail"
$include "state.sail"
$include "vector/state.sail"
$include "traps.sail"
$include "protection.sail"
$include "paging.sail"
$include "memory.sail"
$include "csrs.sail"
$include "floats.sail"
$include "formats.sail"
$include "syntax.sail"
$include "vector/operands.sail"
$include "vector/rules.sail"
$include "vector/syntax.sail"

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

$include "instructions/cache.sail"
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
$include "instructions/half.sail"
$include "instructions/more_floats.sail"
$include "instructions/crypto_bits.sail"
$include "instructions/small.sail"
$include "instructions/more_compressed.sail"
$include "instructions/embedded.sail"
$include "instructions/vector/configure.sail"
$include "instructions/vector/memory.sail"
$include "instructions/vector/integer.sail"
$include "instructions/vector/compare.sail"
$include "instructions/vector/widths.sail"
$include "instructions/vector/fixed_point.sail"
$include "instructions/vector/float.sail"
$include "instructions/vector/convert.sail"
$include "instructions/vector/estimate.sail"
$include "instructions/vector/reduce.sail"
$include "instructions/vector/mask.sail"
$include "instructions/vector/permute.sail"
$include "instructions/vector/bits.sail"
$include "instructions/aliases.sail"
$include "instructions/vector/aliases.sail"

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
