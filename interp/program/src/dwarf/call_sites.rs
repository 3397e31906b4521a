//! Call sites, and the functions that they show to have left the stack by a tail call.

use super::{DebugInfo, Entry};
use crate::symbols::Symbols;
use std::sync::Arc;

/// How many functions are searched for the tail calls between two frames.
const MOST_SEARCHED: usize = 32;

impl DebugInfo {
    /// The call that returns to `pc`.
    pub(super) fn call_site(self: &Arc<Self>, pc: u64) -> Option<Entry> {
        let scopes = self.scopes_at(pc.wrapping_sub(1));
        scopes.iter().flatten().flat_map(Entry::children).find(|site| site.return_pc() == Some(pc))
    }

    /// The address after each tail call that led from the call that returns to `pc` into the function
    /// named `reached`, the latest first. Absent unless there is just one way.
    pub fn tail_calls(
        self: &Arc<Self>,
        pc: u64,
        reached: &str,
        symbols: &Symbols,
    ) -> Option<Vec<u64>> {
        let mut pending = vec![(self.call_site(pc)?.callee()?, Vec::<u64>::new())];
        let mut found = None;
        for _ in 0..MOST_SEARCHED {
            let Some((callee, way)) = pending.pop() else { return found };
            let name = callee.name()?;
            if name == reached {
                if found.replace(way).is_some() {
                    return None;
                }
                continue;
            }
            let linked = callee.linkage_name().unwrap_or(name);
            let address = callee.entry_pc().or_else(|| Some(symbols.named(&linked)?.address));
            let Some(function) = address.and_then(|address| self.function_at(address)) else {
                continue;
            };
            for site in function.tail_call_sites() {
                let after = site.return_pc()?;
                if !way.contains(&after) {
                    pending.push((site.callee()?, [&[after][..], &way[..]].concat()));
                }
            }
        }
        None
    }

    pub fn function_name_at(self: &Arc<Self>, pc: u64) -> Option<String> {
        self.function_at(pc)?.name()
    }
}

impl Entry {
    fn return_pc(&self) -> Option<u64> {
        match self.tag() {
            gimli::DW_TAG_call_site => self.address(gimli::DW_AT_call_return_pc),
            gimli::DW_TAG_GNU_call_site => self.address(gimli::DW_AT_low_pc),
            _ => None,
        }
    }

    /// Absent for a call through a pointer.
    pub(super) fn callee(&self) -> Option<Entry> {
        self.reference(gimli::DW_AT_call_origin)
            .or_else(|| self.reference(gimli::DW_AT_abstract_origin))
    }

    /// Those of this function, with its blocks and inlined calls.
    fn tail_call_sites(&self) -> Vec<Entry> {
        let (mut pending, mut sites) = (self.children(), Vec::new());
        while let Some(entry) = pending.pop() {
            let marks = [gimli::DW_AT_call_tail_call, gimli::DW_AT_GNU_tail_call];
            if marks.into_iter().any(|mark| entry.attribute(mark).is_some()) {
                sites.push(entry);
            } else if matches!(
                entry.tag(),
                gimli::DW_TAG_lexical_block | gimli::DW_TAG_inlined_subroutine
            ) {
                pending.extend(entry.children());
            }
        }
        sites
    }
}
