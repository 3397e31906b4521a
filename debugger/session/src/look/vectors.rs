//! Vector registers as rows to show: `1 2 (3) 4 | 0 0` has a masked lane, and a tail of two.

use crate::look::Look;
use std::ops::Range;
use strata_protocol::view::{LaneRole, RegisterGroup, RegisterRow};
use strata_term::Term;

impl Look<'_> {
    /// Whether the next instruction has a `vm` bit of 0.
    fn is_masked(&mut self) -> bool {
        let pc = self.pc();
        let word = self.instruction_at(pc).map(|instruction| instruction.word);
        let model = &self.code.model;
        let fields =
            word.filter(|&it| model.is_vector_word(it)).and_then(|it| model.fields(it).ok());
        fields.iter().flatten().any(|field| field.name == "vm" && field.value.as_u64() == Some(0))
    }

    /// A register is taken to be where it would be in a group of the present size.
    pub(crate) fn vector_rows(&mut self, registers: Range<u8>) -> Vec<RegisterRow> {
        let (hart, is_masked, model) = (self.visible_hart(), self.is_masked(), &self.code.model);
        let (Some(vlen), setting) = (model.vlen(), model.vector_setting(&hart)) else {
            return Vec::new();
        };
        let width = setting.map_or(64, |setting| setting.width);
        let read = |register, width, index| {
            model.lane(register, width, index).map(|lane| lane.within(hart.term(lane.slot)))
        };
        let role = |register: u8, lane: u32| {
            let Some(setting) = setting else { return LaneRole::Active };
            let element = u32::from(register % setting.registers()) * (vlen / width) + lane;
            match read(0, 1, element) {
                _ if element >= setting.length => LaneRole::Tail,
                Some(Term::FALSE) if is_masked => LaneRole::Masked,
                _ => LaneRole::Active,
            }
        };
        let row = |register: u8| {
            let lane = |index: u32| {
                let bits = read(register, width, index)?;
                let text = bits.as_u64().map_or_else(|| "?".to_owned(), |it| format!("{it:x}"));
                let own = role(register, index);
                let begins_tail = index == 0 || role(register, index - 1) != LaneRole::Tail;
                let text = match own {
                    LaneRole::Masked => format!("({text})"),
                    LaneRole::Tail if begins_tail => format!("| {text}"),
                    _ => text,
                };
                Some((text, own))
            };
            let lanes = Vec::from_iter((0..vlen / width).filter_map(lane));
            let parts = || model.vector_register(register).iter().map(|info| info.slot);
            let previous = self.cursor.previous.as_ref();
            RegisterRow {
                name: format!("v{register}"),
                group: RegisterGroup::Vector,
                value: Vec::from_iter(lanes.iter().map(|lane| &*lane.0)).join(" "),
                bits: parts().all(|slot| hart.term(slot).is_zero()).then_some(0),
                changed: previous
                    .is_some_and(|old| parts().any(|it| old.term(it) != hart.term(it))),
                lanes,
                ..RegisterRow::default()
            }
        };
        registers.map(row).collect()
    }
}
