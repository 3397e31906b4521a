//! The registers that GDB is offered.

use strata_gdb::server::{RegisterClass, ServedRegister};
use strata_isa::{Environment, Model, Slot, SlotKind};

const PROCESS_CSRS: [&str; 13] = [
    "fflags", "frm", "fcsr", "cycle", "time", "instret", "vstart", "vxsat", "vxrm", "vcsr", "vl",
    "vtype", "vlenb",
];

#[derive(Clone, Copy)]
pub(super) enum Home {
    Slot(Slot),
    Csr(u16),
    Privilege,
    Vector(u8),
}

pub(super) fn served_registers(model: &Model) -> Vec<(ServedRegister, Home)> {
    let entry = |name: &str, bits, class, home| {
        (ServedRegister { name: name.to_owned(), bits, class }, home)
    };
    let slot = |kind, class| {
        let info = model.slot_info(model.slot_of_kind(kind)?);
        Some(entry(&info.name, info.width, class, Home::Slot(info.slot)))
    };
    let is_bare = model.environment() == Environment::Bare;
    let general = (0..32).map(SlotKind::Integer).chain([SlotKind::Pc]);
    let floats = (0..32).map(SlotKind::Float).filter(|_| model.csr("fcsr").is_some());
    let csrs = model.csrs().iter().filter(|csr| is_bare || PROCESS_CSRS.contains(&&*csr.name));
    general
        .filter_map(|kind| slot(kind, RegisterClass::General))
        .chain(floats.filter_map(|kind| slot(kind, RegisterClass::Float)))
        .chain(
            csrs.map(|csr| {
                entry(&csr.name, model.xlen(), RegisterClass::Csr, Home::Csr(csr.number))
            }),
        )
        .chain(
            is_bare.then(|| entry("priv", model.xlen(), RegisterClass::Virtual, Home::Privilege)),
        )
        .chain((0..32).filter_map(|number| {
            Some(entry(
                &format!("v{number}"),
                model.vlen()?,
                RegisterClass::Vector,
                Home::Vector(number),
            ))
        }))
        .collect()
}
