//! The session's side of the screen, and the screen's link to it.

use std::sync::{Arc, Mutex, mpsc};

use strata_base::Control;
use strata_protocol::reply::HistoryRow;
use strata_protocol::{Command, Error, Reply, Stream, View, ViewRequest};
use strata_session::Session;
use strata_subject::Keyboard;
use tokio::sync::mpsc::UnboundedSender;

use crate::frontend::relay::Decoders;

/// Output that comes faster than it is drawn is dropped, oldest first, beyond this many bytes.
const BACKLOG_BYTES: usize = 64 << 10;

/// What came of one command.
pub struct Answer {
    pub reply: Result<Reply, Error>,
    pub view: View,
}

/// Carries out commands until the screen has gone.
pub fn serve(
    session: &mut Session,
    requests: &mpsc::Receiver<(Command, ViewRequest)>,
    answers: &UnboundedSender<Answer>,
    control: &Control,
) {
    for (command, wanted) in requests {
        let reply = session.execute(&command, control);
        if answers.is_closed() {
            return;
        }
        answers.send(Answer { reply, view: session.view(&wanted) }).ok();
    }
}

/// What the program has written since the screen last looked.
#[derive(Default)]
pub struct Output {
    pub text: String,
    /// What a board has sent to its console, which has a pane of its own.
    pub serial: String,
    pub dropped_bytes: usize,
}

impl Output {
    fn push(&mut self, text: &str) {
        self.text.push_str(text);
        if self.text.len() > 2 * BACKLOG_BYTES {
            let excess = self.text.ceil_char_boundary(self.text.len() - BACKLOG_BYTES);
            self.text.drain(..excess);
            self.dropped_bytes += excess;
        }
    }
}

/// What the `history` that is under way has found.
#[derive(Default)]
struct Found {
    rows: Vec<HistoryRow>,
    /// So many of the first will not change.
    settled: usize,
    is_news: bool,
}

/// Dropping it stops the command that is running, and then the worker.
pub struct Link {
    commands: mpsc::Sender<(Command, ViewRequest)>,
    output: Arc<Mutex<Output>>,
    found: Arc<Mutex<Found>>,
    pub control: Control,
    /// Set if the program runs on a board.
    pub keyboard: Option<Keyboard>,
}

impl Link {
    pub fn new(
        session: &mut Session,
        commands: mpsc::Sender<(Command, ViewRequest)>,
        control: Control,
    ) -> Self {
        let output = Arc::<Mutex<Output>>::default();
        let (written, mut decoders) = (output.clone(), Decoders::default());
        let is_board = session.keyboard().is_some();
        session.on_output(move |stream, bytes| {
            let text = decoders.text(stream, bytes);
            let output = &mut *written.lock().expect("a panic ends the process");
            match stream {
                Stream::Stdout if is_board => output.serial.push_str(&text),
                _ => output.push(&text),
            }
        });
        let found = Arc::<Mutex<Found>>::default();
        let told = found.clone();
        session.on_rows(move |sofar| {
            let found = &mut *told.lock().expect("a panic ends the process");
            let kept = found.settled.min(sofar.settled);
            found.rows.splice(kept.., sofar.rows[kept..].iter().cloned());
            (found.settled, found.is_news) = (sofar.settled, true);
        });
        let keyboard = session.keyboard().inspect(|keyboard| keyboard.set_attended(true));
        Self { commands, output, found, control, keyboard }
    }

    /// The last command must have been answered, so that no cancellation of it is forgotten.
    pub fn send(&self, command: Command, wanted: ViewRequest) {
        self.control.reset();
        self.commands.send((command, wanted)).expect("the worker outlives the screen");
    }

    /// The rows of the `history` that is under way, if they have changed.
    pub fn new_rows(&self) -> Option<Arc<[HistoryRow]>> {
        let found = &mut *self.found.lock().expect("a panic ends the process");
        std::mem::take(&mut found.is_news).then(|| found.rows[..].into())
    }

    pub fn forget_rows(&self) {
        *self.found.lock().expect("a panic ends the process") = Found::default();
    }

    pub fn take_output(&self) -> Output {
        std::mem::take(&mut self.output.lock().expect("a panic ends the process"))
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.control.cancel();
    }
}
