// The entry points through which strata drives the model.

function strata_reset(entry : bits(64)) -> unit = pc = entry[3..0]

function strata_step() -> unit = step()

function strata_length(parcel : bits(16)) -> int = 1

function strata_disassemble(word : bits(32)) -> string = assembly_forwards(decode(word[7..0]))

function strata_assemble(text : string) -> option(bits(32)) =
  if assembly_backwards_matches(text) then Some(0x0000000 @ encoding_forwards(assembly_backwards(text)))
  else None()

// A summary describes one given instruction, and only the runs in which it does not trap.
function summary_fetch() -> bits(8) = truncate(host_instruction(), 8)
function summary_illegal(word : bits(4)) -> unit = host_give_up()
