//! An L1 program as something to run.

use super::check::read;
use super::l0::{INPUT, L0, OUTPUT};
use super::l0_check::check_l0;
use super::lower::lower;
use super::run::{Observed, Run};
use super::syntax::Program;
use super::to_tril::{INPUT_PARAMETER, OUTPUT_PARAMETER, to_tril};
use crate::language::{Buffers, Language, Options};
use crate::lowering::{Home, Lowered, Variable};
use itertools::Itertools;
use strata_base::{Control, Diagnostic, Source};
use strata_program::{Argument, Type};

/// The most outputs that an outcome shows.
const LAST_OUTPUTS: usize = 8;

pub struct L1 {
    pub program: Program,
    /// The count of steps that it was lowered for, unless the caller gives that.
    pub limit: Option<u64>,
    pub l0: L0,
    /// The run that the options ask for, or why they ask for none.
    pub run: Result<Run, Diagnostic>,
    lowered: Lowered,
}

impl L1 {
    pub fn open(source: &Source, options: &Options) -> Result<Self, Diagnostic> {
        let program = read(source)?;
        let limit = program.steps().map(|own| options.steps.unwrap_or(own));
        let (l0, run) = (
            lower(&program, limit),
            Run::new(&program, options.steps, options.inputs.clone().unwrap_or_default()),
        );
        check_l0(&l0)?;
        let mut lowered = to_tril(&program, &l0);
        let streams = [
            (INPUT, INPUT_PARAMETER, program.inputs_per_step()),
            (OUTPUT, OUTPUT_PARAMETER, program.outputs_per_step()),
        ];
        for (name, parameter, each) in streams.into_iter().filter(|&(.., each)| each > 0) {
            let count = run.as_ref().ok().map(|run| run.steps * each as u64);
            let ty = Type::Array { element: Type::unsigned(64).into(), count };
            let stream = Variable {
                name: name.to_owned(),
                ty,
                home: Home::Buffer { parameter, offset: 0 },
                scope: None,
            };
            lowered.layers.iter_mut().for_each(|layer| layer.variables.push(stream.clone()));
        }
        Ok(Self { program, limit, l0, run, lowered })
    }
}

impl Language for L1 {
    fn lowered(&self) -> &Lowered {
        &self.lowered
    }

    fn arguments(&self, _: &Control) -> Option<Result<Vec<Argument>, Diagnostic>> {
        Some(self.run.clone().map(|run| run.arguments(&self.program, &self.l0)))
    }

    fn outcome(&self, _: u64, buffers: Buffers) -> Option<String> {
        let Observed { outputs, fields } = Observed::in_buffers(&self.program, &self.l0, buffers);
        let earlier = outputs.len().saturating_sub(LAST_OUTPUTS);
        let fields = self
            .program
            .field_names()
            .into_iter()
            .zip(fields)
            .map(|(name, value)| format!("{name} = {value}"));
        let more = if earlier > 0 { "..., " } else { "" };
        Some(format!(
            "outputs [{more}{}], {}",
            outputs[earlier..].iter().format(", "),
            fields.format(", ")
        ))
    }
}
