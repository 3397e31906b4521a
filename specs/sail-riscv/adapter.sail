// The entry points through which strata drives riscv/sail-riscv. The functions that binding.toml
// puts in place of the model's are in platform.sail and summary.sail.

function strata_reset(entry : bits(64)) -> unit = {
  set_pc_reset_address(entry);
  reset()
}

function strata_validate() -> bool = config_is_valid()

// A wait ends within the tick that began it, and the clock advances once in every tick.
function strata_step() -> unit = {
  probing = false;
  if try_step(0, false) then {
    let following = nextPC;
    let sleeps : bool = match hart_state { HART_WAITING(WAIT_WFI, _) => true, _ => false };
    let _ = try_step(0, true);
    if sleeps & PC == following then host_wait()
  };
  tick_clock()
}

// With floats or vectors off, their instructions do not decode and their CSRs do not exist.
function switch_units_on() -> unit = {
  if hartSupports(Ext_F) then dirty_fd_context();
  if hartSupports(Ext_Zve32x) then dirty_v_context()
}

function strata_enter_user() -> unit = {
  switch_units_on();
  cur_privilege = User;
  mcounteren.bits = 0x0000_0007;
  scounteren.bits = 0x0000_0007;
  // Linux lets a process zero, clean and flush cache blocks.
  if hartSupports(Ext_Zicbom) then {
    menvcfg[CBCFE] = 0b1;
    senvcfg[CBCFE] = 0b1
  };
  if hartSupports(Ext_Zicboz) then {
    menvcfg[CBZE] = 0b1;
    senvcfg[CBZE] = 0b1
  }
}

function strata_length(parcel : bits(16)) -> int = if isRVC(parcel) then 2 else 4

function strata_disassemble(word : bits(32)) -> string = {
  switch_units_on();
  instruction_to_str(if isRVC(word[15..0]) then ext_decode_compressed(word[15..0]) else ext_decode(word))
}

function strata_returns_from_trap(word : bits(32)) -> bool =
  match ext_decode(word) { MRET() => true, SRET() => true, _ => false }

function strata_assemble(text : string) -> option(bits(32)) = {
  switch_units_on();
  if not(assembly_backwards_matches(text)) then return None();
  let parsed = assembly_backwards(text);
  if encdec_forwards_matches(parsed) then Some(encdec_forwards(parsed))
  else if encdec_compressed_forwards_matches(parsed) then Some(0x0000 @ encdec_compressed_forwards(parsed))
  else None()
}

function strata_vlen() -> int = if hartSupports(Ext_Zve32x) then vlen else 0

function strata_privilege() -> bits(2) = privLevel_to_bits(cur_privilege)
function strata_set_privilege(mode : bits(2)) -> unit = cur_privilege = privLevel_bits(mode, 0b0)

// `seed` is left out, because reading it has an effect.
function strata_csr_name(number : bits(12)) -> option(string) = {
  if number == 0x001 then switch_units_on();
  if number != 0x015 & is_CSR_accessible(number, Machine, CSRRead) then Some(csr_name_map(number)) else None()
}

function strata_read_csr(number : bits(12)) -> bits(64) = zero_extend(read_CSR(number))

// A debugger that sets a float or vector CSR does not switch that unit on. It may number the hart.
function strata_write_csr(number : bits(12), value : bits(64)) -> unit = {
  let status = mstatus;
  if number == 0xf14 then mhartid = trunc(value)
  else if number == 0xc20 then vl = trunc(value)
  else if number == 0xc21 then vtype.bits = trunc(value)
  else { let _ = write_CSR(number, trunc(value)); () };
  if number[11..4] == 0x00 then mstatus = status
}

function strata_set_interrupt_lines(timer : bool, software : bool, external : bool) -> unit =
  mip = [mip with MTI = bool_to_bit(timer), MSI = bool_to_bit(software), MEI = bool_to_bit(external)]

function strata_set_supervisor_line(external : bool) -> unit = {
  host_watches_timer = true;
  sig_seip = bool_to_bit(external)
}

function strata_supervisor_timer() -> option(bits(64)) =
  if host_watches_timer & menvcfg[STCE] == 0b1 then { compare_timer(); Some(stimecmp) } else None()

function strata_allows_misaligned() -> bool = misaligned_is_plain

// Attributes hold for whole pages, so one access stands for all. Of the atomics, AMOCAS needs most.
function strata_probe_page(page : bits(64), kind : host_access) -> option(bits(64)) = {
  let (access, exclusive) : (access_type, bool) = match kind {
    HOST_FETCH => (InstructionFetch(), false),
    HOST_LOAD => (Load(Data), false),
    HOST_STORE => (Store(Data), false),
    HOST_LOAD_RESERVED => (LoadReserved(false, false, Data), true),
    HOST_STORE_CONDITIONAL => (StoreConditional(false, false, Data), true),
    HOST_ATOMIC => (Atomic(AMOCAS, false, false, Data, Data), true),
    HOST_WALK => return None(),
  };
  probing = true;
  match translateAddr(Virtaddr(trunc(page)), access) {
    Ok(physical, memory_type, _) => {
      let protection = pmpCheck(physical, 4096, access, effectivePrivilege(access, mstatus, cur_privilege));
      match (protection, pmaCheck(physical, 8, access, memory_type, exclusive)) {
        (None(), Ok(_)) => Some(host_address(physical)),
        _ => None(),
      }
    },
    Err(_) => None(),
  }
}

// For a debugger: where the supervisor's page table has a page, whatever its permissions. The host
// gives this a copy of the hart, and ignores its stores.
function strata_find_page(page : bits(64)) -> option(bits(64)) = {
  if not(currentlyEnabled(Ext_S)) then return None();
  cur_privilege = Supervisor;
  mstatus = [mstatus with MPRV = 0b0, SUM = 0b1, MXR = 0b1];
  menvcfg[ADUE] = 0b1;
  probing = false;
  match translateAddr(Virtaddr(trunc(page)), Load(Data)) {
    Ok(physical, _, _) => Some(host_address(physical)),
    Err(_) => None(),
  }
}
