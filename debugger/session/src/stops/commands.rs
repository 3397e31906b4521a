//! The commands that set breakpoints, watchpoints and catchpoints.

use super::events::Caught;
use super::lifetime::Lifetime;
use super::placement::{Placement, Purpose, TellingCall};
use super::watched::Watched;
use super::{Kind, Point, Stops};
use crate::look::Look;
use crate::scope::FrameScope;
use regex_lite::Regex;
use std::collections::BTreeSet;
use strata_isa::Environment;
use strata_program::SymbolKind;
use strata_property::Expression;
use strata_protocol::command::{Event, Location, Stopping, WatchAccess};
use strata_protocol::{Confirmation, Error, Listing, Mode, Reply};

/// The most breakpoints that one `rbreak` sets.
const MOST_MATCHES: usize = 1000;

pub(super) fn parse_condition(text: Option<&str>) -> Result<Option<(String, Expression)>, Error> {
    text.map(|text| Ok((text.to_owned(), Expression::parse("condition", text)?))).transpose()
}

fn expression_of(condition: &Option<(String, Expression)>) -> Option<&Expression> {
    condition.as_ref().map(|(_, expression)| expression)
}

fn pattern(text: &str) -> Result<Regex, Error> {
    Regex::new(text)
        .map_err(|why| Error::refused(format!("`{text}` is no regular expression: {why}")))
}

impl Stops {
    pub(crate) fn command(&mut self, look: &mut Look, command: &Stopping) -> Result<Reply, Error> {
        Ok(match command {
            Stopping::Catch { event, condition, temporary } => {
                self.add_catchpoint(look, event, condition.as_deref(), *temporary)?
            }
            Stopping::Matching(text) => self.add_matching(look, text)?.into(),
            Stopping::Printf(location, printf) => {
                crate::look::check_printf(printf)?;
                self.add_in_code(look, location, None, false, Purpose::Print(printf.clone()))?
            }
            &Stopping::Ignore(id, count) => {
                let index = self.find(&[id])?[0];
                self.points[index].ignored = count;
                Confirmation::HitsIgnored { id, count }.into()
            }
            Stopping::Commands(ids, body) => {
                let latest = Vec::from_iter(self.latest.clone());
                let ids = if ids.is_empty() { &latest } else { ids };
                if ids.is_empty() {
                    return Err(Error::refused("there is no breakpoint to give commands to"));
                }
                self.find(ids)?
                    .into_iter()
                    .for_each(|index| self.points[index].commands = body.clone());
                Reply::message("")
            }
            Stopping::Handle { signals, stops, passes } => {
                let numbers = self.signals.set(signals, *stops, *passes)?;
                self.signals.table(numbers, look.modes.current() == Mode::Remote).into()
            }
            Stopping::Skip(text) => {
                self.skips.0.push(pattern(text)?);
                let patterns = self.skips.0.iter().map(Regex::to_string).collect();
                Confirmation::Skipping { patterns }.into()
            }
            Stopping::SkipNone => {
                self.skips.0.clear();
                Confirmation::Skipping { patterns: Vec::new() }.into()
            }
            Stopping::Request(triggers) => {
                self.requested = triggers.clone();
                Reply::message("")
            }
        })
    }

    pub(crate) fn add_breakpoint(
        &mut self,
        look: &mut Look,
        location: &Location,
        condition: Option<&str>,
        temporary: bool,
        hardware: bool,
    ) -> Result<Reply, Error> {
        let purpose = if hardware { Purpose::HardwareBreak } else { Purpose::Break };
        self.add_in_code(look, location, condition, temporary, purpose)
    }

    fn add_in_code(
        &mut self,
        look: &mut Look,
        location: &Location,
        condition: Option<&str>,
        temporary: bool,
        purpose: Purpose,
    ) -> Result<Reply, Error> {
        let condition = parse_condition(condition)?;
        let may_wait = self.may_wait || matches!(purpose, Purpose::Catch(_));
        let addresses = match (look.locate(location), location) {
            // A target's libraries are never read, so a call into one is caught on its way there.
            (Err(error), Location::Name(name)) if look.modes.remote.is_some() => {
                look.code.addresses_of_name(&format!("{name}@plt")).map_err(|_| error)?
            }
            (Err(_), Location::Name(name)) if may_wait || look.code.program().imports(name) => {
                Vec::new()
            }
            (Err(_), Location::Line(Some(_), _)) if may_wait => Vec::new(),
            (found, _) => found?,
        };
        let placement =
            Placement::new(location, &addresses, expression_of(&condition), purpose, look.code)?;
        Ok(self.add(Kind::Code(placement), condition, temporary))
    }

    fn add_matching(&mut self, look: &mut Look, text: &str) -> Result<Listing, Error> {
        let (file, text) = strata_subject::in_file(text);
        let (pattern, code) = (pattern(text)?, look.code);
        let symbols = code.images().iter().flat_map(|image| image.symbols.iter());
        let is_in_file = |address| {
            let place = || code.place_at(address);
            file.is_none_or(|file| {
                place().is_some_and(|it| std::path::Path::new(&*it.file).ends_with(file))
            })
        };
        let matching = symbols.filter(|symbol| {
            let name = symbol.display_name();
            let plain = name.split('(').next().unwrap_or_default();
            symbol.kind == SymbolKind::Function
                && !name.ends_with("@plt")
                && pattern.is_match(plain)
                && is_in_file(symbol.address)
        });
        let names: BTreeSet<_> = matching.map(|symbol| symbol.name.clone()).collect();
        if !(1..=MOST_MATCHES).contains(&names.len()) {
            let count = names.len();
            return Err(Error::refused(format!(
                "`{text}` matches {count} functions, and 1 to {MOST_MATCHES} are allowed"
            )));
        }
        let (first, earlier) = (self.latest.end.max(1), self.points.len());
        for name in names {
            let location =
                Location::Name(file.map_or(name.clone(), |file| format!("{file}:{name}")));
            self.add_breakpoint(look, &location, None, false, false)?;
        }
        self.latest.start = first;
        let breakpoints = self.points[earlier..].iter().map(Point::row).collect();
        Ok(Listing::NewBreakpoints { breakpoints })
    }

    fn add_catchpoint(
        &mut self,
        look: &mut Look,
        event: &Event,
        condition: Option<&str>,
        temporary: bool,
    ) -> Result<Reply, Error> {
        let mut at_call = |function: &str, event, meaning| {
            let location = Location::Name(function.to_owned());
            self.add_in_code(
                look,
                &location,
                condition,
                temporary,
                Purpose::Catch(TellingCall { event, meaning }),
            )
        };
        let (caught, kind, subjects) = match event {
            Event::Throw => return at_call("__cxa_throw", "throw", "an exception is thrown"),
            Event::Rethrow => {
                return at_call("__cxa_rethrow", "rethrow", "an exception is thrown again");
            }
            Event::Catch => return at_call("__cxa_begin_catch", "catch", "an exception is caught"),
            Event::SystemCall(names) => (Caught::system_calls(names)?, "syscall", names.join(" ")),
            Event::Signal(names) => (Caught::signals(names)?, "signal", names.join(" ")),
            Event::Load(text) => (Caught::Loads(pattern(text)?), "load", text.clone()),
        };
        look.modes.need_concrete("these catchpoints")?;
        if look.code.model.environment() != Environment::User {
            return Err(Error::refused(format!(
                "`catch {kind}` is for Linux programs, and this is a bare machine"
            )));
        } else if condition.is_some() && !matches!(caught, Caught::SystemCalls(_)) {
            return Err(Error::refused(format!("`catch {kind}` takes no condition")));
        }
        let description = format!("{kind} {subjects}").trim_end().to_owned();
        Ok(self.add(Kind::Event { caught, description }, parse_condition(condition)?, temporary))
    }

    pub(crate) fn add_watchpoint(
        &mut self,
        look: &mut Look,
        text: &str,
        access: WatchAccess,
        (by_location, is_physical): (bool, bool),
        condition: Option<&str>,
    ) -> Result<Reply, Error> {
        let condition = parse_condition(condition)?;
        let (code, mode) = (look.code, look.modes.current());
        let lifetime = Lifetime::of_selected_frame(look).filter(|_| !by_location);
        let stack = code.registers.stack_pointer(look.modes.active().machine()).unwrap_or(0);
        let mut scope = FrameScope::new(code, look.modes.active()).in_frame(look.cursor.level());
        let mut watched = Watched::new(text, access, code, &mut scope)?;
        if is_physical && mode == Mode::Remote {
            return Err(Error::refused("a target's watchpoints take virtual addresses"));
        } else if is_physical {
            watched.make_physical(code)?;
        }
        if !watched.csrs.is_empty() && mode != Mode::Concrete {
            return Err(Error::refused("a CSR can be watched only in the concrete mode"));
        }
        watched.lifetime = lifetime.filter(|_| watched.needs_frame(stack, &mut scope));
        watched.set_condition(expression_of(&condition), &mut scope)?;
        watched.owner = Some(look.modes.active().viewpoint());
        Ok(self.add(Kind::Data(Box::new(watched)), condition, false))
    }

    pub(crate) fn clear_breakpoints(
        &mut self,
        look: &mut Look,
        location: &Location,
    ) -> Result<Reply, Error> {
        let addresses = look.locate(location)?;
        let is_there =
            |point: &&Point| point.sites().iter().any(|site| addresses.contains(&site.address));
        match &self.points.iter().filter(is_there).map(|point| point.id).collect::<Vec<_>>()[..] {
            [] => Err(Error::refused(format!(
                "there is no breakpoint at {}",
                look.code.address(addresses[0])
            ))),
            ids => self.delete(ids),
        }
    }

    pub(crate) fn set_condition(
        &mut self,
        look: &mut Look,
        id: u32,
        condition: Option<&str>,
    ) -> Result<Reply, Error> {
        let (index, condition) = (self.find(&[id])?[0], parse_condition(condition)?);
        let point = &mut self.points[index];
        match &mut point.kind {
            Kind::Code(placement) => {
                placement.place(&placement.addresses(), expression_of(&condition), look.code)?
            }
            Kind::Signals { .. } => {}
            Kind::Data(watched) => {
                let scope = FrameScope::new(look.code, look.modes.active());
                watched.set_condition(
                    expression_of(&condition),
                    &mut scope.in_frame(look.cursor.level()),
                )?;
            }
            Kind::Event { caught: Caught::SystemCalls(_), .. } => {}
            Kind::Event { .. } => return Err(Error::refused("this catchpoint takes no condition")),
        }
        point.condition = condition;
        Ok(point.announce())
    }
}
