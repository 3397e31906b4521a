//! Which type a Rust trait object has. The compiler describes each vtable as a variable.

use super::{DebugInfo, Entry, EntryId};
use crate::{Language, Spelling, Type};
use rustc_hash::FxHashMap;
use std::sync::Arc;

impl DebugInfo {
    /// The first call reads all of the program's Rust units.
    pub fn vtable_owner(self: &Arc<Self>, address: u64) -> Option<(Type, Spelling)> {
        let owner = (*self.vtables.get_or_init(|| self.read_vtables()).get(&address)?)?;
        self.entry_of(owner).map(|owner| (owner.as_type(), owner.as_spelling()))
    }

    fn read_vtables(self: &Arc<Self>) -> FxHashMap<u64, Option<EntryId>> {
        let root = |(index, unit): (usize, &super::units::Unit)| {
            self.entry(index, unit.parsed()?.header.root_offset())
        };
        let roots = self.units().all.iter().enumerate().filter_map(root);
        let variables = roots
            .filter(|root| root.language() == Language::Rust)
            .flat_map(|root| root.children_tagged(gimli::DW_TAG_variable));
        let mut owners = FxHashMap::default();
        for (address, owner) in variables.filter_map(|variable| variable.as_vtable()) {
            let known = owners.entry(address).or_insert(Some(owner.id()));
            let name = known.and_then(|id| self.entry_of(id)?.qualified_name());
            *known = known.filter(|_| name == owner.qualified_name());
        }
        owners
    }
}

impl Entry {
    fn as_vtable(&self) -> Option<(u64, Entry)> {
        let owner = self.reference(gimli::DW_AT_type)?.reference(gimli::DW_AT_containing_type)?;
        Some((self.static_address()?, owner))
    }
}
