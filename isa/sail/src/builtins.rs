//! The functions that need no body: Sail's own names for them, and what each becomes.

use crate::ir::{FunctionId, Primitive};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Function(FunctionId),
    Primitive(Primitive),
    /// `&` and `|` on bools: the left operand is the result when it has this value.
    ShortCircuit(bool),
    PowerOfTwo,
    /// A bitfield is its bits, so making one does nothing.
    Identity,
    UpdateBits {
        high: u32,
        low: u32,
    },
}

pub fn builtin(name: &str) -> Option<Target> {
    use Primitive::*;
    Some(Target::Primitive(match name {
        "and_bool" => return Some(Target::ShortCircuit(false)),
        "or_bool" => return Some(Target::ShortCircuit(true)),
        "pow2" => return Some(Target::PowerOfTwo),
        "eq_anything" | "eq_int" | "eq_bool" | "eq_bits" | "eq_string" => Equal,
        "neq_anything" | "neq_int" | "neq_bool" | "neq_bits" => NotEqual,
        "not_bool" | "not_vec" => Not,
        "and_vec" => And,
        "or_vec" => Or,
        "xor_vec" => Xor,
        "add_atom" | "add_int" | "add_bits" | "add_bits_int" => Add,
        "sub_atom" | "sub_int" | "sub_bits" | "sub_vec" | "sub_vec_int" => Subtract,
        "mult_atom" | "mult_int" => Multiply,
        "negate" => Negate,
        "abs_int" => Absolute,
        "tdiv_int" | "quot_round_zero" | "quot_positive_round_zero" => Quotient,
        "tmod_int" | "rem_round_zero" | "rem_positive_round_zero" => Remainder,
        "ediv_int" => Divide,
        "emod_int" => Modulo,
        "pow_int" => Power,
        "min_int" => Minimum,
        "max_int" => Maximum,
        "lt_int" => Less,
        "lteq_int" => LessOrEqual,
        "gt_int" => Greater,
        "gteq_int" => GreaterOrEqual,
        "unsigned" => Unsigned,
        "signed" => Signed,
        "get_slice_int" => SliceOfInt,
        "sail_zeros" => Zeros,
        "sail_ones" => Ones,
        "sail_zero_extend" => ZeroExtend,
        "sail_sign_extend" => SignExtend,
        "truncate" => Truncate,
        "sail_shiftleft" | "shift_bits_left" => ShiftLeft,
        "sail_shiftright" | "shift_bits_right" => ShiftRight,
        "sail_arith_shiftright" => ShiftRightArithmetic,
        "bitvector_concat" | "vector_concat" | "concat_str" => Append,
        "count_leading_zeros" => CountLeadingZeros,
        "count_trailing_zeros" => CountTrailingZeros,
        "bitvector_length" | "vector_length" | "string_length" => Length,
        "vector_subrange" => Slice,
        "vector_update_subrange" => UpdateSlice,
        "vector_init" => Replicate,
        "::" => Cons,
        "string_take" => StringTake,
        "string_drop" => StringDrop,
        "string_startswith" => StartsWith,
        "dec_str" => DecimalString,
        "hex_str" => HexString,
        "bits_str" => BitsString,
        "string_is_integer" => IsInteger,
        "string_to_integer" => ParseInteger,
        "print" => Print,
        _ => return None,
    }))
}

impl Target {
    pub fn arity(self) -> Option<usize> {
        match self {
            Target::Function(_) => None,
            Target::Primitive(primitive) => primitive.arity(),
            Target::PowerOfTwo | Target::Identity => Some(1),
            Target::ShortCircuit(_) | Target::UpdateBits { .. } => Some(2),
        }
    }
}

impl Primitive {
    /// How many arguments it takes, unless any number will do.
    pub fn arity(self) -> Option<usize> {
        use Primitive::*;
        Some(match self {
            Vector | List | Tuple | Struct(_) => return None,
            Not | Negate | Absolute | Unsigned | Signed | Zeros | Ones | CountLeadingZeros
            | CountTrailingZeros | Length | Head | Tail | Field(_) | Construct(_) | HasTag(_)
            | Payload | DecimalString | HexString | BitsString | IsInteger | ParseInteger
            | Print => 1,
            SliceOfInt | UpdateIndex | Slice => 3,
            UpdateSlice => 4,
            _ => 2,
        })
    }
}
