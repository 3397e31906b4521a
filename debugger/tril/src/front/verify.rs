//! The checks that need a whole function: targets, exits, returns and definitions.

use super::builder::{Builder, Exit, Mention};
use super::{Signature, suggest};
use crate::flow::Liveness;
use crate::ir::{BlockId, Function, Operand};
use crate::opcode::Operation;
use crate::types::Type;
use strata_base::Diagnostic;

impl Builder<'_> {
    /// Joins the blocks. The signature can be inferred after this.
    pub fn connect(&mut self) -> Result<(), Diagnostic> {
        let targets: Vec<_> = self
            .mentions
            .iter()
            .map(|mention| self.block_named(mention))
            .collect::<Result<_, _>>()?;
        for node in &mut self.function.nodes {
            match &mut node.operand {
                Operand::Target(target) => *target = targets[target.index()],
                Operand::Cases { default, cases } => {
                    for target in cases.iter_mut().map(|case| &mut case.1).chain([default]) {
                        *target = targets[target.index()];
                    }
                }
                _ => {}
            }
        }
        let mut jumped_to = vec![false; self.function.blocks.len()];
        targets.iter().for_each(|target| jumped_to[target.index()] = true);
        for block in self.function.block_ids() {
            let next = self.successor(block)?;
            self.function.blocks[block.index()].next = next;
            if let Some(next) = next.filter(|next| next.0 != block.0 + 1) {
                jumped_to[next.index()] = true;
            }
        }
        for (index, jumped_to) in jumped_to.into_iter().enumerate().skip(1) {
            let falls_in = self.function.blocks[index - 1].next == Some(BlockId(index as u32));
            self.function.blocks[index].extends_previous = falls_in && !jumped_to;
        }
        self.check_distant_uses()
    }

    fn block_named(&self, mention: &Mention) -> Result<BlockId, Diagnostic> {
        self.blocks.get(&mention.name).copied().ok_or_else(|| {
            let error = self.error(
                &mention.span,
                format!("unknown target: there is no block named `{}`", mention.name),
            );
            suggest(
                error,
                &mention.name,
                self.function.blocks.iter().map(|block| block.name.as_str()),
            )
        })
    }

    fn successor(&self, block: BlockId) -> Result<Option<BlockId>, Diagnostic> {
        let function = &self.function;
        let leaves = function[block]
            .tree_ids()
            .next_back()
            .is_some_and(|tree| function[function[tree].root].opcode.ends_block());
        let following =
            Some(BlockId(block.0 + 1)).filter(|next| next.index() < function.blocks.len());
        let (span, exit) = &self.exits[block.index()];
        let next = match exit {
            Exit::Unstated => following,
            Exit::PassThrough(mention) => Some(self.block_named(mention)?),
            Exit::Claimed(mention) => {
                let claimed = if mention.name.starts_with('@') {
                    None
                } else {
                    Some(self.block_named(mention)?)
                };
                if let Some(following) = following.filter(|_| !leaves && claimed != following) {
                    let message = format!(
                        "`fallthrough` emits no jump: control falls into `{}`, not `{}`",
                        function[following].name, mention.name
                    );
                    return Err(self
                        .error(&mention.span, message)
                        .with_help("end the block with a `goto` or a return"));
                }
                following
            }
        };
        if !leaves && next.is_none() {
            let message =
                format!("control runs off the end of the last block, `{}`", function[block].name);
            return Err(self.error(span, message).with_help("end it with a return or a `goto`"));
        }
        Ok(next.filter(|_| !leaves))
    }

    fn check_distant_uses(&self) -> Result<(), Diagnostic> {
        let mut heads = Vec::new();
        for (index, block) in self.function.blocks.iter().enumerate() {
            heads.push(if block.extends_previous { heads[index - 1] } else { index });
        }
        for (node, used_in, span) in &self.distant_uses {
            let defined_in = self.function[self.function[*node].tree].block;
            if heads[defined_in.index()] != heads[used_in.index()] {
                let (from, to) = (&self.function[defined_in].name, &self.function[*used_in].name);
                let message = format!(
                    "this node is evaluated in `{from}`, and `{to}` is not entered only by falling from there"
                );
                return Err(self.error(span, message).with_help("store the value in a temporary"));
            }
        }
        Ok(())
    }

    /// Gives a listing its signature: the stated one, with the rest inferred.
    pub fn sign(&mut self, stated: Option<&Signature>) -> Result<(), Diagnostic> {
        let returned = self.function.nodes.iter().find_map(|node| match node.operation() {
            Operation::Return { void } => Some((!void).then_some(node.opcode.ty)),
            _ => None,
        });
        self.function.result = stated.and_then(|stated| stated.result).or(returned).flatten();
        let Some(stated) = stated else {
            self.function.inferred = true;
            self.function.parameters = Liveness::new(&self.function).symbols(1).concat();
            return Ok(());
        };
        for &symbol in &self.function.parameters {
            if self.untyped[symbol.index()] {
                let name = &self.function[symbol].name;
                return Err(stated.error(format!(
                    "the listing never loads or stores `{name}`, so its type must be stated"
                )));
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Function, Diagnostic> {
        let function = &self.function;
        for node in &function.nodes {
            if let Operation::Return { void } = node.operation()
                && (!void).then_some(node.opcode.ty) != function.result.map(Type::widened)
            {
                let result = function.result.map_or("nothing".to_owned(), |ty| ty.to_string());
                let message = format!(
                    "`{}` returns {result}, so it cannot use `{}`",
                    function.name, node.opcode.name
                );
                return Err(self.error(&node.span, message));
            }
        }
        let mut defined: Vec<_> =
            function.symbols.iter().map(|symbol| symbol.address_taken).collect();
        function.parameters.iter().for_each(|parameter| defined[parameter.index()] = true);
        let liveness = Liveness::new(function);
        let undefined =
            liveness.symbols(1).concat().into_iter().find(|symbol| !defined[symbol.index()]);
        match undefined.and_then(|symbol| Some((symbol, liveness.load_at_entry(symbol)?))) {
            Some((symbol, load)) => {
                let name = &function[symbol].name;
                Err(function.error(
                    load,
                    format!(
                        "`{name}` is not a parameter, and some path loads it here before any store"
                    ),
                ))
            }
            None => Ok(self.function),
        }
    }
}
