// From a virtual address to the bytes.

function effective_mode(access : host_access) -> mode =
  if mstatus[MPRV] == 0b1 & access != HOST_FETCH then mstatus[MPP] else privilege

// The physical address of bytes that lie within one page, or a trap.
function locate(access : host_access, address : xbits, size : int) -> bits(64) = {
  let mode = effective_mode(access);
  let physical = if is_paged(mode) then translate(access, address, mode) else widen(address);
  check_pmp(access, address, access, physical, size, mode);
  check_memory(access, address, physical, size);
  physical
}

// Pointer masking: in user mode the top bits of a data address can be a tag, which the hart ignores.
function untagged(address : xbits) -> xbits =
  if senvcfg[PMM] == 0b00 | effective_mode(HOST_LOAD) != user | mstatus[MXR] == 0b1 then address
  else {
    let tag = if senvcfg[PMM] == 0b10 then 7 else 16;
    if is_paged(user) then sail_arith_shiftright(address << tag, tag) else (address << tag) >> tag
  }

// Plain loads and stores may be misaligned, even across two pages.
function crosses_page(address : xbits, size : int) -> bool = unsigned(address[11..0]) + size > 4096

val load_across_pages : forall 'n, 'n in {1, 2, 4, 8}. (xbits, int('n)) -> bits(8 * 'n)
function load_across_pages(address, size) = {
  var value : bits(64) = zeros();
  foreach (i from 0 to (size - 1)) {
    let byte = host_read(HOST_LOAD, locate(HOST_LOAD, address + i, 1), 1, false, false);
    value = value | (sail_zero_extend(byte, 64) << (8 * i))
  };
  truncate(value, 8 * size)
}

// Both pages are checked first, so a store that faults writes nothing.
val store_across_pages : forall 'n, 'n in {1, 2, 4, 8}. (xbits, int('n), bits(8 * 'n)) -> unit
function store_across_pages(address, size, value) = {
  var places : vector(8, bits(64)) = vector_init(sail_zeros(64));
  foreach (i from 0 to (size - 1)) places[i] = locate(HOST_STORE, address + i, 1);
  foreach (i from 0 to (size - 1)) host_write(HOST_STORE, places[i], 1, (value >> (8 * i))[7..0], false, false)
}

val load : forall 'n, 'n in {1, 2, 4, 8}. (xbits, int('n)) -> bits(8 * 'n)
function load(pointer, size) = {
  let address = untagged(pointer);
  if crosses_page(address, size) then load_across_pages(address, size)
  else host_read(HOST_LOAD, locate(HOST_LOAD, address, size), size, false, false)
}

val store : forall 'n, 'n in {1, 2, 4, 8}. (xbits, int('n), bits(8 * 'n)) -> unit
function store(pointer, size, value) = {
  let address = untagged(pointer);
  if crosses_page(address, size) then store_across_pages(address, size, value)
  else host_write(HOST_STORE, locate(HOST_STORE, address, size), size, value, false, false)
}

function locate_aligned(access : host_access, pointer : xbits, size : {4, 8}) -> bits(64) = {
  let address = untagged(pointer);
  if (address & wrap(size - 1)) != zeros() then
    misaligned(access, address, "an atomic access must be aligned to its size");
  locate(access, address, size)
}

// An instruction comes in 16-bit parcels, which may lie on different pages.
function fetch() -> bits(32) = {
  let low = host_read(HOST_FETCH, locate(HOST_FETCH, pc, 2), 2, false, false);
  if low[1..0] != 0b11 then 0x0000 @ low
  else host_read(HOST_FETCH, locate(HOST_FETCH, pc + 2, 2), 2, false, false) @ low
}

// The jump traps, not the fetch at its target. With C every target is aligned enough.
function jump(target : xbits) -> unit = {
  if ~(has_zca) & target[1] == 0b1 then
    misaligned(HOST_FETCH, target, "without C, a jump target must be a multiple of 4");
  next_pc = target
}
