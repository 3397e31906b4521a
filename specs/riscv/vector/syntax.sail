// How vector operands are spelt. Most of these start with the last letter of the mnemonic.

mapping v_reg : reg <-> string = { r <-> "v" ^ dec_bits_5(r) }

mapping mask_suffix : masking <-> string = { 0b1 <-> "", 0b0 <-> sep() ^ "v0.t" }

mapping unary : (reg, reg, masking) <-> string = {
  (vd, vs2, vm) <-> spc() ^ v_reg(vd) ^ sep() ^ v_reg(vs2) ^ mask_suffix(vm),
}

mapping binary : (reg, reg, reg, masking) <-> string = {
  (vd, vs2, vs1, vm) <-> spc() ^ v_reg(vd) ^ sep() ^ v_reg(vs2) ^ sep() ^ v_reg(vs1) ^ mask_suffix(vm),
}

mapping two_vectors : (reg, reg) <-> string = { (vd, vs2) <-> spc() ^ v_reg(vd) ^ sep() ^ v_reg(vs2) ^ sep() }

mapping operands : (reg, reg, source, masking) <-> string = {
  (vd, vs2, Vector(vs1), vm) <-> "v" ^ binary(vd, vs2, vs1, vm),
  (vd, vs2, Integer(rs1), vm) <-> "x" ^ two_vectors(vd, vs2) ^ x_reg(rs1) ^ mask_suffix(vm),
  (vd, vs2, Immediate(imm), vm) <-> "i" ^ two_vectors(vd, vs2) ^ dec_bits_signed_5(imm) ^ mask_suffix(vm),
  (vd, vs2, Float(rs1), vm) <-> "f" ^ two_vectors(vd, vs2) ^ f_reg(rs1) ^ mask_suffix(vm),
}

mapping unsigned_operands : (reg, reg, source, masking) <-> string = {
  (vd, vs2, Vector(vs1), vm) <-> "v" ^ binary(vd, vs2, vs1, vm),
  (vd, vs2, Integer(rs1), vm) <-> "x" ^ two_vectors(vd, vs2) ^ x_reg(rs1) ^ mask_suffix(vm),
  (vd, vs2, Immediate(imm), vm) <-> "i" ^ two_vectors(vd, vs2) ^ dec_bits_5(imm) ^ mask_suffix(vm),
}

// A multiply-add names vs2 last.
mapping factors : (reg, reg, source, masking) <-> string = {
  (vd, vs2, Vector(vs1), vm) <-> "v" ^ binary(vd, vs1, vs2, vm),
  (vd, vs2, Integer(rs1), vm) <-> "x" ^ spc() ^ v_reg(vd) ^ sep() ^ x_reg(rs1) ^ sep() ^ v_reg(vs2) ^ mask_suffix(vm),
  (vd, vs2, Float(rs1), vm) <-> "f" ^ spc() ^ v_reg(vd) ^ sep() ^ f_reg(rs1) ^ sep() ^ v_reg(vs2) ^ mask_suffix(vm),
}

mapping operands_and_v0 : (reg, reg, source) <-> string = {
  (vd, vs2, Vector(vs1)) <-> "vm" ^ two_vectors(vd, vs2) ^ v_reg(vs1) ^ sep() ^ "v0",
  (vd, vs2, Integer(rs1)) <-> "xm" ^ two_vectors(vd, vs2) ^ x_reg(rs1) ^ sep() ^ "v0",
  (vd, vs2, Immediate(imm)) <-> "im" ^ two_vectors(vd, vs2) ^ dec_bits_signed_5(imm) ^ sep() ^ "v0",
  (vd, vs2, Float(rs1)) <-> "fm" ^ two_vectors(vd, vs2) ^ f_reg(rs1) ^ sep() ^ "v0",
}

// For VMADC and VMSBC, a vm of 0 means that v0 holds carries.
mapping carry_operands : (reg, reg, source, masking) <-> string = {
  (vd, vs2, src, 0b0) <-> operands_and_v0(vd, vs2, src),
  (vd, vs2, src, 0b1) <-> operands(vd, vs2, src, 0b1),
}

mapping width_name : element_bits <-> string = { 8 <-> "8", 16 <-> "16", 32 <-> "32", 64 <-> "64" }

// One, two, four or eight whole registers, encoded as one less.
mapping count_name : bits(3) <-> string = { 0b000 <-> "1", 0b001 <-> "2", 0b011 <-> "4", 0b111 <-> "8" }
function is_count(less_one : bits(3)) -> bool = (less_one & (less_one + 1)) == 0b000
