// Sv32, Sv39, Sv48 and Sv57. There is no TLB: every access walks the page table.

bitfield Entry : bits(64) = {
  N : 63,  // one of 16 entries that map 64 KiB together
  PBMT : 62..61,  // the memory type, which changes nothing where there are no caches
  RESERVED : 60..54,
  PPN : 53..10,
  D : 7,  // dirty
  A : 6,  // accessed
  U : 4,  // a user page
  X : 3,
  W : 2,
  R : 1,
  V : 0,  // valid
}

let index_bits : range(9, 10) = if rv32 then 10 else 9
let entry_size : {4, 8} = if rv32 then 4 else 8

function levels() -> range(2, 5) =
  if rv32 then 2 else match satp[63..60] { 0x9 => 4, 0xa => 5, _ => 3 }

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
  if entry[N] == 0b1 & ~(has_svnapot) then page_fault(access, address, "the entry has N set, and this hart lacks Svnapot");
  if entry[PBMT] != 0b00 & menvcfg[PBMTE] == 0b0 then
    page_fault(access, address, "the entry has a memory type, and menvcfg.PBMTE is clear");
  if entry[PBMT] == 0b11 then page_fault(access, address, "the entry's memory type is reserved");

  if entry[R] == 0b0 & entry[X] == 0b0 then {
    if level == 0 then page_fault(access, address, "the last level points to another table");
    if (entry[D] | entry[A] | entry[U]) == 0b1 then page_fault(access, address, "a pointer to a table has D, A or U set");
    if (entry[N] @ entry[PBMT]) != 0b000 then page_fault(access, address, "a pointer to a table has N or PBMT set");
    walk(access, address, mode, target, level - 1)
  } else if entry[N] == 0b1 then {
    if level != 0 | target[15..12] != 0x8 then page_fault(access, address, "the entry has N set, and is not of 64 KiB");
    check_leaf(access, address, entry, mode);
    struct { entry = entry, entry_address = entry_address, physical = target[63..16] @ address[15..0] }
  } else {
    check_leaf(access, address, entry, mode);
    if low_bits(target, offset_bits) != zeros() then page_fault(access, address, "the superpage is not aligned");
    struct { entry = entry, entry_address = entry_address, physical = target | low_bits(widen(address), offset_bits) }
  }
}

// Changes nothing.
function find_leaf(access : host_access, address : xbits, mode : mode) -> leaf = {
  let wide = widen(address);
  let depth = levels();
  let unused = 52 - 9 * depth;
  if rv64 & wide != sail_arith_shiftright(wide << unused, unused) then
    page_fault(access, address, "the bits above those that are translated are not copies of the highest that is");
  let root : bits(64) = if rv32 then zero_extend(satp[21..0] @ 0x000) else zero_extend(satp[43..0] @ 0x000);
  walk(access, address, mode, root, depth - 1)
}

function marked(entry : Entry, access : host_access) -> Entry =
  [entry with A = 0b1, D = entry[D] | bit_if(is_write(access))]

// When A or D is clear, a hart either sets it or leaves that to the page-fault handler.
function marks_entries() -> bool = if has_svadu then menvcfg[ADUE] == 0b1 else ~(has_svade)

function translate(access : host_access, address : xbits, mode : mode) -> bits(64) = {
  let leaf = find_leaf(access, address, mode);
  let updated = marked(leaf.entry, access);
  if updated.bits != leaf.entry.bits then {
    if ~(marks_entries()) then page_fault(access, address, "the entry's A or D bit is clear, and software must set it");
    check_pmp(access, address, HOST_STORE, leaf.entry_address, entry_size, supervisor);
    if ~(host_permits(HOST_STORE, leaf.entry_address, entry_size)) then
      access_fault(access, address, "the page table is not in writable memory");
    host_write(HOST_WALK, leaf.entry_address, entry_size, truncate(updated.bits, 8 * entry_size), false, false)
  };
  leaf.physical
}
