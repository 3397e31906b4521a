//! L1, RubeVM and RWB. A program that is accepted must lower to TRIL that is.

use crate::{accepted, briefly};
use strata_base::Source;
use strata_languages::{Ending, Options, l1, rubevm, rwb};

fn lowers(ending: Ending, source: &Source) -> bool {
    let language = accepted(ending.open(source, None, &Options::default()));
    language
        .inspect(|language| drop(language.lowered().unit().expect("its TRIL is well formed")))
        .is_some()
}

pub fn l1(input: &[u8]) -> bool {
    let source = Source::from_bytes("input.l1", input);
    if let Some(program) = accepted(l1::read(&source)) {
        _ = l1::interpret(&program, &l1::Run::made_up(&program, 3, &[]), &briefly(), &mut |_| {});
    }
    lowers(Ending::L1, &source)
}

pub fn rubevm(input: &[u8]) -> bool {
    let source = Source::from_bytes("input.rubevm", input);
    if let Some(program) = accepted(rubevm::read(&source, rubevm::USUAL_BITS)) {
        rubevm::synthesise(&program, &briefly(), &mut |_| {});
    }
    lowers(Ending::RubeVm, &source)
}

/// What follows a NUL is a trace.
pub fn rwb(input: &[u8]) -> bool {
    let whole = Source::from_bytes("input.rwb", input);
    let (text, trace) = whole.text().split_once('\0').unwrap_or((whole.text(), ""));
    let source = Source::new(whole.name(), text);
    if let Some(program) = accepted(rwb::read(&source)) {
        rwb::prove(&program, true, &briefly());
        let trace = accepted(program.read_trace(trace));
        trace.and_then(|trace| accepted(trace.window(&program, trace.steps(), 0, &briefly())));
    }
    lowers(Ending::Rwb, &source)
}
