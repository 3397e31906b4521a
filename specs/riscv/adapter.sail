// The entry points through which strata drives the built-in model. binding.toml says which
// functions of the model are replaced by those at the end of this file, and when.

function strata_reset(entry : bits(64)) -> unit = reset(narrow(entry))

function strata_step() -> unit = step()

function strata_length(parcel : bits(16)) -> int = if parcel[1..0] == 0b11 then 4 else 2

function strata_disassemble(word : bits(32)) -> string = {
  let decoded = if word[1..0] == 0b11 then decode(word) else decode_compressed(word[15..0]);
  assembly(decoded)
}

function strata_returns_from_trap(word : bits(32)) -> bool =
  match decode(word) { MRET() => true, SRET() => true, _ => false }

function encode(decoded : instruction) -> bits(32) = encoding(decoded)

function strata_assemble(text : string) -> option(bits(32)) = {
  if ~(assembly_backwards_matches(text)) then return None();
  let parsed = assembly_backwards(text);
  if encoding_forwards_matches(parsed) then Some(encode(parsed))
  else if has_zca & compressed_encoding_forwards_matches(parsed) then Some(0x0000 @ compressed_encoding_forwards(parsed))
  else None()
}

function strata_enter_user() -> unit = {
  privilege = user;
  if has_f then mstatus[FS] = 0b11;
  if has_v then mstatus[VS] = 0b11;
  // Linux lets a process zero, clean and flush cache blocks.
  menvcfg = Mk_Envcfg(menvcfg.bits | (envcfg_fields & zero_extend(0xc0)));
  senvcfg = Mk_Envcfg(envcfg_fields & zero_extend(0xc0));
  mcounteren = 0b111;
  scounteren = 0b111
}

function complain(problem : string) -> bool = {
  print_endline(problem);
  false
}

function strata_validate() -> bool =
  if has_d & ~(has_f) then complain("D needs F")
  else if has_f & ~(has_zicsr) then complain("F needs Zicsr")
  else if has_v & ~(has_d) then complain("V needs D")
  else if vlen < 128 | vlen > 1024 then complain("VLEN must be from 128 to 1024")
  else if (has_zvkb | has_zvbb | has_zvfhmin | has_zvfh) & ~(has_v) then complain("Zvkb, Zvbb, Zvfhmin and Zvfh need V")
  else if (has_zfa | has_zfhmin | has_zfh | (rv32 & has_zcf)) & ~(has_f) then complain("Zfa, Zfhmin, Zfh and Zcf need F")
  else if has_zcd & ~(has_d) then complain("Zcd needs D")
  else if has_zcd & (has_zcmp | has_zcmt) then complain("Zcmp and Zcmt take the encodings of Zcd, which C has with D")
  else if has_s & ~(has_u) then complain("supervisor mode needs user mode")
  else if pmp_count < 0 | pmp_count > 16 then complain("memory.pmp.count must be from 0 to 16")
  else true

function strata_vlen() -> int = if has_v then vlen else 0

function strata_privilege() -> bits(2) = privilege
function strata_set_privilege(mode : bits(2)) -> unit = privilege = mode

function strata_csr_name(number : bits(12)) -> option(string) =
  if csr_exists(number) then Some(csr_name(number)) else None()

function strata_read_csr(number : bits(12)) -> bits(64) = widen(narrow(read_csr(number)))

// A debugger that sets fcsr or vcsr does not switch that unit on. It may number the hart, and it sets
// vl and vtype as vsetvl could have left them.
function strata_write_csr(number : bits(12), value : bits(64)) -> unit = {
  let status = mstatus;
  if number == 0xc20 then vl = narrow(value);
  if number == 0xc21 then vtype = if is_supported(Mk_Vtype(narrow(value))) then Mk_Vtype(narrow(value)) else no_vtype;
  if number[11..4] == 0xc2 then vl = smaller_unsigned(vl, wrap(if vtype[VILL] == 0b1 then 0 else capacity()));
  if number == 0xf14 then mhartid = value;
  write_csr(number, widen(narrow(value)));
  if is_float_csr(number) | is_vector_csr(number) then mstatus = status
}

function strata_set_interrupt_lines(timer : bool, software : bool, external : bool) -> unit = {
  mip[7] = bit_if(timer);
  mip[3] = bit_if(software);
  mip[11] = bit_if(external)
}

function strata_set_supervisor_line(external : bool) -> unit = {
  seip_line = bit_if(external & has_s);
  mip[9] = seip_written | seip_line
}

function strata_supervisor_timer() -> option(bits(64)) = {
  compare_timer();
  if menvcfg[STCE] == 0b1 then Some(stimecmp) else None()
}

function strata_allows_misaligned() -> bool = true

function strata_probe_page(page : bits(64), access : host_access) -> option(bits(64)) = try {
  let address = narrow(page);
  let mode = effective_mode(access);
  var physical = page;
  if is_paged(mode) then {
    let leaf = find_leaf(access, address, mode);
    let updated = marked(leaf.entry, access);
    if updated.bits != leaf.entry.bits then return None();
    physical = leaf.physical
  };
  check_pmp(access, address, access, physical, 4096, mode);
  check_memory(access, address, physical, 4096);
  Some(physical)
} catch {
  _ => None()
}

// For a debugger: where the supervisor's page table has a page, whatever its permissions. The host
// gives this a copy of the hart.
function strata_find_page(page : bits(64)) -> option(bits(64)) = try {
  mstatus[SUM] = 0b1;
  mstatus[MXR] = 0b1;
  if is_paged(supervisor) then Some(find_leaf(HOST_LOAD, narrow(page), supervisor).physical) else None()
} catch {
  _ => None()
}

// In a process, the host's map of memory stands for both the page table and PMP, and the host
// handles traps.

function process_locate(access : host_access, address : xbits, size : int) -> bits(64) = {
  let physical = widen(address);
  check_memory(access, address, physical, size);
  physical
}

function process_probe_page(page : bits(64), access : host_access) -> option(bits(64)) =
  if host_permits(access, page, 4096) then Some(page) else None()

function process_trap(cause : cause, value : xbits) -> unit = {
  announce_trap(cause, value);
  next_pc = pc
}

// A summary covers the runs of one given instruction that do not trap, on virtual addresses.

function summary_fetch() -> bits(32) = host_instruction()
function summary_crosses_page(address : xbits, size : int) -> bool = false
function summary_check_block(address : xbits) -> unit = host_give_up()
function summary_raise(cause : cause, value : xbits, reason : string) -> unit = host_give_up()

// A reservation needs the physical address, which only the evaluator finds under paging. It also does
// the one fetch that is not of an instruction.
function summary_locate(access : host_access, address : xbits, size : int) -> bits(64) = {
  let is_exclusive = access == HOST_LOAD_RESERVED | access == HOST_STORE_CONDITIONAL;
  if access == HOST_FETCH | (is_exclusive & is_paged(effective_mode(access))) then host_give_up() else widen(address)
}
