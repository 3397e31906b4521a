// Strings, and a model's own output.

$include <arith.sail>

val eq_string : (string, string) -> bool
overload operator == = {eq_string}

val concat_str : (string, string) -> string
val string_length : string -> nat
val string_take : (string, nat) -> string
val string_drop : (string, nat) -> string
val string_startswith : (string, string) -> bool

val dec_str : int -> string
val hex_str : int -> string

// Hexadecimal if the width is a multiple of four, else binary.
val bits_str : forall 'n. bits('n) -> string

// An optional sign, then decimal digits, or `0x` or `0b` and digits.
val string_is_integer : string -> bool
val string_to_integer : string -> int

val print : string -> unit

function print_endline(text : string) -> unit = print(concat_str(text, "\n"))

function print_int(text : string, value : int) -> unit = print_endline(concat_str(text, dec_str(value)))

function print_bits forall 'n. (text : string, value : bits('n)) -> unit =
  print_endline(concat_str(text, bits_str(value)))
