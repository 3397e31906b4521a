//! Writing a timeline to a recording.

use super::{BOOKMARKS, BRANCH, LOG, STATE, states};
use crate::{Beginning, Branch, BranchId, Change, Execution, Timeline};
use std::collections::BTreeMap;
use std::io::{self, Write};
use strata_base::Control;
use strata_isa::Model;
use strata_machine::{Journal, Machine, Tick, Value, wire};
use strata_subject::SectionWriter;

/// A shorter run is replayed in less time than its checkpoints would take to load.
pub(super) const LEAST_FOR_CHECKPOINTS: u64 = 1 << 30;
/// Checkpoints may take a byte for so many ticks of the run, and a share of the history's budget.
const TICKS_PER_BYTE: u64 = 32;
const SHARE_OF_BUDGET: u64 = 4;

/// Adds all of a run's history to a recording.
pub fn put_history(
    out: &mut SectionWriter<impl Write>,
    beginning: &Beginning,
    timeline: &mut Timeline,
    control: &Control,
) -> io::Result<()> {
    let model = timeline.concrete().model().clone();
    put_beginning(out, &model, beginning)?;
    for (branch, number) in timeline.branches().to_vec().into_iter().zip(0..) {
        put_log(out, &branch.journal, branch.shared_log, control)?;
        let digests = timeline.digests(BranchId(number), control).map_err(io::Error::other)?;
        out.put(BRANCH, &describe(number, &branch, digests, Tick(0), &model))?;
    }
    let marks =
        timeline.bookmarks.iter().map(|(name, mark)| (name.clone(), mark.branch.0, mark.tick.0));
    out.put(BOOKMARKS, &marks.collect::<wire::Bookmarks>())?;
    put_checkpoints(out, beginning, timeline, control)
}

pub(super) fn put_beginning(
    out: &mut SectionWriter<impl Write>,
    model: &Model,
    beginning: &Beginning,
) -> io::Result<()> {
    states::put_differences(
        out,
        model,
        &beginning.machine,
        &states::blank(model).map_err(io::Error::other)?,
        &beginning.file,
    )?;
    let (platform, model_registers) = (beginning.platform.clone(), Vec::new());
    out.put(
        STATE,
        &wire::State { tick: 0, log_position: 0, platform, model_registers, last_trap: None },
    )
}

pub(super) fn put_log(
    out: &mut SectionWriter<impl Write>,
    journal: &Journal,
    from: usize,
    control: &Control,
) -> io::Result<()> {
    let mut done = from as u64;
    journal.visit_entries(from, |entries| {
        control.check().map_err(io::Error::other)?;
        control.report("compressing", done, Some(journal.bytes()));
        done += entries.len() as u64;
        out.put_bytes(LOG, entries)
    })
}

pub(super) fn put_checkpoints(
    out: &mut SectionWriter<impl Write>,
    beginning: &Beginning,
    timeline: &mut Timeline,
    control: &Control,
) -> io::Result<()> {
    let (model, end) = (timeline.concrete().model().clone(), timeline.branches()[0].end);
    if end.0 < LEAST_FOR_CHECKPOINTS || timeline.start() != Tick(0) {
        return Ok(());
    }
    timeline.load_checkpoints();
    let budget = (end.0 / TICKS_PER_BYTE).min(timeline.budget() / SHARE_OF_BUDGET);
    let mut earlier = &beginning.machine;
    for snapshot in states::within_budget(&model, earlier, &timeline.lasting_checkpoints(), budget)
    {
        control.check().map_err(io::Error::other)?;
        control.report("saving checkpoints", snapshot.tick().0, Some(end.0));
        states::put_checkpoint(out, &model, snapshot, earlier)?;
        earlier = snapshot.machine();
    }
    Ok(())
}

/// The marks for the screen are those from the tick `from` on.
pub(super) fn describe(
    number: u32,
    branch: &Branch,
    digests: BTreeMap<Tick, u32>,
    from: Tick,
    model: &Model,
) -> wire::Branch {
    let known = |value: Value| value.known().unwrap_or_default();
    let store = |change: Change| match change {
        Change::Register(slot, value) => {
            wire::Change::Register(model.slot_info(slot).name.clone(), known(value))
        }
        Change::Signal(number) => wire::Change::Signal(number),
        Change::Csr(number, value) => wire::Change::Csr(number, value),
        Change::Memory(address, value) => wire::Change::Memory {
            address,
            bytes: value.width().div_ceil(8) as u8,
            value: known(value),
        },
    };
    let changes = branch
        .changes
        .iter()
        .flat_map(|(tick, all)| all.iter().map(|&(hart, change)| (tick.0, hart.0, store(change))));
    let fork = |(parent, tick): (BranchId, Tick)| wire::Fork {
        parent: parent.0,
        tick: tick.0,
        log_position: branch.shared_log as u64,
    };
    wire::Branch {
        number,
        fork: branch.fork.map(fork),
        end: branch.end.0,
        is_finished: branch.finished,
        digests_cover_memory: branch
            .recorded
            .as_ref()
            .is_none_or(|recorded| recorded.covers_memory),
        changes: changes.collect(),
        digests: digests.into_iter().map(|(tick, digest)| (tick.0, digest)).collect(),
        traps: branch
            .events
            .traps
            .range(from..)
            .map(|(tick, trap)| [tick.0, trap.cause, trap.value])
            .collect(),
        depths: branch.events.depth.range(from..).map(|(tick, depth)| (tick.0, *depth)).collect(),
        turns: branch.events.turns.range(from..).map(|(tick, hart)| (tick.0, hart.0)).collect(),
    }
}
