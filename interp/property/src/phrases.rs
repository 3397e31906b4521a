//! Plain phrases such as `output nonnegative`, and the formulas that they stand for.

/// What may follow a subject. `_` is the subject, and `#` the rest of the clause.
const PREDICATES: [(&str, &str); 27] = [
    ("nonnegative", "_ >= 0"),
    ("not negative", "_ >= 0"),
    ("never negative", "_ >= 0"),
    ("nonpositive", "_ <= 0"),
    ("not positive", "_ <= 0"),
    ("positive", "_ > 0"),
    ("negative", "_ < 0"),
    ("nonzero", "_ != 0"),
    ("not zero", "_ != 0"),
    ("never zero", "_ != 0"),
    ("nonnull", "_ != 0"),
    ("not null", "_ != 0"),
    ("zero", "_ == 0"),
    ("even", "(_ & 1) == 0"),
    ("odd", "(_ & 1) == 1"),
    ("boolean", "_ <=u 1"),
    ("unchanged", "_ == old(_)"),
    ("at least #", "_ >= #"),
    ("at most #", "_ <= #"),
    ("less than #", "_ < #"),
    ("below #", "_ < #"),
    ("greater than #", "_ > #"),
    ("above #", "_ > #"),
    ("equals #", "_ == #"),
    ("equal to #", "_ == #"),
    ("multiple of #", "_ % # == 0"),
    ("not #", "_ != #"),
];

/// Words that add nothing between a subject and its predicate.
const FILLERS: [&str; 7] = ["is", "always", "must", "be", "should", "strictly", "a"];

pub(crate) const EXAMPLES: &str = "write a C expression such as `result >= 0`, or a phrase: \
    `output nonnegative`, `output positive`, `output nonzero`, `output at most n`, `terminates`, `no traps`";

fn words(text: &str) -> Vec<&str> {
    text.trim().trim_start_matches('\u{feff}').trim_end_matches('.').split_whitespace().collect()
}

/// In lower case, and with `non-zero` and `non zero` as one word.
fn plain(words: &[&str]) -> String {
    words.join(" ").to_lowercase().replace("non-", "non").replace("non ", "non")
}

pub(crate) fn means_termination(text: &str) -> bool {
    matches!(
        plain(&words(text)).as_str(),
        "terminates"
            | "termination"
            | "always terminates"
            | "it terminates"
            | "halts"
            | "always returns"
    )
}

/// The formula for clauses joined by `and`, if every one is a phrase.
pub(crate) fn formula(text: &str) -> Option<String> {
    let words = words(text);
    let mut subject = None;
    let clauses: Option<Vec<String>> = words
        .split(|word| word.eq_ignore_ascii_case("and"))
        .map(|words| clause(words, &mut subject))
        .collect();
    Some(clauses?.join(" && "))
}

/// A clause with no subject is about the one before it.
fn clause<'a>(words: &[&'a str], subject: &mut Option<&'a str>) -> Option<String> {
    // Every property also claims that no run traps, so this one claims nothing else.
    if matches!(
        plain(words).as_str(),
        "no traps" | "no trap" | "never traps" | "does not trap" | "no crashes" | "never crashes"
    ) {
        return Some("true".to_owned());
    }
    if let Some(formula) = subject.and_then(|subject| predicate(subject, words)) {
        return Some(formula);
    }
    let words = if words.first()?.eq_ignore_ascii_case("the") { &words[1..] } else { words };
    let (name, rest) = match plain(words.get(..1)?).as_str() {
        "output" | "result" | "returns" => ("result", &words[1..]),
        "return" if plain(words.get(1..2)?) == "value" => ("result", &words[2..]),
        _ => (words[0], &words[1..]),
    };
    let is_name = name
        .chars()
        .all(|character| character.is_ascii_alphanumeric() || matches!(character, '_' | '$'));
    *subject = is_name.then_some(name);
    predicate((*subject)?, rest)
}

fn predicate(subject: &str, words: &[&str]) -> Option<String> {
    let words = &words
        [words.iter().take_while(|word| FILLERS.contains(&word.to_lowercase().as_str())).count()..];
    let (operand, before) = words.split_last()?;
    let (whole, with_operand) = (plain(words), format!("{} #", plain(before)));
    let (_, formula) =
        PREDICATES.iter().find(|(phrase, _)| *phrase == whole || *phrase == with_operand)?;
    let is_simple = operand
        .trim_start_matches('-')
        .chars()
        .all(|character| character.is_ascii_alphanumeric() || character == '_');
    let operand = if is_simple { (*operand).to_owned() } else { format!("({operand})") };
    Some(formula.replace('_', subject).replace('#', &operand))
}
