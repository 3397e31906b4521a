//! Where a virtual page is. The model's own probe is traced, and a trace then serves every page
//! that takes the same way through the page table.

use crate::jit::template::{Node, Template, Traits};
use smallvec::SmallVec;
use strata_isa::AccessKind;
use strata_isa::trace::{Assumption, CellMap, Role};
use strata_machine::{Memory, PAGE_SIZE};

const MOST_PER_KIND: usize = 96;

struct Walk {
    assumptions: Vec<Assumption>,
    /// The bits of each cell that the answer is computed from.
    bits_read: Vec<(u16, u64)>,
    template: Template,
}

/// A page-table entry as it was read.
#[derive(Clone, Copy)]
pub struct Entry {
    pub address: u64,
    pub size: u8,
    pub value: u64,
}

pub struct Translation {
    /// `None` if some access to it would trap, or change the hart or the page table.
    pub page: Option<u64>,
    pub entries: SmallVec<[Entry; 5]>,
}

#[derive(Default)]
pub struct Walks {
    /// For each kind of access, the one that was last used first.
    by_kind: [Vec<Walk>; 7],
    values: Vec<u64>,
}

pub fn read(memory: &Memory, address: u64, size: u32) -> Option<u64> {
    let mut bytes = [0; 8];
    memory.read(address, &mut bytes[..size as usize]).ok()?;
    Some(u64::from_le_bytes(bytes))
}

impl Walks {
    /// Adds to `assumed` what the answer takes of the cells. `None` if the model has no answer.
    pub fn translate(
        &mut self,
        (map, traits): (&mut CellMap, &Traits),
        (cells, assumed): (&[u64], &mut Vec<Assumption>),
        memory: &Memory,
        (page, kind): (u64, AccessKind),
    ) -> Option<Translation> {
        let (walks, values) = (&mut self.by_kind[kind as usize], &mut self.values);
        let mut follow = |walk: &Walk| walk.follow(cells, memory, page, values);
        let known = walks.iter().enumerate().find_map(|(place, walk)| Some((place, follow(walk)?)));
        let (place, translation) = known.or_else(|| {
            let trace = map.trace_probe(cells, page, kind, &|at, size| read(memory, at, size));
            let (assumptions, effects) = (trace.assumptions, trace.effects?);
            let bits_read = effects.bits_read();
            // Compiled code changes slots and modes without a word to anyone.
            let mut consulted =
                assumptions.iter().map(|it| it.cell).chain(bits_read.iter().map(|it| it.0));
            consulted
                .all(|cell| matches!(map.role(cell), Role::Steady | Role::Changing))
                .then_some(())?;
            let walk = Walk { assumptions, bits_read, template: Template::new(&effects, traits)? };
            let translation = follow(&walk)?;
            walks.truncate(MOST_PER_KIND - 1);
            walks.push(walk);
            Some((walks.len() - 1, translation))
        })?;
        walks[..=place].rotate_right(1);
        let read =
            walks[0].bits_read.iter().map(|&(cell, mask)| Assumption::present(cell, mask, cells));
        read.chain(walks[0].assumptions.iter().copied()).for_each(|it| it.add_to(assumed));
        Some(translation)
    }
}

impl Walk {
    fn follow(
        &self,
        cells: &[u64],
        memory: &Memory,
        page: u64,
        values: &mut Vec<u64>,
    ) -> Option<Translation> {
        Assumption::all_hold(&self.assumptions, cells).then_some(())?;
        let (template, mut entries) = (&self.template, SmallVec::new());
        values.resize(values.len().max(template.nodes.len()), 0);
        template.fix(page, values);
        run_physically(template, (cells, 0), memory, values, |entry| entries.push(entry))?;
        let page = Some(values[template.result.index()]).filter(|it| it.is_multiple_of(PAGE_SIZE));
        Some(Translation { page, entries })
    }
}

/// Gives values to the rest of a template whose loads are of page-table entries. `None` if its guard fails.
#[inline]
pub fn run_physically(
    template: &Template,
    (cells, pc): (&[u64], u64),
    memory: &Memory,
    values: &mut [u64],
    mut note: impl FnMut(Entry),
) -> Option<()> {
    for (index, &node) in template.nodes.iter().enumerate().skip(template.fixed) {
        values[index] = match node {
            Node::Pc => pc,
            Node::Cell(number) => cells[values[number.index()] as usize],
            Node::Load(place) => {
                let (address, size) = (values[place.address.index()], place.size);
                let value = read(memory, address, size.into())?;
                note(Entry { address, size, value });
                value
            }
            _ => node.computed(|id| Some(values[id.index()]))?,
        };
    }
    (values[template.guard.index()] == 1).then_some(())
}
