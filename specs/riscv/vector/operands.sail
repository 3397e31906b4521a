// The last operand of an arithmetic instruction, which the end of its name chooses: .vv, .vx, .vi or .vf.

union source = { Vector : reg, Integer : reg, Immediate : bits(5), Float : reg }

// What an instruction with one operand has in its place.
let no_source : source = Immediate(0b00000)

// A scalar is the same for every element.
val operand : forall 'n, 'n in {8, 16, 32, 64}. (int('n), source, int) -> bits('n)
function operand(width, src, i) = match src {
  Vector(vs1) => V(width, vs1, i),
  Integer(rs1) => truncate(sail_sign_extend(X(rs1), 64), width),
  Immediate(imm) => sail_sign_extend(imm, width),
  Float(rs1) => F(width, rs1),
}

// The same as an amount to shift `shifted` bits by. Its immediate has no sign.
val shift_operand : forall 'n, 'n in {8, 16, 32, 64}. (int('n), source, int, int) -> bits('n)
function shift_operand(width, src, i, shifted) = {
  let whole : bits('n) = match src { Immediate(imm) => sail_zero_extend(imm, width), _ => operand(width, src, i) };
  whole & get_slice_int(width, shifted - 1, 0)
}

// The same as the number of an element, which is never cut to the element's width.
val index_operand : forall 'n, 'n in {8, 16, 32, 64}. (int('n), source, int) -> bits(64)
function index_operand(width, src, i) = match src {
  Integer(rs1) => widen(X(rs1)),
  Immediate(imm) => zero_extend(imm),
  _ => zero_extend(operand(width, src, i)),
}

// Bits 19 to 12 of an instruction: a register or an immediate, and then funct3. These are named for
// the manual's three tables, OPI, OPM and OPF, and for the forms that an instruction has.

mapping opi_vx : source <-> bits(8) = { Vector(r) <-> r @ 0b000, Integer(r) <-> r @ 0b100 }
mapping opi_xi : source <-> bits(8) = { Integer(r) <-> r @ 0b100, Immediate(imm) <-> imm @ 0b011 }
mapping opi_vxi : source <-> bits(8) =
  { Vector(r) <-> r @ 0b000, Integer(r) <-> r @ 0b100, Immediate(imm) <-> imm @ 0b011 }
mapping opm_vx : source <-> bits(8) = { Vector(r) <-> r @ 0b010, Integer(r) <-> r @ 0b110 }
mapping opf_vf : source <-> bits(8) = { Vector(r) <-> r @ 0b001, Float(r) <-> r @ 0b101 }
