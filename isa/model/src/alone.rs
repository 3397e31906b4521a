//! One instruction, tried in a world that holds nothing else.

use crate::{AccessKind, Hart, Host, HostStop, Model, Request};
use strata_term::Term;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// With this cause. Any load or store is an access fault.
    Traps(u64),
    Waits,
    /// It completes, or the model fails.
    Other,
}

impl Model {
    /// How a tick of a copy of the hart ends, with `word` at its pc.
    pub fn try_alone(&self, hart: &Hart, word: u32) -> Ending {
        let mut world = World { word, pc: hart.get(self.pc()), ending: Ending::Other };
        self.step(&mut hart.clone(), &mut world).ok();
        world.ending
    }
}

struct World {
    word: u32,
    pc: u64,
    ending: Ending,
}

impl Host for World {
    fn permits(&mut self, request: &Request) -> Result<Term, HostStop> {
        Ok(Term::bool(request.kind == AccessKind::Fetch))
    }

    fn read(&mut self, request: &Request) -> Result<Term, HostStop> {
        let offset = request.address.as_u64().map(|address| address.wrapping_sub(self.pc));
        let offset = offset.filter(|&offset| offset < 4).ok_or(HostStop)?;
        Ok(Term::constant(8 * request.size, (self.word >> (8 * offset)).into()))
    }

    fn write(&mut self, _: &Request, _: Term) -> Result<(), HostStop> {
        Err(HostStop)
    }

    fn trap(&mut self, cause: Term, _: Term) -> Result<(), HostStop> {
        self.ending = cause.as_u64().map_or(Ending::Other, Ending::Traps);
        Err(HostStop)
    }

    fn wait(&mut self) {
        self.ending = Ending::Waits;
    }
}
