//! What a run of an L1 program is given, and what it shows.

use super::syntax::Program;
use strata_base::Diagnostic;
use strata_smt::{Number, Sampler};

/// The most inputs, and the most outputs, that a run may have.
const LONGEST_STREAM: u64 = 1 << 23;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Run {
    pub steps: u64,
    pub inputs: Vec<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Observed {
    pub outputs: Vec<u64>,
    /// In the order of [`Program::field_names`].
    pub fields: Vec<u64>,
}

impl Run {
    /// `steps` takes the place of the core's count. With neither, the inputs tell how many.
    pub fn new(
        program: &Program,
        steps: Option<u64>,
        inputs: Vec<u64>,
    ) -> Result<Self, Diagnostic> {
        let (each, given) = (program.inputs_per_step() as u64, inputs.len() as u64);
        let implied = given.checked_div(each).filter(|&count| count > 0);
        let steps = steps.or(program.steps()).or(implied).ok_or_else(|| {
            Diagnostic::unplaced("the core says `steps: any`, so give a count with --steps")
        })?;
        if steps > Self::longest(program) {
            return Err(Diagnostic::unplaced(format!(
                "{steps} steps are over the limit of {LONGEST_STREAM} inputs or outputs in a run"
            )));
        } else if steps * each != given {
            return Err(Diagnostic::unplaced(format!(
                "{steps} steps take {} inputs, but --inputs has {given}",
                steps * each
            )));
        }
        Ok(Self { steps, inputs })
    }

    /// A run whose inputs repeat `pattern`, or without one are sampled.
    pub fn made_up(program: &Program, steps: u64, pattern: &[u64]) -> Self {
        let steps = steps.min(Self::longest(program));
        let count = steps * program.inputs_per_step() as u64;
        let mut sampler = Sampler::new(1, []);
        let inputs = match pattern {
            [] => (0..count).map(|_| sampler.any(Number::Integer(64))).collect(),
            _ => pattern.iter().copied().cycle().take(count as usize).collect(),
        };
        Self { steps, inputs }
    }

    /// The most steps that a run of this program may have.
    fn longest(program: &Program) -> u64 {
        let widest = program.inputs_per_step().max(program.outputs_per_step());
        LONGEST_STREAM.checked_div(widest as u64).unwrap_or(u64::MAX)
    }
}
