// What riscv/sail-riscv leaves to its emulator: memory, devices, reservations and switches.

$include <strata.sail>

type access_type = MemoryAccessType(mem_payload)

function always() -> bool = true
function never() -> bool = false

function host_address(Physaddr(address) : physaddr) -> bits(64) = zero_extend(address)

// The kind of an access, and its aq and rl bits.
function host_terms(access : access_type) -> (host_access, bool, bool) = match access {
  InstructionFetch() => (HOST_FETCH, false, false),
  Load(payload) => (if payload == PageTableEntry then HOST_WALK else HOST_LOAD, false, false),
  Store(payload) => (if payload == PageTableEntry then HOST_WALK else HOST_STORE, false, false),
  LoadReserved(aq, rl, _) => (HOST_LOAD_RESERVED, aq, rl),
  StoreConditional(aq, rl, _) => (HOST_STORE_CONDITIONAL, aq, rl),
  Atomic(_, aq, rl, _, _) => (HOST_ATOMIC, aq, rl),
  CacheAccess(operation) => (if operation == CB_zero() then HOST_STORE else HOST_LOAD, false, false),
}

// The model tells RAM too little of an access, but it checks PMP just before each one.
register checked_access : (host_access, bool, bool)

// An access must pass the host's map of memory as well as PMP.
function check_memory_map forall 'n, 'n > 0.
  (physical : physaddr, size : int('n), access : access_type, mode : Privilege) -> option(ExceptionType) = {
  let (kind, aq, rl) = host_terms(access);
  checked_access = (kind, aq, rl);
  match pmpCheck(physical, size, access, mode) {
    None() if not(host_permits(kind, host_address(physical), size)) => Some(accessFaultFromAccessType(access)),
    verdict => verdict,
  }
}

function read_host_memory forall 'n, 'n > 0.
  (_ : read_kind, physical : physaddr, size : int('n), _ : bool) -> (bits(8 * 'n), mem_meta) = {
  let (kind, aq, rl) = checked_access;
  (host_read(kind, host_address(physical), size, aq, rl), default_meta)
}

// The reservation set of the last LR, by physical address.
register reserved : bool
register reservation : bits(64)

let reserves_exact_address : bool = config platform.reservation.require_exact_reservation_addr
let own_store_cancels : bool = config platform.reservation.invalidate_on_same_hart_store

function reservation_set(address : bits(64)) -> bits(64) = address & (ones() << plat_reservation_set_size_exp)

function reservation_for(address : physaddrbits) -> bits(64) =
  if reserves_exact_address then zero_extend(address) else reservation_set(zero_extend(address))

function reserve(address : physaddrbits, _ : int) -> unit = {
  reserved = true;
  reservation = reservation_for(address)
}

function is_reserved(address : physaddrbits) -> bool = reserved & reservation == reservation_for(address)
function has_reservation() -> bool = reserved
function drop_reservation() -> unit = reserved = false

function store_to_host forall 'n, 'n > 0.
  ((kind, aq, rl) : (host_access, bool, bool), address : bits(64), size : int('n), value : bits(8 * 'n)) -> bool = {
  host_write(kind, address, size, value, aq, rl);
  if own_store_cancels & reservation_set(reservation) == reservation_set(address) then reserved = false;
  true
}

function write_host_memory forall 'n, 'n > 0.
  (_ : write_kind, physical : physaddr, size : int('n), value : bits(8 * 'n), _ : mem_meta) -> bool =
  store_to_host(checked_access, host_address(physical), size, value)

function fence_host(barrier : barrier_kind) -> unit = {
  let (r, w, rw) = (0b0010, 0b0001, 0b0011);
  match barrier {
    Barrier_RISCV_r_r => host_fence(r, r),
    Barrier_RISCV_r_w => host_fence(r, w),
    Barrier_RISCV_r_rw => host_fence(r, rw),
    Barrier_RISCV_w_r => host_fence(w, r),
    Barrier_RISCV_w_w => host_fence(w, w),
    Barrier_RISCV_w_rw => host_fence(w, rw),
    Barrier_RISCV_rw_r => host_fence(rw, r),
    Barrier_RISCV_rw_w => host_fence(rw, w),
    Barrier_RISCV_rw_rw => host_fence(rw, rw),
    Barrier_RISCV_tso => { host_fence(r, rw); host_fence(w, w) },
    // Fetches always see earlier stores.
    Barrier_RISCV_i => (),
  }
}

// With no TLB, a run cannot depend on which engine made the earlier accesses.
function always_miss forall 'v. (_ : int('v), _ : asidbits, _ : vpn_bits('v)) -> option((tlb_index_range, TLB_Entry)) =
  None()

// A probe of a page must change nothing, so one whose entry needs its A or D bit set fails.
register probing : bool

function update_entry forall 'n, 'n in {4, 8}. (entry : physaddr, size : int('n), value : bits(8 * 'n)) -> MemoryOpResult(bool) =
  if probing then Err(entry, E_SAMO_Access_Fault()) else write_pte(entry, size, value)

// The host drives the machine timer's line, so the model is left only Sstc's to compare.
function compare_timer() -> unit = if menvcfg[STCE] == 0b1 then mip[STI] = bool_to_bit(stimecmp <=_u mtime)

// A host that drives the supervisor's line watches the clock too, which saves a comparison in every tick.
register host_watches_timer : bool

function update_timers(_ : bool) -> unit = if not(host_watches_timer) then compare_timer()

// These are stimecmp and menvcfg, with their upper halves.
function write_and_tell_timer(number : csreg, value : xlenbits) -> result(xlenbits, unit) = {
  let written = write_CSR(number, value);
  if (number == 0x14d | number == 0x15d | number == 0x30a | number == 0x31a) & host_watches_timer then {
    compare_timer();
    host_timer_changed()
  };
  written
}

function announce_trap(cause : TrapCause, value : option(xlenbits)) -> unit =
  host_trap(bool_to_bit(trapCause_is_interrupt(cause)) @ zero_extend(63, trapCause_bits(cause)), zero_extend(tval(value)))

function take_trap(mode : Privilege, cause : TrapCause, from : xlenbits, value : option(xlenbits), extra : option(ext_exception)) -> xlenbits = {
  announce_trap(cause, value);
  trap_handler(mode, cause, from, value, extra)
}

// In a process the host handles traps, and every address that it maps is main memory.

function process_trap(_ : Privilege, cause : TrapCause, from : xlenbits, value : option(xlenbits), _ : option(ext_exception)) -> xlenbits = {
  announce_trap(cause, value);
  from
}

function first_main_memory(regions : list(PMA_Region)) -> option(PMA_Region) = match regions {
  first :: others => if first.attributes.mem_type == MainMemory then Some(first) else first_main_memory(others),
  [||] => None(),
}

let main_memory : option(PMA_Region) = first_main_memory(pma_regions)

function process_region(_ : list(PMA_Region), _ : physaddr, _ : mem_access_width) -> option(PMA_Region) = main_memory
