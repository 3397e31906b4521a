// What strata offers to a model and its adapter. docs/models.md lists what it expects in return.

enum host_access = {
  HOST_FETCH,
  HOST_WALK,              // of a page table, reading or updating an entry
  HOST_LOAD,
  HOST_STORE,
  HOST_LOAD_RESERVED,
  HOST_STORE_CONDITIONAL,
  HOST_ATOMIC,            // either half of a read-modify-write, which needs both permissions
}

// Memory is little-endian. Addresses are physical, except inside a summary, where they are virtual
// and every access is permitted. Sizes are in bytes, and the last two arguments are aq and rl.
val host_permits : (host_access, bits(64), int) -> bool
val host_read : forall 'n, 'n > 0. (host_access, bits(64), int('n), bool, bool) -> bits(8 * 'n)
val host_write : forall 'n, 'n > 0. (host_access, bits(64), int('n), bits(8 * 'n), bool, bool) -> unit

// Orders earlier accesses before later ones. Each set is device input, device output, read, write,
// from the top bit. A fence that is not a product of two sets is several calls.
val host_fence : (bits(4), bits(4)) -> unit

// Announces a trap by cause (bit 63 marks an interrupt) and value, before the hart takes it.
// In user mode the hart does not take it: nothing else changes, and pc stays on the instruction.
// On an architecture other than RISC-V, the run stops before the instruction.
val host_trap : (bits(64), bits(64)) -> unit

// The hart waits for an interrupt. The instruction completes at once, and time may skip ahead.
val host_wait : unit -> unit

// What `strata_supervisor_timer` gives may have changed, so the host should ask again.
val host_timer_changed : unit -> unit

val host_random : unit -> bits(16)

// Whether the host wants to know which bits of the vector registers another hart could leave otherwise.
// If so it is told them, for each part of 64 bits, counted from the start of v0.
val host_tracks_agnostic : unit -> bool
val host_agnostic : (int, bits(64)) -> unit

// Only inside a summary: the instruction being summarised, and the end of a path that the summary
// leaves to the evaluator.
val host_instruction : unit -> bits(32)
val host_give_up : forall ('a : Type). unit -> 'a

// Only inside a trace: the physical address of an atomic access at a virtual one. The access
// itself may be made at the result.
val host_physical : bits(64) -> bits(64)
