// Vector floats. Every instruction rounds as frm says, and only active elements raise flags.

function need_widening_floats() -> unit = {
  need_vector_floats(element_width());
  need_vector_floats(2 * element_width())
}

// Exact, though a signalling NaN is invalid.
val doubled_float : forall 'n, 'n in {16, 32}. bits('n) -> bits(2 * 'n)
function doubled_float(value) = float_convert(2 * 'n, frm, value)

union clause instruction = VFADD : (reg, reg, source, masking)
function clause execute VFADD(vd, vs2, src, vm) = {
  need_vector_floats(element_width());
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = float_add(frm, V(sew, vs2, i), operand(sew, src, i))
}
mapping clause encoding = VFADD(vd, vs2, src, vm) <-> 0b000000 @ vm @ vs2 @ opf_vf(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VFADD(vd, vs2, src, vm) <-> "vfadd.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VFSUB : (reg, reg, source, masking)
function clause execute VFSUB(vd, vs2, src, vm) = {
  need_vector_floats(element_width());
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = float_subtract(frm, V(sew, vs2, i), operand(sew, src, i))
}
mapping clause encoding = VFSUB(vd, vs2, src, vm) <-> 0b000010 @ vm @ vs2 @ opf_vf(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VFSUB(vd, vs2, src, vm) <-> "vfsub.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VFRSUB : (reg, reg, source, masking)
function clause execute VFRSUB(vd, vs2, src, vm) = {
  need_vector_floats(element_width());
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = float_subtract(frm, operand(sew, src, i), V(sew, vs2, i))
}
mapping clause encoding = VFRSUB(vd, vs2, Float(rs1), vm) <-> 0b100111 @ vm @ vs2 @ rs1 @ 0b101 @ vd @ 0b1010111 when has_v
mapping clause assembly = VFRSUB(vd, vs2, src, vm) <-> "vfrsub.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VFMUL : (reg, reg, source, masking)
function clause execute VFMUL(vd, vs2, src, vm) = {
  need_vector_floats(element_width());
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = float_multiply(frm, V(sew, vs2, i), operand(sew, src, i))
}
mapping clause encoding = VFMUL(vd, vs2, src, vm) <-> 0b100100 @ vm @ vs2 @ opf_vf(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VFMUL(vd, vs2, src, vm) <-> "vfmul.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VFDIV : (reg, reg, source, masking)
function clause execute VFDIV(vd, vs2, src, vm) = {
  need_vector_floats(element_width());
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = float_divide(frm, V(sew, vs2, i), operand(sew, src, i))
}
mapping clause encoding = VFDIV(vd, vs2, src, vm) <-> 0b100000 @ vm @ vs2 @ opf_vf(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VFDIV(vd, vs2, src, vm) <-> "vfdiv.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VFRDIV : (reg, reg, source, masking)
function clause execute VFRDIV(vd, vs2, src, vm) = {
  need_vector_floats(element_width());
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = float_divide(frm, operand(sew, src, i), V(sew, vs2, i))
}
mapping clause encoding = VFRDIV(vd, vs2, Float(rs1), vm) <-> 0b100001 @ vm @ vs2 @ rs1 @ 0b101 @ vd @ 0b1010111 when has_v
mapping clause assembly = VFRDIV(vd, vs2, src, vm) <-> "vfrdiv.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VFSQRT : (reg, reg, masking)
function clause execute VFSQRT(vd, vs2, vm) = {
  need_vector_floats(element_width());
  let 'sew = single_width(vd, vs2, no_source, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = float_root(frm, V(sew, vs2, i))
}
mapping clause encoding = VFSQRT(vd, vs2, vm) <-> 0b010011 @ vm @ vs2 @ 0b00000_001 @ vd @ 0b1010111 when has_v
mapping clause assembly = VFSQRT(vd, vs2, vm) <-> "vfsqrt.v" ^ unary(vd, vs2, vm)

union clause instruction = VFMIN : (reg, reg, source, masking)
function clause execute VFMIN(vd, vs2, src, vm) = {
  need_vector_floats(element_width());
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = float_minimum(V(sew, vs2, i), operand(sew, src, i))
}
mapping clause encoding = VFMIN(vd, vs2, src, vm) <-> 0b000100 @ vm @ vs2 @ opf_vf(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VFMIN(vd, vs2, src, vm) <-> "vfmin.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VFMAX : (reg, reg, source, masking)
function clause execute VFMAX(vd, vs2, src, vm) = {
  need_vector_floats(element_width());
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = float_maximum(V(sew, vs2, i), operand(sew, src, i))
}
mapping clause encoding = VFMAX(vd, vs2, src, vm) <-> 0b000110 @ vm @ vs2 @ opf_vf(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VFMAX(vd, vs2, src, vm) <-> "vfmax.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VFSGNJ : (reg, reg, source, masking)
function clause execute VFSGNJ(vd, vs2, src, vm) = {
  need_vector_floats(element_width());
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = with_sign(V(sew, vs2, i), sign_of(operand(sew, src, i)))
}
mapping clause encoding = VFSGNJ(vd, vs2, src, vm) <-> 0b001000 @ vm @ vs2 @ opf_vf(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VFSGNJ(vd, vs2, src, vm) <-> "vfsgnj.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VFSGNJN : (reg, reg, source, masking)
function clause execute VFSGNJN(vd, vs2, src, vm) = {
  need_vector_floats(element_width());
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = with_sign(V(sew, vs2, i), ~(sign_of(operand(sew, src, i))))
}
mapping clause encoding = VFSGNJN(vd, vs2, src, vm) <-> 0b001001 @ vm @ vs2 @ opf_vf(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VFSGNJN(vd, vs2, src, vm) <-> "vfsgnjn.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VFSGNJX : (reg, reg, source, masking)
function clause execute VFSGNJX(vd, vs2, src, vm) = {
  need_vector_floats(element_width());
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = with_sign(V(sew, vs2, i), sign_of(V(sew, vs2, i) ^ operand(sew, src, i)))
}
mapping clause encoding = VFSGNJX(vd, vs2, src, vm) <-> 0b001010 @ vm @ vs2 @ opf_vf(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VFSGNJX(vd, vs2, src, vm) <-> "vfsgnjx.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VFCLASS : (reg, reg, masking)
function clause execute VFCLASS(vd, vs2, vm) = {
  need_vector_floats(element_width());
  let 'sew = single_width(vd, vs2, no_source, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = sail_zero_extend(classify(V(sew, vs2, i)), sew)
}
mapping clause encoding = VFCLASS(vd, vs2, vm) <-> 0b010011 @ vm @ vs2 @ 0b10000_001 @ vd @ 0b1010111 when has_v
mapping clause assembly = VFCLASS(vd, vs2, vm) <-> "vfclass.v" ^ unary(vd, vs2, vm)

union clause instruction = VFMACC : (reg, reg, source, masking)
function clause execute VFMACC(vd, vs2, src, vm) = {
  need_vector_floats(element_width());
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = float_multiply_add(frm, operand(sew, src, i), V(sew, vs2, i), V(sew, vd, i))
}
mapping clause encoding = VFMACC(vd, vs2, src, vm) <-> 0b101100 @ vm @ vs2 @ opf_vf(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VFMACC(vd, vs2, src, vm) <-> "vfmacc.v" ^ factors(vd, vs2, src, vm)

union clause instruction = VFNMACC : (reg, reg, source, masking)
function clause execute VFNMACC(vd, vs2, src, vm) = {
  need_vector_floats(element_width());
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = float_multiply_add(frm, minus(operand(sew, src, i)), V(sew, vs2, i), minus(V(sew, vd, i)))
}
mapping clause encoding = VFNMACC(vd, vs2, src, vm) <-> 0b101101 @ vm @ vs2 @ opf_vf(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VFNMACC(vd, vs2, src, vm) <-> "vfnmacc.v" ^ factors(vd, vs2, src, vm)

union clause instruction = VFMSAC : (reg, reg, source, masking)
function clause execute VFMSAC(vd, vs2, src, vm) = {
  need_vector_floats(element_width());
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = float_multiply_add(frm, operand(sew, src, i), V(sew, vs2, i), minus(V(sew, vd, i)))
}
mapping clause encoding = VFMSAC(vd, vs2, src, vm) <-> 0b101110 @ vm @ vs2 @ opf_vf(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VFMSAC(vd, vs2, src, vm) <-> "vfmsac.v" ^ factors(vd, vs2, src, vm)

union clause instruction = VFNMSAC : (reg, reg, source, masking)
function clause execute VFNMSAC(vd, vs2, src, vm) = {
  need_vector_floats(element_width());
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = float_multiply_add(frm, minus(operand(sew, src, i)), V(sew, vs2, i), V(sew, vd, i))
}
mapping clause encoding = VFNMSAC(vd, vs2, src, vm) <-> 0b101111 @ vm @ vs2 @ opf_vf(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VFNMSAC(vd, vs2, src, vm) <-> "vfnmsac.v" ^ factors(vd, vs2, src, vm)

union clause instruction = VFMADD : (reg, reg, source, masking)
function clause execute VFMADD(vd, vs2, src, vm) = {
  need_vector_floats(element_width());
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = float_multiply_add(frm, operand(sew, src, i), V(sew, vd, i), V(sew, vs2, i))
}
mapping clause encoding = VFMADD(vd, vs2, src, vm) <-> 0b101000 @ vm @ vs2 @ opf_vf(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VFMADD(vd, vs2, src, vm) <-> "vfmadd.v" ^ factors(vd, vs2, src, vm)

union clause instruction = VFNMADD : (reg, reg, source, masking)
function clause execute VFNMADD(vd, vs2, src, vm) = {
  need_vector_floats(element_width());
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = float_multiply_add(frm, minus(operand(sew, src, i)), V(sew, vd, i), minus(V(sew, vs2, i)))
}
mapping clause encoding = VFNMADD(vd, vs2, src, vm) <-> 0b101001 @ vm @ vs2 @ opf_vf(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VFNMADD(vd, vs2, src, vm) <-> "vfnmadd.v" ^ factors(vd, vs2, src, vm)

union clause instruction = VFMSUB : (reg, reg, source, masking)
function clause execute VFMSUB(vd, vs2, src, vm) = {
  need_vector_floats(element_width());
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = float_multiply_add(frm, operand(sew, src, i), V(sew, vd, i), minus(V(sew, vs2, i)))
}
mapping clause encoding = VFMSUB(vd, vs2, src, vm) <-> 0b101010 @ vm @ vs2 @ opf_vf(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VFMSUB(vd, vs2, src, vm) <-> "vfmsub.v" ^ factors(vd, vs2, src, vm)

union clause instruction = VFNMSUB : (reg, reg, source, masking)
function clause execute VFNMSUB(vd, vs2, src, vm) = {
  need_vector_floats(element_width());
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = float_multiply_add(frm, minus(operand(sew, src, i)), V(sew, vd, i), V(sew, vs2, i))
}
mapping clause encoding = VFNMSUB(vd, vs2, src, vm) <-> 0b101011 @ vm @ vs2 @ opf_vf(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VFNMSUB(vd, vs2, src, vm) <-> "vfnmsub.v" ^ factors(vd, vs2, src, vm)

union clause instruction = VFWADD : (reg, reg, source, masking)
function clause execute VFWADD(vd, vs2, src, vm) = {
  need_widening_floats();
  let 'sew = widening(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(2 * sew, vd, i) = float_add(frm, doubled_float(V(sew, vs2, i)), doubled_float(operand(sew, src, i)))
}
mapping clause encoding = VFWADD(vd, vs2, src, vm) <-> 0b110000 @ vm @ vs2 @ opf_vf(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VFWADD(vd, vs2, src, vm) <-> "vfwadd.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VFWSUB : (reg, reg, source, masking)
function clause execute VFWSUB(vd, vs2, src, vm) = {
  need_widening_floats();
  let 'sew = widening(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(2 * sew, vd, i) = float_subtract(frm, doubled_float(V(sew, vs2, i)), doubled_float(operand(sew, src, i)))
}
mapping clause encoding = VFWSUB(vd, vs2, src, vm) <-> 0b110010 @ vm @ vs2 @ opf_vf(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VFWSUB(vd, vs2, src, vm) <-> "vfwsub.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VFWMUL : (reg, reg, source, masking)
function clause execute VFWMUL(vd, vs2, src, vm) = {
  need_widening_floats();
  let 'sew = widening(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(2 * sew, vd, i) = float_multiply(frm, doubled_float(V(sew, vs2, i)), doubled_float(operand(sew, src, i)))
}
mapping clause encoding = VFWMUL(vd, vs2, src, vm) <-> 0b111000 @ vm @ vs2 @ opf_vf(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VFWMUL(vd, vs2, src, vm) <-> "vfwmul.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VFWADD_W : (reg, reg, source, masking)
function clause execute VFWADD_W(vd, vs2, src, vm) = {
  need_widening_floats();
  let 'sew = half_widening(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(2 * sew, vd, i) = float_add(frm, V(2 * sew, vs2, i), doubled_float(operand(sew, src, i)))
}
mapping clause encoding = VFWADD_W(vd, vs2, src, vm) <-> 0b110100 @ vm @ vs2 @ opf_vf(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VFWADD_W(vd, vs2, src, vm) <-> "vfwadd.w" ^ operands(vd, vs2, src, vm)

union clause instruction = VFWSUB_W : (reg, reg, source, masking)
function clause execute VFWSUB_W(vd, vs2, src, vm) = {
  need_widening_floats();
  let 'sew = half_widening(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(2 * sew, vd, i) = float_subtract(frm, V(2 * sew, vs2, i), doubled_float(operand(sew, src, i)))
}
mapping clause encoding = VFWSUB_W(vd, vs2, src, vm) <-> 0b110110 @ vm @ vs2 @ opf_vf(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VFWSUB_W(vd, vs2, src, vm) <-> "vfwsub.w" ^ operands(vd, vs2, src, vm)

union clause instruction = VFWMACC : (reg, reg, source, masking)
function clause execute VFWMACC(vd, vs2, src, vm) = {
  need_widening_floats();
  let 'sew = widening(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then {
    let factor = doubled_float(operand(sew, src, i));
    V(2 * sew, vd, i) = float_multiply_add(frm, factor, doubled_float(V(sew, vs2, i)), V(2 * sew, vd, i))
  }
}
mapping clause encoding = VFWMACC(vd, vs2, src, vm) <-> 0b111100 @ vm @ vs2 @ opf_vf(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VFWMACC(vd, vs2, src, vm) <-> "vfwmacc.v" ^ factors(vd, vs2, src, vm)

union clause instruction = VFWNMACC : (reg, reg, source, masking)
function clause execute VFWNMACC(vd, vs2, src, vm) = {
  need_widening_floats();
  let 'sew = widening(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then {
    let factor = minus(doubled_float(operand(sew, src, i)));
    V(2 * sew, vd, i) = float_multiply_add(frm, factor, doubled_float(V(sew, vs2, i)), minus(V(2 * sew, vd, i)))
  }
}
mapping clause encoding = VFWNMACC(vd, vs2, src, vm) <-> 0b111101 @ vm @ vs2 @ opf_vf(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VFWNMACC(vd, vs2, src, vm) <-> "vfwnmacc.v" ^ factors(vd, vs2, src, vm)

union clause instruction = VFWMSAC : (reg, reg, source, masking)
function clause execute VFWMSAC(vd, vs2, src, vm) = {
  need_widening_floats();
  let 'sew = widening(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then {
    let factor = doubled_float(operand(sew, src, i));
    V(2 * sew, vd, i) = float_multiply_add(frm, factor, doubled_float(V(sew, vs2, i)), minus(V(2 * sew, vd, i)))
  }
}
mapping clause encoding = VFWMSAC(vd, vs2, src, vm) <-> 0b111110 @ vm @ vs2 @ opf_vf(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VFWMSAC(vd, vs2, src, vm) <-> "vfwmsac.v" ^ factors(vd, vs2, src, vm)

union clause instruction = VFWNMSAC : (reg, reg, source, masking)
function clause execute VFWNMSAC(vd, vs2, src, vm) = {
  need_widening_floats();
  let 'sew = widening(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then {
    let factor = minus(doubled_float(operand(sew, src, i)));
    V(2 * sew, vd, i) = float_multiply_add(frm, factor, doubled_float(V(sew, vs2, i)), V(2 * sew, vd, i))
  }
}
mapping clause encoding = VFWNMSAC(vd, vs2, src, vm) <-> 0b111111 @ vm @ vs2 @ opf_vf(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VFWNMSAC(vd, vs2, src, vm) <-> "vfwnmsac.v" ^ factors(vd, vs2, src, vm)

union clause instruction = VMFEQ : (reg, reg, source, masking)
function clause execute VMFEQ(vd, vs2, src, vm) = {
  need_vector_floats(element_width());
  let 'sew = comparing(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(1, vd, i) = bit_if(float_equal(V(sew, vs2, i), operand(sew, src, i)))
}
mapping clause encoding = VMFEQ(vd, vs2, src, vm) <-> 0b011000 @ vm @ vs2 @ opf_vf(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VMFEQ(vd, vs2, src, vm) <-> "vmfeq.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VMFNE : (reg, reg, source, masking)
function clause execute VMFNE(vd, vs2, src, vm) = {
  need_vector_floats(element_width());
  let 'sew = comparing(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(1, vd, i) = bit_if(~(float_equal(V(sew, vs2, i), operand(sew, src, i))))
}
mapping clause encoding = VMFNE(vd, vs2, src, vm) <-> 0b011100 @ vm @ vs2 @ opf_vf(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VMFNE(vd, vs2, src, vm) <-> "vmfne.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VMFLT : (reg, reg, source, masking)
function clause execute VMFLT(vd, vs2, src, vm) = {
  need_vector_floats(element_width());
  let 'sew = comparing(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(1, vd, i) = bit_if(float_less(V(sew, vs2, i), operand(sew, src, i)))
}
mapping clause encoding = VMFLT(vd, vs2, src, vm) <-> 0b011011 @ vm @ vs2 @ opf_vf(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VMFLT(vd, vs2, src, vm) <-> "vmflt.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VMFLE : (reg, reg, source, masking)
function clause execute VMFLE(vd, vs2, src, vm) = {
  need_vector_floats(element_width());
  let 'sew = comparing(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(1, vd, i) = bit_if(float_at_most(V(sew, vs2, i), operand(sew, src, i)))
}
mapping clause encoding = VMFLE(vd, vs2, src, vm) <-> 0b011001 @ vm @ vs2 @ opf_vf(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VMFLE(vd, vs2, src, vm) <-> "vmfle.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VMFGT : (reg, reg, source, masking)
function clause execute VMFGT(vd, vs2, src, vm) = {
  need_vector_floats(element_width());
  let 'sew = comparing(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(1, vd, i) = bit_if(float_less(operand(sew, src, i), V(sew, vs2, i)))
}
mapping clause encoding = VMFGT(vd, vs2, Float(rs1), vm) <-> 0b011101 @ vm @ vs2 @ rs1 @ 0b101 @ vd @ 0b1010111 when has_v
mapping clause assembly = VMFGT(vd, vs2, src, vm) <-> "vmfgt.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VMFGE : (reg, reg, source, masking)
function clause execute VMFGE(vd, vs2, src, vm) = {
  need_vector_floats(element_width());
  let 'sew = comparing(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(1, vd, i) = bit_if(float_at_most(operand(sew, src, i), V(sew, vs2, i)))
}
mapping clause encoding = VMFGE(vd, vs2, Float(rs1), vm) <-> 0b011111 @ vm @ vs2 @ rs1 @ 0b101 @ vd @ 0b1010111 when has_v
mapping clause assembly = VMFGE(vd, vs2, src, vm) <-> "vmfge.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VFMERGE : (reg, reg, reg)
function clause execute VFMERGE(vd, vs2, rs1) = {
  need_vector_floats(element_width());
  let 'sew = reading_v0(vd, vs2, no_source);
  let scalar = F(sew, rs1);
  foreach (i from 0 to last())
    V(sew, vd, i) = if V(1, v0, i) == 0b1 then scalar else V(sew, vs2, i)
}
mapping clause encoding = VFMERGE(vd, vs2, rs1) <-> 0b010111_0 @ vs2 @ rs1 @ 0b101 @ vd @ 0b1010111 when has_v
mapping clause assembly = VFMERGE(vd, vs2, rs1) <-> "vfmerge.v" ^ operands_and_v0(vd, vs2, Float(rs1))

union clause instruction = VFMV : (reg, reg)
function clause execute VFMV(vd, rs1) = {
  need_vector_floats(element_width());
  let 'sew = single_width(vd, vd, no_source, unmasked);
  let scalar = F(sew, rs1);
  foreach (i from 0 to last())
    V(sew, vd, i) = scalar
}
mapping clause encoding = VFMV(vd, rs1) <-> 0b010111_1_00000 @ rs1 @ 0b101 @ vd @ 0b1010111 when has_v
mapping clause assembly = VFMV(vd, rs1) <-> "vfmv.v.f" ^ spc() ^ v_reg(vd) ^ sep() ^ f_reg(rs1)
