// An 8-bit accumulator machine, unlike examples/tiny in every way: it has memory, branches, a flag,
// instructions of two lengths, and a register that its binding does not name.

default Order dec

$include <prelude.sail>
$include <mapping.sail>
$include <hex_bits.sail>
$include <strata.sail>

register PC : bits(16)
register A : bits(8)
register X : bits(8)
register carry : bool
register bank : bits(8)

union ast = {
  Load : bits(8), Add : bits(8), Store : bits(8), Loop : bits(8),
  Transfer : unit, Bank : unit, Spread : unit, Invalid : unit,
}

mapping short : ast <-> bits(8) = {
  Transfer() <-> 0x01,
  Bank() <-> 0x02,
  Spread() <-> 0x03,
  backwards _ => Invalid(),
}

mapping long : ast <-> bits(16) = {
  Load(value) <-> value @ 0x80,
  Add(place) <-> place @ 0x81,
  Store(place) <-> place @ 0x82,
  Loop(target) <-> target @ 0x83,
  backwards _ => Invalid(),
}

mapping assembly : ast <-> string = {
  Load(value) <-> "lda" ^ spc() ^ hex_bits_8(value),
  Add(place) <-> "add" ^ spc() ^ hex_bits_8(place),
  Store(place) <-> "sta" ^ spc() ^ hex_bits_8(place),
  Loop(target) <-> "loop" ^ spc() ^ hex_bits_8(target),
  Transfer() <-> "tax",
  Bank() <-> "bank",
  Spread() <-> "spread",
  Invalid() <-> "invalid",
}

function invalid() -> unit = host_trap(sail_zero_extend(0x2, 64), sail_zeros(64))

function banked(place : bits(8)) -> bits(64) = sail_mask(64, bank @ place)

val execute : ast -> unit
function execute Load(value) = A = value
and execute Add(place) = {
  let sum = (0b0 @ A) + (0b0 @ host_read(HOST_LOAD, banked(place), 1, false, false));
  carry = truncateLSB(sum, 1) == [bitone];
  A = slice(sum, 0, 8)
}
and execute Store(place) = host_write(HOST_STORE, banked(place), 1, A, false, false)
and execute Loop(target) = {
  X = X - 0x01;
  if X != 0x00 then PC = 0x00 @ target
}
and execute Transfer() = X = A
and execute Bank() = bank = A
and execute Spread() = A = replicate_bits(A[1..0], 4)
and execute Invalid() = invalid()

function decode_short(word : bits(8)) -> ast = short(word)
function decode_long(word : bits(16)) -> ast = long(word)
function decode(word : bits(16)) -> ast = if word[7] == bitone then decode_long(word) else decode_short(word[7..0])

function fetch() -> bits(16) = host_read(HOST_FETCH, sail_mask(64, PC), 2, false, false)

function strata_reset(entry : bits(64)) -> unit = PC = truncate(entry, 16)
function strata_length(parcel : bits(16)) -> int = if parcel[7] == bitone then 2 else 1
function strata_disassemble(word : bits(32)) -> string = assembly(decode(word[15..0]))

function strata_step() -> unit = {
  let word = fetch();
  PC = PC + strata_length(word);
  execute(decode(word))
}

function strata_assemble(text : string) -> option(bits(32)) =
  if not_bool(assembly_backwards_matches(text)) then None()
  else if long_forwards_matches(assembly(text)) then Some(sail_mask(32, long_forwards(assembly(text))))
  else Some(sail_mask(32, short_forwards(assembly(text))))

function summary_fetch() -> bits(16) = host_instruction()[15..0]
function summary_invalid() -> unit = host_give_up()
