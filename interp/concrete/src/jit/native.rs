//! Host machine code: having it compiled on another thread, keeping it, and calling it.
//!
//! No page is ever both writable and executable. Invariant: only functions that [`super::emit`]
//! wrote are called, with a [`Frame`] whose jump table holds only this compiler's functions.
#![allow(unsafe_code)]

use super::backend::{Backend, Job};
use super::emit::Exit;
use super::frame::{Frame, cell};
use super::template::Node;
use memmap2::{Mmap, MmapMut};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

/// Functions share pages only where the host needs no telling that a page has more code in it.
const CHUNK: usize = if cfg!(target_arch = "x86_64") { 128 << 10 } else { 0 };
const ALIGNMENT: usize = 32;
/// One job waits behind the one in hand, so that the thread is never idle between them.
const MOST_JOBS: usize = 2;

#[derive(Default)]
struct Arena {
    chunks: Vec<Mmap>,
    /// Of the last chunk.
    used: usize,
    total: usize,
}

impl Arena {
    /// `None` if the host forbids executable memory.
    fn add(&mut self, code: &[u8]) -> Option<u64> {
        let start = self.used.next_multiple_of(ALIGNMENT);
        let (chunk, start) = match self.chunks.pop_if(|last| start + code.len() <= last.len()) {
            Some(last) => {
                let rewritten = last.make_mut().and_then(|pages| Self::write(pages, start, code));
                (
                    rewritten.expect("memory that was once writable and executable still can be"),
                    start,
                )
            }
            None => (Self::write(MmapMut::map_anon(code.len().max(CHUNK)).ok()?, 0, code).ok()?, 0),
        };
        let address = chunk.as_ptr().expose_provenance() + start;
        self.chunks.push(chunk);
        (self.used, self.total) = (start + code.len(), self.total + code.len());
        Some(address as u64)
    }

    fn write(mut pages: MmapMut, start: usize, code: &[u8]) -> std::io::Result<Mmap> {
        pages[start..][..code.len()].copy_from_slice(code);
        pages.make_exec()
    }
}

pub struct Done<Code> {
    pub job: Job,
    pub code: Option<Code>,
    pub time: Duration,
}

pub struct Compiler {
    arena: Arena,
    entry: u64,
    jobs: Sender<Job>,
    results: Receiver<Done<Vec<u8>>>,
    unfinished: usize,
}

unsafe extern "C" fn soft_float(cells: *mut u64, node: *const Node) {
    // SAFETY: compiled code passes its frame, and a node of a template that its region keeps.
    let (call, node) = unsafe { (&mut *cells.add(cell::FLOAT_CALL).cast::<[u64; 4]>(), &*node) };
    if let Node::Float(float) = node {
        let (flags, result) = float.operation.apply(call[0] as u8, &call[1..]);
        (call[0], call[1]) = (flags.into(), result);
    }
}

impl Compiler {
    /// `None` on a host that Cranelift does not support, or that forbids executable memory.
    pub fn new() -> Option<Self> {
        let (mut backend, mut arena) = (Backend::for_host()?, Arena::default());
        let entry = arena.add(&backend.entry()?)?;
        let soft_float = arena.add(&backend.preserving(soft_float as *const () as u64)?)?;
        let ((jobs, queue), (report, results)) = (channel(), channel());
        // The thread ends when the compiler is dropped.
        let work = move || {
            queue.iter().try_for_each(|job| {
                let started = Instant::now();
                let code = backend.region(&job, soft_float);
                report.send(Done { job, code, time: started.elapsed() }).ok()
            })
        };
        std::thread::Builder::new().name("compiler".into()).spawn(work).ok()?;
        Some(Self { arena, entry, jobs, results, unfinished: 0 })
    }

    pub fn code_bytes(&self) -> usize {
        self.arena.total
    }

    pub fn has_room(&self) -> bool {
        self.unfinished < MOST_JOBS
    }

    pub fn start(&mut self, job: Job) {
        self.unfinished += usize::from(self.jobs.send(job).is_ok());
    }

    /// A finished job, with the address and size of its code.
    pub fn collect(&mut self, wait: bool) -> Option<Done<(u64, usize)>> {
        let Done { job, code, time } = match (self.unfinished, wait) {
            (0, _) => return None,
            (_, true) => self.results.recv().expect("the compiler's thread has not failed"),
            (_, false) => self.results.try_recv().ok()?,
        };
        self.unfinished -= 1;
        let code = code.and_then(|code| Some((self.arena.add(&code)?, code.len())));
        Some(Done { job, code, time })
    }

    /// Runs the code that is linked at the frame's pc, for at most `fuel` instructions. Gives the
    /// fuel that is left, and why it came back.
    pub fn run(&self, frame: &mut Frame, fuel: u64) -> (u64, Exit) {
        let Some(code) = frame.linked(frame.values()[cell::PC]) else {
            return (fuel, Exit::Unlinked);
        };
        let entry = std::ptr::with_exposed_provenance::<u8>(self.entry as usize);
        // SAFETY: `entry` was compiled with this signature, and the module's invariant covers `code`.
        let left = unsafe {
            let entry: unsafe extern "C" fn(*mut u64, u64, u64) -> u64 = std::mem::transmute(entry);
            entry(frame.base(), fuel, code)
        };
        let exits = [Exit::Unlinked, Exit::Declined, Exit::OutOfFuel];
        (left, exits[frame.values()[cell::EXIT] as usize])
    }
}
