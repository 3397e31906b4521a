//! Two searches for one answer, each on a core of its own.

use std::ops::ControlFlow;
use std::panic::resume_unwind;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread;
use std::time::Duration;
use strata_base::Control;

const POLL: Duration = Duration::from_millis(20);
/// Terms are walked by recursion.
const STACK_BYTES: usize = 64 << 20;

/// Gives the first answer, or else what each search has left to say. `second` starts once `first` has
/// had its head start or has given up, so an easy question costs one thread and always gets one answer.
pub fn race<Answer: Send, Rest: Send + Default>(
    control: &Control,
    head_start: Duration,
    first: impl FnOnce(&Control) -> ControlFlow<Answer, Rest>,
    second: impl FnOnce(&Control) -> ControlFlow<Answer, Rest> + Send,
) -> ControlFlow<Answer, [Rest; 2]> {
    // The winner cancels the loser, which must not cancel the caller's other work.
    let own = &Control::default().with_timeout(control.remaining().unwrap_or(Duration::MAX));
    let ending_the_race = &|outcome: ControlFlow<Answer, Rest>| {
        if outcome.is_break() {
            own.cancel();
        }
        outcome
    };
    thread::scope(|scope| {
        let ((_racing, race_ended), (leading, first_ended)) = (channel::<()>(), channel::<()>());
        scope.spawn(move || {
            while !control.is_cancelled()
                && race_ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout)
            {
                own.progress().inspect(|now| control.report(&now.activity, now.done, now.total));
            }
            own.cancel();
        });
        let follow = move || {
            _ = first_ended.recv_timeout(head_start);
            match own.check() {
                Ok(()) => ending_the_race(second(&own.without_progress())),
                Err(_) => ControlFlow::Continue(Rest::default()),
            }
        };
        let follower = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, follow);
        let follower = follower.expect("a thread can be started");
        let led = ending_the_race(first(own));
        drop(leading);
        let followed = follower.join().unwrap_or_else(|panic| resume_unwind(panic));
        ControlFlow::Continue([led?, followed?])
    })
}
