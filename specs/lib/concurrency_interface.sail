// The requests by which a model reaches memory. They have no bodies: a binding replaces the model's
// functions that make them with its adapter's, which call the host.

$include <option.sail>
$include <result.sail>

enum Access_variety = { AV_plain, AV_exclusive, AV_atomic_rmw }
enum Access_strength = { AS_normal, AS_rel_or_acq, AS_acq_rcpc }

struct Explicit_access_kind = { variety : Access_variety, strength : Access_strength }

union Access_kind('special : Type) = {
  AK_explicit : Explicit_access_kind,
  AK_ifetch : unit,
  AK_ttw : unit,
  AK_arch : 'special,
}

struct Mem_read_request('bytes, 'width, 'address : Type, 'summary : Type, 'special : Type) = {
  access_kind : Access_kind('special),
  va : option(bits('width)),
  pa : 'address,
  translation : 'summary,
  size : int('bytes),
  tag : bool,
}

struct Mem_write_request('bytes, 'width, 'address : Type, 'summary : Type, 'special : Type) = {
  access_kind : Access_kind('special),
  va : option(bits('width)),
  pa : 'address,
  translation : 'summary,
  size : int('bytes),
  value : option(bits(8 * 'bytes)),
  tag : option(bool),
}

val sail_mem_read : forall 'bytes 'width ('address 'summary 'special : Type).
  Mem_read_request('bytes, 'width, 'address, 'summary, 'special) -> result((bits(8 * 'bytes), option(bool)), unit)

val sail_mem_write : forall 'bytes 'width ('address 'summary 'special : Type).
  Mem_write_request('bytes, 'width, 'address, 'summary, 'special) -> result(option(bool), unit)

val sail_barrier : forall ('kind : Type). 'kind -> unit

// Announcements for other tools.
function sail_end_cycle() -> unit = ()
function sail_instr_announce forall 'n. (_ : bits('n)) -> unit = ()
function sail_branch_announce forall 'n. (_ : int('n), _ : bits('n)) -> unit = ()
