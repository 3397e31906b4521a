//! What a core reads from a device is what the model reads there.

use crate::look::Look;
use strata_base::Control;
use strata_machine::Tick;
use strata_rtl::{Devices, Effects};

/// A core with a pipeline loads for an instruction before it retires those in front of that one.
const LOOKAHEAD: usize = 8;

/// The model is back at its tick afterwards.
pub(super) fn with_devices<T>(look: &mut Look, run: impl FnOnce(Devices) -> T) -> T {
    let (model, execution, control) = (&look.code.model, look.modes.active(), Control::default());
    let present = execution.tick();
    let result = run(&mut |retired, address, size| {
        let mut word = None;
        execution.seek(Tick(retired), &control).ok();
        execution
            .rehearse(&mut |hart, host| {
                let ahead =
                    std::iter::from_fn(|| Effects::of(model, hart, host).ok()).take(LOOKAHEAD);
                let mut loads =
                    ahead.flat_map(|effects| effects.transfers).filter(|it| !it.is_store);
                let load = loads.find(|load| load.address.wrapping_sub(address) < size.into());
                word = load.map(|load| load.value << (8 * (load.address - address)));
            })
            .ok();
        word.unwrap_or(0)
    });
    if execution.tick() != present {
        execution.seek(present, &control).ok();
    }
    result
}
