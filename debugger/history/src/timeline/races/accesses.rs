//! The accesses of one tick. Most are read off the instruction's summary before the engine runs it,
//! which is far quicker than to have the evaluator tell of them.

use strata_base::Control;
use strata_concrete::ConcreteMachine;
use strata_isa::{AccessKind, Hart, Slot, Summary};
use strata_machine::{Stop, Triggers, Use};
use strata_term::{Op, Term};

pub(super) struct Access {
    pub kind: AccessKind,
    pub address: u64,
    pub size: u32,
    pub is_write: bool,
}

/// `None` for anything but a sum of registers and numbers.
fn sum(term: Term, hart: &Hart) -> Option<u64> {
    match (term.op(), term.args()) {
        (Op::Register(slot), _) => Some(hart.get(Slot(slot))),
        (Op::ZeroExtend, &[inner]) => sum(inner, hart),
        (Op::Add, &[a, b]) if term.width() <= 64 => {
            Some(sum(a, hart)?.wrapping_add(sum(b, hart)?) & u64::MAX >> (64 - term.width()))
        }
        _ => term.as_u64(),
    }
}

fn foresee(summary: &Summary, hart: &Hart, accesses: &mut Vec<Access>) -> Option<()> {
    for access in &summary.accesses {
        let address = sum(access.address, hart).filter(|_| access.condition == Term::TRUE)?;
        let is_write = access.value.is_some();
        accesses.push(Access { kind: access.kind, address, size: access.size, is_write });
    }
    Some(())
}

/// Replays a tick, and puts its loads and stores in `accesses`. Nothing if the machine stops.
pub(super) fn replay(
    machine: &mut ConcreteMachine,
    summary: Option<&Summary>,
    accesses: &mut Vec<Access>,
    control: &Control,
) -> Option<()> {
    let (tick, summary) =
        (machine.tick(), summary.filter(|_| machine.platform().signal_due().is_none()));
    accesses.clear();
    if summary.and_then(|summary| foresee(summary, machine.hart(), accesses)).is_some() {
        let stop = machine.run_to(tick.next(), &Triggers::default(), control);
        if machine.last_trap().is_some_and(|last| last.tick == tick) {
            accesses.clear();
        }
        return (stop == Stop::Limit).then_some(());
    }
    let made = machine.replay_tick(control).ok()?.accesses.into_iter();
    let data = made.filter(|it| !matches!(it.purpose, AccessKind::Fetch | AccessKind::Walk));
    accesses.clear();
    accesses.extend(data.map(|it| Access {
        kind: it.purpose,
        address: it.address,
        size: it.size,
        is_write: it.kind == Use::Write,
    }));
    Some(())
}
