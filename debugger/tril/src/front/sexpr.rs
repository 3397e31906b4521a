//! Reads OMR's S-expressions, with three extensions: calls by name, `loadaddr` and holes.

use super::builder::{Builder, Exit, Mention};
use super::signature::TYPES;
use super::tokens::{Head, Tokens, Value};
use super::vectors::{Home, Item, Scalars, VectorOpcode};
use super::{Context, Lines, MAX_DEPTH, Signature, Span, flags, float_bits, opcode, too_deep};
use crate::ir::{BlockId, Function, NodeId, Operand};
use crate::opcode::{Opcode, Operation};
use crate::types::Type;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use strata_base::{Diagnostic, Source};

pub(super) fn parse(source: &Source, context: &Context) -> Result<Vec<Function>, Diagnostic> {
    let mut tokens = Tokens::new(source)?;
    let lines = Lines::new(source);
    let mut functions = Vec::new();
    let mut names = FxHashSet::default();
    while functions.is_empty() || !tokens.is_done() {
        let mut head = tokens.head()?;
        if !head.is("method") {
            return Err(head.error(format!("expected `method`, not `{}`", head.name.text)));
        }
        let name = head.take("name")?.map_or(context.default_name, |name| name.text);
        if !names.insert(name) {
            return Err(head.error(format!("there is already a method named `{name}`")));
        }
        let stated = (context.stated)(name, functions.len());
        let builder = Builder::new(source, &lines, name);
        let reader = Reader { source, tokens: &mut tokens, builder, ids: FxHashMap::default() };
        functions.push(reader.method(head, stated)?);
    }
    Ok(functions)
}

/// A node whose children are still being read.
struct Open<'a> {
    head: Head<'a>,
    kind: Kind,
    children: Vec<Item>,
    cases: Vec<Case>,
}

enum Kind {
    Scalar(&'static Opcode),
    Vector(VectorOpcode),
}

type Case = (Option<i32>, BlockId, Span);

/// A whole node with a scalar opcode.
struct Scalar<'a> {
    head: Head<'a>,
    opcode: &'static Opcode,
    children: Vec<NodeId>,
    cases: Vec<Case>,
}

struct Reader<'a, 'b> {
    source: &'a Source,
    tokens: &'b mut Tokens<'a>,
    builder: Builder<'b>,
    ids: FxHashMap<&'a str, Item>,
}

impl<'a> Reader<'a, '_> {
    fn error(&self, value: &Value, message: impl Into<String>) -> Diagnostic {
        self.source.error(value.span.clone(), message)
    }

    fn ty(&self, value: &Value) -> Result<Option<Type>, Diagnostic> {
        Type::named(value.text).ok_or_else(|| {
            self.error(value, format!("unsupported type `{}`", value.text)).with_help(TYPES)
        })
    }

    fn argument_types(&self, head: &mut Head) -> Result<Option<Vec<Type>>, Diagnostic> {
        let ty = |value| {
            self.ty(value)?.ok_or_else(|| self.error(value, "an argument cannot be NoType"))
        };
        let Some(list) = head.list("args") else { return Ok(None) };
        list.values.iter().map(ty).collect::<Result<_, _>>().map(Some)
    }

    fn method(
        mut self,
        mut head: Head<'a>,
        stated: Option<Signature>,
    ) -> Result<Function, Diagnostic> {
        self.builder.function.result = self.ty(&head.require("return")?)?;
        for (index, ty) in self.argument_types(&mut head)?.into_iter().flatten().enumerate() {
            let parameter = self.builder.add_symbol(&format!("a{index}"), Some(ty));
            self.builder.function.parameters.push(parameter);
        }
        head.finish()?;
        if let Some(stated) = stated {
            name_parameters(&mut self.builder.function, &stated)?;
        }
        while let Some(block) = self.tokens.child(&head.name.span)? {
            self.block(block)?;
        }
        if self.builder.function.blocks.is_empty() {
            return Err(head.error("this method has no block"));
        }
        self.builder.connect()?;
        self.builder.finish()
    }

    fn block(&mut self, mut head: Head<'a>) -> Result<(), Diagnostic> {
        if !head.is("block") {
            return Err(head.error(format!(
                "expected `block`, not `{}`: every tree is in a block",
                head.name.text
            )));
        }
        self.builder
            .begin_block(head.take("name")?.map(|name| name.text), head.name.span.clone())?;
        if let Some(Value { text, span }) = head.take("fallthrough")? {
            self.builder.set_exit(Exit::Claimed(Mention { name: text.to_owned(), span }));
        }
        head.finish()?;
        while let Some(root) = self.tokens.child(&head.name.span)? {
            let start = root.name.span.start;
            let roots = match self.tree(root)? {
                Item::Scalar(root) => vec![root],
                Item::Lanes(lanes) => lanes,
            };
            let span = start..self.tokens.consumed();
            // Each tree evaluates the nodes up to its root, so the latest lane comes first.
            roots
                .into_iter()
                .sorted()
                .rev()
                .try_for_each(|it| self.builder.tree(it, span.clone()))?;
        }
        Ok(())
    }

    fn tree(&mut self, root: Head<'a>) -> Result<Item, Diagnostic> {
        let mut open: Vec<Open> = Vec::new();
        let mut next = Some(root);
        loop {
            let finished = match next {
                Some(head) if head.is("@id") || head.is("@common") => Some(self.commoned(head)?),
                Some(head) if head.is("case") => self.case(head, open.last_mut()).map(|()| None)?,
                Some(head) if open.len() == MAX_DEPTH => {
                    return Err(too_deep(self.source, head.name.span));
                }
                Some(head) if head.is("block") || head.is("method") => {
                    return Err(
                        head.error(format!("a `)` is missing before this `{}`", head.name.text))
                    );
                }
                Some(head) => {
                    let is_scalar = Opcode::named(head.name.text).is_some();
                    let kind = match (!is_scalar).then(|| VectorOpcode::named(head.name.text)) {
                        Some(Some(opcode)) => Kind::Vector(opcode),
                        _ => Kind::Scalar(opcode(self.source, head.name.span.clone())?),
                    };
                    open.push(Open { head, kind, children: Vec::new(), cases: Vec::new() });
                    None
                }
                None => open.pop().map(|node| self.node(node)).transpose()?,
            };
            let Some(parent) = open.last_mut() else {
                return Ok(finished.expect("only a finished root leaves nothing open"));
            };
            parent.children.extend(finished);
            next = self.tokens.child(&parent.head.name.span)?;
        }
    }

    fn leaf(&mut self, head: &Head) -> Result<(), Diagnostic> {
        head.finish()?;
        match self.tokens.child(&head.name.span)? {
            Some(child) => Err(child.error(format!("`{}` has no children", head.name.text))),
            None => Ok(()),
        }
    }

    fn commoned(&mut self, mut head: Head<'a>) -> Result<Item, Diagnostic> {
        let id = head.positional().map_or_else(|| head.require("id"), Ok)?;
        self.leaf(&head)?;
        let item = self.ids.get(id.text).cloned().ok_or_else(|| {
            self.error(&id, format!("`{}` is used before its definition", id.text))
        })?;
        match item {
            Item::Scalar(node) => self.builder.common(node, id.span),
            Item::Lanes(ref lanes) => self.builder.common(lanes[0], id.span),
        }
        Ok(item)
    }

    fn case(&mut self, mut head: Head<'a>, parent: Option<&mut Open>) -> Result<(), Diagnostic> {
        let parent = parent
            .filter(|it| matches!(it.kind, Kind::Scalar(it) if it.operation == Operation::Lookup));
        let parent = parent.ok_or_else(|| head.error("a `case` must be a child of `lookup`"))?;
        let value = head
            .take("value")?
            .map(|value| self.word(&value, i32::MIN.into()..=u32::MAX.into()))
            .transpose()?;
        let target = head.require("target")?;
        parent.cases.push((
            value,
            self.builder.target(target.text, target.span),
            head.name.span.clone(),
        ));
        self.leaf(&head)
    }

    fn word(&self, value: &Value, range: std::ops::RangeInclusive<i64>) -> Result<i32, Diagnostic> {
        let number = value.integer(self.source)? as i64;
        if range.contains(&number) {
            Ok(number as i32)
        } else {
            Err(self.error(value, "this does not fit in Int32"))
        }
    }

    fn node(
        &mut self,
        Open { mut head, kind, children, cases }: Open<'a>,
    ) -> Result<Item, Diagnostic> {
        let id = head.take("id")?;
        let item = match kind {
            Kind::Vector(opcode) => self.vector(head, &opcode, &children)?,
            Kind::Scalar(opcode) => {
                let scalar = |child| match child {
                    Item::Scalar(node) => Ok(node),
                    Item::Lanes(lanes) if opcode.name == "treetop" => Ok(lanes[0]),
                    Item::Lanes(_) => Err(head.error(format!("`{}` takes no vector", opcode.name))),
                };
                let children = children.into_iter().map(scalar).collect::<Result<_, _>>()?;
                Item::Scalar(self.scalar(Scalar { head, opcode, children, cases })?)
            }
        };
        match id {
            Some(id) if self.ids.insert(id.text, item.clone()).is_some() => {
                Err(self.error(&id, format!("there is already a node `{}`", id.text)))
            }
            _ => Ok(item),
        }
    }

    fn vector(
        &mut self,
        mut head: Head<'a>,
        opcode: &VectorOpcode,
        children: &[Item],
    ) -> Result<Item, Diagnostic> {
        let home = match head.take("temp")? {
            Some(name) => Home::Temporary(name.text),
            None => Home::Offset(self.offset(&mut head)?.unwrap_or(0)),
        };
        head.finish()?;
        let Value { text: name, span } = head.name;
        Scalars { builder: &mut self.builder, name, span }.expand(opcode, home, children)
    }

    fn offset(&self, head: &mut Head) -> Result<Option<i32>, Diagnostic> {
        head.take("offset")?.map(|it| self.word(&it, i32::MIN.into()..=i32::MAX.into())).transpose()
    }

    fn scalar(&mut self, mut node: Scalar<'a>) -> Result<NodeId, Diagnostic> {
        for flag in node.head.list("flags").iter().flat_map(|flags| &flags.values) {
            let unknown = || {
                self.error(
                    flag,
                    format!(
                        "flag {} is not supported on `{}`, whose result it might change",
                        flag.text, node.opcode.name
                    ),
                )
            };
            node.opcode =
                flags::with_flag(node.opcode, flag.integer(self.source)?).ok_or_else(unknown)?;
        }
        let operand = self.operand(&mut node)?;
        node.head.finish()?;
        self.builder.node(None, node.opcode, operand, node.children, node.head.name.span)
    }

    fn operand(&mut self, node: &mut Scalar<'a>) -> Result<Operand, Diagnostic> {
        use Operation::*;
        let head = &mut node.head;
        Ok(match node.opcode.operation {
            Constant => self.constant(head, node.opcode.ty)?,
            LoadAddress if let Some(function) = head.take("name")? => {
                Operand::Callee(function.text.to_owned())
            }
            Load | Store | LoadAddress => self.symbol(head, node.opcode.operation)?,
            LoadIndirect | StoreIndirect => {
                self.offset(head)?.map_or(Operand::None, Operand::Offset)
            }
            If(_) | Goto | OverflowCheck => {
                let target = head.require("target")?;
                Operand::Target(self.builder.target(target.text, target.span))
            }
            Lookup => self.cases(node)?,
            Call { indirect, .. } => self.callee(node, indirect)?,
            _ => Operand::None,
        })
    }

    fn constant(&self, head: &mut Head, ty: Type) -> Result<Operand, Diagnostic> {
        let value = head
            .positional()
            .ok_or_else(|| head.error(format!("`{}` needs a value", head.name.text)))?;
        Ok(match value.text.strip_prefix('?') {
            Some("") => return Err(self.error(&value, "a hole looks like `?h1`")),
            Some(name) => Operand::Hole(name.to_owned()),
            None if ty.is_float() => Operand::Constant(float_bits(ty, value.float(self.source)?)),
            None => Operand::Constant(ty.truncate(value.integer(self.source)?)),
        })
    }

    fn symbol(&mut self, head: &mut Head, operation: Operation) -> Result<Operand, Diagnostic> {
        if let Some(index) = head.take("parm")? {
            if operation == Operation::Store {
                return Err(self
                    .error(&index, "a parameter cannot be stored to")
                    .with_help("copy it to a `temp`"));
            }
            let parameters = &self.builder.function.parameters;
            let parameter =
                parameters.get(index.integer(self.source)? as usize).ok_or_else(|| {
                    self.error(
                        &index,
                        format!(
                            "there is no parameter {}: the method has {}, counted from 0",
                            index.text,
                            parameters.len()
                        ),
                    )
                })?;
            return Ok(Operand::Symbol(*parameter));
        }
        let Some(name) = head.take("temp")? else {
            head.finish()?;
            return Err(head.error(format!("`{}` needs `parm=` or `temp=`", head.name.text)));
        };
        if operation == Operation::Load && !self.builder.symbols.contains_key(name.text) {
            return Err(
                self.error(&name, format!("`{}` is loaded before any store defines it", name.text))
            );
        }
        Ok(Operand::Symbol(self.builder.symbol(name.text)))
    }

    fn cases(&self, node: &Scalar) -> Result<Operand, Diagnostic> {
        let Some(((None, default, _), rest)) = node.cases.split_first() else {
            return Err(node
                .head
                .error("the first `case` of a `lookup` is the default, and has no `value`"));
        };
        let mut seen = FxHashSet::default();
        let cases = rest.iter().map(|(value, target, span)| match value {
            Some(value) if seen.insert(*value) => Ok((*value, *target)),
            Some(value) => {
                Err(self.source.error(span.clone(), format!("there is already a case for {value}")))
            }
            None => {
                Err(self.source.error(span.clone(), "every `case` but the first needs `value=`"))
            }
        });
        Ok(Operand::Cases { default: *default, cases: cases.collect::<Result<_, _>>()? })
    }

    fn callee(&self, node: &mut Scalar, indirect: bool) -> Result<Operand, Diagnostic> {
        let head = &mut node.head;
        let address = head.take("address")?;
        if let Some(method) = node.opcode.runtime_method() {
            // OMR reads these like calls, and heeds neither the address nor the types.
            return self.argument_types(head).map(|_| Operand::Callee(method));
        }
        if let Some(linkage) =
            head.take("linkage")?.filter(|linkage| !linkage.text.eq_ignore_ascii_case("system"))
        {
            return Err(self.error(&linkage, "the only linkage is `system`"));
        }
        let given: Vec<_> = node
            .children
            .iter()
            .skip(indirect.into())
            .filter_map(|&child| self.builder.function[child].ty)
            .collect();
        if let Some(declared) = self.argument_types(head)?.filter(|declared| *declared != given) {
            return Err(
                head.error(format!("`args` says {declared:?}, but the children are {given:?}"))
            );
        }
        if indirect {
            return Ok(Operand::None);
        } else if let Some(address) = address {
            return address.integer(self.source).map(Operand::Constant);
        }
        Ok(Operand::Callee(
            head.positional().map_or_else(|| head.require("name"), Ok)?.text.to_owned(),
        ))
    }
}

/// A method has its own types, so a stated signature can only give names.
fn name_parameters(function: &mut Function, stated: &Signature) -> Result<(), Diagnostic> {
    let types = function.parameter_types();
    let agrees = stated.result.is_none_or(|result| result == function.result)
        && stated.parameters.len() == types.len()
        && stated
            .parameters
            .iter()
            .zip(types)
            .all(|((_, stated), ty)| stated.is_none_or(|stated| stated == ty));
    if !agrees {
        return Err(stated.error(format!(
            "the method declares `{}`; a signature can only name its parameters",
            function.signature()
        )));
    }
    for (symbol, (name, _)) in function.symbols.iter_mut().zip(&stated.parameters) {
        symbol.name.clone_from(name);
    }
    Ok(())
}
