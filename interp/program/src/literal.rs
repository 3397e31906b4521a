//! Numbers as users write them.

/// Decimal, `0x`, `0b` or `0o`, in either case, with `_` allowed between digits.
pub fn parse_unsigned(text: &str) -> Option<u128> {
    let text = text.to_ascii_lowercase();
    let prefixes = [("0x", 16), ("0b", 2), ("0o", 8), ("", 10)];
    let (digits, radix) = prefixes
        .into_iter()
        .find_map(|(prefix, radix)| Some((text.strip_prefix(prefix)?, radix)))?;
    let starts_with_digit = digits.starts_with(|first: char| first.is_digit(radix));
    u128::from_str_radix(&digits.replace('_', ""), radix).ok().filter(|_| starts_with_digit)
}

/// The bits of a decimal float, `inf` or `nan`, rounded once to a float of `bits` bits.
pub fn parse_float(text: &str, bits: u32) -> Option<u64> {
    match bits {
        32 => text.parse::<f32>().ok().map(|value| u64::from(value.to_bits())),
        64 => text.parse::<f64>().ok().map(f64::to_bits),
        _ => None,
    }
}
