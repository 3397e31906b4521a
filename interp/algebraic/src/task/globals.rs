//! Which memory holds anything when the function is called: all that is writable, apart from what
//! start-up settles and the variables that nothing in the program can write.

use super::{Task, writers};
use std::ops::Range;
use strata_base::{Control, Interruption};
use strata_program::{OutsideKind, SymbolKind, Type};
use strata_property::Goal;
use strata_symbolic::{Stubs, Unknown};

/// glibc's locale and its loader's findings. They hold pointers that only the library may replace.
const LIBRARY_SETTINGS: [&str; 2] = ["_nl_", "_dl_"];

struct Variable<'a> {
    name: &'a str,
    bytes: Range<u64>,
    /// Whether code in other files can name it.
    is_exported: bool,
}

impl Task {
    pub(super) fn open_globals(
        &mut self,
        stubs: &Stubs,
        control: &Control,
    ) -> Result<(), Interruption> {
        let (layout, variables) = (&self.layout, self.variables());
        let ensures = if let Goal::Ensures(ensures) = &self.goal { Some(ensures) } else { None };
        let properties = || self.precondition.iter().chain(ensures);
        let called = properties()
            .flat_map(|it| it.calls())
            .filter_map(|name| self.program.symbols.address_of(name));
        let named: Vec<&str> = properties().flat_map(|it| it.names()).collect();
        let objects: Vec<_> = variables.iter().map(|variable| variable.bytes.clone()).collect();
        let mut scan =
            writers::Scan::new(&self.program, layout, &self.model, &self.start.hart, &objects);
        let used = scan.used_from(
            called.chain([layout.entry]),
            |address| stubs.at(address).is_some(),
            control,
        )?;
        // A precondition that speaks of a variable means it to vary.
        let assumed = self.precondition.iter().flat_map(|it| it.names()).collect::<Vec<_>>();
        let is_candidate = |&index: &usize| {
            let Variable { name, is_exported, .. } = &variables[index];
            !is_exported
                && !assumed.contains(name)
                && (used.contains(&index) || named.contains(name))
        };
        let unwritten =
            scan.unwritten((0..variables.len()).filter(is_candidate).collect(), control)?;
        let is_setting = |variable: &&Variable| {
            LIBRARY_SETTINGS.iter().any(|start| variable.name.starts_with(start))
        };
        let kept = unwritten
            .iter()
            .map(|&index| &variables[index])
            .chain(variables.iter().filter(is_setting));
        let kept: Vec<_> =
            kept.map(|variable| variable.bytes.clone()).chain(layout.settled.clone()).collect();

        let mut globals = Vec::new();
        for Variable { name, bytes, .. } in &variables {
            for part in without(bytes.clone(), &kept) {
                let size = Some(part.end - part.start)
                    .filter(|size| part == *bytes && [1, 2, 4, 8].contains(size));
                let is_flag =
                    || self.program.global(name).is_some_and(|global| global.ty == Type::Bool);
                let bits =
                    size.map(|size| if size == 1 && is_flag() { 1 } else { 8 * size as u32 });
                globals.push(Unknown::global(name, part, bits));
            }
        }
        // Where code and data share a segment, what has no name may be code or a constant.
        let taken = [kept, objects.clone()].concat();
        for segment in layout.image.iter().filter(|segment| segment.writable && !segment.executable)
        {
            let parts = without(segment.address..segment.end(), &taken).into_iter();
            globals.extend(parts.map(|part| Unknown::global("data", part, None)));
        }
        for outside in layout.outside.iter().filter(|outside| outside.kind == OutsideKind::Variable)
        {
            globals.push(Unknown::global(
                &outside.name,
                outside.address..outside.address + outside.size,
                None,
            ));
        }
        let names = unwritten.iter().map(|&index| variables[index].name.to_owned()).collect();
        self.start.memory = self.start.memory.clone().with_globals(globals);
        self.unwritten = Some(names);
        Ok(())
    }

    /// The program's variables in writable memory, in order and apart.
    fn variables(&self) -> Vec<Variable<'_>> {
        let (program, layout) = (&self.program, &self.layout);
        let mut variables = Vec::new();
        for symbol in program.symbols.iter().filter(|symbol| symbol.size > 0) {
            let start = match symbol.kind {
                SymbolKind::Object => symbol.address,
                SymbolKind::ThreadLocal => layout.thread_pointer.wrapping_add(symbol.address),
                _ => continue,
            };
            let end = start.saturating_add(symbol.size);
            if layout
                .image
                .iter()
                .any(|segment| segment.writable && segment.contains(start) && end <= segment.end())
            {
                let is_exported = program.is_object && symbol.global
                    || program.dynamic.exports.iter().any(|it| it.name == symbol.name);
                variables.push(Variable { name: &symbol.name, bytes: start..end, is_exported });
            }
        }
        variables.sort_by_key(|variable| (variable.bytes.start, !variable.bytes.end));
        variables.dedup_by(|inner, outer| {
            let overlaps = inner.bytes.start < outer.bytes.end;
            outer.is_exported |= overlaps && inner.is_exported;
            overlaps
        });
        variables
    }
}

/// The parts of `whole` that are in none of `holes`.
fn without(whole: Range<u64>, holes: &[Range<u64>]) -> Vec<Range<u64>> {
    let mut holes: Vec<_> =
        holes.iter().filter(|hole| hole.start < whole.end && whole.start < hole.end).collect();
    holes.sort_by_key(|hole| hole.start);
    let (mut parts, mut next) = (Vec::new(), whole.start);
    for hole in holes {
        parts.push(next..hole.start);
        next = next.max(hole.end);
    }
    parts.push(next..whole.end);
    parts.retain(|part| !part.is_empty());
    parts
}
