// Reductions. Element 0 of vd becomes element 0 of vs1 combined with every active element of vs2.

union clause instruction = VREDSUM : (reg, reg, reg, masking)
function clause execute VREDSUM(vd, vs2, vs1, vm) = {
  let 'sew = reducing(vd, element_width(), vs2, vs1, vm);
  var total = V(sew, vs1, 0);
  foreach (i from 0 to last()) if active(vm, i) then total = total + V(sew, vs2, i);
  if vl != zeros() then V(sew, vd, 0) = total
}
mapping clause encoding = VREDSUM(vd, vs2, vs1, vm) <-> 0b000000 @ vm @ vs2 @ vs1 @ 0b010 @ vd @ 0b1010111 when has_v
mapping clause assembly = VREDSUM(vd, vs2, vs1, vm) <-> "vredsum.vs" ^ binary(vd, vs2, vs1, vm)

union clause instruction = VREDAND : (reg, reg, reg, masking)
function clause execute VREDAND(vd, vs2, vs1, vm) = {
  let 'sew = reducing(vd, element_width(), vs2, vs1, vm);
  var total = V(sew, vs1, 0);
  foreach (i from 0 to last()) if active(vm, i) then total = total & V(sew, vs2, i);
  if vl != zeros() then V(sew, vd, 0) = total
}
mapping clause encoding = VREDAND(vd, vs2, vs1, vm) <-> 0b000001 @ vm @ vs2 @ vs1 @ 0b010 @ vd @ 0b1010111 when has_v
mapping clause assembly = VREDAND(vd, vs2, vs1, vm) <-> "vredand.vs" ^ binary(vd, vs2, vs1, vm)

union clause instruction = VREDOR : (reg, reg, reg, masking)
function clause execute VREDOR(vd, vs2, vs1, vm) = {
  let 'sew = reducing(vd, element_width(), vs2, vs1, vm);
  var total = V(sew, vs1, 0);
  foreach (i from 0 to last()) if active(vm, i) then total = total | V(sew, vs2, i);
  if vl != zeros() then V(sew, vd, 0) = total
}
mapping clause encoding = VREDOR(vd, vs2, vs1, vm) <-> 0b000010 @ vm @ vs2 @ vs1 @ 0b010 @ vd @ 0b1010111 when has_v
mapping clause assembly = VREDOR(vd, vs2, vs1, vm) <-> "vredor.vs" ^ binary(vd, vs2, vs1, vm)

union clause instruction = VREDXOR : (reg, reg, reg, masking)
function clause execute VREDXOR(vd, vs2, vs1, vm) = {
  let 'sew = reducing(vd, element_width(), vs2, vs1, vm);
  var total = V(sew, vs1, 0);
  foreach (i from 0 to last()) if active(vm, i) then total = total ^ V(sew, vs2, i);
  if vl != zeros() then V(sew, vd, 0) = total
}
mapping clause encoding = VREDXOR(vd, vs2, vs1, vm) <-> 0b000011 @ vm @ vs2 @ vs1 @ 0b010 @ vd @ 0b1010111 when has_v
mapping clause assembly = VREDXOR(vd, vs2, vs1, vm) <-> "vredxor.vs" ^ binary(vd, vs2, vs1, vm)

union clause instruction = VREDMINU : (reg, reg, reg, masking)
function clause execute VREDMINU(vd, vs2, vs1, vm) = {
  let 'sew = reducing(vd, element_width(), vs2, vs1, vm);
  var total = V(sew, vs1, 0);
  foreach (i from 0 to last()) if active(vm, i) then total = smaller_unsigned(total, V(sew, vs2, i));
  if vl != zeros() then V(sew, vd, 0) = total
}
mapping clause encoding = VREDMINU(vd, vs2, vs1, vm) <-> 0b000100 @ vm @ vs2 @ vs1 @ 0b010 @ vd @ 0b1010111 when has_v
mapping clause assembly = VREDMINU(vd, vs2, vs1, vm) <-> "vredminu.vs" ^ binary(vd, vs2, vs1, vm)

union clause instruction = VREDMIN : (reg, reg, reg, masking)
function clause execute VREDMIN(vd, vs2, vs1, vm) = {
  let 'sew = reducing(vd, element_width(), vs2, vs1, vm);
  var total = V(sew, vs1, 0);
  foreach (i from 0 to last()) if active(vm, i) then total = smaller(total, V(sew, vs2, i));
  if vl != zeros() then V(sew, vd, 0) = total
}
mapping clause encoding = VREDMIN(vd, vs2, vs1, vm) <-> 0b000101 @ vm @ vs2 @ vs1 @ 0b010 @ vd @ 0b1010111 when has_v
mapping clause assembly = VREDMIN(vd, vs2, vs1, vm) <-> "vredmin.vs" ^ binary(vd, vs2, vs1, vm)

union clause instruction = VREDMAXU : (reg, reg, reg, masking)
function clause execute VREDMAXU(vd, vs2, vs1, vm) = {
  let 'sew = reducing(vd, element_width(), vs2, vs1, vm);
  var total = V(sew, vs1, 0);
  foreach (i from 0 to last()) if active(vm, i) then total = larger_unsigned(total, V(sew, vs2, i));
  if vl != zeros() then V(sew, vd, 0) = total
}
mapping clause encoding = VREDMAXU(vd, vs2, vs1, vm) <-> 0b000110 @ vm @ vs2 @ vs1 @ 0b010 @ vd @ 0b1010111 when has_v
mapping clause assembly = VREDMAXU(vd, vs2, vs1, vm) <-> "vredmaxu.vs" ^ binary(vd, vs2, vs1, vm)

union clause instruction = VREDMAX : (reg, reg, reg, masking)
function clause execute VREDMAX(vd, vs2, vs1, vm) = {
  let 'sew = reducing(vd, element_width(), vs2, vs1, vm);
  var total = V(sew, vs1, 0);
  foreach (i from 0 to last()) if active(vm, i) then total = larger(total, V(sew, vs2, i));
  if vl != zeros() then V(sew, vd, 0) = total
}
mapping clause encoding = VREDMAX(vd, vs2, vs1, vm) <-> 0b000111 @ vm @ vs2 @ vs1 @ 0b010 @ vd @ 0b1010111 when has_v
mapping clause assembly = VREDMAX(vd, vs2, vs1, vm) <-> "vredmax.vs" ^ binary(vd, vs2, vs1, vm)

union clause instruction = VWREDSUMU : (reg, reg, reg, masking)
function clause execute VWREDSUMU(vd, vs2, vs1, vm) = {
  let 'sew = reducing(vd, 2 * element_width(), vs2, vs1, vm);
  var total = V(2 * sew, vs1, 0);
  foreach (i from 0 to last()) if active(vm, i) then total = total + doubled_unsigned(V(sew, vs2, i));
  if vl != zeros() then V(2 * sew, vd, 0) = total
}
mapping clause encoding = VWREDSUMU(vd, vs2, vs1, vm) <-> 0b110000 @ vm @ vs2 @ vs1 @ 0b000 @ vd @ 0b1010111 when has_v
mapping clause assembly = VWREDSUMU(vd, vs2, vs1, vm) <-> "vwredsumu.vs" ^ binary(vd, vs2, vs1, vm)

union clause instruction = VWREDSUM : (reg, reg, reg, masking)
function clause execute VWREDSUM(vd, vs2, vs1, vm) = {
  let 'sew = reducing(vd, 2 * element_width(), vs2, vs1, vm);
  var total = V(2 * sew, vs1, 0);
  foreach (i from 0 to last()) if active(vm, i) then total = total + doubled(V(sew, vs2, i));
  if vl != zeros() then V(2 * sew, vd, 0) = total
}
mapping clause encoding = VWREDSUM(vd, vs2, vs1, vm) <-> 0b110001 @ vm @ vs2 @ vs1 @ 0b000 @ vd @ 0b1010111 when has_v
mapping clause assembly = VWREDSUM(vd, vs2, vs1, vm) <-> "vwredsum.vs" ^ binary(vd, vs2, vs1, vm)

union clause instruction = VFREDOSUM : (reg, reg, reg, masking)
function clause execute VFREDOSUM(vd, vs2, vs1, vm) = {
  need_vector_floats(element_width());
  let 'sew = reducing(vd, element_width(), vs2, vs1, vm);
  var total = V(sew, vs1, 0);
  foreach (i from 0 to last()) if active(vm, i) then total = float_add(frm, total, V(sew, vs2, i));
  if vl != zeros() then V(sew, vd, 0) = total
}
mapping clause encoding = VFREDOSUM(vd, vs2, vs1, vm) <-> 0b000011 @ vm @ vs2 @ vs1 @ 0b001 @ vd @ 0b1010111 when has_v
mapping clause assembly = VFREDOSUM(vd, vs2, vs1, vm) <-> "vfredosum.vs" ^ binary(vd, vs2, vs1, vm)

// A hart may add these in any order. This one goes from the first to the last.
union clause instruction = VFREDUSUM : (reg, reg, reg, masking)
function clause execute VFREDUSUM(vd, vs2, vs1, vm) = {
  need_vector_floats(element_width());
  let 'sew = reducing(vd, element_width(), vs2, vs1, vm);
  var total = V(sew, vs1, 0);
  foreach (i from 0 to last()) if active(vm, i) then total = float_add(frm, total, V(sew, vs2, i));
  if vl != zeros() then V(sew, vd, 0) = total
}
mapping clause encoding = VFREDUSUM(vd, vs2, vs1, vm) <-> 0b000001 @ vm @ vs2 @ vs1 @ 0b001 @ vd @ 0b1010111 when has_v
mapping clause assembly = VFREDUSUM(vd, vs2, vs1, vm) <-> "vfredusum.vs" ^ binary(vd, vs2, vs1, vm)

union clause instruction = VFWREDOSUM : (reg, reg, reg, masking)
function clause execute VFWREDOSUM(vd, vs2, vs1, vm) = {
  need_widening_floats();
  let 'sew = reducing(vd, 2 * element_width(), vs2, vs1, vm);
  var total = V(2 * sew, vs1, 0);
  foreach (i from 0 to last()) if active(vm, i) then total = float_add(frm, total, doubled_float(V(sew, vs2, i)));
  if vl != zeros() then V(2 * sew, vd, 0) = total
}
mapping clause encoding = VFWREDOSUM(vd, vs2, vs1, vm) <-> 0b110011 @ vm @ vs2 @ vs1 @ 0b001 @ vd @ 0b1010111 when has_v
mapping clause assembly = VFWREDOSUM(vd, vs2, vs1, vm) <-> "vfwredosum.vs" ^ binary(vd, vs2, vs1, vm)

union clause instruction = VFWREDUSUM : (reg, reg, reg, masking)
function clause execute VFWREDUSUM(vd, vs2, vs1, vm) = {
  need_widening_floats();
  let 'sew = reducing(vd, 2 * element_width(), vs2, vs1, vm);
  var total = V(2 * sew, vs1, 0);
  foreach (i from 0 to last()) if active(vm, i) then total = float_add(frm, total, doubled_float(V(sew, vs2, i)));
  if vl != zeros() then V(2 * sew, vd, 0) = total
}
mapping clause encoding = VFWREDUSUM(vd, vs2, vs1, vm) <-> 0b110001 @ vm @ vs2 @ vs1 @ 0b001 @ vd @ 0b1010111 when has_v
mapping clause assembly = VFWREDUSUM(vd, vs2, vs1, vm) <-> "vfwredusum.vs" ^ binary(vd, vs2, vs1, vm)

union clause instruction = VFREDMIN : (reg, reg, reg, masking)
function clause execute VFREDMIN(vd, vs2, vs1, vm) = {
  need_vector_floats(element_width());
  let 'sew = reducing(vd, element_width(), vs2, vs1, vm);
  var total = V(sew, vs1, 0);
  foreach (i from 0 to last()) if active(vm, i) then total = float_minimum(total, V(sew, vs2, i));
  if vl != zeros() then V(sew, vd, 0) = total
}
mapping clause encoding = VFREDMIN(vd, vs2, vs1, vm) <-> 0b000101 @ vm @ vs2 @ vs1 @ 0b001 @ vd @ 0b1010111 when has_v
mapping clause assembly = VFREDMIN(vd, vs2, vs1, vm) <-> "vfredmin.vs" ^ binary(vd, vs2, vs1, vm)

union clause instruction = VFREDMAX : (reg, reg, reg, masking)
function clause execute VFREDMAX(vd, vs2, vs1, vm) = {
  need_vector_floats(element_width());
  let 'sew = reducing(vd, element_width(), vs2, vs1, vm);
  var total = V(sew, vs1, 0);
  foreach (i from 0 to last()) if active(vm, i) then total = float_maximum(total, V(sew, vs2, i));
  if vl != zeros() then V(sew, vd, 0) = total
}
mapping clause encoding = VFREDMAX(vd, vs2, vs1, vm) <-> 0b000111 @ vm @ vs2 @ vs1 @ 0b001 @ vd @ 0b1010111 when has_v
mapping clause assembly = VFREDMAX(vd, vs2, vs1, vm) <-> "vfredmax.vs" ^ binary(vd, vs2, vs1, vm)
