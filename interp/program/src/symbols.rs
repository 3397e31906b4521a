//! Names for addresses, and addresses for names.

use crate::QualifiedName;
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::cmp::Reverse;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use strata_base::{Diagnostic, Source};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SymbolKind {
    Function,
    Object,
    /// A name with no type, as assembly code and linker scripts make.
    Label,
    /// Its address is an offset into the thread storage of its file.
    ThreadLocal,
    /// A number that is in no section, so it does not describe the addresses after it.
    Absolute,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol {
    /// As the linker knows it.
    pub name: String,
    pub address: u64,
    pub size: u64,
    pub kind: SymbolKind,
    pub global: bool,
}

impl Symbol {
    /// The name as its source language spells it.
    pub fn display_name(&self) -> Cow<'_, str> {
        demangle(&self.name)
    }

    /// The class whose vtable this is.
    pub fn vtable_class(&self) -> Option<String> {
        vtable_class(&self.name)
    }

    fn names_a_place(&self) -> bool {
        self.kind <= SymbolKind::Label
    }
}

fn vtable_class(name: &str) -> Option<String> {
    let class = name.strip_prefix("_ZTV")?.split('@').next()?;
    addr2line::demangle(&format!("_Z{class}"), gimli::DW_LANG_C_plus_plus)
}

pub(crate) fn demangle(name: &str) -> Cow<'_, str> {
    if let Some(class) = vtable_class(name) {
        return Cow::Owned(format!("vtable for {class}"));
    }
    // Without the prefix, a C++ demangler would read `f` or `i` as the name of a type.
    let is_mangled = name.starts_with("_Z") || name.starts_with("_R");
    if is_mangled {
        addr2line::demangle_auto(Cow::Borrowed(name), None)
    } else {
        Cow::Borrowed(name)
    }
}

/// How far past a symbol with no size an address is still described by it.
const UNSIZED_REACH: u64 = 1 << 16;
/// How many earlier symbols are tried when the nearest one ends before an address.
const NESTED_SYMBOLS: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct Symbols {
    /// By address. Among aliases the best name is last.
    sorted: Vec<Symbol>,
    /// Positions in `sorted`, by name. A global symbol comes before a local one of the same name.
    by_name: OnceLock<Vec<usize>>,
    /// The answers to the source names that have been asked for.
    by_source_name: Arc<Mutex<FxHashMap<String, Option<usize>>>>,
}

impl Symbols {
    pub fn new(mut symbols: Vec<Symbol>) -> Self {
        symbols.sort_by_key(|symbol| {
            let underscores = symbol.name.bytes().take_while(|&byte| byte == b'_').count();
            (
                symbol.address,
                Reverse(symbol.kind),
                Reverse(underscores),
                symbol.global,
                Reverse(symbol.name.len()),
            )
        });
        Self { sorted: symbols, ..Self::default() }
    }

    /// Reads the `START SIZE NAME` lines, in hexadecimal, that a JIT writes for `perf`.
    pub fn from_perf_map(source: &Source) -> Result<Self, Diagnostic> {
        // A JIT reuses addresses, and the later line holds.
        let mut latest = FxHashMap::default();
        let mut offset = 0;
        for line in source.text().split_inclusive('\n') {
            if !line.trim().is_empty() {
                let at = offset..offset + line.trim_end().len();
                let symbol = perf_map_entry(line).ok_or_else(|| {
                    source.error(at, "expected START SIZE NAME, with both numbers in hexadecimal")
                })?;
                latest.insert(symbol.address, symbol);
            }
            offset += line.len();
        }
        Ok(Self::new(latest.into_values().collect()))
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Symbol> {
        self.sorted.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.sorted.is_empty()
    }

    /// Finds a linker name, or a demangled name with or without its parameter list.
    pub fn named(&self, name: &str) -> Option<&Symbol> {
        let index = self.linked(name).or_else(|| {
            let mut known = self.by_source_name.lock().unwrap_or_else(PoisonError::into_inner);
            let find = || {
                let wanted = QualifiedName::parse(name).anchored();
                self.mangled(&wanted).min_by_key(|&index| !self.sorted[index].global)
            };
            *known.entry(name.to_owned()).or_insert_with(find)
        })?;
        Some(&self.sorted[index])
    }

    fn linked(&self, name: &str) -> Option<usize> {
        let by_name = self.by_name.get_or_init(|| {
            let mut order: Vec<usize> = (0..self.sorted.len()).collect();
            order.sort_by_key(|&index| (&self.sorted[index].name, !self.sorted[index].global));
            order
        });
        let first = by_name.partition_point(|&index| self.sorted[index].name.as_str() < name);
        by_name.get(first).copied().filter(|&index| self.sorted[index].name == name)
    }

    /// Every symbol that a source name can mean: all overloads and all instances of a template.
    pub fn matching<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Symbol> {
        let mangled: Vec<usize> = self.mangled(&QualifiedName::parse(name)).collect();
        let linked = self.sorted.iter().filter(move |symbol| symbol.name == name);
        linked.chain(mangled.into_iter().map(|index| &self.sorted[index]))
    }

    /// Demangling is slow, so it is kept for the symbols that hold the name's last word.
    fn mangled(&self, wanted: &QualifiedName) -> impl Iterator<Item = usize> {
        let word = wanted.last().trim_start_matches('~');
        let is_meant = move |symbol: &Symbol| {
            let name = &symbol.name;
            // Thunks, guards and tables are named after what they serve, and a part that the
            // compiler split off after its function.
            let is_own = !["_ZT", "_ZG"].iter().any(|special| name.starts_with(special))
                && !name.ends_with(".cold")
                && !name.ends_with("@plt")
                && !name.contains(".part.");
            (name.starts_with("_Z") || name.starts_with("_R"))
                && (name.contains(word) || word.starts_with("operator"))
                && is_own
                && wanted.matches(&QualifiedName::parse(&symbol.display_name()))
        };
        (0..self.sorted.len()).filter(move |&index| is_meant(&self.sorted[index]))
    }

    pub fn address_of(&self, name: &str) -> Option<u64> {
        self.named(name).map(|symbol| symbol.address)
    }

    /// The symbol that covers an address, and the offset into it.
    pub fn at(&self, address: u64) -> Option<(&Symbol, u64)> {
        let before =
            &self.sorted[..self.sorted.partition_point(|symbol| symbol.address <= address)];
        let mut nearby = before
            .iter()
            .rev()
            .filter(|symbol| symbol.names_a_place())
            .take(NESTED_SYMBOLS)
            .peekable();
        let nearest = *nearby.peek()?;
        let reaches = nearest.size == 0 && address - nearest.address < UNSIZED_REACH;
        let symbol = nearby
            .find(|symbol| address - symbol.address < symbol.size)
            .or(reaches.then_some(nearest))?;
        Some((symbol, address - symbol.address))
    }

    /// Such as `main` or `main+12`.
    pub fn describe(&self, address: u64) -> Option<String> {
        Some(match self.at(address)? {
            (symbol, 0) => symbol.display_name().into_owned(),
            (symbol, offset) => format!("{}+{offset}", symbol.display_name()),
        })
    }

    /// The address of the first symbol after `address`.
    pub(crate) fn next_after(&self, address: u64) -> Option<u64> {
        let after = &self.sorted[self.sorted.partition_point(|symbol| symbol.address <= address)..];
        after
            .iter()
            .find(|symbol| {
                symbol.names_a_place() && (symbol.global || symbol.kind != SymbolKind::Label)
            })
            .map(|symbol| symbol.address)
    }
}

fn perf_map_entry(line: &str) -> Option<Symbol> {
    let hex = |text: &str| {
        u64::from_str_radix(text.to_ascii_lowercase().trim_start_matches("0x"), 16).ok()
    };
    let (start, rest) = line.trim().split_once(char::is_whitespace)?;
    let (size, name) = rest.trim_start().split_once(char::is_whitespace)?;
    Some(Symbol {
        name: name.trim().to_owned(),
        address: hex(start)?,
        size: hex(size)?,
        kind: SymbolKind::Function,
        global: true,
    })
}
