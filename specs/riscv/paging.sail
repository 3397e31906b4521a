// Sv32 and Sv39. There is no TLB: every access walks the page table.

bitfield Entry : bits(64) = {
  RESERVED : 63..54,
  PPN : 53..10,
  D : 7,  // dirty
  A : 6,  // accessed
  U : 4,  // a user page
  X : 3,
  W : 2,
  R : 1,
  V : 0,  // valid
}

let levels : range(2, 3) = if rv32 then 2 else 3
let index_bits : range(9, 10) = if rv32 then 10 else 9
let entry_size : {4, 8} = if rv32 then 4 else 8

function is_paged(mode : mode) -> bool = mode != machine & satp[xlen - 1] == 0b1

function low_bits(value : bits(64), count : int) -> bits(64) = value & ~(sail_ones(64) << count)

function check_leaf(access : host_access, address : xbits, entry : Entry, mode : mode) -> unit = {
  if mode == user & entry[U] == 0b0 then page_fault(access, address, "the page is not a user page");
  if mode == supervisor & entry[U] == 0b1 then {
    if access == HOST_FETCH then page_fault(access, address, "the supervisor never executes a user page");
    if mstatus[SUM] == 0b0 then page_fault(access, address, "the page is a user page and mstatus.SUM is clear")
  };
  if access == HOST_FETCH then {
    if entry[X] == 0b0 then page_fault(access, address, "the page is not executable")
  } else if is_write(access) then {
    if entry[W] == 0b0 then page_fault(access, address, "the page is not writable")
  } else {
    if (entry[R] | (entry[X] & mstatus[MXR])) == 0b0 then page_fault(access, address, "the page is not readable")
  }
}

struct leaf = { entry : Entry, entry_address : bits(64), physical : bits(64) }

val walk : (host_access, xbits, mode, bits(64), int) -> leaf
function walk(access, address, mode, table, level) = {
  let offset_bits = 12 + index_bits * level;
  let index = low_bits(widen(address) >> offset_bits, index_bits);
  let entry_address = table + (index << (12 - index_bits));
  check_pmp(access, address, HOST_WALK, entry_address, entry_size, supervisor);
  if ~(host_permits(HOST_WALK, entry_address, entry_size)) then
    access_fault(access, address, "the page table is not in memory");
  let entry = Mk_Entry(zero_extend(host_read(HOST_WALK, entry_address, entry_size, false, false)));
  let target : bits(64) = zero_extend(entry[PPN] @ 0x000);

  if entry[V] == 0b0 then page_fault(access, address, "the entry is not valid");
  if entry[W] == 0b1 & entry[R] == 0b0 then page_fault(access, address, "the entry is writable but not readable");
  if entry[RESERVED] != zeros() then page_fault(access, address, "the entry has reserved bits set");

  if entry[R] == 0b0 & entry[X] == 0b0 then {
    if level == 0 then page_fault(access, address, "the last level points to another table");
    if (entry[D] | entry[A] | entry[U]) == 0b1 then page_fault(access, address, "a pointer to a table has D, A or U set");
    walk(access, address, mode, target, level - 1)
  } else {
    check_leaf(access, address, entry, mode);
    if low_bits(target, offset_bits) != zeros() then page_fault(access, address, "the superpage is not aligned");
    struct { entry = entry, entry_address = entry_address, physical = target | low_bits(widen(address), offset_bits) }
  }
}

// Changes nothing.
function find_leaf(access : host_access, address : xbits, mode : mode) -> leaf = {
  let wide = widen(address);
  if wide != sail_sign_extend(wide[38..0], 64) then
    page_fault(access, address, "bits 63 to 39 of the address are not copies of bit 38");
  let root : bits(64) = if rv32 then zero_extend(satp[21..0] @ 0x000) else zero_extend(satp[43..0] @ 0x000);
  walk(access, address, mode, root, levels - 1)
}

function marked(entry : Entry, access : host_access) -> Entry =
  [entry with A = 0b1, D = entry[D] | bit_if(is_write(access))]

// The manual allows a page fault when A or D is clear. This hart sets them itself.
function translate(access : host_access, address : xbits, mode : mode) -> bits(64) = {
  let leaf = find_leaf(access, address, mode);
  let updated = marked(leaf.entry, access);
  if updated.bits != leaf.entry.bits then {
    check_pmp(access, address, HOST_STORE, leaf.entry_address, entry_size, supervisor);
    if ~(host_permits(HOST_STORE, leaf.entry_address, entry_size)) then
      access_fault(access, address, "the page table is not in writable memory");
    host_write(HOST_WALK, leaf.entry_address, entry_size, truncate(updated.bits, 8 * entry_size), false, false)
  };
  leaf.physical
}
