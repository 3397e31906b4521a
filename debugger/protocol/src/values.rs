//! Values, variables and frames, as text and as JSON.

use crate::Report;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use std::fmt;
use std::sync::Arc;
use strata_property::{Child, Shape, Tree};

/// A value that is ready to be shown.
#[derive(Clone, Debug, PartialEq)]
pub enum Shown {
    /// One that has a type of the program's.
    Tree(Box<Tree>),
    /// One that has none, such as a Sail variable or an instruction.
    Words(String),
}

/// A name and its value.
#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    /// The name or expression.
    pub name: String,
    /// Its value, or why it has none.
    pub value: Shown,
}

/// One frame of a call stack.
#[derive(Clone, Debug, Default, Serialize)]
pub struct FrameRow {
    /// The function, or [`Self::NAMELESS`].
    pub function: String,
    /// Its parameters, without their children.
    pub arguments: Vec<Variable>,
    /// Its locals, if they were asked for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub locals: Vec<Variable>,
    /// Where it is or will resume; none in Sail.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "in_hex")]
    pub pc: Option<u64>,
    /// `file:line`, where it is known.
    #[serde(skip)]
    pub place: Option<String>,
    /// The whole path of that file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<Arc<str>>,
    /// That line, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// Whether it was inlined into the next frame.
    pub inlined: bool,
    /// Whether `frame`, `up` or `down` chose it.
    #[serde(skip)]
    pub selected: bool,
}

/// The reply to `print`.
#[derive(Clone, Debug)]
pub struct Printed(pub Variable);

/// The reply to `info locals` and the like.
#[derive(Clone, Debug)]
pub struct Variables {
    pub variables: Vec<Variable>,
    /// What to say if there are none.
    pub none: &'static str,
}

/// The reply to `backtrace`.
#[derive(Clone, Debug)]
pub struct Backtrace {
    /// Innermost first.
    pub frames: Vec<FrameRow>,
    /// Whether more follow.
    pub is_cut: bool,
}

impl Shown {
    pub fn tree(&self) -> Option<&Tree> {
        if let Self::Tree(tree) = self { Some(tree) } else { None }
    }
}

impl From<Tree> for Shown {
    fn from(tree: Tree) -> Self {
        Self::Tree(Box::new(tree))
    }
}

impl From<String> for Shown {
    fn from(words: String) -> Self {
        Self::Words(words)
    }
}

impl Variable {
    pub fn new(name: impl Into<String>, value: impl Into<Shown>) -> Self {
        Self { name: name.into(), value: value.into() }
    }
}

impl From<Child> for Variable {
    fn from(child: Child) -> Self {
        Self::new(child.label.to_string(), child.tree)
    }
}

impl FrameRow {
    /// What stands for a function with no name.
    pub const NAMELESS: &str = "??";

    /// Such as `factorial (n=3)`. As in GDB, an argument that has parts is left out.
    pub fn call(&self) -> String {
        let argument = |Variable { name, value }: &Variable| match value.tree().map(|it| &it.shape)
        {
            Some(Shape::Group { length: 1.., .. }) => format!("{name}=..."),
            _ => format!("{name}={value}"),
        };
        match self.arguments.iter().map(argument).collect::<Vec<_>>().join(", ") {
            arguments if arguments.is_empty() => self.function.clone(),
            arguments => format!("{} ({arguments})", self.function),
        }
    }

    /// Its line of a backtrace.
    pub fn numbered(&self, level: usize) -> String {
        let pc = self.pc.map(|pc| format!("{pc:#x} in ")).unwrap_or_default();
        let place = self.place.as_ref().map(|place| format!(" at {place}")).unwrap_or_default();
        format!(
            "#{level:<2} {pc}{}{place}{}",
            self.call(),
            if self.inlined { " (inlined)" } else { "" }
        )
    }
}

impl Variables {
    fn report(&self) -> Report {
        match &self.variables[..] {
            [] => Report::titled(self.none),
            variables => Report::default().lines(variables.iter().map(Variable::to_string)),
        }
    }
}

impl Backtrace {
    fn report(&self) -> Report {
        let lines = self.frames.iter().enumerate().flat_map(|(level, frame)| {
            let locals = frame.locals.iter().map(|local| format!("      {local}"));
            std::iter::once(frame.numbered(level)).chain(locals)
        });
        let more = self.is_cut.then_some("more frames follow; `backtrace N` shows N of them");
        Report::default().lines(lines).lines(more)
    }
}

impl fmt::Display for Shown {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tree(tree) => tree.fmt(out),
            Self::Words(words) => out.write_str(words),
        }
    }
}

impl fmt::Display for Variable {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} = {}", self.name, self.value)
    }
}

impl fmt::Display for Printed {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} = {:#}", self.0.name, self.0.value)
    }
}

impl fmt::Display for Variables {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report().fmt(out)
    }
}

impl fmt::Display for Backtrace {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report().fmt(out)
    }
}

/// The keys of a value and of each of its children.
fn add_value<M: SerializeMap>(
    map: &mut M,
    value: &dyn fmt::Display,
    tree: Option<&Tree>,
) -> Result<(), M::Error> {
    map.serialize_entry("value", &format_args!("{value}"))?;
    let Some(tree) = tree else { return Ok(()) };
    tree.symbol().map_or(Ok(()), |symbol| map.serialize_entry("symbol", symbol))?;
    tree.as_of.map_or(Ok(()), |tick| map.serialize_entry("as_of", &tick))?;
    tree.length().map_or(Ok(()), |length| map.serialize_entry("length", &length))?;
    match tree.children() {
        [] => Ok(()),
        children => map.serialize_entry("children", &children.iter().map(Part).collect::<Vec<_>>()),
    }
}

struct Part<'a>(&'a Child);

impl Serialize for Part<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (Child { label, tree, repeats }, mut map) = (self.0, serializer.serialize_map(None)?);
        map.serialize_entry("name", &format_args!("{label}"))?;
        if *repeats > 1 {
            map.serialize_entry("repeats", repeats)?;
        }
        add_value(&mut map, tree, Some(tree))?;
        map.end()
    }
}

impl Variable {
    fn serialize_as<S: Serializer>(&self, key: &str, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry(key, &self.name)?;
        add_value(&mut map, &self.value, self.value.tree())?;
        map.end()
    }
}

impl Serialize for Variable {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.serialize_as("name", serializer)
    }
}

impl Serialize for Printed {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize_as("expression", serializer)
    }
}

impl Serialize for Variables {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Both<'a> {
            #[serde(flatten)]
            text: Report,
            variables: &'a [Variable],
        }
        Both { text: self.report(), variables: &self.variables }.serialize(serializer)
    }
}

impl Serialize for Backtrace {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Both<'a> {
            #[serde(flatten)]
            text: Report,
            frames: &'a [FrameRow],
        }
        Both { text: self.report(), frames: &self.frames }.serialize(serializer)
    }
}

fn in_hex<S: Serializer>(value: &Option<u64>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{:#x}", value.unwrap_or_default()))
}
