//! Reads Tinyrossa's listing: one node a line, with children indented under their parent.

use super::builder::{Builder, Exit, Mention};
use super::{Context, Lines, MAX_DEPTH, Signature, Span, float_bits, opcode, too_deep};
use crate::ir::{Function, NodeId, Operand};
use crate::opcode::{Opcode, Operation};
use crate::types::Type;
use rustc_hash::FxHashMap;
use strata_base::{Diagnostic, Source};

pub(super) fn starts_with_label(line: &str) -> bool {
    let word = line.split_whitespace().next().unwrap_or_default();
    let digits =
        word.strip_prefix(['N', 'n']).map(|rest| rest.strip_suffix(['N', 'n']).unwrap_or(rest));
    digits.is_some_and(|digits| {
        !digits.is_empty() && digits.bytes().all(|digit| digit.is_ascii_digit())
    })
}

/// Each text is a slice of the source, which gives its place.
#[derive(Clone, Copy)]
struct Line<'a> {
    label: &'a str,
    indent: usize,
    commoned: bool,
    opcode: &'a str,
    operand: &'a str,
    note: &'a str,
}

/// A node whose children are still being read.
struct Open<'a> {
    line: Line<'a>,
    opcode: &'static Opcode,
    operand: Operand,
    children: Vec<NodeId>,
}

struct Reader<'a> {
    source: &'a Source,
    builder: Builder<'a>,
    open: Vec<Open<'a>>,
    labels: FxHashMap<String, (NodeId, &'static Opcode, &'a str)>,
    /// The `bbstart` of the block that has not ended yet.
    block: Option<Line<'a>>,
    previous: Option<Line<'a>>,
}

fn span_of(source: &Source, part: &str) -> Span {
    let start = part.as_ptr().addr() - source.text().as_ptr().addr();
    start..start + part.len()
}

pub(super) fn parse(source: &Source, context: &Context) -> Result<Function, Diagnostic> {
    let stated = match (context.stated)(context.default_name, 0) {
        Some(stated) => Some(stated),
        None => signature_comment(source)?,
    };
    let name =
        stated.as_ref().and_then(|stated| stated.name.as_deref()).unwrap_or(context.default_name);
    let lines = Lines::new(source);
    let mut builder = Builder::new(source, &lines, name);
    builder.function.result = stated.as_ref().and_then(|stated| stated.result).flatten();
    for (name, ty) in stated.iter().flat_map(|stated| &stated.parameters) {
        let symbol = builder.add_symbol(name, *ty);
        builder.symbols.insert(name.clone(), symbol);
        builder.function.parameters.push(symbol);
    }
    for text in comments(source, "static") {
        declare_statics(&mut builder, &Signature::parse(source, span_of(source, text))?)?;
    }
    let mut reader = Reader {
        source,
        builder,
        open: Vec::new(),
        labels: FxHashMap::default(),
        block: None,
        previous: None,
    };
    for text in source
        .text()
        .lines()
        .map(str::trim)
        .filter(|text| !text.is_empty() && !text.starts_with(';'))
    {
        let line = reader.split(text)?;
        reader.read(line)?;
        reader.previous = Some(line);
    }
    if let Some(start) = reader.block {
        return Err(
            reader.error(start.opcode, "this block has no `bbend`: the listing is cut short")
        );
    }
    let mut builder = reader.builder;
    resolve_function_addresses(&mut builder, context);
    builder.connect()?;
    builder.sign(stated.as_ref())?;
    builder.finish()
}

/// What follows the colon in each comment such as `; signature: ...`.
fn comments<'a>(source: &'a Source, key: &str) -> impl Iterator<Item = &'a str> {
    let pairs =
        source.text().lines().filter_map(|line| line.trim().strip_prefix(';')?.split_once(':'));
    pairs.filter(move |(own, _)| own.trim().eq_ignore_ascii_case(key)).map(|(_, text)| text.trim())
}

fn signature_comment(source: &Source) -> Result<Option<Signature>, Diagnostic> {
    comments(source, "signature")
        .next()
        .map(|text| Signature::parse(source, span_of(source, text)))
        .transpose()
}

/// Statics are written as a signature's parameters are.
fn declare_statics(builder: &mut Builder, list: &Signature) -> Result<(), Diagnostic> {
    for (name, ty) in &list.parameters {
        let ty = ty.ok_or_else(|| {
            list.error(format!("the static `{name}` needs a type, as in `Int32 {name}`"))
        })?;
        if builder.symbols.contains_key(name)
            || builder.function.statics.iter().any(|(own, _)| own == name)
        {
            return Err(list.error(format!("`{name}` is already a parameter or a static")));
        }
        builder.function.statics.push((name.clone(), ty));
    }
    Ok(())
}

/// A name that only `loadaddr` uses is a function if there is one of that name.
fn resolve_function_addresses(builder: &mut Builder, context: &Context) {
    let function = &mut builder.function;
    for node in &mut function.nodes {
        let Operand::Symbol(id) = node.operand else { continue };
        let symbol = &mut function.symbols[id.index()];
        if builder.untyped[id.index()]
            && (symbol.name == function.name || (context.is_function)(&symbol.name))
        {
            node.operand = Operand::Callee(symbol.name.clone());
        }
    }
}

impl<'a> Reader<'a> {
    fn span(&self, part: &str) -> Span {
        span_of(self.source, part)
    }

    fn error(&self, part: &str, message: impl Into<String>) -> Diagnostic {
        self.source.error(self.span(part), message)
    }

    fn split(&self, text: &'a str) -> Result<Line<'a>, Diagnostic> {
        let word =
            |text: &'a str| text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()));
        let (label, rest) = word(text);
        if !starts_with_label(label) {
            let help = "a TRIL file is a listing, whose lines look like `N004    lload x`, or starts with `(method`";
            return Err(self
                .error(label, "expected a node's label, such as `N004`")
                .with_help(help));
        }
        let (gap, rest) = rest.split_at(rest.len() - rest.trim_start().len());
        // Only the order of indents matters. These widths keep it for tab stops of 2, 4 and 8.
        let indent = gap.chars().fold(0, |width, blank| match blank {
            '\t' if width < 4 => 4,
            '\t' => width + 8,
            _ => width + 1,
        });
        let (rest, note) =
            rest.split_at(rest.find("<!--").or_else(|| rest.find(';')).unwrap_or(rest.len()));
        let after_arrow = rest.strip_prefix("==>");
        let (opcode, operand) = word(after_arrow.unwrap_or(rest).trim_start());
        if opcode.is_empty() {
            return Err(self.error(label, "expected an opcode after the label"));
        }
        Ok(Line {
            label,
            indent,
            commoned: after_arrow.is_some(),
            opcode,
            operand: operand.trim(),
            note,
        })
    }

    fn read(&mut self, line: Line<'a>) -> Result<(), Diagnostic> {
        if line.opcode.eq_ignore_ascii_case("bbstart") {
            return self.begin_block(line);
        }
        let Some(start) = self.block else {
            return Err(
                self.error(line.opcode, "expected `bbstart`: this line is outside every block")
            );
        };
        if line.opcode.eq_ignore_ascii_case("bbend") {
            self.close(0)?;
            return self.end_block(start, line);
        }
        if self.previous.is_some_and(|previous| previous.commoned && previous.indent < line.indent)
        {
            return Err(self.error(line.opcode, "a commoned node has no children of its own"));
        }
        self.close(line.indent)?;
        let opcode = opcode(self.source, self.span(line.opcode))?;
        if line.commoned {
            let node = self.commoned(line, opcode)?;
            return self.attach(node, line, line);
        }
        if self.open.len() == MAX_DEPTH {
            return Err(too_deep(self.source, self.span(line.opcode)));
        }
        let operand = self.operand(line, opcode)?;
        self.open.push(Open { line, opcode, operand, children: Vec::new() });
        Ok(())
    }

    fn begin_block(&mut self, line: Line<'a>) -> Result<(), Diagnostic> {
        if self.block.replace(line).is_some() {
            return Err(self.error(line.opcode, "expected `bbend` before another block starts"));
        }
        let name = block_name(line.operand);
        if name.is_empty() || name.contains(char::is_whitespace) {
            return Err(
                self.error(line.opcode, "`bbstart` needs one name, as in `bbstart <entry>`")
            );
        }
        self.builder.begin_block(Some(name), self.span(name))
    }

    fn end_block(&mut self, start: Line, line: Line) -> Result<(), Diagnostic> {
        let (name, ended) = (block_name(start.operand), block_name(line.operand));
        if !ended.is_empty() && ended != name {
            return Err(self.error(
                line.operand,
                format!("this ends `{ended}`, but the open block is `{name}`"),
            ));
        }
        self.block = None;
        let Some(note) = line.note.strip_prefix("<!--") else { return Ok(()) };
        let words: Vec<_> = note.split("-->").next().unwrap_or(note).split_whitespace().collect();
        match words.split_last() {
            Some((target, phrase)) if phrase.join(" ").eq_ignore_ascii_case("pass through to") => {
                let mention = Mention { name: (*target).to_owned(), span: self.span(target) };
                self.builder.set_exit(Exit::PassThrough(mention));
                Ok(())
            }
            _ => Err(self
                .error(line.note, "expected `<!-- pass through to BLOCK -->`")
                .with_help("this note is control flow; a comment starts with `;`")),
        }
    }

    /// Ends the open nodes that cannot be the parent of a line with this indent.
    fn close(&mut self, indent: usize) -> Result<(), Diagnostic> {
        while let Some(Open { line, opcode, operand, children }) =
            self.open.pop_if(|open| open.line.indent >= indent)
        {
            let node = self.builder.node(
                Some(line.label),
                opcode,
                operand,
                children,
                self.span(line.opcode),
            )?;
            if self
                .labels
                .insert(line.label.to_ascii_uppercase(), (node, opcode, line.operand))
                .is_some()
            {
                let error =
                    self.error(line.label, format!("there is already a node `{}`", line.label));
                return Err(
                    error.with_help("write `==>` before the opcode to use that node's value again")
                );
            }
            self.attach(node, line, self.previous.unwrap_or(line))?;
        }
        Ok(())
    }

    fn attach(&mut self, node: NodeId, first: Line, last: Line) -> Result<(), Diagnostic> {
        match self.open.last_mut() {
            Some(parent) => parent.children.push(node),
            None => self
                .builder
                .tree(node, self.span(first.opcode).start..self.span(last.opcode).end)?,
        }
        Ok(())
    }

    fn commoned(&mut self, line: Line, opcode: &Opcode) -> Result<NodeId, Diagnostic> {
        let Some(&(node, first, operand)) = self.labels.get(&line.label.to_ascii_uppercase())
        else {
            return Err(
                self.error(line.label, format!("`{}` is used before its definition", line.label))
            );
        };
        if first != opcode || !(line.operand.is_empty() || line.operand == operand) {
            let first = format!("{} {operand}", first.name);
            return Err(self.error(
                line.opcode,
                format!("`{}` was first given as `{}`", line.label, first.trim()),
            ));
        }
        self.builder.common(node, self.span(line.label));
        Ok(node)
    }

    fn operand(&mut self, line: Line, opcode: &Opcode) -> Result<Operand, Diagnostic> {
        use Operation::*;
        let (text, name) = (line.operand, &opcode.name);
        let wanted = match opcode.operation {
            Constant if text.is_empty() => {
                return Err(self.error(line.opcode, format!("`{name}` needs a value")));
            }
            Constant => return constant(text, opcode.ty, |why| self.error(text, why)),
            Load | Store | LoadAddress => "a symbol",
            If(_) | Goto | OverflowCheck => "a block",
            Call { .. }
                if let Some(method) = opcode.runtime_method().filter(|_| text.is_empty()) =>
            {
                return Ok(Operand::Callee(method));
            }
            Call { indirect: false, .. } if opcode.runtime_method().is_none() => "a function",
            Call { indirect: true, .. } => return Ok(Operand::None),
            Lookup => {
                return Err(
                    self.error(line.opcode, "a listing cannot express `lookup`: use S-expressions")
                );
            }
            _ if text.is_empty() => return Ok(Operand::None),
            _ => {
                return Err(self.error(
                    text,
                    format!("`{name}` takes no operand; children go on lines of their own"),
                ));
            }
        };
        if text.is_empty() || text.contains(char::is_whitespace) {
            return Err(self.error(
                line.opcode,
                format!("`{name}` needs the name of {wanted}, and nothing more"),
            ));
        }
        Ok(match opcode.operation {
            Load | Store | LoadAddress
                if self.builder.function.statics.iter().any(|(own, _)| own == text) =>
            {
                Operand::Callee(text.to_owned())
            }
            Load | Store | LoadAddress => Operand::Symbol(self.builder.symbol(text)),
            Call { .. } => Operand::Callee(text.to_owned()),
            _ => Operand::Target(self.builder.target(block_name(text), self.span(text))),
        })
    }
}

fn block_name(operand: &str) -> &str {
    operand.trim_start_matches(['<', '/']).trim_end_matches('>').trim()
}

fn constant(
    text: &str,
    ty: Type,
    error: impl Fn(String) -> Diagnostic,
) -> Result<Operand, Diagnostic> {
    if let Some(name) = text.strip_prefix('?') {
        let valid = !name.is_empty()
            && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
        return if valid {
            Ok(Operand::Hole(name.to_owned()))
        } else {
            Err(error("a hole looks like `?h1`".to_owned()))
        };
    }
    let lower = text.to_ascii_lowercase();
    if ty.is_float() {
        let value =
            smalltalk_float(&lower).ok_or_else(|| error(format!("`{text}` is not a {ty}")))?;
        return Ok(Operand::Constant(float_bits(ty, value)));
    }
    let (sign, digits) = lower.strip_prefix('-').map_or((1, lower.as_str()), |digits| (-1, digits));
    let (radix, digits) = digits
        .strip_prefix("0x")
        .or(digits.strip_prefix("16r"))
        .map_or((10, digits), |hex| (16, hex));
    if digits.is_empty() || !digits.chars().all(|digit| digit.is_digit(radix)) {
        return Err(error(format!("`{text}` is not an integer")));
    }
    match i128::from_str_radix(digits, radix).map(|magnitude| sign * magnitude) {
        Ok(value) if (-1 << (ty.bits() - 1)..1 << ty.bits()).contains(&value) => {
            Ok(Operand::Constant(ty.truncate(value as u64)))
        }
        _ => Err(error(format!("{text} does not fit in {ty}"))),
    }
}

fn smalltalk_float(text: &str) -> Option<f64> {
    match text.split_whitespace().collect::<Vec<_>>()[..] {
        ["float", "infinity"] => Some(f64::INFINITY),
        ["float", "negativeinfinity"] | ["float", "infinity", "negated"] => Some(f64::NEG_INFINITY),
        ["float", "nan"] => Some(f64::NAN),
        [number] => number.replace('d', "e").parse().ok(),
        _ => None,
    }
}
