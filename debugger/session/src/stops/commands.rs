//! The commands that set breakpoints and watchpoints.

use super::watched::Watched;
use super::{Kind, Point, Stops, announce, describe, parse_condition, sites_at};
use crate::look::Look;
use crate::scope::FrameScope;
use strata_protocol::command::{Location, WatchAccess};
use strata_protocol::{Error, Mode, Reply};

impl Stops {
    pub(crate) fn add_breakpoint(
        &mut self,
        look: &mut Look,
        location: &Location,
        condition: Option<&str>,
        temporary: bool,
        hardware: bool,
    ) -> Result<Reply, Error> {
        let condition = parse_condition(condition)?;
        // A target's libraries are never read, so a call into one is caught on its way there.
        let found = match (look.locate(location), location) {
            (Err(error), Location::Name(name)) if look.modes.remote.is_some() => {
                look.code.addresses_of_name(&format!("{name}@plt")).map_err(|_| error)
            }
            (found, _) => found,
        };
        let (sites, description) = match (found, location) {
            (Err(_), Location::Name(name)) if look.code.program().imports(name) => {
                (Vec::new(), format!("{name}, once its library is loaded"))
            }
            (addresses, _) => {
                let addresses = addresses?;
                let sites = sites_at(&addresses, location, condition.as_ref(), look.code)?;
                (sites, describe(&addresses, location, look.code))
            }
        };
        let kind =
            Kind::Code { location: location.clone(), sites, description, temporary, hardware };
        Ok(announce(&self.add(kind, condition)))
    }

    pub(crate) fn add_watchpoint(
        &mut self,
        look: &mut Look,
        text: &str,
        access: WatchAccess,
        condition: Option<&str>,
    ) -> Result<Reply, Error> {
        let condition = parse_condition(condition)?;
        let (code, mode) = (look.code, look.modes.current());
        let mut scope = FrameScope::new(code, look.modes.active()).in_frame(look.cursor.level());
        let mut watched = Watched::new(text, access, code, &mut scope)?;
        if !watched.csrs.is_empty() && mode != Mode::Concrete {
            return Err(Error::refused("a CSR can be watched only in the concrete mode"));
        }
        watched.set_condition(condition.as_ref().map(|(_, expression)| expression), &mut scope)?;
        Ok(announce(&self.add(Kind::Data(watched), condition)))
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
            Kind::Code { location, sites, .. } => {
                let addresses: Vec<_> = sites.iter().map(|site| site.address).collect();
                *sites = sites_at(&addresses, location, condition.as_ref(), look.code)?;
            }
            Kind::Signals { .. } => {}
            Kind::Data(watched) => {
                let scope = FrameScope::new(look.code, look.modes.active());
                let scope = &mut scope.in_frame(look.cursor.level());
                watched
                    .set_condition(condition.as_ref().map(|(_, expression)| expression), scope)?;
            }
        }
        point.condition = condition;
        Ok(announce(&point.row()))
    }
}
