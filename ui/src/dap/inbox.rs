//! Reads requests on a thread of its own, so that some can act while the program runs.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, mpsc};

use serde_json::{Value, json};
use strata_base::Control;

use super::wire::{self, Request, Sender};

/// What the two threads tell each other.
#[derive(Default)]
struct Shared {
    /// How many requests that end a move have come, and are not yet served.
    pauses: usize,
    /// The same for those that change breakpoints. They end a `continue`, which then goes on.
    edits: usize,
    /// Set during a command, with whether it is a `continue`.
    running: Option<bool>,
    /// The answer to `threads` at the last stop.
    threads: Value,
}

pub struct Inbox {
    requests: mpsc::Receiver<io::Result<Request>>,
    shared: Arc<Mutex<Shared>>,
    control: Control,
}

impl Shared {
    fn count_of(&mut self, request: &Request) -> Option<&mut usize> {
        match request.command.as_str() {
            "pause" | "disconnect" | "terminate" | "restart" => Some(&mut self.pauses),
            name if name.starts_with("set") && name.ends_with("Breakpoints") => {
                Some(&mut self.edits)
            }
            _ => None,
        }
    }

    fn interrupt_if_asked(&self, control: &Control) {
        if self
            .running
            .is_some_and(|is_continue| self.pauses > 0 || (is_continue && self.edits > 0))
        {
            control.cancel();
        }
    }
}

fn lock(shared: &Mutex<Shared>) -> MutexGuard<'_, Shared> {
    shared.lock().expect("a panic ends the process")
}

impl Inbox {
    pub fn open(sender: Sender) -> Self {
        let (queue, requests) = mpsc::channel();
        let inbox = Self { requests, shared: Arc::default(), control: Control::default() };
        let (shared, control) = (inbox.shared.clone(), inbox.control.clone());
        std::thread::spawn(move || {
            while let Some(read) = wire::read(&mut io::stdin().lock()).transpose() {
                let (is_last, mut shared) = (read.is_err(), lock(&shared));
                match &read {
                    Ok(request)
                        if request.command == "threads"
                            && shared.running.is_some()
                            && !shared.threads.is_null() =>
                    {
                        sender.respond(request, Ok(shared.threads.clone()));
                        continue;
                    }
                    // The response must come before the stop that it causes.
                    Ok(request) if request.command == "pause" => {
                        sender.respond(request, Ok(json!({})))
                    }
                    _ => {}
                }
                if let Some(count) = read.as_ref().ok().and_then(|request| shared.count_of(request))
                {
                    *count += 1;
                }
                shared.interrupt_if_asked(&control);
                if queue.send(read).is_err() || is_last {
                    break;
                }
            }
            // Nobody is left to stop a program that runs for ever.
            let mut shared = lock(&shared);
            shared.pauses += 1;
            shared.interrupt_if_asked(&control);
        });
        inbox
    }

    /// Waits for the next request. Nothing at the end of the input.
    pub fn next(&self) -> Option<io::Result<Request>> {
        let read = self.requests.recv().ok()?;
        if let Ok(request) = &read
            && let Some(count) = lock(&self.shared).count_of(request)
        {
            *count -= 1;
        }
        Some(read)
    }

    /// Does work that a request may interrupt.
    pub fn work<T>(&self, is_continue: bool, job: impl FnOnce(&Control) -> T) -> T {
        let mut shared = lock(&self.shared);
        self.control.reset();
        shared.running = Some(is_continue);
        shared.interrupt_if_asked(&self.control);
        drop(shared);
        let result = job(&self.control);
        lock(&self.shared).running = None;
        result
    }

    /// Whether a change of breakpoints waits, and nothing that ends a move.
    pub fn has_only_edits(&self) -> bool {
        let shared = lock(&self.shared);
        shared.edits > 0 && shared.pauses == 0
    }

    pub fn remember_threads(&self, threads: Value) {
        lock(&self.shared).threads = threads;
    }
}
