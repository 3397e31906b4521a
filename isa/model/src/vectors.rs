//! RISC-V's vector registers as a debugger sees them: lanes, at the width that `vtype` gives.

use crate::{Ending, Hart, Model, Slot, SlotInfo, SlotKind, Summary};
use strata_sail::ir::GlobalId;
use strata_term::Term;

pub const VSTART: u16 = 0x008;
pub const VCSR: u16 = 0x00f;
pub const VL: u16 = 0xc20;
pub const VTYPE: u16 = 0xc21;
pub const VLENB: u16 = 0xc22;
/// The CSRs that hold the rest of the unit's state, in an order in which they can be written.
pub const STATE_CSRS: [u16; 4] = [VTYPE, VL, VSTART, VCSR];

/// `vtype`, `vl` and `vstart`, decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VectorSetting {
    /// SEW, in bits.
    pub width: u32,
    /// LMUL is 2 to this power.
    pub grouping: i32,
    pub is_tail_agnostic: bool,
    pub is_mask_agnostic: bool,
    pub start: u32,
    pub length: u32,
}

impl VectorSetting {
    /// In a group: at least one.
    pub fn registers(&self) -> u8 {
        1 << self.grouping.max(0)
    }
}

/// As `vsetvli` spells it.
impl std::fmt::Display for VectorSetting {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let fraction = if self.grouping < 0 { "f" } else { "" };
        let [tail, mask] =
            [self.is_tail_agnostic, self.is_mask_agnostic].map(|it| if it { 'a' } else { 'u' });
        write!(out, "e{}, m{fraction}{}, t{tail}, m{mask}", self.width, 1 << self.grouping.abs())
    }
}

/// Where one element is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lane {
    pub slot: Slot,
    pub low: u32,
    pub width: u32,
}

impl Lane {
    /// Its bits, out of a value of its slot.
    pub fn within(self, part: Term) -> Term {
        part.extract(self.low + self.width - 1, self.low)
    }
}

impl Model {
    /// The bits in a vector register, if this configuration has any.
    pub fn vlen(&self) -> Option<u32> {
        Some(self.vector_slots().len() as u32 / 32 * 64).filter(|&vlen| vlen > 0)
    }

    /// From the low bits of v0 to the high bits of v31.
    pub fn vector_slots(&self) -> &[SlotInfo] {
        &self.layout.slots[self.layout.scalars..]
    }

    /// Whether this Sail register is, or has, a vector register.
    pub fn holds_vectors(&self, register: GlobalId) -> bool {
        let is_there = |info: &SlotInfo| info.home.is_some_and(|home| home.register == register);
        self.holds_slots[register.index()] && self.vector_slots().iter().any(is_there)
    }

    /// The slots of one register, lowest first. Empty if the model lacks it.
    pub fn vector_register(&self, register: u8) -> &[SlotInfo] {
        let (all, first) = (self.vector_slots(), usize::from(register));
        all.get(first * all.len() / 32..(first + 1) * all.len() / 32).unwrap_or_default()
    }

    /// Element `index` of the group that starts at a register. `width` is a power of two up to 64.
    pub fn lane(&self, register: u8, width: u32, index: u32) -> Option<Lane> {
        let at = (u32::from(register) * self.vlen()?).checked_add(index.checked_mul(width)?)?;
        Some(Lane { slot: self.vector_slots().get(at as usize / 64)?.slot, low: at % 64, width })
    }

    /// `None` while no type is chosen, or if the hart's is not known.
    pub fn vector_setting(&self, hart: &Hart) -> Option<VectorSetting> {
        self.vlen()?;
        let read = |number| self.read_csr(hart, number).ok()?.as_u64();
        let kind = u8::try_from(read(VTYPE)?).ok().filter(|kind| kind & 0x20 == 0)?;
        Some(VectorSetting {
            width: 8 << (kind >> 3 & 3),
            grouping: i32::from((kind << 5) as i8 >> 5),
            is_tail_agnostic: kind & 0x40 != 0,
            is_mask_agnostic: kind & 0x80 != 0,
            start: read(VSTART)? as u32,
            length: read(VL)? as u32,
        })
    }

    /// What `vtype` holds after reset, when no type is chosen.
    pub fn no_vector_type(&self) -> u64 {
        1 << (self.xlen() - 1)
    }

    /// Whether the vector registers or their type are other than after reset.
    pub fn has_used_vectors(&self, hart: &Hart) -> bool {
        self.vector_slots().iter().any(|info| !hart.term(info.slot).is_zero())
            || self.vector_setting(hart).is_some()
    }

    /// Such as `v8[2]`, in which the number counts lanes of this one's width.
    pub fn lane_name(&self, lane: Lane) -> String {
        match self.slot_info(lane.slot).kind {
            SlotKind::Vector { register, part } => {
                format!("v{register}[{}]", (64 * u32::from(part) + lane.low) / lane.width)
            }
            _ => self.slot_info(lane.slot).name.clone(),
        }
    }

    /// Whether the instruction is illegal on this hart only because no type is chosen.
    pub fn awaits_vector_type(&self, hart: &Hart, word: u32) -> bool {
        const ILLEGAL: Ending = Ending::Traps(2);
        let runs_at = |width_code: u64| {
            let mut typed = hart.clone();
            self.write_csr(&mut typed, VTYPE, width_code << 3).is_ok()
                && self.try_alone(&typed, word) != ILLEGAL
        };
        self.vlen().is_some()
            && self.vector_setting(hart).is_none()
            && self.try_alone(hart, word) == ILLEGAL
            && (0..4).any(runs_at)
    }

    /// The choices of this model's that a proof about vector code rests on.
    pub fn vector_assumption(&self) -> Option<String> {
        Some(format!(
            "VLEN is {}, vsetvl grants all that fits, a fault-only-first load stops only at a fault, \
             an unordered sum goes from first to last, and vxrm starts at 0; agnostic elements hold anything",
            self.vlen()?
        ))
    }

    /// Whether the model says which bits are agnostic, as a proof about vector code needs.
    pub fn marks_agnostic(&self) -> bool {
        self.binding.vectors.as_ref().is_some_and(|vectors| vectors.marks_agnostic)
    }
}

impl Summary {
    /// Whether it reads or writes a vector register.
    pub fn uses_vectors(&self, model: &Model) -> bool {
        let highest = self.reads.last().max(self.written.last());
        highest.is_some_and(|&slot| model.slot_info(slot).kind.is_vector())
    }
}
