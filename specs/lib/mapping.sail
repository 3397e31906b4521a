// The gaps in assembly text. Each prints one way and reads leniently.

$include <string.sail>

function only_blanks(text : string) -> bool =
  text == "" | (string_startswith(text, " ") | string_startswith(text, "\t")) & only_blanks(string_drop(text, 1))

// One or more blanks.
mapping spc : unit <-> string = {
  forwards () => " ",
  backwards text if string_length(text) > 0 & only_blanks(text) => (),
}

// Any number of blanks, printed as none.
mapping opt_spc : unit <-> string = {
  forwards () => "",
  backwards text if only_blanks(text) => (),
}

// Any number of blanks, printed as one.
mapping def_spc : unit <-> string = {
  forwards () => " ",
  backwards opt_spc() => (),
}

mapping sep : unit <-> string = { () <-> opt_spc() ^ "," ^ def_spc() }
