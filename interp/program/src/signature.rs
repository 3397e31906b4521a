//! What a function takes and gives.

use crate::Type;

#[derive(Clone, Debug, PartialEq)]
pub struct Signature {
    pub parameters: Vec<Parameter>,
    pub result: Type,
    /// False if nothing says what the function takes, so that it is given `a0` to `a7`.
    pub declared: bool,
}

impl Signature {
    pub fn undeclared(xlen: u32) -> Self {
        let parameter = |index| Parameter { name: format!("a{index}"), ty: Type::signed(xlen) };
        Self {
            parameters: (0..8).map(parameter).collect(),
            result: Type::signed(xlen),
            declared: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    pub name: String,
    pub ty: Type,
}
