//! Takes the terminal over, and gives it back however the process ends.
//!
//! The unsafe code is a signal handler and its installation. The handler calls only functions that
//! POSIX lists as safe there, and reads only data that was set before it was installed.
#![allow(unsafe_code)]

use std::io::{self, BufWriter, Stdout, Write};
use std::mem::MaybeUninit;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use libc::{STDIN_FILENO, STDOUT_FILENO, c_int};
use ratatui::Frame;
use ratatui::backend::CrosstermBackend;

/// The alternate screen, bracketed paste, and mouse buttons and drags in SGR encoding.
const ENTER: &[u8] = b"\x1b[?1049h\x1b[?2004h\x1b[?1002h\x1b[?1006h";
/// The reverse, with plain attributes and a visible cursor.
const LEAVE: &[u8] = b"\x1b[0m\x1b[?1006l\x1b[?1002l\x1b[?2004l\x1b[?1049l\x1b[?25h";

const FATAL_SIGNALS: [c_int; 10] = {
    use libc::*;
    [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGABRT, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGXCPU]
};
/// What Rust exits with after a panic.
const PANIC_STATUS: i32 = 101;

static FIRST_SETTINGS: OnceLock<libc::termios> = OnceLock::new();
static IS_TAKEN: AtomicBool = AtomicBool::new(false);

/// Dropping it gives the terminal back.
pub struct Terminal(ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>);

impl Terminal {
    pub fn enter() -> io::Result<Self> {
        let settings = settings()?;
        FIRST_SETTINGS.get_or_init(|| settings);
        give_back_on_panic();
        FATAL_SIGNALS.into_iter().try_for_each(give_back_on_signal)?;
        // One write a frame, so that none is seen half drawn.
        let output = BufWriter::with_capacity(1 << 16, io::stdout());
        let terminal = Self(ratatui::Terminal::new(CrosstermBackend::new(output))?);
        take()?;
        Ok(terminal)
    }

    pub fn draw(&mut self, render: impl FnOnce(&mut Frame)) -> io::Result<()> {
        self.0.draw(render).map(drop)
    }

    /// Makes the next frame draw every cell.
    pub fn clear(&mut self) -> io::Result<()> {
        let size = self.0.size()?;
        self.0.resize(size.into())
    }

    /// What Ctrl-Z does in a shell. Returns when the job is continued.
    pub fn suspend(&mut self) -> io::Result<()> {
        crossterm::terminal::disable_raw_mode()?;
        give_back();
        signal_hook::low_level::raise(libc::SIGTSTP)?;
        take()?;
        self.clear()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        give_back();
    }
}

fn settings() -> io::Result<libc::termios> {
    let mut settings = MaybeUninit::uninit();
    // SAFETY: the pointer is to a `termios`, which the call fills in if it returns 0.
    unsafe {
        match libc::tcgetattr(STDIN_FILENO, settings.as_mut_ptr()) {
            0 => Ok(settings.assume_init()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

fn take() -> io::Result<()> {
    IS_TAKEN.store(true, Ordering::SeqCst);
    crossterm::terminal::enable_raw_mode()?;
    io::stdout().write_all(ENTER)?;
    io::stdout().flush()
}

/// Takes no lock and allocates nothing, so a signal handler may call it.
fn give_back() {
    if let (true, Some(settings)) = (IS_TAKEN.swap(false, Ordering::SeqCst), FIRST_SETTINGS.get()) {
        // SAFETY: both pointers are to static data, of the length and type that the calls expect.
        unsafe {
            libc::write(STDOUT_FILENO, LEAVE.as_ptr().cast(), LEAVE.len());
            libc::tcsetattr(STDIN_FILENO, libc::TCSANOW, settings);
        }
    }
}

/// A panic on any thread ends the process, or the screen would draw over the message.
fn give_back_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        give_back();
        report(panic);
        std::process::exit(PANIC_STATUS);
    }));
}

fn give_back_on_signal(signal: c_int) -> io::Result<()> {
    extern "C" fn handle(signal: c_int) {
        give_back();
        // SAFETY: `raise` is safe in a handler. `SA_RESETHAND` has put the default action back.
        unsafe { libc::raise(signal) };
    }
    // SAFETY: all zeros is a valid `sigaction` with an empty mask, and `handle` has the signature
    // of a handler without `SA_SIGINFO`. `SA_ONSTACK` lets it run after a stack overflow.
    let status = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = handle as extern "C" fn(c_int) as libc::sighandler_t;
        action.sa_flags = libc::SA_RESETHAND | libc::SA_ONSTACK;
        libc::sigaction(signal, &action, std::ptr::null_mut())
    };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
