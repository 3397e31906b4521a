//! The seven L0 checks, which a correct lowering always passes.

use super::l0::{Instruction, L0, RegionKind, WORD};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use strata_base::Diagnostic;

const CAPACITY_BYTES: u64 = 1 << 20;

/// What is wrong, if anything.
type Check = fn(&L0) -> Option<String>;

const CHECKS: [(&str, Check); 7] = [
    ("control flow targets", targets),
    ("reachability", reachability),
    ("region declarations", declarations),
    ("region bounds", bounds),
    ("access mode", access_modes),
    ("queue safety", queues),
    ("memory capacity", capacity),
];

pub fn check_l0(l0: &L0) -> Result<(), Diagnostic> {
    let flaw = CHECKS.iter().find_map(|(name, check)| Some((name, check(l0)?)));
    flaw.map_or(Ok(()), |(name, why)| {
        Err(Diagnostic::unplaced(format!("the L0 fails its check of {name}: {why}")))
    })
}

fn targets(l0: &L0) -> Option<String> {
    let missing =
        l0.instructions().flat_map(Instruction::targets).find(|to| l0.block(to).is_none());
    missing.map(|name| format!("there is no block `{name}`"))
}

fn reachability(l0: &L0) -> Option<String> {
    let reached = l0.reachable();
    let lost = l0.blocks.iter().find(|block| !reached.contains(&block.name))?;
    Some(format!("nothing leads to `{}`", lost.name))
}

fn declarations(l0: &L0) -> Option<String> {
    if let Some(name) = l0.regions.iter().map(|region| &region.name).duplicates().next() {
        return Some(format!("`{name}` is declared twice"));
    }
    let mut used = l0.instructions().filter_map(Instruction::region);
    used.find(|name| l0.region(name).is_none()).map(|name| format!("`{name}` is not declared"))
}

fn bounds(l0: &L0) -> Option<String> {
    l0.instructions().find_map(|instruction| {
        let (Instruction::Load(_, slot) | Instruction::Store(slot, _)) = instruction else {
            return None;
        };
        let fits =
            slot.offset.is_multiple_of(WORD) && slot.offset / WORD < l0.region(&slot.region)?.words;
        (!fits).then(|| format!("`{instruction}` is not of a word of its region"))
    })
}

fn access_modes(l0: &L0) -> Option<String> {
    use RegionKind::{Control, Input, Output, Queue, State};
    l0.instructions().find_map(|instruction| {
        let kind = l0.region(instruction.region()?)?.kind;
        let allowed = match instruction {
            Instruction::Push(..) => [Queue, Output],
            Instruction::Pop(..) => [Queue, Input],
            _ => [State, Control],
        };
        (!allowed.contains(&kind)).then(|| format!("`{instruction}` is on a {kind:?} region"))
    })
}

/// Every block starts with empty queues, since each is shown to leave them so.
fn queues(l0: &L0) -> Option<String> {
    for block in &l0.blocks {
        let mut lengths = FxHashMap::default();
        for instruction in block.instructions() {
            let region = instruction.region().and_then(|name| l0.region(name));
            let Some(queue) = region.filter(|region| region.kind == RegionKind::Queue) else {
                continue;
            };
            let length = lengths.entry(&queue.name).or_insert(0);
            match instruction {
                Instruction::Push(..) if *length < queue.words => *length += 1,
                Instruction::Push(..) => return Some(format!("`{instruction}` finds it full")),
                _ if *length > 0 => *length -= 1,
                _ => return Some(format!("`{instruction}` finds it empty")),
            }
        }
        if let Some((name, _)) = lengths.iter().find(|(_, length)| **length > 0) {
            return Some(format!("`{name}` is not empty at the end of `{}`", block.name));
        }
    }
    None
}

fn capacity(l0: &L0) -> Option<String> {
    let bytes = l0.memory_words().saturating_mul(WORD);
    (bytes > CAPACITY_BYTES)
        .then(|| format!("{bytes} bytes are over the limit of {CAPACITY_BYTES}"))
}
