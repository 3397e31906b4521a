//! What a counterexample's run needs besides its arguments.

use strata_machine::Tick;
use strata_platform::Preparation;
use strata_symbolic::Edit;

#[derive(Clone, Debug, Default)]
pub struct Setup {
    /// In words, each with the expression or the call that it is about.
    pub facts: Vec<(String, String)>,
    /// The globals among them, which do not hold what the program's file gives them.
    pub globals: Vec<String>,
    /// To be made to a machine that has been launched with the arguments.
    pub changes: Vec<Preparation>,
    /// What stubs did in place of running, from the first on, as far as it is kept.
    pub edits: Vec<(Tick, Edit)>,
}
