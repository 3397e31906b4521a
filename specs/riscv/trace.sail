// A trace is a summary that also covers traps, and takes it that no interrupt is due. The engine asks
// that apart, whenever a register that the answer came from changes.

function strata_interrupt_is_due() -> bool = try {
  if is_interrupt_pending() then check_interrupts();
  false
} catch {
  _ => true
}

function never() -> bool = false

function trace_locate(access : host_access, address : xbits, size : int) -> bits(64) = {
  let is_exclusive = access == HOST_LOAD_RESERVED | access == HOST_STORE_CONDITIONAL;
  if access == HOST_FETCH then host_give_up()
  else if is_exclusive & is_paged(effective_mode(access)) then host_physical(widen(address))
  else widen(address)
}

// The engine finds a physical address only where any access may go, so there the check passes.
function trace_check_block(address : xbits) -> unit =
  if host_physical(widen(untagged(address) & wrap(-8))) == sail_ones(64) then host_give_up()
