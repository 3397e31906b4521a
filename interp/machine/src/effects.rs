//! Applies effects to a machine, and finds those that turn one state into another.
//!
//! This is all that a replay of a Linux program needs, so recordings rely on it not changing.

use crate::wire::{Effect, Register};
use crate::{HartId, MachineState, MemoryError, ObjectId, Permissions, Region, SpaceId};
use strata_isa::vectors::VL;
use strata_isa::{Hart, Model, Slot, SlotKind};

/// Why an effect does not fit the machine that it was applied to.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EffectError {
    #[error(transparent)]
    Memory(#[from] MemoryError),
    #[error("the model has no register {0}")]
    Register(Register),
    #[error("the log names hart or address space {0} where it cannot be")]
    Misplaced(u32),
}

impl std::fmt::Display for Register {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Pc => f.write_str("pc"),
            Self::Integer(number) => write!(f, "x{number}"),
            Self::Float(number) => write!(f, "f{number}"),
            Self::Csr(number) => write!(f, "CSR {number:#x}"),
            Self::Named(name) => write!(f, "`{name}`"),
        }
    }
}

/// The slot of `x0` to `x31`. They usually follow the pc, which spares a system call many searches.
#[inline]
pub fn integer_slot(model: &Model, number: u8) -> Option<Slot> {
    let kind = SlotKind::Integer(number);
    let likely = model.slots().get(usize::from(number) + 1).filter(|info| info.kind == kind);
    likely.map(|info| info.slot).or_else(|| model.slot_of_kind(kind))
}

impl Register {
    pub fn of(model: &Model, slot: Slot) -> Self {
        let info = model.slot_info(slot);
        match info.kind {
            SlotKind::Pc => Self::Pc,
            SlotKind::Integer(number) => Self::Integer(number),
            SlotKind::Float(number) => Self::Float(number),
            SlotKind::Vector { .. } | SlotKind::Counter | SlotKind::Other => {
                Self::Named(info.name.clone())
            }
        }
    }

    /// `None` for a CSR, and for a register that the model lacks.
    pub fn slot(&self, model: &Model) -> Option<Slot> {
        match *self {
            Self::Pc => Some(model.pc()),
            Self::Integer(number) => integer_slot(model, number),
            Self::Float(number) => model.slot_of_kind(SlotKind::Float(number)),
            Self::Csr(_) => None,
            Self::Named(ref name) => model.slot(name),
        }
    }

    fn set(&self, model: &Model, hart: &mut Hart, value: u64) -> Result<(), EffectError> {
        let done = match *self {
            Self::Csr(number) => model.write_csr(hart, number, value).ok(),
            _ => self.slot(model).map(|slot| hart.set(slot, value)),
        };
        done.ok_or_else(|| EffectError::Register(self.clone()))
    }
}

impl MachineState {
    /// Effects that concern only the platform, such as output, change nothing here.
    pub fn apply(&mut self, model: &Model, effect: &Effect) -> Result<(), EffectError> {
        let memory = &mut self.memory;
        let placed = |done: Option<()>, number| done.ok_or(EffectError::Misplaced(number));
        match *effect {
            Effect::Register(ref register, value) => register.set(model, &mut self.hart, value)?,
            Effect::Advance(bytes) => {
                let pc = self.hart.get(model.pc());
                self.hart.set(model.pc(), pc.wrapping_add(bytes.into()));
            }
            Effect::Write { address, ref bytes } => memory.poke(address, &bytes.0)?,
            Effect::Map(ref mapping) => memory.map(mapping.into()),
            Effect::Unmap { start, size } => memory.unmap(start, size),
            Effect::Protect { start, size, rights } => {
                memory.protect(start, size, Permissions::from_rights(rights))?;
            }
            Effect::Discard { start, size } => memory.discard(start, size),
            Effect::Move { start, size, to } => memory.relocate(start, size, to),
            Effect::Fill { object, offset, ref bytes } => {
                memory.fill(ObjectId(object), offset, &bytes.0)?;
            }
            Effect::Evict { object, first, last } => {
                memory.evict(ObjectId(object), first..=last.clamp(first, u64::MAX));
            }
            Effect::Layout(ref mappings) => memory.lay_out(mappings.iter().map(Region::from)),
            Effect::Page { address, ref bytes } => memory.put_page(address, &bytes.0)?,
            Effect::Spawn { hart, space } => {
                placed(self.add_hart(HartId(hart), self.hart.clone(), SpaceId(space)), hart)?;
            }
            Effect::Fork { space } => placed(self.fork(SpaceId(space)), space)?,
            Effect::Enter { space } => self.move_to(SpaceId(space)),
            Effect::Switch { hart } => placed(self.switch_counting_on(model, HartId(hart)), hart)?,
            Effect::Remove { hart } => placed(self.remove_hart(HartId(hart)), hart)?,
            Effect::Note { .. }
            | Effect::Output { .. }
            | Effect::SignalDue(_)
            | Effect::Handler(_)
            | Effect::End(_) => {}
        }
        Ok(())
    }

    /// Threads take turns on one core, so its counters go on from one to the next.
    fn switch_counting_on(&mut self, model: &Model, id: HartId) -> Option<()> {
        let counters = model.slots().iter().filter(|info| info.kind == SlotKind::Counter);
        let counts: Vec<_> = counters.map(|info| (info.slot, self.hart.get(info.slot))).collect();
        self.switch_to(id)?;
        counts.into_iter().for_each(|(slot, count)| self.hart.set(slot, count));
        Some(())
    }

    /// The effects that turn `earlier` into this state, as far as registers have names. They are
    /// given one at a time, since they can hold all of memory.
    pub fn changes_since(&self, earlier: &Self, model: &Model, mut found: impl FnMut(Effect)) {
        // The harts are followed on a copy, whose spaces keep the contents that they had.
        let mut rebuilt = earlier.clone();
        let mut follow = |rebuilt: &mut Self, effect: Effect| {
            if !matches!(effect, Effect::Page { .. } | Effect::Discard { .. } | Effect::Layout(_)) {
                rebuilt.apply(model, &effect).expect("the effect was chosen to fit");
            }
            found(effect);
        };
        let mut harts = self.harts();
        harts.sort_by_key(|&(id, _)| id == self.running());
        let mut described = std::collections::BTreeSet::new();
        for (id, space) in harts {
            if rebuilt.hart_of(id).is_none() {
                let space = rebuilt.space().0;
                follow(&mut rebuilt, Effect::Spawn { hart: id.0, space });
            }
            follow(&mut rebuilt, Effect::Switch { hart: id.0 });
            follow(&mut rebuilt, Effect::Enter { space: space.0 });
            let hart = self.hart_of(id).expect("the hart was listed");
            let changes = register_changes(model, hart, &rebuilt.hart);
            changes.into_iter().for_each(|effect| follow(&mut rebuilt, effect));
            if described.insert(space) {
                let (before, mut spaces) = (rebuilt.memory.clone(), self.spaces());
                let (_, memory) = spaces.find(|it| it.0 == space).expect("a hart's space exists");
                memory.changes_since(&before, |effect| follow(&mut rebuilt, effect));
            }
        }
        for (id, _) in rebuilt.harts().into_iter().filter(|(id, _)| self.hart_of(*id).is_none()) {
            follow(&mut rebuilt, Effect::Remove { hart: id.0 });
        }
        self.memory.object_changes_since(&earlier.memory, found);
    }
}

/// CSRs come first, since writing one can change a slot.
fn register_changes(model: &Model, hart: &Hart, earlier: &Hart) -> Vec<Effect> {
    let (mut rebuilt, mut effects) = (earlier.clone(), Vec::new());
    let mut set = |rebuilt: &mut Hart, register: Register, value| {
        if register.set(model, rebuilt, value).is_ok() {
            effects.push(Effect::Register(register, value));
        }
    };
    let read = |hart: &Hart, number| model.read_csr(hart, number).ok()?.as_u64();
    let mut slots_alone = earlier.clone();
    model.slots().iter().for_each(|info| slots_alone.set(info.slot, hart.get(info.slot)));
    let csrs = if slots_alone == *hart { &[] } else { model.csrs() };
    // A write of vl is cut to what vtype allows, so vl comes last.
    let vl = |wanted| csrs.iter().filter(move |csr| (csr.number == VL) == wanted);
    for csr in vl(false).chain(vl(true)) {
        if let Some(value) = read(hart, csr.number)
            && read(&slots_alone, csr.number) != Some(value)
        {
            set(&mut rebuilt, Register::Csr(csr.number), value);
        }
    }
    for slot in model.slots().iter().map(|info| info.slot) {
        if hart.get(slot) != rebuilt.get(slot) {
            set(&mut rebuilt, Register::of(model, slot), hart.get(slot));
        }
    }
    effects
}
