//! Finds the registers that a binding names, and numbers them as slots.

use crate::hart::Home;
use crate::{Model, NoHost, Slot, SlotInfo, SlotKind};
use std::sync::Arc;
use strata_base::Diagnostic;
use strata_term::{MAX_WIDTH, Term};

/// Fills in the model's slots. Its registers must have their initial values, which give the widths.
pub(crate) fn lay_out(model: &mut Model) -> Result<(), Diagnostic> {
    let (state, mut slots) = (model.binding.state.clone(), Vec::new());
    add(model, &mut slots, "pc", SlotKind::Pc, &state.pc, None)?;
    for group in &model.binding.registers {
        for (number, name) in (0..=u8::MAX).zip(&group.names) {
            let kind = if group.group == "float" {
                SlotKind::Float(number)
            } else {
                SlotKind::Integer(number)
            };
            if group.zero && number == 0 {
                let (slot, width) = (Slot(slots.len() as u16), slots[0].width);
                slots.push(SlotInfo {
                    slot,
                    name: name.clone(),
                    alias: None,
                    kind,
                    width,
                    home: None,
                    low: 0,
                    leaf: Term::zero(width),
                });
            } else {
                let sail = group.sail.replace("{}", &number.to_string()).replace("{name}", name);
                add(model, &mut slots, name, kind, &sail, None)?;
            }
            if let Some(added) = slots.last_mut() {
                added.alias = group.prefix.as_ref().map(|prefix| format!("{prefix}{number}"));
            }
        }
    }
    let vectors = model.binding.vectors.clone().zip(vector_parts(model));
    let saturation = vectors.iter().map(|(vectors, _)| ("vxsat", &vectors.saturation));
    for (name, dynamic) in state.dynamic.iter().map(|(name, it)| (&**name, it)).chain(saturation) {
        add(model, &mut slots, name, SlotKind::Other, &dynamic.sail, dynamic.low_bits)?;
        if let Some(low_bits) = dynamic.low_bits {
            model.partly_dynamic.push((find(model, &dynamic.sail)?.register, low_bits));
        }
    }
    for (name, sail) in &state.counters {
        add(model, &mut slots, name, SlotKind::Counter, sail, None)?;
    }
    let scalars = slots.len();
    if let Some((vectors, parts)) = &vectors {
        add_vectors(model, &mut slots, &vectors.sail, *parts)?;
    }
    let indexed = model.binding.registers.iter().filter_map(|group| group.indexed.as_ref());
    for name in state.changing.iter().chain(&state.modes).chain(indexed) {
        find(model, name)?;
    }
    let scratch =
        state.scratch.iter().chain(&state.next_pc).map(|name| Ok(find(model, name)?.register));
    let scratch = scratch.collect::<Result<_, Diagnostic>>()?;

    let width_at = |home| model.initial.at(home).and_then(|value| value.width()).unwrap_or(1);
    let homes: Vec<_> = slots
        .iter()
        .filter_map(|info| Some((info.home?, info.slot, width_at(info.home?))))
        .collect();
    model.slots_by_home =
        homes.iter().filter(|it| it.2 <= 64).map(|&(home, slot, _)| (home, slot)).collect();
    model.holds_slots = vec![false; model.program.globals.len()];
    homes.iter().for_each(|(home, ..)| model.holds_slots[home.register.index()] = true);
    model.too_wide = homes.iter().filter(|it| it.2 > MAX_WIDTH).map(|it| it.0.register).collect();
    let first_part = slots.get(scalars).and_then(|info| info.home);
    let vector_file = first_part.filter(|home| home.element.is_some()).map(|home| home.register);
    let positions = model.layout.positions.clone();
    model.layout =
        Arc::new(crate::hart::Layout { slots, scratch, positions, scalars, vector_file });
    model.initial.layout = model.layout.clone();
    Ok(())
}

/// The slots in each vector register, if the configuration has any.
fn vector_parts(model: &Model) -> Option<u8> {
    let vlen =
        model.call_on(&mut model.initial.clone(), &mut NoHost::default(), "strata_vlen", &[]);
    u8::try_from(vlen.ok()?.as_u64()? / 64).ok().filter(|&parts| parts > 0)
}

fn add_vectors(
    model: &Model,
    slots: &mut Vec<SlotInfo>,
    sail: &str,
    parts: u8,
) -> Result<(), Diagnostic> {
    let file = sail.strip_suffix("[{}]").map(|name| find(model, name)).transpose()?;
    for register in 0..32u8 {
        let whole =
            file.map_or_else(|| find(model, &sail.replace("{}", &register.to_string())), Ok)?;
        for part in 0..parts {
            let element = file.map(|_| u32::from(register) * u32::from(parts) + u32::from(part));
            let (home, slot) = (Home { element, ..whole }, Slot(slots.len() as u16));
            let width = if file.is_some() { 64 } else { 64 * u32::from(parts) };
            if model.initial.at(home).and_then(|value| value.width()) != Some(width) {
                let message = format!("the binding names `{sail}`, which is not of {width} bits");
                return Err(model.binding.error(sail, message));
            }
            slots.push(SlotInfo {
                slot,
                name: format!("v{register}.{part}"),
                alias: None,
                kind: SlotKind::Vector { register, part },
                width: 64,
                home: Some(home),
                low: if file.is_some() { 0 } else { 64 * u32::from(part) },
                leaf: Term::register(slot.0, 64),
            });
        }
    }
    Ok(())
}

fn add(
    model: &Model,
    slots: &mut Vec<SlotInfo>,
    name: &str,
    kind: SlotKind,
    sail: &str,
    low_bits: Option<u32>,
) -> Result<(), Diagnostic> {
    let home = find(model, sail)?;
    let whole = model.initial.at(home).and_then(|value| value.as_term()).map_or(0, Term::width);
    if !(1..=64).contains(&whole) || low_bits.is_some_and(|low| low == 0 || low >= whole) {
        return Err(model.binding.error(
            sail,
            format!("the binding names `{sail}`, which is not a bool or 1 to 64 bits that fit"),
        ));
    }
    let (slot, width) = (Slot(slots.len() as u16), low_bits.unwrap_or(whole));
    slots.push(SlotInfo {
        slot,
        name: name.into(),
        alias: None,
        kind,
        width,
        home: Some(home),
        low: 0,
        leaf: Term::register(slot.0, width),
    });
    Ok(())
}

/// Reads `name` or `name[element]`.
fn find(model: &Model, sail: &str) -> Result<Home, Diagnostic> {
    let indexed = sail.strip_suffix(']').and_then(|rest| rest.split_once('['));
    let element = indexed.and_then(|(name, element)| Some((name, element.parse().ok()?)));
    let register = model.register(element.map_or(sail, |found| found.0));
    let missing = || {
        let message = format!("the binding names the register `{sail}`, which the model lacks");
        model.binding.error(sail, message)
    };
    Ok(Home { register: register.ok_or_else(missing)?, element: element.map(|found| found.1) })
}
