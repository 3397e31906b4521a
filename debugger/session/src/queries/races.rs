//! `history races`: two rows for each race, each with its backtrace.

use crate::look::Look;
use crate::scope::Unwound;
use strata_base::Control;
use strata_history::{Execution, Race};
use strata_isa::Environment;
use strata_machine::{Tick, Triggers};
use strata_protocol::Error;
use strata_protocol::reply::{History, HistoryRow};
use strata_subject::CodeMap;

const MOST_RACES: usize = 100;
const MOST_FRAMES: usize = 8;

pub(super) fn list(look: &mut Look, control: &Control) -> Result<History, Error> {
    look.modes.need_concrete("lists of races")?;
    if look.code.model.environment() != Environment::User || look.modes.witness.is_some() {
        return Err(Error::refused(
            "`history races` is for the threads of a Linux program; try `race`",
        ));
    }
    let (code, timeline) = (look.code, &mut look.modes.concrete);
    timeline.advance(Tick::MAX, &Triggers::default(), control)?;
    let (mut races, mut rows) = (timeline.races(control)?, Vec::new());
    let mut remarks =
        Vec::from_iter(control.is_cancelled().then(|| "interrupted: there may be more".to_owned()));
    let found = races.len();
    // A C library has relaxed atomics, which look like any other access.
    if code.program().symbols.address_of("main").is_some_and(|main| code.place_at(main).is_some()) {
        races.retain(|race: &Race| race.accesses.iter().any(|it| code.place_at(it.pc).is_some()));
    }
    remarks.extend(
        (races.len() < found)
            .then(|| format!("{} more lie wholly in code with no source", found - races.len())),
    );
    remarks.extend(
        (races.len() > MOST_RACES)
            .then(|| format!("these are the first {MOST_RACES} of {}", races.len())),
    );
    for (number, race) in (1..).zip(races.iter().take(MOST_RACES)) {
        for access in race.accesses {
            timeline.seek(access.tick, &Control::default())?;
            let (thread, verb) =
                (access.hart.0 + 1, if access.is_write { "writes" } else { "reads" });
            let what =
                format!("race {number}: thread {thread} {verb} {}", code.address(race.address));
            rows.push(HistoryRow {
                tick: access.tick.0,
                what,
                value: Some(backtrace(code, timeline)),
            });
        }
    }
    Ok(History { rows, incomplete: (!remarks.is_empty()).then(|| remarks.join("; ")) })
}

/// Such as `deposit at bank.c:12 < teller at bank.c:30 < start_thread`.
fn backtrace(code: &CodeMap, execution: &mut dyn Execution) -> String {
    let frames = Unwound::new(code, execution).frames(MOST_FRAMES);
    let names = frames.iter().enumerate().map(|(level, frame)| {
        let function = code.function_of(frame).unwrap_or_else(|| format!("{:#x}", frame.pc));
        function
            + &code.place_of(frame, level).map(|place| format!(" at {place}")).unwrap_or_default()
    });
    names.collect::<Vec<_>>().join(" < ")
}
