// One tick of the hart, and reset.

function decode(word : bits(32)) -> instruction = encoding(word)

function decode_compressed(half : bits(16)) -> instruction =
  if has_zca then compressed_encoding(half) else ILLEGAL()

function step() -> unit = {
  held_counters = mcountinhibit;
  try {
    if is_interrupt_pending() then check_interrupts();
    let word = fetch();
    instruction_bits = word;
    if word[1..0] == 0b11 then {
      next_pc = pc + 4;
      execute(decode(word))
    } else {
      next_pc = pc + 2;
      execute(decode_compressed(word[15..0]))
    };
    // An instruction that traps does not retire, not even ECALL.
    if held_counters[2] == 0b0 then instret = instret + 1
  } catch {
    Trap(cause, value) => take_trap(cause, value)
  };
  pc = next_pc;
  if held_counters[0] == 0b0 then cycle = cycle + 1;
  time = time + 1
}

// Every other register starts at zero.
function reset(entry : xbits) -> unit = {
  pc = entry;
  privilege = machine;
  vtype = no_vtype;
  mstatus[MPP] = lowest_mode;
  menvcfg[ADUE] = bit_if(has_svadu & ~(has_svade))
}
