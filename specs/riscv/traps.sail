// Exceptions and interrupts. A failed check calls `raise`, which abandons the instruction; `step`
// catches that and calls `take_trap`. An instruction finishes its checks before it changes anything,
// unless it makes several accesses, as a vector load does.

enum cause = {
  Misaligned_Fetch, Fetch_Access_Fault, Illegal_Instruction, Breakpoint,
  Misaligned_Load, Load_Access_Fault, Misaligned_Store, Store_Access_Fault,
  Call_From_User, Call_From_Supervisor, Call_From_Machine,
  Fetch_Page_Fault, Load_Page_Fault, Store_Page_Fault,
  Supervisor_Software, Machine_Software, Supervisor_Timer, Machine_Timer,
  Supervisor_External, Machine_External,
}

// The high digit is 1 for an interrupt.
mapping cause_code : cause <-> bits(8) = {
  Misaligned_Fetch     <-> 0x00,
  Fetch_Access_Fault   <-> 0x01,
  Illegal_Instruction  <-> 0x02,
  Breakpoint           <-> 0x03,
  Misaligned_Load      <-> 0x04,
  Load_Access_Fault    <-> 0x05,
  Misaligned_Store     <-> 0x06,
  Store_Access_Fault   <-> 0x07,
  Call_From_User       <-> 0x08,
  Call_From_Supervisor <-> 0x09,
  Call_From_Machine    <-> 0x0b,
  Fetch_Page_Fault     <-> 0x0c,
  Load_Page_Fault      <-> 0x0d,
  Store_Page_Fault     <-> 0x0f,
  Supervisor_Software  <-> 0x11,
  Machine_Software     <-> 0x13,
  Supervisor_Timer     <-> 0x15,
  Machine_Timer        <-> 0x17,
  Supervisor_External  <-> 0x19,
  Machine_External     <-> 0x1b,
}

union exception = { Trap : (cause, xbits) }

// `value` goes to mtval or stval. The hart ignores `reason`, which is for the reader and for `why`.
function raise(cause : cause, value : xbits, reason : string) -> unit = throw Trap(cause, value)

function illegal(reason : string) -> unit =
  raise(Illegal_Instruction, zero_extend(instruction_bits), reason)

function is_interrupt_pending() -> bool = (mip & mie) != zeros()

// An interrupt for a higher mode is always enabled, and one for a lower mode never is.
function check_interrupts() -> unit = {
  let pending = mip & mie;
  let machine_listens = privilege != machine | mstatus[MIE] == 0b1;
  let supervisor_listens = privilege == user | (privilege == supervisor & mstatus[SIE] == 0b1);
  let for_machine : bits(12) = if machine_listens then pending & ~(mideleg) else 0x000;
  let for_supervisor : bits(12) = if supervisor_listens then pending & mideleg else 0x000;
  let ready = if for_machine != 0x000 then for_machine else for_supervisor;

  // In order of priority, which is not the order of the bits.
  if ready[11] == 0b1 then raise(Machine_External, zeros(), "MEIP is pending and enabled");
  if ready[3] == 0b1 then raise(Machine_Software, zeros(), "MSIP is pending and enabled");
  if ready[7] == 0b1 then raise(Machine_Timer, zeros(), "MTIP is pending and enabled");
  if ready[9] == 0b1 then raise(Supervisor_External, zeros(), "SEIP is pending and enabled");
  if ready[1] == 0b1 then raise(Supervisor_Software, zeros(), "SSIP is pending and enabled");
  if ready[5] == 0b1 then raise(Supervisor_Timer, zeros(), "STIP is pending and enabled");
}

function announce_trap(cause : cause, value : xbits) -> unit = {
  let code = cause_code(cause);
  host_trap(code[4] @ sail_zero_extend(code[3..0], 63), widen(value))
}

// In vectored mode only interrupts have entries of their own.
function handler(tvec : bits(64), code : bits(8)) -> xbits = {
  let base = narrow(tvec[63..2] @ 0b00);
  if tvec[0] == 0b1 & code[4] == 0b1 then base + zero_extend(code[3..0] @ 0b00) else base
}

function take_trap(cause : cause, value : xbits) -> unit = {
  announce_trap(cause, value);
  let code = cause_code(cause);
  let delegated : bits(16) = if code[4] == 0b1 then 0x0 @ mideleg else medeleg;
  let recorded = widen(code[4] @ sail_zero_extend(code[3..0], xlen - 1));

  // A trap never lowers the privilege, so delegation has no effect in machine mode.
  if privilege != machine & delegated[unsigned(code[3..0])] == 0b1 then {
    sepc = widen(pc);
    scause = recorded;
    stval = widen(value);
    mstatus[SPP] = privilege[0];
    mstatus[SPIE] = mstatus[SIE];
    mstatus[SIE] = 0b0;
    privilege = supervisor;
    next_pc = handler(stvec, code)
  } else {
    mepc = widen(pc);
    mcause = recorded;
    mtval = widen(value);
    mstatus[MPP] = privilege;
    mstatus[MPIE] = mstatus[MIE];
    mstatus[MIE] = 0b0;
    privilege = machine;
    next_pc = handler(mtvec, code)
  };
  reserved = false
}

// An atomic access faults as a store, even on its read.
function is_write(access : host_access) -> bool =
  access == HOST_STORE | access == HOST_STORE_CONDITIONAL | access == HOST_ATOMIC

function access_fault(access : host_access, address : xbits, reason : string) -> unit =
  if access == HOST_FETCH then raise(Fetch_Access_Fault, address, reason)
  else if is_write(access) then raise(Store_Access_Fault, address, reason)
  else raise(Load_Access_Fault, address, reason)

function page_fault(access : host_access, address : xbits, reason : string) -> unit =
  if access == HOST_FETCH then raise(Fetch_Page_Fault, address, reason)
  else if is_write(access) then raise(Store_Page_Fault, address, reason)
  else raise(Load_Page_Fault, address, reason)

function misaligned(access : host_access, address : xbits, reason : string) -> unit =
  if access == HOST_FETCH then raise(Misaligned_Fetch, address, reason)
  else if is_write(access) then raise(Misaligned_Store, address, reason)
  else raise(Misaligned_Load, address, reason)
