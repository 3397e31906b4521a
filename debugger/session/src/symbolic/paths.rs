//! The tree of paths, as rows.

use crate::look::Look;
use crate::modes::Symbolic;
use strata_protocol::view::PathRow;
use strata_protocol::{Error, Listing};
use strata_symbolic::{PathSummary, SymbolicMachine};
use strata_term::Term;

/// A view holds the paths nearest the present one.
const VIEWED_PATHS: usize = 200;

/// A longer condition is shown by its end.
const SHOWN_CONDITIONS: usize = 24;

impl Look<'_> {
    /// Each path's number and depth in the tree of forks, in preorder.
    fn path_order(machine: &SymbolicMachine) -> Vec<(usize, usize)> {
        let mut children = vec![Vec::new(); machine.paths().len()];
        for (number, path) in machine.paths().enumerate() {
            path.parent.into_iter().for_each(|parent| children[parent].push(number));
        }
        let (mut order, mut open) = (Vec::new(), vec![(0, 0)]);
        while let Some((number, depth)) = open.pop() {
            order.push((number, depth));
            open.extend(children[number].iter().map(|&child| (child, depth + 1)));
        }
        order
    }

    fn rows_of(&self, machine: &SymbolicMachine, order: &[(usize, usize)]) -> Vec<PathRow> {
        let paths: Vec<_> = machine.paths().collect();
        let row = |&(id, depth): &(usize, usize)| {
            let condition = &paths[id].path.condition;
            let hidden = condition.len().saturating_sub(SHOWN_CONDITIONS);
            let earlier =
                if hidden > 0 { format!("({hidden} earlier) && ") } else { String::new() };
            let condition = earlier + &strata_algebraic::conjunction(&condition[hidden..]);
            PathRow {
                id,
                depth,
                condition,
                state: self.state_of(&paths[id]),
                current: id == machine.current(),
            }
        };
        order.iter().map(row).collect()
    }

    fn state_of(&self, &PathSummary { path, end, .. }: &PathSummary) -> String {
        let register = |name: &str| {
            self.code.model.slot(name).map_or(Term::word(0), |slot| path.hart.term(slot))
        };
        let place = || self.code.describe(path.pc()).unwrap_or_else(|| format!("{:#x}", path.pc()));
        match (self.call.filter(|call| call.return_address == path.pc()), end) {
            (Some(call), _) => call
                .result(register)
                .map_or("returned".to_owned(), |result| format!("returned {result}")),
            (None, Some(end)) => format!("{end} at {}", place()),
            (None, None) => format!("at {}", place()),
        }
    }

    pub(crate) fn path_rows(&self) -> Vec<PathRow> {
        let Some(Symbolic { machine, .. }) = &self.modes.symbolic else { return Vec::new() };
        let order = Self::path_order(machine);
        let here = order.iter().position(|row| row.0 == machine.current()).unwrap_or(0);
        let first = here.saturating_sub(VIEWED_PATHS / 2);
        self.rows_of(machine, &order[first..order.len().min(first + VIEWED_PATHS)])
    }

    pub(crate) fn list_paths(&mut self) -> Result<Listing, Error> {
        self.modes.paths()?;
        let rows = self.modes.symbolic.iter().flat_map(|symbolic| {
            self.rows_of(&symbolic.machine, &Self::path_order(&symbolic.machine))
        });
        Ok(Listing::Paths { paths: rows.collect() })
    }
}
