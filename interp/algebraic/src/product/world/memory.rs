//! Loads and stores outside the frames. An address is guessed to lie in one of the side's own objects,
//! which a check then shows, or else behind a pointer, which `origins` shows.

use super::{FIRST_GLOBAL, HAS_TOUCHED, HEAP, World, probe};
use crate::lift::surroundings::{Here, Surroundings};
use crate::ml::Location;
use crate::product::image::{Contents, Object};
use crate::product::pair::Buffer;
use std::time::Duration;
use strata_smt::{Answer, Solver};
use strata_symbolic::choose_run;
use strata_term::{Op, Term};

/// An index may start a little outside its object, as in `table[c - 'a']`.
const NEAR: u64 = 4096;
const MOST_TABLE_ENTRIES: u64 = 1 << 18;
const MOST_DISTINCT_VALUES: usize = 1 << 12;
const TIME_FOR_A_GUESS: Duration = Duration::from_millis(500);

impl World<'_> {
    /// Gives what a load reads, or `None` if the access is to the function's own frames.
    pub(super) fn access(
        &self,
        here: &mut dyn Here,
        address: Term,
        size: u32,
        stored: Option<Term>,
        when: Term,
    ) -> Option<Term> {
        if let Some((choice, [yes, no])) = self.choice_of_objects(address) {
            let arms = [(yes, choice), (no, choice.not())];
            let [yes, no] = arms.map(|(arm, taken)| {
                let value = self.access(here, arm, size, stored, when.and(taken));
                value.unwrap_or_else(|| self.refuse(here, when.and(taken), size))
            });
            return Some(choice.select(yes, no));
        }
        let guesses = [here.examples().value(address) as u64, self.constant_part(address)];
        if guesses.iter().any(|&guess| self.image().is_in_own_frames(guess))
            || !address.is_constant() && self.image().callers_frame.contains(&guesses[1])
        {
            return None;
        }
        let stored = stored.map(|value| self.expose(here, value, true));
        Some(match self.guess_object(here, address, guesses) {
            Some(object) => self.access_object(here, &object, address, (size, stored), when),
            None => {
                self.findings.borrow_mut().addresses.push(address);
                let covers = self.covers_probe(address, size, stored.is_none());
                let has_touched = here.get(Location::Outer(HAS_TOUCHED)).or(when.and(covers));
                here.set(Location::Outer(HAS_TOUCHED), has_touched);
                self.access_array(here, HEAP, address, (size, stored), when)
            }
        })
    }

    /// Whether an access would fault, if the probe could not be accessed. No buffer has the probe.
    fn covers_probe(&self, address: Term, size: u32, is_load: bool) -> Term {
        let last = address.add(Term::word(u64::from(size) - 1));
        let is_in_buffer =
            |at| self.unrolled.is_some_and(|own| own.placement.borrow_mut().is_in_buffer(at));
        if is_in_buffer(address) && is_in_buffer(last) {
            return Term::FALSE;
        } else if !(is_load && self.reads_words) {
            return probe().sub(address).ult(Term::word(size.into()));
        }
        let bytes = u64::from(self.pair.model().xlen() / 8);
        let word_of = |at: Term| self.simplify(at.and(Term::word(bytes.wrapping_neg())));
        let is_probed = |word: Term| {
            let is_shared = (0..bytes).any(|at| is_in_buffer(word.add(Term::word(at))));
            if is_shared { Term::FALSE } else { word.equal(word_of(probe())) }
        };
        let ends =
            (0..u64::from(size)).step_by(bytes as usize).map(|at| address.add(Term::word(at)));
        let shares_word = |own: &Buffer| {
            let word = word_of(probe());
            own.size
                .nonzero()
                .and(word_of(own.start).ule(word))
                .and(word.ult(own.start.add(own.size)))
        };
        let is_free = Term::any(self.pair.buffers.iter().map(shares_word)).not();
        Term::any(ends.chain([last]).map(word_of).map(is_probed)).and(is_free)
    }

    fn refuse(&self, here: &mut dyn Here, when: Term, size: u32) -> Term {
        here.require(when.not(), "accesses only memory that the proof can account for");
        Term::zero(8 * size)
    }

    fn constant_part(&self, address: Term) -> u64 {
        address.truncate(self.pair.model().xlen()).base_and_offset().1 as u64
    }

    /// Splits a pointer that is one of several, such as `(c ? "yes" : "no") + i`.
    fn choice_of_objects(&self, pointer: Term) -> Option<(Term, [Term; 2])> {
        let is_own = |arm: Term| {
            self.image().contains(self.constant_part(arm)) || self.choice_of_objects(arm).is_some()
        };
        let with = |other: &dyn Fn(Term) -> Term, inner: Term| {
            self.choice_of_objects(inner).map(|(choice, arms)| (choice, arms.map(other)))
        };
        match (pointer.op(), pointer.args()) {
            (Op::Select, &[choice, yes, no]) => {
                // Only the arms that are constants are looked into, which keeps this linear.
                let looks_own = |arm: Term| self.image().contains(self.constant_part(arm));
                let is_table = |arm: Term| arm.op() == Op::Select && arm.args()[1].is_constant();
                let is_split = [yes, no].into_iter().any(looks_own)
                    || [yes, no].into_iter().filter(|&arm| is_table(arm)).any(is_own)
                    || choice.op() == Op::ULess && is_own(yes);
                is_split.then_some((choice, [yes, no]))
            }
            (Op::Add, &[a, b]) => with(&|arm| arm.add(b), a).or_else(|| with(&|arm| a.add(arm), b)),
            (Op::ZeroExtend, &[a]) => with(&|arm| arm.zero_extend(pointer.width()), a),
            _ => None,
        }
    }

    fn guess_object(
        &self,
        here: &mut dyn Here,
        address: Term,
        guesses: [u64; 2],
    ) -> Option<Object> {
        let image = self.image();
        if let Some(address) = address.as_u64() {
            return image.object_at(address);
        } else if !guesses
            .iter()
            .any(|&at| image.contains(at) || image.contains(at.wrapping_add(NEAR)))
        {
            return None;
        }
        let guess = || {
            let [example, base] = guesses;
            let reached = if here.examples().holds(here.condition()) {
                example
            } else {
                let mut solver = Solver::new(&self.control.with_timeout(TIME_FOR_A_GUESS));
                let Answer::Sat(found) = solver.check(&[here.condition()]) else { return None };
                let mut state = here.examples().clone();
                state.update(&found);
                state.value(address) as u64
            };
            // A table with no symbol starts where the code says, and not where an index leads.
            let named = image.object_at(reached).filter(|object| object.has_symbol);
            let unnamed = image.object_at(base).filter(|object| !object.has_symbol);
            let is_inside = |object: &Object| object.bytes.contains(&reached);
            let unnamed = unnamed.filter(|object| is_inside(object) && named.is_none());
            unnamed.or(named).or_else(|| image.object_at(base)).or_else(|| image.object_at(example))
        };
        let mut findings = self.findings.borrow_mut();
        findings.guessed_objects.entry(address).or_insert_with(guess).clone()
    }

    fn access_object(
        &self,
        here: &mut dyn Here,
        object: &Object,
        address: Term,
        (size, stored): (u32, Option<Term>),
        when: Term,
    ) -> Term {
        let offset = address.sub(Term::word(object.bytes.start));
        let room = (object.bytes.end - object.bytes.start).checked_sub(size.into());
        let is_inside = room.map_or(Term::FALSE, |room| offset.ule(Term::word(room)));
        let known = offset.as_u64().map(|start| start..start + u64::from(size));
        let used = address
            .as_u64()
            .map_or((object.bytes.start, object.bytes.end), |at| (at, at + u64::from(size)));
        self.findings.borrow_mut().footprint.insert(used);
        let is_constant = object.contents == Contents::Constant;
        if is_constant && stored.is_none() && known.is_some() {
            let value = address.as_u64().and_then(|address| self.image().read(address, size));
            let value = value.map(|value| Term::constant(8 * size, value.into()));
            return value.unwrap_or_else(|| self.refuse(here, when, size));
        }
        let overwrites_caller =
            object.bytes == self.image().callers_frame && !self.assumed.is_empty();
        let is_unbounded = !is_constant && !object.has_symbol && known.is_none();
        if is_inside == Term::FALSE
            || is_constant && stored.is_some()
            || overwrites_caller
            || is_unbounded
        {
            return self.refuse(here, when, size);
        }
        here.require(when.implies(is_inside), &format!("stays inside `{}`", object.name));
        if !is_constant {
            self.globals.borrow_mut().note(object, known.clone(), stored.is_some());
        }
        let stays_as_in_file = self.pair.comparison.initial_memory
            && object.contents == Contents::Initialised
            && !self.globals.borrow().is_written(&object.name)
            && self.findings.borrow().outside_calls.is_empty();
        if is_constant || stays_as_in_file && known.is_none() {
            let is_aligned = offset.and(Term::word(u64::from(size) - 1)).nonzero().not();
            here.require(when.implies(is_aligned), "reads whole entries of its table");
            return self
                .table(object, offset, size)
                .unwrap_or_else(|| self.refuse(here, when, size));
        }
        let parts = self.globals.borrow_mut().parts_of(&object.name);
        let mut value: Option<Term> = None;
        for number in parts {
            let (bytes, part) =
                (self.globals.borrow().all[number].bytes.clone(), FIRST_GLOBAL + number);
            let Some((cell, wanted)) = bytes.zip(known.clone()) else {
                return self.access_array(here, part, offset, (size, stored), when);
            };
            if wanted.contains(&cell.start) {
                let (old, low) =
                    (here.get(Location::Outer(part)), 8 * (cell.start - wanted.start) as u32);
                if let Some(stored) = stored {
                    let new = stored.extract(low + old.width() - 1, low);
                    here.set(Location::Outer(part), when.select(new, old));
                }
                value = Some(value.map_or(old, |lower| old.concat(lower)));
            }
        }
        value.expect("an access that has been noted has its cells")
    }

    fn table(&self, object: &Object, offset: Term, size: u32) -> Option<Term> {
        let entries = (object.bytes.end - object.bytes.start) / u64::from(size);
        let mut runs: Vec<(u64, Term)> = Vec::new();
        for at in (0..entries.min(MOST_TABLE_ENTRIES)).map(|entry| entry * u64::from(size)) {
            let value = self.image().read(object.bytes.start + at, size)?;
            let value = Term::constant(8 * size, value.into());
            runs.extend(runs.last().is_none_or(|run| run.1 != value).then_some((at, value)));
        }
        let fits =
            entries <= MOST_TABLE_ENTRIES && (1..=MOST_DISTINCT_VALUES).contains(&runs.len());
        fits.then(|| choose_run(offset, &runs))
    }

    fn access_array(
        &self,
        here: &mut dyn Here,
        part: usize,
        index: Term,
        (size, stored): (u32, Option<Term>),
        when: Term,
    ) -> Term {
        let changes: Vec<Term> = (0..size)
            .map(|at| self.interference(here, part, index.add(Term::word(at.into()))))
            .collect();
        let changed = |value: Term| {
            let bytes: Vec<Term> = value.to_bytes().zip(&changes).map(|(a, b)| a.xor(*b)).collect();
            if changes.iter().all(|change| change.is_zero()) {
                value
            } else {
                Term::from_bytes(&bytes)
            }
        };
        let array = here.get(Location::Outer(part));
        if let Some(value) = stored {
            here.set(Location::Outer(part), when.select(array.write(index, changed(value)), array));
        }
        changed(match self.unrolled {
            Some(own) if stored.is_none() => own.placement.borrow_mut().read(array, index, size),
            _ => array.read(index, size),
        })
    }

    /// A value that leaves the function, with what it points to in place of an address of this side.
    pub(super) fn expose(&self, here: &mut dyn Here, value: Term, may_be_pointer: bool) -> Term {
        let (image, xlen) = (self.image(), self.pair.model().xlen());
        if !may_be_pointer || value.width() != xlen {
            return value;
        } else if let Some((choice, arms)) = self.choice_of_objects(value) {
            let [yes, no] = arms.map(|arm| self.expose(here, arm, true));
            return choice.select(yes, no);
        }
        let base = self.constant_part(value);
        let example = here.examples().value(value) as u64;
        let pointed = [base, example].into_iter().find_map(|at| Some((at, image.pointee(at)?)));
        let Some((address, pointee)) = pointed else {
            self.findings.borrow_mut().exposed.push(value);
            return value;
        };
        self.findings.borrow_mut().has_pointers_to_data = true;
        let distance = value.sub(value.like(address.into()));
        if let Some(object) = image.object_at(address).filter(|_| address != base) {
            let offset = value.zero_extend(64).sub(Term::word(object.bytes.start));
            let is_inside = offset.ule(Term::word(object.bytes.end - object.bytes.start));
            here.require(is_inside, &format!("gives a pointer into `{}`", object.name));
        }
        pointee.term(xlen).add(distance)
    }
}
