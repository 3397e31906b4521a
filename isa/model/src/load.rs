//! From a folder of Sail and a binding to a [`Model`].

use crate::binding::{Binding, VersionFrom};
use crate::externs::Extern;
use crate::hart::Layout;
use crate::model::{FileRole, Target};
use crate::{
    AccessKind, Environment, Hart, Model, ModelError, ModelRequest, NoHost, Value,
    configure::configure, layout::lay_out,
};
use std::path::Path;
use std::sync::Arc;
use strata_base::{Diagnostic, Source, stable_hash};
use strata_sail::ir::{FunctionId, GlobalId, Program};
use strata_sail::{Location, Sources, load_cached};

const BINDING_FILE: &str = "binding.toml";
/// A model of another version may have hundreds of problems, all with that one cause.
const PROBLEMS_OF_ANOTHER_VERSION: usize = 3;

impl Model {
    pub fn load(request: &ModelRequest) -> Result<Arc<Model>, ModelError> {
        let (folder, binding_folder) = locate(request.spec.as_deref())?;
        let binding_text = binding_folder.join(BINDING_FILE).read()?;
        let binding_hash = stable_hash(binding_text.text());
        let mut binding = Binding::read(binding_text)?;
        let (name, expected) = (binding.name.clone(), binding.version.clone());
        binding.version = stated_version(&binding, &folder).unwrap_or(binding.version);
        let version = binding.version.clone();
        let is_foreign = folder != binding_folder;
        let our_files = binding.adapter.iter().map(String::as_str).chain([BINDING_FILE]);
        let our_files: Vec<_> =
            our_files.map(|path| binding_folder.join(path).to_string()).collect();
        let is_ours = |problem: &Diagnostic| {
            problem.location().is_some_and(|(file, _)| our_files.iter().any(|own| own == file))
        };
        match Model::load_bound((binding, binding_hash), &folder, &binding_folder, request) {
            Err(ModelError::Problems(problems)) if version != expected => {
                let refusal = format!(
                    "{folder} is {name} {version}, which does not fit strata's binding for {name} {expected}"
                );
                let refusal = Diagnostic::unplaced(refusal)
                    .with_help(format!("check out the tag {expected}"));
                let first = problems.into_iter().take(PROBLEMS_OF_ANOTHER_VERSION);
                Err(ModelError::Problems([refusal].into_iter().chain(first).collect()))
            }
            Err(ModelError::Problems(mut problems))
                if is_foreign && problems.iter().all(is_ours) =>
            {
                let refusal = format!(
                    "{folder} says that it is {name} {version}, but differs at strata's cut points"
                );
                problems.insert(0, Diagnostic::unplaced(refusal));
                Err(ModelError::Problems(problems))
            }
            loaded => loaded,
        }
    }

    fn load_bound(
        (binding, binding_hash): (Binding, u64),
        folder: &Location,
        binding_folder: &Location,
        request: &ModelRequest,
    ) -> Result<Arc<Model>, ModelError> {
        let template =
            binding.config.template.as_ref().map(|path| folder.join(path).read()).transpose()?;
        let config = configure(&binding.config, template, request)?;
        let adapters = binding.adapter.iter().map(|path| binding_folder.join(path)).collect();
        let sources = Sources {
            entry: folder.join(&binding.sources),
            adapters,
            strict_sizes: !binding.lenient_sizes,
        };
        let program = load_cached(&sources, &config).map_err(ModelError::Problems)?;

        let mut model = Model::assemble_parts(binding, program, request.environment, &config);
        model.setting = stable_hash((binding_hash, config.to_string()));
        model.link().map_err(ModelError::Problems)?;
        model.initialise()?;
        lay_out(&mut model)?;
        model.validate()?;
        model.idle = model.reset(0)?;
        Ok(Arc::new(model))
    }

    fn assemble_parts(
        binding: Binding,
        program: Program,
        environment: Environment,
        config: &serde_json::Value,
    ) -> Model {
        let mut checksum = crc32fast::Hasher::new();
        program.sources.iter().for_each(|source| checksum.update(source.text().as_bytes()));
        checksum.update(config.to_string().as_bytes());
        let mut registers = 0;
        let position = |is_register: bool| {
            registers += u32::from(is_register);
            if is_register { registers - 1 } else { u32::MAX }
        };
        let positions =
            program.globals.iter().map(|global| global.is_register).map(position).collect();
        let layout = Arc::new(Layout { positions, ..Layout::default() });
        let values = vec![Value::Unit; registers as usize];
        let hart = Hart { layout: layout.clone(), values, edits: Default::default() };
        Model {
            environment,
            fingerprint: checksum.finalize(),
            setting: 0,
            extensions: crate::configure::supported_extensions(config),
            file_roles: program.sources.iter().map(|source| role(&binding, source)).collect(),
            constants: program.constants.iter().map(Value::from_constant).collect(),
            lets: vec![Value::Unit; program.globals.len()],
            targets: Vec::new(),
            filters: program
                .functions
                .iter()
                .map(|function| function.clauses.iter().map(|clause| clause.filter).collect())
                .collect(),
            functions: program
                .functions
                .iter()
                .map(|function| function.name.clone())
                .zip((0..).map(FunctionId))
                .collect(),
            access_tags: Vec::new(),
            step_function: FunctionId(0),
            layout,
            slots_by_home: Default::default(),
            holds_slots: Vec::new(),
            partly_dynamic: Vec::new(),
            too_wide: Vec::new(),
            initial: hart.clone(),
            idle: hart,
            leaves: Default::default(),
            summaries: Default::default(),
            lengths: (0..=u16::MAX).map(|_| 0.into()).collect(),
            length_bits: Default::default(),
            csrs: Default::default(),
            binding,
            program,
        }
    }

    /// Checks the binding's cut points, and works out where each call goes.
    fn link(&mut self) -> Result<(), Vec<Diagnostic>> {
        let problems = self.cut_point_problems();
        if !problems.is_empty() {
            return Err(problems);
        }
        let own = |id: FunctionId| match &self.program.functions[id.index()] {
            function if function.clauses.is_empty() => {
                Extern::named(&function.name).map_or(Target::Missing, Target::Extern)
            }
            _ => Target::Sail(id),
        };
        let mut targets: Vec<_> =
            (0..self.program.functions.len() as u32).map(|id| [own(FunctionId(id)); 5]).collect();
        let replace = &self.binding.replace;
        for name in &replace.ignore {
            targets[self.functions[name].index()][1..].fill(Target::Ignored);
        }
        let environment =
            if self.environment == Environment::User { &replace.user } else { &replace.bare };
        let layers = [
            (&replace.always, 1..5),
            (environment, 1..5),
            (&replace.summary, 2..4),
            (&replace.trace, 3..4),
            (&replace.fault, 4..5),
        ];
        for (table, reached) in layers {
            for (name, replacement) in table {
                targets[self.functions[name].index()][reached.clone()]
                    .fill(own(self.functions[replacement]));
            }
        }
        self.targets = targets;
        self.step_function = self.functions["strata_step"];
        self.access_tags = AccessKind::ALL
            .iter()
            .filter_map(|&(kind, name)| Some((self.tag(name)?, kind)))
            .collect();
        Ok(())
    }

    /// Gives every register and `let` its first value.
    fn initialise(&mut self) -> Result<(), ModelError> {
        let mut hart = self.initial.clone();
        let globals = || (0..self.program.globals.len() as u32).map(GlobalId);
        // An initialiser may read a later register. A zero that needs a `let` comes in the second pass.
        for id in globals() {
            let zero = self.program.globals[id.index()].zero;
            if let Some(Ok(zero)) =
                zero.map(|zero| self.run(&mut hart, &mut NoHost::default(), zero, &[]))
            {
                *hart.register_mut(id) = zero;
            }
        }
        for id in globals() {
            let global = &self.program.globals[id.index()];
            let Some(function) = global.initialiser.or(global.zero) else { continue };
            let value = self.run(&mut hart, &mut NoHost::default(), function, &[])?;
            *(if global.is_register {
                hart.register_mut(id)
            } else {
                &mut self.lets[id.index()]
            }) = value;
        }
        self.initial = hart;
        Ok(())
    }

    fn validate(&self) -> Result<(), ModelError> {
        let mut host = NoHost::default();
        if self.defines("strata_validate")
            && self.call_on(&mut self.initial.clone(), &mut host, "strata_validate", &[])?
                != Value::Bool(true)
        {
            return Err(Diagnostic::unplaced(format!(
                "the model refuses this configuration: {}",
                host.printed.trim_end()
            ))
            .into());
        }
        Ok(())
    }
}

/// The folders of the model and of its binding.
fn locate(spec: Option<&Path>) -> Result<(Location, Location), Diagnostic> {
    let embedded = |folder: &str| Location::Embedded(folder.into());
    let disk = |folder: &Path| Location::Disk(folder.into());
    let Some(folder) = spec else { return Ok((embedded("riscv"), embedded("riscv"))) };
    let has = |file: &str| folder.join(file).is_file();
    let refusal = |what: &str| Diagnostic::unplaced(format!("{} {what}", folder.display()));
    if has(BINDING_FILE) {
        Ok((disk(folder), disk(folder)))
    } else if has("model/riscv.sail_project") {
        Ok((disk(folder), embedded("sail-riscv")))
    } else if has("riscv.sail_project") && has("../model/riscv.sail_project") {
        Ok((disk(&folder.join("..")), embedded("sail-riscv")))
    } else if has("model/riscv_types.sail") {
        Err(refusal("is a version of sail-riscv before 0.8").with_help("check out the tag 0.13"))
    } else if folder.is_dir() {
        Err(refusal("holds no Sail model").with_help(
            "name a checkout of sail-riscv 0.13, with model/riscv.sail_project, or a folder with a binding.toml",
        ))
    } else {
        Err(refusal("is not a folder"))
    }
}

fn stated_version(binding: &Binding, folder: &Location) -> Option<String> {
    let VersionFrom { file, after } = binding.version_from.as_ref()?;
    let source = folder.join(file).read().ok()?;
    Some(source.text().split_once(after)?.1.lines().next()?.split('"').nth(1)?.to_owned())
}

fn role(binding: &Binding, source: &Source) -> FileRole {
    let is_embedded = |path: &str| {
        source.name().ends_with(path) && strata_specs::file(path) == Some(source.text())
    };
    let is_among =
        |paths: &[String]| paths.iter().any(|path| Path::new(source.name()).ends_with(path));
    if strata_specs::paths().filter(|path| path.starts_with("lib/")).any(is_embedded) {
        FileRole::Library
    } else if is_among(&binding.adapter) {
        FileRole::Adapter
    } else if is_among(&binding.plumbing) {
        FileRole::Helpers
    } else {
        FileRole::Model
    }
}
