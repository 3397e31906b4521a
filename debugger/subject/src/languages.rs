//! A program in a language above TRIL as a subject, with a source map for each of its layers.

use crate::tril::{Spot, TrilMap, compile_unit};
use crate::{OpenOptions, SourceLine, SourceMap, Statement, Subject};
use itertools::Itertools;
use std::any::Any;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use strata_base::{Control, Source};
use strata_languages::{Ending, Home, Language, Layer, Mark, Role};
use strata_platform::{Call, CallLayout};
use strata_program::{Argument, Frame, Location, Target, Variable};
use strata_protocol::{Error, Report, StratumName, view};
use strata_tril::Register;

/// The names of the layers, from the top.
const STRATA: [StratumName; 2] = [StratumName::Source, StratumName::L0];

/// Reads and lowers a file whose ending is a language's.
pub(crate) fn open(
    source: &Source,
    options: &OpenOptions,
) -> Result<Option<Arc<dyn Language>>, Error> {
    let Some(ending) = Ending::of(Path::new(source.name())) else {
        options.language.require_only("")?;
        return Ok(None);
    };
    Ok(Some(ending.open(source, options.function.as_deref(), &options.language)?))
}

impl Subject {
    /// Lowers a program in the language of its file's ending, compiles it, and replaces the
    /// instructions that `patches` name.
    pub fn of_source(
        source: &Source,
        patches: &[String],
        options: &OpenOptions,
    ) -> Result<Self, Error> {
        let unknown = || Error::UnknownFormat { path: source.name().into() };
        let language = open(source, options)?.ok_or_else(unknown)?;
        let (compiled, model) = compile_unit(language.lowered().unit()?, patches, options)?;
        let mut subject = Self::of_compiled(compiled, model, options);
        let (compiled, mut function) =
            subject.tril.clone().zip(subject.function.take()).expect("it is TRIL");
        if let Some(other) = options.function.as_ref().filter(|name| **name != function.name) {
            return Err(Error::not_found("function", other, [function.name.as_str()]));
        }
        function.signature.result = language.result_type().unwrap_or(function.signature.result);

        let zero = |parameter: &strata_program::Parameter| Argument::Scalar {
            ty: parameter.ty.clone(),
            bits: 0,
        };
        let call = Call {
            arguments: function.signature.parameters.iter().map(zero).collect(),
            function: function.clone(),
        };
        let layout = CallLayout::unlinked(&subject.program, &call).map_err(Error::part)?;
        let buffers = (0..call.arguments.len())
            .map(|parameter| layout.buffer_address(parameter))
            .collect_vec();

        let tril = Arc::new(TrilMap { compiled, stratum: StratumName::Tril });
        let map = |layer| LayerMap {
            language: language.clone(),
            layer,
            tril: tril.clone(),
            buffers: buffers.clone(),
        };
        let layers = (0..language.lowered().layers.len())
            .map(|layer| Arc::new(map(layer)) as Arc<dyn SourceMap>);
        let source_maps = layers.chain([tril.clone() as _]).collect();
        let mut program = tril.compiled.program();
        program.name = source.name().to_owned();
        Ok(Self {
            program: program.into(),
            function: Some(function),
            source_maps,
            language: Some(language),
            ..subject
        })
    }

    /// The program, if it is in this language.
    pub fn written_in<T: Language>(&self) -> Option<Arc<T>> {
        (self.language.clone()? as Arc<dyn Any + Send + Sync>).downcast().ok()
    }

    /// The arguments that the program's language makes, unless a recording has them.
    pub(crate) fn arguments_of_language(&self) -> Result<Option<Vec<Argument>>, Error> {
        let language = self.language.as_ref().filter(|_| self.recording.is_none());
        let made =
            language.and_then(|language| language.arguments(&Control::default())).transpose()?;
        if made.is_some() && self.options.args.is_some() {
            return Err(Error::refused(
                "this program takes no --args: L1 has --inputs, and RWB has --trace",
            ));
        }
        Ok(made)
    }
}

/// What the call came to in the words of the program's language, once it has returned.
pub fn outcome(
    language: &dyn Language,
    call: &CallLayout,
    target: &mut dyn Target,
) -> Option<String> {
    let result = target.register(Register::result(strata_tril::Type::Int64).0)?;
    language.outcome(result, &mut |parameter| {
        let buffer = call.buffers.iter().find(|buffer| buffer.parameter == parameter);
        buffer.map_or_else(Vec::new, |buffer| {
            words(buffer.address..buffer.address + buffer.size, target)
        })
    })
}

/// Any that cannot be read are zero.
pub fn words(bytes: Range<u64>, target: &mut dyn Target) -> Vec<u64> {
    let mut contents = vec![0; (bytes.end - bytes.start) as usize];
    target.read(bytes.start, &mut contents);
    contents.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect()
}

/// One layer's marks, composed with TRIL's map.
struct LayerMap {
    language: Arc<dyn Language>,
    layer: usize,
    tril: Arc<TrilMap>,
    /// The address of each parameter's buffer.
    buffers: Vec<u64>,
}

impl LayerMap {
    fn layer(&self) -> &Layer {
        &self.language.lowered().layers[self.layer]
    }

    fn spot(&self, pc: u64) -> Option<Spot<'_>> {
        Spot::at(&self.tril.compiled, pc)
    }

    /// The start of every tree, with its line of TRIL and its mark.
    fn trees(&self) -> impl Iterator<Item = (u64, u32, Mark)> {
        let compiled = &self.tril.compiled;
        let trees = compiled
            .unit
            .function_ids()
            .flat_map(|id| compiled.routine(id).trees.iter().zip(&compiled.unit[id].trees));
        trees.filter_map(|(&address, tree)| {
            Some((address, *tree.lines.start(), self.layer().mark(*tree.lines.start())?))
        })
    }

    /// The variables that can be seen in a frame, the innermost first.
    fn in_scope(&self, frame: &Frame) -> impl Iterator<Item = &strata_languages::Variable> {
        let line = self.spot(frame.pc).map(|spot| spot.statement().place.line);
        let all = self.layer().variables.iter();
        let is_seen = move |scope: &Range<u32>| line.is_some_and(|line| scope.contains(&line));
        let locals =
            all.clone().filter(move |variable| variable.scope.as_ref().is_some_and(is_seen));
        locals.chain(all.filter(|variable| variable.scope.is_none()))
    }

    fn locate(
        &self,
        variable: &strata_languages::Variable,
        frame: &Frame,
        target: &mut dyn Target,
    ) -> Option<Variable> {
        let mut symbol = |name: &str| self.spot(frame.pc)?.named(name, frame, target);
        let (mut is_parameter, ty) = (false, variable.ty.clone());
        let location = match &variable.home {
            Home::Buffer { parameter, offset } => {
                Location::Memory(self.buffers[*parameter] + offset)
            }
            Home::Constant(bits) => Location::Bytes(bits.to_le_bytes().map(Some).into()),
            Home::Symbol(name) => {
                let found = symbol(name)?;
                is_parameter = found.is_parameter;
                found.location
            }
            Home::Behind { symbol: name, offset } => {
                let base = match symbol(name)?.location {
                    Location::Register(register) => target.register(register),
                    Location::Memory(address) => words(address..address + 8, target).pop(),
                    Location::Bytes(bytes) => bytes
                        .iter()
                        .rev()
                        .try_fold(0, |word, &byte| Some(word << 8 | u64::from(byte?))),
                    _ => None,
                };
                base.map_or(Location::OptimisedOut, |base| {
                    Location::Memory(base.wrapping_add(*offset))
                })
            }
        };
        Some(Variable { name: variable.name.clone(), ty, spelling: None, is_parameter, location })
    }
}

impl SourceMap for LayerMap {
    fn stratum(&self) -> StratumName {
        STRATA[self.layer]
    }

    fn language(&self) -> view::Language {
        view::Language::AboveTril
    }

    fn sources(&self) -> Vec<Source> {
        vec![self.layer().source.clone()]
    }

    fn statement_at(&self, pc: u64) -> Option<Statement> {
        let tree = self.tril.statement_at(pc)?;
        let Mark { line, role } = self.layer().mark(tree.place.line)?;
        let place = SourceLine { file: self.layer().source.name().into(), line };
        Some(Statement { place, begins: tree.begins && role == Role::Statement })
    }

    fn addresses_of_name(&self, name: &str) -> Vec<u64> {
        let is_meant = |label: &str| label == name || label.split('.').any(|part| part == name);
        let labels = self.layer().labels.iter().filter(|(label, _)| is_meant(label));
        labels
            .filter_map(|(_, wanted)| Some(self.trees().find(|(_, line, _)| line >= wanted)?.0))
            .collect()
    }

    fn addresses_of_line(&self, file: &str, line: u32) -> Result<Vec<u64>, Error> {
        if !Path::new(self.layer().source.name()).ends_with(file) {
            return Err(Error::not_found("source file", file, []));
        }
        let stops = self.trees().filter(|(.., mark)| mark.role != Role::Inner && mark.line >= line);
        let nearest = stops.min_set_by_key(|(.., mark)| mark.line);
        if nearest.is_empty() {
            return Err(Error::refused(format!("{file} has no code at or after line {line}")));
        }
        Ok(nearest.into_iter().map(|(address, ..)| address).collect())
    }

    fn variables(&self, frame: &Frame, target: &mut dyn Target) -> Vec<Variable> {
        let shown =
            self.in_scope(frame).filter(|variable| !matches!(variable.home, Home::Constant(_)));
        shown
            .unique_by(|variable| &variable.name)
            .filter_map(|variable| self.locate(variable, frame, target))
            .collect()
    }

    fn variable(&self, frame: &Frame, name: &str, target: &mut dyn Target) -> Option<Variable> {
        self.locate(self.in_scope(frame).find(|variable| variable.name == name)?, frame, target)
    }

    fn frame_rule(&self, pc: u64) -> Option<strata_program::FrameRule> {
        self.tril.frame_rule(pc)
    }

    /// The line of each layer that the instruction came from, and then the compiler's reasons.
    fn why(&self, pc: u64) -> Option<Report> {
        let (mut reasons, line) = (self.tril.why(pc)?, self.tril.statement_at(pc)?.place.line);
        let origin = |(layer, stratum): (&Layer, StratumName)| {
            let line = layer.mark(line)?.line;
            let place = SourceLine { file: layer.source.name().into(), line };
            Some(format!("{stratum}: {place}: {}", layer.source.line(line as usize)?.trim()))
        };
        let origins = self.language.lowered().layers.iter().zip(STRATA).filter_map(origin);
        reasons.blocks.splice(..0, Report::default().lines(origins).blocks);
        Some(reasons)
    }
}
