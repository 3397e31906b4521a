// Fixed-point arithmetic, which rounds as vxrm says and saturates instead of wrapping.

// What to add to `value >> shift` to round it.
val increment : forall 'n 'm, 'n > 0. (bits('n), bits('m)) -> bits('n)
function increment(value, shift) = {
  let nothing = sail_zeros('n);
  let lost = value & ~(sail_ones('n) << shift);
  let half = (sail_zero_extend(0b1, 'n) << shift) >> 1;
  let is_odd = (value >> shift)[0];
  let reaches_half = bit_if((lost & half) != nothing);
  let up : bits(1) = match vxrm {
    0b00 => reaches_half,                                    // to nearest, and a tie up
    0b01 => reaches_half & (bit_if(lost != half) | is_odd),  // to nearest, and a tie to even
    0b10 => 0b0,                                             // down
    _ => bit_if(lost != nothing) & ~(is_odd),                // to odd
  };
  sail_zero_extend(up, 'n)
}

val scaled : forall 'n 'm, 'n > 0. (bits('n), bits('m)) -> bits('n)
function scaled(value, shift) = (value >>_s shift) + increment(value, shift)
val scaled_unsigned : forall 'n 'm, 'n > 0. (bits('n), bits('m)) -> bits('n)
function scaled_unsigned(value, shift) = (value >> shift) + increment(value, shift)

val saturating : forall 'n. (bool, bits('n), bits('n)) -> bits('n)
function saturating(overflows, limit, value) = {
  vxsat = vxsat | bit_if(overflows);
  if overflows then limit else value
}

val clipped : forall 'm 'n, 0 < 'm <= 'n. (int('m), bits('n)) -> bits('m)
function clipped(width, value) =
  saturating(~(fits_signed_bits(width, value)), signed_limit(width, sign_of(value)), truncate(value, width))
val clipped_unsigned : forall 'm 'n, 0 < 'm <= 'n. (int('m), bits('n)) -> bits('m)
function clipped_unsigned(width, value) =
  saturating(~(fits_unsigned_bits(width, value)), sail_ones(width), truncate(value, width))

union clause instruction = VSADDU : (reg, reg, source, masking)
function clause execute VSADDU(vd, vs2, src, vm) = {
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then {
    let a = V(sew, vs2, i);
    let sum = a + operand(sew, src, i);
    V(sew, vd, i) = saturating(sum <_u a, sail_ones(sew), sum)
  }
}
mapping clause encoding = VSADDU(vd, vs2, src, vm) <-> 0b100000 @ vm @ vs2 @ opi_vxi(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VSADDU(vd, vs2, src, vm) <-> "vsaddu.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VSSUBU : (reg, reg, source, masking)
function clause execute VSSUBU(vd, vs2, src, vm) = {
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then {
    let a = V(sew, vs2, i);
    let b = operand(sew, src, i);
    V(sew, vd, i) = saturating(a <_u b, sail_zeros(sew), a - b)
  }
}
mapping clause encoding = VSSUBU(vd, vs2, src, vm) <-> 0b100010 @ vm @ vs2 @ opi_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VSSUBU(vd, vs2, src, vm) <-> "vssubu.v" ^ operands(vd, vs2, src, vm)

// A sum overflows when its sign is that of neither operand.
union clause instruction = VSADD : (reg, reg, source, masking)
function clause execute VSADD(vd, vs2, src, vm) = {
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then {
    let a = V(sew, vs2, i);
    let b = operand(sew, src, i);
    let overflows = sign_of((a ^ (a + b)) & ~(a ^ b)) == 0b1;
    V(sew, vd, i) = saturating(overflows, signed_limit(sew, sign_of(a)), a + b)
  }
}
mapping clause encoding = VSADD(vd, vs2, src, vm) <-> 0b100001 @ vm @ vs2 @ opi_vxi(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VSADD(vd, vs2, src, vm) <-> "vsadd.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VSSUB : (reg, reg, source, masking)
function clause execute VSSUB(vd, vs2, src, vm) = {
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then {
    let a = V(sew, vs2, i);
    let b = operand(sew, src, i);
    let overflows = sign_of((a ^ (a - b)) & (a ^ b)) == 0b1;
    V(sew, vd, i) = saturating(overflows, signed_limit(sew, sign_of(a)), a - b)
  }
}
mapping clause encoding = VSSUB(vd, vs2, src, vm) <-> 0b100011 @ vm @ vs2 @ opi_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VSSUB(vd, vs2, src, vm) <-> "vssub.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VAADDU : (reg, reg, source, masking)
function clause execute VAADDU(vd, vs2, src, vm) = {
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = truncate(scaled(doubled_unsigned(V(sew, vs2, i)) + doubled_unsigned(operand(sew, src, i)), 0b1), sew)
}
mapping clause encoding = VAADDU(vd, vs2, src, vm) <-> 0b001000 @ vm @ vs2 @ opm_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VAADDU(vd, vs2, src, vm) <-> "vaaddu.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VAADD : (reg, reg, source, masking)
function clause execute VAADD(vd, vs2, src, vm) = {
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = truncate(scaled(doubled(V(sew, vs2, i)) + doubled(operand(sew, src, i)), 0b1), sew)
}
mapping clause encoding = VAADD(vd, vs2, src, vm) <-> 0b001001 @ vm @ vs2 @ opm_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VAADD(vd, vs2, src, vm) <-> "vaadd.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VASUBU : (reg, reg, source, masking)
function clause execute VASUBU(vd, vs2, src, vm) = {
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = truncate(scaled(doubled_unsigned(V(sew, vs2, i)) - doubled_unsigned(operand(sew, src, i)), 0b1), sew)
}
mapping clause encoding = VASUBU(vd, vs2, src, vm) <-> 0b001010 @ vm @ vs2 @ opm_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VASUBU(vd, vs2, src, vm) <-> "vasubu.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VASUB : (reg, reg, source, masking)
function clause execute VASUB(vd, vs2, src, vm) = {
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = truncate(scaled(doubled(V(sew, vs2, i)) - doubled(operand(sew, src, i)), 0b1), sew)
}
mapping clause encoding = VASUB(vd, vs2, src, vm) <-> 0b001011 @ vm @ vs2 @ opm_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VASUB(vd, vs2, src, vm) <-> "vasub.v" ^ operands(vd, vs2, src, vm)

// The operands are fractions from -1 to just under 1, so only -1 times -1 saturates.
union clause instruction = VSMUL : (reg, reg, source, masking)
function clause execute VSMUL(vd, vs2, src, vm) = {
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then {
    let product = times(doubled(V(sew, vs2, i)), doubled(operand(sew, src, i)));
    V(sew, vd, i) = clipped(sew, scaled(product, get_slice_int(6, sew - 1, 0)))
  }
}
mapping clause encoding = VSMUL(vd, vs2, src, vm) <-> 0b100111 @ vm @ vs2 @ opi_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VSMUL(vd, vs2, src, vm) <-> "vsmul.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VSSRL : (reg, reg, source, masking)
function clause execute VSSRL(vd, vs2, src, vm) = {
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = scaled_unsigned(V(sew, vs2, i), shift_operand(sew, src, i, sew))
}
mapping clause encoding = VSSRL(vd, vs2, src, vm) <-> 0b101010 @ vm @ vs2 @ opi_vxi(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VSSRL(vd, vs2, src, vm) <-> "vssrl.v" ^ unsigned_operands(vd, vs2, src, vm)

union clause instruction = VSSRA : (reg, reg, source, masking)
function clause execute VSSRA(vd, vs2, src, vm) = {
  let 'sew = single_width(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = scaled(V(sew, vs2, i), shift_operand(sew, src, i, sew))
}
mapping clause encoding = VSSRA(vd, vs2, src, vm) <-> 0b101011 @ vm @ vs2 @ opi_vxi(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VSSRA(vd, vs2, src, vm) <-> "vssra.v" ^ unsigned_operands(vd, vs2, src, vm)

union clause instruction = VNCLIPU : (reg, reg, source, masking)
function clause execute VNCLIPU(vd, vs2, src, vm) = {
  let 'sew = narrowing(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = clipped_unsigned(sew, scaled_unsigned(V(2 * sew, vs2, i), shift_operand(sew, src, i, 2 * sew)))
}
mapping clause encoding = VNCLIPU(vd, vs2, src, vm) <-> 0b101110 @ vm @ vs2 @ opi_vxi(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VNCLIPU(vd, vs2, src, vm) <-> "vnclipu.w" ^ unsigned_operands(vd, vs2, src, vm)

union clause instruction = VNCLIP : (reg, reg, source, masking)
function clause execute VNCLIP(vd, vs2, src, vm) = {
  let 'sew = narrowing(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = clipped(sew, scaled(V(2 * sew, vs2, i), shift_operand(sew, src, i, 2 * sew)))
}
mapping clause encoding = VNCLIP(vd, vs2, src, vm) <-> 0b101111 @ vm @ vs2 @ opi_vxi(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VNCLIP(vd, vs2, src, vm) <-> "vnclip.w" ^ unsigned_operands(vd, vs2, src, vm)
