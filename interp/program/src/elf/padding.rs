//! Trims the padding of `R_RISCV_ALIGN`. An assembler leaves the most that could be needed, so code
//! is not aligned until the linker has done this.

use super::stubs::fill_with_nops;
use goblin::elf::{Reloc, reloc::R_RISCV_ALIGN};

/// What was taken out of one section.
#[derive(Clone, Default)]
pub(super) struct Cuts {
    /// The old offset at which each cut ends, and how much had gone by then.
    ends: Vec<(u64, u64)>,
}

impl Cuts {
    /// Moves the section's bytes down over the cuts. `None` if some padding is impossible.
    pub fn make(section: &mut [u8], relocations: &[Reloc]) -> Option<Self> {
        let mut paddings: Vec<(usize, usize)> = relocations
            .iter()
            .filter(|entry| entry.r_type == R_RISCV_ALIGN)
            .map(|entry| (entry.r_offset as usize, entry.r_addend.unwrap_or(0) as usize))
            .collect();
        paddings.sort_unstable();
        let (mut cuts, mut read, mut written) = (Self::default(), 0, 0);
        for (start, length) in paddings {
            let end = start.checked_add(length).filter(|&end| end <= section.len())?;
            let kept = start.checked_sub(read)?;
            section.copy_within(read..start, written);
            written += kept;
            let aligned = written.next_multiple_of((length + 1).next_power_of_two());
            fill_with_nops(section[..end].get_mut(written..aligned)?);
            (read, written) = (end, aligned);
            cuts.ends.push((end as u64, (read - written) as u64));
        }
        section.copy_within(read.., written);
        Some(cuts)
    }

    /// Where an old offset is now.
    pub fn moved(&self, offset: u64) -> u64 {
        let before = &self.ends[..self.ends.partition_point(|&(end, _)| end <= offset)];
        offset - before.last().map_or(0, |&(_, gone)| gone)
    }
}
