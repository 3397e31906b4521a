// Bits as an unsigned number in hexadecimal.

$include <bits_text.sail>

function hex_bits_text forall 'n. (value : bits('n)) -> string = hex_str(unsigned(value))

mapping hex_bits_1 : bits(1) <-> string = { forwards v => hex_bits_text(v), backwards t if fits_unsigned(1, t) => read_bits(1, t) }
mapping hex_bits_2 : bits(2) <-> string = { forwards v => hex_bits_text(v), backwards t if fits_unsigned(2, t) => read_bits(2, t) }
mapping hex_bits_3 : bits(3) <-> string = { forwards v => hex_bits_text(v), backwards t if fits_unsigned(3, t) => read_bits(3, t) }
mapping hex_bits_4 : bits(4) <-> string = { forwards v => hex_bits_text(v), backwards t if fits_unsigned(4, t) => read_bits(4, t) }
mapping hex_bits_5 : bits(5) <-> string = { forwards v => hex_bits_text(v), backwards t if fits_unsigned(5, t) => read_bits(5, t) }
mapping hex_bits_6 : bits(6) <-> string = { forwards v => hex_bits_text(v), backwards t if fits_unsigned(6, t) => read_bits(6, t) }
mapping hex_bits_7 : bits(7) <-> string = { forwards v => hex_bits_text(v), backwards t if fits_unsigned(7, t) => read_bits(7, t) }
mapping hex_bits_8 : bits(8) <-> string = { forwards v => hex_bits_text(v), backwards t if fits_unsigned(8, t) => read_bits(8, t) }
mapping hex_bits_9 : bits(9) <-> string = { forwards v => hex_bits_text(v), backwards t if fits_unsigned(9, t) => read_bits(9, t) }
mapping hex_bits_10 : bits(10) <-> string = { forwards v => hex_bits_text(v), backwards t if fits_unsigned(10, t) => read_bits(10, t) }
mapping hex_bits_11 : bits(11) <-> string = { forwards v => hex_bits_text(v), backwards t if fits_unsigned(11, t) => read_bits(11, t) }
mapping hex_bits_12 : bits(12) <-> string = { forwards v => hex_bits_text(v), backwards t if fits_unsigned(12, t) => read_bits(12, t) }
mapping hex_bits_13 : bits(13) <-> string = { forwards v => hex_bits_text(v), backwards t if fits_unsigned(13, t) => read_bits(13, t) }
mapping hex_bits_14 : bits(14) <-> string = { forwards v => hex_bits_text(v), backwards t if fits_unsigned(14, t) => read_bits(14, t) }
mapping hex_bits_15 : bits(15) <-> string = { forwards v => hex_bits_text(v), backwards t if fits_unsigned(15, t) => read_bits(15, t) }
mapping hex_bits_16 : bits(16) <-> string = { forwards v => hex_bits_text(v), backwards t if fits_unsigned(16, t) => read_bits(16, t) }
mapping hex_bits_17 : bits(17) <-> string = { forwards v => hex_bits_text(v), backwards t if fits_unsigned(17, t) => read_bits(17, t) }
mapping hex_bits_18 : bits(18) <-> string = { forwards v => hex_bits_text(v), backwards t if fits_unsigned(18, t) => read_bits(18, t) }
mapping hex_bits_19 : bits(19) <-> string = { forwards v => hex_bits_text(v), backwards t if fits_unsigned(19, t) => read_bits(19, t) }
mapping hex_bits_20 : bits(20) <-> string = { forwards v => hex_bits_text(v), backwards t if fits_unsigned(20, t) => read_bits(20, t) }
mapping hex_bits_21 : bits(21) <-> string = { forwards v => hex_bits_text(v), backwards t if fits_unsigned(21, t) => read_bits(21, t) }
mapping hex_bits_22 : bits(22) <-> string = { forwards v => hex_bits_text(v), backwards t if fits_unsigned(22, t) => read_bits(22, t) }
mapping hex_bits_23 : bits(23) <-> string = { forwards v => hex_bits_text(v), backwards t if fits_unsigned(23, t) => read_bits(23, t) }
mapping hex_bits_24 : bits(24) <-> string = { forwards v => hex_bits_text(v), backwards t if fits_unsigned(24, t) => read_bits(24, t) }
mapping hex_bits_25 : bits(25) <-> string = { forwards v => hex_bits_text(v), backwards t if fits_unsigned(25, t) => read_bits(25, t) }
mapping hex_bits_26 : bits(26) <-> string = { forwards v => hex_bits_text(v), backwards t if fits_unsigned(26, t) => read_bits(26, t) }
mapping hex_bits_27 : bits(27) <-> string = { forwards v => hex_bits_text(v), backwards t if fits_unsigned(27, t) => read_bits(27, t) }
mapping hex_bits_28 : bits(28) <-> string = { forwards v => hex_bits_text(v), backwards t if fits_unsigned(28, t) => read_bits(28, t) }
mapping hex_bits_29 : bits(29) <-> string = { forwards v => hex_bits_text(v), backwards t if fits_unsigned(29, t) => read_bits(29, t) }
mapping hex_bits_30 : bits(30) <-> string = { forwards v => hex_bits_text(v), backwards t if fits_unsigned(30, t) => read_bits(30, t) }
mapping hex_bits_31 : bits(31) <-> string = { forwards v => hex_bits_text(v), backwards t if fits_unsigned(31, t) => read_bits(31, t) }
mapping hex_bits_32 : bits(32) <-> string = { forwards v => hex_bits_text(v), backwards t if fits_unsigned(32, t) => read_bits(32, t) }
mapping hex_bits_64 : bits(64) <-> string = { forwards v => hex_bits_text(v), backwards t if fits_unsigned(64, t) => read_bits(64, t) }
