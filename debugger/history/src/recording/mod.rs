//! Recordings: a session's program, first state, outside input and bookmarks in one file.
//!
//! Nothing that can be recomputed is stored, so a recording is about as large as its program and
//! its input. Registers are stored by name, so that it can be replayed on another model.

mod sections;

use crate::{Beginning, Bookmark, Branch, BranchId, Execution, Timeline};
use sections::{BOOKMARKS, HISTORY, STATE, StateSection, StoredBranch};
use std::collections::BTreeMap;
use strata_base::Control;
use strata_program::Argument;
use strata_protocol::Error;
use strata_subject::recorded::damaged;
use strata_subject::{RecordingError, Sections, Subject, Tag};

/// A recording that is being opened.
pub struct Recording<'a> {
    sections: &'a Sections,
    subject: &'a Subject,
}

impl<'a> Recording<'a> {
    pub fn new(sections: &'a Sections, subject: &'a Subject) -> Self {
        Self { sections, subject }
    }

    pub fn read<T: serde::de::DeserializeOwned + Default>(&self, tag: Tag) -> Result<T, Error> {
        Ok(self.sections.find(tag).map_err(damaged(&self.subject.options))?.unwrap_or_default())
    }

    fn malformed(&self, tag: Tag) -> impl Fn(String) -> Error {
        move |why| damaged(&self.subject.options)(RecordingError::Malformed(tag, why))
    }

    pub fn beginning(&self, arguments: Vec<Argument>) -> Result<Beginning, Error> {
        let state: StateSection =
            self.sections.get(STATE).map_err(damaged(&self.subject.options))?;
        state.restore(&self.subject.model, arguments).map_err(self.malformed(STATE))
    }

    /// Gives a timeline that stands at the recording's start its branches and bookmarks.
    pub fn restore(&self, timeline: &mut Timeline) -> Result<(), Error> {
        let branches = self.branches()?;
        let mut bookmarks: BTreeMap<String, Bookmark> = self.read(BOOKMARKS)?;
        bookmarks.retain(|_, mark| mark.branch.index() < branches.len());
        timeline.bookmarks = bookmarks;
        timeline.adopt(branches)
    }

    /// Its branches, each of which parts from an earlier one at a tick that both have.
    pub fn branches(&self) -> Result<Vec<Branch>, Error> {
        let stored: Vec<StoredBranch> =
            self.sections.get(HISTORY).map_err(damaged(&self.subject.options))?;
        let mut branches: Vec<Branch> = Vec::new();
        for branch in stored {
            let is_sound = match branch.fork {
                Some((parent, tick)) => {
                    branches.get(parent.index()).is_some_and(|parent| tick <= parent.end)
                        && tick <= branch.end
                }
                None => branches.is_empty(),
            };
            let branch = if is_sound {
                branch.restore(&self.subject.model)
            } else {
                Err("a branch has no parent".to_owned())
            };
            branches.push(branch.map_err(self.malformed(HISTORY))?);
        }
        if branches.is_empty() {
            Err(self.malformed(HISTORY)("it has no branch".to_owned()))
        } else {
            Ok(branches)
        }
    }
}

/// Adds a run's history to a recording. `beginning` is None if the recording has it already.
pub fn put_history(
    sections: &mut Sections,
    beginning: Option<&Beginning>,
    timeline: &mut Timeline,
    control: &Control,
) -> Result<(), Error> {
    let model = timeline.machine().model().clone();
    if let Some(beginning) = beginning {
        sections.put(STATE, &StateSection::of(beginning, &model)?);
    }
    let mut stored = Vec::new();
    for (branch, id) in timeline.branches().to_vec().into_iter().zip(0..) {
        stored.push(StoredBranch::of(branch, timeline.digests(BranchId(id), control)?, &model));
    }
    sections.put(HISTORY, &stored);
    sections.put(BOOKMARKS, &timeline.bookmarks);
    Ok(())
}
