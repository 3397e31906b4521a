// Zvbb, and its part Zvkb: bit manipulation in each element.

val rotated : forall 'n, 'n in {8, 16, 32, 64}. (bits('n), bits('n)) -> bits('n)
function rotated(value, rightwards) = {
  let modulo = get_slice_int('n, 'n - 1, 0);
  (value >> (rightwards & modulo)) | (value << ((sail_zeros('n) - rightwards) & modulo))
}

union clause instruction = VANDN : (reg, reg, source, masking)
function clause execute VANDN(vd, vs2, src, vm) = {
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = V(sew, vs2, i) & ~(operand(sew, src, i))
}
mapping clause encoding = VANDN(vd, vs2, src, vm) <-> 0b000001 @ vm @ vs2 @ opi_vx(src) @ vd @ 0b1010111 when has_zvkb
mapping clause assembly = VANDN(vd, vs2, src, vm) <-> "vandn.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VROL : (reg, reg, source, masking)
function clause execute VROL(vd, vs2, src, vm) = {
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = rotated(V(sew, vs2, i), sail_zeros(sew) - operand(sew, src, i))
}
mapping clause encoding = VROL(vd, vs2, src, vm) <-> 0b010101 @ vm @ vs2 @ opi_vx(src) @ vd @ 0b1010111 when has_zvkb
mapping clause assembly = VROL(vd, vs2, src, vm) <-> "vrol.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VROR : (reg, reg, source, masking)
function clause execute VROR(vd, vs2, src, vm) = {
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = rotated(V(sew, vs2, i), operand(sew, src, i))
}
mapping clause encoding = VROR(vd, vs2, src, vm) <-> 0b010100 @ vm @ vs2 @ opi_vx(src) @ vd @ 0b1010111 when has_zvkb
mapping clause assembly = VROR(vd, vs2, src, vm) <-> "vror.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VROR_VI : (reg, reg, bits(6), masking)
function clause execute VROR_VI(vd, vs2, imm, vm) = {
  let 'sew = single_width(vd, vs2, no_source, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = rotated(V(sew, vs2, i), sail_zero_extend(imm, sew))
}
mapping clause encoding = VROR_VI(vd, vs2, imm, vm)
  <-> 0b01010 @ imm[5] @ vm @ vs2 @ imm[4..0] @ 0b011 @ vd @ 0b1010111 when has_zvkb
mapping clause assembly = VROR_VI(vd, vs2, imm, vm)
  <-> "vror.vi" ^ two_vectors(vd, vs2) ^ dec_bits_6(imm) ^ mask_suffix(vm)

union clause instruction = VBREV8 : (reg, reg, masking)
function clause execute VBREV8(vd, vs2, vm) = {
  let 'sew = single_width(vd, vs2, no_source, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = reverse_within_bytes(V(sew, vs2, i))
}
mapping clause encoding = VBREV8(vd, vs2, vm) <-> 0b010010 @ vm @ vs2 @ 0b01000_010 @ vd @ 0b1010111 when has_zvkb
mapping clause assembly = VBREV8(vd, vs2, vm) <-> "vbrev8.v" ^ unary(vd, vs2, vm)

union clause instruction = VREV8 : (reg, reg, masking)
function clause execute VREV8(vd, vs2, vm) = {
  let 'sew = single_width(vd, vs2, no_source, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = reverse_bytes(V(sew, vs2, i))
}
mapping clause encoding = VREV8(vd, vs2, vm) <-> 0b010010 @ vm @ vs2 @ 0b01001_010 @ vd @ 0b1010111 when has_zvkb
mapping clause assembly = VREV8(vd, vs2, vm) <-> "vrev8.v" ^ unary(vd, vs2, vm)

union clause instruction = VBREV : (reg, reg, masking)
function clause execute VBREV(vd, vs2, vm) = {
  let 'sew = single_width(vd, vs2, no_source, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = reverse_bytes(reverse_within_bytes(V(sew, vs2, i)))
}
mapping clause encoding = VBREV(vd, vs2, vm) <-> 0b010010 @ vm @ vs2 @ 0b01010_010 @ vd @ 0b1010111 when has_zvbb
mapping clause assembly = VBREV(vd, vs2, vm) <-> "vbrev.v" ^ unary(vd, vs2, vm)

union clause instruction = VCLZ : (reg, reg, masking)
function clause execute VCLZ(vd, vs2, vm) = {
  let 'sew = single_width(vd, vs2, no_source, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = get_slice_int(sew, count_leading_zeros(V(sew, vs2, i)), 0)
}
mapping clause encoding = VCLZ(vd, vs2, vm) <-> 0b010010 @ vm @ vs2 @ 0b01100_010 @ vd @ 0b1010111 when has_zvbb
mapping clause assembly = VCLZ(vd, vs2, vm) <-> "vclz.v" ^ unary(vd, vs2, vm)

union clause instruction = VCTZ : (reg, reg, masking)
function clause execute VCTZ(vd, vs2, vm) = {
  let 'sew = single_width(vd, vs2, no_source, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = get_slice_int(sew, count_trailing_zeros(V(sew, vs2, i)), 0)
}
mapping clause encoding = VCTZ(vd, vs2, vm) <-> 0b010010 @ vm @ vs2 @ 0b01101_010 @ vd @ 0b1010111 when has_zvbb
mapping clause assembly = VCTZ(vd, vs2, vm) <-> "vctz.v" ^ unary(vd, vs2, vm)

union clause instruction = VCPOP : (reg, reg, masking)
function clause execute VCPOP(vd, vs2, vm) = {
  let 'sew = single_width(vd, vs2, no_source, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = sail_zero_extend(population(V(sew, vs2, i))[6..0], sew)
}
mapping clause encoding = VCPOP(vd, vs2, vm) <-> 0b010010 @ vm @ vs2 @ 0b01110_010 @ vd @ 0b1010111 when has_zvbb
mapping clause assembly = VCPOP(vd, vs2, vm) <-> "vcpop.v" ^ unary(vd, vs2, vm)

union clause instruction = VWSLL : (reg, reg, source, masking)
function clause execute VWSLL(vd, vs2, src, vm) = {
  let 'sew = widening(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(2 * sew, vd, i) = doubled_unsigned(V(sew, vs2, i)) << shift_operand(sew, src, i, 2 * sew)
}
mapping clause encoding = VWSLL(vd, vs2, src, vm) <-> 0b110101 @ vm @ vs2 @ opi_vxi(src) @ vd @ 0b1010111 when has_zvbb
mapping clause assembly = VWSLL(vd, vs2, src, vm) <-> "vwsll.v" ^ unsigned_operands(vd, vs2, src, vm)
