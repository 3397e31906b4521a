//! A session's strata, and which of them the user is in.

use super::{Claim, Stratum, strata_of};
use crate::look::Look;
use crate::travel::Travel;
use std::any::Any;
use strata_protocol::{Command, Error, StratumName};
use strata_subject::Subject;

pub(crate) struct Stack {
    /// Highest first.
    strata: Vec<Box<dyn Stratum>>,
    /// The one that the user chose. Where it does not exist, the nearest towards machine code stands in.
    chosen: usize,
}

impl Stack {
    pub fn new(subject: &Subject) -> Self {
        Self { strata: strata_of(subject), chosen: 0 }
    }

    /// The stratum of one type, for the commands that only it has.
    pub fn find<T: Stratum>(&mut self) -> Option<&mut T> {
        self.strata.iter_mut().find_map(|stratum| (&mut **stratum as &mut dyn Any).downcast_mut())
    }

    pub fn has<T: Stratum>(&self) -> bool {
        self.strata.iter().any(|stratum| (&**stratum as &dyn Any).is::<T>())
    }

    /// Puts a stratum above all others, in place of any of its type, and goes there.
    pub fn put_on_top<T: Stratum>(&mut self, stratum: T, look: &mut Look) {
        self.remove::<T>();
        self.strata.insert(0, Box::new(stratum));
        self.set_chosen(0, look);
    }

    pub fn put_at_bottom(&mut self, stratum: impl Stratum) {
        self.strata.push(Box::new(stratum));
    }

    pub fn remove<T: Stratum>(&mut self) {
        if let Some(index) = self.strata.iter().position(|it| (&**it as &dyn Any).is::<T>()) {
            self.strata.remove(index);
            self.chosen -= usize::from(index < self.chosen);
        }
    }

    fn index_of(&self, name: StratumName) -> Option<usize> {
        self.strata.iter().rposition(|stratum| stratum.name() == name)
    }

    fn machine_index(&self) -> usize {
        self.index_of(StratumName::Machine).expect("every subject has machine code")
    }

    fn present_index(&self, look: &mut Look) -> usize {
        let machine = self.machine_index();
        let mut exists = |&index: &usize| self.strata[index].exists(look);
        let above = (self.chosen..machine).find(&mut exists);
        above.or_else(|| (machine + 1..=self.chosen).rfind(exists)).unwrap_or(machine)
    }

    /// The stratum that the session is in.
    pub fn present(&mut self, look: &mut Look) -> &mut dyn Stratum {
        let index = self.present_index(look);
        &mut *self.strata[index]
    }

    /// The name of the present stratum; and every stratum, with whether it is that one.
    pub fn each(
        &mut self,
        look: &mut Look,
    ) -> (StratumName, impl Iterator<Item = (&mut Box<dyn Stratum>, bool)> + use<'_>) {
        let present = self.present_index(look);
        let name = self.strata[present].name();
        let each = self.strata.iter_mut().enumerate();
        (name, each.map(move |(index, stratum)| (stratum, index == present)))
    }

    /// Offers a command to each stratum, from the highest down.
    pub fn offer(
        &mut self,
        command: &Command,
        travel: &mut Travel,
    ) -> Result<Option<Claim>, Error> {
        let present = self.present(&mut travel.look()).name();
        let mut claims = self.strata.iter_mut().map(|it| it.claim(command, present, travel));
        claims.find_map(Result::transpose).transpose()
    }

    fn set_chosen(&mut self, index: usize, look: &mut Look) {
        self.chosen = index;
        look.cursor.is_in_source = index < self.machine_index();
    }

    fn enter(&mut self, index: usize, look: &mut Look) -> Result<(), Error> {
        if index < self.machine_index() && !self.strata[index].exists(look) {
            return Err(no_source(look));
        }
        self.strata[index].enter(look)?;
        self.set_chosen(index, look);
        Ok(())
    }

    /// `stratum NAME`. `source` stands for the highest.
    pub fn choose(&mut self, name: StratumName, look: &mut Look) -> Result<(), Error> {
        let index = if name == StratumName::Source { Some(0) } else { self.index_of(name) };
        let absent = || Error::refused(format!("this session has no {name} stratum"));
        self.enter(index.ok_or_else(absent)?, look)
    }

    pub fn descend(&mut self, look: &mut Look) -> Result<(), Error> {
        let (present, machine) = (self.present_index(look), self.machine_index());
        let name = self.strata[present].name();
        let is_next = |&index: &usize| {
            let stratum = &self.strata[index];
            stratum.name() != name && (index >= machine || stratum.exists(look))
        };
        match (present + 1..self.strata.len()).find(is_next) {
            Some(below) => self.enter(below, look),
            None if name == StratumName::Sail => {
                Err(Error::refused("Sail is the lowest stratum; `step` goes into its calls"))
            }
            None => Err(Error::refused(format!("{name} is the lowest stratum"))),
        }
    }

    pub fn ascend(&mut self, look: &mut Look) -> Result<(), Error> {
        let present = self.present_index(look);
        let Some(above) = self.above(present, look) else {
            return Err(match self.strata[present].name() {
                StratumName::Source => Error::refused("source is the highest stratum"),
                _ => no_source(look),
            });
        };
        self.strata[above].enter(look)?;
        // From the highest stratum here, the session rises further wherever it can.
        let chosen = if self.above(above, look).is_none() { 0 } else { above };
        self.set_chosen(chosen, look);
        Ok(())
    }

    /// The nearest stratum of another name above this one, among those that exist here.
    fn above(&self, index: usize, look: &mut Look) -> Option<usize> {
        let name = self.strata[index].name();
        self.strata[..index].iter().rposition(|it| it.name() != name && it.exists(look))
    }
}

fn no_source(look: &mut Look) -> Error {
    let here = look.code.address(look.pc());
    Error::refused(format!(
        "there is no source at {here}, so machine code is the highest stratum here"
    ))
}
