//! What a source-level debugger asks of a program.

use crate::{
    Declaration, InlinedCall, Line, LineRow, Location, Program, ProgramError, Signature, Spelling,
    SymbolKind, Type, Variable, closest_name,
};
use std::collections::HashSet;
use std::sync::Arc;

impl Program {
    /// The prototype of a function, by its name for the linker.
    pub fn declaration(&self, name: &str) -> Option<Declaration> {
        self.debug.as_ref()?.declaration(name)
    }

    pub fn line_at(&self, pc: u64) -> Option<LineRow> {
        self.debug.as_ref()?.line_at(pc)
    }

    pub fn source_files(&self) -> Vec<Arc<str>> {
        self.debug.as_ref().map_or_else(Vec::new, |debug| debug.source_files())
    }

    /// Where the body of a function starts, if `address` is its entry; otherwise `address` itself.
    pub fn skip_prologue(&self, address: u64) -> u64 {
        self.debug.as_ref().map_or(address, |debug| debug.skip_prologue(address))
    }

    /// The inlined calls that `pc` is inside, outermost first.
    pub fn inlined_calls_at(&self, pc: u64) -> Vec<InlinedCall> {
        self.debug.as_ref().map_or_else(Vec::new, |debug| debug.inlined_calls_at(pc))
    }

    /// Where to stop for `file:line`, and the line that this is: the first with code at or after `line`.
    /// There is one address in each function or inlined call that has code from that line.
    pub fn line_breakpoints(
        &self,
        file: &str,
        line: u32,
    ) -> Result<(Line, Vec<u64>), ProgramError> {
        let found = self.debug.as_ref().and_then(|debug| Some((debug, debug.statements_in(file)?)));
        let (debug, mut statements) = found.ok_or_else(|| self.no_source_file(file))?;
        let later = statements.iter().map(|(place, _)| place).filter(|place| place.line >= line);
        let first = later
            .min_by_key(|place| place.line)
            .cloned()
            .ok_or_else(|| ProgramError::NoCodeAtLine { name: file.to_owned(), line })?;
        statements.retain(|(place, _)| place.line == first.line);
        statements.sort_by_key(|&(_, address)| address);
        let mut seen = HashSet::new();
        let function =
            |address| debug.scopes_at(address).last().map(|blocks| blocks[0].id()).ok_or(address);
        let firsts = statements
            .iter()
            .map(|&(_, address)| address)
            .filter(|&address| seen.insert(function(address)));
        let addresses: Vec<u64> = firsts.map(|address| debug.skip_prologue(address)).collect();
        let moved = self.line_at(addresses[0]).filter(|_| addresses[0] != statements[0].1);
        Ok((moved.map_or(first, |row| row.line), addresses))
    }

    /// Where to stop for a function: after the prologue of each overload, each instance of a template
    /// and each inlined copy.
    pub fn function_breakpoints(&self, name: &str) -> Vec<u64> {
        let mut entries = self.debug.as_ref().map_or_else(Vec::new, |debug| debug.entries_of(name));
        entries.extend(
            self.symbols
                .matching(name)
                .filter(|symbol| self.is_code_symbol(symbol))
                .map(|symbol| symbol.address),
        );
        let mut addresses: Vec<u64> =
            entries.into_iter().map(|entry| self.skip_prologue(entry)).collect();
        addresses.sort_unstable();
        addresses.dedup();
        addresses
    }

    /// Where the body of `main` starts. Rust's is not the one that the C library calls.
    pub fn main(&self) -> Vec<u64> {
        let linked = self.symbols.named("main").map(|main| self.skip_prologue(main.address));
        let marked = || self.debug.as_ref()?.marked_main().map(|main| self.skip_prologue(main));
        linked
            .filter(|&main| self.line_at(main).is_some())
            .or_else(marked)
            .or(linked)
            .into_iter()
            .collect()
    }

    /// [`Program::named_type`], with its spelling.
    pub fn spelt_type(&self, name: &str) -> Option<(Type, Spelling)> {
        self.debug.as_ref()?.named_type(name)
    }

    /// The type whose methods are in the Rust vtable at `address`.
    pub fn vtable_owner(&self, address: u64) -> Option<(Type, Spelling)> {
        self.debug.as_ref()?.vtable_owner(address)
    }

    /// The signature of the function that starts at `address`, in which references are not yet pointers.
    pub fn prototype(&self, address: u64) -> Option<Signature> {
        let function = self.function_at(address).filter(|it| it.address == address)?;
        function.signature.declared.then_some(())?;
        let described = self.debug.as_ref().and_then(|it| it.prototype(address, &function.name));
        described.or(Some(function.signature))
    }

    /// How the source spells the type of the variable or function called `name` at `address`.
    pub fn spelling_of(&self, name: &str, address: u64) -> Option<Spelling> {
        let debug = self.debug.as_ref()?;
        match debug.function_at(address) {
            Some(function) => Some(function.as_spelling()),
            None => Some(debug.global(name, Some(address))?.1.declared_spelling()),
        }
    }

    /// A constant that takes no memory.
    pub fn constant(&self, name: &str) -> Option<Variable> {
        let entry = self.debug.as_ref()?.constant(name)?;
        let ty = entry.declared_type();
        let location = entry.constant_location(ty.size()).unwrap_or(Location::OptimisedOut);
        entry.variable_at(ty, location)
    }

    /// The address of a variable that other files can link to. Its symbol may have a version.
    pub(crate) fn exported_object(&self, linked: &str) -> Option<u64> {
        let mut objects =
            self.symbols.iter().filter(|it| it.global && it.kind == SymbolKind::Object);
        objects.find(|symbol| symbol.name.split('@').next() == Some(linked)).map(|it| it.address)
    }

    fn no_source_file(&self, name: &str) -> ProgramError {
        let files = self.source_files();
        if files.is_empty() {
            return ProgramError::NoLines { file: self.name.clone() };
        }
        let near = closest_name(name, files.iter().filter_map(|path| path.rsplit('/').next()))
            .map(str::to_owned);
        ProgramError::NoSourceFile { file: self.name.clone(), name: name.to_owned(), near }
    }
}
