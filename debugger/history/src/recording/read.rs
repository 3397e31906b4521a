//! Opening a recording.

use super::{BOOKMARKS, BRANCH, LOG, STATE, format1, states};
use crate::{Beginning, Bookmark, Branch, BranchId, Change, Recorded, Tap, Timeline};
use strata_concrete::Snapshot;
use strata_isa::Model;
use strata_machine::{Chunk, HartId, HostAccess, Tick, Trap, Value, wire};
use strata_program::Argument;
use strata_protocol::Error;
use strata_subject::recorded::{MADE_BY, damaged};
use strata_subject::{RecordingError, Sections, Subject};

/// A recording that is being opened.
pub struct Recording<'a> {
    sections: &'a Sections,
    subject: &'a Subject,
}

impl<'a> Recording<'a> {
    pub fn new(sections: &'a Sections, subject: &'a Subject) -> Self {
        Self { sections, subject }
    }

    pub fn beginning(&self, arguments: Vec<Argument>) -> Result<Beginning, Error> {
        let model = &self.subject.model;
        let first_state = || {
            let mut machine = states::blank(model)
                .map_err(|why| RecordingError::Malformed(STATE, why.to_string()))?;
            let state = states::next_state(&mut self.sections.iter(), self.subject, &mut machine)?;
            Ok((machine, state.ok_or(RecordingError::Missing(STATE))?.platform))
        };
        let found = if self.sections.version == 1 {
            format1::first_state(self.sections, model)
        } else {
            first_state()
        };
        let (machine, platform) = found.map_err(damaged(&self.subject.options))?;
        Ok(Beginning { machine, platform, arguments, file: self.subject.recorded_file() })
    }

    /// Gives a timeline that stands at the recording's start its branches, bookmarks and checkpoints.
    pub fn restore(&self, timeline: &mut Timeline) -> Result<(), Error> {
        let damaged = damaged(&self.subject.options);
        let stored = if self.sections.version == 1 {
            format1::branches(self.sections)
        } else {
            self.stored_branches()
        };
        let mut branches = Vec::new();
        for (stored, log) in stored.map_err(&damaged)? {
            let added = add_to(&mut branches, stored, log, &self.subject.model);
            added.map_err(|why| damaged(RecordingError::Malformed(BRANCH, why.to_string())))?;
        }
        if branches.is_empty() {
            return Err(damaged(RecordingError::Missing(BRANCH)));
        }
        let marks: wire::Bookmarks = self.sections.joined(BOOKMARKS).map_err(&damaged)?;
        let marks = marks.into_iter().filter(|(_, branch, _)| (*branch as usize) < branches.len());
        timeline.bookmarks = marks
            .map(|(name, branch, tick)| {
                (name, Bookmark { branch: BranchId(branch), tick: Tick(tick) })
            })
            .collect();
        timeline.adopt(branches)?;

        // Another model might not pass through the same states, which only a replay can show.
        let made_by: wire::MadeBy = self.sections.get(MADE_BY).map_err(&damaged)?;
        if made_by.fingerprint == self.subject.model.fingerprint() && self.sections.version > 1 {
            let (sections, subject, tap) =
                (self.sections.clone(), self.subject.clone(), timeline.tap.clone());
            timeline.offer_checkpoints(Box::new(move || checkpoints(&sections, &subject, &tap)));
        }
        Ok(())
    }

    /// Each `BRAN` section, with the log that came before it.
    fn stored_branches(&self) -> Result<Vec<(wire::Branch, Vec<Chunk>)>, RecordingError> {
        let (mut stored, mut log) = (Vec::new(), Vec::new());
        for section in self.sections.iter() {
            match section.tag {
                LOG => log.push(Chunk::Stored(section.stored.clone())),
                BRANCH => stored.push((section.decode()?, std::mem::take(&mut log))),
                _ => {}
            }
        }
        Ok(stored)
    }
}

/// They only save time, so those after one that cannot be read are left out.
fn checkpoints(sections: &Sections, subject: &Subject, tap: &Tap) -> Vec<Snapshot> {
    let mut rest = sections.iter();
    let (Ok(mut machine), options) =
        (states::blank(&subject.model), tap.platform_options(Default::default()))
    else {
        return Vec::new();
    };
    let next = || {
        let state = states::next_state(&mut rest, subject, &mut machine).ok()??;
        let platform = tap.observe(strata_platform::resume(&state.platform, &options).ok()?);
        let place = (Tick(state.tick), state.log_position as usize);
        Some(Snapshot::from_parts(
            machine.clone(),
            platform,
            place,
            state.last_trap.map(states::trap_record),
        ))
    };
    std::iter::from_fn(next).skip(1).collect()
}

/// What is wrong with a stored branch.
#[derive(Debug, thiserror::Error)]
enum Flaw {
    #[error("a branch has no parent")]
    NoParent,
    #[error("its branches are out of order")]
    OutOfOrder,
    #[error("a branch ends before it begins")]
    EndsEarly,
    #[error("the model {model} has no register `{name}`")]
    NoRegister { model: String, name: String },
    #[error("a change covers {0} bytes")]
    ChangeSize(u64),
}

/// A new branch parts from an earlier one at a tick that both have.
fn add_to(
    branches: &mut Vec<Branch>,
    stored: wire::Branch,
    log: Vec<Chunk>,
    model: &Model,
) -> Result<(), Flaw> {
    if stored.number as usize == branches.len() {
        let mut branch = Branch { recorded: Some(Recorded::default()), ..Branch::default() };
        match stored.fork {
            Some(wire::Fork { parent, tick, log_position }) => {
                let has_tick = |parent: &&Branch| {
                    tick <= parent.end.0 && log_position <= parent.journal.bytes()
                };
                branch.journal = branches
                    .get(parent as usize)
                    .filter(has_tick)
                    .ok_or(Flaw::NoParent)?
                    .journal
                    .clone();
                (branch.fork, branch.shared_log) =
                    (Some((BranchId(parent), Tick(tick))), log_position as usize);
                branch.journal.seek(branch.shared_log);
                branch.journal.branch_off(Tick(0), HostAccess::Sealed);
                branch.journal.close_chunk();
            }
            None if branches.is_empty() => branch.journal.set_access(HostAccess::Sealed),
            None => return Err(Flaw::NoParent),
        }
        branches.push(branch);
    }
    let is_last = stored.number as usize + 1 == branches.len();
    let branch = branches.last_mut().filter(|_| is_last).ok_or(Flaw::OutOfOrder)?;
    (branch.end, branch.finished) = (Tick(stored.end), stored.is_finished);
    if branch.fork.is_some_and(|(_, tick)| tick > branch.end) {
        return Err(Flaw::EndsEarly);
    }
    log.into_iter().for_each(|chunk| branch.journal.push(chunk));
    branch.journal.note_reached(branch.end);
    for (tick, hart, change) in stored.changes {
        branch
            .changes
            .entry(Tick(tick))
            .or_default()
            .push((HartId(hart), change_of(change, model)?));
    }
    let recorded = branch.recorded.get_or_insert_default();
    recorded.digests.extend(stored.digests.into_iter().map(|(tick, digest)| (Tick(tick), digest)));
    recorded.covers_memory = stored.digests_cover_memory;
    let events = &mut branch.events;
    stored
        .traps
        .into_iter()
        .for_each(|[tick, cause, value]| events.add_trap(Tick(tick), Trap { cause, value }));
    stored.turns.into_iter().for_each(|(tick, hart)| events.add_turn(Tick(tick), HartId(hart)));
    events.depth.extend(stored.depths.into_iter().map(|(tick, depth)| (Tick(tick), depth)));
    Ok(())
}

fn change_of(change: wire::Change, model: &Model) -> Result<Change, Flaw> {
    Ok(match change {
        wire::Change::Register(name, bits) => {
            let slot = model
                .slot(&name)
                .ok_or_else(|| Flaw::NoRegister { model: model.name().to_owned(), name })?;
            Change::Register(slot, Value::Known { bits, width: model.slot_info(slot).width })
        }
        wire::Change::Csr(number, value) => Change::Csr(number, value),
        wire::Change::Memory { address, bytes: bytes @ 1..=8, value } => {
            Change::Memory(address, Value::Known { bits: value, width: 8 * u32::from(bytes) })
        }
        wire::Change::Memory { bytes, .. } => return Err(Flaw::ChangeSize(bytes.into())),
        wire::Change::Signal(number) => Change::Signal(number),
    })
}
