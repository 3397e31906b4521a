//! Constants that synthesis is to find.

use crate::ir::{Function, NodeId, Operand};
use crate::types::Type;
use strata_base::Diagnostic;
use strata_term::Term;

/// One name is one value. Its type is the narrowest at which it is used, and a wider use extends it
/// by its sign.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hole {
    pub name: String,
    pub ty: Type,
}

impl Hole {
    /// What stands for its value in a symbolic run.
    pub fn symbol(&self) -> Term {
        Term::symbol(&format!("?{}", self.name), self.ty.bits())
    }
}

pub(crate) fn uses(function: &Function) -> impl Iterator<Item = (NodeId, &str)> {
    (0..).zip(&function.nodes).filter_map(|(id, node)| match &node.operand {
        Operand::Hole(name) => Some((NodeId(id), name.as_str())),
        _ => None,
    })
}

/// In order of first appearance.
pub(crate) fn find(functions: &[Function]) -> Result<Vec<Hole>, Diagnostic> {
    let (mut holes, mut positions) = (Vec::<Hole>::new(), rustc_hash::FxHashMap::default());
    for function in functions {
        for (node, name) in uses(function) {
            let ty = function.type_of(node);
            let position = *positions.entry(name).or_insert(holes.len());
            match holes.get_mut(position) {
                Some(hole) if hole.ty != ty && (hole.ty.is_float() || ty.is_float()) => {
                    let message = format!(
                        "one name is one value, but `?{name}` is both {} and {ty}",
                        hole.ty
                    );
                    return Err(function.error(node, message));
                }
                Some(hole) if ty.bits() < hole.ty.bits() => hole.ty = ty,
                Some(_) => {}
                None => holes.push(Hole { name: name.to_owned(), ty }),
            }
        }
    }
    Ok(holes)
}

/// The bits of a use of a hole. `values` go with `holes`.
pub(crate) fn value(holes: &[Hole], values: &[u64], name: &str, ty: Type) -> u64 {
    let found = holes.iter().zip(values).find(|(hole, _)| hole.name == name);
    found.map_or(0, |(hole, &bits)| ty.truncate(hole.ty.sign_extend(bits) as u64))
}

/// A constant as both syntaxes read it: a float has a point and no exponent.
fn spell(ty: Type, bits: u64) -> String {
    let number = match ty {
        Type::Float => f64::from(f32::from_bits(bits as u32)),
        Type::Double => f64::from_bits(bits),
        _ => return ty.format(bits),
    };
    if number.is_finite() && number.fract() == 0.0 {
        format!("{number:.1}")
    } else {
        number.to_string()
    }
}

/// The text of these functions, which share a file, with values in place of their holes.
pub(crate) fn fill_text(functions: &[Function], holes: &[Hole], values: &[u64]) -> String {
    let text = functions[0].source.text();
    let mut places = Vec::new();
    for function in functions {
        for (node, name) in uses(function) {
            let (after, ty) = (function[node].span.end, function.type_of(node));
            let start = text[after..].find(&format!("?{name}")).map(|offset| after + offset);
            places.extend(start.map(|start| {
                (start..start + 1 + name.len(), spell(ty, value(holes, values, name, ty)))
            }));
        }
    }
    places.sort_by_key(|(place, _)| place.start);
    let (mut filled, mut done) = (String::new(), 0);
    for (place, constant) in places {
        filled.extend([&text[done..place.start], &constant]);
        done = place.end;
    }
    (filled + &text[done..]).split_inclusive('\n').map(without_repeated_hole).collect()
}

/// A listing repeats the operand of a commoned node, but need not.
fn without_repeated_hole(line: &str) -> String {
    let code = line.split(';').next().unwrap_or(line);
    match code.find('?').filter(|_| code.contains("==>")) {
        Some(at) => format!("{}{}", line[..at].trim_end(), &line[code.trim_end().len()..]),
        None => line.to_owned(),
    }
}
