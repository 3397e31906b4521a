//! The user's terminal as a board's serial console, for `run` and `record`.

use std::io::{self, IsTerminal, Read};

use rustix::termios::{self, OptionalActions, Termios};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use strata_base::Control;
use strata_jobs::RunOutcome;
use strata_subject::{Keyboard, OpenOptions, PlatformKind};

use crate::console::Console;
use crate::status::Failure;

/// Ctrl-A, which the next key follows as on QEMU.
const ESCAPE: u8 = 0x01;

/// While it lives, a board's run can be ended by a signal, and every key at a terminal is the guest's.
pub struct Serial {
    /// How the terminal was.
    settings: Option<Termios>,
    control: Control,
}

impl Serial {
    /// Does nothing unless the options are a board's.
    pub fn connect(
        options: &mut OpenOptions,
        control: &Control,
        console: &Console,
    ) -> Result<Self, Failure> {
        let mut serial = Self { settings: None, control: control.clone() };
        if options.platform != Some(PlatformKind::Virt) {
            return Ok(serial);
        }
        for signal in [SIGHUP, SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, control.cancel_flag())?;
        }
        if io::stdin().is_terminal() && options.stdin.is_none() {
            console.note("strata: the keys are the board's; Ctrl-A then x ends the run");
            let settings = termios::tcgetattr(io::stdin()).map_err(io::Error::from)?;
            let mut raw = settings.clone();
            raw.make_raw();
            // Not every guest ends its lines with a carriage return.
            raw.output_modes = settings.output_modes;
            termios::tcsetattr(io::stdin(), OptionalActions::Now, &raw).map_err(io::Error::from)?;
            (serial.settings, options.detach_stdin) = (Some(settings), true);
            let (keyboard, control) = (options.board.keyboard.clone(), control.clone());
            keyboard.set_attended(true);
            std::thread::spawn(move || pass_on_keys(&keyboard, &control));
        }
        Ok(serial)
    }

    /// Gives the terminal back. A run that the user has ended did not run out of time.
    pub fn disconnect(self, outcome: &mut RunOutcome) {
        if self.control.is_cancelled() && outcome.has_given_up() {
            outcome.status = 128 + SIGINT;
            outcome.messages = vec![format!("ended by the user at tick {}", outcome.instructions)];
        }
    }
}

impl Drop for Serial {
    fn drop(&mut self) {
        if let Some(settings) = &self.settings {
            // A terminal that has gone needs no restoring.
            termios::tcsetattr(io::stdin(), OptionalActions::Now, settings).ok();
        }
    }
}

fn pass_on_keys(keyboard: &Keyboard, control: &Control) {
    let mut keys = io::stdin().lock().bytes().map_while(Result::ok);
    while let Some(key) = keys.next() {
        match (key == ESCAPE).then(|| keys.next()).flatten() {
            Some(b'x' | b'X') => return control.cancel(),
            None | Some(ESCAPE) => keyboard.type_in(&[key]),
            Some(other) => keyboard.type_in(&[key, other]),
        }
    }
    keyboard.set_attended(false);
}
