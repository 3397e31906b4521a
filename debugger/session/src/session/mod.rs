//! The owner of a session's parts. Its modules lend them out, and turn what comes back into replies.

mod attach;
mod board;
mod dispatch;
mod editor;
mod hardware;
mod info;
mod lockstep;
mod moves;
mod proofs;
mod reasoning;
mod recordings;
mod scripts;
mod serve;
mod target;
mod threads;
mod values;
mod view;
mod why;
mod witness;

pub use lockstep::LockstepRequest;
pub use serve::Server;

use crate::look::{Cursor, Displays, Look};
use crate::modes::Modes;
use crate::origin::Chain;
use crate::queries::RowListener;
use crate::stops::Stops;
use crate::strata::Stack;
use crate::travel::Travel;
use strata_base::Control;
use strata_history::{Beginning, Run, Tap, Timeline};
use strata_jobs::Answer;
use strata_platform::CallLayout;
use strata_program::Argument;
use strata_protocol::command::Vocabulary;
use strata_protocol::reply::Sofar;
use strata_protocol::{Error, Stream};
use strata_subject::{CodeMap, LoadedFiles, OpenOptions, Subject};

/// A program at one point on three axes: a stratum, a mode and a time.
pub struct Session {
    subject: Subject,
    /// How the run began, if it began here.
    beginning: Option<Beginning>,
    /// Set if the run is a call of one function.
    call: Option<CallLayout>,
    code: CodeMap,
    loaded: LoadedFiles,
    modes: Modes,
    strata: Stack,
    cursor: Cursor,
    stops: Stops,
    kept: Kept,
}

/// What commands leave for later ones.
#[derive(Default)]
struct Kept {
    displays: Displays,
    origins: Chain,
    /// What `history` last found.
    moments: std::sync::Arc<[strata_protocol::reply::HistoryRow]>,
    /// Told of those while it is still looking.
    on_rows: Option<RowListener>,
    scripts: scripts::Scripts,
    vocabulary: Option<Vocabulary>,
    /// The model that made the recording that was opened.
    recorded_on: Option<String>,
    /// The last proof.
    proof: Option<Answer>,
}

impl Session {
    /// Opens a file and stands before its first instruction. A function that is given no arguments
    /// gets zeros, since a proof needs none.
    pub fn open(options: &OpenOptions, control: &Control) -> Result<Self, Error> {
        control.report("loading", 0, None);
        let subject = Subject::load(options)?;
        let arguments = subject.arguments_or_zeros()?;
        let mut session = Self::start(subject, arguments)?;
        // What comes before a language's first statement only sets up its lowering.
        if session.subject.language.is_some() {
            session.journey(control, |_, travel| travel.go_to_first_statement())?;
            session.cursor.previous = None;
        }
        Ok(session)
    }

    /// Stands before the first instruction of a subject, whose function gets these arguments.
    pub fn start(subject: Subject, arguments: Vec<Argument>) -> Result<Self, Error> {
        if let Some(sections) = subject.recording.clone().filter(|_| subject.is_trace()) {
            return Self::open_trace(subject, &sections);
        }
        let run = Run::start(&subject, arguments, Tap::default())?;
        let mut session = Self::of_run(subject, run);
        session.adopt_recording()?;
        session.add_core()?;
        session.meet_board()?;
        session.travel(&Control::default()).1.learn_of_new_code();
        Ok(session)
    }

    fn of_run(subject: Subject, Run { timeline, call, beginning }: Run) -> Self {
        Self { beginning: Some(beginning), call, ..Self::new(subject, timeline) }
    }

    /// A session whose concrete mode is already made.
    fn new(subject: Subject, timeline: Timeline) -> Self {
        Self {
            code: CodeMap::new(&subject),
            strata: Stack::new(&subject),
            subject,
            beginning: None,
            call: None,
            loaded: LoadedFiles::default(),
            modes: Modes::new(timeline),
            cursor: Cursor::new(),
            stops: Stops::default(),
            kept: Kept::default(),
        }
    }

    /// Has `listener` told of the program's output as it is first written: never on a replay.
    /// It is also told of what scripts print while they run.
    pub fn on_output(&mut self, listener: impl FnMut(Stream, &[u8]) + Send + 'static) {
        let voice = self.cursor.voice.clone();
        voice.listen(Box::new(listener));
        self.modes.concrete.tap.listen(Box::new(move |stream, bytes| voice.pass_on(stream, bytes)));
    }

    /// Has `listener` told, several times a second, what a `history` that is under way has found.
    pub fn on_rows(&mut self, listener: impl FnMut(Sofar) + Send + 'static) {
        self.kept.on_rows = Some(Box::new(listener));
    }

    /// What the session is about.
    pub fn subject(&self) -> &Subject {
        &self.subject
    }

    /// The value of an expression that is a known integer or address, extended by its type.
    pub fn integer(&mut self, text: &str) -> Result<i64, Error> {
        self.look().integer(text)
    }

    /// Has the code map and the overlays be those of the present stratum and moment.
    fn settle(&mut self) {
        let Self { code, call, modes, cursor, strata, .. } = self;
        let call = call.as_ref();
        let (present, each) = strata.each(&mut Look { code, call, modes, cursor });
        code.show(present);
        let mut look = Look { code, call, modes, cursor };
        look.cursor.overlays = each
            .filter_map(|(stratum, is_present)| stratum.overlay(is_present, &mut look))
            .collect();
    }

    /// Lends the parts for reading, as the present stratum sees them.
    fn lend(&mut self) -> Lent<'_> {
        self.settle();
        self.lend_as_they_are()
    }

    fn lend_as_they_are(&mut self) -> Lent<'_> {
        let Self { code, call, modes, cursor, strata, stops, kept, .. } = self;
        Lent { look: Look { code, call: call.as_ref(), modes, cursor }, strata, stops, kept }
    }

    fn look(&mut self) -> Look<'_> {
        self.lend().look
    }

    /// Lends the parts for moving.
    fn travel<'a>(&'a mut self, control: &'a Control) -> (&'a mut Stack, Travel<'a>) {
        self.settle();
        let (strata, _, travel) = self.travel_as_they_are(control);
        (strata, travel)
    }

    fn travel_as_they_are<'a>(
        &'a mut self,
        control: &'a Control,
    ) -> (&'a mut Stack, &'a mut Kept, Travel<'a>) {
        let Self { code, loaded, call, modes, cursor, stops, strata, kept, .. } = self;
        let (hart, call) = (modes.active().machine().current_hart(), call.as_ref());
        (strata, kept, Travel { hart, code, loaded, call, modes, cursor, stops, control })
    }

    /// Calls the function afresh. Breakpoints and displays stay, and history does not.
    fn call_again(&mut self, arguments: Vec<Argument>) -> Result<(), Error> {
        (self.subject.recording, self.subject.options.args) = (None, None);
        let Run { timeline, call, beginning } =
            Run::start(&self.subject, arguments, Tap::default())?;
        (self.modes, self.call, self.beginning) = (Modes::new(timeline), call, Some(beginning));
        self.kept.origins = Chain::default();
        self.cursor.leave_instruction();
        Ok(())
    }

    fn model_name(&self) -> String {
        format!("{} {}", self.code.model.name(), self.code.model.version())
    }
}

/// A [`Look`], and the parts that can change beside it.
struct Lent<'a> {
    look: Look<'a>,
    strata: &'a mut Stack,
    stops: &'a mut Stops,
    kept: &'a mut Kept,
}
