//! How long work is cancelled, timed out and watched.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// Shared between the thread that works and the one that watches. Clones share the cancel flag and
/// the progress; each has its own deadline.
#[derive(Clone, Debug, Default)]
pub struct Control {
    shared: Arc<Shared>,
    deadline: Option<Instant>,
}

#[derive(Debug, Default)]
struct Shared {
    cancelled: Arc<AtomicBool>,
    progress: Mutex<Option<Progress>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Progress {
    pub activity: String,
    pub done: u64,
    pub total: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Interruption {
    #[error("interrupted")]
    Cancelled,
    #[error("the time limit was reached")]
    TimedOut,
}

impl Control {
    /// The same control, which also ends after `limit`.
    pub fn with_timeout(&self, limit: Duration) -> Self {
        let deadlines = [self.deadline, Instant::now().checked_add(limit)];
        Self { shared: self.shared.clone(), deadline: deadlines.into_iter().flatten().min() }
    }

    /// Ends with this one, and reports to nobody.
    pub fn without_progress(&self) -> Self {
        let shared = Shared { cancelled: self.cancel_flag(), progress: Mutex::default() };
        Self { shared: Arc::new(shared), deadline: self.deadline }
    }

    pub fn remaining(&self) -> Option<Duration> {
        self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }

    pub fn cancel(&self) {
        self.shared.cancelled.store(true, Ordering::Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.shared.cancelled.load(Ordering::Relaxed)
    }

    /// For a signal handler to set.
    pub fn cancel_flag(&self) -> Arc<AtomicBool> {
        self.shared.cancelled.clone()
    }

    /// Forgets a cancellation and the progress, before the next piece of work.
    pub fn reset(&self) {
        self.shared.cancelled.store(false, Ordering::Relaxed);
        *self.shared.progress.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }

    pub fn check(&self) -> Result<(), Interruption> {
        if self.is_cancelled() {
            Err(Interruption::Cancelled)
        } else if self.remaining() == Some(Duration::ZERO) {
            Err(Interruption::TimedOut)
        } else {
            Ok(())
        }
    }

    pub fn report(&self, activity: &str, done: u64, total: Option<u64>) {
        let progress = Progress { activity: activity.to_owned(), done, total };
        *self.shared.progress.lock().unwrap_or_else(PoisonError::into_inner) = Some(progress);
    }

    pub fn progress(&self) -> Option<Progress> {
        self.shared.progress.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
