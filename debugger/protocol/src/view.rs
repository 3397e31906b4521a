//! Everything that a screen draws, as plain data.
//!
//! A view is taken after each command and owned by the client, which can then draw and scroll while
//! the session is busy. Its size does not grow with the program or the history. Taking one never
//! reads a device.

use crate::command::Vocabulary;
use crate::{Position, Report};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

pub use crate::values::{FrameRow, Variable};

/// The name of a variable, then of a child of it, and so on. It holds from one stop to the next.
pub type NamePath = Vec<String>;

/// What a client wants in a view.
#[derive(Clone, Debug)]
pub struct ViewRequest {
    /// Instructions to show around the pc.
    pub instructions: usize,
    /// Where the memory pane starts. Default: the last `x`, or else the stack pointer.
    pub memory_at: Option<u64>,
    /// Bytes in the memory pane.
    pub memory_bytes: usize,
    /// The variables and watches whose children are wanted.
    pub unfolded: BTreeSet<NamePath>,
    /// The expression whose members completion wants.
    pub members_of: Option<String>,
}

impl Default for ViewRequest {
    fn default() -> Self {
        Self {
            instructions: 120,
            memory_at: None,
            memory_bytes: 512,
            unfolded: BTreeSet::new(),
            members_of: None,
        }
    }
}

/// A session at one moment.
#[derive(Clone, Debug, Default)]
pub struct View {
    /// The file's name.
    pub program: String,
    /// The model's name and version.
    pub model: String,
    /// Stratum, mode, tick and pc.
    pub position: Position,
    /// Why the last move ended; empty if it simply arrived.
    pub status: String,
    /// TRIL trees or C, if the selected frame has source.
    pub source: Option<SourceView>,
    /// Machine code around the selected frame's pc.
    pub disassembly: Vec<InstructionRow>,
    /// The present instruction's Sail, in every stratum.
    pub sail: Option<SailView>,
    /// The core, if the session has one.
    pub hardware: Option<HardwareView>,
    /// The pc and the integer, float and control registers.
    pub registers: Vec<RegisterRow>,
    /// A window on memory.
    pub memory: MemoryView,
    /// The call stack, innermost first.
    pub backtrace: Vec<FrameRow>,
    /// The selected frame's parameters and variables.
    pub locals: Vec<Variable>,
    /// The first children of each value that is unfolded.
    pub children: BTreeMap<NamePath, Vec<Variable>>,
    /// Breakpoints and watchpoints.
    pub breakpoints: Vec<BreakpointRow>,
    /// The expressions of `display`.
    pub watches: Vec<Variable>,
    /// The end of what the program has written up to this tick.
    pub console: String,
    /// The run as a whole.
    pub timeline: TimelineView,
    /// The tree of symbolic paths, in preorder.
    pub paths: Vec<PathRow>,
    /// The function in core ML, with a type beside a line as its note.
    pub core_ml: Option<SourceView>,
    /// The last proof.
    pub proof: Option<ProofView>,
    /// Where lockstep last diverged.
    pub difference: Option<DifferenceView>,
    /// One column a hart, for an execution of several.
    pub harts: Vec<HartColumn>,
    /// The pairs of their accesses that are out of program order, and why that is allowed.
    pub reorderings: Vec<String>,
    /// The last chain that `origin` found, the latest link first.
    pub origins: Vec<OriginRow>,
    /// What `history` last found, in order.
    pub moments: Arc<[HistoryRow]>,
    /// Names for completion.
    pub vocabulary: Vocabulary,
}

/// The language of a text, for highlighting.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Language {
    /// TRIL, in either syntax.
    #[default]
    Tril,
    /// C, or whatever else DWARF names.
    C,
    /// L1, L0, RubeVM or RWB.
    AboveTril,
    /// Sail.
    Sail,
    /// Verilog or SystemVerilog.
    Verilog,
    /// The algebraic mode's core ML.
    CoreMl,
}

/// A whole file with marks on it. Line numbers count from 1.
#[derive(Clone, Debug, Default)]
pub struct SourceView {
    /// The file's name.
    pub file: String,
    /// What it is written in.
    pub language: Language,
    /// Every line, without its ending.
    pub lines: Arc<[String]>,
    /// The line that runs next.
    pub current: Option<u32>,
    /// The line that `open` asked for.
    pub opened: Option<u32>,
    /// The exact expression that runs next, as (line, byte in the line) from start to end.
    pub span: Option<Range<(u32, usize)>>,
    /// Lines that belong with the current one: its TRIL tree, or the path taken through Sail.
    pub related: Vec<u32>,
    /// Lines with a breakpoint.
    pub breakpoints: Vec<u32>,
    /// Text to put beside a line, such as a node's value.
    pub notes: Vec<(u32, String)>,
}

/// One line of disassembly.
#[derive(Clone, Debug, Default)]
pub struct InstructionRow {
    /// Its address.
    pub address: u64,
    /// The symbol that starts here.
    pub label: Option<String>,
    /// The instruction's bits in hex.
    pub encoding: String,
    /// That of the usual pseudo-instruction, where there is one.
    pub mnemonic: String,
    /// A jump's or a branch's target is the last.
    pub operands: Vec<String>,
    /// The names in the operands, which are mostly those of registers.
    pub names: Vec<String>,
    /// The name of the address that a jump or a branch goes to.
    pub target: Option<String>,
    /// Each register or address that the current instruction will write, with the value.
    pub writes: Vec<(String, String)>,
    /// Where it will go, if a register gives that.
    pub goes_to: Option<String>,
    /// For the current instruction, if it is a conditional branch: whether it will be taken.
    pub taken: Option<bool>,
    /// Whether the selected frame's pc is here.
    pub current: bool,
    /// Whether it comes from the current tree or line.
    pub related: bool,
    /// Whether a breakpoint is here.
    pub breakpoint: bool,
    /// The line of the source pane that it comes from.
    pub line: Option<u32>,
}

impl InstructionRow {
    /// The mnemonic, the operands, and the name of any target.
    pub fn text(&self) -> String {
        let gap = if self.operands.is_empty() { "" } else { " " };
        let target = self.target.as_ref().map(|name| format!(" <{name}>")).unwrap_or_default();
        format!("{}{gap}{}{target}", self.mnemonic, self.operands.join(","))
    }
}

/// The inside of one instruction.
#[derive(Clone, Debug, Default)]
pub struct SailView {
    /// The file, the next expression and the path taken so far.
    pub source: SourceView,
    /// Sail's call stack, innermost first.
    pub stack: Vec<FrameRow>,
    /// The selected Sail frame's variables.
    pub locals: Vec<Variable>,
}

/// A core in one cycle. It is empty if the core has not run as far as the model.
#[derive(Clone, Debug, Default)]
pub struct HardwareView {
    /// The Verilog, with the assignments that fire.
    pub source: SourceView,
    /// The present cycle.
    pub cycle: u64,
    /// The cycle of each wave's first value.
    pub first_cycle: u64,
    /// The chosen signals.
    pub waves: Vec<Wave>,
}

/// One signal over some cycles.
#[derive(Clone, Debug, Default)]
pub struct Wave {
    /// Its path in the design.
    pub name: String,
    /// Whether it has one bit.
    pub is_bit: bool,
    /// In hexadecimal, one for each cycle.
    pub values: Vec<String>,
}

/// The kinds of register.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RegisterGroup {
    /// The pc and the general registers.
    #[default]
    Integer,
    /// Floating-point registers.
    Float,
    /// Control and status registers.
    Control,
    /// Vector registers, and the CSRs that govern them.
    Vector,
}

/// What the next vector instruction does with a lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaneRole {
    /// It works on it.
    Active,
    /// `v0` masks it off.
    Masked,
    /// It lies beyond `vl`.
    Tail,
}

/// One register.
#[derive(Clone, Debug, Default)]
pub struct RegisterRow {
    /// Its ABI name.
    pub name: String,
    /// Its kind.
    pub group: RegisterGroup,
    /// Hex, or a term.
    pub value: String,
    /// None if it is a term.
    pub bits: Option<u64>,
    /// The number that `detail` spells, if that is all that it says.
    pub decimal: Option<i64>,
    /// Another reading: decimal, a symbol, a float, or a CSR's fields on one line.
    pub detail: String,
    /// A CSR's fields.
    pub fields: Vec<Variable>,
    /// The pieces of `value` in a vector register: each lane with its marks.
    pub lanes: Vec<(String, LaneRole)>,
    /// Whether the last move changed it.
    pub changed: bool,
}

/// A window on memory.
#[derive(Clone, Debug, Default)]
pub struct MemoryView {
    /// The first byte's address.
    pub start: u64,
    /// `None` where a byte is unmapped, unavailable, symbolic or a device's.
    pub bytes: Vec<Option<u8>>,
}

/// One breakpoint or watchpoint.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct BreakpointRow {
    /// Its number.
    pub id: u32,
    /// `breakpoint`, `watchpoint` and so on.
    pub kind: &'static str,
    /// Where it is, or what it watches.
    pub what: String,
    /// Its condition.
    pub condition: Option<String>,
    /// Whether it is on.
    pub enabled: bool,
    /// How many moves it has ended.
    pub hits: u64,
    /// How many more hits it passes over.
    pub ignored: u64,
    /// What it runs when it is hit.
    pub commands: Vec<String>,
}

impl BreakpointRow {
    /// Where it is or what it watches, with its condition.
    pub fn subject(&self) -> String {
        let condition = self.condition.as_ref().map(|condition| format!(" if {condition}"));
        format!("{}{}", self.what, condition.unwrap_or_default())
    }
}

impl std::fmt::Display for BreakpointRow {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}: {}", self.kind, self.id, self.subject())
    }
}

/// The present segment of the present branch.
#[derive(Clone, Debug, Default)]
pub struct TimelineView {
    /// The latest tick that has been run.
    pub end: u64,
    /// Whether the run can go no further than `end`.
    pub finished: bool,
    /// Samples of (tick, call depth), in order of tick.
    pub depth: Vec<(u64, u32)>,
    /// Bookmarks, traps and forks, in order of tick.
    pub marks: Vec<TimelineMark>,
    /// The thread that runs from each of these ticks on, in order of tick. Thread 1 runs before.
    pub turns: Vec<(u64, u32)>,
}

/// Something that happened at a tick.
#[derive(Clone, Debug)]
pub struct TimelineMark {
    /// When.
    pub tick: u64,
    /// What kind of thing.
    pub kind: MarkKind,
    /// Its name.
    pub label: String,
}

/// The kinds of [`TimelineMark`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MarkKind {
    /// A bookmark.
    Bookmark,
    /// A trap, an interrupt or a signal.
    Trap,
    /// Another branch of history parts from this one.
    Branch,
}

/// One moment that `history` found.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct HistoryRow {
    /// What `goto` takes.
    pub tick: u64,
    /// The call with its arguments, or the place in the code.
    pub what: String,
    /// The result, the value that was written, or that of the expression.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
}

/// One link of a chain of origins.
#[derive(Clone, Debug, Default)]
pub struct OriginRow {
    /// The tick of the instruction.
    pub tick: u64,
    /// Where it is and what it did.
    pub text: String,
    /// Whether the session is there.
    pub current: bool,
}

/// One node of the tree of symbolic paths.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct PathRow {
    /// The number that `path N` takes.
    pub id: usize,
    /// How many forks lie above it.
    pub depth: usize,
    /// What holds on it.
    pub condition: String,
    /// Where it is, or how it ended.
    pub state: String,
    /// Whether the session is on it.
    pub current: bool,
}

/// The result of a proof.
#[derive(Clone, Debug, Default)]
pub struct ProofView {
    /// `SAFE`, `UNSAFE` or `UNKNOWN` as the title, then the evidence.
    pub report: Report,
    /// Whether the `counterexample` command has a run to open.
    pub has_counterexample: bool,
}

/// The first instruction on which target and model differ.
#[derive(Clone, Debug, Default)]
pub struct DifferenceView {
    /// How many instructions came before it.
    pub tick: u64,
    /// Its address and text.
    pub instruction: String,
    /// What differs, with the target's value and the model's.
    pub rows: Vec<[String; 3]>,
    /// The Sail line that produced the model's value.
    pub sail: Option<String>,
}

/// One hart's part in an execution of several.
#[derive(Clone, Debug, Default)]
pub struct HartColumn {
    /// The hart and its function.
    pub title: String,
    /// Its shared accesses and fences, each with its tick.
    pub events: Vec<(u64, String)>,
    /// The ticks of those that take effect before an earlier access of the hart.
    pub overtaking: Vec<u64>,
}
