//! Encodes the few x86-64 instructions that compiled code is made of.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reg(pub u8);

/// These three hold no guest register.
pub const RAX: Reg = Reg(0);
pub const RCX: Reg = Reg(1);
pub const RDX: Reg = Reg(2);
pub const RSP: Reg = Reg(4);
pub const FRAME: Reg = Reg(5);
pub const RSI: Reg = Reg(6);
pub const RDI: Reg = Reg(7);
/// The ticks that may still be run, times [`TICK`]. The bits below hold the width of an offset in a
/// page, since a shift that keeps its source takes its amount only from a register.
pub const FUEL: Reg = Reg(15);
pub const TICK: i32 = 32;

/// [`FRAME`] points at this cell, so that the integer registers have the shortest encodings.
pub const FRAME_BIAS: usize = 17;

/// A register or a place in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rm {
    Reg(Reg),
    /// The index is shifted left by so many bits.
    Memory {
        base: Reg,
        index: Option<(Reg, u8)>,
        offset: i32,
    },
    /// A place in the arena, for an instruction that ends with this operand.
    Data(u32),
}

impl From<Reg> for Rm {
    fn from(reg: Reg) -> Self {
        Self::Reg(reg)
    }
}

pub fn at(base: Reg, offset: i32) -> Rm {
    Rm::Memory { base, index: None, offset }
}

pub fn in_frame(cell: usize) -> Rm {
    at(FRAME, 8 * (cell as i32 - FRAME_BIAS as i32))
}

/// The entry of a column of the TLB whose index is in [`RAX`].
pub fn in_column(column: usize, byte: i32) -> Rm {
    let offset = 8 * (column as i32 - FRAME_BIAS as i32) + byte;
    Rm::Memory { base: FRAME, index: Some((RAX, 3)), offset }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Condition(u8);

impl Condition {
    pub const OVERFLOW: Self = Self(0);
    pub const BELOW: Self = Self(2);
    pub const NOT_BELOW: Self = Self(3);
    pub const EQUAL: Self = Self(4);
    pub const UNEQUAL: Self = Self(5);
    pub const ABOVE: Self = Self(7);
    pub const NEGATIVE: Self = Self(8);
    pub const UNORDERED: Self = Self(10);
    pub const LESS: Self = Self(12);
    pub const GREATER: Self = Self(15);

    pub fn negated(self) -> Self {
        Self(self.0 ^ 1)
    }
}

/// Each is its number in the group of arithmetic instructions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Alu {
    Add = 0,
    Or = 1,
    And = 4,
    Sub = 5,
    Xor = 6,
    Compare = 7,
}

/// The same for shifts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shift {
    Left = 4,
    Right = 5,
    RightSigned = 7,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Width {
    /// As a destination register, it clears the upper half.
    Half,
    Full,
}

/// The parts of an opcode that has a VEX prefix.
#[derive(Clone, Copy)]
pub struct Vex {
    /// 0 for none, then 0x66, 0xf3 and 0xf2.
    pub prefix: u8,
    /// 1 for 0x0f, then 0x0f38 and 0x0f3a.
    pub map: u8,
    pub opcode: u8,
    pub width: Width,
}

/// A jump whose destination is not known yet.
#[must_use]
pub struct Forward(usize);

/// Code that is to be put at `origin`. Places are offsets in the arena.
#[derive(Default)]
pub struct Assembler {
    pub bytes: Vec<u8>,
    pub origin: u32,
}

impl Assembler {
    pub fn start_at(&mut self, origin: u32) {
        self.bytes.clear();
        self.origin = origin;
    }

    pub fn here(&self) -> u32 {
        self.origin + self.bytes.len() as u32
    }

    #[inline]
    pub fn raw(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    /// The bits that extend the register, the index and the base.
    #[inline]
    fn extensions(reg: u8, rm: Rm) -> u8 {
        (reg >> 3) << 2
            | match rm {
                Rm::Reg(other) => other.0 >> 3,
                Rm::Data(_) => 0,
                Rm::Memory { base, index, .. } => {
                    index.map_or(0, |it| it.0.0 >> 3) << 1 | base.0 >> 3
                }
            }
    }

    #[inline]
    fn operands(&mut self, reg: u8, rm: Rm) {
        let reg = (reg & 7) << 3;
        let (base, index, offset) = match rm {
            Rm::Reg(other) => return self.bytes.push(0xc0 | reg | other.0 & 7),
            Rm::Data(place) => {
                self.bytes.push(reg | 5);
                return self.relative(place);
            }
            Rm::Memory { base, index, offset } => (base.0 & 7, index, offset),
        };
        let mode = match i8::try_from(offset) {
            Ok(0) if base != 5 => 0,
            Ok(_) => 0x40,
            Err(_) => 0x80,
        };
        match index {
            Some((index, shift)) => {
                self.raw(&[mode | reg | 4, shift << 6 | (index.0 & 7) << 3 | base])
            }
            None if base == 4 => self.raw(&[mode | reg | 4, 0x24]),
            None => self.bytes.push(mode | reg | base),
        }
        match mode {
            0x40 => self.bytes.push(offset as u8),
            0x80 => self.raw(&offset.to_le_bytes()),
            _ => {}
        }
    }

    /// An opcode above 0xff has 0x0f before its low byte. `rex` is 8 for the full width, and 0x40
    /// where a byte register needs the prefix regardless.
    fn encode(&mut self, rex: u8, opcode: u16, reg: u8, rm: Rm) {
        let rex = rex | Self::extensions(reg, rm);
        if rex != 0 {
            self.bytes.push(0x40 | rex);
        }
        if opcode > 0xff {
            self.bytes.push(0x0f);
        }
        self.bytes.push(opcode as u8);
        self.operands(reg, rm);
    }

    #[inline]
    fn op(&mut self, width: Width, opcode: u16, reg: u8, rm: impl Into<Rm>) {
        self.encode(if width == Width::Full { 8 } else { 0 }, opcode, reg, rm.into());
    }

    /// `source` is the register that the prefix names, or 0 where there is none.
    pub fn vex(
        &mut self,
        Vex { prefix, map, opcode, width }: Vex,
        reg: Reg,
        source: Reg,
        rm: impl Into<Rm>,
    ) {
        let (rm, wide) = (rm.into(), u8::from(width == Width::Full));
        let first = (!Self::extensions(reg.0, rm) & 7) << 5 | map;
        self.raw(&[0xc4, first, wide << 7 | (!source.0 & 15) << 3 | prefix, opcode]);
        self.operands(reg.0, rm);
    }

    pub fn load(&mut self, to: Reg, from: impl Into<Rm>) {
        let from = from.into();
        if from != Rm::Reg(to) {
            self.op(Width::Full, 0x8b, to.0, from);
        }
    }

    pub fn store(&mut self, to: Rm, from: Reg) {
        self.store_low(to, from, 8);
    }

    pub fn store_low(&mut self, to: Rm, from: Reg, bytes: u8) {
        match bytes {
            1 => self.encode(0x40, 0x88, from.0, to),
            2 => {
                self.bytes.push(0x66);
                self.op(Width::Half, 0x89, from.0, to);
            }
            4 => self.op(Width::Half, 0x89, from.0, to),
            _ if to == Rm::Reg(from) => {}
            _ => self.op(Width::Full, 0x89, from.0, to),
        }
    }

    /// From the low 1, 2, 4 or 8 bytes.
    pub fn extend(&mut self, to: Reg, from: impl Into<Rm>, bytes: u8, is_signed: bool) {
        let from = from.into();
        match (bytes, is_signed) {
            (1, false) => self.encode(0x40, 0x0fb6, to.0, from),
            (2, false) => self.op(Width::Half, 0x0fb7, to.0, from),
            (4, false) => self.op(Width::Half, 0x8b, to.0, from),
            (1, true) => self.op(Width::Full, 0x0fbe, to.0, from),
            (2, true) => self.op(Width::Full, 0x0fbf, to.0, from),
            (4, true) => self.op(Width::Full, 0x63, to.0, from),
            _ => self.load(to, from),
        }
    }

    /// Leaves the flags alone.
    pub fn constant(&mut self, to: Reg, value: u64) {
        if let Ok(small) = u32::try_from(value) {
            self.bytes.extend((to.0 > 7).then_some(0x41));
            self.bytes.push(0xb8 | to.0 & 7);
            self.raw(&small.to_le_bytes());
        } else if let Ok(small) = i32::try_from(value as i64) {
            self.store_constant(to.into(), small, 8);
        } else {
            self.raw(&[0x48 | to.0 >> 3, 0xb8 | to.0 & 7]);
            self.raw(&value.to_le_bytes());
        }
    }

    pub fn store_constant(&mut self, to: Rm, value: i32, bytes: u8) {
        self.bytes.extend((bytes == 2).then_some(0x66));
        let width = if bytes == 8 { Width::Full } else { Width::Half };
        self.op(width, if bytes == 1 { 0xc6 } else { 0xc7 }, 0, to);
        self.raw(&value.to_le_bytes()[..usize::from(bytes.min(4))]);
    }

    pub fn address(&mut self, to: Reg, of: Rm) {
        self.op(Width::Full, 0x8d, to.0, of);
    }

    pub fn alu(&mut self, width: Width, op: Alu, to: Reg, from: impl Into<Rm>) {
        self.op(width, op as u16 * 8 + 3, to.0, from);
    }

    pub fn alu_into(&mut self, op: Alu, to: Rm, from: Reg) {
        self.op(Width::Full, op as u16 * 8 + 1, from.0, to);
    }

    pub fn alu_constant(&mut self, width: Width, op: Alu, to: impl Into<Rm>, value: i32) {
        match i8::try_from(value) {
            Ok(small) => {
                self.op(width, 0x83, op as u8, to);
                self.bytes.push(small as u8);
            }
            Err(_) => {
                self.op(width, 0x81, op as u8, to);
                self.raw(&value.to_le_bytes());
            }
        }
    }

    pub fn test(&mut self, reg: Reg) {
        self.op(Width::Full, 0x85, reg.0, reg);
    }

    /// Of a byte in memory.
    pub fn test_bits(&mut self, byte: Rm, mask: u8) {
        self.op(Width::Half, 0xf6, 0, byte);
        self.bytes.push(mask);
    }

    pub fn shift(&mut self, width: Width, op: Shift, reg: Reg, by: u8) {
        self.op(width, 0xc1, op as u8, reg);
        self.bytes.push(by);
    }

    pub fn shift_by(&mut self, width: Width, op: Shift, to: Reg, from: impl Into<Rm>, by: Reg) {
        let prefix = match op {
            Shift::Left => 1,
            Shift::RightSigned => 2,
            Shift::Right => 3,
        };
        self.vex(Vex { prefix, map: 2, opcode: 0xf7, width }, to, by, from);
    }

    pub fn rotate_right(&mut self, width: Width, to: Reg, from: impl Into<Rm>, by: u8) {
        self.vex(Vex { prefix: 3, map: 3, opcode: 0xf0, width }, to, Reg(0), from);
        self.bytes.push(by);
    }

    pub fn multiply(&mut self, to: Reg, by: impl Into<Rm>) {
        self.op(Width::Full, 0x0faf, to.0, by);
    }

    /// [`RAX`] times `by`, with the high half in [`RDX`].
    pub fn multiply_wide(&mut self, by: Rm, is_signed: bool) {
        self.op(Width::Full, 0xf7, if is_signed { 5 } else { 4 }, by);
    }

    /// [`RAX`] over `by`, with the remainder in [`RDX`].
    pub fn divide(&mut self, by: Rm, is_signed: bool) {
        if is_signed {
            self.raw(&[0x48, 0x99])
        } else {
            self.constant(RDX, 0)
        }
        self.op(Width::Full, 0xf7, if is_signed { 7 } else { 6 }, by);
    }

    /// `popcnt`, `tzcnt` or `lzcnt`, by the low byte of its opcode.
    pub fn count_bits(&mut self, opcode: u8, to: Reg, from: Rm) {
        self.bytes.push(0xf3);
        self.op(Width::Full, 0x0f00 | u16::from(opcode), to.0, from);
    }

    pub fn load_if(&mut self, condition: Condition, to: Reg, from: impl Into<Rm>) {
        self.op(Width::Full, 0x0f40 | u16::from(condition.0), to.0, from);
    }

    /// To 0 or 1.
    pub fn set_if(&mut self, condition: Condition, to: Reg) {
        self.encode(0x40, 0x0f90 | u16::from(condition.0), 0, to.into());
        self.extend(to, to, 1, false);
    }

    pub fn push(&mut self, from: impl Into<Rm>) {
        self.op(Width::Half, 0xff, 6, from);
    }

    pub fn pop(&mut self, to: Reg) {
        self.op(Width::Half, 0x8f, 0, to);
    }

    fn relative(&mut self, destination: u32) {
        let from = self.here() + 4;
        self.raw(&destination.wrapping_sub(from).to_le_bytes());
    }

    pub fn jump(&mut self, destination: u32) {
        self.bytes.push(0xe9);
        self.relative(destination);
    }

    pub fn jump_if(&mut self, condition: Condition, destination: u32) {
        self.raw(&[0x0f, 0x80 | condition.0]);
        self.relative(destination);
    }

    pub fn jump_through(&mut self, pointer: impl Into<Rm>) {
        self.op(Width::Half, 0xff, 4, pointer);
    }

    pub fn call(&mut self, destination: u32) {
        self.bytes.push(0xe8);
        self.relative(destination);
    }

    pub fn call_through(&mut self, pointer: impl Into<Rm>) {
        self.op(Width::Half, 0xff, 2, pointer);
    }

    /// Also drops so many bytes from the stack.
    pub fn return_dropping(&mut self, bytes: u8) {
        if bytes == 0 { self.raw(&[0xc3]) } else { self.raw(&[0xc2, bytes, 0]) }
    }

    pub fn skip_if(&mut self, condition: Condition) -> Forward {
        self.jump_if(condition, 0);
        Forward(self.bytes.len())
    }

    pub fn arrive(&mut self, Forward(end): Forward) {
        let distance = (self.bytes.len() - end) as u32;
        self.bytes[end - 4..end].copy_from_slice(&distance.to_le_bytes());
    }
}
