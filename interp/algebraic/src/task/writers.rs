//! Which variables the program's code can write.
//!
//! Every function's summaries are read for the addresses that they form. A variable can be written if
//! one of them is stored to, or escapes: into memory, a callee or a result. As in C, an address that
//! is made from one variable is taken not to reach another. A proof lists what it keeps by this.

use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use strata_base::{Control, Interruption};
use strata_isa::abi;
use strata_isa::{Hart, Model, Slot, Summary};
use strata_platform::CallLayout;
use strata_program::{Program, SymbolKind};
use strata_symbolic::successors;
use strata_term::{Op, Term};

/// How far before an array code may start an index, as in `a[i - 2]`.
const BEFORE_ARRAY: u64 = 16;

/// How far from its first part an address may lead: an offset to an anchor, and one from there.
const REACH: u64 = 4096;

/// Variables, by their places in the list that a scan is given.
pub type Variables = BTreeSet<usize>;

/// What a register holds, if that may be an address.
#[derive(Clone, PartialEq)]
enum Held {
    /// A number plus something unknown, or an address that still lacks its low bits.
    Upper(u64),
    Exact(u64),
    /// This address plus something unknown, which leads into these variables.
    Indexed(u64, Variables),
}

impl Held {
    fn address(&self) -> u64 {
        let (Self::Upper(address) | Self::Exact(address) | Self::Indexed(address, _)) = *self;
        address
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Holder {
    Register(Slot),
    /// At this offset from the stack pointer. An address that is kept there may serve for neighbours too.
    Spill(u128),
}

type Registers = BTreeMap<Holder, Held>;

/// Those of `variables` that nothing in the program can write. They must be in order, and apart.
pub fn never_written(
    program: &Program,
    layout: &CallLayout,
    model: &Model,
    hart: &Hart,
    variables: &[Range<u64>],
    control: &Control,
) -> Result<Variables, Interruption> {
    Scan::new(program, layout, model, hart, variables)
        .unwritten((0..variables.len()).collect(), control)
}

pub struct Scan<'a> {
    program: &'a Program,
    layout: &'a CallLayout,
    model: &'a Model,
    hart: &'a Hart,
    variables: &'a [Range<u64>],
    /// The functions that have not been read yet, from start to end.
    unread: BTreeMap<u64, u64>,
    used: Variables,
    written: Variables,
    callees: Vec<u64>,
    origins: FxHashMap<u32, Vec<(u64, bool)>>,
}

impl<'a> Scan<'a> {
    pub fn new(
        program: &'a Program,
        layout: &'a CallLayout,
        model: &'a Model,
        hart: &'a Hart,
        variables: &'a [Range<u64>],
    ) -> Self {
        let (used, written, callees, origins) = Default::default();
        Self {
            program,
            layout,
            model,
            hart,
            variables,
            unread: functions(program),
            used,
            written,
            callees,
            origins,
        }
    }

    /// The variables that these functions and their callees name.
    pub fn used_from(
        &mut self,
        entries: impl Iterator<Item = u64>,
        is_replaced: impl Fn(u64) -> bool,
        control: &Control,
    ) -> Result<Variables, Interruption> {
        self.callees.extend(entries);
        while let Some(address) = self.callees.pop() {
            control.check()?;
            let around =
                self.unread.range(..=address).next_back().filter(|function| address < *function.1);
            if let Some((&start, &end)) = around.filter(|_| !is_replaced(address)) {
                self.unread.remove(&start);
                self.read(start..end);
            }
        }
        Ok(self.used.clone())
    }

    /// Reads no more of the program than it takes to find each candidate's writer.
    pub fn unwritten(
        &mut self,
        mut candidates: Variables,
        control: &Control,
    ) -> Result<Variables, Interruption> {
        if !candidates.is_subset(&self.written) {
            self.find_pointers_in_memory();
        }
        loop {
            control.check()?;
            candidates.retain(|candidate| !self.written.contains(candidate));
            match self.unread.pop_first().filter(|_| !candidates.is_empty()) {
                Some((start, end)) if self.may_name(start..end, &candidates) => {
                    self.read(start..end)
                }
                Some(_) => {}
                None => return Ok(candidates),
            }
        }
    }

    /// A quick look at whether a function starts to form any address near these variables.
    fn may_name(&mut self, function: Range<u64>, variables: &Variables) -> bool {
        let mut pc = function.start;
        while pc < function.end {
            let word = self.word_at(pc);
            if !self.origins.contains_key(&word) {
                self.origins.insert(word, self.origins_of(word));
            }
            for &(origin, is_relative) in &self.origins[&word] {
                let address = if is_relative { origin.wrapping_add(pc) } else { origin };
                let address = address & strata_term::mask(self.model.xlen()) as u64;
                if variables
                    .range(
                        self.overlapping(
                            address.saturating_sub(REACH)..address.saturating_add(REACH),
                        ),
                    )
                    .next()
                    .is_some()
                {
                    return true;
                }
            }
            pc += length_of(word);
        }
        false
    }

    /// The addresses that an instruction forms from no other, and whether each is relative to the pc.
    fn origins_of(&self, word: u32) -> Vec<(u64, bool)> {
        let Ok(summary) = self.model.summarise(self.hart, word) else { return Vec::new() };
        let pc = self.model.slot_info(self.model.pc()).leaf;
        let terms = summary
            .writes
            .iter()
            .map(|write| write.1)
            .chain(summary.accesses.iter().map(|access| access.address));
        let origin = |term: Term| {
            Some((self.value(term, 0, &Registers::new())?.address(), term.leaves().contains(&pc)))
        };
        terms.filter_map(origin).collect()
    }

    /// Without the bytes that follow a short instruction.
    fn word_at(&self, pc: u64) -> u32 {
        let mut bytes = [0; 4];
        self.program.read(pc, &mut bytes);
        let word = u32::from_le_bytes(bytes);
        if length_of(word) == 2 { word & 0xffff } else { word }
    }

    fn find_pointers_in_memory(&mut self) {
        let size = self.program.xlen as usize / 8;
        for segment in &self.layout.image {
            let skipped = (segment.address.wrapping_neg() as usize % size).min(segment.data.len());
            for word in segment.data[skipped..].chunks_exact(size) {
                let address = word.iter().rev().fold(0, |high, &byte| high << 8 | u64::from(byte));
                self.written.extend(self.overlapping(address..address.saturating_add(1)));
            }
        }
    }

    fn overlapping(&self, bytes: Range<u64>) -> Range<usize> {
        let first = self.variables.partition_point(|variable| variable.end <= bytes.start);
        first..self.variables.partition_point(|variable| variable.start < bytes.end)
    }

    /// The variable at an address, and the arrays that end there or start just after it.
    fn around(&self, address: u64) -> Variables {
        let near =
            self.overlapping(address.saturating_sub(1)..address.saturating_add(BEFORE_ARRAY + 1));
        let is_meant = |bytes: &Range<u64>| {
            let is_start = self
                .overlapping(address..address + 1)
                .any(|at| self.variables[at].start == address);
            bytes.contains(&address)
                || bytes.end - bytes.start > 8 && (bytes.end == address || !is_start)
        };
        near.filter(|&index| is_meant(&self.variables[index])).collect()
    }

    fn targets(&self, held: &Held) -> Variables {
        match held {
            Held::Upper(address) => self
                .overlapping(*address..address.saturating_add(1))
                .filter(|&at| self.variables[at].start == *address)
                .collect(),
            Held::Exact(address) => self.around(*address),
            Held::Indexed(_, variables) => variables.clone(),
        }
    }

    fn escape(&mut self, held: Option<&Held>) {
        self.written.extend(held.map(|held| self.targets(held)).unwrap_or_default());
    }

    fn read(&mut self, function: Range<u64>) {
        let (mut code, mut pc) = (BTreeMap::new(), function.start);
        while pc < function.end {
            let word = self.word_at(pc);
            code.insert(pc, (self.model.summarise(self.hart, word).ok(), pc + length_of(word)));
            pc += length_of(word);
        }
        // A jump through a table may go to whatever follows a jump.
        let jumps = code.values().filter(|(summary, _)| {
            summary.as_ref().is_some_and(|it| it.may_jump && !abi::flow(self.model, it).is_call())
        });
        let cases: Vec<u64> = jumps.map(|(_, after)| *after).collect();
        let mut before: FxHashMap<u64, Registers> = FxHashMap::default();
        for &first in code.keys() {
            // What nothing before it leads to is reached through a table, if at all.
            let mut waiting = Vec::from_iter((!before.contains_key(&first)).then_some(first));
            while let Some(pc) = waiting.pop() {
                let mut registers = before.entry(pc).or_default().clone();
                let (summary, after) = &code[&pc];
                let next = match summary {
                    Some(summary) => self.step(summary, pc, &function, &mut registers),
                    None => Some(self.skip(&registers, *after)),
                };
                let next = next.unwrap_or_else(|| cases.clone());
                for pc in next.into_iter().filter(|pc| code.contains_key(pc)) {
                    let is_new = !before.contains_key(&pc);
                    if self.join(before.entry(pc).or_default(), &registers) || is_new {
                        waiting.push(pc);
                    }
                }
            }
        }
    }

    /// An instruction with no summary may be a system call, or one that the model lacks.
    fn skip(&mut self, registers: &Registers, after: u64) -> Vec<u64> {
        registers.values().for_each(|held| self.escape(Some(held)));
        vec![after]
    }

    /// Gives whether `known` has changed.
    fn join(&self, known: &mut Registers, more: &Registers) -> bool {
        let before = known.clone();
        for (&slot, held) in more {
            let own = known.entry(slot).or_insert_with(|| held.clone());
            if matches!((&*own, held), (Held::Upper(_), Held::Upper(_)))
                && self.targets(held).is_empty()
            {
                continue;
            } else if own != held {
                let surer = if matches!(own, Held::Upper(_)) { held } else { &*own };
                let address = surer.address();
                *own = Held::Indexed(address, &self.targets(own) | &self.targets(held));
            }
        }
        *known != before
    }

    fn value(&self, term: Term, pc: u64, registers: &Registers) -> Option<Held> {
        let (model, leaves) = (self.model, term.leaves());
        let held = |leaf: Term| {
            let Op::Register(number) = leaf.op() else { return None };
            match model.slot_info(Slot(number)).name.as_str() {
                _ if Slot(number) == model.pc() => Some(Held::Upper(pc)),
                abi::name::GP => Some(Held::Exact(self.layout.global_pointer)),
                abi::name::TP => Some(Held::Exact(self.layout.thread_pointer)),
                _ => registers.get(&Holder::Register(Slot(number))).cloned(),
            }
        };
        let sources: Vec<Held> = leaves.iter().filter_map(|&leaf| held(leaf)).collect();
        let first = |leaf: Term| match held(leaf) {
            Some(Held::Upper(address) | Held::Exact(address) | Held::Indexed(address, _)) => {
                Some(leaf.like(address.into()))
            }
            None => leaf.args().is_empty().then(|| leaf.like(0)),
        };
        (leaves.is_empty() || !sources.is_empty() || term.op() == Op::Add).then_some(())?;
        let address = term.substitute(first).as_u64()?;
        let is_known = leaves.len() == 1
            && sources.len() == 1
            && !sources.iter().any(|held| matches!(held, Held::Indexed(..)));
        let is_upper = leaves.iter().all(|&leaf| leaf == model.slot_info(model.pc()).leaf);
        let is_number = sources.iter().all(|held| matches!(held, Held::Upper(_)))
            && self.around(address).is_empty();
        if is_upper || is_number {
            return (address != 0 || !leaves.is_empty() && is_upper)
                .then_some(Held::Upper(address));
        } else if is_known {
            return Some(Held::Exact(address));
        }
        let indexed = sources.iter().filter(|held| !matches!(held, Held::Upper(_)));
        let variables = indexed.flat_map(|held| self.targets(held)).chain(self.around(address));
        Some(Held::Indexed(address, variables.collect()))
    }

    /// Gives where in the function it can go next, unless that is not known.
    fn step(
        &mut self,
        summary: &Summary,
        pc: u64,
        function: &Range<u64>,
        registers: &mut Registers,
    ) -> Option<Vec<u64>> {
        let (model, mut reloaded) = (self.model, None);
        let leaf = |name| model.slot(name).map(|slot| model.slot_info(slot).leaf);
        for access in &summary.accesses {
            let reached: Variables = match self.value(access.address, pc, registers) {
                Some(Held::Upper(at) | Held::Exact(at)) => {
                    self.overlapping(at..at.saturating_add(access.size.into())).collect()
                }
                Some(Held::Indexed(_, variables)) => variables,
                None => Variables::new(),
            };
            self.used.extend(&reached);
            self.written.extend(reached.iter().filter(|_| access.value.is_some()));
            let stored = access.value.and_then(|value| self.value(value, pc, registers));
            self.escape(stored.as_ref());
            let (base, offset) = access.address.truncate(model.xlen()).base_and_offset();
            if base.is_some() && base == leaf(abi::name::SP) {
                reloaded = registers.get(&Holder::Spill(offset)).cloned();
                registers.extend(
                    stored
                        .filter(|held| !matches!(held, Held::Upper(_)))
                        .map(|held| (Holder::Spill(offset), held)),
                );
            }
        }
        let targets: Vec<Option<u64>> = successors(summary.next_pc)
            .into_iter()
            .map(|(_, target)| match self.value(target, pc, registers) {
                Some(Held::Upper(address) | Held::Exact(address)) => Some(address),
                _ => None,
            })
            .collect();
        let values: Vec<_> =
            summary.writes.iter().map(|&(_, value)| self.value(value, pc, registers)).collect();
        for (&(slot, _), value) in summary.writes.iter().zip(values) {
            registers.remove(&Holder::Register(slot));
            registers
                .extend(value.or(reloaded.take()).map(|value| (Holder::Register(slot), value)));
        }
        let is_call = abi::flow(model, summary).is_call();
        let is_inside =
            |target: &Option<u64>| !is_call && target.is_some_and(|pc| function.contains(&pc));
        let is_return =
            !is_call && summary.next_pc.leaves().first().copied() == leaf(abi::name::RA);
        if !targets.iter().all(is_inside) {
            for name in
                &abi::name::ARGUMENTS[..if is_return { 2 } else { abi::name::ARGUMENTS.len() }]
            {
                self.escape(
                    model.slot(name).and_then(|slot| registers.get(&Holder::Register(slot))),
                );
            }
            self.callees.extend(targets.iter().flatten().filter(|pc| !function.contains(pc)));
        }
        if is_call {
            return Some(vec![pc + u64::from(summary.length)]);
        }
        (is_return || !targets.contains(&None)).then(|| targets.into_iter().flatten().collect())
    }
}

/// Every RISC-V instruction tells its length in its low bits, even one that the model lacks.
fn length_of(word: u32) -> u64 {
    if word & 3 == 3 { 4 } else { 2 }
}

/// All the code, cut where a function starts. Code with no symbol goes with what is before it.
fn functions(program: &Program) -> BTreeMap<u64, u64> {
    let mut found = BTreeMap::new();
    for segment in program.segments.iter().filter(|segment| segment.executable) {
        let mut symbols: Vec<_> =
            program.symbols.iter().filter(|symbol| segment.contains(symbol.address)).collect();
        symbols.retain(|symbol| {
            matches!(symbol.kind, SymbolKind::Function | SymbolKind::Object | SymbolKind::Label)
        });
        symbols.sort_by_key(|symbol| symbol.address);
        let (mut covered, mut open) = (0, None);
        for symbol in symbols {
            if symbol.address >= covered {
                found.extend(open.take().map(|start| (start, symbol.address)));
                open = (symbol.kind != SymbolKind::Object).then_some(symbol.address);
            }
            covered = covered.max(symbol.address + symbol.size);
        }
        found.extend(
            open.map(|start| (start, if covered > start { covered } else { segment.end() })),
        );
    }
    found
}
