//! BTOR2, and what it is compiled into.

use crate::{accepted, files};
use strata_base::Source;
use strata_rtl::{Design, Seed};

const BINDING: &str = "memory = 'imem'\nretire = 'retire'\nstate = { pc = 'pc' }";

pub fn btor(input: &[u8]) -> bool {
    let design = Design::from_btor(
        &Source::from_bytes("input.btor", input),
        &Source::new("core.toml", BINDING),
    );
    let Some(design) = accepted(design) else { return false };
    let mut core = Seed::default().core(&design.into());
    for _ in 0..4 {
        core.firings();
        core.advance(&mut |_, _, _| 0);
    }
    true
}

pub fn seeds() -> Vec<Vec<u8>> {
    files("tests/fuzz/seeds", "btor")
}
