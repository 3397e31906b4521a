//! What `info` says of symbols and libraries.

use crate::look::Look;
use strata_program::{Symbol, SymbolKind};
use strata_protocol::reply::listing::SymbolRow;
use strata_protocol::{Error, Fact, Listing};

/// The most names that `info functions` or `info variables` lists.
const MOST_SYMBOLS: usize = 5000;

impl Look<'_> {
    pub(crate) fn symbols(&self, part: &str, kind: SymbolKind) -> Listing {
        let symbols = self
            .code
            .program()
            .symbols
            .iter()
            .chain(self.code.generated.iter().flat_map(|symbols| symbols.iter()));
        let mut matching =
            symbols.filter(|symbol| symbol.kind == kind && symbol.display_name().contains(part));
        let row = |symbol: &Symbol| SymbolRow {
            address: symbol.address,
            name: symbol.display_name().into_owned(),
        };
        let symbols = matching.by_ref().take(MOST_SYMBOLS).map(row).collect();
        Listing::Symbols { symbols, is_cut: matching.next().is_some() }
    }

    pub(crate) fn describe_address(&mut self, text: &str) -> Result<Fact, Error> {
        let address = self.address_of(text)?;
        Ok(Fact::Address(self.code.named_address(address)))
    }

    pub(crate) fn libraries(&self) -> Listing {
        let libraries = self.code.images()[1..].iter().map(|it| it.name.clone()).collect();
        Listing::Libraries { libraries }
    }
}
