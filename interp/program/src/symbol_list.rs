//! Lists of symbols as `nm` writes them, such as a kernel's `System.map` and `/proc/kallsyms`.

use crate::{Format, Program, Segment, Symbol, SymbolKind, Symbols};
use strata_base::{Diagnostic, Source};

/// A list has no sizes, so a symbol reaches to the next, unless that is further than this.
const LONGEST_SYMBOL: u64 = 1 << 20;

/// `ADDRESS KIND NAME`, and perhaps a module. `Some(None)` for a name that has no address.
fn entry(line: &str, offset: u64) -> Option<Option<Symbol>> {
    let words: Vec<_> = line.split_whitespace().collect();
    let (address, letter, name) = match words[..] {
        [] | ["U" | "w" | "v", _] => return Some(None),
        [address, letter, name] => (address, letter, name),
        [address, letter, name, module] if module.starts_with('[') => (address, letter, name),
        _ => return None,
    };
    let digits = address.strip_prefix("0x").or(address.strip_prefix("0X")).unwrap_or(address);
    let address = u64::from_str_radix(digits, 16).ok()?.wrapping_add(offset);
    let kind = match letter.to_ascii_lowercase().as_bytes() {
        b"t" | b"w" => SymbolKind::Function,
        b"a" | b"n" => return Some(None),
        [_] => SymbolKind::Object,
        _ => return None,
    };
    let global = letter.starts_with(char::is_uppercase);
    // Those of the assembler mark code and data, and name nothing.
    let is_name = !name.starts_with('$') && !name.starts_with(".L");
    Some(is_name.then(|| Symbol { name: name.to_owned(), address, size: 0, kind, global }))
}

impl Program {
    /// A program of names alone, with `offset` added to each address.
    pub fn from_symbol_list(source: &Source, xlen: u32, offset: u64) -> Result<Self, Diagnostic> {
        let (mut symbols, mut start) = (Vec::new(), 0);
        for line in source.text().split_inclusive('\n') {
            let at = start..start + line.trim_end().len();
            let expected =
                "expected an ELF file, or lines of ADDRESS KIND NAME as `nm` writes them";
            symbols.extend(entry(line, offset).ok_or_else(|| source.error(at, expected))?);
            start += line.len();
        }
        symbols.sort_by_key(|symbol| symbol.address);
        let addresses: Vec<_> = symbols.iter().map(|symbol| symbol.address).collect();
        if addresses.iter().all(|&address| address == offset) {
            let problem = "it has no addresses; only root can read those of /proc/kallsyms";
            return Err(source.error(0..0, problem));
        }
        let mut segments: Vec<Segment> = Vec::new();
        for symbol in &mut symbols {
            let next = addresses.get(addresses.partition_point(|&it| it <= symbol.address));
            let distance =
                next.map(|next| next - symbol.address).filter(|&it| it <= LONGEST_SYMBOL);
            symbol.size = distance.unwrap_or(0);
            let (end, is_code) = (
                symbol.address.saturating_add(symbol.size.max(1)),
                symbol.kind == SymbolKind::Function,
            );
            match segments.last_mut() {
                Some(last) if last.executable == is_code && last.end() >= symbol.address => {
                    last.size = end - last.address;
                }
                _ => segments.push(Segment {
                    size: end - symbol.address,
                    executable: is_code,
                    ..Segment::data(symbol.address, Vec::new())
                }),
            }
        }
        let mut program = Self::empty(source.name(), Format::Built, xlen);
        (program.segments, program.symbols) = (segments, Symbols::new(symbols));
        Ok(program)
    }
}
