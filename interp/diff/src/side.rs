//! One of the two models that are compared.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use strata_isa::{Environment, Hart, Model, ModelError, ModelRequest, SailError, Value};

#[derive(Debug, thiserror::Error)]
pub enum DiffError {
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error(transparent)]
    Sail(#[from] SailError),
    #[error(
        "{0} is a model of another architecture, so it cannot be compared with the built-in one"
    )]
    Architecture(String),
    #[error("the built-in model has no instruction called {0} in the ISA being compared")]
    Mnemonic(String),
}

/// A model, and a hart of it in user mode.
pub(crate) struct Side {
    pub model: Arc<Model>,
    pub hart: Hart,
}

impl Side {
    pub fn load(spec: Option<&Path>, isa: &str) -> Result<Self, DiffError> {
        let plain = ModelRequest {
            spec: spec.map(Into::into),
            environment: Environment::User,
            ..ModelRequest::default()
        };
        // A model of another architecture refuses every ISA string, which is not the point.
        let model = Model::load(&ModelRequest { isa: Some(isa.into()), ..plain.clone() }).or_else(
            |error| Model::load(&plain).ok().filter(|model| !model.is_riscv()).ok_or(error),
        )?;
        if !model.is_riscv() {
            return Err(DiffError::Architecture(model.name().into()));
        }
        Ok(Self { hart: model.reset(0)?, model })
    }

    /// Without the suffixes of an ordering, which count as operands.
    pub fn mnemonic(&self, word: u32) -> Result<String, SailError> {
        let text = self.model.disassemble(word)?;
        let name = text.split(' ').next().unwrap_or_default();
        Ok(name.trim_end_matches(".aqrl").trim_end_matches(".aq").trim_end_matches(".rl").into())
    }

    /// The manual makes all zeros and all ones illegal, which shows each model's name for that.
    pub fn illegal(&self, length: u8) -> Result<Value, SailError> {
        self.model.decode(if length == 2 { 0 } else { u32::MAX })
    }
}

/// The built-in model, then the other.
pub(crate) type Pair = [Side; 2];

/// Values by name: registers, CSRs and `privilege`.
pub(crate) type Values = BTreeMap<String, u64>;
