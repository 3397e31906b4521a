//! A TRIL file together with the functions that it calls.

use crate::front::{self, Context, Signature};
use crate::holes::{self, Hole};
use crate::ir::{Function, FunctionId, NodeId, Operand};
use crate::opcode::{Operation, RUNTIME_PREFIX};
use crate::types::Type;
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Index;
use std::path::{Path, PathBuf};
use strata_base::{Diagnostic, Source};

#[derive(Clone, Debug, Default)]
pub struct LoadOptions {
    /// The function to start in, if not the file's first.
    pub function: Option<String>,
    /// Such as `Int64 f(Int64 b, Int64 a)`. One without a name is for the file's first function.
    pub signatures: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Unit {
    functions: Vec<Function>,
    by_name: FxHashMap<String, FunctionId>,
    entry: FunctionId,
    /// How many functions are in the file itself. They come first.
    own: usize,
    sources: Vec<Source>,
    holes: Vec<Hole>,
    statics: BTreeMap<String, Type>,
}

impl Index<FunctionId> for Unit {
    type Output = Function;

    fn index(&self, id: FunctionId) -> &Function {
        &self.functions[id.index()]
    }
}

/// Where the files of callees come from.
enum Folder<'a> {
    Disk,
    Texts(&'a [(String, String)]),
}

impl Folder<'_> {
    fn has(&self, path: &Path) -> bool {
        match self {
            Self::Disk => path.is_file(),
            Self::Texts(texts) => texts.iter().any(|(name, _)| Path::new(name) == path),
        }
    }

    fn read(&self, path: &Path) -> Result<Source, Diagnostic> {
        let Self::Texts(texts) = self else { return Source::read(path) };
        let found = texts.iter().find(|(name, _)| Path::new(name) == path);
        let (name, text) = found.ok_or_else(|| {
            Diagnostic::unplaced(format!("there is no text for {}", path.display()))
        })?;
        Ok(Source::new(name, text))
    }
}

struct Loader<'a> {
    folder: Folder<'a>,
    main: PathBuf,
    /// Those that no function has claimed yet.
    signatures: RefCell<Vec<Signature>>,
}

impl Loader<'_> {
    /// A name cannot lead out of the folder.
    fn file_of(&self, function: &str) -> Option<PathBuf> {
        let path = self.main.with_file_name(format!("{function}.tril"));
        (!function.contains(['/', '\\']) && self.folder.has(&path)).then_some(path)
    }

    fn parse(&self, source: &Source, is_main: bool) -> Result<Vec<Function>, Diagnostic> {
        let is_listing = front::is_listing(source);
        let stated = |name: &str, position: usize| {
            let mut signatures = self.signatures.borrow_mut();

            let for_main = |signature: &Signature| {
                let renames = |other: &str| is_listing && self.file_of(other).is_none();
                is_main && position == 0 && signature.name.as_deref().is_none_or(renames)
            };
            let named =
                signatures.iter().position(|signature| signature.name.as_deref() == Some(name));
            named
                .or_else(|| signatures.iter().position(for_main))
                .map(|index| signatures.remove(index))
        };
        let stem = Path::new(source.name()).file_stem().unwrap_or_default().to_string_lossy();
        front::parse(
            source,
            &Context {
                default_name: &stem,
                stated: &stated,
                is_function: &|name| self.file_of(name).is_some(),
            },
        )
    }
}

impl Unit {
    /// A callee that the file does not define is looked for in `NAME.tril` beside it. One that is not
    /// there either is left for a linker.
    pub fn load(path: &Path, options: &LoadOptions) -> Result<Unit, Diagnostic> {
        Self::read(Source::read(path)?, Folder::Disk, options)
    }

    /// Like [`Unit::load`], for a file that has been read already.
    pub fn from_source(source: Source, options: &LoadOptions) -> Result<Unit, Diagnostic> {
        Self::read(source, Folder::Disk, options)
    }

    /// Like [`Unit::load`], with (path, text) pairs in place of the disk. The first is the file itself.
    pub fn from_texts(
        texts: &[(String, String)],
        options: &LoadOptions,
    ) -> Result<Unit, Diagnostic> {
        let (name, text) =
            texts.first().ok_or_else(|| Diagnostic::unplaced("there is no TRIL text to load"))?;
        Self::read(Source::new(name, text), Folder::Texts(texts), options)
    }

    fn read(source: Source, folder: Folder, options: &LoadOptions) -> Result<Unit, Diagnostic> {
        let signatures = options.signatures.iter().map(|text| {
            let source = Source::new("--signature", text);
            Signature::parse(&source, 0..source.text().len())
        });
        let loader = Loader {
            folder,
            main: source.name().into(),
            signatures: RefCell::new(signatures.collect::<Result<_, _>>()?),
        };
        let mut unit = Unit {
            functions: Vec::new(),
            by_name: FxHashMap::default(),
            entry: FunctionId(0),
            own: 0,
            sources: Vec::new(),
            holes: Vec::new(),
            statics: BTreeMap::new(),
        };
        unit.add(loader.parse(&source, true)?, source);
        unit.own = unit.functions.len();
        let mut next = 0;
        while let Some(caller) = unit.functions.get(next) {
            let callees: Vec<_> = callees(caller).map(|(_, name)| name.to_owned()).collect();
            for callee in callees {
                if unit.named(&callee).is_none() && callee.starts_with(RUNTIME_PREFIX) {
                    let source = Source::new("runtime.tril", include_str!("runtime.tril"));
                    let methods = loader.parse(&source, false)?.into_iter();
                    unit.add(methods.filter(|method| method.name == callee).collect(), source);
                } else if unit.named(&callee).is_none()
                    && let Some(path) = loader.file_of(&callee)
                    && !unit.sources.iter().any(|source| Path::new(source.name()) == path)
                {
                    let source = loader.folder.read(&path)?;
                    unit.add(loader.parse(&source, false)?, source);
                }
            }
            next += 1;
        }
        if let Some(unused) = loader.signatures.borrow().first() {
            return Err(
                unused.error("this signature is for none of the functions that were loaded")
            );
        }
        unit.gather_statics()?;
        unit.check_calls()?;
        unit.holes = holes::find(&unit.functions)?;
        if let Some(name) = &options.function {
            unit.entry = unit.named(name).ok_or_else(|| unit.no_such_function(name))?;
        }
        Ok(unit)
    }

    fn add(&mut self, functions: Vec<Function>, source: Source) {
        if !self
            .sources
            .iter()
            .any(|own| own.text() == source.text() && own.name() == source.name())
        {
            self.sources.push(source);
        }
        for function in functions {
            if !self.by_name.contains_key(&function.name) {
                self.by_name.insert(function.name.clone(), FunctionId(self.functions.len() as u32));
                self.functions.push(function);
            }
        }
    }

    fn no_such_function(&self, name: &str) -> Diagnostic {
        let names: Vec<_> =
            self.functions.iter().take(10).map(|function| function.name.as_str()).collect();
        Diagnostic::unplaced(format!("{} has no function `{name}`", self.sources[0].name()))
            .with_help(format!("it has {}", names.join(", ")))
    }

    /// One name is one static, in every function that declares it.
    fn gather_statics(&mut self) -> Result<(), Diagnostic> {
        let called: BTreeSet<_> =
            self.functions.iter().flat_map(callees).map(|(_, name)| name).collect();
        for function in &self.functions {
            for (name, ty) in &function.statics {
                let other = *self.statics.entry(name.clone()).or_insert(*ty);
                let why = match self.by_name.contains_key(name) || called.contains(name.as_str()) {
                    true => "a function".to_owned(),
                    false if other != *ty => format!("{other} in another file"),
                    false => continue,
                };
                return Err(function
                    .source
                    .error(0..0, format!("the static `{name}` is also {why}")));
            }
        }
        Ok(())
    }

    pub fn statics(&self) -> &BTreeMap<String, Type> {
        &self.statics
    }

    fn check_calls(&self) -> Result<(), Diagnostic> {
        for caller in &self.functions {
            for (node, name) in callees(caller)
                .filter(|(node, _)| caller[*node].operation() != Operation::LoadAddress)
            {
                let Some(callee) = self.named(name).map(|id| &self[id]) else { continue };
                if !accepts(callee, caller, node) {
                    let given: Vec<_> = caller[node]
                        .children
                        .iter()
                        .map(|&child| caller.type_of(child).to_string())
                        .collect();
                    let message = format!(
                        "`{}` with ({}) does not fit `{}`",
                        caller[node].opcode.name,
                        given.join(", "),
                        callee.signature()
                    );
                    let error = caller.error(node, message);
                    return Err(if callee.inferred {
                        error.with_help(
                            "that signature was inferred: state another with --signature",
                        )
                    } else {
                        error
                    });
                }
            }
        }
        Ok(())
    }

    /// In order of first appearance.
    pub fn holes(&self) -> &[Hole] {
        &self.holes
    }

    pub(crate) fn hole(&self, name: &str) -> Option<&Hole> {
        self.holes.iter().find(|hole| hole.name == name)
    }

    /// The same unit with a value for each of [`Unit::holes`].
    pub(crate) fn filled(&self, values: &[u64]) -> Unit {
        let mut unit = Unit { holes: Vec::new(), ..self.clone() };
        for node in unit.functions.iter_mut().flat_map(|function| &mut function.nodes) {
            if let Operand::Hole(name) = &node.operand {
                node.operand =
                    Operand::Constant(holes::value(&self.holes, values, name, node.opcode.ty));
            }
        }
        unit
    }

    /// The same for the text of the file itself.
    pub(crate) fn text_with(&self, values: &[u64]) -> String {
        holes::fill_text(&self.functions[..self.own], &self.holes, values)
    }

    pub fn require_no_holes(&self) -> Result<(), Diagnostic> {
        self.functions.iter().try_for_each(|function| {
            let Some((node, name)) = holes::uses(function).next() else { return Ok(()) };
            let error =
                function.error(node, format!("`?{name}` is a hole, which has no value yet"));
            Err(error.with_help("`strata synth` finds one"))
        })
    }

    /// Only an object file can leave a callee to someone else.
    pub fn require_callees(&self) -> Result<(), Diagnostic> {
        for function in &self.functions {
            if let Some((node, name)) =
                callees(function).find(|(_, name)| self.named(name).is_none())
            {
                let help = format!(
                    "define it in {name}.tril beside this file, or link it with the object from `strata compile -o`"
                );
                return Err(function
                    .error(node, format!("there is no function `{name}`"))
                    .with_help(help));
            }
        }
        Ok(())
    }

    /// The functions that are named but not defined.
    pub fn outside_callees(&self) -> BTreeSet<&str> {
        let names = self.functions.iter().flat_map(callees).map(|(_, name)| name);
        names.filter(|name| self.named(name).is_none()).collect()
    }

    /// These functions, and all that they name or that those name in turn.
    pub(crate) fn called_from(&self, entries: &[FunctionId]) -> Vec<FunctionId> {
        let (mut found, mut pending) = (BTreeSet::new(), entries.to_vec());
        while let Some(id) = pending.pop() {
            if found.insert(id) {
                pending.extend(callees(&self[id]).filter_map(|(_, name)| self.named(name)));
            }
        }
        found.into_iter().collect()
    }

    /// The path of the file itself.
    pub fn name(&self) -> &str {
        self.sources[0].name()
    }

    pub fn sources(&self) -> &[Source] {
        &self.sources
    }

    pub fn texts(&self) -> Vec<(String, String)> {
        self.sources
            .iter()
            .map(|source| (source.name().to_owned(), source.text().to_owned()))
            .collect()
    }

    pub fn entry(&self) -> FunctionId {
        self.entry
    }

    pub fn functions(&self) -> &[Function] {
        &self.functions
    }

    pub fn function_ids(&self) -> impl Iterator<Item = FunctionId> + use<> {
        (0..self.functions.len() as u32).map(FunctionId)
    }

    pub fn named(&self, name: &str) -> Option<FunctionId> {
        self.by_name.get(name).copied()
    }

    /// Whether the function is in the file itself, and not in one beside it.
    pub fn is_own(&self, function: FunctionId) -> bool {
        function.index() < self.own
    }
}

fn callees(function: &Function) -> impl Iterator<Item = (NodeId, &str)> {
    (0..).zip(&function.nodes).filter_map(|(id, node)| match &node.operand {
        Operand::Callee(name)
            if node.operation() == Operation::LoadAddress
                && function.statics.iter().any(|own| own.0 == *name) =>
        {
            None
        }
        Operand::Callee(name) => Some((NodeId(id), name.as_str())),
        _ => None,
    })
}

/// Whether the call at `node` has the callee's types. A result may be dropped, or widened to Int32.
pub(crate) fn accepts(callee: &Function, caller: &Function, node: NodeId) -> bool {
    let call = &caller[node];
    let given = call.arguments().iter().map(|&child| caller.type_of(child));
    let result = call.ty.is_none()
        || call.ty == callee.result
        || call.ty == callee.result.map(Type::widened);
    result && given.eq(callee.parameter_types())
}
