default Order dec
$include <prelude.sail>
type width : Int = 8
type word = bits(width * 2)
enum mode = {Low, High}
struct pair('n) = { left : bits('n), right : int }
union shape = { Dot : unit, Line : (word, mode) }
bitfield Status : word = { on : 0, level : 7 .. 4 }
register status : Status
register table : vector(4, word)
mapping mode_bits : mode <-> bits(1) = { Low <-> 0b0, High <-> 0b1 }
val code : shape <-> bits(17)
scattered mapping code
mapping clause code = Line(w, m) <-> w @ mode_bits(m) when true
val widen : forall 'n 'm, 'm >= 'n. (implicit('m), bits('n)) -> bits('m)
function widen(m, v) = sail_zero_extend(v, m)
infix 4 <+
function bump(a : word, b : word) -> word = a + b
overload operator <+ = {bump}
function step(s : shape) -> word = {
  var total : word = widen(0x1);
  foreach (i from 0 to 3 by 1 in inc) total = total <+ table[i];
  status[level] = total[3 .. 0];
  while total == 0x0000 do total[0] = bitone;
  assert(2 ^ 3 == sizeof(width), "eight");
  match s { Dot() => total, Line(0xff @ low : bits(8), _) if true => widen(low), _ => return total }
}
