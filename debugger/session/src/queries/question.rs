//! A query with its names looked up.

use crate::look::Look;
use crate::scope::FrameScope;
use crate::stops::{Caught, Condition, Lifetime, Placement, Purpose, Watched};
use strata_isa::Environment;
use strata_machine::{Breakpoint, Triggers, Watch, WatchKind};
use strata_property::Expression;
use strata_protocol::Error;
use strata_protocol::command::{Location, Query, WatchAccess};

pub(super) enum Question {
    Calls(Placement),
    Visits(Placement, Option<Expression>),
    Writes(Box<Watched>),
    SystemCalls(Caught, Option<Expression>),
}

impl Question {
    pub fn new(query: &Query, condition: Option<&str>, look: &mut Look) -> Result<Self, Error> {
        let condition = condition.map(|text| Expression::parse("condition", text)).transpose()?;
        let mut place = |location: &Location| {
            Placement::new(
                location,
                &look.locate(location)?,
                condition.as_ref(),
                Purpose::Break,
                look.code,
            )
        };
        Ok(match query {
            Query::Calls(function) => Self::Calls(place(&Location::Name(function.clone()))?),
            Query::Visits(location, text) => {
                let placement = place(location)?;
                let expression =
                    text.as_ref().map(|text| Expression::parse("expression", text)).transpose()?;
                if let (Some(expression), Some(site)) = (&expression, placement.sites.first()) {
                    Condition::check_names(site.address, site.unentered, expression, look.code)?;
                }
                Self::Visits(placement, expression)
            }
            Query::Writes(text) => {
                let lifetime = Lifetime::of_selected_frame(look);
                let stack =
                    look.code.registers.stack_pointer(look.modes.active().machine()).unwrap_or(0);
                let scope = FrameScope::new(look.code, look.modes.active());
                let scope = &mut scope.in_frame(look.cursor.level());
                let mut watched = Watched::new(text, WatchAccess::Change, look.code, scope)?;
                watched.lifetime = lifetime.filter(|_| watched.needs_frame(stack, scope));
                watched.set_condition(condition.as_ref(), scope)?;
                watched.owner = Some(look.modes.active().viewpoint());
                Self::Writes(Box::new(watched))
            }
            Query::Races => return Err(Error::refused("`history races` takes no condition")),
            Query::SystemCalls(_) if look.code.model.environment() != Environment::User => {
                return Err(Error::refused("a bare machine makes no system calls"));
            }
            Query::SystemCalls(names) => {
                look.modes.need_concrete("lists of system calls")?;
                Self::SystemCalls(Caught::system_calls(names)?, condition)
            }
        })
    }

    pub fn triggers(&self) -> Triggers {
        let mut triggers = Triggers::default();
        match self {
            Self::Calls(placement) | Self::Visits(placement, _) => {
                triggers.breakpoints.extend(placement.sites.iter().map(|site| Breakpoint {
                    address: site.address,
                    condition: site.condition.as_ref().and_then(|condition| condition.term),
                }));
            }
            // A store of the same value is a write, and a system call's write shows only as a change.
            Self::Writes(watched) => {
                let stores =
                    watched.memory.iter().map(|&it| Watch { kind: WatchKind::Write, ..it });
                triggers
                    .watches
                    .extend(stores.filter(|_| watched.is_fixed()).chain(watched.memory.clone()));
                triggers.registers.clone_from(&watched.registers);
                triggers.csrs.clone_from(&watched.csrs);
            }
            Self::SystemCalls(caught, _) => caught.add_to(&mut triggers),
        }
        triggers
    }
}
