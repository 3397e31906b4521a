//! The functions, inlined calls and blocks around an address.

use super::{DebugInfo, Entry, Line};
use crate::QualifiedName;
use std::sync::Arc;

/// A copy of a function inside another, as one of its addresses sees it.
#[derive(Clone, Debug)]
pub struct InlinedCall {
    /// Differs between any two in a function.
    pub id: usize,
    pub function: Option<String>,
    /// Where the call was written.
    pub line: Option<Line>,
    /// Whether a stretch of its code starts at the address.
    pub starts_here: bool,
    /// Its function's names, as declared and as demangled.
    names: Vec<String>,
}

impl InlinedCall {
    /// Whether `break NAME` means it.
    pub fn is_named(&self, name: &str) -> bool {
        let wanted = QualifiedName::parse(name);
        self.names.iter().any(|own| wanted.matches(&QualifiedName::parse(own)))
    }
}

impl DebugInfo {
    pub fn function_at(self: &Arc<Self>, pc: u64) -> Option<Entry> {
        let unit = self.unit_at(pc)?;
        self.entry(unit, *self.outline(unit).functions.get(pc)?)
    }

    /// The function at `pc`, then each call inlined there, outermost first. Each is a list of its own
    /// entry and its blocks that hold `pc`.
    pub fn scopes_at(self: &Arc<Self>, pc: u64) -> Vec<Vec<Entry>> {
        let mut functions: Vec<Vec<Entry>> = Vec::new();
        let nest = || std::iter::successors(self.function_at(pc), |scope| scope.inner_scope(pc));
        let ids = self.scopes.get(pc, || nest().map(|scope| scope.id()).collect());
        for scope in ids.iter().filter_map(|&id| self.entry_of(id)) {
            match functions.last_mut() {
                Some(blocks) if scope.tag() == gimli::DW_TAG_lexical_block => blocks.push(scope),
                _ => functions.push(vec![scope]),
            }
        }
        functions
    }

    /// Every step asks this, so the answers are kept.
    pub fn inlined_calls_at(self: &Arc<Self>, pc: u64) -> Vec<InlinedCall> {
        let find = || self.scopes_at(pc).iter().skip(1).map(|it| it[0].inlined_call(pc)).collect();
        self.inlined_calls.get(pc, find)
    }

    /// Moves the first address of a function past its prologue, and leaves any other alone.
    pub fn skip_prologue(self: &Arc<Self>, address: u64) -> u64 {
        let code = self
            .function_at(address)
            .and_then(|function| function.code_ranges().into_iter().next());
        code.filter(|code| code.start == address).map_or(address, |code| self.after_prologue(code))
    }
}

impl Entry {
    fn inner_scope(&self, pc: u64) -> Option<Entry> {
        let is_scope = |entry: &Entry| {
            matches!(entry.tag(), gimli::DW_TAG_lexical_block | gimli::DW_TAG_inlined_subroutine)
        };
        let holds = |child: &Entry| {
            is_scope(child) && child.code_ranges().iter().any(|range| range.contains(&pc))
        };
        let holding = self.children().into_iter().filter(holds);
        // Of blocks that have lost their ends, the one that started last.
        holding.reduce(|first, next| {
            if first.has_lost_extent() && next.entry_pc() > first.entry_pc() { next } else { first }
        })
    }

    fn inlined_call(&self, pc: u64) -> InlinedCall {
        InlinedCall {
            id: self.id().1,
            function: self.function_name(),
            names: self.function_names().collect(),
            line: self.call_line(),
            starts_here: !self
                .code_ranges()
                .iter()
                .any(|range| range.contains(&pc.wrapping_sub(1))),
        }
    }

    /// The line that an inlined call was written on.
    pub fn call_line(&self) -> Option<Line> {
        let (line, column) = (
            self.number(gimli::DW_AT_call_line).filter(|&line| line != 0)?,
            self.number(gimli::DW_AT_call_column).unwrap_or(0),
        );
        self.info.lines(self.unit).line(
            self.number(gimli::DW_AT_call_file)?,
            line as u32,
            column as u32,
        )
    }
}
