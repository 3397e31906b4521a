//! The question that is put to the prover, and why it may be refused.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use strata_base::{Diagnostic, Source};
use strata_isa::Model;
use strata_platform::CallLayout;
use strata_program::{Function, Program};
use strata_property::{Expression, Goal, Value};
use strata_smt::GaveUp;
use strata_symbolic::{EntryError, Path};
use strata_term::Term;

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Symbolic,
    Algebraic,
}

/// A call that is under way on a symbolic path. Its state and condition are the precondition.
#[derive(Clone)]
pub struct Midway {
    pub path: Path,
    pub layout: CallLayout,
    /// Every symbol of the path.
    pub symbols: Vec<Term>,
    /// The names that a property may use, among them the parameters as they were at entry.
    pub names: Vec<(String, Value)>,
}

impl Midway {
    /// A call in a running process. It has returned once the pc is at `return_address`, with a stack
    /// pointer of at least `frame`.
    pub fn in_process(
        request: &Request,
        path: &Path,
        return_address: u64,
        frame: u64,
    ) -> Result<Self, ProveError> {
        let mut function = request.function.clone();
        function.signature.parameters.clear();
        let mut layout = CallLayout::new(&request.program, &function, request.sysroot.as_deref())
            .map_err(EntryError::from)?;
        let stack = path.memory.base().region_at(frame.wrapping_sub(1));
        let stack =
            stack.ok_or_else(|| ProveError::Call(format!("there is no stack at {frame:#x}")))?;
        (layout.stack, layout.stack_pointer) = (stack.start..stack.start + stack.size, frame);
        layout.return_address = return_address;
        // The process has its own libraries, at its own addresses.
        (layout.outside, layout.bound_functions) = Default::default();
        let mut path = path.clone();
        (path.return_address, path.least_stack) = (Some(return_address), frame);
        Ok(Self { path, layout, symbols: Vec::new(), names: Vec::new() })
    }
}

#[derive(Clone)]
pub struct Request {
    pub program: Arc<Program>,
    /// Loaded for user mode.
    pub model: Arc<Model>,
    pub function: Function,
    pub sysroot: Option<PathBuf>,
    pub requires: Option<Expression>,
    pub goal: Goal,
    /// `None` uses both.
    pub engine: Option<Engine>,
    pub timeout: Duration,
    pub hints: Option<Source>,
    /// `None` starts at the function's entry, with any arguments.
    pub midway: Option<Midway>,
    /// Writable globals start as the program's file has them, and not as anything.
    pub initial_memory: bool,
    /// Buffers and the stack lie at their homes, and not anywhere.
    pub fixed_addresses: bool,
    /// Spends longer on making a proof small, so that another solver can check it.
    pub wants_certificate: bool,
    /// Looks for a precondition that would rule a counterexample out.
    pub wants_suggestion: bool,
    /// Drops from the types what the proof does not need.
    pub wants_short_types: bool,
}

impl Request {
    pub fn new(program: Arc<Program>, model: Arc<Model>, function: Function, goal: Goal) -> Self {
        let (sysroot, requires, engine, hints, midway) = Default::default();
        Self {
            program,
            model,
            function,
            sysroot,
            requires,
            goal,
            engine,
            timeout: DEFAULT_TIMEOUT,
            hints,
            midway,
            initial_memory: false,
            fixed_addresses: false,
            wants_certificate: false,
            wants_suggestion: true,
            wants_short_types: true,
        }
    }

    /// The same question, with one more condition on the inputs.
    pub fn also_requiring(&self, condition: &str) -> Result<Self, Diagnostic> {
        let given = self
            .requires
            .iter()
            .flat_map(Expression::conjuncts)
            .map(|part| part.to_string())
            .filter(|part| part != "true");
        let bracketed = |part: String| {
            if part.contains("||") || part.contains('?') { format!("({part})") } else { part }
        };
        let parts: Vec<_> = given.chain([condition.to_owned()]).map(bracketed).collect();
        Ok(Self {
            requires: Some(Expression::parse("precondition", &parts.join(" && "))?),
            ..self.clone()
        })
    }

    pub(crate) fn property(&self) -> String {
        let goal = match &self.goal {
            Goal::Ensures(ensures) => format!("ensures {ensures}"),
            Goal::Terminates => "terminates".to_owned(),
        };
        let requires = self
            .requires
            .as_ref()
            .map(|requires| format!("requires {requires} and "))
            .unwrap_or_default();
        let from = self
            .midway
            .as_ref()
            .map(|midway| format!(", from tick {} of this path,", midway.path.steps))
            .unwrap_or_default();
        format!("{}{from} {requires}{goal}", self.function.name)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ProveError {
    #[error(transparent)]
    Text(#[from] Diagnostic),
    #[error("{0}")]
    Call(String),
    #[error(transparent)]
    Entry(#[from] EntryError),
    #[error("no input satisfies the precondition `{0}`, so it would prove anything")]
    Unsatisfiable(String),
    #[error("the signatures differ: {}, and {}", .0[0], .0[1])]
    Signatures([String; 2]),
    #[error(
        "`valid` needs a pointer that the caller gives, in a parameter, a global or another buffer; `{0}` is not one"
    )]
    NotAPointer(String),
    #[error("the size of `{0}`'s buffer may not depend on where a buffer lies")]
    BufferSize(String),
    #[error("`{function}` cannot be used in a property, because {reason}")]
    NotReflected { function: String, reason: String },
    /// [`prove`](crate::prove()) reports this as `UNKNOWN`.
    #[error("whether any input satisfies the precondition is not known: {0}")]
    Undecided(GaveUp),
}
