//! The variables that stand for globals, which both sides must cut up alike.
//!
//! An object that is only accessed at known addresses is a row of cells. Any other is one array.

use super::image::{Contents, Image, Object, contents_of};
use super::pair::Pair;
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use strata_term::Term;

/// Whether this is the first call since the program started. It matters only where the two files
/// give a global different first values.
pub fn is_first_call() -> Term {
    Term::symbol("first_call@global", 1)
}

/// A cell of an object, or with no `bytes` its array.
#[derive(Clone, Debug)]
pub struct Global {
    pub object: Object,
    pub bytes: Option<Range<u64>>,
}

impl Global {
    pub fn name(&self) -> String {
        match &self.bytes {
            Some(bytes) if bytes.start > 0 => format!("{}_{}", self.object.name, bytes.start),
            _ => self.object.name.clone(),
        }
    }

    /// What it holds at the start, on both sides.
    pub fn symbol(&self) -> Term {
        let Some(bytes) = &self.bytes else { return contents_of(&self.object.name) };
        let width = 8 * (bytes.end - bytes.start) as u32;
        Term::symbol(&format!("{}@cell{}", self.name(), bytes.start), width)
    }

    /// What one side finds there at the start.
    pub fn initial(&self, pair: &Pair, side: usize) -> Term {
        let in_file = |image: &Image| {
            let own =
                image.counterpart(&self.object).filter(|own| own.contents != Contents::Foreign)?;
            let Some(bytes) = &self.bytes else {
                return Some(contents_of(&format!(
                    "{} {}",
                    own.name,
                    image.describe(own.bytes, 1)
                )));
            };
            let (size, xlen) = ((bytes.end - bytes.start) as u32, image.program.xlen);
            let value = image.read(own.bytes.start + bytes.start, size)?;
            let pointee = image.pointee(value).filter(|_| 8 * size == xlen);
            Some(pointee.map_or(Term::constant(8 * size, value.into()), |to| to.term(xlen)))
        };
        match [side, 1 - side].map(|side| in_file(&pair.images[side])) {
            [Some(own), _] if pair.comparison.initial_memory && !own.is_memory() => own,
            [Some(own), Some(other)] if own != other => is_first_call().select(own, self.symbol()),
            _ => self.symbol(),
        }
    }
}

struct Uses {
    object: Object,
    /// The start and end of each access at a known offset.
    accesses: BTreeSet<(u64, u64)>,
    is_array: bool,
    is_written: bool,
}

#[derive(Default)]
pub struct Globals {
    uses: BTreeMap<String, Uses>,
    /// Every one that there has been, so that a number keeps its meaning.
    pub all: Vec<Global>,
    /// Set when code that was lifted earlier may be in the wrong terms.
    pub has_changed: bool,
}

impl Globals {
    /// Takes note of an access, at known offsets or not.
    pub fn note(&mut self, object: &Object, bytes: Option<Range<u64>>, is_store: bool) {
        let uses = self.uses.entry(object.name.clone()).or_insert_with(|| Uses {
            object: object.clone(),
            accesses: BTreeSet::new(),
            is_array: false,
            is_written: false,
        });
        self.has_changed |= is_store && !std::mem::replace(&mut uses.is_written, true);
        self.has_changed |= match bytes {
            Some(bytes) => uses.accesses.insert((bytes.start, bytes.end)),
            None => !std::mem::replace(&mut uses.is_array, true),
        };
    }

    pub fn is_written(&self, name: &str) -> bool {
        self.uses.get(name).is_some_and(|uses| uses.is_written)
    }

    /// The numbers of the variables that make up an object, in order.
    pub fn parts_of(&mut self, name: &str) -> Vec<usize> {
        let Uses { object, accesses, is_array, .. } = &self.uses[name];
        let edges = accesses.iter().flat_map(|&(start, end)| [start, end]).sorted().dedup();
        let is_used =
            |cell: &(u64, u64)| accesses.iter().any(|at| at.0 <= cell.0 && cell.1 <= at.1);
        let cells = edges.tuple_windows().filter(is_used).map(|(start, end)| Some(start..end));
        let parts = if *is_array { vec![None] } else { cells.collect() };
        let number = |bytes: Option<Range<u64>>| {
            let known =
                self.all.iter().position(|own| own.object.name == name && own.bytes == bytes);
            known.unwrap_or_else(|| {
                self.all.push(Global { object: object.clone(), bytes });
                self.all.len() - 1
            })
        };
        parts.into_iter().map(number).collect()
    }

    /// The numbers of the variables of every object.
    pub fn current(&mut self) -> Vec<usize> {
        let names = self.uses.keys().cloned().collect_vec();
        names.iter().flat_map(|name| self.parts_of(name)).collect()
    }
}
