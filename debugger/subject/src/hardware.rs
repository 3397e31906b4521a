//! The core that runs a program beside the model.

use crate::{Contents, Hardware, OpenOptions, PlatformKind, SectionWriter, Sections, Subject, Tag};
use std::sync::Arc;
use strata_machine::wire::hardware::Core;
use strata_protocol::Error;
use strata_rtl::{Counterexample, Design};

/// The section of a recording that holds a core.
pub const CORE: Tag = *b"CORE";

impl Hardware {
    pub fn put_in(&self, out: &mut SectionWriter<impl std::io::Write>) -> std::io::Result<()> {
        let counterexample = self.counterexample.clone().map(Into::into);
        out.put(CORE, &Core { design: self.design.texts().clone(), counterexample })
    }

    pub(crate) fn recorded_in(
        sections: &Sections,
        options: &OpenOptions,
    ) -> Result<Option<Self>, Error> {
        if !sections.has(CORE) {
            return Ok(None);
        }
        let Core { design, counterexample } =
            sections.get(CORE).map_err(crate::options::damaged(options))?;
        let counterexample = counterexample.map(Into::into);
        Ok(Some(Self { design: Design::from_texts(&design)?.into(), counterexample }))
    }
}

impl OpenOptions {
    /// The same, on a core. That is a bare machine, with the ISA of its binding unless the user gave one.
    pub fn on_core(mut self, design: Arc<Design>) -> Self {
        self.model.isa = self.model.isa.or_else(|| design.binding.isa.clone());
        if self.model.isa.is_none() && self.model.spec.is_none() && self.model.config.is_none() {
            self.model.isa = design.xlen().map(|xlen| format!("rv{xlen}gc_zba_zbb_zbs"));
        }
        self.platform.get_or_insert(PlatformKind::Bare);
        // A core has only the privilege modes that its ISA names.
        if let Some(isa) = self.model.isa.as_mut().filter(|isa| !isa.contains(':')) {
            *isa = format!("{}:m", isa.trim());
        }
        Self { hardware: Some(Hardware { design, counterexample: None }), ..self }
    }
}

impl Subject {
    /// The program of a core's counterexample, in RAM that fills the address space.
    pub fn of_counterexample(
        design: &Arc<Design>,
        run: &Counterexample,
        options: &OpenOptions,
    ) -> Result<Self, Error> {
        let address =
            run.program.first().map_or(design.binding.start.unwrap_or(0), |first| first.pc);
        let rest = (address..).skip(1).map_while(|address| run.seed.image.get(&address).copied());
        let bytes =
            [run.seed.image.get(&address).copied().unwrap_or(0)].into_iter().chain(rest).collect();
        let halves = if design.xlen() == Some(64) { 63 } else { 31 };
        let mut options = OpenOptions {
            file: "counterexample".into(),
            memory: [0, 1u64 << halves]
                .map(|base| format!("ram:{base:#x}:{:#x}", 1u64 << halves))
                .into(),
            hardware: Some(Hardware {
                design: design.clone(),
                counterexample: Some(run.seed.clone()),
            }),
            ..options.clone().on_core(design.clone())
        };
        // A raw image does not say how wide the registers are.
        options.model.isa = options
            .model
            .isa
            .or(design.xlen().filter(|&xlen| xlen == 32).map(|_| "rv32gc_zba_zbb_zbs".into()));
        Self::of(Contents::Raw { bytes, address }, &options)
    }
}
