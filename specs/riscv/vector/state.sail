// The registers of the V extension, and the elements in them.

// The bits in one vector register.
type vlen : Int = 2 ^ vlen_exp
let vlen = sizeof(vlen)

// All 32 registers end to end, in parts of 64 bits. So a group of registers is simply a longer one.
register vector_file : vector(div(vlen, 2), bits(64))

bitfield Vtype : xbits = {
  VILL  : xlen - 1,  // the last type that was asked for is not supported
  VMA   : 7,         // masked-off elements are agnostic
  VTA   : 6,         // tail elements are agnostic
  VSEW  : 5..3,      // elements have 8, 16, 32 or 64 bits
  VLMUL : 2..0,      // a group has 2 to this signed power of registers
}

register vtype : Vtype
register vl : xbits      // how many elements an instruction works on
register vstart : xbits  // where a load or store that trapped goes on
register vxrm : bits(2)  // how fixed-point results round
register vxsat : bits(1) // whether one has saturated

let no_vtype : Vtype = Mk_Vtype(wrap(1) << (xlen - 1))
let v0 : reg = 0b00000

type element_bits = {8, 16, 32, 64}

// SEW.
function element_width() -> element_bits = match vtype[VSEW][1..0] { 0b00 => 8, 0b01 => 16, 0b10 => 32, _ => 64 }

// VLMAX: the elements in a group.
function capacity_under(kind : Vtype) -> int = 2 ^ (vlen_exp + signed(kind[VLMUL]) - 3 - unsigned(kind[VSEW][1..0]))
function capacity() -> int = capacity_under(vtype)

// An element may not be wider than a fraction of 64 bits.
function is_supported(kind : Vtype) -> bool =
  kind.bits[xlen - 1 .. 8] == zeros() & kind[VSEW][2] == 0b0 & unsigned(kind[VSEW]) <= signed(kind[VLMUL]) + 3

function last() -> int = unsigned(vl) - 1

// Element `i` of the group that starts at register `r`. The elements of a mask are one bit wide.
val read_element : forall 'n, 'n in {1, 8, 16, 32, 64}. (int('n), reg, int) -> bits('n)
function read_element(width, r, i) = {
  let at = unsigned(r) * vlen + i * width;
  let low = tmod_int(at, 64);
  vector_file[tdiv_int(at, 64)][low + width - 1 .. low]
}
val write_element : forall 'n, 'n in {1, 8, 16, 32, 64}. (int('n), reg, int, bits('n)) -> unit
function write_element(width, r, i, value) = {
  let at = unsigned(r) * vlen + i * width;
  let part = tdiv_int(at, 64);
  let low = tmod_int(at, 64);
  vector_file[part] = [vector_file[part] with low + width - 1 .. low = value]
}
overload V = {read_element, write_element}

// An instruction's vm bit is 0 if v0 masks it.
type masking = bits(1)
let unmasked : masking = 0b1

function active(vm : masking, i : int) -> bool = vm == unmasked | V(1, v0, i) == 0b1
