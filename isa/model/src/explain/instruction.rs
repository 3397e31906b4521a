//! One instruction explained: its fields, its Sail clause, and its effect as formulas.

use super::narrator::Narrator;
use crate::merge::{self, MergingHost, Path};
use crate::thread::{Progress, Thread, World};
use crate::{Ending, Excerpt, Hart, Model, SailError, SlotKind, Value};
use std::collections::BTreeSet;
use std::fmt;
use strata_base::Span;
use strata_sail::ir::GlobalId;
use strata_term::{Op, Term};

#[derive(Clone, Debug, serde::Serialize)]
pub struct Explanation {
    /// In hexadecimal, as long as the instruction.
    pub word: String,
    pub assembly: String,
    pub model: String,
    /// The model's own form of the instruction.
    pub decoded: String,
    /// From the top bit down.
    pub fields: Vec<BitRun>,
    /// There are two when one instruction is defined as another.
    pub clauses: Vec<Excerpt>,
    /// The comments above those clauses.
    pub notes: Vec<String>,
    /// Every right-hand side means values from before the instruction.
    pub effects: Vec<String>,
}

/// Neighbouring bits with one purpose.
#[derive(Clone, Debug, serde::Serialize)]
pub struct BitRun {
    pub high: u32,
    pub low: u32,
    pub bits: String,
    /// The operand, or `fixed` for bits that choose the instruction.
    pub name: String,
    /// The whole operand's value.
    pub value: Option<String>,
    /// How the assembly spells that.
    pub spelling: Option<String>,
}

impl Model {
    /// The effects are those in the highest privilege, with memory that allows every access. The model
    /// should be loaded for user mode, in which floats are on and traps change nothing.
    pub fn explain(&self, word: u32) -> Result<Explanation, SailError> {
        let width = 8 * u32::from(self.instruction_length(word as u16)?);
        let word = word & crate::value::low_mask(width) as u32;
        let mut hart = self.reset(0)?;
        if self.defines("strata_set_privilege") {
            self.set_privilege(&mut hart, 3)?;
        }
        let example = self.choose_vector_type(&mut hart, word);
        let (decoded, assembly) = (self.decode(word)?, self.disassemble(word)?);
        let mut spans = self.clauses_run(&hart, word)?;
        if spans.is_empty() {
            spans.push(self.clause_for(&decoded)?.0);
        }
        let (clauses, notes): (Vec<_>, Vec<_>) =
            spans.iter().map(|&span| Excerpt::with_comments(self, span)).unzip();
        let mentions = clauses.iter().map(|clause| &*clause.text).chain([&*assembly]);
        let mentions =
            mentions.chain(self.binding.state.named_in_formulas.iter().map(String::as_str));
        let mentions: BTreeSet<_> = mentions
            .flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_'))
            .collect();
        let effects = self.effects(&hart, word, width, &BTreeSet::new());
        let effects = effects.map(|plain| match example {
            Some(example) => [vec![example], plain].concat(),
            None if self.is_vector_word(word) => plain,
            None => self.effects(&hart, word, width, &mentions).unwrap_or(plain),
        });
        let effects = effects.unwrap_or_else(|error| match error {
            SailError::Host => vec![self.interruption(&hart, word)],
            other => vec![format!("it has no formula: {other}")],
        });
        Ok(Explanation {
            word: format!("0x{word:00$x}", width as usize / 4),
            model: format!("{} {}, XLEN {}", self.name(), self.version(), self.xlen()),
            decoded: self.show(&decoded),
            fields: self.bit_runs(word, width)?,
            notes: notes.concat(),
            assembly,
            clauses,
            effects,
        })
    }

    fn bit_runs(&self, word: u32, width: u32) -> Result<Vec<BitRun>, SailError> {
        let fields = self.fields(word)?;
        let owner = |bit: &u32| fields.iter().find(|field| field.mask >> bit & 1 == 1);
        let downwards: Vec<_> = (0..width).rev().collect();
        let run = |bits: &[u32]| BitRun {
            high: bits[0],
            low: bits[bits.len() - 1],
            bits: bits.iter().map(|bit| if word >> bit & 1 == 1 { '1' } else { '0' }).collect(),
            name: owner(&bits[0]).map_or("fixed", |field| &field.name).into(),
            value: owner(&bits[0]).map(|field| self.show(&field.value)),
            spelling: owner(&bits[0]).and_then(|field| self.spelling_of(word, field.mask)),
        };
        Ok(downwards.chunk_by(|a, b| owner(a) == owner(b)).map(run).collect())
    }

    /// The one operand of the assembly that changes along with some of these bits.
    fn spelling_of(&self, word: u32, mask: u32) -> Option<String> {
        let operands = |word| {
            let text = self.disassemble(word).unwrap_or_default();
            let parts = text.split([' ', ',', '(', ')']).filter(|part| !part.is_empty());
            parts.map(str::to_owned).collect::<Vec<_>>()
        };
        let own = operands(word);
        let flips = (0..32).map(|bit| 1 << bit).filter(|bit| mask & bit != 0);
        flips.map(|bit| operands(word ^ bit)).find_map(|other| {
            let mut changed = (0..own.len()).filter(|&at| other.get(at) != own.get(at));
            let at = changed.next().filter(|&at| at > 0 && changed.next().is_none())?;
            Some(own[at].clone())
        })
    }

    /// For an instruction that completes on no path.
    fn interruption(&self, hart: &Hart, word: u32) -> String {
        match self.try_alone(hart, word) {
            Ending::Traps(cause) => {
                format!("on a hart just out of reset, it traps: {}", crate::trap_name(cause))
            }
            Ending::Waits => "it waits for an interrupt".into(),
            Ending::Other => "it has no formula".into(),
        }
    }

    fn tick_of(&self, word: u32) -> Result<Thread, SailError> {
        let mut thread = Thread::start(self, self.step_function, &[])?;
        thread.instruction = Some(Term::constant(32, word.into()));
        Ok(thread)
    }

    /// The clauses of `execute` that a tick runs, on registers that are all zero.
    fn clauses_run(&self, hart: &Hart, word: u32) -> Result<Vec<Span>, SailError> {
        let (execute, mut thread) = (self.function(&self.binding.execute)?, self.tick_of(word)?);
        let mut world =
            World { model: self, hart: &mut hart.clone(), host: &mut Narrator::default() };
        let mut spans = Vec::new();
        while let Ok(Progress::Running) = thread.run(&mut world, true) {
            let Some(top) = thread.stack.last().filter(|top| top.function == execute) else {
                continue;
            };
            let clause = top.clause(self);
            if clause.places.get(top.next as usize).is_some_and(|place| place.stop)
                && !spans.contains(&clause.span)
            {
                spans.push(clause.span);
            }
        }
        Ok(spans)
    }

    /// Runs a tick with every slot unknown, and every other register that `mentions` names.
    fn effects(
        &self,
        hart: &Hart,
        word: u32,
        width: u32,
        mentions: &BTreeSet<&str>,
    ) -> Result<Vec<String>, SailError> {
        let mut before = hart.clone();
        let context: Vec<_> =
            self.registers().filter(|(register, _)| !self.holds_slots[register.index()]).collect();
        for &(register, name) in context.iter().filter(|(_, name)| mentions.contains(name)) {
            if let Value::Bits { width, .. } = *hart.register(register) {
                *before.register_mut(register) = Value::from_term(Term::symbol(name, width));
            }
        }
        self.scalar_slots()
            .iter()
            .for_each(|info| before.set_term(info.slot, Term::symbol(&info.name, info.width)));
        if self.is_vector_word(word) && !self.too_wide.is_empty() {
            return Ok(vec![format!("it has no formula: {}", crate::NoSummary::TooWide)]);
        }
        self.name_lanes(&mut before);
        // No model lets pc be odd unless its instructions are single bytes, so that is no condition.
        let mut thread = self.tick_of(word)?;
        if width > 8 {
            thread.assume(before.term(self.pc()).bit(0).not());
        }
        let mut narrator = Narrator::assuming(&thread.facts);
        let after = merge::run(self, thread, before.clone(), &mut narrator)?;

        narrator.follow(&after.thread.facts);
        let mut lines = narrator.lines(narrator.condition());
        let is_even = |term: Term| {
            let (base, offset) = term.base_and_offset();
            width > 8 && base == Some(before.term(self.pc())) && offset % 2 == 0
        };
        let guard = narrator.condition().substitute(|part| match (part.op(), part.args()) {
            (Op::Extract { low: 0 }, &[whole]) if part.width() == 1 && is_even(whole) => {
                Some(Term::FALSE)
            }
            _ => None,
        });
        lines.extend(self.lane_effects(&before, &after.hart));
        lines.extend(self.slot_effects(&before, &after, width));
        lines.extend(context.iter().flat_map(|&(register, name)| {
            self.context_effects(register, name, &before, &after.hart)
        }));
        lines.extend(
            Some(guard)
                .filter(|guard| *guard != Term::TRUE)
                .map(|guard| format!("it traps unless {guard}")),
        );
        let uses_default_rounding =
            lines.iter().any(|line| line.contains("_flags")) && self.rounds_dynamically(hart, word);
        lines.extend(uses_default_rounding.then(|| "it rounds as frm says".into()));
        Ok(lines)
    }

    /// Whether the summary changes with `frm`.
    fn rounds_dynamically(&self, hart: &Hart, word: u32) -> bool {
        let summary_under = |mode| {
            let mut hart = hart.clone();
            self.write_csr(&mut hart, self.csr("frm")?.number, mode).ok()?;
            self.summarise(&hart, word).ok()
        };
        summary_under(0) != summary_under(1)
    }

    /// pc comes last. A counter is shown only if it does something other than count.
    fn slot_effects(&self, before: &Hart, after: &Path, width: u32) -> Vec<String> {
        let (pc, others) = self.scalar_slots().split_at(1);
        let effect = |info: &crate::SlotInfo| {
            let (old, new) = (before.term(info.slot), after.hart.term(info.slot));
            let only_counts =
                info.kind == SlotKind::Counter && new.base_and_offset().0 == Some(old);
            let falls_through =
                info.kind == SlotKind::Pc && new == old.add(old.like((width / 8).into()));
            (falls_through || (old != new && !only_counts))
                .then(|| format!("{} = {new}", info.name))
        };
        others.iter().chain(pc).filter_map(effect).collect()
    }

    fn context_effects(
        &self,
        register: GlobalId,
        name: &str,
        before: &Hart,
        after: &Hart,
    ) -> Vec<String> {
        let (old, new) = (before.register(register), after.register(register));
        let fields = &self.program.globals[register.index()].fields;
        match old.as_term().zip(new.as_term()) {
            _ if old == new => Vec::new(),
            Some((old, new)) if !fields.is_empty() => {
                let fields =
                    fields.iter().filter(|(_, high, low)| low <= high && *high < old.width());
                let changed = fields.filter(|(_, high, low)| {
                    old.extract(*high, *low) != field_of(new, *high, *low)
                });
                changed
                    .map(|(field, high, low)| {
                        format!("{name}.{field} = {}", field_of(new, *high, *low))
                    })
                    .collect()
            }
            _ => vec![format!("{name} = {}", self.show(new))],
        }
    }
}

/// Looks inside selections, since most fields are the same on both sides.
fn field_of(term: Term, high: u32, low: u32) -> Term {
    match (term.op(), term.args()) {
        (Op::Select, &[condition, a, b]) => {
            condition.select(field_of(a, high, low), field_of(b, high, low))
        }
        (Op::Extract { low: base }, &[whole]) => field_of(whole, base + high, base + low),
        (Op::ZeroExtend, &[part]) | (Op::Concat, &[_, part]) if high < part.width() => {
            field_of(part, high, low)
        }
        (Op::Concat, &[top, rest]) if low >= rest.width() => {
            field_of(top, high - rest.width(), low - rest.width())
        }
        _ => term.extract(high, low),
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            out,
            "{}  {}  ({})\n\nFields: {}",
            self.word, self.assembly, self.model, self.decoded
        )?;
        let widest = self.fields.iter().map(|run| run.bits.len()).max().unwrap_or(0);
        for run in &self.fields {
            let range = if run.high == run.low {
                run.low.to_string()
            } else {
                format!("{}..{}", run.high, run.low)
            };
            let value = run.value.as_ref().map(|value| format!(" = {value}")).unwrap_or_default();
            let spelling =
                run.spelling.as_ref().map(|text| format!(" ({text})")).unwrap_or_default();
            writeln!(out, "  {range:>6}  {:widest$}  {}{value}{spelling}", run.bits, run.name)?;
        }
        self.clauses.iter().try_for_each(|clause| writeln!(out, "\nSail: {clause}"))?;
        self.notes.iter().try_for_each(|note| writeln!(out, "  {note}"))?;
        write!(out, "\nEffect:")?;
        self.effects.iter().try_for_each(|effect| write!(out, "\n  {effect}"))
    }
}
