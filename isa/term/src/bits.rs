//! Numbers of a given width.

/// The low `width` bits set.
#[inline]
pub fn mask(width: u32) -> u128 {
    u128::MAX.checked_shr(128 - width).unwrap_or(0)
}

/// Reads `width` bits as two's complement.
#[inline]
pub fn to_signed(width: u32, value: u128) -> i128 {
    (value << (128 - width)) as i128 >> (128 - width)
}
