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

/// How the names of the C libraries' files begin.
const C_LIBRARIES: [&str; 4] = ["libc.so", "libpthread.so", "ld-linux", "ld-musl"];

/// Whether an instruction works on the program's data. A library's own data has relaxed atomics, which
/// look like any other access.
fn is_for_the_program(code: &CodeMap, pc: u64, needs_source: bool) -> bool {
    let name = code.symbol_at(pc).map_or("", |(symbol, _)| symbol.name.trim_start_matches('_'));
    let file =
        code.image_at(pc).and_then(|image| image.name.rsplit('/').next()).unwrap_or_default();
    ["memcpy", "memmove", "memset", "wordcopy", "strcpy", "strlen"]
        .iter()
        .any(|it| name.starts_with(it))
        || !C_LIBRARIES.iter().any(|it| file.starts_with(it))
            && (!needs_source || code.place_at(pc).is_some())
}

/// Leaves the machine at the end of the run, where every library has been loaded.
pub(crate) fn finish_run(look: &mut Look, control: &Control) -> Result<(), Error> {
    look.modes.need_concrete("lists of races")?;
    if look.code.model.environment() != Environment::User || look.modes.witness.is_some() {
        return Err(Error::refused(
            "`history races` is for the threads of a Linux program; try `race`",
        ));
    }
    look.modes.concrete.advance(Tick::MAX, &Triggers::default(), control).map(drop)
}

pub(crate) fn list(look: &mut Look, control: &Control) -> Result<History, Error> {
    let (code, timeline) = (look.code, &mut look.modes.concrete);
    let (mut races, mut rows) = (timeline.races(control)?, Vec::new());
    let mut remarks =
        Vec::from_iter(control.is_cancelled().then(|| "interrupted: there may be more".to_owned()));
    let found = races.len();
    let main = code.program().symbols.address_of("main");
    let has_source = main.is_some_and(|main| code.place_at(main).is_some());
    races.retain(|race: &Race| {
        race.accesses.iter().any(|it| is_for_the_program(code, it.pc, has_source))
    });
    remarks.extend((races.len() < found).then(|| {
        format!(
            "{} pairs are left out, which lie wholly in the C library or in code with no source",
            found - races.len()
        )
    }));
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
