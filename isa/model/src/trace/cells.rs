//! A hart as an array of 64-bit cells: its slots, and then one cell for each control register.

use crate::hart::{Edits, Home};
use crate::value::low_mask;
use crate::{Encoding, Hart, Model, Slot, SlotKind, Value};
use rustc_hash::FxHashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use strata_sail::ir::GlobalId;
use strata_term::Term;

/// How a trace treats a cell. The binding names the changing registers and the modes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Slot,
    /// Known, so a trace that reads it is for one value.
    Steady,
    /// Unknown. A trace assumes only the bits that the model branches on.
    Changing,
    /// Known, though ordinary code changes it all the time.
    Mode,
}

/// That `cells[cell] & mask == value`.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub struct Assumption {
    pub cell: u16,
    pub mask: u64,
    pub value: u64,
}

impl Assumption {
    pub fn present(cell: u16, mask: u64, cells: &[u64]) -> Self {
        Self { cell, mask, value: cells[usize::from(cell)] & mask }
    }

    #[inline]
    pub fn all_hold(assumptions: &[Self], cells: &[u64]) -> bool {
        assumptions.iter().all(|it| cells[usize::from(it.cell)] & it.mask == it.value)
    }

    /// The list has one for each cell, in order, and none that contradicts this.
    pub fn add_to(self, list: &mut Vec<Self>) {
        match list.binary_search_by_key(&self.cell, |known| known.cell) {
            Ok(at) => {
                list[at].mask |= self.mask;
                list[at].value |= self.value;
            }
            Err(at) if self.mask != 0 => list.insert(at, self),
            Err(_) => {}
        }
    }
}

pub(super) struct Control {
    pub register: GlobalId,
    pub role: Role,
    /// `None` if it is not bits or a bool. The cell then holds a number for the whole value.
    pub leaf: Option<Term>,
    /// The bits below this one are a slot.
    pub low: u32,
}

/// A group of registers that the model reaches by indexing one vector.
pub(super) struct File {
    pub vector: GlobalId,
    pub first_cell: u16,
    pub length: u32,
    pub width: u32,
    pub has_zero: bool,
}

impl File {
    /// What an element of the vector holds when a trace starts.
    pub fn placeholder(&self, element: u32) -> Term {
        Term::register(u16::MAX - self.first_cell - element as u16, self.width)
    }
}

pub struct CellMap {
    pub(super) model: Arc<Model>,
    pub(super) controls: Vec<Control>,
    /// By [`GlobalId`].
    pub(super) cell_of: Vec<Option<u16>>,
    pub(super) files: Vec<File>,
    /// With a leaf in each register that can hold one.
    pub(super) unknown: Hart,
    pub(super) encodings: Vec<Encoding>,
    pub(super) numbered: Vec<Value>,
    numbers: FxHashMap<Value, u64>,
    /// The cells as they were when the hart was last equal to them.
    shared: Vec<u64>,
    stamp: u64,
}

impl CellMap {
    pub fn new(model: &Arc<Model>) -> Self {
        static MAPS: AtomicU64 = AtomicU64::new(1);
        let mut map = Self {
            model: model.clone(),
            controls: Vec::new(),
            cell_of: vec![None; model.program.globals.len()],
            files: files_of(model),
            unknown: model.with_unknown_slots(&model.initial),
            encodings: (1..=4).flat_map(|length| model.encodings(length)).collect(),
            numbered: Vec::new(),
            numbers: FxHashMap::default(),
            shared: Vec::new(),
            stamp: MAPS.fetch_add(1, Ordering::Relaxed) << 44,
        };
        model.registers().for_each(|(register, name)| map.add_control(register, name));
        for file in &map.files {
            let elements = (0..file.length).map(|it| Value::from_term(file.placeholder(it)));
            *map.unknown.register_mut(file.vector) = Value::Vector(elements.collect());
        }
        map.shared = vec![0; map.count()];
        map
    }

    fn add_control(&mut self, register: GlobalId, name: &str) {
        let (model, cell) = (&self.model, self.count() as u16);
        let low = model.partly_dynamic.iter().find(|part| part.0 == register).map(|part| part.1);
        if model.holds_slots[register.index()] && low.is_none() {
            return;
        }
        let (value, low) = (self.unknown.register_mut(register), low.unwrap_or(0));
        let whole = value.as_term().filter(|term| term.width() <= 64);
        let leaf = whole.map(|whole| Term::register(cell, whole.width() - low));
        match whole.zip(leaf) {
            Some((_, leaf)) if value.is_bool() => *value = Value::from_condition(leaf),
            Some((_, leaf)) if low == 0 => *value = Value::from_term(leaf),
            Some((whole, leaf)) => *value = Value::from_term(leaf.concat(whole.truncate(low))),
            None => {}
        }
        let is_among = |names: &[String]| leaf.is_some() && names.iter().any(|it| it == name);
        let role = match &model.binding.state {
            state if is_among(&state.modes) => Role::Mode,
            state if is_among(&state.changing) => Role::Changing,
            _ => Role::Steady,
        };
        self.cell_of[register.index()] = Some(cell);
        self.controls.push(Control { register, role, leaf, low });
    }

    pub fn model(&self) -> &Arc<Model> {
        &self.model
    }

    pub fn count(&self) -> usize {
        self.model.slots().len() + self.controls.len()
    }

    /// The values that are not bits, in the order of the numbers that cells hold for them.
    pub fn numbered_values(&self) -> &[Value] {
        &self.numbered
    }

    pub(super) fn control(&self, cell: u16) -> Option<&Control> {
        self.controls.get(usize::from(cell).checked_sub(self.model.slots().len())?)
    }

    pub fn role(&self, cell: u16) -> Role {
        self.control(cell).map_or(Role::Slot, |control| control.role)
    }

    /// The bits that every encoding of this length fixes.
    pub fn opcode_bits(&self, length: u8) -> u32 {
        let masks = self.encodings.iter().filter(|it| it.length == length).map(|it| it.mask);
        masks.reduce(|a, b| a & b).unwrap_or(0)
    }

    pub fn number_of(&mut self, value: &Value) -> u64 {
        self.numbers.get(value).copied().unwrap_or_else(|| {
            self.numbers.insert(value.clone(), self.numbered.len() as u64);
            self.numbered.push(value.clone());
            self.numbered.len() as u64 - 1
        })
    }

    /// Makes the cells equal to the hart.
    #[inline]
    pub fn read(&mut self, hart: &Hart, cells: &mut [u64]) {
        if hart.edits.stamp != self.stamp {
            self.read_all(hart);
            return cells[..self.shared.len()].copy_from_slice(&self.shared);
        }
        let mut slots = hart.edits.slots;
        while slots != 0 {
            let slot = Slot(slots.trailing_zeros() as u16);
            cells[slot.index()] = hart.get(slot);
            self.shared[slot.index()] = cells[slot.index()];
            slots &= slots - 1;
        }
    }

    fn read_all(&mut self, hart: &Hart) {
        let first = self.model.slots().len();
        self.stamp += 1;
        (0..first).for_each(|slot| self.shared[slot] = hart.get(Slot(slot as u16)));
        for cell in first..self.count() {
            let Control { register, leaf, low, .. } = self.controls[cell - first];
            let value = hart.register(register);
            if leaf.is_some() {
                self.shared[cell] = value.as_u64().unwrap_or(0) >> low;
            } else if self.numbered.get(self.shared[cell] as usize) != Some(value) {
                self.shared[cell] = self.number_of(value);
            }
        }
    }

    /// Makes the hart equal to the cells. It must not have changed since they were read or written.
    #[inline]
    pub fn write(&mut self, hart: &mut Hart, cells: &[u64]) {
        const CHUNK: usize = 16;
        let (count, first) = (self.shared.len(), self.write_integers(hart, cells));
        self.write_cell(hart, 0, cells[0]);
        self.shared[0] = cells[0];
        for start in (first..count).step_by(CHUNK) {
            let chunk = start..count.min(start + CHUNK);
            let pairs = cells[chunk.clone()].iter().zip(&self.shared[chunk.clone()]);
            if pairs.fold(0, |differs, (new, old)| differs | (new ^ old)) == 0 {
                continue;
            }
            for cell in chunk {
                if std::mem::replace(&mut self.shared[cell], cells[cell]) != cells[cell] {
                    self.write_cell(hart, cell as u16, cells[cell]);
                }
            }
        }
        self.stamp += 1;
        hart.edits = Edits { stamp: self.stamp, slots: 0 };
    }

    /// Most of them change in any run, so they are written together where they are one vector that
    /// follows the pc. Gives the first cell that is left.
    #[inline]
    fn write_integers(&mut self, hart: &mut Hart, cells: &[u64]) -> usize {
        let Some(file) = self
            .files
            .first()
            .filter(|it| it.first_cell == 1 && self.model.holds_slots[it.vector.index()])
        else {
            return 1;
        };
        let (Value::Vector(elements), end) =
            (hart.register_mut(file.vector), 1 + file.length as usize)
        else {
            return 1;
        };
        for (element, &new) in Arc::make_mut(elements).iter_mut().zip(&cells[1..end]) {
            if let Value::Bits { value, .. } = element {
                *value = new;
            }
        }
        self.shared[1..end].copy_from_slice(&cells[1..end]);
        end
    }

    /// The same, whatever the hart holds.
    pub fn overwrite(&mut self, hart: &mut Hart, cells: &[u64]) {
        self.read_all(hart);
        self.write(hart, cells);
    }

    fn write_cell(&self, hart: &mut Hart, cell: u16, new: u64) {
        let Some(&Control { register, leaf, low, .. }) = self.control(cell) else {
            return hart.set(Slot(cell), new);
        };
        match (hart.register_mut(register), leaf) {
            (Value::Bits { value, .. }, Some(_)) => *value = *value & low_mask(low) | new << low,
            (value, Some(_)) => *value = Value::Bool(new == 1),
            (value, None) => *value = self.numbered[new as usize].clone(),
        }
    }
}

fn files_of(model: &Model) -> Vec<File> {
    let file = |group: &crate::binding::RegisterGroup| {
        let first = model.slot(group.names.first()?)?;
        let slots = &model.slots()[first.index()..][..group.names.len()];
        let (last, length) = (slots.last()?, slots.len() as u32);
        let own = || {
            let register = last.home?.register;
            let is_element = |(element, info): (u32, &crate::SlotInfo)| {
                info.home.is_none_or(|home| home == Home { register, element: Some(element) })
            };
            (0..).zip(slots).all(is_element).then_some(register)
        };
        let vector = group.indexed.as_ref().map_or_else(own, |name| model.register(name))?;
        let is_whole = model.initial.register(vector).parts()?.len() == slots.len();
        let is_scalar = matches!(last.kind, SlotKind::Integer(_) | SlotKind::Float(_));
        let (first_cell, width, has_zero) = (first.0, last.width, group.zero);
        (is_whole && is_scalar).then_some(File { vector, first_cell, length, width, has_zero })
    };
    model.binding.registers.iter().filter_map(file).collect()
}
