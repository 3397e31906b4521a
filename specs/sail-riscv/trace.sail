// A trace is a summary that also covers traps, leaves the numbers of registers unknown, and takes it
// that no interrupt is due.

function strata_interrupt_is_due() -> bool = is_some(dispatchInterrupt(cur_privilege))

function no_interrupt(_ : Privilege) -> option((InterruptType, Privilege)) = None()

// The model has a register for each number, and these stand for them.
register any_x : vector(32, xlenbits)
register any_f : vector(32, flenbits)

function read_any_x(Regno(number) : regno) -> xlenbits = if number == 0 then zeros() else any_x[number]
function write_any_x(Regno(number) : regno, value : xlenbits) -> unit = if number != 0 then any_x[number] = value

function read_any_f(Fregno(number) : fregno) -> flenbits = any_f[number]
function write_any_f(Fregno(number) : fregno, value : flenbits) -> unit = {
  any_f[number] = value;
  dirty_fd_context()
}

function trace_translate(address : virtaddr, access : access_type) -> TR_Result(physaddr, ExceptionType) = {
  let is_exclusive : bool = match access {
    LoadReserved(_) => true,
    StoreConditional(_) => true,
    _ => false,
  };
  // The engine finds a physical address only where any access may go.
  let is_management : bool = match access { CacheAccess(CB_manage(_)) => true, _ => false };
  if is_management then {
    let physical = host_physical(zero_extend(bits_of(address)));
    if physical == ones() then host_give_up() else Ok(Physaddr(truncate(physical, physaddrbits_len)), PBMT_PMA, init_ext_ptw)
  } else if is_exclusive & not(is_unpaged(access)) then {
    let physical = host_physical(zero_extend(bits_of(address)));
    Ok(Physaddr(truncate(physical, physaddrbits_len)), PBMT_PMA, init_ext_ptw)
  } else summary_translate(address, access)
}
