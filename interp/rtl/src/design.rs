//! A core with its binding: everything that simulation and checking start from.

use crate::circuit::Circuit;
use crate::ports::{Ports, Report};
use crate::read::binding::Binding;
use crate::read::netlist::{Netlist, Sort};
use crate::read::{btor, yosys};
use std::path::PathBuf;
use strata_base::{Control, Diagnostic, Source};
use strata_isa::{Model, Slot};
use strata_machine::wire::hardware::{DesignTexts, Text};
use strata_term::Term;

/// Where a design comes from.
#[derive(Clone, Debug, Default)]
pub struct DesignFiles {
    /// Verilog and SystemVerilog, or one `.btor` file.
    pub files: Vec<PathBuf>,
    pub top: Option<String>,
    pub binding: PathBuf,
    /// Each is `NAME` or `NAME=VALUE`. They come after the binding's.
    pub defines: Vec<String>,
}

fn text_of(source: &Source) -> Text {
    Text { name: source.name().into(), text: source.text().into() }
}

fn source_of(text: &Text) -> Source {
    Source::new(&text.name, &text.text)
}

pub struct Design {
    pub binding: Binding,
    pub netlist: Netlist,
    pub(crate) circuit: Circuit,
    pub(crate) ports: Ports,
    pub(crate) binding_source: Source,
    texts: DesignTexts,
}

impl std::fmt::Debug for Design {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(self.name())
    }
}

impl Design {
    pub fn load(request: &DesignFiles, control: &Control) -> Result<Self, Diagnostic> {
        let binding = Source::read(&request.binding)?;
        let defines = [Binding::read(&binding)?.defines, request.defines.clone()].concat();
        let is_btor = |file: &PathBuf| {
            file.extension().is_some_and(|it| {
                it.eq_ignore_ascii_case("btor") || it.eq_ignore_ascii_case("btor2")
            })
        };
        let (btor, translation) = match (&request.files[..], &request.top) {
            ([file], _) if is_btor(file) && request.defines.is_empty() => {
                (Source::read(file)?, None)
            }
            (files, _) if files.iter().any(is_btor) => {
                return Err(Diagnostic::unplaced(
                    "a .btor file is a whole design: give no other file, and no -D",
                ));
            }
            (files, Some(top)) => {
                let translation = yosys::translate(files, top, &defines, control)?;
                (Source::new("the BTOR2 from Yosys", &translation.btor), Some(translation))
            }
            (_, None) => {
                return Err(Diagnostic::unplaced(
                    "Verilog needs --top, the name of its top module",
                ));
            }
        };
        let texts = DesignTexts {
            top: request.top.clone().unwrap_or_else(|| "core".into()),
            binding: text_of(&binding),
            btor: text_of(&btor),
            clocks: translation.as_ref().map(|it| it.clocks.clone()),
            sources: Vec::new(),
        };
        // Someone else's BTOR2 could name any file, which would then be shown and saved.
        Self::build(texts, |name| {
            let path = translation.as_ref()?.path(name);
            path.is_file().then(|| Source::read(&path).ok())?
        })
    }

    pub fn from_texts(texts: &DesignTexts) -> Result<Self, Diagnostic> {
        let find =
            |name: &str| texts.sources.iter().find(|it| it.0 == name).map(|it| source_of(&it.1));
        Self::build(DesignTexts { sources: Vec::new(), ..texts.clone() }, find)
    }

    /// A design from the texts of a `.btor` file and a binding.
    pub fn from_btor(btor: &Source, binding: &Source) -> Result<Self, Diagnostic> {
        let (binding, btor) = (text_of(binding), text_of(btor));
        Self::from_texts(&DesignTexts {
            top: "core".into(),
            binding,
            btor,
            clocks: None,
            sources: Vec::new(),
        })
    }

    fn build(
        mut texts: DesignTexts,
        find: impl Fn(&str) -> Option<Source>,
    ) -> Result<Self, Diagnostic> {
        let binding_source = source_of(&texts.binding);
        let binding = Binding::read(&binding_source)?;
        let mut keep =
            |name: &str| find(name).inspect(|it| texts.sources.push((name.into(), text_of(it))));
        let netlist = btor::read(&source_of(&texts.btor), texts.clocks.is_none(), &mut keep)?;
        let circuit = Circuit::of(&netlist)?;
        let ports =
            Ports::find(&netlist, &circuit, &binding, &binding_source, texts.clocks.as_deref())?;
        Ok(Self { binding, netlist, circuit, ports, binding_source, texts })
    }

    /// The top module's.
    pub fn name(&self) -> &str {
        &self.texts.top
    }

    pub fn texts(&self) -> &DesignTexts {
        &self.texts
    }

    /// The texts' names, those that others include among them.
    pub fn file_names(&self) -> impl Iterator<Item = &str> {
        self.netlist.sources.iter().chain([&self.binding_source]).map(Source::name)
    }

    pub(crate) fn retire_signal(&self) -> &str {
        self.binding.retire.as_ref().map_or("rvfi_valid", |name| name.get_ref())
    }

    /// Those that say the most about what the core is doing.
    pub fn main_signals(&self) -> Vec<&str> {
        let named = self
            .binding
            .trap
            .iter()
            .chain(self.binding.state.values())
            .map(|name| name.get_ref().as_str());
        let of_ports = ["i_valid", "d_valid", "rvfi_pc_rdata", "rvfi_rd_wdata"]
            .into_iter()
            .filter(|_| self.xlen().is_some());
        [self.retire_signal()].into_iter().chain(named).chain(of_ports).collect()
    }

    /// The width of the registers of a core with RVFI.
    pub fn xlen(&self) -> Option<u32> {
        if let Report::Rvfi(rvfi) = &self.ports.report { Some(rvfi.pc.width()) } else { None }
    }

    /// The model's register for each signal of the binding's `state`. Refuses a model that does not fit.
    pub(crate) fn slots(&self, model: &Model) -> Result<Vec<Slot>, Diagnostic> {
        let registers = match &self.ports.report {
            Report::State { registers, .. } => registers,
            Report::Rvfi(rvfi) if model.is_riscv() && model.xlen() == rvfi.pc.width() => {
                return Ok(Vec::new());
            }
            Report::Rvfi(rvfi) => {
                let message = format!(
                    "the core reports {}-bit RISC-V through RVFI, but the model {} is {}-bit {}",
                    rvfi.pc.width(),
                    model.name(),
                    model.xlen(),
                    model.binding().architecture
                );
                return Err(self
                    .netlist
                    .error(self.netlist.signals["rvfi_pc_rdata"].place, message));
            }
        };
        let slot = |(name, signal): &(String, Term)| {
            let own = &self.binding.state[name];
            let slot = model.slot(name).ok_or_else(|| {
                let message = format!("the model {} has no register `{name}`", model.name());
                self.binding_source.error(own.span(), message).with_help("--spec chooses the model")
            })?;
            let (found, wanted) = (Sort::word(signal.width()), model.slot_info(slot).width);
            if found.width == wanted {
                return Ok(slot);
            }
            let message =
                format!("`{}` has {found}, but the model's `{name}` has {wanted}", own.get_ref());
            Err(self.netlist.error(self.netlist.signals[own.get_ref()].place, message))
        };
        registers.iter().map(slot).collect()
    }
}
