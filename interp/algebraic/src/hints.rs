//! The hints file: one hint a line. Every hint is a guess that the proof checks.

use std::ops::Range;
use strata_base::{Diagnostic, Source};
use strata_program::{Function, Program};
use strata_property::Expression;

const MOST_HINTS: usize = 1000;
const KEYWORDS: &str =
    "a line starts with function, invariant, qualifier, metric, requires, ensures or reflect";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HintKind {
    /// May hold at some loop.
    Qualifier,
    /// Is said to hold at some loop.
    Invariant,
    Metric,
    Requires,
    Ensures,
}

#[derive(Clone, Debug)]
pub struct Hint {
    pub function: u64,
    pub kind: HintKind,
    pub expression: Expression,
    /// Its place and its line, for reports.
    pub text: String,
}

/// `reflect name(parameters) = body`.
#[derive(Clone, Debug)]
pub struct Reflection {
    pub name: String,
    pub parameters: Vec<String>,
    pub body: Expression,
    pub source: Source,
    pub at: Range<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct Hints {
    pub hints: Vec<Hint>,
    pub reflections: Vec<Reflection>,
}

impl Hints {
    /// Hints before any `function` line are for `subject`.
    pub fn parse(
        source: &Source,
        program: &Program,
        subject: &Function,
    ) -> Result<Self, Diagnostic> {
        let (mut all, mut function) = (Self::default(), subject.address);
        for (number, line) in (1..).map_while(|number| Some((number, source.line_range(number)?))) {
            let text = &source.text()[line.clone()];
            let text = text.split('#').next().unwrap_or_default().trim_end();
            let at = line.start + text.len() - text.trim_start().len()..line.start + text.len();
            let text = text.trim_start();
            let (keyword, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
            if all.hints.len() + all.reflections.len() >= MOST_HINTS && !text.is_empty() {
                return Err(
                    source.error(at, format!("a hints file may have at most {MOST_HINTS} hints"))
                );
            }
            let kind = match &*keyword.to_ascii_lowercase() {
                "" => continue,
                "function" => {
                    let found = program.function(rest.trim());
                    function = found.map_err(|error| source.error(at, error.to_string()))?.address;
                    continue;
                }
                "reflect" => {
                    all.reflections.push(reflection(source, at, rest)?);
                    continue;
                }
                "qualifier" => HintKind::Qualifier,
                "invariant" => HintKind::Invariant,
                "metric" => HintKind::Metric,
                "requires" => HintKind::Requires,
                "ensures" => HintKind::Ensures,
                _ => {
                    return Err(source
                        .error(
                            at.start..at.start + keyword.len(),
                            format!("`{keyword}` is not a kind of hint"),
                        )
                        .with_help(KEYWORDS));
                }
            };
            let expression = expression(source, at.end - rest.len()..at.end)?;
            all.hints.push(Hint {
                function,
                kind,
                expression,
                text: format!("{}:{number}: {text}", source.name()),
            });
        }
        Ok(all)
    }

    pub fn for_function(&self, address: u64) -> impl Iterator<Item = &Hint> {
        self.hints.iter().filter(move |hint| hint.function == address)
    }

    pub fn has_contract(&self, address: u64) -> bool {
        self.for_function(address)
            .any(|hint| matches!(hint.kind, HintKind::Requires | HintKind::Ensures))
    }
}

/// Blanks stand for what comes before, so that errors have the file's own lines and columns.
fn expression(source: &Source, at: Range<usize>) -> Result<Expression, Diagnostic> {
    let place = source.position(at.start);
    let padded = "\n".repeat(place.line - 1) + &" ".repeat(place.column - 1) + &source.text()[at];
    Expression::parse(source.name(), &padded)
}

fn reflection(source: &Source, at: Range<usize>, text: &str) -> Result<Reflection, Diagnostic> {
    let is_name = |name: &String| {
        name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    let parts = text.split_once('=').and_then(|(head, body)| {
        let (name, parameters) = head.trim().strip_suffix(')')?.split_once('(')?;
        let (name, parameters): (_, Vec<_>) =
            (name.trim().to_owned(), parameters.split(',').map(|p| p.trim().to_owned()).collect());
        (is_name(&name) && parameters.iter().all(is_name)).then_some((name, parameters, body))
    });
    let (name, parameters, body) = parts.ok_or_else(|| {
        source.error(at.clone(), "expected `reflect NAME(PARAMETER, ...) = EXPRESSION`")
    })?;
    let body = expression(source, at.end - body.len()..at.end)?;
    Ok(Reflection { name, parameters, body, source: source.clone(), at })
}

#[cfg(test)]
mod tests {
    use super::*;
    use strata_program::{Segment, Signature, Type};

    const CLEAN: &str =
        "invariant s == 2 * i # why\n\nfunction f\nmetric n - i\nreflect g(a, b) = a + b\n";

    fn parse(text: &str) -> Result<Hints, Diagnostic> {
        let signature = Signature { parameters: Vec::new(), result: Type::Void, declared: true };
        let f = Function { name: "f".to_owned(), address: 64, size: 4, signature };
        let program =
            Program::from_parts("p", 64, vec![Segment::code(64, vec![0; 4])], vec![f.clone()]);
        Hints::parse(&Source::new("p.hints", text), &program, &f)
    }

    #[test]
    fn pasted_text_reads_like_clean_text() {
        let pasted =
            format!("\u{feff}  {}", CLEAN.replace('\n', " \r\n\t").replace("metric ", "METRIC\t"));
        let formulas = |text| {
            parse(text)
                .unwrap()
                .hints
                .iter()
                .map(|h| (h.kind, h.expression.to_string()))
                .collect::<Vec<_>>()
        };
        assert_eq!(formulas(&pasted), formulas(CLEAN));
        assert_eq!(parse(&pasted).unwrap().reflections[0].parameters, ["a", "b"]);
    }

    #[test]
    fn a_mistake_has_its_place_in_the_file() {
        assert!(parse("\nmetric n - )").unwrap_err().to_string().contains("p.hints:2:12"));
    }

    #[test]
    fn damaged_text_is_read_or_refused_with_a_place() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..2000 {
            let mut text: Vec<char> = CLEAN.chars().collect();
            for _ in 0..3 {
                let at = random.usize(..text.len());
                text[at] =
                    random.choice("()=,# \n\r\té\u{a0}0f".chars().collect::<Vec<_>>()).unwrap();
            }
            assert!(
                parse(&text.iter().collect::<String>())
                    .err()
                    .is_none_or(|error| error.location().is_some())
            );
        }
    }
}
