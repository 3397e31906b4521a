//! The commands that add to the user's own names: `print`, `set $name` and `types`.

use super::Session;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use strata_base::{Control, Source};
use strata_property::{Moment, Place, Radix, Scope, Value};
use strata_protocol::command::Format;
use strata_protocol::values::{Printed, Variable, Variables};
use strata_protocol::{Confirmation, Error, Reply};
use strata_subject::Notebook;

/// How many results `show values` lists.
const RESULTS_SHOWN: usize = 10;

impl Session {
    pub(super) fn notebook(&mut self) -> &mut Notebook {
        Arc::make_mut(&mut self.code.notebook)
    }

    /// `print`, which also keeps the value as the next of `$1`, `$2` and so on.
    pub(super) fn print(
        &mut self,
        format: Format,
        text: &str,
        control: &Control,
    ) -> Result<Reply, Error> {
        let reply = self.output(format, text, control)?;
        let kept = reply.0.value.tree().map(|tree| tree.value.kept(&mut self.look().scope()));
        self.notebook().history.extend(kept);
        Ok(Reply::Value(reply))
    }

    /// `call`: the same, but nothing is said of a function that has no result.
    pub(super) fn call(&mut self, text: &str) -> Result<Reply, Error> {
        let mut look = self.look();
        let value = look.evaluate(text)?;
        if value.ty == strata_program::Type::Void {
            return Ok(Reply::message(""));
        }
        let (tree, kept) = (look.read(&value, Format::Natural)?, value.kept(&mut look.scope()));
        self.notebook().history.push(kept);
        Ok(Reply::Value(Printed(Variable::new(text, tree))))
    }

    /// The same as `print`, keeping nothing.
    pub(super) fn output(
        &mut self,
        format: Format,
        text: &str,
        control: &Control,
    ) -> Result<Printed, Error> {
        Ok(Printed(Variable::new(text, self.look().recovered(format, text, control)?)))
    }

    /// A name after `$` that is no register's is the user's own.
    pub(super) fn assign(&mut self, place: &str, text: &str) -> Result<Reply, Error> {
        let mut look = self.look();
        let is_free = |name: &&str| {
            name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
                && matches!(
                    look.scope().register(&name.to_ascii_lowercase(), Moment::Now),
                    Ok(None)
                )
        };
        let Some(name) = place.strip_prefix('$').filter(is_free) else {
            return look.assign(place, text);
        };
        let value = look.evaluate(text)?;
        let shown = look.read(&value, Format::Natural)?;
        // A number that is kept has no address, and an object keeps its own.
        let kept = match value.ty.is_scalar().then(|| value.bits(&mut look.scope())) {
            Some(bits) => Value { place: Place::Computed(bits?), ..value },
            None => value.kept(&mut look.scope()),
        };
        self.notebook().variables.insert(name.to_owned(), kept);
        Ok(Confirmation::Assigned { variable: Variable::new(place, shown), remark: None }.into())
    }

    pub(super) fn read_descriptions(&mut self, path: &Path) -> Result<Reply, Error> {
        let count = self.notebook().descriptions.add(&Source::read(path)?)?;
        Ok(Confirmation::RulesRead { count, path: path.display().to_string() }.into())
    }

    pub(super) fn list_results(&mut self) -> Reply {
        let notebook = self.code.notebook.clone();
        let numbered = notebook
            .history
            .iter()
            .enumerate()
            .skip(notebook.history.len().saturating_sub(RESULTS_SHOWN));
        self.list_kept(
            numbered.map(|(index, value)| (format!("${}", index + 1), value)),
            "nothing has been printed",
        )
    }

    pub(super) fn list_conveniences(&mut self) -> Reply {
        let notebook = self.code.notebook.clone();
        let named = notebook.variables.iter().map(|(name, value)| (format!("${name}"), value));
        self.list_kept(named, "no variable has been set; try `set $name = EXPR`")
    }

    fn list_kept<'a>(
        &mut self,
        values: impl Iterator<Item = (String, &'a Value)>,
        none: &'static str,
    ) -> Reply {
        let mut look = self.look();
        let variables = values
            .map(|(name, value)| Variable::new(name, look.scope().tree(value, Radix::Natural)));
        Reply::Variables(Variables { variables: variables.collect(), none })
    }

    /// Some of the children of a value that a reply held. It means nothing once the session has moved.
    pub(super) fn unfold(&mut self, value: &Value, wanted: Range<u64>, format: Format) -> Reply {
        let variables = self.look().children(value, wanted, format);
        Reply::Variables(Variables { variables, none: "it has no parts" })
    }
}
