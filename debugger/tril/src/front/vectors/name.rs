//! What the name of a vector opcode says, as in `vaddVector128Int32` or `v2mVector128Int8_Mask128Int8`.

use crate::types::Type;

const LENGTHS: [u32; 4] = [64, 128, 256, 512];

/// A vector's type. A mask has the lanes of its vector, as integers that are true unless they are 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub bits: u32,
    pub element: Type,
}

impl Shape {
    pub fn lanes(self) -> u32 {
        self.bits / self.element.bits()
    }

    pub fn mask(self) -> Self {
        Self { element: integer_like(self.element), ..self }
    }

    /// From what follows `vector` or `mask`.
    fn parse(text: &str) -> Option<Self> {
        LENGTHS.into_iter().find_map(|bits| {
            let element = Type::named(text.strip_prefix(&bits.to_string())?)??;
            (element != Type::Address).then_some(Self { bits, element })
        })
    }
}

impl std::fmt::Display for Shape {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "Vector{}{}", self.bits, self.element)
    }
}

pub fn integer_like(ty: Type) -> Type {
    match ty {
        Type::Float => Type::Int32,
        Type::Double => Type::Int64,
        integer => integer,
    }
}

pub struct VectorOpcode {
    /// In lower case, such as `vadd`.
    pub operation: String,
    pub shape: Shape,
    /// The type after a `_`, or else the same.
    pub result: Shape,
}

impl VectorOpcode {
    pub fn named(name: &str) -> Option<Self> {
        let split = |text: &str| {
            let mut cuts = ["vector", "mask"].into_iter().filter_map(|kind| text.rsplit_once(kind));
            cuts.find_map(|(before, after)| Some((before.to_owned(), Shape::parse(after)?)))
        };
        let name = name.to_ascii_lowercase();
        let (first, second) = name.split_once('_').map_or((&*name, None), |(a, b)| (a, Some(b)));
        let (operation, shape) = split(first)?;
        let result = match second {
            Some(text) => split(text).filter(|it| it.0.is_empty())?.1,
            None => shape,
        };
        Some(Self { operation, shape, result })
    }
}
