//! One side's own code and data, by what they are and not by where they lie.
//!
//! Two files may hold one thing at two addresses, and two things at one.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;
use strata_platform::CallLayout;
use strata_program::{Program, Segment, Symbol, SymbolKind};
use strata_term::Term;

/// How far a table or a text with no symbol is taken to reach.
const LONGEST_UNNAMED: u64 = 1024;
const LONGEST_TEXT: u64 = 1 << 16;
const LONGEST_SHOWN: usize = 40;
/// How many pointers in a row are followed to tell what an object holds.
const POINTERS_FOLLOWED: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contents {
    /// They are always as the file has them.
    Constant,
    /// They are as the file has them until something writes them.
    Initialised,
    /// The file says nothing of them.
    Foreign,
}

#[derive(Clone, Debug)]
pub struct Object {
    /// Objects of the two sides are the same if their names are.
    pub name: String,
    pub bytes: Range<u64>,
    pub contents: Contents,
    /// If not, `bytes` are only a guess at its extent.
    pub has_symbol: bool,
}

/// What a pointer into an image points to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pointee {
    /// It tells the object's name if that matters, and what the object holds.
    pub what: String,
    pub offset: u64,
}

pub struct Image {
    pub program: Arc<Program>,
    pub layout: CallLayout,
    /// The stack above the function's own arguments.
    pub callers_frame: Range<u64>,
    /// The addresses of the variables that nothing in the program can write.
    unwritten: BTreeSet<u64>,
}

impl Image {
    pub fn new(program: Arc<Program>, layout: CallLayout, unwritten: BTreeSet<u64>) -> Self {
        let zeros: Vec<_> =
            layout.signature.parameters.iter().map(|own| Term::zero(own.ty.bits())).collect();
        let slots = layout.entry_state(&zeros).stack.into_iter().map(|(address, _)| address);
        let start = slots.max().map_or(layout.stack_pointer, |at| at + u64::from(program.xlen / 8));
        Self { callers_frame: start..layout.stack.end, program, layout, unwritten }
    }

    fn segment_at(&self, address: u64) -> Option<&Segment> {
        self.layout.image.iter().find(|segment| segment.contains(address))
    }

    /// Every address that means something to this side alone.
    pub fn ranges(&self) -> impl Iterator<Item = Range<u64>> {
        let segments = self.layout.image.iter().map(|segment| segment.address..segment.end());
        let outside = self.layout.outside.iter().map(|own| own.address..own.address + own.size);
        segments.chain(outside).chain([self.layout.stack.clone()])
    }

    pub fn contains(&self, address: u64) -> bool {
        address != 0 && self.ranges().any(|range| range.contains(&address))
    }

    pub fn is_in_own_frames(&self, address: u64) -> bool {
        (self.layout.stack.start..self.callers_frame.start).contains(&address)
    }

    /// Up to eight bytes, as start-up leaves them.
    pub fn read(&self, address: u64, size: u32) -> Option<u64> {
        let segment = self.segment_at(address)?;
        let byte = |index: u32| segment.byte(address + u64::from(index)).map(u64::from);
        (0..size).rev().try_fold(0, |value, index| Some(value << 8 | byte(index)?))
    }

    fn address_of(&self, symbol: &Symbol) -> u64 {
        let base = match symbol.kind {
            SymbolKind::ThreadLocal => self.layout.thread_variables.start,
            _ => 0,
        };
        base + symbol.address
    }

    fn symbol_at(&self, address: u64) -> Option<&Symbol> {
        let symbols = &self.program.symbols;
        let covers = |symbol: &&Symbol| address.wrapping_sub(self.address_of(symbol)) < symbol.size;
        if self.layout.thread_variables.contains(&address) {
            return symbols.iter().filter(|own| own.kind == SymbolKind::ThreadLocal).find(covers);
        }
        symbols.at(address).map(|found| found.0).filter(covers)
    }

    pub fn object_at(&self, address: u64) -> Option<Object> {
        let foreign = |name: &str, bytes| Object {
            name: name.to_owned(),
            bytes,
            contents: Contents::Foreign,
            has_symbol: true,
        };
        if self.callers_frame.contains(&address) {
            return Some(foreign("the caller's frame", self.callers_frame.clone()));
        } else if let Some(outside) = self.layout.outside_at(address) {
            return Some(foreign(&outside.name, outside.address..outside.address + outside.size));
        }
        let segment = self.segment_at(address).filter(|segment| segment.readable)?;
        let is_settled = self.layout.settled.iter().any(|range| range.contains(&address));
        let contents = match segment.writable && !is_settled {
            true => Contents::Initialised,
            false => Contents::Constant,
        };
        let Some(symbol) = self.symbol_at(address) else {
            let bytes = match contents {
                Contents::Constant => address..segment.end().min(address + LONGEST_UNNAMED),
                _ => address & !7..(address | 7) + 1,
            };
            let name = format!("the data at {:#x}, of {:#x}", bytes.start, segment.end());
            return Some(Object { name, bytes, contents, has_symbol: false });
        };
        let start = self.address_of(symbol);
        let contents = if self.unwritten.contains(&start) { Contents::Constant } else { contents };
        // Two files of one program may each have a `static` of this name.
        let name = match self.program.symbols.named(&symbol.name) == Some(symbol) {
            true => symbol.name.clone(),
            false => format!("{} at {start:#x}", symbol.name),
        };
        Some(Object { name, bytes: start..start + symbol.size, contents, has_symbol: true })
    }

    /// The object that is the same as one of either side.
    pub fn counterpart(&self, object: &Object) -> Option<Object> {
        let outside = self.layout.outside.iter().find(|outside| outside.name == object.name);
        let defined = self.program.symbols.named(&object.name).map(|own| self.address_of(own));
        let places = [outside.map(|own| own.address), defined, Some(object.bytes.start)];
        places.into_iter().filter_map(|at| self.object_at(at?)).find(|own| own.name == object.name)
    }

    /// `None` for a number that is no address of code or data, as far as can be told.
    pub fn pointee(&self, address: u64) -> Option<Pointee> {
        self.pointee_within(address, POINTERS_FOLLOWED)
    }

    fn pointee_within(&self, address: u64, depth: u32) -> Option<Pointee> {
        let object = self.object_at(address).filter(|_| address != 0)?;
        let (name, offset) = (&object.name, address - object.bytes.start);
        let is_code = self.symbol_at(address).is_some_and(|own| own.kind == SymbolKind::Function);
        let what = match (object.contents, object.has_symbol) {
            _ if is_code => (offset == 0).then(|| format!("`{name}`"))?,
            (Contents::Foreign, _) => format!("`{name}`"),
            (Contents::Constant, false) => self.text_at(address)?,
            (Contents::Constant, true) => self.describe(object.bytes, depth),
            (Contents::Initialised, _) => {
                format!("`{name}`, at first {}", self.describe(object.bytes.clone(), depth))
            }
        };
        Some(Pointee { what, offset })
    }

    /// A constant with no symbol is taken to be a text.
    fn text_at(&self, address: u64) -> Option<String> {
        let length = (0..LONGEST_TEXT).find(|at| self.read(address + at, 1).unwrap_or(0) == 0)?;
        Some(self.describe(address..address + length + 1, 0))
    }

    /// Some words that are equal if these bytes mean the same.
    pub fn describe(&self, bytes: Range<u64>, depth: u32) -> String {
        let held: Vec<u8> = bytes.clone().map(|at| self.read(at, 1).unwrap_or(0) as u8).collect();
        if let Some((0, text)) = held.split_last().filter(|_| held.len() <= LONGEST_SHOWN)
            && text.iter().all(|byte| (b' '..=b'~').contains(byte))
        {
            return format!("\"{}\"", text.escape_ascii());
        }
        let (mut digest, word) = (DefaultHasher::new(), self.program.xlen / 8);
        for (at, part) in bytes.step_by(word as usize).zip(held.chunks(word as usize)) {
            let pointer = self.read(at, word).filter(|_| depth > 0 && part.len() == word as usize);
            match pointer.and_then(|pointer| self.pointee_within(pointer, depth - 1)) {
                Some(Pointee { what, offset }) => (what, offset).hash(&mut digest),
                None => part.hash(&mut digest),
            }
        }
        if held.iter().all(|&byte| byte == 0) {
            return format!("{} zero bytes", held.len());
        }
        format!("{} bytes with the digest {:016x}", held.len(), digest.finish())
    }
}

impl Pointee {
    /// The pointer, as a term that both sides share.
    pub fn term(&self, xlen: u32) -> Term {
        let base = Term::symbol(&format!("&{}", self.what), xlen);
        base.add(base.like(self.offset.into()))
    }

    pub fn is_base(term: Term) -> bool {
        matches!(term.op(), strata_term::Op::Symbol(name) if name.starts_with('&'))
    }
}

impl std::fmt::Display for Pointee {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.offset {
            0 => write!(out, "a pointer to {}", self.what),
            offset => write!(out, "a pointer to byte {offset} of {}", self.what),
        }
    }
}

/// What a global holds at the start, indexed from its first byte.
pub fn contents_of(name: &str) -> Term {
    Term::memory(&format!("{name}@global"))
}
