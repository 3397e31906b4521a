//! Z3 on a thread of its own. While it rewrites a formula or turns it into gates, Z3 heeds neither
//! its time limit nor an interrupt, so the only sure way to stop on time is to stop waiting for it.

use crate::backend::Backend;
use crate::bitvector::{BitVectors, needs_another_theory};
use crate::integer::Integers;
use crate::script::Encoding;
use crate::{Answer, GaveUp, Solution};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use strata_base::{Control, Interruption};
use strata_term::{Term, post_order};

const POLL: Duration = Duration::from_millis(20);
/// Z3 may run so far past the limit of one question before it is given up on.
const GRACE: Duration = Duration::from_secs(10);
const MOST_POLLS_OVERDUE: u32 = 10;
/// Z3 recurses over formulas.
const STACK_BYTES: usize = 256 << 20;

/// A thread's first question costs a new Z3 context, so threads are used again.
static IDLE: Mutex<Vec<Line>> = Mutex::new(Vec::new());

#[derive(Clone, Copy, PartialEq)]
pub enum Theory {
    Linear,
    Nonlinear,
    IncrementalBits,
    Bits,
}

pub struct Reply {
    pub answer: Answer,
    /// Values that solve the linear encoding and not the question.
    pub near_miss: Option<Solution>,
}

enum Order {
    Ask(Theory, Vec<Term>, Duration),
    Forget,
}

/// The way to one thread, which ends when this is dropped.
struct Line {
    orders: Sender<Order>,
    replies: Receiver<Reply>,
    /// Cancelled once nobody waits for the thread's answer.
    control: Control,
}

pub struct Worker(Option<Line>);

impl Worker {
    pub fn hire() -> Self {
        let idle = IDLE.lock().unwrap_or_else(PoisonError::into_inner).pop();
        Self(idle.or_else(Line::open))
    }

    pub fn is_lost(&self) -> bool {
        self.0.is_none()
    }

    /// After an error or a cancellation the worker is lost, and answers no more.
    pub fn ask(
        &mut self,
        theory: Theory,
        conditions: &[Term],
        limit: Duration,
        control: &Control,
    ) -> Result<Reply, GaveUp> {
        let lost = || GaveUp::Incomplete("its thread has failed".to_owned());
        let line = self.0.take().ok_or_else(lost)?;
        line.orders.send(Order::Ask(theory, conditions.to_vec(), limit)).map_err(|_| lost())?;
        let (mut polls_overdue, control) = (0, control.with_timeout(limit.saturating_add(GRACE)));
        loop {
            match (line.replies.recv_timeout(POLL), control.check()) {
                (Ok(reply), _) => {
                    self.0 = Some(line).filter(|line| !line.control.is_cancelled());
                    return Ok(reply);
                }
                (Err(RecvTimeoutError::Disconnected), _) => return Err(lost()),
                (_, Err(reason)) if polls_overdue == MOST_POLLS_OVERDUE => {
                    line.control.cancel();
                    return Err(reason.into());
                }
                (_, Err(Interruption::Cancelled)) => {
                    line.control.cancel();
                    polls_overdue += 1;
                }
                // Z3 mostly does stop at its limit, and then the thread need not be lost.
                (_, checked) => polls_overdue += u32::from(checked.is_err()),
            }
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let usable = self.0.take().filter(|line| line.orders.send(Order::Forget).is_ok());
        IDLE.lock().unwrap_or_else(PoisonError::into_inner).extend(usable);
    }
}

impl Line {
    fn open() -> Option<Self> {
        let ((orders, ordered), (replier, replies)) = (channel(), channel());
        let control = Control::default();
        let own = control.clone();
        let serve = move || {
            let mut kept = Kept::default();
            for order in ordered {
                match order {
                    Order::Forget => kept = Kept::default(),
                    Order::Ask(theory, conditions, limit) => {
                        // Nobody may be waiting any more.
                        _ = replier.send(kept.ask(theory, &conditions, limit, &own));
                    }
                }
            }
        };
        let thread = std::thread::Builder::new().name("z3".to_owned()).stack_size(STACK_BYTES);
        thread.spawn(serve).ok().map(|_| Self { orders, replies, control })
    }
}

/// The solvers that remember what earlier questions began with.
#[derive(Default)]
struct Kept {
    linear: Option<Backend<Integers<false>>>,
    bits: Option<Backend<BitVectors>>,
}

impl Kept {
    fn ask(
        &mut self,
        theory: Theory,
        conditions: &[Term],
        limit: Duration,
        control: &Control,
    ) -> Reply {
        let answer = match theory {
            Theory::Linear => reusing(&mut self.linear, |z3| z3.check(conditions, limit, control)),
            Theory::Nonlinear => Backend::<Integers<true>>::new(z3::Solver::new(), true)
                .check(conditions, limit, control),
            Theory::IncrementalBits => {
                reusing(&mut self.bits, |z3| z3.check(conditions, limit, control))
            }
            Theory::Bits => {
                let parts = post_order(conditions.iter().copied());
                let is_pure = !parts.into_iter().any(needs_another_theory);
                let solver = is_pure.then(|| z3::Solver::new_for_logic("QF_BV")).flatten();
                Backend::<BitVectors>::new(solver.unwrap_or_default(), false)
                    .check(conditions, limit, control)
            }
        };
        Reply { answer, near_miss: self.linear.as_mut().and_then(|z3| z3.near_miss.take()) }
    }
}

fn reusing<E: Encoding>(
    kept: &mut Option<Backend<E>>,
    ask: impl FnOnce(&mut Backend<E>) -> Answer,
) -> Answer {
    let answer = ask(kept.get_or_insert_with(|| Backend::new(z3::Solver::new(), true)));
    kept.take_if(|z3| matches!(answer, Answer::Unknown(_)) && z3.near_miss.is_none());
    answer
}
