//! What a language makes of a program: TRIL, and the way back from it to each stratum above.

use std::ops::Range;
use strata_base::{Diagnostic, Source};
use strata_program::{Enumeration, Layout, Member, Record, RecordKind, Type};
use strata_tril::{LoadOptions, Unit};

/// A program as TRIL. Its first function is the one to call.
#[derive(Clone, Debug)]
pub struct Lowered {
    pub tril: Source,
    /// These name the parameters of the functions.
    pub signatures: Vec<String>,
    /// The strata above TRIL, from the top.
    pub layers: Vec<Layer>,
}

/// One text that the TRIL came from.
#[derive(Clone, Debug)]
pub struct Layer {
    pub source: Source,
    /// One for each line of the TRIL.
    marks: Vec<Mark>,
    pub variables: Vec<Variable>,
    /// Names that a breakpoint can take, each with a line of the TRIL.
    pub labels: Vec<(String, u32)>,
}

/// Where a line of TRIL came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark {
    pub line: u32,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A step ends before this tree, and so may a breakpoint on the line.
    Statement,
    /// Only a breakpoint stops here.
    Breakable,
    Inner,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub ty: Type,
    pub home: Home,
    /// The lines of the TRIL on which it can be seen, if not all.
    pub scope: Option<Range<u32>>,
}

#[derive(Clone, Debug)]
pub enum Home {
    Symbol(String),
    /// At an offset in the buffer that is passed as this parameter of the first function.
    Buffer {
        parameter: usize,
        offset: u64,
    },
    /// At an offset from the address in a symbol.
    Behind {
        symbol: String,
        offset: u64,
    },
    Constant(u64),
}

/// A word that is shown by name where it has one.
pub(crate) fn enumeration(names: impl IntoIterator<Item = (String, u64)>) -> Type {
    let enumerators = names.into_iter().collect();
    Type::Enum(Enumeration { name: None, bits: 64, signed: false, enumerators }.into())
}

/// A record of words.
pub(crate) fn record(name: &str, fields: impl IntoIterator<Item = (String, Type)>) -> Type {
    let member = |((name, ty), index): ((String, Type), u64)| Member::field(&name, ty, 8 * index);
    let members: Vec<Member> = fields.into_iter().zip(0..).map(member).collect();
    let size = 8 * members.len() as u64;
    let layout = move || Some(Layout { size, members, ..Layout::default() });
    Type::Record(
        Record::new(RecordKind::Struct, Some(name.to_owned()), strata_program::Language::C, layout)
            .into(),
    )
}

impl Layer {
    pub fn mark(&self, tril_line: u32) -> Option<Mark> {
        self.marks.get((tril_line as usize).checked_sub(1)?).copied()
    }
}

impl Lowered {
    pub fn unit(&self) -> Result<Unit, Diagnostic> {
        let texts = [(self.tril.name().to_owned(), self.tril.text().to_owned())];
        Unit::from_texts(
            &texts,
            &LoadOptions { function: None, signatures: self.signatures.clone() },
        )
    }
}

/// Writes TRIL's S-expressions, a tree to a line, and marks each line for every layer.
pub(crate) struct Writer {
    text: String,
    signatures: Vec<String>,
    pub layers: Vec<Layer>,
    /// By layer: the mark of the next tree.
    next: Vec<Mark>,
    /// How many of a method and a block are open.
    depth: usize,
}

impl Writer {
    pub fn new(sources: &[&Source]) -> Self {
        let layer = |source: &&Source| Layer {
            source: (*source).clone(),
            marks: Vec::new(),
            variables: Vec::new(),
            labels: Vec::new(),
        };
        Self {
            text: String::new(),
            signatures: Vec::new(),
            layers: sources.iter().map(layer).collect(),
            next: vec![Mark { line: 1, role: Role::Inner }; sources.len()],
            depth: 0,
        }
    }

    /// The number of the next line of TRIL.
    pub fn here(&self) -> u32 {
        self.layers[0].marks.len() as u32 + 1
    }

    /// Says where the trees from here on come from. Only the first of them has the role.
    pub fn mark(&mut self, layer: usize, line: u32, role: Role) {
        self.next[layer] = Mark { line, role };
    }

    pub fn label(&mut self, layer: usize, name: String) {
        let line = self.here();
        self.layers[layer].labels.push((name, line));
    }

    fn line(&mut self, depth: usize, text: &str) {
        if !self.text.is_empty() {
            self.text += &")".repeat(self.depth - depth);
            self.text.push('\n');
        }
        self.text += &format!("{}{text}", "  ".repeat(depth));
        for (layer, mark) in self.layers.iter_mut().zip(&self.next) {
            layer.marks.push(*mark);
        }
    }

    /// Each parameter is a type and a name.
    pub fn method(&mut self, name: &str, result: &str, parameters: &[(&str, &str)]) {
        let (types, names): (Vec<_>, Vec<_>) = parameters.iter().copied().unzip();
        self.signatures.push(format!("{name}({})", names.join(", ")));
        self.line(0, &format!("(method name={name} return={result} args=[{}]", types.join(", ")));
        self.depth = 1;
    }

    pub fn block(&mut self, name: &str) {
        self.line(1, &format!("(block name={name}"));
        self.depth = 2;
    }

    pub fn tree(&mut self, text: impl AsRef<str>) {
        self.line(2, text.as_ref());
        self.next.iter_mut().for_each(|mark| mark.role = Role::Inner);
    }

    pub fn finish(self) -> Lowered {
        let text = format!("{}{}\n", self.text, ")".repeat(self.depth));
        let tril = Source::new(format!("{}.tril", self.layers[0].source.name()), &text);
        Lowered { tril, signatures: self.signatures, layers: self.layers }
    }
}
