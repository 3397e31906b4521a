//! What `info` says of symbols and libraries.

use crate::look::Look;
use strata_program::SymbolKind;
use strata_protocol::{Error, Report};

/// The most names that `info functions` or `info variables` lists.
const MOST_SYMBOLS: usize = 5000;

impl Look<'_> {
    pub(crate) fn symbols(&self, part: &str, kind: SymbolKind) -> Report {
        let symbols = self
            .code
            .program()
            .symbols
            .iter()
            .chain(self.code.generated.iter().flat_map(|symbols| symbols.iter()));
        let mut matching =
            symbols.filter(|symbol| symbol.kind == kind && symbol.display_name().contains(part));
        let rows = matching
            .by_ref()
            .take(MOST_SYMBOLS)
            .map(|symbol| [format!("{:#x}", symbol.address), symbol.display_name().into_owned()]);
        let report = Report::default().table(["Address", "Name"], rows);
        report.lines(matching.next().map(|_| "more follow; add a part of the name to list fewer"))
    }

    pub(crate) fn describe_address(&mut self, text: &str) -> Result<Report, Error> {
        let address = self.address_of(text)?;
        let symbol = self.code.describe(address);
        Ok(Report::titled(symbol.unwrap_or_else(|| format!("no symbol covers {address:#x}"))))
    }

    pub(crate) fn libraries(&self) -> Report {
        match &self.code.images()[1..] {
            [] => Report::titled("no shared libraries are loaded"),
            libraries => Report::default().lines(libraries.iter().map(|it| it.name.clone())),
        }
    }
}
