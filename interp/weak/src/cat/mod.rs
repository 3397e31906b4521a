//! The Cat language, in which a memory model says which executions it allows.

mod evaluate;
mod resolve;
mod syntax;
mod value;

pub(crate) use evaluate::Judgement;

use crate::{WeakError, execution::Graph};
use resolve::{Action, Resolver, Step, find};
use std::{ops::ControlFlow, path::Path};
use strata_base::{Control, Diagnostic, Source, Sources};

pub struct CatModel {
    name: String,
    sources: Sources,
    steps: Vec<Step>,
    /// The last `acyclic` check, which by convention is about the global memory order.
    order_step: Option<usize>,
    /// Whether it is one of strata's own, of which the search may assume more.
    pub(crate) is_own: bool,
}

impl CatModel {
    /// Reads a file, or one of strata's own models: `rvwmo`, `sc` or `tso`.
    pub fn load(path: &Path) -> Result<Self, Diagnostic> {
        let name = path.to_string_lossy().to_ascii_lowercase();
        let own = ["rvwmo", "sc", "tso"]
            .into_iter()
            .find(|own| name.trim_end_matches(".cat") == *own && !path.is_file());
        match own.and_then(|own| find(None, &format!("{own}.cat"))) {
            Some(source) => Ok(Self { is_own: true, ..Self::new(source?, None)? }),
            None => Self::new(Source::read(path)?, path.parent()),
        }
    }

    /// Includes are looked for in `folder`. A model that does not choose `co` has that done for it.
    pub fn new(source: Source, folder: Option<&Path>) -> Result<Self, Diagnostic> {
        let resolve = |chooses_coherence: bool| {
            let mut resolver = Resolver::default();
            let prelude = find(folder, "stdlib.cat")
                .into_iter()
                .chain(find(None, "cos.cat").filter(|_| !chooses_coherence));
            prelude
                .chain([Ok(source.clone())])
                .try_for_each(|file| resolver.add_file(file?, folder))?;
            Ok::<_, Diagnostic>(resolver)
        };
        let chooses = |resolver: &Resolver| resolver.steps.iter().any(|step| step.name == "co");
        let mut resolver = resolve(true).ok().filter(chooses).map_or_else(|| resolve(false), Ok)?;
        resolver.mark_used();
        if !resolver.steps.iter().any(|step| matches!(step.action, Action::Check { .. })) {
            let refusal = source.error(0..0, "this model has no check, so it would allow anything");
            return Err(refusal.with_help("a check is `acyclic`, `irreflexive` or `empty`"));
        }
        let acyclic = Action::Check { test: syntax::Test::Acyclic, negated: false };
        Ok(Self {
            order_step: resolver.steps.iter().rposition(|step| step.action == acyclic),
            name: source.name().into(),
            sources: resolver.sources,
            steps: resolver.steps,
            is_own: false,
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Visits the end of each run of the model, until the visitor breaks.
    pub(crate) fn judge(
        &self,
        graph: &Graph,
        control: &Control,
        visit: &mut dyn FnMut(Judgement) -> Result<ControlFlow<()>, WeakError>,
    ) -> Result<ControlFlow<()>, WeakError> {
        evaluate::Evaluator::new(self, graph, control).run(0, visit)
    }
}

/// Runs one level of a recursion whose depth the model chooses, growing the stack if it is low.
fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(1 << 20, 16 << 20, work)
}

#[test]
fn damaged_models_are_refused_with_a_place() {
    let (mut random, text) =
        (fastrand::Rng::with_seed(9), strata_specs::file("cat/rvwmo.cat").unwrap());
    let mut refused = 0;
    for _ in 0..1000 {
        let at = random.usize(..text.len() - 8);
        let noise = random
            .choice(["(", "(*", "|", "let", "\u{e9}", "*", "~", "match", "fun", "\"", ""])
            .unwrap();
        let damaged = [&text[..at], noise, &text[at + random.usize(..8)..]].concat();
        if let Err(problem) = CatModel::new(Source::new("damaged.cat", &damaged), None) {
            assert!(problem.to_string().contains("damaged.cat:"), "{problem}");
            refused += 1;
        }
    }
    assert!(refused > 300);
    assert!(
        CatModel::new(Source::new("deep.cat", &format!("empty {}", "(".repeat(100_000))), None)
            .is_err()
    );
}
