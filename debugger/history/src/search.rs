//! Finding the next or the previous moment at which something happens, in any mode.

use crate::Execution;
use strata_base::Control;
use strata_machine::{Stop, Tick, Triggers};
use strata_protocol::Error;

/// Decides which of the machine's stops matter.
pub trait StopFilter {
    type Hit;

    fn triggers(&self) -> &Triggers;

    /// Called whenever a stretch of history is about to be run.
    fn begin(&mut self, _execution: &mut dyn Execution) {}

    /// What this stop amounts to, with the tick at which the search should then rest.
    fn judge(&mut self, execution: &mut dyn Execution, stop: &Stop) -> Option<(Tick, Self::Hit)>;
}

pub enum Found<Hit> {
    Hit(Hit),
    /// The search reached its limit.
    Nothing,
    /// The machine halted or forked, or the user interrupted.
    Stopped(Stop),
}

/// Runs forwards to the first hit, or to `limit`.
pub fn first_hit<S: StopFilter>(
    execution: &mut dyn Execution,
    limit: Tick,
    filter: &mut S,
    control: &Control,
) -> Result<Found<S::Hit>, Error> {
    filter.begin(execution);
    Ok(match next_hit(execution, limit, filter, control)? {
        Found::Hit((tick, hit)) => {
            if tick != execution.tick() {
                execution.seek(tick, &Control::default())?;
            }
            Found::Hit(hit)
        }
        Found::Nothing => Found::Nothing,
        Found::Stopped(stop) => Found::Stopped(stop),
    })
}

fn next_hit<S: StopFilter>(
    execution: &mut dyn Execution,
    limit: Tick,
    filter: &mut S,
    control: &Control,
) -> Result<Found<(Tick, S::Hit)>, Error> {
    while execution.tick() < limit {
        match execution.advance(limit, filter.triggers(), control)? {
            Stop::Limit => break,
            stop @ (Stop::Breakpoint { .. }
            | Stop::Watch { .. }
            | Stop::Register { .. }
            | Stop::Csr { .. }
            | Stop::Signal { .. }
            | Stop::SystemCall { .. }) => {
                if let Some(hit) = filter.judge(execution, &stop) {
                    return Ok(Found::Hit(hit));
                }
            }
            stop => return Ok(Found::Stopped(stop)),
        }
    }
    Ok(Found::Nothing)
}

/// Goes back to the latest hit, or to `floor`. It replays the stretches between checkpoints, the
/// latest first, so it costs at most about one run over the distance that it covers.
pub fn last_hit<S: StopFilter>(
    execution: &mut dyn Execution,
    floor: Tick,
    filter: &mut S,
    control: &Control,
) -> Result<Found<S::Hit>, Error> {
    macro_rules! seek {
        ($tick:expr) => {
            match execution.seek($tick, control)? {
                Stop::Limit => {}
                stop => return Ok(Found::Stopped(stop)),
            }
        };
    }
    let now = execution.tick();
    let floor = floor.max(execution.start());
    let mut top = if *filter.triggers() == Triggers::default() { floor } else { now };
    if top > floor && is_worth_a_ladder(execution, now) {
        seek!(Tick(now.0 - 1));
    }
    while top > floor {
        let bottom = execution.checkpoint_before(top).max(floor);
        if !execution.may_hit(bottom..top, filter.triggers()) {
            top = bottom;
            continue;
        }
        seek!(bottom);
        filter.begin(execution);
        let mut latest = None;
        loop {
            match next_hit(execution, top, filter, control)? {
                Found::Hit(hit) => latest = Some(hit),
                Found::Nothing => break,
                Found::Stopped(Stop::Forked) => {}
                Found::Stopped(stop) => return Ok(Found::Stopped(stop)),
            }
        }
        if let Some((tick, hit)) = latest {
            seek!(tick);
            return Ok(Found::Hit(hit));
        }
        top = bottom;
    }
    seek!(floor);
    // A run reports nothing at the tick that it starts from.
    let address = execution.pc();
    let is_set = floor < now
        && filter.triggers().breakpoints.iter().any(|breakpoint| breakpoint.address == address);
    let hit = is_set.then(|| filter.judge(execution, &Stop::Breakpoint { address })).flatten();
    Ok(hit.map_or(Found::Nothing, |(_, hit)| Found::Hit(hit)))
}

/// A seek leaves checkpoints close behind its target, which spares a search for something frequent
/// from judging every hit of a long stretch. That pays unless the stretch is much of the run.
fn is_worth_a_ladder(execution: &dyn Execution, now: Tick) -> bool {
    const SHORT: u64 = 64;
    const QUICK: u64 = 1 << 22;
    let stretch = now.0 - execution.checkpoint_before(now).0;
    stretch > SHORT && stretch <= QUICK.max(now.0 / 8)
}
