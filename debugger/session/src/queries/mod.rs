//! Questions about all of history: `history calls`, `writes`, `syscalls` and `LOCATION`.
//!
//! Each is one run from the start with a few triggers set, so a moment that does not match costs
//! nothing. A second machine shares a long one.

mod question;
pub(crate) mod races;
mod scan;
mod sweep;
mod system_calls;

use crate::look::Look;
use question::Question;
use scan::MOST_ROWS;
use strata_base::Control;
use strata_protocol::Error;
use strata_protocol::command::Query;
use strata_protocol::reply::{History, HistoryRow, Sofar};
use sweep::Sweep;

pub(crate) type RowListener = Box<dyn FnMut(Sofar) + Send>;

/// The machine is left at the moment at which it was.
pub(crate) fn answer(
    query: &Query,
    condition: Option<&str>,
    look: &mut Look,
    listener: Option<&mut RowListener>,
    control: &Control,
) -> Result<History, Error> {
    let (now, shown) = (look.modes.active().tick(), look.modes.active().viewpoint());
    let question = Question::new(query, condition, look)?;
    let rows = Sweep::new(&question, look.code, listener, control).run(look.modes);
    let history = rows.map(|rows| history_of(rows, control));
    look.modes.active().seek(now, &Control::default())?;
    look.modes.active().show(shown.hart);
    history
}

fn history_of(mut rows: Vec<HistoryRow>, control: &Control) -> History {
    let incomplete = if rows.len() > MOST_ROWS {
        Some(format!("these are the first {MOST_ROWS}; `if P` leaves some out"))
    } else {
        control.check().is_err().then(|| "interrupted: there may be more".to_owned())
    };
    rows.truncate(MOST_ROWS);
    History { rows, incomplete }
}
