// How operands are spelt. Printing takes the first clause that fits; the later ones are also read.

mapping x_reg : reg <-> string = {
  0b00000 <-> "zero", 0b00001 <-> "ra",   0b00010 <-> "sp",   0b00011 <-> "gp",
  0b00100 <-> "tp",   0b00101 <-> "t0",   0b00110 <-> "t1",   0b00111 <-> "t2",
  0b01000 <-> "s0",   0b01001 <-> "s1",   0b01010 <-> "a0",   0b01011 <-> "a1",
  0b01100 <-> "a2",   0b01101 <-> "a3",   0b01110 <-> "a4",   0b01111 <-> "a5",
  0b10000 <-> "a6",   0b10001 <-> "a7",   0b10010 <-> "s2",   0b10011 <-> "s3",
  0b10100 <-> "s4",   0b10101 <-> "s5",   0b10110 <-> "s6",   0b10111 <-> "s7",
  0b11000 <-> "s8",   0b11001 <-> "s9",   0b11010 <-> "s10",  0b11011 <-> "s11",
  0b11100 <-> "t3",   0b11101 <-> "t4",   0b11110 <-> "t5",   0b11111 <-> "t6",
  0b01000 <-> "fp",
  r <-> "x" ^ dec_bits_5(r),
}

mapping f_reg : reg <-> string = {
  0b00000 <-> "ft0",  0b00001 <-> "ft1",  0b00010 <-> "ft2",  0b00011 <-> "ft3",
  0b00100 <-> "ft4",  0b00101 <-> "ft5",  0b00110 <-> "ft6",  0b00111 <-> "ft7",
  0b01000 <-> "fs0",  0b01001 <-> "fs1",  0b01010 <-> "fa0",  0b01011 <-> "fa1",
  0b01100 <-> "fa2",  0b01101 <-> "fa3",  0b01110 <-> "fa4",  0b01111 <-> "fa5",
  0b10000 <-> "fa6",  0b10001 <-> "fa7",  0b10010 <-> "fs2",  0b10011 <-> "fs3",
  0b10100 <-> "fs4",  0b10101 <-> "fs5",  0b10110 <-> "fs6",  0b10111 <-> "fs7",
  0b11000 <-> "fs8",  0b11001 <-> "fs9",  0b11010 <-> "fs10", 0b11011 <-> "fs11",
  0b11100 <-> "ft8",  0b11101 <-> "ft9",  0b11110 <-> "ft10", 0b11111 <-> "ft11",
  r <-> "f" ^ dec_bits_5(r),
}

mapping named_rounding : rounding_mode <-> string = {
  0b000 <-> "rne",
  0b001 <-> "rtz",
  0b010 <-> "rdn",
  0b011 <-> "rup",
  0b100 <-> "rmm",
  0b111 <-> "dyn",
}

mapping rounding_suffix : rounding_mode <-> string = {
  0b111 <-> "",
  rm <-> sep() ^ named_rounding(rm),
}

// For a conversion that never rounds, assemblers leave the field zero.
mapping exact_suffix : rounding_mode <-> string = {
  0b000 <-> "",
  rm <-> sep() ^ named_rounding(rm),
}

// The aq bit, then the rl bit.
type ordering = bits(2)

mapping order_suffix : ordering <-> string = {
  0b11 <-> ".aqrl",
  0b10 <-> ".aq",
  0b01 <-> ".rl",
  0b00 <-> "",
}

mapping fence_set : bits(4) <-> string = {
  0b1111 <-> "iorw", 0b1110 <-> "ior",  0b1101 <-> "iow",  0b1100 <-> "io",
  0b1011 <-> "irw",  0b1010 <-> "ir",   0b1001 <-> "iw",   0b1000 <-> "i",
  0b0111 <-> "orw",  0b0110 <-> "or",   0b0101 <-> "ow",   0b0100 <-> "o",
  0b0011 <-> "rw",   0b0010 <-> "r",    0b0001 <-> "w",    0b0000 <-> "0",
}
