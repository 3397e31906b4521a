//! Finds the template for an instruction word, and has the model traced when there is none yet.

use super::premises::{PremiseId, Premises};
use super::shelf::Shelf;
use super::template::{Template, Traits};
use rustc_hash::FxHashMap;
use std::time::{Duration, Instant};
use strata_isa::trace::{Assumption, CellMap, Effects, Notices, Role, Trace};
use strata_isa::{Slot, SlotKind};
use strata_term::{Op, Term, post_order};

/// A word with more forms reads a register that keeps changing. It is left to the evaluator.
const MOST_PER_WORD: usize = 300;
/// So many forms of one word, or ten times as many of one opcode, are kept for later runs.
const MOST_SHELVED: usize = 12;
/// A change of control that assumes more bits of one register would need too many blocks.
const MOST_TESTED_BITS: u32 = 16;
const RECENT: usize = 1 << 12;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FormId(u32);

/// What some instruction words do, while some assumptions hold.
pub struct Form {
    mask: u32,
    value: u32,
    /// Of modes and other bits that often change, which compiled code tests for itself.
    pub modes: Vec<Assumption>,
    others: Vec<Assumption>,
    /// `None` for the evaluator.
    pub template: Option<Template>,
    /// What the compiler takes in its place, for one word that uses vectors.
    with_lanes: Option<Template>,
    pub kind: Kind,
    pub notices: Notices,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// It can be compiled. Its template leaves the counters to the premise.
    Ordinary { premise: PremiseId, writes: Writes },
    /// It traps, waits, uses a counter, or is for one value of a register that has many.
    System,
}

/// The weightiest kind of cell that a form writes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub enum Writes {
    Slots,
    /// Its block ends with it.
    Mode,
    /// Compiled code is left after it, since the view may change or an interrupt be due.
    Control,
}

impl Kind {
    /// For one that cannot be compiled, the worst.
    pub fn writes(self) -> Writes {
        if let Self::Ordinary { writes, .. } = self { writes } else { Writes::Control }
    }
}

/// A form as it is before it has a place among the others.
#[derive(serde::Serialize, serde::Deserialize)]
struct Lowered {
    mask: u32,
    value: u32,
    assumptions: Vec<Assumption>,
    template: Option<Template>,
    with_lanes: Option<Template>,
    /// `None` if it cannot be compiled.
    counting: Option<Counting>,
    notices: Notices,
}

/// What an ordinary instruction does beside its template.
#[derive(serde::Serialize, serde::Deserialize)]
struct Counting {
    /// Each counter's cell, and its step.
    pace: Vec<(u16, u64)>,
    writes: Writes,
}

pub struct Forms {
    all: Vec<Form>,
    /// By the bits that every encoding fixes, the commonest first.
    general: FxHashMap<u32, Vec<FormId>>,
    /// Those of a single word.
    exact: FxHashMap<u32, Vec<FormId>>,
    /// For each length of instruction.
    opcode_bits: [u32; 5],
    recent: Box<[(u32, Option<FormId>); RECENT]>,
    pub premises: Premises,
    /// The bits of each cell that have been seen to decide whether an interrupt is due.
    pub interrupt_bits: Vec<Assumption>,
    pub shelf: Shelf,
    /// How many were traced in this run, and how long that took.
    pub traced: u64,
    pub time: Duration,
}

impl std::ops::Index<FormId> for Forms {
    type Output = Form;

    fn index(&self, id: FormId) -> &Form {
        &self.all[id.0 as usize]
    }
}

impl Form {
    /// The template to compile. Its fixed nodes are then in `values`, if the other's were.
    pub fn for_compiler(&self, values: &mut [u64]) -> Option<&Template> {
        self.with_lanes.as_ref().inspect(|it| _ = it.fix(self.value.into(), values));
        self.compiled()
    }

    pub fn compiled(&self) -> Option<&Template> {
        self.with_lanes.as_ref().or(self.template.as_ref())
    }

    #[inline]
    pub fn serves(&self, word: u32, cells: &[u64], values: &mut [u64]) -> bool {
        word & self.mask == self.value
            && Assumption::all_hold(&self.modes, cells)
            && Assumption::all_hold(&self.others, cells)
            && self.template.as_ref().is_none_or(|template| template.fix(word.into(), values))
    }
}

impl Forms {
    pub fn new(map: &mut CellMap) -> Self {
        let (all, general, exact, premises, interrupt_bits, traced, time) = Default::default();
        let opcode_bits = std::array::from_fn(|length| map.opcode_bits(length as u8));
        let recent = Box::new([(0, None); RECENT]);
        let shelf = Shelf::open(map);
        Self {
            all,
            general,
            exact,
            opcode_bits,
            recent,
            premises,
            interrupt_bits,
            shelf,
            traced,
            time,
        }
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    /// The form of a word for these cells. Its template's fixed nodes are then in `values`.
    #[inline]
    pub fn select(
        &mut self,
        (map, traits): (&mut CellMap, &Traits),
        (word, length): (u32, u8),
        cells: &[u64],
        values: &mut [u64],
    ) -> Option<FormId> {
        let place = (word.wrapping_mul(0x9e37_79b1) >> 20) as usize % RECENT;
        if let (known, Some(id)) = self.recent[place]
            && known == word
            && self[id].serves(word, cells, values)
        {
            return Some(id);
        }
        let opcode = word & self.opcode_bits[usize::from(length)];
        let id = self
            .find(opcode, word, cells, values)
            .or_else(|| self.make((map, traits), (opcode, word, length), cells, values))?;
        self.recent[place] = (word, Some(id));
        Some(id)
    }

    fn find(
        &mut self,
        opcode: u32,
        word: u32,
        cells: &[u64],
        values: &mut [u64],
    ) -> Option<FormId> {
        let mut among = |ids: Option<&mut Vec<FormId>>| {
            let ids = ids?;
            let place =
                ids.iter().position(|id| self.all[id.0 as usize].serves(word, cells, values))?;
            ids.swap(place, place / 2);
            Some(ids[place / 2])
        };
        among(self.general.get_mut(&opcode)).or_else(|| among(self.exact.get_mut(&word)))
    }

    #[cold]
    fn make(
        &mut self,
        (map, traits): (&mut CellMap, &Traits),
        (opcode, word, length): (u32, u32, u8),
        cells: &[u64],
        values: &mut [u64],
    ) -> Option<FormId> {
        for form in self.shelf.take::<Lowered>(opcode) {
            self.add(opcode, form, map);
        }
        if let Some(id) = self.find(opcode, word, cells, values) {
            return Some(id);
        }
        let of_word = self.exact.get(&word).map_or(0, Vec::len);
        (of_word < MOST_PER_WORD).then_some(())?;
        let started = Instant::now();
        let trace = map.trace_instruction(cells, word, length);
        let mut form = lower(trace, word, map, traits);
        let of_opcode = self.general.get(&opcode).map_or(0, Vec::len);
        if of_opcode >= 4 * MOST_PER_WORD {
            (form.mask, form.value) = (u32::MAX, word);
        }
        let is_rare = match form.mask {
            u32::MAX => of_word >= MOST_SHELVED || form.with_lanes.is_some(),
            _ => of_opcode >= 10 * MOST_SHELVED,
        };
        if !is_rare {
            self.shelf.put(opcode, &form);
        }
        let id = self.add(opcode, form, map);
        (self.traced, self.time) = (self.traced + 1, self.time + started.elapsed());
        self[id].serves(word, cells, values).then_some(id)
    }

    fn add(&mut self, opcode: u32, form: Lowered, map: &CellMap) -> FormId {
        let Lowered { mask, value, assumptions, template, with_lanes, counting, notices } = form;
        let changes_control = counting.as_ref().is_some_and(|it| it.writes == Writes::Control);
        let is_tested = |it: &Assumption| match map.role(it.cell) {
            Role::Changing => changes_control || self.is_fleeting(it),
            role => role == Role::Mode,
        };
        let (modes, others): (Vec<_>, Vec<_>) = assumptions.into_iter().partition(is_tested);
        let kind = counting.map_or(Kind::System, |Counting { pace, writes }| Kind::Ordinary {
            premise: self.premises.of(others.clone(), pace),
            writes,
        });
        let id = FormId(self.all.len() as u32);
        match mask {
            u32::MAX => self.exact.entry(value).or_default().push(id),
            _ => self.general.entry(opcode).or_default().push(id),
        }
        self.all.push(Form { mask, value, modes, others, template, with_lanes, kind, notices });
        id
    }

    /// A form that is never selected, since it does not say all that the word does.
    pub fn add_fault(&mut self, trace: Trace, traits: &Traits) -> Option<FormId> {
        let Trace { mask, value, assumptions: others, effects } = trace;
        let (template, notices) = (Template::new(effects.as_ref()?, traits)?, effects?.notices);
        let (template, (modes, with_lanes), kind) =
            (Some(template), Default::default(), Kind::System);
        self.all.push(Form { mask, value, modes, others, template, with_lanes, kind, notices });
        self.traced += 1;
        Some(FormId(self.all.len() as u32 - 1))
    }

    /// A premise with such bits would be found out of date at every turn.
    fn is_fleeting(&self, assumed: &Assumption) -> bool {
        self.interrupt_bits
            .iter()
            .any(|bits| bits.cell == assumed.cell && bits.mask & assumed.mask != 0)
    }
}

fn lower(trace: Trace, word: u32, map: &CellMap, traits: &Traits) -> Lowered {
    let Trace { mask, value, assumptions, effects } = trace;
    let is_narrow = |it: &Assumption| {
        map.role(it.cell) == Role::Changing && it.mask.count_ones() > MOST_TESTED_BITS
    };
    let ordinary = effects.as_ref().and_then(|effects| as_ordinary(effects, map));
    let ordinary =
        ordinary.filter(|it| it.0.writes != Writes::Control || !assumptions.iter().any(is_narrow));
    let (counting, effects) = match ordinary {
        Some((counting, rest)) => (Some(counting), Some(rest)),
        None => (None, effects),
    };
    let template = effects.as_ref().and_then(|effects| Template::new(effects, traits));
    let notices = effects.as_ref().map(|it| it.notices).unwrap_or_default();
    let is_vector = |cell: u16| traits.vector_cells.contains(&cell);
    let uses_vectors = |effects: &Effects| {
        let mut written = effects.writes.iter().filter_map(|write| write.0.as_u64());
        written.any(|cell| is_vector(cell as u16))
            || effects.bits_read().iter().any(|read| is_vector(read.0))
    };
    let packable = effects.filter(|it| mask == u32::MAX && counting.is_some() && uses_vectors(it));
    let with_lanes = packable.and_then(|effects| Template::with_lanes(&effects, traits));
    let (mask, value) = if template.is_some() { (mask, value) } else { (u32::MAX, word) };
    let counting = counting.filter(|_| template.is_some());
    Lowered { mask, value, assumptions, template, with_lanes, counting, notices }
}

/// If the effects can be compiled: what they do to the counters, and the rest of them.
fn as_ordinary(effects: &Effects, map: &CellMap) -> Option<(Counting, Effects)> {
    let model = map.model();
    let is_counter = |cell: u16| {
        map.role(cell) == Role::Slot && model.slot_info(Slot(cell)).kind == SlotKind::Counter
    };
    let (mut pace, mut writes, mut weightiest) = (Vec::new(), Vec::new(), Writes::Slots);
    for &(number, new) in &effects.writes {
        match number.as_u64().map(|cell| (cell as u16, map.role(cell as u16))) {
            Some((cell, _)) if is_counter(cell) => {
                let (base, step) = new.base_and_offset();
                (base == Some(Term::register(cell, 64))).then_some(())?;
                pace.push((cell, step as u64));
                continue;
            }
            Some((_, Role::Steady | Role::Changing)) => weightiest = Writes::Control,
            Some((_, Role::Mode)) => weightiest = weightiest.max(Writes::Mode),
            _ => {}
        }
        writes.push((number, new));
    }
    let effects = Effects { writes, ..effects.clone() };
    let reads_counter = |part: &Term| matches!(part.op(), Op::Register(cell) if is_counter(cell));
    pace.sort_unstable();
    let is_ordinary = effects.trap.is_none()
        && effects.notices == Notices::default()
        && !post_order(effects.terms()).iter().any(reads_counter);
    is_ordinary.then_some((Counting { pace, writes: weightiest }, effects))
}
