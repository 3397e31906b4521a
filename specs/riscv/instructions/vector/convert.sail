// Conversions of vector elements to and from floats: at one width, to twice it, and to half of it.

// Zvfhmin has half precision only for converting it to and from single precision.
function need_converted_floats() -> unit = {
  if ~(element_width() == 16 & has_zvfhmin) then need_vector_floats(element_width());
  need_vector_floats(2 * element_width())
}

union clause instruction = VFCVT_XU_F : (reg, reg, masking)
function clause execute VFCVT_XU_F(vd, vs2, vm) = {
  need_vector_floats(element_width());
  let 'sew = single_width(vd, vs2, no_source, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = float_to_unsigned(sew, frm, V(sew, vs2, i))
}
mapping clause encoding = VFCVT_XU_F(vd, vs2, vm) <-> 0b010010 @ vm @ vs2 @ 0b00000_001 @ vd @ 0b1010111 when has_v
mapping clause assembly = VFCVT_XU_F(vd, vs2, vm) <-> "vfcvt.xu.f.v" ^ unary(vd, vs2, vm)

union clause instruction = VFCVT_X_F : (reg, reg, masking)
function clause execute VFCVT_X_F(vd, vs2, vm) = {
  need_vector_floats(element_width());
  let 'sew = single_width(vd, vs2, no_source, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = float_to_signed(sew, frm, V(sew, vs2, i))
}
mapping clause encoding = VFCVT_X_F(vd, vs2, vm) <-> 0b010010 @ vm @ vs2 @ 0b00001_001 @ vd @ 0b1010111 when has_v
mapping clause assembly = VFCVT_X_F(vd, vs2, vm) <-> "vfcvt.x.f.v" ^ unary(vd, vs2, vm)

union clause instruction = VFCVT_RTZ_XU_F : (reg, reg, masking)
function clause execute VFCVT_RTZ_XU_F(vd, vs2, vm) = {
  need_vector_floats(element_width());
  let 'sew = single_width(vd, vs2, no_source, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = float_to_unsigned(sew, toward_zero, V(sew, vs2, i))
}
mapping clause encoding = VFCVT_RTZ_XU_F(vd, vs2, vm) <-> 0b010010 @ vm @ vs2 @ 0b00110_001 @ vd @ 0b1010111 when has_v
mapping clause assembly = VFCVT_RTZ_XU_F(vd, vs2, vm) <-> "vfcvt.rtz.xu.f.v" ^ unary(vd, vs2, vm)

union clause instruction = VFCVT_RTZ_X_F : (reg, reg, masking)
function clause execute VFCVT_RTZ_X_F(vd, vs2, vm) = {
  need_vector_floats(element_width());
  let 'sew = single_width(vd, vs2, no_source, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = float_to_signed(sew, toward_zero, V(sew, vs2, i))
}
mapping clause encoding = VFCVT_RTZ_X_F(vd, vs2, vm) <-> 0b010010 @ vm @ vs2 @ 0b00111_001 @ vd @ 0b1010111 when has_v
mapping clause assembly = VFCVT_RTZ_X_F(vd, vs2, vm) <-> "vfcvt.rtz.x.f.v" ^ unary(vd, vs2, vm)

union clause instruction = VFCVT_F_XU : (reg, reg, masking)
function clause execute VFCVT_F_XU(vd, vs2, vm) = {
  need_vector_floats(element_width());
  let 'sew = single_width(vd, vs2, no_source, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = unsigned_to_float(sew, frm, V(sew, vs2, i))
}
mapping clause encoding = VFCVT_F_XU(vd, vs2, vm) <-> 0b010010 @ vm @ vs2 @ 0b00010_001 @ vd @ 0b1010111 when has_v
mapping clause assembly = VFCVT_F_XU(vd, vs2, vm) <-> "vfcvt.f.xu.v" ^ unary(vd, vs2, vm)

union clause instruction = VFCVT_F_X : (reg, reg, masking)
function clause execute VFCVT_F_X(vd, vs2, vm) = {
  need_vector_floats(element_width());
  let 'sew = single_width(vd, vs2, no_source, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = signed_to_float(sew, frm, V(sew, vs2, i))
}
mapping clause encoding = VFCVT_F_X(vd, vs2, vm) <-> 0b010010 @ vm @ vs2 @ 0b00011_001 @ vd @ 0b1010111 when has_v
mapping clause assembly = VFCVT_F_X(vd, vs2, vm) <-> "vfcvt.f.x.v" ^ unary(vd, vs2, vm)

union clause instruction = VFWCVT_XU_F : (reg, reg, masking)
function clause execute VFWCVT_XU_F(vd, vs2, vm) = {
  need_vector_floats(element_width());
  let 'sew = widening(vd, vs2, no_source, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(2 * sew, vd, i) = float_to_unsigned(2 * sew, frm, V(sew, vs2, i))
}
mapping clause encoding = VFWCVT_XU_F(vd, vs2, vm) <-> 0b010010 @ vm @ vs2 @ 0b01000_001 @ vd @ 0b1010111 when has_v
mapping clause assembly = VFWCVT_XU_F(vd, vs2, vm) <-> "vfwcvt.xu.f.v" ^ unary(vd, vs2, vm)

union clause instruction = VFWCVT_X_F : (reg, reg, masking)
function clause execute VFWCVT_X_F(vd, vs2, vm) = {
  need_vector_floats(element_width());
  let 'sew = widening(vd, vs2, no_source, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(2 * sew, vd, i) = float_to_signed(2 * sew, frm, V(sew, vs2, i))
}
mapping clause encoding = VFWCVT_X_F(vd, vs2, vm) <-> 0b010010 @ vm @ vs2 @ 0b01001_001 @ vd @ 0b1010111 when has_v
mapping clause assembly = VFWCVT_X_F(vd, vs2, vm) <-> "vfwcvt.x.f.v" ^ unary(vd, vs2, vm)

union clause instruction = VFWCVT_RTZ_XU_F : (reg, reg, masking)
function clause execute VFWCVT_RTZ_XU_F(vd, vs2, vm) = {
  need_vector_floats(element_width());
  let 'sew = widening(vd, vs2, no_source, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(2 * sew, vd, i) = float_to_unsigned(2 * sew, toward_zero, V(sew, vs2, i))
}
mapping clause encoding = VFWCVT_RTZ_XU_F(vd, vs2, vm) <-> 0b010010 @ vm @ vs2 @ 0b01110_001 @ vd @ 0b1010111 when has_v
mapping clause assembly = VFWCVT_RTZ_XU_F(vd, vs2, vm) <-> "vfwcvt.rtz.xu.f.v" ^ unary(vd, vs2, vm)

union clause instruction = VFWCVT_RTZ_X_F : (reg, reg, masking)
function clause execute VFWCVT_RTZ_X_F(vd, vs2, vm) = {
  need_vector_floats(element_width());
  let 'sew = widening(vd, vs2, no_source, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(2 * sew, vd, i) = float_to_signed(2 * sew, toward_zero, V(sew, vs2, i))
}
mapping clause encoding = VFWCVT_RTZ_X_F(vd, vs2, vm) <-> 0b010010 @ vm @ vs2 @ 0b01111_001 @ vd @ 0b1010111 when has_v
mapping clause assembly = VFWCVT_RTZ_X_F(vd, vs2, vm) <-> "vfwcvt.rtz.x.f.v" ^ unary(vd, vs2, vm)

union clause instruction = VFWCVT_F_XU : (reg, reg, masking)
function clause execute VFWCVT_F_XU(vd, vs2, vm) = {
  need_vector_floats(2 * element_width());
  let 'sew = widening(vd, vs2, no_source, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(2 * sew, vd, i) = unsigned_to_float(2 * sew, frm, V(sew, vs2, i))
}
mapping clause encoding = VFWCVT_F_XU(vd, vs2, vm) <-> 0b010010 @ vm @ vs2 @ 0b01010_001 @ vd @ 0b1010111 when has_v
mapping clause assembly = VFWCVT_F_XU(vd, vs2, vm) <-> "vfwcvt.f.xu.v" ^ unary(vd, vs2, vm)

union clause instruction = VFWCVT_F_X : (reg, reg, masking)
function clause execute VFWCVT_F_X(vd, vs2, vm) = {
  need_vector_floats(2 * element_width());
  let 'sew = widening(vd, vs2, no_source, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(2 * sew, vd, i) = signed_to_float(2 * sew, frm, V(sew, vs2, i))
}
mapping clause encoding = VFWCVT_F_X(vd, vs2, vm) <-> 0b010010 @ vm @ vs2 @ 0b01011_001 @ vd @ 0b1010111 when has_v
mapping clause assembly = VFWCVT_F_X(vd, vs2, vm) <-> "vfwcvt.f.x.v" ^ unary(vd, vs2, vm)

union clause instruction = VFWCVT_F_F : (reg, reg, masking)
function clause execute VFWCVT_F_F(vd, vs2, vm) = {
  need_converted_floats();
  let 'sew = widening(vd, vs2, no_source, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(2 * sew, vd, i) = float_convert(2 * sew, frm, V(sew, vs2, i))
}
mapping clause encoding = VFWCVT_F_F(vd, vs2, vm) <-> 0b010010 @ vm @ vs2 @ 0b01100_001 @ vd @ 0b1010111 when has_v
mapping clause assembly = VFWCVT_F_F(vd, vs2, vm) <-> "vfwcvt.f.f.v" ^ unary(vd, vs2, vm)

union clause instruction = VFNCVT_XU_F : (reg, reg, masking)
function clause execute VFNCVT_XU_F(vd, vs2, vm) = {
  need_vector_floats(2 * element_width());
  let 'sew = narrowing(vd, vs2, no_source, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = float_to_unsigned(sew, frm, V(2 * sew, vs2, i))
}
mapping clause encoding = VFNCVT_XU_F(vd, vs2, vm) <-> 0b010010 @ vm @ vs2 @ 0b10000_001 @ vd @ 0b1010111 when has_v
mapping clause assembly = VFNCVT_XU_F(vd, vs2, vm) <-> "vfncvt.xu.f.w" ^ unary(vd, vs2, vm)

union clause instruction = VFNCVT_X_F : (reg, reg, masking)
function clause execute VFNCVT_X_F(vd, vs2, vm) = {
  need_vector_floats(2 * element_width());
  let 'sew = narrowing(vd, vs2, no_source, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = float_to_signed(sew, frm, V(2 * sew, vs2, i))
}
mapping clause encoding = VFNCVT_X_F(vd, vs2, vm) <-> 0b010010 @ vm @ vs2 @ 0b10001_001 @ vd @ 0b1010111 when has_v
mapping clause assembly = VFNCVT_X_F(vd, vs2, vm) <-> "vfncvt.x.f.w" ^ unary(vd, vs2, vm)

union clause instruction = VFNCVT_RTZ_XU_F : (reg, reg, masking)
function clause execute VFNCVT_RTZ_XU_F(vd, vs2, vm) = {
  need_vector_floats(2 * element_width());
  let 'sew = narrowing(vd, vs2, no_source, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = float_to_unsigned(sew, toward_zero, V(2 * sew, vs2, i))
}
mapping clause encoding = VFNCVT_RTZ_XU_F(vd, vs2, vm) <-> 0b010010 @ vm @ vs2 @ 0b10110_001 @ vd @ 0b1010111 when has_v
mapping clause assembly = VFNCVT_RTZ_XU_F(vd, vs2, vm) <-> "vfncvt.rtz.xu.f.w" ^ unary(vd, vs2, vm)

union clause instruction = VFNCVT_RTZ_X_F : (reg, reg, masking)
function clause execute VFNCVT_RTZ_X_F(vd, vs2, vm) = {
  need_vector_floats(2 * element_width());
  let 'sew = narrowing(vd, vs2, no_source, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = float_to_signed(sew, toward_zero, V(2 * sew, vs2, i))
}
mapping clause encoding = VFNCVT_RTZ_X_F(vd, vs2, vm) <-> 0b010010 @ vm @ vs2 @ 0b10111_001 @ vd @ 0b1010111 when has_v
mapping clause assembly = VFNCVT_RTZ_X_F(vd, vs2, vm) <-> "vfncvt.rtz.x.f.w" ^ unary(vd, vs2, vm)

union clause instruction = VFNCVT_F_XU : (reg, reg, masking)
function clause execute VFNCVT_F_XU(vd, vs2, vm) = {
  need_vector_floats(element_width());
  let 'sew = narrowing(vd, vs2, no_source, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = unsigned_to_float(sew, frm, V(2 * sew, vs2, i))
}
mapping clause encoding = VFNCVT_F_XU(vd, vs2, vm) <-> 0b010010 @ vm @ vs2 @ 0b10010_001 @ vd @ 0b1010111 when has_v
mapping clause assembly = VFNCVT_F_XU(vd, vs2, vm) <-> "vfncvt.f.xu.w" ^ unary(vd, vs2, vm)

union clause instruction = VFNCVT_F_X : (reg, reg, masking)
function clause execute VFNCVT_F_X(vd, vs2, vm) = {
  need_vector_floats(element_width());
  let 'sew = narrowing(vd, vs2, no_source, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = signed_to_float(sew, frm, V(2 * sew, vs2, i))
}
mapping clause encoding = VFNCVT_F_X(vd, vs2, vm) <-> 0b010010 @ vm @ vs2 @ 0b10011_001 @ vd @ 0b1010111 when has_v
mapping clause assembly = VFNCVT_F_X(vd, vs2, vm) <-> "vfncvt.f.x.w" ^ unary(vd, vs2, vm)

union clause instruction = VFNCVT_F_F : (reg, reg, masking)
function clause execute VFNCVT_F_F(vd, vs2, vm) = {
  need_converted_floats();
  let 'sew = narrowing(vd, vs2, no_source, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = float_convert(sew, frm, V(2 * sew, vs2, i))
}
mapping clause encoding = VFNCVT_F_F(vd, vs2, vm) <-> 0b010010 @ vm @ vs2 @ 0b10100_001 @ vd @ 0b1010111 when has_v
mapping clause assembly = VFNCVT_F_F(vd, vs2, vm) <-> "vfncvt.f.f.w" ^ unary(vd, vs2, vm)

union clause instruction = VFNCVT_ROD_F_F : (reg, reg, masking)
function clause execute VFNCVT_ROD_F_F(vd, vs2, vm) = {
  need_widening_floats();
  let 'sew = narrowing(vd, vs2, no_source, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = float_convert(sew, to_odd, V(2 * sew, vs2, i))
}
mapping clause encoding = VFNCVT_ROD_F_F(vd, vs2, vm) <-> 0b010010 @ vm @ vs2 @ 0b10101_001 @ vd @ 0b1010111 when has_v
mapping clause assembly = VFNCVT_ROD_F_F(vd, vs2, vm) <-> "vfncvt.rod.f.f.w" ^ unary(vd, vs2, vm)
