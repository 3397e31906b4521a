//! Questions about all of history: `history calls`, `writes`, `syscalls` and `LOCATION`.
//!
//! Each is one run from the start with a few triggers set, so a moment that does not match costs
//! nothing. A second machine takes the later half of a long history.

mod question;
mod races;
mod scan;
mod system_calls;

use crate::look::Look;
use question::Question;
use scan::{MOST_ROWS, Scan};
use strata_base::Control;
use strata_machine::Tick;
use strata_protocol::command::Query;
use strata_protocol::reply::History;
use strata_protocol::{Error, Mode};

/// A second machine must compile the program's code again, which does not pay for fewer ticks.
const WORTH_SHARING: u64 = 1 << 28;

/// The machine is left at the moment at which it was.
pub(crate) fn answer(
    query: &Query,
    condition: Option<&str>,
    look: &mut Look,
    control: &Control,
) -> Result<History, Error> {
    let (now, shown) = (look.modes.active().tick(), look.modes.active().viewpoint());
    let history = match (query, condition) {
        (Query::Races, None) => races::list(look, control),
        _ => scan_all(&Question::new(query, condition, look)?, look, control),
    };
    look.modes.active().seek(now, &Control::default())?;
    look.modes.active().show(shown.hart);
    history
}

fn scan_all(question: &Question, look: &mut Look, control: &Control) -> Result<History, Error> {
    let is_simulated = look.modes.current() == Mode::Concrete && look.modes.witness.is_none();
    let (start, end) = (look.modes.active().start(), look.modes.active().end());
    let is_shared = is_simulated
        && end.0 - start.0 >= WORTH_SHARING
        && std::thread::available_parallelism().is_ok_and(|cores| cores.get() > 1);
    let second = is_shared.then(|| look.modes.concrete.scout(Tick(start.0.midpoint(end.0))));
    let (code, execution) = (look.code, look.modes.active());
    execution.seek(start, control)?;
    let mut scan = Scan::new(question, code, control, end);
    scan.look_here(execution);
    if let Some(mut second) = second {
        let middle = strata_history::Execution::tick(&mut second);
        let later = std::thread::scope(|threads| {
            let later = threads.spawn(|| {
                let (code, quiet) = (code.clone(), control.without_progress());
                let mut later = Scan::new(question, &code, &quiet, end);
                later.run(&mut second, end).map(|()| later.into_findings())
            });
            scan.run(execution, middle)?;
            scan.await_results(execution, end)?;
            later.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })?;
        if scan.append(later) {
            execution.seek(end, control)?;
        }
    }
    // What has not been run yet is part of the run too, unless it takes a real target to run it.
    scan.run(execution, if is_simulated { Tick::MAX } else { end })?;
    let mut rows = scan.into_findings().rows;
    let incomplete = if rows.len() > MOST_ROWS {
        Some(format!("these are the first {MOST_ROWS}; `if P` leaves some out"))
    } else {
        control.check().is_err().then(|| "interrupted: there may be more".to_owned())
    };
    rows.truncate(MOST_ROWS);
    Ok(History { rows, incomplete })
}
