// Integer instructions that change the width of the elements.

val doubled : forall 'n, 'n > 0. bits('n) -> bits(2 * 'n)
function doubled(value) = sail_sign_extend(value, 2 * 'n)
val doubled_unsigned : forall 'n. bits('n) -> bits(2 * 'n)
function doubled_unsigned(value) = sail_zero_extend(value, 2 * 'n)

union clause instruction = VWADDU : (reg, reg, source, masking)
function clause execute VWADDU(vd, vs2, src, vm) = {
  let 'sew = widening(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(2 * sew, vd, i) = doubled_unsigned(V(sew, vs2, i)) + doubled_unsigned(operand(sew, src, i))
}
mapping clause encoding = VWADDU(vd, vs2, src, vm) <-> 0b110000 @ vm @ vs2 @ opm_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VWADDU(vd, vs2, src, vm) <-> "vwaddu.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VWADD : (reg, reg, source, masking)
function clause execute VWADD(vd, vs2, src, vm) = {
  let 'sew = widening(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(2 * sew, vd, i) = doubled(V(sew, vs2, i)) + doubled(operand(sew, src, i))
}
mapping clause encoding = VWADD(vd, vs2, src, vm) <-> 0b110001 @ vm @ vs2 @ opm_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VWADD(vd, vs2, src, vm) <-> "vwadd.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VWSUBU : (reg, reg, source, masking)
function clause execute VWSUBU(vd, vs2, src, vm) = {
  let 'sew = widening(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(2 * sew, vd, i) = doubled_unsigned(V(sew, vs2, i)) - doubled_unsigned(operand(sew, src, i))
}
mapping clause encoding = VWSUBU(vd, vs2, src, vm) <-> 0b110010 @ vm @ vs2 @ opm_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VWSUBU(vd, vs2, src, vm) <-> "vwsubu.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VWSUB : (reg, reg, source, masking)
function clause execute VWSUB(vd, vs2, src, vm) = {
  let 'sew = widening(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(2 * sew, vd, i) = doubled(V(sew, vs2, i)) - doubled(operand(sew, src, i))
}
mapping clause encoding = VWSUB(vd, vs2, src, vm) <-> 0b110011 @ vm @ vs2 @ opm_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VWSUB(vd, vs2, src, vm) <-> "vwsub.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VWADDU_W : (reg, reg, source, masking)
function clause execute VWADDU_W(vd, vs2, src, vm) = {
  let 'sew = half_widening(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(2 * sew, vd, i) = V(2 * sew, vs2, i) + doubled_unsigned(operand(sew, src, i))
}
mapping clause encoding = VWADDU_W(vd, vs2, src, vm) <-> 0b110100 @ vm @ vs2 @ opm_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VWADDU_W(vd, vs2, src, vm) <-> "vwaddu.w" ^ operands(vd, vs2, src, vm)

union clause instruction = VWADD_W : (reg, reg, source, masking)
function clause execute VWADD_W(vd, vs2, src, vm) = {
  let 'sew = half_widening(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(2 * sew, vd, i) = V(2 * sew, vs2, i) + doubled(operand(sew, src, i))
}
mapping clause encoding = VWADD_W(vd, vs2, src, vm) <-> 0b110101 @ vm @ vs2 @ opm_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VWADD_W(vd, vs2, src, vm) <-> "vwadd.w" ^ operands(vd, vs2, src, vm)

union clause instruction = VWSUBU_W : (reg, reg, source, masking)
function clause execute VWSUBU_W(vd, vs2, src, vm) = {
  let 'sew = half_widening(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(2 * sew, vd, i) = V(2 * sew, vs2, i) - doubled_unsigned(operand(sew, src, i))
}
mapping clause encoding = VWSUBU_W(vd, vs2, src, vm) <-> 0b110110 @ vm @ vs2 @ opm_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VWSUBU_W(vd, vs2, src, vm) <-> "vwsubu.w" ^ operands(vd, vs2, src, vm)

union clause instruction = VWSUB_W : (reg, reg, source, masking)
function clause execute VWSUB_W(vd, vs2, src, vm) = {
  let 'sew = half_widening(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(2 * sew, vd, i) = V(2 * sew, vs2, i) - doubled(operand(sew, src, i))
}
mapping clause encoding = VWSUB_W(vd, vs2, src, vm) <-> 0b110111 @ vm @ vs2 @ opm_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VWSUB_W(vd, vs2, src, vm) <-> "vwsub.w" ^ operands(vd, vs2, src, vm)

union clause instruction = VWMULU : (reg, reg, source, masking)
function clause execute VWMULU(vd, vs2, src, vm) = {
  let 'sew = widening(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(2 * sew, vd, i) = times(doubled_unsigned(V(sew, vs2, i)), doubled_unsigned(operand(sew, src, i)))
}
mapping clause encoding = VWMULU(vd, vs2, src, vm) <-> 0b111000 @ vm @ vs2 @ opm_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VWMULU(vd, vs2, src, vm) <-> "vwmulu.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VWMULSU : (reg, reg, source, masking)
function clause execute VWMULSU(vd, vs2, src, vm) = {
  let 'sew = widening(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(2 * sew, vd, i) = times(doubled(V(sew, vs2, i)), doubled_unsigned(operand(sew, src, i)))
}
mapping clause encoding = VWMULSU(vd, vs2, src, vm) <-> 0b111010 @ vm @ vs2 @ opm_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VWMULSU(vd, vs2, src, vm) <-> "vwmulsu.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VWMUL : (reg, reg, source, masking)
function clause execute VWMUL(vd, vs2, src, vm) = {
  let 'sew = widening(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(2 * sew, vd, i) = times(doubled(V(sew, vs2, i)), doubled(operand(sew, src, i)))
}
mapping clause encoding = VWMUL(vd, vs2, src, vm) <-> 0b111011 @ vm @ vs2 @ opm_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VWMUL(vd, vs2, src, vm) <-> "vwmul.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VWMACCU : (reg, reg, source, masking)
function clause execute VWMACCU(vd, vs2, src, vm) = {
  let 'sew = widening(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(2 * sew, vd, i) = V(2 * sew, vd, i) + times(doubled_unsigned(V(sew, vs2, i)), doubled_unsigned(operand(sew, src, i)))
}
mapping clause encoding = VWMACCU(vd, vs2, src, vm) <-> 0b111100 @ vm @ vs2 @ opm_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VWMACCU(vd, vs2, src, vm) <-> "vwmaccu.v" ^ factors(vd, vs2, src, vm)

union clause instruction = VWMACC : (reg, reg, source, masking)
function clause execute VWMACC(vd, vs2, src, vm) = {
  let 'sew = widening(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(2 * sew, vd, i) = V(2 * sew, vd, i) + times(doubled(V(sew, vs2, i)), doubled(operand(sew, src, i)))
}
mapping clause encoding = VWMACC(vd, vs2, src, vm) <-> 0b111101 @ vm @ vs2 @ opm_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VWMACC(vd, vs2, src, vm) <-> "vwmacc.v" ^ factors(vd, vs2, src, vm)

union clause instruction = VWMACCSU : (reg, reg, source, masking)
function clause execute VWMACCSU(vd, vs2, src, vm) = {
  let 'sew = widening(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(2 * sew, vd, i) = V(2 * sew, vd, i) + times(doubled_unsigned(V(sew, vs2, i)), doubled(operand(sew, src, i)))
}
mapping clause encoding = VWMACCSU(vd, vs2, src, vm) <-> 0b111111 @ vm @ vs2 @ opm_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VWMACCSU(vd, vs2, src, vm) <-> "vwmaccsu.v" ^ factors(vd, vs2, src, vm)

union clause instruction = VWMACCUS : (reg, reg, source, masking)
function clause execute VWMACCUS(vd, vs2, src, vm) = {
  let 'sew = widening(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(2 * sew, vd, i) = V(2 * sew, vd, i) + times(doubled(V(sew, vs2, i)), doubled_unsigned(operand(sew, src, i)))
}
mapping clause encoding = VWMACCUS(vd, vs2, Integer(rs1), vm) <-> 0b111110 @ vm @ vs2 @ rs1 @ 0b110 @ vd @ 0b1010111 when has_v
mapping clause assembly = VWMACCUS(vd, vs2, src, vm) <-> "vwmaccus.v" ^ factors(vd, vs2, src, vm)

union clause instruction = VNSRL : (reg, reg, source, masking)
function clause execute VNSRL(vd, vs2, src, vm) = {
  let 'sew = narrowing(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = truncate(V(2 * sew, vs2, i) >> shift_operand(sew, src, i, 2 * sew), sew)
}
mapping clause encoding = VNSRL(vd, vs2, src, vm) <-> 0b101100 @ vm @ vs2 @ opi_vxi(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VNSRL(vd, vs2, src, vm) <-> "vnsrl.w" ^ unsigned_operands(vd, vs2, src, vm)

union clause instruction = VNSRA : (reg, reg, source, masking)
function clause execute VNSRA(vd, vs2, src, vm) = {
  let 'sew = narrowing(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = truncate(V(2 * sew, vs2, i) >>_s shift_operand(sew, src, i, 2 * sew), sew)
}
mapping clause encoding = VNSRA(vd, vs2, src, vm) <-> 0b101101 @ vm @ vs2 @ opi_vxi(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VNSRA(vd, vs2, src, vm) <-> "vnsra.w" ^ unsigned_operands(vd, vs2, src, vm)

mapping ratio_code : {2, 4, 8} <-> bits(2) = { 8 <-> 0b01, 4 <-> 0b10, 2 <-> 0b11 }
mapping ratio_name : {2, 4, 8} <-> string = { 2 <-> ".vf2", 4 <-> ".vf4", 8 <-> ".vf8" }

union clause instruction = VZEXT : (reg, reg, {2, 4, 8}, masking)
function clause execute VZEXT(vd, vs2, ratio, vm) = {
  let 'narrow_width = tdiv_int(element_width(), ratio);
  if narrow_width < 8 then illegal("an element would not have 8 to 64 bits");
  let 'sew = elementwise(vd, element_width(), vs2, narrow_width, no_source, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = sail_zero_extend(V(narrow_width, vs2, i), sew)
}
mapping clause encoding = VZEXT(vd, vs2, ratio, vm)
  <-> 0b010010 @ vm @ vs2 @ 0b00 @ ratio_code(ratio) @ 0b0_010 @ vd @ 0b1010111 when has_v
mapping clause assembly = VZEXT(vd, vs2, ratio, vm) <-> "vzext" ^ ratio_name(ratio) ^ unary(vd, vs2, vm)

union clause instruction = VSEXT : (reg, reg, {2, 4, 8}, masking)
function clause execute VSEXT(vd, vs2, ratio, vm) = {
  let 'narrow_width = tdiv_int(element_width(), ratio);
  if narrow_width < 8 then illegal("an element would not have 8 to 64 bits");
  let 'sew = elementwise(vd, element_width(), vs2, narrow_width, no_source, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = sail_sign_extend(V(narrow_width, vs2, i), sew)
}
mapping clause encoding = VSEXT(vd, vs2, ratio, vm)
  <-> 0b010010 @ vm @ vs2 @ 0b00 @ ratio_code(ratio) @ 0b1_010 @ vd @ 0b1010111 when has_v
mapping clause assembly = VSEXT(vd, vs2, ratio, vm) <-> "vsext" ^ ratio_name(ratio) ^ unary(vd, vs2, vm)
