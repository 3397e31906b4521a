//! A call of lowered and compiled code, on the concrete machine.

use std::sync::Arc;
use strata_base::{Control, Diagnostic};
use strata_concrete::{ConcreteMachine, Engine};
use strata_isa::Model;
use strata_machine::{Journal, Stop, Triggers};
use strata_platform::{Call, CallLayout, Options};
use strata_program::{Argument, Type};
use strata_tril::Compiled;

pub(crate) fn refusal(error: impl ToString) -> Diagnostic {
    Diagnostic::unplaced(error.to_string())
}

pub(crate) fn buffer(words: &[u64]) -> Argument {
    let bytes = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    Argument::Buffer { element: Type::unsigned(64), bytes }
}

pub(crate) fn scalar(bits: u64) -> Argument {
    Argument::Scalar { ty: Type::signed(64), bits }
}

pub(crate) struct NativeCall {
    machine: ConcreteMachine,
    layout: CallLayout,
}

impl NativeCall {
    pub fn start(
        compiled: &Compiled,
        model: &Arc<Model>,
        arguments: Vec<Argument>,
    ) -> Result<Self, Diagnostic> {
        let function = compiled.declaration(compiled.unit.entry());
        let options = Options { call: Some(Call { function, arguments }), ..Options::default() };
        let program = Arc::new(compiled.program());
        let launch = strata_platform::launch(&program, model, &options).map_err(refusal)?;
        let machine = ConcreteMachine::new(
            model.clone(),
            launch.hart,
            launch.memory,
            launch.platform,
            Journal::forgetful(),
            Engine::Jit,
        );
        Ok(Self { machine, layout: launch.call.expect("a call was asked for") })
    }

    pub fn run(&mut self, instructions: u64, control: &Control) -> Stop {
        self.machine.run_to(self.machine.tick().after(instructions), &Triggers::default(), control)
    }

    pub fn instructions(&self) -> u64 {
        self.machine.tick().0
    }

    /// The present contents of the buffer that was passed as this parameter.
    pub fn words(&self, parameter: usize) -> Vec<u64> {
        let place = self.layout.buffers.iter().find(|buffer| buffer.parameter == parameter);
        let place = place.expect("that parameter is a buffer");
        let word = |offset| self.machine.memory().peek_value(place.address + offset, 8);
        (0..place.size).step_by(8).map(|offset| word(offset).expect("a buffer is mapped")).collect()
    }
}

/// Compiles TRIL with the built-in model, and gives that too.
#[cfg(test)]
pub(crate) fn compiled(lowered: &crate::Lowered) -> (Compiled, Arc<Model>) {
    static MODEL: std::sync::OnceLock<Arc<Model>> = std::sync::OnceLock::new();
    let model = MODEL.get_or_init(|| {
        let environment = strata_isa::Environment::User;
        let request = strata_isa::ModelRequest {
            spec: None,
            xlen: Some(64),
            isa: None,
            config: None,
            environment,
        };
        Model::load(&request).unwrap()
    });
    (strata_tril::compile(lowered.unit().unwrap(), model).unwrap(), model.clone())
}

#[cfg(test)]
impl NativeCall {
    pub fn result(&self) -> u64 {
        self.machine.hart().get(strata_machine::Machine::model(&self.machine).slot("a0").unwrap())
    }
}
