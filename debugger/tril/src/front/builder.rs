//! Puts a function together from nodes in evaluation order, and checks each node as it arrives.

use super::{Lines, Span};
use crate::ir::{Block, BlockId, Function, Node, NodeId, Operand, Symbol, SymbolId, Tree, TreeId};
use crate::opcode::{Binary, Opcode, Operation, REGISTER_HINTS};
use crate::types::Type;
use rustc_hash::FxHashMap;
use strata_base::{Diagnostic, Source};

/// A block's name where the text uses it.
#[derive(Clone)]
pub(super) struct Mention {
    pub name: String,
    pub span: Span,
}

/// How the text says that control leaves the end of a block.
pub(super) enum Exit {
    Unstated,
    /// A listing's `pass through to`, which is a jump.
    PassThrough(Mention),
    /// OMR's `fallthrough=`, which only claims what happens anyway.
    Claimed(Mention),
}

pub(super) struct Builder<'a> {
    pub function: Function,
    pub lines: &'a Lines,
    pub symbols: FxHashMap<String, SymbolId>,
    /// Symbols that only `loadaddr` has named so far.
    pub untyped: Vec<bool>,
    pub blocks: FxHashMap<String, BlockId>,
    pub exits: Vec<(Span, Exit)>,
    /// Until all blocks are known, a target is an index into this.
    pub mentions: Vec<Mention>,
    /// Uses of a commoned node outside its block.
    pub distant_uses: Vec<(NodeId, BlockId, Span)>,
}

fn built_in(name: &str) -> &'static Opcode {
    Opcode::named(name).expect("a built-in opcode")
}

impl<'a> Builder<'a> {
    pub fn new(source: &Source, lines: &'a Lines, name: &str) -> Self {
        let function = Function {
            name: name.to_owned(),
            source: source.clone(),
            result: None,
            parameters: Vec::new(),
            inferred: false,
            symbols: Vec::new(),
            statics: Vec::new(),
            blocks: Vec::new(),
            trees: Vec::new(),
            nodes: Vec::new(),
        };
        Self {
            function,
            lines,
            symbols: FxHashMap::default(),
            untyped: Vec::new(),
            blocks: FxHashMap::default(),
            exits: Vec::new(),
            mentions: Vec::new(),
            distant_uses: Vec::new(),
        }
    }

    pub fn error(&self, span: &Span, message: impl Into<String>) -> Diagnostic {
        self.function.source.error(span.clone(), message)
    }

    pub fn current_block(&self) -> BlockId {
        BlockId(self.function.blocks.len() as u32 - 1)
    }

    pub fn begin_block(&mut self, name: Option<&str>, span: Span) -> Result<(), Diagnostic> {
        let id = BlockId(self.function.blocks.len() as u32);
        if let Some(name) = name
            && self.blocks.insert(name.to_owned(), id).is_some()
        {
            return Err(self.error(&span, format!("there is already a block named `{name}`")));
        }
        let start = self.function.trees.len() as u32;
        self.function.blocks.push(Block {
            name: name.map_or_else(|| format!("BB_{:03}", id.0), str::to_owned),
            line: self.lines.at(span.start),
            trees: start..start,
            next: None,
            extends_previous: false,
        });
        self.exits.push((span, Exit::Unstated));
        Ok(())
    }

    pub fn set_exit(&mut self, exit: Exit) {
        let block = self.current_block();
        self.exits[block.index()].1 = exit;
    }

    pub fn target(&mut self, name: &str, span: Span) -> BlockId {
        self.mentions.push(Mention { name: name.to_owned(), span });
        BlockId(self.mentions.len() as u32 - 1)
    }

    /// Adds a symbol that no name finds.
    pub fn add_symbol(&mut self, name: &str, ty: Option<Type>) -> SymbolId {
        self.function.symbols.push(Symbol {
            name: name.to_owned(),
            ty: ty.unwrap_or(Type::Int64),
            address_taken: false,
        });
        self.untyped.push(ty.is_none());
        SymbolId(self.function.symbols.len() as u32 - 1)
    }

    pub fn symbol(&mut self, name: &str) -> SymbolId {
        if let Some(&symbol) = self.symbols.get(name) {
            return symbol;
        }
        let symbol = self.add_symbol(name, None);
        self.symbols.insert(name.to_owned(), symbol);
        symbol
    }

    /// Notes a further use of a node.
    pub fn common(&mut self, node: NodeId, span: Span) {
        let defined_in =
            self.function.trees.get(self.function[node].tree.index()).map(|tree| tree.block);
        if defined_in.is_some_and(|block| block != self.current_block()) {
            self.distant_uses.push((node, self.current_block(), span));
        }
    }

    /// Adds a node as the text has it, after any that it stands for.
    pub fn node(
        &mut self,
        label: Option<&str>,
        mut opcode: &'static Opcode,
        mut operand: Operand,
        mut children: Vec<NodeId>,
        span: Span,
    ) -> Result<NodeId, Diagnostic> {
        let part = |role: &str| label.map(|label| format!("{label}-{role}"));
        let is_branch =
            matches!(opcode.operation, Operation::If(_) | Operation::Goto | Operation::Lookup);
        let hints =
            children.pop_if(|last| is_branch && self.function[*last].opcode.name == REGISTER_HINTS);
        let prefix = opcode.ty.prefix();
        match (opcode.operation, &operand, &mut children[..]) {
            // A load or a store of a static is one through its address.
            (access @ (Operation::Load | Operation::Store), Operand::Callee(name), _) => {
                self.check_static(name, opcode, &span)?;
                let named = std::mem::replace(&mut operand, Operand::None);
                children.insert(
                    0,
                    self.add(
                        part("address").as_deref(),
                        built_in("loadaddr"),
                        named,
                        Vec::new(),
                        span.clone(),
                    )?,
                );
                opcode = built_in(&format!(
                    "{prefix}{}i",
                    if access == Operation::Load { "load" } else { "store" }
                ));
            }
            // A call of an address is an indirect one.
            (Operation::Call { indirect: false, .. }, &Operand::Constant(_), _) => {
                let address = std::mem::replace(&mut operand, Operand::None);
                children.insert(
                    0,
                    self.add(None, built_in("aconst"), address, Vec::new(), span.clone())?,
                );
                opcode = built_in(&format!("{}i", opcode.name));
            }
            // `ireturn` takes a narrow value too, and extends it by its sign.
            (Operation::Return { void: false }, _, [value])
                if opcode.ty == Type::Int32
                    && let Some(narrow @ (Type::Int8 | Type::Int16)) = self.function[*value].ty
                    && self.function.result != Some(narrow) =>
            {
                let widen = built_in(&format!("{}2i", narrow.prefix()));
                *value = self.add(
                    part("wide").as_deref(),
                    widen,
                    Operand::None,
                    vec![*value],
                    span.clone(),
                )?;
            }
            _ => {}
        }
        let id = self.add(label, opcode, operand, children, span)?;
        if let Some(hints) = hints {
            self.function.nodes[hints.index()].parent.get_or_insert(id);
        }
        Ok(id)
    }

    fn check_static(&self, name: &str, opcode: &Opcode, span: &Span) -> Result<(), Diagnostic> {
        match self.function.statics.iter().find(|(own, ty)| own == name && *ty != opcode.ty) {
            Some((_, ty)) => Err(self.error(
                span,
                format!("`{name}` is {ty}, but `{}` is for {}", opcode.name, opcode.ty),
            )),
            None => Ok(()),
        }
    }

    fn add(
        &mut self,
        label: Option<&str>,
        opcode: &'static Opcode,
        operand: Operand,
        children: Vec<NodeId>,
        span: Span,
    ) -> Result<NodeId, Diagnostic> {
        let id = NodeId(self.function.nodes.len() as u32);
        let mut node = Node {
            label: label.map_or_else(|| format!("N{:03}", id.0), str::to_owned),
            opcode,
            operand,
            children,
            parent: None,
            tree: TreeId(self.function.trees.len() as u32),
            ty: opcode.result(),
            line: self.lines.at(span.start),
            span,
        };
        self.check_children(&node)?;
        self.check_symbol(&node)?;
        if opcode.operation == Operation::PassThrough {
            node.ty = self.function[node.children[0]].ty;
        }
        for child in &node.children {
            self.function.nodes[child.index()].parent.get_or_insert(id);
        }
        self.function.nodes.push(node);
        Ok(id)
    }

    /// Ends a tree, whose text is `span`. A value at the top is put under a `treetop`.
    pub fn tree(&mut self, mut root: NodeId, span: Span) -> Result<(), Diagnostic> {
        let block = self.current_block();
        let previous = self.function[block]
            .tree_ids()
            .next_back()
            .map(|tree| &self.function[self.function[tree].root]);
        if let Some(previous) = previous.filter(|previous| previous.opcode.ends_block()) {
            let message = format!(
                "this tree can never run: the `{}` before it ends the block",
                previous.opcode.name
            );
            return Err(self.error(&span, message));
        }
        if self.function[root].opcode.name == REGISTER_HINTS {
            return Err(self.error(&span, "`GlRegDeps` can only be the last child of a branch"));
        }
        let first = NodeId(self.function.trees.last().map_or(0, |tree| tree.root.0 + 1));
        if root < first || self.function[root].ty.is_some() {
            let label = format!("{}-top", self.function[root].label);
            root = self.add(
                Some(&label),
                built_in("treetop"),
                Operand::None,
                vec![root],
                span.clone(),
            )?;
        }
        let lines = self.lines.at(span.start)..=self.lines.at(span.end);
        self.function.trees.push(Tree { block, first, root, lines });
        self.function.blocks[block.index()].trees.end += 1;
        Ok(())
    }

    fn check_symbol(&mut self, node: &Node) -> Result<(), Diagnostic> {
        let Operand::Symbol(id) = node.operand else { return Ok(()) };
        let symbol = &mut self.function.symbols[id.index()];
        if node.operation() == Operation::LoadAddress {
            symbol.address_taken = true;
        } else if std::mem::take(&mut self.untyped[id.index()]) {
            symbol.ty = node.opcode.ty;
        } else if symbol.ty != node.opcode.ty {
            let message = format!(
                "`{}` is {}, but `{}` is for {}",
                symbol.name, symbol.ty, node.opcode.name, node.opcode.ty
            );
            return Err(self.error(&node.span, message));
        }
        Ok(())
    }

    fn check_children(&self, node: &Node) -> Result<(), Diagnostic> {
        for &child in &node.children {
            let child = &self.function[child];
            let anchored_call = node.operation() == Operation::TreeTop
                && matches!(child.operation(), Operation::Call { .. });
            if child.ty.is_none() && !anchored_call {
                let message = format!(
                    "`{}` has no value, so it cannot be a child of `{}`",
                    child.opcode.name, node.opcode.name
                );
                return Err(self.error(&child.span, message));
            }
        }
        let first = node.children.first().and_then(|&child| self.function[child].ty);
        match node.operation() {
            Operation::TreeTop if node.opcode.name == REGISTER_HINTS => Ok(()),
            Operation::TreeTop | Operation::PassThrough => self.check_count(node, 1),
            Operation::OverflowCheck => self.check_overflow(node),
            Operation::Call { indirect: true, .. } if first != Some(Type::Address) => Err(self
                .error(
                    &node.span,
                    format!(
                        "the first child of `{}` must be the Address to call",
                        node.opcode.name
                    ),
                )),
            Operation::Call { .. } if node.opcode.runtime_method().is_none() => Ok(()),
            Operation::Return { void: false }
                if first == self.function.result
                    && first.map(Type::widened) == Some(node.opcode.ty) =>
            {
                self.check_count(node, 1)
            }
            _ => self.check_types(node, &node.opcode.children().unwrap_or_default()),
        }
    }

    fn check_count(&self, node: &Node, wanted: usize) -> Result<(), Diagnostic> {
        if node.children.len() == wanted {
            return Ok(());
        }
        let noun = if wanted == 1 { "child" } else { "children" };
        Err(self.error(
            &node.span,
            format!(
                "`{}` takes {wanted} {noun}, but has {}",
                node.opcode.name,
                node.children.len()
            ),
        ))
    }

    fn check_types(&self, node: &Node, wanted: &[Type]) -> Result<(), Diagnostic> {
        self.check_count(node, wanted.len())?;
        for (position, (&child, &wanted)) in (1..).zip(node.children.iter().zip(wanted)) {
            let (name, found) = (&self.function[child].opcode.name, self.function.type_of(child));
            if found != wanted {
                let message = format!(
                    "child {position} of `{}` must be {wanted}, but `{name}` gives {found}",
                    node.opcode.name
                );
                let error = self.error(&node.span, message);
                return Err(
                    match Opcode::named(&format!("{}2{}", found.prefix(), wanted.prefix())) {
                        Some(conversion) => {
                            error.with_help(format!("`{}` converts it", conversion.name))
                        }
                        None => error,
                    },
                );
            }
        }
        Ok(())
    }

    fn check_overflow(&self, node: &Node) -> Result<(), Diagnostic> {
        self.check_count(node, 3)?;
        let checked = &self.function[node.children[0]];
        let arithmetic = matches!(
            checked.operation(),
            Operation::Binary(Binary::Add | Binary::Subtract | Binary::Multiply)
        );
        if !arithmetic || checked.opcode.ty.is_float() {
            return Err(self.error(
                &node.span,
                "the first child of `overflowchk` must be an integer add, sub or mul",
            ));
        }
        self.check_types(node, &[checked.opcode.ty; 3])
    }
}
