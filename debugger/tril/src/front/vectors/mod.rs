//! OMR's vector opcodes, each read as scalar nodes for its lanes. Nothing after the reader knows of vectors.

mod name;
mod scalar;

pub(super) use name::VectorOpcode;
pub(super) use scalar::Scalars;

use crate::ir::{NodeId, Operand};
use crate::types::Type;
use name::Shape;
use strata_base::Diagnostic;

/// What a node of the text has become.
#[derive(Clone, Debug)]
pub(super) enum Item {
    Scalar(NodeId),
    Lanes(Vec<NodeId>),
}

/// Where a vector is loaded from or stored to.
pub(super) enum Home<'a> {
    Offset(i32),
    Temporary(&'a str),
}

/// The opcodes that work lane by lane on vectors of their own type, without their `v`, by their count of children.
const LANE_BY_LANE: [&[&str]; 3] = [
    &["neg", "abs", "sqrt", "not"],
    &["add", "sub", "mul", "div", "and", "or", "xor", "min", "max", "shl", "shr", "ushr", "rol"],
    &["fma", "bitselect"],
];
const REDUCTIONS: [&str; 7] = ["add", "mul", "and", "or", "xor", "min", "max"];
const COMPARISONS: [&str; 6] = ["cmpeq", "cmpne", "cmplt", "cmple", "cmpgt", "cmpge"];
/// The integers that hold a byte for each lane of a mask.
const BYTE_ARRAYS: [Type; 4] = [Type::Int8, Type::Int16, Type::Int32, Type::Int64];

type Expanded = Result<Item, Diagnostic>;

impl Scalars<'_, '_> {
    pub fn expand(&mut self, opcode: &VectorOpcode, home: Home, children: &[Item]) -> Expanded {
        let is_of_masks = opcode.operation.starts_with('m');
        match opcode.operation.split_at_checked(1) {
            Some(("v" | "m", stem @ ("load" | "loadi" | "store" | "storei"))) => {
                let shape = if is_of_masks { opcode.shape.mask() } else { opcode.shape };
                self.access(stem, shape, home, children)
            }
            _ if !matches!(home, Home::Offset(0)) => Err(self.error("takes no `offset` or `temp`")),
            Some(("v", stem)) => self.on_vectors(stem, opcode, children),
            Some((_, "2m")) => self.mask_from_bytes(opcode, children),
            Some(("m", stem)) => self.on_masks(stem, opcode, children),
            _ => Err(self.error("is not supported")),
        }
    }

    fn children<'c, const N: usize>(&self, all: &'c [Item]) -> Result<&'c [Item; N], Diagnostic> {
        let noun = if N == 1 { "child" } else { "children" };
        all.try_into()
            .map_err(|_| self.error(format_args!("takes {N} {noun}, but has {}", all.len())))
    }

    fn scalar(&self, child: &Item, ty: Type) -> Result<NodeId, Diagnostic> {
        match *child {
            Item::Scalar(node) if self.builder.function[node].ty == Some(ty) => Ok(node),
            _ => Err(self.error(format_args!("needs a child that is {ty}"))),
        }
    }

    fn lanes(&self, child: &Item, shape: Shape) -> Result<Vec<NodeId>, Diagnostic> {
        match child {
            Item::Lanes(lanes) if self.shape_of(lanes) == shape => Ok(lanes.clone()),
            _ => Err(self.error(format_args!("needs a child that is {shape}"))),
        }
    }

    fn shape_of(&self, lanes: &[NodeId]) -> Shape {
        let element = self.type_of(lanes[0]);
        Shape { bits: element.bits() * lanes.len() as u32, element }
    }

    /// As [`Self::lanes`], from any vector of the same length.
    fn bits_as(&mut self, child: &Item, shape: Shape) -> Result<Vec<NodeId>, Diagnostic> {
        match child {
            Item::Lanes(lanes) if self.shape_of(lanes).bits == shape.bits => {
                self.regroup(lanes, shape.element)
            }
            _ => self.lanes(child, shape),
        }
    }

    fn each(
        &mut self,
        count: u32,
        mut lane: impl FnMut(&mut Self, usize) -> scalar::Made,
    ) -> Expanded {
        (0..count as usize).map(|at| lane(self, at)).collect::<Result<_, _>>().map(Item::Lanes)
    }

    fn access(&mut self, stem: &str, shape: Shape, home: Home, children: &[Item]) -> Expanded {
        let (address, value) = match (stem, &home) {
            ("load", Home::Temporary(_)) => self.children(children).map(|[]| (None, None))?,
            ("store", Home::Temporary(_)) => {
                self.children(children).map(|[it]| (None, Some(it)))?
            }
            ("loadi", Home::Offset(_)) => self.children(children).map(|[at]| (Some(at), None))?,
            ("storei", Home::Offset(_)) => {
                self.children(children).map(|[at, it]| (Some(at), Some(it)))?
            }
            ("load" | "store", _) => return Err(self.error("needs `temp=`")),
            _ => return Err(self.error("takes no `temp`")),
        };
        let address = address.map(|it| self.scalar(it, Type::Address)).transpose()?;
        let value = value.map(|it| self.bits_as(it, shape)).transpose()?;
        let mut nodes: Vec<NodeId> = Vec::new();
        for at in 0..shape.lanes() {
            // A store is a tree of its own.
            if let Some((&store, _)) = nodes.last().zip(value.as_ref()) {
                self.builder.tree(store, self.span.clone())?;
            }
            let operand = match home {
                Home::Offset(first) => first
                    .checked_add_unsigned(at * shape.element.bytes())
                    .map(Operand::Offset)
                    .ok_or_else(|| self.error("has an offset that does not fit in Int32"))?,
                Home::Temporary(name) => {
                    let lane = format!("{name}[{at}]");
                    if value.is_none() && !self.builder.symbols.contains_key(&lane) {
                        return Err(
                            self.error(format_args!("loads `{name}` before any store defines it"))
                        );
                    }
                    Operand::Symbol(self.builder.symbol(&lane))
                }
            };
            let stored = value.as_ref().map(|lanes| lanes[at as usize]);
            let children: Vec<_> = address.into_iter().chain(stored).collect();
            nodes.push(self.node(shape.element, stem, operand, &children)?);
        }
        Ok(if value.is_some() { Item::Scalar(nodes[nodes.len() - 1]) } else { Item::Lanes(nodes) })
    }

    fn on_vectors(&mut self, stem: &str, opcode: &VectorOpcode, children: &[Item]) -> Expanded {
        let VectorOpcode { shape, result, .. } = *opcode;
        match stem {
            "splats" => {
                let [value] = self.children(children)?;
                Ok(Item::Lanes(vec![self.scalar(value, shape.element)?; shape.lanes() as usize]))
            }
            "blend" => {
                let [a, b, mask] = self.children(children)?;
                let (a, b) = (self.lanes(a, shape)?, self.lanes(b, shape)?);
                let mask = self.lanes(mask, shape.mask())?;
                self.each(shape.lanes(), |this, at| {
                    let is_set = this.is_true(mask[at])?;
                    this.select(is_set, b[at], a[at])
                })
            }
            "cast" => {
                let [value] = self.children(children)?;
                self.lanes(value, shape)?;
                self.bits_as(value, result).map(Item::Lanes)
            }
            "conv" if shape.lanes() == result.lanes() => {
                let [value] = self.children(children)?;
                let lanes = self.lanes(value, shape)?;
                self.each(shape.lanes(), |this, at| this.convert(lanes[at], result.element))
            }
            "2m" if shape.lanes() >= result.lanes() => {
                let [value] = self.children(children)?;
                let lanes = self.bits_as(value, shape.mask())?;
                self.each(result.lanes(), |this, at| {
                    this.mask_lane(lanes[at], result.mask().element)
                })
            }
            _ if let Some(join) =
                stem.strip_prefix("reduction").filter(|it| REDUCTIONS.contains(it)) =>
            {
                let [value] = self.children(children)?;
                let lanes = self.lanes(value, shape)?;
                self.reduce(join, &lanes).map(Item::Scalar)
            }
            _ if COMPARISONS.contains(&stem) && shape.lanes() == result.lanes() => {
                let [a, b] = self.children(children)?;
                let (a, b) = (self.lanes(a, shape)?, self.lanes(b, shape)?);
                self.each(shape.lanes(), |this, at| {
                    let holds = this.lane(stem, &[a[at], b[at]])?;
                    this.mask_lane(holds, result.mask().element)
                })
            }
            _ => self.lane_by_lane(stem, shape, children),
        }
    }

    fn lane_by_lane(&mut self, stem: &str, shape: Shape, children: &[Item]) -> Expanded {
        let children: &[Item] = match LANE_BY_LANE.iter().position(|stems| stems.contains(&stem)) {
            Some(0) => self.children::<1>(children)?,
            Some(1) => self.children::<2>(children)?,
            Some(_) => self.children::<3>(children)?,
            None => return Err(self.error("is not supported")),
        };
        let vectors =
            children.iter().map(|it| self.lanes(it, shape)).collect::<Result<Vec<_>, _>>()?;
        self.each(shape.lanes(), |this, at| {
            this.lane(stem, &vectors.iter().map(|lanes| lanes[at]).collect::<Vec<_>>())
        })
    }

    /// The integer type with this prefix, if it has a byte for each lane.
    fn byte_array(&self, prefix: &str, shape: Shape) -> Result<Type, Diagnostic> {
        let fits = |ty: &Type| prefix.chars().eq([ty.prefix()]) && ty.bytes() == shape.lanes();
        let found = BYTE_ARRAYS.into_iter().find(fits);
        found.ok_or_else(|| self.error("needs an integer with one byte for each lane"))
    }

    fn mask_from_bytes(&mut self, opcode: &VectorOpcode, children: &[Item]) -> Expanded {
        let ([value], shape) = (self.children(children)?, opcode.shape.mask());
        let value = self.scalar(value, self.byte_array(&opcode.operation[..1], shape)?)?;
        let bytes = self.regroup(&[value], Type::Int8)?;
        self.each(shape.lanes(), |this, at| this.mask_lane(bytes[at], shape.element))
    }

    fn on_masks(&mut self, stem: &str, opcode: &VectorOpcode, children: &[Item]) -> Expanded {
        let shape = opcode.shape.mask();
        if matches!(stem, "and" | "or" | "xor") {
            return self.lane_by_lane(stem, shape, children);
        }
        let [child] = self.children(children)?;
        match stem {
            "splats" => {
                let truth = self.scalar(child, Type::Int8)?;
                Ok(Item::Lanes(vec![self.mask_lane(truth, shape.element)?; shape.lanes() as usize]))
            }
            "longbitstomask" => {
                let bits = self.scalar(child, Type::Int64)?;
                self.each(shape.lanes(), |this, at| {
                    let bit = this.apply_to("and", bits, 1 << at)?;
                    this.mask_lane(bit, shape.element)
                })
            }
            "2v" if opcode.result.lanes() >= shape.lanes() => {
                let (mask, element) = (self.lanes(child, shape)?, opcode.result.element);
                self.each(opcode.result.lanes(), |this, at| match mask.get(at) {
                    Some(&lane) => {
                        this.is_true(lane).and_then(|truth| this.convert(truth, element))
                    }
                    None => this.constant(element, 0),
                })
            }
            _ => {
                let mask = self.lanes(child, shape)?;
                self.number_from_mask(stem, shape, &mask).map(Item::Scalar)
            }
        }
    }

    fn number_from_mask(&mut self, stem: &str, shape: Shape, mask: &[NodeId]) -> scalar::Made {
        if let Some(prefix) = stem.strip_prefix('2') {
            return self.pack(mask, self.byte_array(prefix, shape)?, 8);
        }
        let (bits, all) = (self.pack(mask, Type::Int64, 1)?, u64::MAX >> (64 - shape.lanes()));
        let count = match stem {
            "tolongbits" => return Ok(bits),
            "anytrue" => return self.is_true(bits),
            "alltrue" => return self.apply_to("cmpeq", bits, all as i64),
            "truecount" => self.apply("popcnt", &[bits])?,
            "firsttrue" => {
                let stopped = self.apply_to("or", bits, !all as i64)?;
                self.apply("notz", &[stopped])?
            }
            "lasttrue" => {
                let (last, above) = (self.constant(Type::Int32, 63)?, self.apply("nolz", &[bits])?);
                self.apply("sub", &[last, above])?
            }
            _ => return Err(self.error("is not supported")),
        };
        self.convert(count, Type::Int64)
    }
}
