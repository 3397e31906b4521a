//! Which of a program's bytes lie in flash, and which blocks must be erased for them.

use crate::{Range, RangeKind};
use std::collections::BTreeSet;

#[derive(Debug, Default)]
pub(crate) struct Placement<'a> {
    pub in_memory: Vec<(u64, &'a [u8])>,
    pub in_flash: Vec<(u64, &'a [u8])>,
    /// By start and size.
    pub blocks: BTreeSet<(u64, u64)>,
}

impl<'a> Placement<'a> {
    /// A part is cut wherever it enters or leaves a flash region, since each has its own blocks.
    pub fn of(parts: &[(u64, &'a [u8])], map: &[Range]) -> Self {
        let flash = || {
            map.iter().filter_map(|range| match range.kind {
                RangeKind::Flash { block } => Some((range, block)),
                _ => None,
            })
        };
        let mut placement = Self::default();
        for &(mut address, mut rest) in parts {
            while !rest.is_empty() {
                let region = flash().find(|(range, _)| range.contains(address));
                let room = match region {
                    Some((range, _)) => Some(range.size - address.wrapping_sub(range.start)),
                    None => flash()
                        .filter_map(|(range, _)| range.start.checked_sub(address))
                        .filter(|&gap| gap > 0)
                        .min(),
                };
                let length = room.unwrap_or(u64::MAX).min(rest.len() as u64);
                let piece;
                (piece, rest) = rest.split_at(length as usize);
                match region {
                    Some((range, block)) => placement.flash(address, piece, range, block),
                    None => placement.in_memory.push((address, piece)),
                }
                address = address.wrapping_add(length);
            }
        }
        placement
    }

    /// Blocks are counted from the start of their region, which need not be a multiple of their size.
    fn flash(&mut self, address: u64, piece: &'a [u8], region: &Range, block: u64) {
        let offset = address.wrapping_sub(region.start);
        for index in offset / block..(offset + piece.len() as u64).div_ceil(block) {
            let size = block.min(region.size - index * block);
            self.blocks.insert((region.start.wrapping_add(index * block), size));
        }
        self.in_flash.push((address, piece));
    }
}

#[test]
fn each_region_is_erased_by_its_own_blocks() {
    let flash = |start, size, block| Range { kind: RangeKind::Flash { block }, start, size };
    let map = [flash(0x1000, 0x200, 0x100), flash(0x1200, 0x1000, 0x800)];
    let placement =
        Placement::of(&[(0xff0, &[1; 0x10]), (0x1180, &[2; 0x100]), (0x1a10, &[])], &map);
    assert_eq!(Vec::from_iter(placement.blocks), [(0x1100, 0x100), (0x1200, 0x800)]);
    assert_eq!(placement.in_flash, [(0x1180, &[2; 0x80][..]), (0x1200, &[2; 0x80][..])]);
    assert_eq!(placement.in_memory, [(0xff0, &[1; 0x10][..])]);

    let across = Placement::of(&[(0xff0, &[3; 0x1220])], &map);
    assert_eq!(across.in_memory, [(0xff0, &[3; 0x10][..]), (0x2200, &[3; 0x10][..])]);
}
