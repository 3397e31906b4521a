//! `.sail_project` files: nested modules, and the order in which their files load.
//!
//! Order is meaning, because the first clause of a scattered definition that matches wins. Modules
//! load as they are written, except that each comes after everything that it depends on.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use logos::Logos;
use strata_base::{Diagnostic, Source};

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
    let mut tokens = Vec::new();
    for (kind, range) in Kind::lexer(source.text()).spanned() {
        let kind = kind.map_err(|()| source.error(range.clone(), "unexpected character"))?;
        tokens.push((kind, range));
    }
    tokens.reverse();
    let mut reader = Reader { source, tokens, variables: HashMap::new(), modules: Vec::new() };
    while !reader.tokens.is_empty() {
        reader.top_level()?;
    }
    let order = order(&reader.modules, &dependencies(source, &reader.modules)?, source)?;
    Ok(order.into_iter().flat_map(|index| reader.modules[index].files.clone()).collect())
}

struct Reader<'a> {
    source: &'a Source,
    /// The next token is the last.
    tokens: Vec<(Kind, Range<usize>)>,
    variables: HashMap<String, Vec<Word>>,
    modules: Vec<Module>,
}

impl Reader<'_> {
    fn peek(&self, ahead: usize) -> &str {
        let token = self.tokens.iter().rev().nth(ahead);
        token.map_or("", |(_, range)| &self.source.text()[range.clone()])
    }

    fn eat(&mut self, text: &str) -> bool {
        self.peek(0) == text && self.tokens.pop().is_some()
    }

    fn error(&self, message: String) -> Diagnostic {
        let end = self.source.text().trim_end().len();
        self.source.error(self.tokens.last().map_or(end..end, |(_, range)| range.clone()), message)
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.error(format!("expected `{text}`"))) }
    }

    fn word(&mut self) -> Result<Word> {
        match self.tokens.pop_if(|(kind, _)| *kind == Kind::Word) {
            Some((_, at)) => Ok((self.source.text()[at.clone()].trim_matches('"').to_owned(), at)),
            None => Err(self.error("expected a name".to_owned())),
        }
    }

    fn deeper(&self, depth: usize) -> Result<usize> {
        if depth >= MAX_NESTING {
            return Err(self.error(format!("this is nested more than {MAX_NESTING} levels deep")));
        }
        Ok(depth + 1)
    }

    fn top_level(&mut self) -> Result<()> {
        if !self.eat("variable") {
            return self.module(None, 0);
        }
        let (name, _) = self.word()?;
        self.expect("=")?;
        let value = self.value(0)?;
        self.variables.insert(name, value);
        Ok(())
    }

    fn module(&mut self, parent: Option<usize>, depth: usize) -> Result<()> {
        let (index, depth) = (self.modules.len(), self.deeper(depth)?);
        let name = self.word()?;
        self.modules.push(Module { name, parent, ..Module::default() });
        self.expect("{")?;
        while !self.eat("}") {
            let list: fn(&mut Module) -> &mut Vec<Word> = match self.peek(0) {
                "requires" | "after" => |module| &mut module.after,
                "before" => |module| &mut module.before,
                "files" => |module| &mut module.files,
                _ => {
                    self.module(Some(index), depth)?;
                    continue;
                }
            };
            self.tokens.pop();
            let words = self.values(depth)?;
            list(&mut self.modules[index]).extend(words);
        }
        self.modules[index].end = self.modules.len();
        Ok(())
    }

    fn values(&mut self, depth: usize) -> Result<Vec<Word>> {
        let mut words = Vec::new();
        while !matches!(self.peek(0), "}" | "]" | "requires" | "after" | "before" | "files")
            && self.peek(1) != "{"
        {
            words.extend(self.value(depth)?);
            if !self.eat(",") {
                break;
            }
        }
        Ok(words)
    }

    fn value(&mut self, depth: usize) -> Result<Vec<Word>> {
        let depth = self.deeper(depth)?;
        if self.eat("[") {
            let words = self.values(depth)?;
            return self.expect("]").map(|()| words);
        }
        if self.eat("if") {
            let condition = self.condition(depth)?;
            self.expect("then")?;
            let then = self.value(depth)?;
            self.expect("else")?;
            let otherwise = self.value(depth)?;
            return Ok(if condition { then } else { otherwise });
        }
        let (text, at) = self.word()?;
        match text.strip_prefix('$') {
            None => Ok(vec![(text, at)]),
            Some(name) => (self.variables.get(name).cloned())
                .ok_or_else(|| self.source.error(at, format!("there is no variable `{name}`"))),
        }
    }

    fn condition(&mut self, depth: usize) -> Result<bool> {
        let texts = |words: Vec<Word>| words.into_iter().map(|(text, _)| text).collect::<Vec<_>>();
        let left = texts(self.value(depth)?);
        let equal = self.eat("==");
        if equal || self.eat("!=") {
            return Ok((left == texts(self.value(depth)?)) == equal);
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
