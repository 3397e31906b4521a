//! Running a program to its end, and writing a recording of it on the way.

use crate::outcome::{RunOutcome, STUCK};
use crate::run::conclude;
use std::io;
use std::path::Path;
use std::time::Duration;
use strata_base::{Control, Output, OutputKind};
use strata_history::recording::Recorder;
use strata_history::{Execution, Listener, Run, Tap, Timeline};
use strata_machine::{Stop, Tick, Triggers};
use strata_protocol::Error;
use strata_subject::recorded::{Inventory, put_files, put_program, put_symbol_files};
use strata_subject::{CodeMap, LoadedFiles, OpenOptions, SectionWriter, Subject};

/// The most of a run that a kill can lose.
const LONGEST_PERIOD: Duration = Duration::from_millis(200);
const SHORTEST_PERIOD: Duration = Duration::from_millis(5);
/// A log that grows by more in a period is written more often, so that the same memory serves again.
const MOST_GROWTH: usize = 1 << 20;

/// A run, and what its recording holds.
pub struct Recorded {
    pub outcome: RunOutcome,
    /// The length of the file, and a list of its contents. `None` if it could not be finished.
    pub contents: Option<(u64, Inventory)>,
}

/// The program has the host's streams, unless there is a `listener` for its output.
pub fn record(
    options: &OpenOptions,
    path: &Path,
    listener: Option<Listener>,
    control: &Control,
) -> Result<Recorded, Error> {
    let subject = Subject::load(options)?;
    if subject.recording.is_some() {
        return Err(Error::refused("this is a recording already; `strata run` replays it"));
    }
    let (output, arguments) = (Output::new(path, OutputKind::Recording)?, subject.arguments()?);
    let tap = listener.map_or_else(Tap::without_console, Tap::to);
    let Run { mut timeline, call, beginning } = Run::start(&subject, arguments, tap)?;
    let (mut code, mut files, mut started) = (CodeMap::new(&subject), LoadedFiles::default(), None);
    subject.other_images()?.into_iter().for_each(|image| code.add_symbol_file(image));
    output.write_with(|file| {
        let mut out = SectionWriter::new(file.try_clone()?)?;
        let mut inventory = put_program(&mut out, &subject, &beginning.arguments, &mut code)?;
        put_symbol_files(&mut out, &code, &mut inventory)?;
        started = Some((Recorder::start(out, &beginning, &mut timeline)?, inventory));
        Ok(())
    })?;
    let (mut recorder, mut inventory) = started.expect("the file was filled");
    let mut catch_up =
        |recorder: &mut Recorder, timeline: &mut Timeline, is_last| -> io::Result<()> {
            files.include(timeline.code_files(), is_last);
            let unsaved = (timeline.concrete().journal(), recorder.logged());
            put_files(&mut recorder.out, &files, &mut inventory, Some(unsaved))?;
            files.forget_libraries();
            recorder.catch_up(timeline, false)
        };

    // If the disk fills, the program still runs to its end, so that its own work is not lost.
    let (mut written, mut period) = (Ok(()), SHORTEST_PERIOD);
    let stop = loop {
        let stop =
            timeline.advance(Tick::MAX, &Triggers::default(), &control.with_timeout(period))?;
        let is_last = stop != Stop::Cancelled || control.check().is_err();
        let growth = timeline.concrete().journal().bytes() as usize - recorder.logged();
        period = if growth > MOST_GROWTH { period / 2 } else { period * 2 }
            .clamp(SHORTEST_PERIOD, LONGEST_PERIOD);
        written = written.and_then(|()| catch_up(&mut recorder, &mut timeline, is_last));
        if is_last {
            break stop;
        } else if written.is_err() {
            timeline.forget_log();
        }
    };
    let mut outcome = conclude(&stop, &subject, call.as_ref(), timeline.machine());
    let size = written.and_then(|()| recorder.finish(&beginning, &mut timeline)).inspect_err(|cause| {
        let (path, status) = (path.display(), std::mem::replace(&mut outcome.status, STUCK));
        outcome.messages.push(format!(
            "cannot write {path}: {cause}; it holds only the start of the run, which ended with status {status}"
        ));
    });
    Ok(Recorded { outcome, contents: size.ok().map(|size| (size, inventory)) })
}
