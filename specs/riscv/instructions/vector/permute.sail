// Instructions that move elements from one place to another.

// Of an instruction that reads elements out of order, and so may not overwrite them.
function rearranging(vd : reg, vs2 : reg, src : source, vm : masking) -> element_bits = {
  need_whole_run();
  check_apart(vd, element_width(), vs2, element_width());
  match src { Vector(vs1) => check_apart(vd, element_width(), vs1, element_width()), _ => () };
  single_width(vd, vs2, src, vm)
}

// A copy of a group in parts of 64 bits, for looking up elements whose numbers are data.
val parts_of : forall 'n, 'n > 0. (int('n), reg) -> vector('n, bits(64))
function parts_of(count, r) = {
  var parts : vector('n, bits(64)) = vector_init(sail_zeros(64));
  foreach (part from 0 to (count - 1)) parts[part] = V(64, r, part);
  parts
}

function part_count() -> int = tdiv_int(capacity() * element_width() + 63, 64)

// The first bit of an element.
function position(width : int, index : bits(64)) -> bits(16) = index[15..0] << count_trailing_zeros(get_slice_int(8, width, 0))

// Any element of the group can be read, even in the tail. Beyond the group are zeros.
val looked_up : forall 'n 'm, 'n in {8, 16, 32, 64}. (int('n), vector('m, bits(64)), bits(64)) -> bits('n)
function looked_up(width, parts, index) = {
  let at = position(width, index);
  if unsigned(index) < capacity() then truncate(parts[unsigned(at[15..6])] >> at[5..0], width) else sail_zeros(width)
}

// Even if vl is zero.
union clause instruction = VMV_X_S : (reg, reg)
function clause execute VMV_X_S(rd, vs2) = {
  need_whole_run();
  let 'sew = element_width();
  X(rd) = narrow(sail_sign_extend(V(sew, vs2, 0), 64))
}
mapping clause encoding = VMV_X_S(rd, vs2) <-> 0b010000_1 @ vs2 @ 0b00000_010 @ rd @ 0b1010111 when has_v
mapping clause assembly = VMV_X_S(rd, vs2) <-> "vmv.x.s" ^ spc() ^ x_reg(rd) ^ sep() ^ v_reg(vs2)

union clause instruction = VMV_S_X : (reg, reg)
function clause execute VMV_S_X(vd, rs1) = {
  let 'sew = to_first_element(vd, element_width());
  if vl != zeros() then V(sew, vd, 0) = operand(sew, Integer(rs1), 0)
}
mapping clause encoding = VMV_S_X(vd, rs1) <-> 0b010000_1_00000 @ rs1 @ 0b110 @ vd @ 0b1010111 when has_v
mapping clause assembly = VMV_S_X(vd, rs1) <-> "vmv.s.x" ^ spc() ^ v_reg(vd) ^ sep() ^ x_reg(rs1)

union clause instruction = VFMV_F_S : (reg, reg)
function clause execute VFMV_F_S(rd, vs2) = {
  need_whole_run();
  let 'sew = element_width();
  need_vector_floats(sew);
  F(sew, rd) = V(sew, vs2, 0)
}
mapping clause encoding = VFMV_F_S(rd, vs2) <-> 0b010000_1 @ vs2 @ 0b00000_001 @ rd @ 0b1010111 when has_v
mapping clause assembly = VFMV_F_S(rd, vs2) <-> "vfmv.f.s" ^ spc() ^ f_reg(rd) ^ sep() ^ v_reg(vs2)

union clause instruction = VFMV_S_F : (reg, reg)
function clause execute VFMV_S_F(vd, rs1) = {
  need_vector_floats(element_width());
  let 'sew = to_first_element(vd, element_width());
  if vl != zeros() then V(sew, vd, 0) = F(sew, rs1)
}
mapping clause encoding = VFMV_S_F(vd, rs1) <-> 0b010000_1_00000 @ rs1 @ 0b101 @ vd @ 0b1010111 when has_v
mapping clause assembly = VFMV_S_F(vd, rs1) <-> "vfmv.s.f" ^ spc() ^ v_reg(vd) ^ sep() ^ f_reg(rs1)

// The elements below the offset keep their values.
union clause instruction = VSLIDEUP : (reg, reg, source, masking)
function clause execute VSLIDEUP(vd, vs2, src, vm) = {
  let 'sew = rearranging(vd, vs2, src, vm);
  let parts = parts_of(part_count(), vs2);
  let offset = index_operand(sew, src, 0);
  foreach (i from 0 to last()) if active(vm, i) & i >= unsigned(offset) then
    V(sew, vd, i) = looked_up(sew, parts, get_slice_int(64, i, 0) - offset)
}
mapping clause encoding = VSLIDEUP(vd, vs2, src, vm) <-> 0b001110 @ vm @ vs2 @ opi_xi(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VSLIDEUP(vd, vs2, src, vm) <-> "vslideup.v" ^ unsigned_operands(vd, vs2, src, vm)

union clause instruction = VSLIDEDOWN : (reg, reg, source, masking)
function clause execute VSLIDEDOWN(vd, vs2, src, vm) = {
  let 'sew = single_width(vd, vs2, src, vm);
  let parts = parts_of(part_count(), vs2);
  let offset = smaller_unsigned(index_operand(sew, src, 0), get_slice_int(64, capacity(), 0));
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = looked_up(sew, parts, offset + i)
}
mapping clause encoding = VSLIDEDOWN(vd, vs2, src, vm) <-> 0b001111 @ vm @ vs2 @ opi_xi(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VSLIDEDOWN(vd, vs2, src, vm) <-> "vslidedown.v" ^ unsigned_operands(vd, vs2, src, vm)

union clause instruction = VSLIDE1UP : (reg, reg, source, masking)
function clause execute VSLIDE1UP(vd, vs2, src, vm) = {
  let 'sew = rearranging(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = if i == 0 then operand(sew, src, i) else V(sew, vs2, i - 1)
}
mapping clause encoding = VSLIDE1UP(vd, vs2, Integer(rs1), vm) <-> 0b001110 @ vm @ vs2 @ rs1 @ 0b110 @ vd @ 0b1010111 when has_v
mapping clause assembly = VSLIDE1UP(vd, vs2, src, vm) <-> "vslide1up.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VFSLIDE1UP : (reg, reg, source, masking)
function clause execute VFSLIDE1UP(vd, vs2, src, vm) = {
  need_vector_floats(element_width());
  let 'sew = rearranging(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = if i == 0 then operand(sew, src, i) else V(sew, vs2, i - 1)
}
mapping clause encoding = VFSLIDE1UP(vd, vs2, Float(rs1), vm) <-> 0b001110 @ vm @ vs2 @ rs1 @ 0b101 @ vd @ 0b1010111 when has_v
mapping clause assembly = VFSLIDE1UP(vd, vs2, src, vm) <-> "vfslide1up.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VSLIDE1DOWN : (reg, reg, source, masking)
function clause execute VSLIDE1DOWN(vd, vs2, src, vm) = {
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = if i == last() then operand(sew, src, i) else V(sew, vs2, i + 1)
}
mapping clause encoding = VSLIDE1DOWN(vd, vs2, Integer(rs1), vm)
  <-> 0b001111 @ vm @ vs2 @ rs1 @ 0b110 @ vd @ 0b1010111 when has_v
mapping clause assembly = VSLIDE1DOWN(vd, vs2, src, vm) <-> "vslide1down.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VFSLIDE1DOWN : (reg, reg, source, masking)
function clause execute VFSLIDE1DOWN(vd, vs2, src, vm) = {
  need_vector_floats(element_width());
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = if i == last() then operand(sew, src, i) else V(sew, vs2, i + 1)
}
mapping clause encoding = VFSLIDE1DOWN(vd, vs2, Float(rs1), vm)
  <-> 0b001111 @ vm @ vs2 @ rs1 @ 0b101 @ vd @ 0b1010111 when has_v
mapping clause assembly = VFSLIDE1DOWN(vd, vs2, src, vm) <-> "vfslide1down.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VRGATHER : (reg, reg, source, masking)
function clause execute VRGATHER(vd, vs2, src, vm) = {
  let 'sew = rearranging(vd, vs2, src, vm);
  let parts = parts_of(part_count(), vs2);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = looked_up(sew, parts, index_operand(sew, src, i))
}
mapping clause encoding = VRGATHER(vd, vs2, src, vm) <-> 0b001100 @ vm @ vs2 @ opi_vxi(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VRGATHER(vd, vs2, src, vm) <-> "vrgather.v" ^ unsigned_operands(vd, vs2, src, vm)

union clause instruction = VRGATHEREI16 : (reg, reg, reg, masking)
function clause execute VRGATHEREI16(vd, vs2, vs1, vm) = {
  need_whole_run();
  check_group(vs1, 16);
  check_beside_mask(vs1, 16, vm);
  check_sources(vs2, element_width(), vs1, 16);
  check_apart(vd, element_width(), vs1, 16);
  let 'sew = rearranging(vd, vs2, no_source, vm);
  let parts = parts_of(part_count(), vs2);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = looked_up(sew, parts, sail_zero_extend(V(16, vs1, i), 64))
}
mapping clause encoding = VRGATHEREI16(vd, vs2, vs1, vm)
  <-> 0b001110 @ vm @ vs2 @ vs1 @ 0b000 @ vd @ 0b1010111 when has_v
mapping clause assembly = VRGATHEREI16(vd, vs2, vs1, vm) <-> "vrgatherei16.vv" ^ binary(vd, vs2, vs1, vm)

// Packs the elements that vs1 chooses at the start of vd. The tail begins after them.
union clause instruction = VCOMPRESS : (reg, reg, reg)
function clause execute VCOMPRESS(vd, vs2, vs1) = {
  need_whole_run();
  check_apart(vd, element_width(), vs1, 1);
  check_sources(vs2, element_width(), vs1, 1);
  let 'sew = rearranging(vd, vs2, no_source, unmasked);
  var parts = parts_of(part_count(), vd);
  var count : bits(64) = zeros();
  foreach (i from 0 to last()) {
    let at = position(sew, count);
    let part = unsigned(at[15..6]);
    let place = sail_zero_extend(sail_sign_extend(V(1, vs1, i), sew), 64) << at[5..0];
    parts[part] = blend(parts[part], sail_zero_extend(V(sew, vs2, i), 64) << at[5..0], place);
    count = count + sail_zero_extend(V(1, vs1, i), 64)
  };
  foreach (part from 0 to (part_count() - 1)) V(64, vd, part) = parts[part];
  mark_agnostic(sew, vd, registers_for(sew), unmasked, 0, unsigned(count), false)
}
mapping clause encoding = VCOMPRESS(vd, vs2, vs1) <-> 0b010111_1 @ vs2 @ vs1 @ 0b010 @ vd @ 0b1010111 when has_v
mapping clause assembly = VCOMPRESS(vd, vs2, vs1) <-> "vcompress.vm" ^ binary(vd, vs2, vs1, 0b1)

// Whole registers, whatever vl is.
union clause instruction = VMVR : (reg, reg, bits(3))
function clause execute VMVR(vd, vs2, less_one) = {
  need_whole_run();
  if ((vd | vs2)[2..0] & less_one) != 0b000 then illegal("a group must start at a multiple of its size");
  mstatus[VS] = 0b11;
  foreach (part from 0 to ((unsigned(less_one) + 1) * tdiv_int(vlen, 64) - 1)) V(64, vd, part) = V(64, vs2, part)
}
mapping clause encoding = VMVR(vd, vs2, less_one)
  <-> 0b100111_1 @ vs2 @ 0b00 @ less_one @ 0b011 @ vd @ 0b1010111 when has_v & is_count(less_one)
mapping clause assembly = VMVR(vd, vs2, less_one) <-> "vmv" ^ count_name(less_one) ^ "r.v" ^ unary(vd, vs2, 0b1)
