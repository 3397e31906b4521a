// Vector integer arithmetic. V(width, r, i) is element i of the group at register r, and the first line
// of each clause makes the checks in vector/rules.sail. Masked-off elements and the tail keep their values.

val smaller : forall 'n, 'n > 0. (bits('n), bits('n)) -> bits('n)
function smaller(a, b) = if a <_s b then a else b
val larger : forall 'n, 'n > 0. (bits('n), bits('n)) -> bits('n)
function larger(a, b) = if a <_s b then b else a
val smaller_unsigned : forall 'n. (bits('n), bits('n)) -> bits('n)
function smaller_unsigned(a, b) = if a <_u b then a else b
val larger_unsigned : forall 'n. (bits('n), bits('n)) -> bits('n)
function larger_unsigned(a, b) = if a <_u b then b else a

// The low half of a product, which is the same with or without signs.
val times : forall 'n. (bits('n), bits('n)) -> bits('n)
function times(a, b) = get_slice_int('n, unsigned(a) * unsigned(b), 0)

// As in the M extension, nothing traps.
function quotient_or_ones(dividend : int, divisor : int) -> int = if divisor == 0 then -1 else tdiv_int(dividend, divisor)
function remainder_or_all(dividend : int, divisor : int) -> int = if divisor == 0 then dividend else tmod_int(dividend, divisor)

union clause instruction = VADD : (reg, reg, source, masking)
function clause execute VADD(vd, vs2, src, vm) = {
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = V(sew, vs2, i) + operand(sew, src, i)
}
mapping clause encoding = VADD(vd, vs2, src, vm) <-> 0b000000 @ vm @ vs2 @ opi_vxi(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VADD(vd, vs2, src, vm) <-> "vadd.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VSUB : (reg, reg, source, masking)
function clause execute VSUB(vd, vs2, src, vm) = {
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = V(sew, vs2, i) - operand(sew, src, i)
}
mapping clause encoding = VSUB(vd, vs2, src, vm) <-> 0b000010 @ vm @ vs2 @ opi_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VSUB(vd, vs2, src, vm) <-> "vsub.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VRSUB : (reg, reg, source, masking)
function clause execute VRSUB(vd, vs2, src, vm) = {
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = operand(sew, src, i) - V(sew, vs2, i)
}
mapping clause encoding = VRSUB(vd, vs2, src, vm) <-> 0b000011 @ vm @ vs2 @ opi_xi(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VRSUB(vd, vs2, src, vm) <-> "vrsub.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VAND : (reg, reg, source, masking)
function clause execute VAND(vd, vs2, src, vm) = {
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = V(sew, vs2, i) & operand(sew, src, i)
}
mapping clause encoding = VAND(vd, vs2, src, vm) <-> 0b001001 @ vm @ vs2 @ opi_vxi(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VAND(vd, vs2, src, vm) <-> "vand.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VOR : (reg, reg, source, masking)
function clause execute VOR(vd, vs2, src, vm) = {
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = V(sew, vs2, i) | operand(sew, src, i)
}
mapping clause encoding = VOR(vd, vs2, src, vm) <-> 0b001010 @ vm @ vs2 @ opi_vxi(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VOR(vd, vs2, src, vm) <-> "vor.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VXOR : (reg, reg, source, masking)
function clause execute VXOR(vd, vs2, src, vm) = {
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = V(sew, vs2, i) ^ operand(sew, src, i)
}
mapping clause encoding = VXOR(vd, vs2, src, vm) <-> 0b001011 @ vm @ vs2 @ opi_vxi(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VXOR(vd, vs2, src, vm) <-> "vxor.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VSLL : (reg, reg, source, masking)
function clause execute VSLL(vd, vs2, src, vm) = {
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = V(sew, vs2, i) << shift_operand(sew, src, i, sew)
}
mapping clause encoding = VSLL(vd, vs2, src, vm) <-> 0b100101 @ vm @ vs2 @ opi_vxi(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VSLL(vd, vs2, src, vm) <-> "vsll.v" ^ unsigned_operands(vd, vs2, src, vm)

union clause instruction = VSRL : (reg, reg, source, masking)
function clause execute VSRL(vd, vs2, src, vm) = {
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = V(sew, vs2, i) >> shift_operand(sew, src, i, sew)
}
mapping clause encoding = VSRL(vd, vs2, src, vm) <-> 0b101000 @ vm @ vs2 @ opi_vxi(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VSRL(vd, vs2, src, vm) <-> "vsrl.v" ^ unsigned_operands(vd, vs2, src, vm)

union clause instruction = VSRA : (reg, reg, source, masking)
function clause execute VSRA(vd, vs2, src, vm) = {
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = V(sew, vs2, i) >>_s shift_operand(sew, src, i, sew)
}
mapping clause encoding = VSRA(vd, vs2, src, vm) <-> 0b101001 @ vm @ vs2 @ opi_vxi(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VSRA(vd, vs2, src, vm) <-> "vsra.v" ^ unsigned_operands(vd, vs2, src, vm)

union clause instruction = VMINU : (reg, reg, source, masking)
function clause execute VMINU(vd, vs2, src, vm) = {
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = smaller_unsigned(V(sew, vs2, i), operand(sew, src, i))
}
mapping clause encoding = VMINU(vd, vs2, src, vm) <-> 0b000100 @ vm @ vs2 @ opi_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VMINU(vd, vs2, src, vm) <-> "vminu.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VMIN : (reg, reg, source, masking)
function clause execute VMIN(vd, vs2, src, vm) = {
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = smaller(V(sew, vs2, i), operand(sew, src, i))
}
mapping clause encoding = VMIN(vd, vs2, src, vm) <-> 0b000101 @ vm @ vs2 @ opi_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VMIN(vd, vs2, src, vm) <-> "vmin.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VMAXU : (reg, reg, source, masking)
function clause execute VMAXU(vd, vs2, src, vm) = {
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = larger_unsigned(V(sew, vs2, i), operand(sew, src, i))
}
mapping clause encoding = VMAXU(vd, vs2, src, vm) <-> 0b000110 @ vm @ vs2 @ opi_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VMAXU(vd, vs2, src, vm) <-> "vmaxu.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VMAX : (reg, reg, source, masking)
function clause execute VMAX(vd, vs2, src, vm) = {
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = larger(V(sew, vs2, i), operand(sew, src, i))
}
mapping clause encoding = VMAX(vd, vs2, src, vm) <-> 0b000111 @ vm @ vs2 @ opi_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VMAX(vd, vs2, src, vm) <-> "vmax.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VMUL : (reg, reg, source, masking)
function clause execute VMUL(vd, vs2, src, vm) = {
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = times(V(sew, vs2, i), operand(sew, src, i))
}
mapping clause encoding = VMUL(vd, vs2, src, vm) <-> 0b100101 @ vm @ vs2 @ opm_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VMUL(vd, vs2, src, vm) <-> "vmul.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VMULH : (reg, reg, source, masking)
function clause execute VMULH(vd, vs2, src, vm) = {
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = get_slice_int(sew, signed(V(sew, vs2, i)) * signed(operand(sew, src, i)), sew)
}
mapping clause encoding = VMULH(vd, vs2, src, vm) <-> 0b100111 @ vm @ vs2 @ opm_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VMULH(vd, vs2, src, vm) <-> "vmulh.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VMULHU : (reg, reg, source, masking)
function clause execute VMULHU(vd, vs2, src, vm) = {
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = get_slice_int(sew, unsigned(V(sew, vs2, i)) * unsigned(operand(sew, src, i)), sew)
}
mapping clause encoding = VMULHU(vd, vs2, src, vm) <-> 0b100100 @ vm @ vs2 @ opm_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VMULHU(vd, vs2, src, vm) <-> "vmulhu.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VMULHSU : (reg, reg, source, masking)
function clause execute VMULHSU(vd, vs2, src, vm) = {
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = get_slice_int(sew, signed(V(sew, vs2, i)) * unsigned(operand(sew, src, i)), sew)
}
mapping clause encoding = VMULHSU(vd, vs2, src, vm) <-> 0b100110 @ vm @ vs2 @ opm_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VMULHSU(vd, vs2, src, vm) <-> "vmulhsu.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VDIVU : (reg, reg, source, masking)
function clause execute VDIVU(vd, vs2, src, vm) = {
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = get_slice_int(sew, quotient_or_ones(unsigned(V(sew, vs2, i)), unsigned(operand(sew, src, i))), 0)
}
mapping clause encoding = VDIVU(vd, vs2, src, vm) <-> 0b100000 @ vm @ vs2 @ opm_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VDIVU(vd, vs2, src, vm) <-> "vdivu.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VDIV : (reg, reg, source, masking)
function clause execute VDIV(vd, vs2, src, vm) = {
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = get_slice_int(sew, quotient_or_ones(signed(V(sew, vs2, i)), signed(operand(sew, src, i))), 0)
}
mapping clause encoding = VDIV(vd, vs2, src, vm) <-> 0b100001 @ vm @ vs2 @ opm_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VDIV(vd, vs2, src, vm) <-> "vdiv.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VREMU : (reg, reg, source, masking)
function clause execute VREMU(vd, vs2, src, vm) = {
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = get_slice_int(sew, remainder_or_all(unsigned(V(sew, vs2, i)), unsigned(operand(sew, src, i))), 0)
}
mapping clause encoding = VREMU(vd, vs2, src, vm) <-> 0b100010 @ vm @ vs2 @ opm_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VREMU(vd, vs2, src, vm) <-> "vremu.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VREM : (reg, reg, source, masking)
function clause execute VREM(vd, vs2, src, vm) = {
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = get_slice_int(sew, remainder_or_all(signed(V(sew, vs2, i)), signed(operand(sew, src, i))), 0)
}
mapping clause encoding = VREM(vd, vs2, src, vm) <-> 0b100011 @ vm @ vs2 @ opm_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VREM(vd, vs2, src, vm) <-> "vrem.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VMACC : (reg, reg, source, masking)
function clause execute VMACC(vd, vs2, src, vm) = {
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = V(sew, vd, i) + times(V(sew, vs2, i), operand(sew, src, i))
}
mapping clause encoding = VMACC(vd, vs2, src, vm) <-> 0b101101 @ vm @ vs2 @ opm_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VMACC(vd, vs2, src, vm) <-> "vmacc.v" ^ factors(vd, vs2, src, vm)

union clause instruction = VNMSAC : (reg, reg, source, masking)
function clause execute VNMSAC(vd, vs2, src, vm) = {
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = V(sew, vd, i) - times(V(sew, vs2, i), operand(sew, src, i))
}
mapping clause encoding = VNMSAC(vd, vs2, src, vm) <-> 0b101111 @ vm @ vs2 @ opm_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VNMSAC(vd, vs2, src, vm) <-> "vnmsac.v" ^ factors(vd, vs2, src, vm)

// These two overwrite a factor, and not the addend.
union clause instruction = VMADD : (reg, reg, source, masking)
function clause execute VMADD(vd, vs2, src, vm) = {
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = V(sew, vs2, i) + times(V(sew, vd, i), operand(sew, src, i))
}
mapping clause encoding = VMADD(vd, vs2, src, vm) <-> 0b101001 @ vm @ vs2 @ opm_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VMADD(vd, vs2, src, vm) <-> "vmadd.v" ^ factors(vd, vs2, src, vm)

union clause instruction = VNMSUB : (reg, reg, source, masking)
function clause execute VNMSUB(vd, vs2, src, vm) = {
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = V(sew, vs2, i) - times(V(sew, vd, i), operand(sew, src, i))
}
mapping clause encoding = VNMSUB(vd, vs2, src, vm) <-> 0b101011 @ vm @ vs2 @ opm_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VNMSUB(vd, vs2, src, vm) <-> "vnmsub.v" ^ factors(vd, vs2, src, vm)

union clause instruction = VADC : (reg, reg, source)
function clause execute VADC(vd, vs2, src) = {
  let 'sew = reading_v0(vd, vs2, src);
  foreach (i from 0 to last())
    V(sew, vd, i) = V(sew, vs2, i) + operand(sew, src, i) + sail_zero_extend(V(1, v0, i), sew)
}
mapping clause encoding = VADC(vd, vs2, src) <-> 0b010000_0 @ vs2 @ opi_vxi(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VADC(vd, vs2, src) <-> "vadc.v" ^ operands_and_v0(vd, vs2, src)

union clause instruction = VSBC : (reg, reg, source)
function clause execute VSBC(vd, vs2, src) = {
  let 'sew = reading_v0(vd, vs2, src);
  foreach (i from 0 to last())
    V(sew, vd, i) = V(sew, vs2, i) - operand(sew, src, i) - sail_zero_extend(V(1, v0, i), sew)
}
mapping clause encoding = VSBC(vd, vs2, src) <-> 0b010010_0 @ vs2 @ opi_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VSBC(vd, vs2, src) <-> "vsbc.v" ^ operands_and_v0(vd, vs2, src)

union clause instruction = VMERGE : (reg, reg, source)
function clause execute VMERGE(vd, vs2, src) = {
  let 'sew = reading_v0(vd, vs2, src);
  foreach (i from 0 to last())
    V(sew, vd, i) = if V(1, v0, i) == 0b1 then operand(sew, src, i) else V(sew, vs2, i)
}
mapping clause encoding = VMERGE(vd, vs2, src) <-> 0b010111_0 @ vs2 @ opi_vxi(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VMERGE(vd, vs2, src) <-> "vmerge.v" ^ operands_and_v0(vd, vs2, src)

union clause instruction = VMV : (reg, source)
function clause execute VMV(vd, src) = {
  let 'sew = single_width(vd, vd, src, unmasked);
  foreach (i from 0 to last())
    V(sew, vd, i) = operand(sew, src, i)
}
mapping clause encoding = VMV(vd, src) <-> 0b010111_1_00000 @ opi_vxi(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VMV(vd, Vector(vs1)) <-> "vmv.v.v" ^ spc() ^ v_reg(vd) ^ sep() ^ v_reg(vs1)
mapping clause assembly = VMV(vd, Integer(rs1)) <-> "vmv.v.x" ^ spc() ^ v_reg(vd) ^ sep() ^ x_reg(rs1)
mapping clause assembly = VMV(vd, Immediate(imm)) <-> "vmv.v.i" ^ spc() ^ v_reg(vd) ^ sep() ^ dec_bits_signed_5(imm)
