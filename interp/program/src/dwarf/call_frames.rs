//! Call-frame information, from `.debug_frame` and `.eh_frame`.

use super::{DebugInfo, RangeMap, Reader, until_error};
use crate::FrameRule;
use gimli::{
    BaseAddresses, CfaRule, CieOrFde, DebugFrame, EhFrame, FrameDescriptionEntry, RegisterRule,
    UnwindContext, UnwindSection,
};

pub(super) struct CallFrames {
    debug: Table<DebugFrame<Reader>>,
    exceptions: Table<EhFrame<Reader>>,
}

struct Table<S> {
    section: S,
    bases: BaseAddresses,
    /// By address before the bias.
    entries: RangeMap<FrameDescriptionEntry<Reader>>,
}

impl DebugInfo {
    fn call_frames(&self) -> &CallFrames {
        self.call_frames.get_or_init(|| {
            let (address, data) = self.section(".eh_frame");
            let (mut debug, mut exceptions) =
                (DebugFrame::from(self.section(".debug_frame").1), EhFrame::from(data));
            debug.set_address_size((self.xlen / 8) as u8);
            exceptions.set_address_size((self.xlen / 8) as u8);
            CallFrames { debug: self.table(debug, 0), exceptions: self.table(exceptions, address) }
        })
    }

    pub(super) fn end_of_function(&self, pc: u64) -> Option<u64> {
        let (frames, linked) = (self.call_frames(), pc.wrapping_sub(self.bias));
        let entry =
            frames.debug.entries.get(linked).or_else(|| frames.exceptions.entries.get(linked))?;
        Some(entry.end_address().wrapping_add(self.bias))
    }

    pub fn frame_rule(&self, pc: u64) -> Option<FrameRule> {
        let (frames, linked) = (self.call_frames(), pc.wrapping_sub(self.bias));
        frames.debug.rule(linked).or_else(|| frames.exceptions.rule(linked))
    }

    fn table<S: UnwindSection<Reader>>(&self, section: S, address: u64) -> Table<S> {
        let bases = BaseAddresses::default().set_eh_frame(address);
        let mut all = section.entries(&bases);
        let descriptions = until_error(|| all.next()).filter_map(|entry| match entry {
            CieOrFde::Fde(partial) => partial.parse(S::cie_from_offset).ok(),
            CieOrFde::Cie(_) => None,
        });
        let kept = descriptions
            .filter(|entry| self.is_text(entry.initial_address().wrapping_add(self.bias)));
        let entries = RangeMap::new(
            kept.map(|entry| (entry.initial_address()..entry.end_address(), entry)).collect(),
        );
        Table { section, bases, entries }
    }
}

impl<S: UnwindSection<Reader>> Table<S> {
    fn rule(&self, address: u64) -> Option<FrameRule> {
        let entry = self.entries.get(address)?;
        let mut context = UnwindContext::new();
        let row = entry
            .unwind_info_for_address(&self.section, &self.bases, &mut context, address)
            .ok()?;
        let CfaRule::RegisterAndOffset { register, offset } = *row.cfa() else { return None };
        let mut rule = FrameRule {
            base: register.0,
            offset,
            return_column: entry.cie().return_address_register().0,
            ..FrameRule::leaf()
        };
        for (register, how) in row.registers() {
            match how {
                RegisterRule::Offset(offset) => rule.saved.push((register.0, *offset)),
                RegisterRule::Register(other) => rule.moved.push((register.0, Some(other.0))),
                RegisterRule::SameValue => {}
                _ => rule.moved.push((register.0, None)),
            }
        }
        Some(rule)
    }
}
