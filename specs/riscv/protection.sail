// Physical memory protection: up to 16 entries, with a grain of 4 bytes.

bitfield Pmp_Config : bits(8) = {
  L : 7,     // locked until reset, and binding on machine mode too
  A : 4..3,  // off, top of range, 4 bytes, or an aligned power of two
  X : 2,
  W : 1,
  R : 0,
}

register pmpcfg : vector(16, Pmp_Config)

// Physical addresses, divided by 4.
register pmpaddr : vector(16, bits(64))

// Entries from this one on are off, so a search can stop here.
register pmp_in_use : range(0, 16)

type pmp_index = range(0, 15)

// The first byte of an entry, and the first byte after it.
function pmp_range(i : pmp_index) -> (bits(64), bits(64)) = {
  let address = pmpaddr[i];
  match pmpcfg[i][A] {
    0b00 => (zeros(), zeros()),
    0b01 => (if i > 0 then pmpaddr[i - 1] << 2 else zeros(), address << 2),
    0b10 => (address << 2, (address + 1) << 2),
    _ => {
      // Each trailing one doubles the size, from 8 bytes.
      let mask = address ^ (address + 1);
      ((address & ~(mask)) << 2, ((address | mask) + 1) << 2)
    },
  }
}

// `needs` is what is done to these bytes. It differs from `access` when they hold a page table.
val check_pmp : (host_access, xbits, host_access, bits(64), int, mode) -> unit
function check_pmp(access, address, needs, physical, size, mode) = {
  let last = physical + (size - 1);
  foreach (i from 0 to (pmp_in_use - 1)) {
    let (low, high) = pmp_range(i);
    // The lowest entry that holds any of the bytes decides.
    if low <_u high & last >=_u low & physical <_u high then {
      let entry = pmpcfg[i];
      if physical <_u low | last >=_u high then
        access_fault(access, address, "the PMP entry holds only part of the access");
      if mode == machine & entry[L] == 0b0 then return ();
      if needs == HOST_FETCH then {
        if entry[X] == 0b0 then access_fault(access, address, "the PMP entry is not executable")
      } else if is_write(needs) then {
        if entry[W] == 0b0 then access_fault(access, address, "the PMP entry is not writable")
      } else {
        if entry[R] == 0b0 then access_fault(access, address, "the PMP entry is not readable")
      };
      return ()
    }
  };
  if mode != machine & pmp_count > 0 then
    access_fault(access, address, "no PMP entry matches, which only machine mode may ignore")
}

function check_memory(access : host_access, address : xbits, physical : bits(64), size : int) -> unit =
  if ~(host_permits(access, physical, size)) then
    access_fault(access, address, "no memory at this address permits the access")

// A pmpcfg register packs XLEN / 8 entries, so RV64 has only the even-numbered ones.
function read_pmpcfg(number : bits(2)) -> bits(64) = {
  var packed : bits(64) = zeros();
  foreach (i from 15 downto 0) packed = if i >= 4 * unsigned(number) then packed[55..0] @ pmpcfg[i].bits else packed;
  packed
}

function write_pmpcfg(number : bits(2), packed : bits(64)) -> unit = {
  pmp_in_use = 0;
  foreach (i from 0 to 15) {
    let shift = 8 * (i - 4 * unsigned(number));
    if shift >= 0 & shift < xlen & i < pmp_count & pmpcfg[i][L] == 0b0 then {
      let entry = Mk_Pmp_Config((packed >> shift)[7..0] & 0x9f);
      // Writable but not readable is reserved.
      pmpcfg[i] = [entry with W = entry[W] & entry[R]]
    };
    if pmpcfg[i][A] != 0b00 then pmp_in_use = i + 1
  }
}

// Locking a top-of-range entry also locks the address below it, which is its bottom.
function write_pmpaddr(i : pmp_index, value : bits(64)) -> unit = {
  let under_lock : bool = if i < 15 then pmpcfg[i + 1][L] == 0b1 & pmpcfg[i + 1][A] == 0b01 else false;
  if i < pmp_count & pmpcfg[i][L] == 0b0 & ~(under_lock) then pmpaddr[i] = zero_extend(value[53..0])
}
