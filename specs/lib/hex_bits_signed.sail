// Bits as a signed number in hexadecimal.

$include <bits_text.sail>

function hex_bits_signed_text forall 'n. (value : bits('n)) -> string = hex_str(signed(value))

mapping hex_bits_signed_1 : bits(1) <-> string = { forwards v => hex_bits_signed_text(v), backwards t if fits_signed(1, t) => read_bits(1, t) }
mapping hex_bits_signed_2 : bits(2) <-> string = { forwards v => hex_bits_signed_text(v), backwards t if fits_signed(2, t) => read_bits(2, t) }
mapping hex_bits_signed_3 : bits(3) <-> string = { forwards v => hex_bits_signed_text(v), backwards t if fits_signed(3, t) => read_bits(3, t) }
mapping hex_bits_signed_4 : bits(4) <-> string = { forwards v => hex_bits_signed_text(v), backwards t if fits_signed(4, t) => read_bits(4, t) }
mapping hex_bits_signed_5 : bits(5) <-> string = { forwards v => hex_bits_signed_text(v), backwards t if fits_signed(5, t) => read_bits(5, t) }
mapping hex_bits_signed_6 : bits(6) <-> string = { forwards v => hex_bits_signed_text(v), backwards t if fits_signed(6, t) => read_bits(6, t) }
mapping hex_bits_signed_7 : bits(7) <-> string = { forwards v => hex_bits_signed_text(v), backwards t if fits_signed(7, t) => read_bits(7, t) }
mapping hex_bits_signed_8 : bits(8) <-> string = { forwards v => hex_bits_signed_text(v), backwards t if fits_signed(8, t) => read_bits(8, t) }
mapping hex_bits_signed_9 : bits(9) <-> string = { forwards v => hex_bits_signed_text(v), backwards t if fits_signed(9, t) => read_bits(9, t) }
mapping hex_bits_signed_10 : bits(10) <-> string = { forwards v => hex_bits_signed_text(v), backwards t if fits_signed(10, t) => read_bits(10, t) }
mapping hex_bits_signed_11 : bits(11) <-> string = { forwards v => hex_bits_signed_text(v), backwards t if fits_signed(11, t) => read_bits(11, t) }
mapping hex_bits_signed_12 : bits(12) <-> string = { forwards v => hex_bits_signed_text(v), backwards t if fits_signed(12, t) => read_bits(12, t) }
mapping hex_bits_signed_13 : bits(13) <-> string = { forwards v => hex_bits_signed_text(v), backwards t if fits_signed(13, t) => read_bits(13, t) }
mapping hex_bits_signed_14 : bits(14) <-> string = { forwards v => hex_bits_signed_text(v), backwards t if fits_signed(14, t) => read_bits(14, t) }
mapping hex_bits_signed_15 : bits(15) <-> string = { forwards v => hex_bits_signed_text(v), backwards t if fits_signed(15, t) => read_bits(15, t) }
mapping hex_bits_signed_16 : bits(16) <-> string = { forwards v => hex_bits_signed_text(v), backwards t if fits_signed(16, t) => read_bits(16, t) }
mapping hex_bits_signed_17 : bits(17) <-> string = { forwards v => hex_bits_signed_text(v), backwards t if fits_signed(17, t) => read_bits(17, t) }
mapping hex_bits_signed_18 : bits(18) <-> string = { forwards v => hex_bits_signed_text(v), backwards t if fits_signed(18, t) => read_bits(18, t) }
mapping hex_bits_signed_19 : bits(19) <-> string = { forwards v => hex_bits_signed_text(v), backwards t if fits_signed(19, t) => read_bits(19, t) }
mapping hex_bits_signed_20 : bits(20) <-> string = { forwards v => hex_bits_signed_text(v), backwards t if fits_signed(20, t) => read_bits(20, t) }
mapping hex_bits_signed_21 : bits(21) <-> string = { forwards v => hex_bits_signed_text(v), backwards t if fits_signed(21, t) => read_bits(21, t) }
mapping hex_bits_signed_22 : bits(22) <-> string = { forwards v => hex_bits_signed_text(v), backwards t if fits_signed(22, t) => read_bits(22, t) }
mapping hex_bits_signed_23 : bits(23) <-> string = { forwards v => hex_bits_signed_text(v), backwards t if fits_signed(23, t) => read_bits(23, t) }
mapping hex_bits_signed_24 : bits(24) <-> string = { forwards v => hex_bits_signed_text(v), backwards t if fits_signed(24, t) => read_bits(24, t) }
mapping hex_bits_signed_25 : bits(25) <-> string = { forwards v => hex_bits_signed_text(v), backwards t if fits_signed(25, t) => read_bits(25, t) }
mapping hex_bits_signed_26 : bits(26) <-> string = { forwards v => hex_bits_signed_text(v), backwards t if fits_signed(26, t) => read_bits(26, t) }
mapping hex_bits_signed_27 : bits(27) <-> string = { forwards v => hex_bits_signed_text(v), backwards t if fits_signed(27, t) => read_bits(27, t) }
mapping hex_bits_signed_28 : bits(28) <-> string = { forwards v => hex_bits_signed_text(v), backwards t if fits_signed(28, t) => read_bits(28, t) }
mapping hex_bits_signed_29 : bits(29) <-> string = { forwards v => hex_bits_signed_text(v), backwards t if fits_signed(29, t) => read_bits(29, t) }
mapping hex_bits_signed_30 : bits(30) <-> string = { forwards v => hex_bits_signed_text(v), backwards t if fits_signed(30, t) => read_bits(30, t) }
mapping hex_bits_signed_31 : bits(31) <-> string = { forwards v => hex_bits_signed_text(v), backwards t if fits_signed(31, t) => read_bits(31, t) }
mapping hex_bits_signed_32 : bits(32) <-> string = { forwards v => hex_bits_signed_text(v), backwards t if fits_signed(32, t) => read_bits(32, t) }
mapping hex_bits_signed_64 : bits(64) <-> string = { forwards v => hex_bits_signed_text(v), backwards t if fits_signed(64, t) => read_bits(64, t) }
