// Reading numbers in assembly text. Any base is accepted, whichever one a mapping prints.

$include <vector_dec.sail>

function is_number_in(text : string, low : int, beyond : int) -> bool =
  string_is_integer(text) & low <= string_to_integer(text) & string_to_integer(text) < beyond

function fits_unsigned(width : nat, text : string) -> bool = is_number_in(text, 0, 2 ^ width)

function fits_signed(width : nat, text : string) -> bool = is_number_in(text, 0 - 2 ^ (width - 1), 2 ^ (width - 1))

function read_bits forall 'n. (width : int('n), text : string) -> bits('n) =
  get_slice_int(width, string_to_integer(text), 0)
