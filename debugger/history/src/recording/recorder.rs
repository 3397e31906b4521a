//! Writing a recording while its program runs, so that a kill leaves all but the last moments.

use super::BRANCH;
use super::write::{LEAST_FOR_CHECKPOINTS, describe, put_beginning, put_checkpoints, put_log};
use crate::{Beginning, Timeline};
use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use strata_base::Control;
use strata_machine::{Machine, Tick};
use strata_subject::{LIVE, SectionWriter};

pub struct Recorder {
    pub out: SectionWriter<File>,
    /// How much of the log the file has.
    logged: usize,
    /// The end of the run, as the file has it.
    end: Option<Tick>,
}

impl Recorder {
    /// `out` has the program already. What it holds after this is a recording of no ticks.
    pub fn start(
        out: SectionWriter<File>,
        beginning: &Beginning,
        timeline: &mut Timeline,
    ) -> io::Result<Self> {
        timeline.space_checkpoints(LEAST_FOR_CHECKPOINTS / 2);
        let mut recorder = Self { out, logged: 0, end: None };
        put_beginning(&mut recorder.out, timeline.concrete().model(), beginning)?;
        recorder.catch_up(timeline, false)?;
        recorder.out.put_bytes(LIVE, &[])?;
        Ok(recorder)
    }

    /// How many bytes of the log the file has.
    pub fn logged(&self) -> usize {
        self.logged
    }

    /// Writes what has happened since the last time. The timeline cannot go back after this.
    pub fn catch_up(&mut self, timeline: &mut Timeline, is_last: bool) -> io::Result<()> {
        let (journal, now) = (timeline.concrete().journal(), timeline.concrete().tick());
        if self.end == Some(now) && journal.bytes() == self.logged as u64 && !is_last {
            return Ok(());
        }
        put_log(&mut self.out, journal, self.logged, &Control::default())?;
        self.logged = journal.bytes() as usize;
        let (model, digests) = (
            timeline.concrete().model().clone(),
            BTreeMap::from([(now, timeline.digest(is_last))]),
        );
        let branch =
            describe(0, &timeline.branches()[0], digests, self.end.unwrap_or_default(), &model);
        self.out.put(
            BRANCH,
            &strata_machine::wire::Branch { digests_cover_memory: is_last, ..branch },
        )?;
        self.end = Some(now);
        timeline.forget_log();
        Ok(())
    }

    /// Gives the length of the file.
    pub fn finish(mut self, beginning: &Beginning, timeline: &mut Timeline) -> io::Result<u64> {
        self.catch_up(timeline, true)?;
        put_checkpoints(&mut self.out, beginning, timeline, &Control::default())?;
        self.out.finish()
    }
}
