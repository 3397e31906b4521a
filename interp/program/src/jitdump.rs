//! The names of generated code in a jitdump file, by "JITDUMP specification version 2" in Linux's perf.

use crate::{Symbol, SymbolKind, Symbols};
use std::collections::BTreeMap;

const MAGIC: &[u8] = b"DTiJ";
const CODE_LOAD: u64 = 0;
const CODE_MOVE: u64 = 1;
/// A record's kind, size and time; then the process, the thread and the mapping.
const FIELDS: usize = 32;

fn number(bytes: &[u8], offset: usize, size: usize) -> Option<u64> {
    bytes.get(offset..offset + size).map(crate::bytes::little_endian)
}

impl Symbols {
    /// None if it is no such file. A last record that is still being written is left out.
    pub fn from_jitdump(file: &[u8]) -> Option<Self> {
        let mut rest =
            file.get(number(file, 8, 4)? as usize..).filter(|_| file.starts_with(MAGIC))?;
        let mut latest = BTreeMap::new();
        while let Some(record) =
            number(rest, 4, 4).and_then(|size| rest.split_off(..(size as usize).max(8)))
        {
            let field = |index: usize| number(record, FIELDS + 8 * index, 8);
            let symbol =
                match (number(record, 0, 4)?, field(0), field(1), record.get(FIELDS + 24..)) {
                    (CODE_LOAD, Some(address), Some(size), Some(text)) => {
                        let name = String::from_utf8_lossy(text.split(|&byte| byte == 0).next()?)
                            .into_owned();
                        Some(Symbol {
                            name,
                            address,
                            size,
                            kind: SymbolKind::Function,
                            global: true,
                        })
                    }
                    (CODE_MOVE, Some(from), Some(address), _) => {
                        latest.remove(&from).map(|old| Symbol { address, ..old })
                    }
                    _ => None,
                };
            latest.extend(symbol.map(|symbol| (symbol.address, symbol)));
        }
        Some(Self::new(latest.into_values().collect()))
    }
}
