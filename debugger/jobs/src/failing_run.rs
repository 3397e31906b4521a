//! The run that a job found to go wrong, ready for a session to open.

use strata_machine::Tick;
use strata_program::{Argument, Function};
use strata_subject::{OpenOptions, Subject};
use strata_tril::NodeId;

#[derive(Clone)]
pub struct FailingRun {
    pub subject: Subject,
    pub arguments: Vec<Argument>,
    /// Where to stand.
    pub tick: Tick,
    /// For TRIL, the node to stand before in the tree at that tick.
    pub node: Option<NodeId>,
}

impl FailingRun {
    /// The start of a call. `args` spells the arguments as `--args` does.
    pub fn new(
        subject: &Subject,
        function: Function,
        arguments: Vec<Argument>,
        args: String,
    ) -> Self {
        let options = OpenOptions {
            function: Some(function.name.clone()),
            args: Some(args),
            ..subject.options.clone()
        };
        let subject =
            Subject { function: Some(function), options, recording: None, ..subject.clone() };
        Self { subject, arguments, tick: Tick(0), node: None }
    }
}
