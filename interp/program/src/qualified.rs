//! The names of C++ and Rust, such as `vm::Stack<long>::push(int)`, and when one means another.

const ANONYMOUS: &str = "(anonymous namespace)";

#[derive(Clone, Debug, Default)]
pub struct QualifiedName<'a> {
    /// Without a result type or parameters.
    text: &'a str,
    parts: Vec<Part<'a>>,
    parameters: Option<&'a str>,
    /// The trait in Rust's `<Type as Trait>::method`.
    implements: Option<&'a str>,
    /// Whether it starts at the outermost scope, as `::f` does.
    is_anchored: bool,
}

#[derive(Clone, Copy, Debug)]
struct Part<'a> {
    word: &'a str,
    /// Template arguments with their brackets, or nothing.
    arguments: &'a str,
}

impl<'a> QualifiedName<'a> {
    /// Reads what a user, a compiler or a demangler wrote. Any text is some name.
    pub fn parse(text: &'a str) -> Self {
        let text = text.trim();
        if !text.contains([':', '<', '(', '[']) {
            return Self {
                text,
                parts: vec![Part { word: text, arguments: "" }],
                ..Self::default()
            };
        }
        let mut name = Self { is_anchored: text.starts_with("::"), ..Self::default() };
        let mut whole = text.trim_start_matches("::");
        let mut rest = whole;
        loop {
            rest = name.take_part(rest);
            name.text = &whole[..whole.len() - rest.len()];
            if rest.trim_start().starts_with('(') {
                let (parameters, after) = bracketed(rest.trim_start());
                name.parameters = Some(parameters);
                rest = after.trim_start_matches(" const");
            }
            let after_result =
                rest.trim_start_matches(" const").trim_start_matches([' ', '*', '&']);
            if let Some(next) = rest.strip_prefix("::") {
                (name.parameters, rest) = (None, next);
            } else if name.parameters.is_none() && !after_result.is_empty() && after_result != rest
            {
                // What came so far was the result type of a template's instance.
                name.parts.clear();
                (whole, rest) = (after_result, after_result);
            } else {
                return name;
            }
        }
    }

    /// Gives the text after the part.
    fn take_part(&mut self, text: &'a str) -> &'a str {
        let (word, mut rest) = text.split_at(word_length(text));
        if let Some(inner) = word.strip_prefix('<').and_then(|word| word.strip_suffix('>')) {
            match self.parts.last_mut() {
                Some(generic) if !inner.starts_with("impl ") => generic.arguments = word,
                Some(_) => self.parts.push(Part { word, arguments: "" }),
                None => {
                    let (ty, implements) = inner.rsplit_once(" as ").unzip();
                    self.parts = Self::parse(ty.unwrap_or(inner).trim_start_matches('<')).parts;
                    self.implements = implements;
                }
            }
            return rest;
        }
        while rest.starts_with("[abi:") {
            rest = bracketed(rest).1;
        }
        let has_arguments = rest.trim_start().starts_with('<');
        let (arguments, rest) =
            if has_arguments { bracketed(rest.trim_start()) } else { ("", rest) };
        self.parts.push(Part { word, arguments });
        rest
    }

    pub fn anchored(self) -> Self {
        Self { is_anchored: true, ..self }
    }

    /// The name without its result type and its parameters.
    pub fn text(&self) -> &'a str {
        self.text
    }

    /// The innermost name, without template arguments.
    pub fn last(&self) -> &'a str {
        self.parts.last().map_or("", |part| part.word)
    }

    /// Such as `std::list`: without template arguments, and without the scopes that source leaves out.
    pub fn template(&self) -> String {
        let words = self.parts.iter().filter(|part| !part.is_transparent()).map(|part| part.word);
        words.collect::<Vec<_>>().join("::")
    }

    /// Whether this can mean `full`. As in GDB, what it leaves out can be anything: the outer scopes,
    /// the template arguments and the parameters.
    pub fn matches(&self, full: &Self) -> bool {
        self.omitted_scopes(full).is_some()
    }

    /// How many scopes around `place` this must be looked for in, counted from the outermost, to mean
    /// `full`. Of two that it can mean, the higher number hides the lower.
    pub fn depth_from(&self, place: &Self, full: &Self) -> Option<usize> {
        let omitted = self.omitted_scopes(full)?;
        let mut around = place.parts.iter().filter(|part| !part.is_transparent());
        let is_around = |scope: &&Part| around.next().is_some_and(|part| part.matches(scope));
        omitted.iter().all(is_around).then_some(omitted.len())
    }

    fn omitted_scopes<'b>(&self, full: &'b Self) -> Option<Vec<&'b Part<'a>>> {
        let mut theirs = full.parts.iter().rev();
        for own in self.parts.iter().rev() {
            theirs
                .find(|part| own.matches(part) || !part.is_transparent())
                .filter(|part| own.matches(part))?;
        }
        let omitted: Vec<_> = theirs.rev().filter(|part| !part.is_transparent()).collect();
        let same_parameters = self.parameters.is_none_or(|own| {
            full.parameters.is_some_and(|other| canonical(own) == canonical(other))
        });
        let same_trait = self
            .implements
            .is_none_or(|own| full.implements.is_some_and(|other| other.ends_with(own)));
        (same_parameters && same_trait && (omitted.is_empty() || !self.is_anchored))
            .then_some(omitted)
    }
}

impl Part<'_> {
    fn matches(&self, other: &Part) -> bool {
        let letters = |word| str::bytes(word).filter(|&byte| byte != b' ');
        letters(self.word).eq(letters(other.word))
            && (self.arguments.is_empty()
                || self.arguments == other.arguments
                || canonical(self.arguments) == canonical(other.arguments))
    }

    /// The scopes whose names are seen from outside.
    fn is_transparent(&self) -> bool {
        matches!(self.word, ANONYMOUS | "__cxx11" | "__1" | "__2" | "__ndk1" | "__Cr")
            || self.word.starts_with("{impl#")
    }
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$' | '~' | '.' | '@')
}

fn word_length(text: &str) -> usize {
    if text.starts_with(['(', '{', '<', '[']) {
        return bracketed(text).0.len();
    }
    let length = text.find(|character| !is_in_word(character)).unwrap_or(text.len());
    let Some(after) =
        text.strip_prefix("operator").filter(|it| !it.starts_with(|c| is_in_word(c) && c != '~'))
    else {
        return length;
    };
    let sign = after.trim_start();
    let long = ["()", "[]", "<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", "->"];
    let sign_length = match long.iter().find(|long| sign.starts_with(**long)) {
        Some(long) => long.len(),
        None if sign.starts_with('<') => 1,
        None if sign.starts_with(char::is_alphabetic) => sign.find('(').unwrap_or(sign.len()),
        None => sign.find(|c| !"+-*/%^&|~!=>,".contains(c)).unwrap_or(sign.len()),
    };
    text.len() - sign.len() + sign_length
}

/// Splits text that starts with a bracket after its partner.
fn bracketed(text: &str) -> (&str, &str) {
    let mut depth = 0;
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'(' | b'<' | b'[' | b'{' => depth += 1,
            b'>' if text[..at].ends_with('-') => {}
            b')' | b'>' | b']' | b'}' => depth -= 1,
            _ => {}
        }
        if depth == 0 {
            return text.split_at(at + 1);
        }
    }
    (text, "")
}

/// One form for the ways to write a list of types: a compiler has `const long unsigned int` and `3`
/// where a demangler has `unsigned long const` and `3ul`.
fn canonical(list: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    for item in list.split_inclusive(['<', '>', '(', ')', ',', '*', '&']) {
        let (ty, end) =
            item.split_at(item.trim_end_matches(['<', '>', '(', ')', ',', '*', '&']).len());
        let number = |word| match str::starts_with(word, |c: char| c.is_ascii_digit() || c == '-') {
            true => str::trim_end_matches(word, ['u', 'U', 'l', 'L']),
            false => word,
        };
        let mut words: Vec<&str> = ty.split_whitespace().map(number).collect();
        if words.iter().any(|word| matches!(*word, "long" | "short" | "unsigned")) {
            words.retain(|word| *word != "int");
        }
        // `const` comes before a template's name or after its arguments, so only its count is kept.
        words.retain(|word| *word != "const");
        words.sort_unstable();
        tokens.extend(words.into_iter().chain([end]));
    }
    if tokens == ["(", "void", ")"] {
        tokens.remove(1);
    }
    tokens.extend(list.matches("const"));
    tokens
}

#[test]
fn a_name_means_what_it_does_in_gdb() {
    for (wanted, full, expected) in [
        ("push", "vm::Stack<long>::push(int) const", true),
        ("Stack::push", "vm::Stack<long>::push(int)", true),
        ("Stack<long int>::push", "vm::Stack<long>::push(int)", true),
        ("Stack<char>::push", "vm::Stack<long>::push(int)", false),
        ("::push", "vm::push(int)", false),
        ("::push", "(anonymous namespace)::push(int)", true),
        ("tack::push", "Stack::push()", false),
        ("emit(const char *)", "emit(char const*)", true),
        ("emit(int)", "emit(char const*)", false),
        ("width", "std::vector<int> const& width<char>(char)", true),
        ("vector", "std::vector<int> const& width<char>(char)", false),
        ("A::operator<", "bool A::operator< <int>(int)", true),
        ("A::operator()", "A::operator()(int)", true),
        ("operator +", "operator+=(A, A)", false),
        ("A::~A", "A::~A()", true),
        ("A::A", "A::~A()", false),
        ("name", "name[abi:cxx11](int)", true),
        ("f", "f(int)::{lambda()#1}::operator()() const", false),
        ("Vm::fmt", "<p::Vm<T> as core::fmt::Debug>::fmt", true),
        ("<Vm as Display>::fmt", "<p::Vm as core::fmt::Debug>::fmt", false),
    ] {
        let found = QualifiedName::parse(wanted).matches(&QualifiedName::parse(full));
        assert_eq!(found, expected, "{wanted} and {full}");
    }
    assert_eq!(QualifiedName::parse("int* vm::tag<char>(char)").text(), "vm::tag<char>");
}
