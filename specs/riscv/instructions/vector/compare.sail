// Integer instructions whose result is a mask: one bit for each element.

function carries_in(vm : masking, i : int) -> bool = vm != unmasked & V(1, v0, i) == 0b1

union clause instruction = VMSEQ : (reg, reg, source, masking)
function clause execute VMSEQ(vd, vs2, src, vm) = {
  let 'sew = comparing(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(1, vd, i) = bit_if(V(sew, vs2, i) == operand(sew, src, i))
}
mapping clause encoding = VMSEQ(vd, vs2, src, vm) <-> 0b011000 @ vm @ vs2 @ opi_vxi(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VMSEQ(vd, vs2, src, vm) <-> "vmseq.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VMSNE : (reg, reg, source, masking)
function clause execute VMSNE(vd, vs2, src, vm) = {
  let 'sew = comparing(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(1, vd, i) = bit_if(V(sew, vs2, i) != operand(sew, src, i))
}
mapping clause encoding = VMSNE(vd, vs2, src, vm) <-> 0b011001 @ vm @ vs2 @ opi_vxi(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VMSNE(vd, vs2, src, vm) <-> "vmsne.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VMSLTU : (reg, reg, source, masking)
function clause execute VMSLTU(vd, vs2, src, vm) = {
  let 'sew = comparing(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(1, vd, i) = bit_if(V(sew, vs2, i) <_u operand(sew, src, i))
}
mapping clause encoding = VMSLTU(vd, vs2, src, vm) <-> 0b011010 @ vm @ vs2 @ opi_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VMSLTU(vd, vs2, src, vm) <-> "vmsltu.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VMSLT : (reg, reg, source, masking)
function clause execute VMSLT(vd, vs2, src, vm) = {
  let 'sew = comparing(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(1, vd, i) = bit_if(V(sew, vs2, i) <_s operand(sew, src, i))
}
mapping clause encoding = VMSLT(vd, vs2, src, vm) <-> 0b011011 @ vm @ vs2 @ opi_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VMSLT(vd, vs2, src, vm) <-> "vmslt.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VMSLEU : (reg, reg, source, masking)
function clause execute VMSLEU(vd, vs2, src, vm) = {
  let 'sew = comparing(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(1, vd, i) = bit_if(operand(sew, src, i) >=_u V(sew, vs2, i))
}
mapping clause encoding = VMSLEU(vd, vs2, src, vm) <-> 0b011100 @ vm @ vs2 @ opi_vxi(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VMSLEU(vd, vs2, src, vm) <-> "vmsleu.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VMSLE : (reg, reg, source, masking)
function clause execute VMSLE(vd, vs2, src, vm) = {
  let 'sew = comparing(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(1, vd, i) = bit_if(operand(sew, src, i) >=_s V(sew, vs2, i))
}
mapping clause encoding = VMSLE(vd, vs2, src, vm) <-> 0b011101 @ vm @ vs2 @ opi_vxi(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VMSLE(vd, vs2, src, vm) <-> "vmsle.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VMSGTU : (reg, reg, source, masking)
function clause execute VMSGTU(vd, vs2, src, vm) = {
  let 'sew = comparing(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(1, vd, i) = bit_if(operand(sew, src, i) <_u V(sew, vs2, i))
}
mapping clause encoding = VMSGTU(vd, vs2, src, vm) <-> 0b011110 @ vm @ vs2 @ opi_xi(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VMSGTU(vd, vs2, src, vm) <-> "vmsgtu.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VMSGT : (reg, reg, source, masking)
function clause execute VMSGT(vd, vs2, src, vm) = {
  let 'sew = comparing(vd, vs2, src, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(1, vd, i) = bit_if(operand(sew, src, i) <_s V(sew, vs2, i))
}
mapping clause encoding = VMSGT(vd, vs2, src, vm) <-> 0b011111 @ vm @ vs2 @ opi_xi(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VMSGT(vd, vs2, src, vm) <-> "vmsgt.v" ^ operands(vd, vs2, src, vm)

union clause instruction = VMADC : (reg, reg, source, masking)
function clause execute VMADC(vd, vs2, src, vm) = {
  check_beside_v0(vs2, src, vm);
  let 'sew = comparing(vd, vs2, src, unmasked);
  foreach (i from 0 to last()) {
    let a = V(sew, vs2, i);
    let b = operand(sew, src, i);
    V(1, vd, i) = bit_if(if carries_in(vm, i) then a >=_u ~(b) else ~(b) <_u a)
  }
}
mapping clause encoding = VMADC(vd, vs2, src, vm) <-> 0b010001 @ vm @ vs2 @ opi_vxi(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VMADC(vd, vs2, src, vm) <-> "vmadc.v" ^ carry_operands(vd, vs2, src, vm)

union clause instruction = VMSBC : (reg, reg, source, masking)
function clause execute VMSBC(vd, vs2, src, vm) = {
  check_beside_v0(vs2, src, vm);
  let 'sew = comparing(vd, vs2, src, unmasked);
  foreach (i from 0 to last()) {
    let a = V(sew, vs2, i);
    let b = operand(sew, src, i);
    V(1, vd, i) = bit_if(if carries_in(vm, i) then b >=_u a else a <_u b)
  }
}
mapping clause encoding = VMSBC(vd, vs2, src, vm) <-> 0b010011 @ vm @ vs2 @ opi_vx(src) @ vd @ 0b1010111 when has_v
mapping clause assembly = VMSBC(vd, vs2, src, vm) <-> "vmsbc.v" ^ carry_operands(vd, vs2, src, vm)
