//! Where in the code a breakpoint is, which changes as libraries come and go.

use super::condition::Condition;
use strata_property::Expression;
use strata_protocol::Error;
use strata_protocol::command::Location;
use strata_subject::CodeMap;

pub(crate) struct Placement {
    pub location: Location,
    /// None while it waits for its code to be loaded.
    pub sites: Vec<Site>,
    pub description: String,
    /// Whether it is outside the program's own file, and so must be placed again when code comes or goes.
    pub follows_libraries: bool,
    pub purpose: Purpose,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Purpose {
    Break,
    /// With one of a target's hardware breakpoints.
    HardwareBreak,
    Print(strata_protocol::command::Printf),
    Catch(TellingCall),
}

/// A function of the Itanium C++ ABI, whose call tells of an event.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct TellingCall {
    /// The word after `catch`.
    pub event: &'static str,
    pub meaning: &'static str,
}

/// One address of a breakpoint, with its condition as it reads there.
pub(crate) struct Site {
    pub address: u64,
    /// How many inlined calls that start there a hit leaves unentered.
    pub unentered: usize,
    pub condition: Option<Condition>,
}

impl Placement {
    pub fn new(
        location: &Location,
        addresses: &[u64],
        condition: Option<&Expression>,
        purpose: Purpose,
        code: &CodeMap,
    ) -> Result<Self, Error> {
        let is_named = matches!(location, Location::Name(_) | Location::Line(Some(_), _));
        let is_own = addresses.iter().any(|&address| code.program().contains(address));
        let mut placement = Self {
            location: location.clone(),
            sites: Vec::new(),
            description: String::new(),
            follows_libraries: is_named && !is_own,
            purpose,
        };
        placement.place(addresses, condition, code).map(|()| placement)
    }

    pub fn addresses(&self) -> Vec<u64> {
        self.sites.iter().map(|site| site.address).collect()
    }

    /// Changes nothing if the condition names something that does not exist at one of them.
    pub fn place(
        &mut self,
        addresses: &[u64],
        condition: Option<&Expression>,
        code: &CodeMap,
    ) -> Result<(), Error> {
        let site = |&address: &u64| {
            let unentered =
                code.inline_stack(address).map_or(0, |calls| calls.unentered_for(&self.location));
            let condition =
                condition.map(|it| Condition::at(address, unentered, it, code)).transpose()?;
            Ok(Site { address, unentered, condition })
        };
        self.sites = addresses.iter().map(site).collect::<Result<_, Error>>()?;
        self.description = self.describe(code);
        Ok(())
    }

    fn describe(&self, code: &CodeMap) -> String {
        let Some(&Site { address, unentered, .. }) = self.sites.first() else {
            return match &self.location {
                Location::Line(Some(file), line) => {
                    format!("{file}:{line}, once its library is loaded")
                }
                Location::Name(name) => format!("{name}, once its library is loaded"),
                _ => String::new(),
            };
        };
        let place = code.inline_stack(address).map(|calls| match unentered {
            0 => code.place_at(address).unwrap_or(calls.statement.place),
            unentered => calls.place(unentered),
        });
        let mut description = code.address(address);
        description.extend(place.map(|place| format!(" at {place}")));
        description
            .extend((self.sites.len() > 1).then(|| format!(" and {} more", self.sites.len() - 1)));
        description
    }
}
