//! The closed set of things that a client can ask of a session.
//!
//! Expressions stay text here: their meaning depends on the program and the moment, so the session
//! reads them. To add a command, add a variant, a row in `table` and an arm in `Session::execute`.

mod arguments;
mod board;
mod complete;
mod mistake;
mod parse;
mod query;
mod script;
mod settings;
mod stopping;
mod table;
#[cfg(test)]
mod tests;
mod words;

use crate::{Direction, Mode, StratumName};
use std::path::PathBuf;

pub use board::BoardCommand;
pub use complete::{Completion, Names, Vocabulary, complete, holder};
pub use mistake::Mistake;
pub use parse::{ParseError, split_command};
pub use query::Query;
pub use script::{Body, Gatherer, Printf, Script, script_commands, script_lines, split_outside};
pub use stopping::{Event, Stopping};
pub use table::{COMMANDS, CommandSpec, help};

/// One debugger command. Parse it from what a user types with [`str::parse`].
#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    /// `step`, `next`, `finish`, `continue`, `stepi`, `nexti` and their `reverse-` forms.
    Move {
        /// How far one move goes.
        motion: Motion,
        /// Forwards or backwards.
        direction: Direction,
        /// How many moves to make.
        count: u64,
    },
    /// `step EVENT`, in an RWB program.
    StepEvent(String),
    /// `until`: as `advance`, but not in a deeper call of this function. Alone, it leaves a loop.
    Until(Location),
    /// `advance`: runs to a location, or until the function returns.
    Advance(Location),
    /// `signal` and `queue-signal`.
    Signal {
        /// Its name or number; 0 takes away the one that is due.
        signal: String,
        /// Whether to continue.
        resumes: bool,
    },
    /// `run`: goes back to the start and continues.
    Run,
    /// `start`: goes back to the start, then on to `main` if there is one.
    Start,
    /// `goto`.
    Goto(Destination),
    /// `when`.
    When,
    /// `bookmark [NAME]`.
    Bookmark(Option<String>),
    /// `delete bookmark NAME`.
    DeleteBookmark(String),
    /// `branch N`: moves to another branch of history.
    Branch(u32),
    /// `thread [N]`: shows a thread, and has steps follow it. Threads are counted from 1.
    Thread(Option<u32>),
    /// `inferior [N]`: the same for a process's first thread.
    Inferior(Option<u32>),
    /// `thread apply N... COMMAND`, with no numbers for `all`.
    InThreads(Vec<u32>, Box<Command>),
    /// `descend`.
    Descend,
    /// `ascend`.
    Ascend,
    /// `stratum NAME`: descends or ascends to it.
    Stratum(StratumName),
    /// `trace`.
    Trace,
    /// `why`.
    Why,
    /// `break`, `tbreak` and `hbreak`.
    Break {
        /// Where to stop.
        location: Location,
        /// Stops only when this holds.
        condition: Option<String>,
        /// The only thread that it stops.
        thread: Option<u32>,
        /// Deleted at its first hit.
        temporary: bool,
        /// Uses one of a target's hardware breakpoints.
        hardware: bool,
    },
    /// `watch`, `rwatch` and `awatch`.
    Watch {
        /// The register or memory to watch.
        expression: String,
        /// Which accesses stop.
        access: WatchAccess,
        /// `-l`: watches the memory, even after its variable has gone.
        by_location: bool,
        /// `-physical`: the expression's address is a physical one.
        is_physical: bool,
        /// Stops only when this holds.
        condition: Option<String>,
    },
    /// Catchpoints, signals, and what happens at a hit.
    Stopping(Stopping),
    /// `delete [N...]`: all breakpoints and watchpoints if the list is empty.
    Delete(Vec<u32>),
    /// `clear [LOCATION]`: deletes the breakpoints there.
    Clear(Location),
    /// `enable [N...]` and `disable [N...]`: all if the list is empty.
    Enable(Vec<u32>, bool),
    /// `condition N [P]`.
    Condition(u32, Option<String>),
    /// `print[/F] EXPR`.
    Print(Format, String),
    /// `output[/F] EXPR`: the same, but the value is not kept in the history.
    Output(Format, String),
    /// Some of the children of a value that a reply held, until the session moves.
    Unfold(Box<strata_property::Value>, std::ops::Range<u64>, Format),
    /// `call EXPR`: as `print`, but says nothing of a result that is `void`.
    Call(String),
    /// `history ... [if P]`.
    History(Query, Option<String>),
    /// `display[/F] EXPR`: shows it at every stop.
    Display(Format, String),
    /// `undisplay [N...]`.
    Undisplay(Vec<u32>),
    /// `x/NFU [EXPR]`.
    Examine(Examine),
    /// `info TOPIC`.
    Info(Info),
    /// `backtrace [full] [N]`.
    Backtrace {
        /// The most frames to show.
        limit: Option<usize>,
        /// Shows each frame's locals too.
        full: bool,
    },
    /// `frame`, `up` and `down`.
    Frame(FrameChoice),
    /// `disassemble [LOCATION | START,END]`.
    Disassemble {
        /// A function, an address in one, or a range.
        place: Option<String>,
        /// Whether to show each instruction's encoding.
        bits: bool,
        /// Whether to show each source line before its code.
        source: bool,
    },
    /// `list [LOCATION[,LAST]]`.
    List(Location, Option<u32>),
    /// `list -`: the lines before those last listed.
    ListBefore,
    /// `open [FILE | LOCATION]`: shows it in the source pane, until the next move.
    Open(Location),
    /// `ptype EXPR`.
    Type(String),
    /// `whatis EXPR`.
    TypeName(String),
    /// `types FILE`: reads descriptions of the program's types.
    Describe(PathBuf),
    /// `directory DIR` and `set substitute-path FROM TO`: where source files have moved to.
    SourceFolder {
        /// The start of the paths that it stands for. With none, it is tried for every file.
        from: Option<PathBuf>,
        /// The folder.
        to: PathBuf,
    },
    /// Symbol files, page tables and the console of a board.
    Board(BoardCommand),
    /// `origin EXPR`.
    Origin(String),
    /// `origin` alone: goes to the next link of the last chain.
    NextOrigin,
    /// `set PLACE = EXPR`.
    Assign {
        /// A register or memory.
        place: String,
        /// Its new value.
        value: String,
    },
    /// `set NAME VALUE`.
    Set(Setting),
    /// `save FILE`.
    Save(PathBuf),
    /// `save breakpoints FILE`.
    SaveBreakpoints(PathBuf),
    /// `mode [NAME]`.
    Mode(Option<Mode>),
    /// A command of the symbolic and algebraic modes.
    Reason(Reasoning),
    /// A command for a target behind a GDB stub.
    Target(TargetCommand),
    /// Blocks, `source` and output.
    Script(Script),
    /// Those commands of GDB's for which strata has only a word to say.
    Say(String),
    /// `help [COMMAND]`.
    Help(Option<String>),
    /// `quit`.
    Quit,
}

/// The breakpoint number that `$bpnum` stands for: that of the one that was set last.
pub const LATEST_BREAKPOINT: u32 = u32::MAX;

impl Command {
    /// One move.
    pub fn moving(motion: Motion, direction: Direction) -> Self {
        Self::Move { motion, direction, count: 1 }
    }

    /// The command that an empty line stands for after this one, as in GDB.
    pub fn repetition(&self) -> Option<Self> {
        match self {
            Self::Move { .. }
            | Self::NextOrigin
            | Self::ListBefore
            | Self::Until(Location::Here)
            | Self::Frame(FrameChoice::Up(_) | FrameChoice::Down(_)) => Some(self.clone()),
            Self::Origin(_) => Some(Self::NextOrigin),
            Self::List(..) => Some(Self::List(Location::Here, None)),
            Self::Examine(examine) => {
                Some(Self::Examine(Examine { address: None, ..examine.clone() }))
            }
            _ => None,
        }
    }
}

/// How far one move goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    /// One unit of the stratum, into calls.
    Step,
    /// One unit of the stratum, over calls.
    Next,
    /// Out of the present function.
    Finish,
    /// To a breakpoint, a watchpoint or an end of history.
    Continue,
    /// One instruction.
    StepInstruction,
    /// One instruction, over calls.
    NextInstruction,
    /// One node of a TRIL tree.
    StepNode,
}

/// A place in the code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// The pc.
    Here,
    /// `*EXPR`, or a bare `0x` number.
    Address(String),
    /// A function, `FILE:FUNCTION`, a symbol, or a TRIL block or node.
    Name(String),
    /// `FILE:LINE`, or `LINE` in the present file.
    Line(Option<String>, u32),
    /// `+N` or `-N`: so many lines from the present one.
    Offset(i32),
}

/// A moment to go to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Destination {
    /// A tick of the present segment.
    Tick(u64),
    /// The start of history.
    Start,
    /// The latest tick that has been run.
    End,
    /// A bookmark, by name.
    Bookmark(String),
}

/// Which accesses a watchpoint stops at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum WatchAccess {
    /// Writes that change the value.
    Change,
    /// Reads.
    Read,
    /// Reads and writes.
    Any,
}

/// How to show a value: the letter after `/`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    /// By its type.
    #[default]
    Natural,
    /// `x`
    Hex,
    /// `z`
    PaddedHex,
    /// `d`
    Signed,
    /// `u`
    Unsigned,
    /// `o`
    Octal,
    /// `t`
    Binary,
    /// `c`
    Char,
    /// `a`
    Address,
    /// `f`
    Float,
    /// `s`
    String,
    /// `i`
    Instruction,
    /// `r`: by its members, whatever is known of its contents.
    Raw,
}

/// The parts of `x/NFU EXPR`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Examine {
    /// How many units to show.
    pub count: usize,
    /// How to show each. Default: as the last `x` did.
    pub format: Option<Format>,
    /// Bytes in a unit. Default: as in the last `x`.
    pub unit: Option<u8>,
    /// Where to start. Default: where the last `x` ended.
    pub address: Option<String>,
}

/// The topics of `info`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Info {
    /// The named registers, or the integer ones and the pc.
    Registers(Vec<String>),
    /// Float and control registers too.
    AllRegisters,
    /// Breakpoints and watchpoints.
    Breakpoints,
    /// The threads of an RWB program, and the events that they request and block.
    Events,
    /// What each signal does.
    Signals,
    /// Bookmarks.
    Bookmarks,
    /// Branches of history.
    Branches,
    /// Threads, or a board's harts.
    Threads,
    /// Processes.
    Inferiors,
    /// Checkpoints and their memory.
    Checkpoints,
    /// A hash of the registers and memory, by which two moments can be compared.
    Digest,
    /// The selected frame's variables.
    Locals,
    /// The selected frame's parameters.
    Args,
    /// Expressions shown at every stop.
    Display,
    /// Functions whose names contain the text.
    Functions(String),
    /// Global variables whose names contain the text.
    Variables(String),
    /// The path of the present source file.
    Source,
    /// The shared libraries that are loaded.
    Libraries,
    /// The symbol at an address.
    Symbol(String),
    /// The code of a line.
    Line(Location),
    /// The last results of `print`.
    Results,
    /// The convenience variables.
    Conveniences,
    /// The model and its version.
    Model,
}

/// Which frame to select.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameChoice {
    /// The selected one.
    Current,
    /// By number; the innermost is 0.
    Number(usize),
    /// Towards callers.
    Up(usize),
    /// Towards callees.
    Down(usize),
}

/// A setting and its new value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    /// Bytes that checkpoints may hold.
    Budget(u64),
    /// Whether a branch may write host files.
    BranchWrites(bool),
    /// Whether Sail steps enter library plumbing.
    Plumbing(bool),
    /// Whether a breakpoint that cannot be placed waits for a library.
    PendingBreakpoints(bool),
    /// How many elements or characters of an array or a string are shown.
    Elements(u64),
    /// Seconds that a proof may take.
    Timeout(u64),
}

/// Commands of the symbolic and algebraic modes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reasoning {
    /// `symbolize PLACE [NAME [BYTES]]`.
    Symbolize {
        /// A register, memory, or `stdin`.
        place: String,
        /// The symbol's name.
        name: Option<String>,
        /// How many bytes, for a buffer.
        bytes: Option<u64>,
    },
    /// `assume P`.
    Assume(String),
    /// `paths`.
    Paths,
    /// `path N`.
    Path(usize),
    /// `fork`: goes back to where this path forked.
    Fork,
    /// `explore`: runs every path to its end or a breakpoint.
    Explore,
    /// `reach LOCATION`: finds an input that gets there.
    Reach(Location),
    /// `concretize`.
    Concretize,
    /// `prove P [requires Q]`.
    Prove {
        /// A formula or a plain phrase.
        ensures: String,
        /// What may be assumed of the inputs.
        requires: Option<String>,
    },
    /// `counterexample`: opens the run that refuted the last proof.
    Counterexample,
    /// `fold`: shows the repeated patterns of the run so far.
    Fold,
}

/// Commands for a target behind a GDB stub.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TargetCommand {
    /// `load [FILE]`.
    Load(Option<PathBuf>),
    /// `monitor TEXT`.
    Monitor(String),
    /// `reset`.
    Reset,
    /// `detach`.
    Detach,
    /// `writeback`: copies the model's registers and changed memory to the target.
    WriteBack,
    /// `lockstep [N] [--stride] [--adopt]`.
    Lockstep {
        /// Stops after this many instructions.
        steps: Option<u64>,
        /// Compares at breakpoints instead of at every step.
        stride: bool,
        /// Takes from the target what the model lacks.
        adopt: bool,
    },
}
