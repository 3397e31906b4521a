//! The platform-level interrupt controller, by "RISC-V PLIC" 1.0.

use super::device::{Device, Now, Signal};
use super::wire::{MOST_HARTS, Plic, SOURCES};
use strata_machine::Halt;

const HIGHEST_PRIORITY: u8 = 7;

/// Each has the number of its source or its context.
enum Register {
    Priority(usize),
    Pending,
    Enabled(usize),
    Threshold(usize),
    Claim(usize),
}

impl Register {
    fn at(offset: u64) -> Option<Self> {
        let index = |base: u64, stride: u64, count: usize| {
            let distance = offset.checked_sub(base).filter(|it| it.is_multiple_of(stride))?;
            Some((distance / stride) as usize).filter(|&index| index < count)
        };
        let context = |base, stride| index(base, stride, 2 * MOST_HARTS);
        (index(0, 4, SOURCES).filter(|&source| source != 0).map(Self::Priority))
            .or((offset == 0x1000).then_some(Self::Pending))
            .or(context(0x2000, 0x80).map(Self::Enabled))
            .or(context(0x20_0000, 0x1000).map(Self::Threshold))
            .or(context(0x20_0004, 0x1000).map(Self::Claim))
    }
}

impl Plic {
    pub fn hear(&mut self, source: u32, signal: Signal) {
        self.pending |= match signal {
            Signal::Quiet => 0,
            Signal::Level => 1 << source & !self.claimed,
            Signal::Pulse => 1 << source,
        };
    }

    /// The source that interrupts a context. Of equals, the lowest wins.
    pub fn most_urgent(&self, context: usize) -> Option<usize> {
        let ready =
            Some(self.pending & !self.claimed & self.enabled[context]).filter(|&it| it != 0)?;
        let sources = (1..SOURCES).rev().filter(|source| ready >> source & 1 == 1);
        let best = sources.max_by_key(|&source| self.priorities[source]);
        best.filter(|&source| self.priorities[source] > self.thresholds[context])
    }

    fn claim(&mut self, context: usize) -> u32 {
        let Some(source) = self.most_urgent(context) else { return 0 };
        self.pending &= !(1 << source);
        self.claimed |= 1 << source;
        source as u32
    }
}

impl Device for Plic {
    fn read(&mut self, offset: u64, _: u32, _: Now) -> u64 {
        u64::from(match Register::at(offset) {
            Some(Register::Priority(source)) => self.priorities[source].into(),
            Some(Register::Pending) => self.pending,
            Some(Register::Enabled(context)) => self.enabled[context],
            Some(Register::Threshold(context)) => self.thresholds[context].into(),
            Some(Register::Claim(context)) => self.claim(context),
            None => 0,
        })
    }

    fn write(&mut self, offset: u64, _: u32, value: u64, _: Now) -> Result<(), Halt> {
        let (value, priority) = (value as u32, value as u8 & HIGHEST_PRIORITY);
        match Register::at(offset) {
            Some(Register::Priority(source)) => self.priorities[source] = priority,
            Some(Register::Enabled(context)) => self.enabled[context] = value & !1,
            Some(Register::Threshold(context)) => self.thresholds[context] = priority,
            Some(Register::Claim(_)) => self.claimed &= !1u32.checked_shl(value).unwrap_or(0),
            Some(Register::Pending) | None => {}
        }
        Ok(())
    }
}
