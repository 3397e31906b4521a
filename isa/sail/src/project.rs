//! `.sail_project` files: nested modules, and the order in which their files load.
//!
//! Order is meaning, because the first clause of a scattered definition that matches wins. Modules
//! load as they are written, except that each comes after everything that it depends on.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use logos::Logos;
use strata_base::{Cursor, Diagnostic, Parse, Source};

use crate::limits::MAX_NESTING;

/// A file or module name, and where it is written.
type Word = (String, Range<usize>);
type Result<T> = std::result::Result<T, Diagnostic>;

#[derive(Logos, Clone, Copy, PartialEq)]
#[logos(skip r"\s+")]
#[logos(skip(r"//[^\n]*", allow_greedy = true))]
#[logos(skip r"/\*([^*]|\*+[^*/])*\*+/")]
enum Kind {
    #[regex(r"\$?[\w.\-]+(/[\w.\-]+)*")]
    #[regex(r#""[^"\n]*""#)]
    Word,
    #[regex(r"[{}\[\](),=]|==|!=")]
    Punctuation,
}

#[derive(Default)]
struct Module {
    name: Word,
    parent: Option<usize>,
    /// One past its last descendant.
    end: usize,
    after: Vec<Word>,
    before: Vec<Word>,
    files: Vec<Word>,
}

/// The files of every module, in load order.
pub fn files(source: &Source) -> Result<Vec<Word>> {
    let lexed = Kind::lexer(source.text()).spanned();
    let tokens = Cursor::new(source, source.text(), lexed, MAX_NESTING)?;
    let mut reader = Reader { tokens, variables: HashMap::new(), modules: Vec::new() };
    while !reader.tokens.is_done() {
        reader.top_level()?;
    }
    let order = order(&reader.modules, &dependencies(source, &reader.modules)?, source)?;
    Ok(order.into_iter().flat_map(|index| reader.modules[index].files.clone()).collect())
}

struct Reader<'a> {
    tokens: Cursor<'a, Kind>,
    variables: HashMap<String, Vec<Word>>,
    modules: Vec<Module>,
}

impl<'a> Parse<'a, Kind> for Reader<'a> {
    fn cursor(&mut self) -> &mut Cursor<'a, Kind> {
        &mut self.tokens
    }
}

impl Reader<'_> {
    fn word(&mut self) -> Result<Word> {
        let word = self.tokens.expect_kind(Kind::Word, "a name")?;
        Ok((word.text.trim_matches('"').to_owned(), word.at()))
    }

    fn top_level(&mut self) -> Result<()> {
        if !self.tokens.eat("variable") {
            return self.module(None);
        }
        let (name, _) = self.word()?;
        self.tokens.expect("=")?;
        let value = self.value()?;
        self.variables.insert(name, value);
        Ok(())
    }

    fn module(&mut self, parent: Option<usize>) -> Result<()> {
        let index = self.modules.len();
        let name = self.word()?;
        self.modules.push(Module { name, parent, ..Module::default() });
        self.tokens.expect("{")?;
        while !self.tokens.eat("}") {
            let list: fn(&mut Module) -> &mut Vec<Word> = match self.tokens.peek().text {
                "requires" | "after" => |module| &mut module.after,
                "before" => |module| &mut module.before,
                "files" => |module| &mut module.files,
                _ => {
                    self.nested(|reader| reader.module(Some(index)))?;
                    continue;
                }
            };
            self.tokens.advance();
            let words = self.values()?;
            list(&mut self.modules[index]).extend(words);
        }
        self.modules[index].end = self.modules.len();
        Ok(())
    }

    fn values(&mut self) -> Result<Vec<Word>> {
        let mut words = Vec::new();
        while !matches!(
            self.tokens.peek().text,
            "}" | "]" | "requires" | "after" | "before" | "files"
        ) && self.tokens.peek_at(1).text != "{"
        {
            words.extend(self.nested(Self::value)?);
            if !self.tokens.eat(",") {
                break;
            }
        }
        Ok(words)
    }

    fn value(&mut self) -> Result<Vec<Word>> {
        if self.tokens.eat("[") {
            let words = self.values()?;
            return self.tokens.expect("]").map(|()| words);
        }
        if self.tokens.eat("if") {
            let condition = self.condition()?;
            self.tokens.expect("then")?;
            let then = self.nested(Self::value)?;
            self.tokens.expect("else")?;
            let otherwise = self.nested(Self::value)?;
            return Ok(if condition { then } else { otherwise });
        }
        let (text, at) = self.word()?;
        match text.strip_prefix('$') {
            None => Ok(vec![(text, at)]),
            Some(name) => (self.variables.get(name).cloned())
                .ok_or_else(|| self.tokens.error(at, format!("there is no variable `{name}`"))),
        }
    }

    fn condition(&mut self) -> Result<bool> {
        let texts = |words: Vec<Word>| words.into_iter().map(|(text, _)| text).collect::<Vec<_>>();
        let left = texts(self.nested(Self::value)?);
        let equal = self.tokens.eat("==");
        if equal || self.tokens.eat("!=") {
            return Ok((left == texts(self.nested(Self::value)?)) == equal);
        }
        Ok(left == ["true"])
    }
}

/// For each module, those that must load before it. A name stands for a whole subtree, and a
/// module's relations hold for its descendants.
fn dependencies(source: &Source, modules: &[Module]) -> Result<Vec<BTreeSet<usize>>> {
    let subtrees: HashMap<&str, Range<usize>> =
        modules.iter().enumerate().map(|(index, m)| (m.name.0.as_str(), index..m.end)).collect();
    let subtree = |(name, at): &Word| {
        let missing = || source.error(at.clone(), format!("there is no module `{name}`"));
        subtrees.get(name.as_str()).cloned().ok_or_else(missing)
    };
    let mut needs = vec![BTreeSet::new(); modules.len()];
    for (index, module) in modules.iter().enumerate() {
        needs[index].extend(module.parent);
        for earlier in &module.after {
            needs[index].extend(subtree(earlier)?);
        }
        for later in &module.before {
            needs[subtree(later)?.start].extend(index..module.end);
        }
    }
    Ok(needs)
}

/// Depth first from each module in turn, emitting a module once all that it needs are out.
fn order(modules: &[Module], needs: &[BTreeSet<usize>], source: &Source) -> Result<Vec<usize>> {
    let (mut entered, mut done) = (vec![false; modules.len()], vec![false; modules.len()]);
    let mut order = Vec::new();
    let mut stack: Vec<(usize, bool)> = (0..modules.len()).rev().map(|m| (m, false)).collect();
    while let Some((index, leaving)) = stack.pop() {
        if leaving {
            done[index] = true;
            order.push(index);
        } else if !entered[index] {
            entered[index] = true;
            stack.push((index, true));
            stack.extend(needs[index].iter().rev().map(|&need| (need, false)));
        } else if !done[index] {
            let (name, at) = &modules[index].name;
            return Err(source.error(at.clone(), format!("module `{name}` depends on itself")));
        }
    }
    Ok(order)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn order_of(text: &str) -> Result<String> {
        let files = files(&Source::new("p.sail_project", text))?;
        Ok(files.into_iter().map(|(name, _)| name).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn dependencies_load_first() {
        let text = "variable V = false
            a { requires b files a.sail, if $V then x.sail else [], }
            b { b1 { files b/1.sail } b2 { files b/2.sail } } // two children
            c { before a files c.sail }";
        assert_eq!(order_of(text).unwrap(), "b/1.sail b/2.sail c.sail a.sail");
    }

    #[test]
    fn a_cycle_is_refused() {
        let error = order_of("a { requires b } b { after a }").unwrap_err();
        assert_eq!(error.message, "module `a` depends on itself");
    }
}
