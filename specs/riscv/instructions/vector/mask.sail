// Instructions on masks, whose elements are single bits in one register.

function to_mask(vd : reg, vm : masking) -> unit = {
  let _ = elementwise(vd, 1, vd, 1, no_source, vm);
  ()
}

function mask_from_mask(vd : reg, vs2 : reg, vm : masking) -> unit = {
  if vd == vs2 then illegal("the destination overlaps a source");
  check_mask_survives(vd, vm);
  to_mask(vd, vm)
}

union clause instruction = VMAND : (reg, reg, reg)
function clause execute VMAND(vd, vs2, vs1) = {
  to_mask(vd, unmasked);
  foreach (i from 0 to last()) V(1, vd, i) = V(1, vs2, i) & V(1, vs1, i)
}
mapping clause encoding = VMAND(vd, vs2, vs1) <-> 0b011001_1 @ vs2 @ vs1 @ 0b010 @ vd @ 0b1010111 when has_v
mapping clause assembly = VMAND(vd, vs2, vs1) <-> "vmand.mm" ^ binary(vd, vs2, vs1, 0b1)

union clause instruction = VMNAND : (reg, reg, reg)
function clause execute VMNAND(vd, vs2, vs1) = {
  to_mask(vd, unmasked);
  foreach (i from 0 to last()) V(1, vd, i) = ~(V(1, vs2, i) & V(1, vs1, i))
}
mapping clause encoding = VMNAND(vd, vs2, vs1) <-> 0b011101_1 @ vs2 @ vs1 @ 0b010 @ vd @ 0b1010111 when has_v
mapping clause assembly = VMNAND(vd, vs2, vs1) <-> "vmnand.mm" ^ binary(vd, vs2, vs1, 0b1)

union clause instruction = VMANDN : (reg, reg, reg)
function clause execute VMANDN(vd, vs2, vs1) = {
  to_mask(vd, unmasked);
  foreach (i from 0 to last()) V(1, vd, i) = V(1, vs2, i) & ~(V(1, vs1, i))
}
mapping clause encoding = VMANDN(vd, vs2, vs1) <-> 0b011000_1 @ vs2 @ vs1 @ 0b010 @ vd @ 0b1010111 when has_v
mapping clause assembly = VMANDN(vd, vs2, vs1) <-> "vmandn.mm" ^ binary(vd, vs2, vs1, 0b1)

union clause instruction = VMOR : (reg, reg, reg)
function clause execute VMOR(vd, vs2, vs1) = {
  to_mask(vd, unmasked);
  foreach (i from 0 to last()) V(1, vd, i) = V(1, vs2, i) | V(1, vs1, i)
}
mapping clause encoding = VMOR(vd, vs2, vs1) <-> 0b011010_1 @ vs2 @ vs1 @ 0b010 @ vd @ 0b1010111 when has_v
mapping clause assembly = VMOR(vd, vs2, vs1) <-> "vmor.mm" ^ binary(vd, vs2, vs1, 0b1)

union clause instruction = VMNOR : (reg, reg, reg)
function clause execute VMNOR(vd, vs2, vs1) = {
  to_mask(vd, unmasked);
  foreach (i from 0 to last()) V(1, vd, i) = ~(V(1, vs2, i) | V(1, vs1, i))
}
mapping clause encoding = VMNOR(vd, vs2, vs1) <-> 0b011110_1 @ vs2 @ vs1 @ 0b010 @ vd @ 0b1010111 when has_v
mapping clause assembly = VMNOR(vd, vs2, vs1) <-> "vmnor.mm" ^ binary(vd, vs2, vs1, 0b1)

union clause instruction = VMORN : (reg, reg, reg)
function clause execute VMORN(vd, vs2, vs1) = {
  to_mask(vd, unmasked);
  foreach (i from 0 to last()) V(1, vd, i) = V(1, vs2, i) | ~(V(1, vs1, i))
}
mapping clause encoding = VMORN(vd, vs2, vs1) <-> 0b011100_1 @ vs2 @ vs1 @ 0b010 @ vd @ 0b1010111 when has_v
mapping clause assembly = VMORN(vd, vs2, vs1) <-> "vmorn.mm" ^ binary(vd, vs2, vs1, 0b1)

union clause instruction = VMXOR : (reg, reg, reg)
function clause execute VMXOR(vd, vs2, vs1) = {
  to_mask(vd, unmasked);
  foreach (i from 0 to last()) V(1, vd, i) = V(1, vs2, i) ^ V(1, vs1, i)
}
mapping clause encoding = VMXOR(vd, vs2, vs1) <-> 0b011011_1 @ vs2 @ vs1 @ 0b010 @ vd @ 0b1010111 when has_v
mapping clause assembly = VMXOR(vd, vs2, vs1) <-> "vmxor.mm" ^ binary(vd, vs2, vs1, 0b1)

union clause instruction = VMXNOR : (reg, reg, reg)
function clause execute VMXNOR(vd, vs2, vs1) = {
  to_mask(vd, unmasked);
  foreach (i from 0 to last()) V(1, vd, i) = ~(V(1, vs2, i) ^ V(1, vs1, i))
}
mapping clause encoding = VMXNOR(vd, vs2, vs1) <-> 0b011111_1 @ vs2 @ vs1 @ 0b010 @ vd @ 0b1010111 when has_v
mapping clause assembly = VMXNOR(vd, vs2, vs1) <-> "vmxnor.mm" ^ binary(vd, vs2, vs1, 0b1)

// Those of the bits from 64 times `part` that are set, active and not in the tail.
function chosen_bits(vs2 : reg, vm : masking, part : int) -> bits(64) = {
  let body = ~(sail_ones(64) << min_int(64, unsigned(vl) - 64 * part));
  V(64, vs2, part) & body & (if vm == unmasked then body else V(64, v0, part))
}

function last_part() -> int = tdiv_int(unsigned(vl) + 63, 64) - 1

union clause instruction = VCPOP_M : (reg, reg, masking)
function clause execute VCPOP_M(rd, vs2, vm) = {
  need_whole_run();
  var count : xbits = zeros();
  foreach (part from 0 to last_part()) count = count + population(chosen_bits(vs2, vm, part));
  X(rd) = count
}
mapping clause encoding = VCPOP_M(rd, vs2, vm) <-> 0b010000 @ vm @ vs2 @ 0b10000_010 @ rd @ 0b1010111 when has_v
mapping clause assembly = VCPOP_M(rd, vs2, vm) <-> "vcpop.m" ^ spc() ^ x_reg(rd) ^ sep() ^ v_reg(vs2) ^ mask_suffix(vm)

union clause instruction = VFIRST : (reg, reg, masking)
function clause execute VFIRST(rd, vs2, vm) = {
  need_whole_run();
  var found = wrap(-1);
  foreach (part from last_part() downto 0) {
    let chosen = chosen_bits(vs2, vm, part);
    if chosen != zeros() then found = wrap(64 * part + count_trailing_zeros(chosen))
  };
  X(rd) = found
}
mapping clause encoding = VFIRST(rd, vs2, vm) <-> 0b010000 @ vm @ vs2 @ 0b10001_010 @ rd @ 0b1010111 when has_v
mapping clause assembly = VFIRST(rd, vs2, vm) <-> "vfirst.m" ^ spc() ^ x_reg(rd) ^ sep() ^ v_reg(vs2) ^ mask_suffix(vm)

// Sets the bits before the first that is set.
union clause instruction = VMSBF : (reg, reg, masking)
function clause execute VMSBF(vd, vs2, vm) = {
  mask_from_mask(vd, vs2, vm);
  var seen : bits(1) = 0b0;
  foreach (i from 0 to last()) if active(vm, i) then {
    V(1, vd, i) = ~(seen | V(1, vs2, i));
    seen = seen | V(1, vs2, i)
  }
}
mapping clause encoding = VMSBF(vd, vs2, vm) <-> 0b010100 @ vm @ vs2 @ 0b00001_010 @ vd @ 0b1010111 when has_v
mapping clause assembly = VMSBF(vd, vs2, vm) <-> "vmsbf.m" ^ unary(vd, vs2, vm)

// The same, including the first.
union clause instruction = VMSIF : (reg, reg, masking)
function clause execute VMSIF(vd, vs2, vm) = {
  mask_from_mask(vd, vs2, vm);
  var seen : bits(1) = 0b0;
  foreach (i from 0 to last()) if active(vm, i) then {
    V(1, vd, i) = ~(seen);
    seen = seen | V(1, vs2, i)
  }
}
mapping clause encoding = VMSIF(vd, vs2, vm) <-> 0b010100 @ vm @ vs2 @ 0b00011_010 @ vd @ 0b1010111 when has_v
mapping clause assembly = VMSIF(vd, vs2, vm) <-> "vmsif.m" ^ unary(vd, vs2, vm)

// Sets only the first.
union clause instruction = VMSOF : (reg, reg, masking)
function clause execute VMSOF(vd, vs2, vm) = {
  mask_from_mask(vd, vs2, vm);
  var seen : bits(1) = 0b0;
  foreach (i from 0 to last()) if active(vm, i) then {
    V(1, vd, i) = ~(seen) & V(1, vs2, i);
    seen = seen | V(1, vs2, i)
  }
}
mapping clause encoding = VMSOF(vd, vs2, vm) <-> 0b010100 @ vm @ vs2 @ 0b00010_010 @ vd @ 0b1010111 when has_v
mapping clause assembly = VMSOF(vd, vs2, vm) <-> "vmsof.m" ^ unary(vd, vs2, vm)

// Each element counts the set bits before its own.
union clause instruction = VIOTA : (reg, reg, masking)
function clause execute VIOTA(vd, vs2, vm) = {
  need_whole_run();
  check_apart(vd, element_width(), vs2, 1);
  let 'sew = single_width(vd, vd, no_source, vm);
  var count = sail_zeros(sew);
  foreach (i from 0 to last()) if active(vm, i) then {
    V(sew, vd, i) = count;
    count = count + sail_zero_extend(V(1, vs2, i), sew)
  }
}
mapping clause encoding = VIOTA(vd, vs2, vm) <-> 0b010100 @ vm @ vs2 @ 0b10000_010 @ vd @ 0b1010111 when has_v
mapping clause assembly = VIOTA(vd, vs2, vm) <-> "viota.m" ^ unary(vd, vs2, vm)

union clause instruction = VID : (reg, masking)
function clause execute VID(vd, vm) = {
  let 'sew = single_width(vd, vd, no_source, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = get_slice_int(sew, i, 0)
}
mapping clause encoding = VID(vd, vm) <-> 0b010100 @ vm @ 0b00000_10001_010 @ vd @ 0b1010111 when has_v
mapping clause assembly = VID(vd, vm) <-> "vid.v" ^ spc() ^ v_reg(vd) ^ mask_suffix(vm)
