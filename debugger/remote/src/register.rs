//! RISC-V's registers by number, which targets, traces and all models agree on.

use strata_isa::{Hart, Model, Slot, SlotKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Register {
    Pc,
    Integer(u8),
    Float(u8),
    Csr(u16),
    Privilege,
    /// A vector register, and which 64 bits of it.
    Vector(u8, u8),
}

pub(crate) mod csr {
    use super::Register::{self, Csr};
    use strata_isa::vectors;

    pub const FCSR: Register = Csr(0x003);
    pub const VCSR: Register = Csr(vectors::VCSR);
    pub const VL: Register = Csr(vectors::VL);
    pub const VTYPE: Register = Csr(vectors::VTYPE);
    pub const SATP: Register = Csr(0x180);
    pub const MSTATUS: Register = Csr(0x300);
    pub const MIP: Register = Csr(0x344);
    pub const MIE: Register = Csr(0x304);
    pub const MENVCFG: Register = Csr(0x30a);
    pub const MENVCFGH: Register = Csr(0x31a);

    /// The CSRs through which one privilege level takes a trap.
    #[derive(Clone, Copy)]
    pub struct Trap {
        pub vector: Register,
        pub pc: Register,
        pub cause: Register,
        pub value: Register,
    }

    /// Machine mode's, then supervisor mode's.
    pub const TRAPS: [Trap; 2] = [trap(0x300), trap(0x100)];

    const fn trap(base: u16) -> Trap {
        Trap {
            vector: Csr(base + 5),
            pc: Csr(base + 0x41),
            cause: Csr(base + 0x42),
            value: Csr(base + 0x43),
        }
    }
}

impl Register {
    pub(crate) fn general() -> impl Iterator<Item = Self> {
        [Self::Pc].into_iter().chain((1..32).map(Self::Integer))
    }

    pub(crate) fn floats() -> impl Iterator<Item = Self> {
        (0..32).map(Self::Float).chain([csr::FCSR])
    }

    /// The CSRs that vector instructions change.
    pub(crate) fn vector_csrs() -> impl Iterator<Item = Self> {
        strata_isa::vectors::STATE_CSRS.into_iter().map(Self::Csr)
    }

    /// All of the vector unit.
    pub(crate) fn vectors(model: &Model) -> impl Iterator<Item = Self> {
        let parts = model.vector_slots().iter().filter_map(|it| Self::of_slot(model, it.slot));
        Self::vector_csrs().filter(|_| model.vlen().is_some()).chain(parts)
    }

    /// Whether only `vsetvl` can write it, so that a debugger may be unable to.
    pub(crate) fn is_vector_setting(self) -> bool {
        matches!(self, csr::VL | csr::VTYPE)
    }

    pub(crate) fn is_general(self) -> bool {
        matches!(self, Self::Pc | Self::Integer(_))
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self.whole(), Self::Float(_) | csr::FCSR)
    }

    /// `fcsr` for its two halves, which not every stub lists.
    pub(crate) fn whole(self) -> Self {
        if matches!(self, Self::Csr(1 | 2)) { csr::FCSR } else { self }
    }

    pub fn of_slot(model: &Model, slot: Slot) -> Option<Self> {
        let info = model.slot_info(slot);
        match info.kind {
            SlotKind::Pc => Some(Self::Pc),
            SlotKind::Integer(number) => Some(Self::Integer(number)),
            SlotKind::Float(number) => Some(Self::Float(number)),
            SlotKind::Vector { register, part } => Some(Self::Vector(register, part)),
            _ if info.name == "vxsat" => Some(csr::VCSR),
            _ => (info.name == "fflags").then_some(csr::FCSR),
        }
    }

    pub(crate) fn slot(self, model: &Model) -> Option<Slot> {
        match self {
            Self::Pc => Some(model.pc()),
            Self::Integer(number) => model.slot_of_kind(SlotKind::Integer(number)),
            Self::Float(number) => model.slot_of_kind(SlotKind::Float(number)),
            Self::Vector(register, part) => {
                model.vector_register(register).get(usize::from(part)).map(|info| info.slot)
            }
            Self::Csr(_) | Self::Privilege => None,
        }
    }

    /// `None` if the model lacks it.
    pub(crate) fn name(self, model: &Model) -> Option<&str> {
        match self {
            Self::Csr(number) => {
                model.csrs().iter().find(|csr| csr.number == number).map(|csr| &*csr.name)
            }
            Self::Privilege => Some("priv"),
            _ => Some(&model.slot_info(self.slot(model)?).name),
        }
    }

    /// `None` if the model lacks it.
    pub(crate) fn get(self, model: &Model, hart: &Hart) -> Option<u64> {
        match self {
            Self::Csr(number) => {
                self.name(model).and_then(|_| model.read_csr(hart, number).ok()?.as_u64())
            }
            Self::Privilege => model.privilege(hart).ok().map(u64::from),
            _ => Some(hart.get(self.slot(model)?)),
        }
    }

    /// Takes as much of the value as the model can hold: a CSR may be read-only or missing.
    pub(crate) fn set(self, model: &Model, hart: &mut Hart, value: u64) {
        match self {
            Self::Csr(number)
                if self.name(model).is_some()
                    && (number >> 10 != 0b11 || self.is_vector_setting()) =>
            {
                drop(model.write_csr(hart, number, value))
            }
            Self::Privilege => drop(model.set_privilege(hart, value as u8 & 3)),
            _ => self.slot(model).into_iter().for_each(|slot| hart.set(slot, value)),
        }
    }

    /// Whether the two values differ in more than the privileged manual leaves to an implementation.
    pub(crate) fn differs(self, a: u64, b: u64) -> bool {
        /// SIE, MIE, SPIE, MPIE, SPP, MPP, and MPRV to TSR. When FS turns dirty is left open.
        const STATUS: u64 = 0x7e_19aa;
        let Self::Csr(number) = self else { return a != b };
        let fixed = match (number & !0x200, number) {
            (_, 0x001..=0x003) => 0xff,
            (_, 0x008..=0x00f | 0xc20..=0xc22) => u64::MAX,
            (0x100, _) => STATUS,
            // The scratch and cause registers.
            (0x140 | 0x142, _) => u64::MAX,
            // Exception pcs and trap vectors, of which the alignment and mode are open.
            (0x141, _) => !3,
            (0x105, _) => !0xff,
            // The standard enables.
            (0x104, _) => 0xaaa,
            // A trap value may always be zero.
            (0x143, _) if a != 0 && b != 0 => u64::MAX,
            // The part of satp's page number that Sv32 and Sv39 share, unless the mode was refused.
            (_, 0x180) if a != 0 && b != 0 => 0xf_ffff,
            _ => 0,
        };
        (a ^ b) & fixed != 0
    }

    pub(crate) fn is_trap_vector(self) -> bool {
        csr::TRAPS.iter().any(|trap| trap.vector == self)
    }

    pub(crate) fn is_pending_interrupts(self) -> bool {
        matches!(self, Self::Csr(0x144 | 0x344))
    }

    pub(crate) fn is_counter(self) -> bool {
        matches!(self, Self::Csr(0xb00..=0xb9f | 0xc00..=0xc1f | 0xc80..=0xc9f))
    }

    /// Whether a CSR is state of its own, which can be copied. The others are views of these,
    /// counters, pending interrupts, constants, or change when they are read.
    pub(crate) fn is_plain_state(self) -> bool {
        let Self::Csr(number) = self else { return true };
        let is_special = matches!(number, 0x001 | 0x002 | 0x009 | 0x00a | 0x015 | 0x100 | 0x104 | 0x144 | 0x301 | 0x344 | 0x7a0..=0x7bf | 0xc00..);
        self.is_vector_setting() || !is_special && !self.is_counter()
    }
}
