//! Reads BTOR2 (Niemetz, Preiner, Wolf and Biere, CAV 2018), with the positions that Yosys leaves in
//! its comments. Every sort is checked here, so nothing later needs to.

use super::netlist::{
    Binary, Netlist, Node, NodeId, Operator, Signal, Sort, Span, StateRules, Test, Unary,
};
use num_bigint::{BigInt, BigUint};
use rustc_hash::FxHashMap;
use strata_base::{Diagnostic, Source};

const WIDEST_WORD: u32 = 1 << 14;
/// Multipliers and dividers grow with the square of their width.
const WIDEST_PRODUCT: u32 = 512;
const WIDEST_INDEX: u32 = 24;

/// Gives the source that a position's file name stands for.
pub type FindSource<'a> = &'a mut dyn FnMut(&str) -> Option<Source>;

/// A node with no position in a source that can be found gets its line of the BTOR2 text, if
/// `is_users` says that this means something to the user.
pub fn read(text: &Source, is_users: bool, find: FindSource) -> Result<Netlist, Diagnostic> {
    let (sorts, files) = Default::default();
    let mut reader = Reader { netlist: Netlist::default(), sorts, files, find };
    reader.netlist.sources.extend(is_users.then(|| text.clone()));
    for (number, line) in (1..).zip(text.text().lines()) {
        let (code, comment) = line.split_once(';').unwrap_or((line, ""));
        if code.trim().is_empty() {
            continue;
        }
        let mut places = reader.places(comment);
        if places.is_empty() && is_users {
            let end = (number, code.trim_end().len() as u32 + 1);
            places.push(Span { file: 0, start: (number, 1), end });
        }
        reader.line(&mut Words(code.split_whitespace()), places).map_err(|problem| {
            text.error(text.line_range(number as usize).unwrap_or_default(), problem.to_string())
        })?;
    }
    Ok(reader.netlist)
}

/// What is wrong with a line.
#[derive(Debug, thiserror::Error)]
enum Malformed {
    #[error("this BTOR2 line ends where it needs {0}")]
    Short(&'static str),
    #[error("expected {wanted}, and found `{found}`")]
    Word { wanted: &'static str, found: String },
    #[error("`{0}` is no BTOR2 keyword")]
    Keyword(String),
    #[error("`{text}` is no number of {sort} in base {radix}")]
    Number { text: String, sort: Sort, radix: u32 },
    #[error("the number {0} is already taken")]
    Taken(u64),
    #[error("{0} is not an earlier sort")]
    UnknownSort(u64),
    #[error("{0} is not an earlier node")]
    UnknownNode(i64),
    #[error("expected {wanted}, and found {found}")]
    Sort { wanted: Sort, found: Sort },
    #[error("expected a word, and found {0}")]
    Array(Sort),
    #[error("the first operand is no {0}")]
    FirstOperand(&'static str),
    #[error("a word of {sort} has no bits {high} to {low}")]
    Slice { sort: Sort, high: u32, low: u32 },
    #[error("this state already has such a line")]
    SecondRule,
    #[error("{0} are not supported")]
    Unsupported(&'static str),
    #[error("a word has 1 to {WIDEST_WORD} bits, not {0}")]
    WordWidth(u32),
    #[error("a memory's index may have {WIDEST_INDEX} bits, and this one has {0}")]
    IndexWidth(u32),
    #[error("a multiplier or divider may have at most {WIDEST_PRODUCT} bits")]
    ProductWidth,
}

struct Words<'a>(std::str::SplitWhitespace<'a>);

impl<'a> Words<'a> {
    fn word(&mut self, what: &'static str) -> Result<&'a str, Malformed> {
        self.0.next().ok_or(Malformed::Short(what))
    }

    fn number<T: std::str::FromStr>(&mut self, what: &'static str) -> Result<T, Malformed> {
        let word = self.word(what)?;
        word.parse().map_err(|_| Malformed::Word { wanted: what, found: word.into() })
    }

    /// Names that start with `$` are Yosys's own.
    fn name(&mut self) -> Option<String> {
        self.0.next().filter(|name| !name.starts_with('$')).map(str::to_owned)
    }
}

struct Reader<'a> {
    netlist: Netlist,
    sorts: FxHashMap<u64, Sort>,
    files: FxHashMap<String, Option<usize>>,
    find: FindSource<'a>,
}

impl Reader<'_> {
    /// Reads `file:1.2-3.4|file:5.6-7.8`.
    fn places(&mut self, comment: &str) -> Vec<Span> {
        let mut places: Vec<_> =
            comment.split('|').filter_map(|it| self.place(it.trim())).collect();
        places.sort_by_key(|place| place.start);
        places
    }

    fn place(&mut self, text: &str) -> Option<Span> {
        let (name, range) = text.rsplit_once(':')?;
        let point = |text: &str| {
            let (line, column) = text.split_once('.')?;
            Some((line.parse().ok().filter(|&line| line > 0)?, column.parse().ok()?))
        };
        let (start, end) = range.split_once('-')?;
        let (start, end) = (point(start)?, point(end)?);
        let sources = &mut self.netlist.sources;
        let file = *self.files.entry(name.to_owned()).or_insert_with(|| {
            sources.push((self.find)(name)?);
            Some(sources.len() - 1)
        });
        Some(Span { file: file?, start, end })
    }

    fn line(&mut self, words: &mut Words, places: Vec<Span>) -> Result<(), Malformed> {
        let number: u64 = words.number("a node's number")?;
        if self.sorts.contains_key(&number) || self.netlist.numbered.contains_key(&number) {
            return Err(Malformed::Taken(number));
        }
        let place = places.first().copied();
        match words.word("a keyword")? {
            "sort" => _ = self.sorts.insert(number, self.new_sort(words)?),
            keyword @ ("init" | "next") => self.rule(keyword == "init", words, place)?,
            "output" => {
                let node = self.argument(words)?;
                self.name(node, words.name(), place);
            }
            keyword @ ("bad" | "constraint") => {
                let node = self.argument(words)?;
                expect(self.sort_of(node), Sort::BIT)?;
                let Netlist { failures, assumptions, .. } = &mut self.netlist;
                if keyword == "bad" { failures } else { assumptions }.push(Signal { node, place });
            }
            "fair" | "justice" => return Err(Malformed::Unsupported("liveness properties")),
            keyword => {
                let sort = self.sort(words)?;
                let (operator, args) = self.operation(keyword, sort, words)?;
                let node = self.add(operator, sort, args, places);
                self.netlist.numbered.insert(number, node);
                self.name(node, words.name(), place);
            }
        }
        Ok(())
    }

    fn add(
        &mut self,
        operator: Operator,
        sort: Sort,
        args: Vec<NodeId>,
        places: Vec<Span>,
    ) -> NodeId {
        let id = NodeId(self.netlist.nodes.len() as u32);
        if operator == Operator::State {
            self.netlist.states.insert(id, StateRules::default());
        }
        self.netlist.nodes.push(Node { operator, sort, args, places, name: None });
        id
    }

    fn name(&mut self, node: NodeId, name: Option<String>, place: Option<Span>) {
        let Some(name) = name else { return };
        for named in [node, self.netlist.unaliased(node)] {
            self.netlist.nodes[named.index()].name.get_or_insert_with(|| name.clone());
        }
        self.netlist.signals.entry(name).or_insert(Signal { node, place });
    }

    fn new_sort(&self, words: &mut Words) -> Result<Sort, Malformed> {
        match words.word("`bitvec` or `array`")? {
            "bitvec" => match words.number("a width")? {
                width @ 1..=WIDEST_WORD => Ok(Sort::word(width)),
                width => Err(Malformed::WordWidth(width)),
            },
            "array" => match [self.sort(words)?, self.sort(words)?] {
                parts if parts.iter().any(|part| part.is_array()) => {
                    Err(Malformed::Unsupported("arrays of arrays"))
                }
                [index, _] if index.width > WIDEST_INDEX => Err(Malformed::IndexWidth(index.width)),
                [index, word] => Ok(Sort { width: word.width, index_width: Some(index.width) }),
            },
            other => Err(Malformed::Word { wanted: "`bitvec` or `array`", found: other.into() }),
        }
    }

    fn sort(&self, words: &mut Words) -> Result<Sort, Malformed> {
        let number = words.number("a sort's number")?;
        self.sorts.get(&number).copied().ok_or(Malformed::UnknownSort(number))
    }

    fn sort_of(&self, node: NodeId) -> Sort {
        self.netlist.node(node).sort
    }

    /// A negative number is the node with every bit flipped.
    fn argument(&mut self, words: &mut Words) -> Result<NodeId, Malformed> {
        let number: i64 = words.number("an operand's number")?;
        let known = self.netlist.numbered.get(&number.unsigned_abs());
        let &node = known.ok_or(Malformed::UnknownNode(number))?;
        if number > 0 {
            return Ok(node);
        }
        let sort = word(self.sort_of(node))?;
        Ok(self.add(Operator::Unary(Unary::Not), sort, vec![node], Vec::new()))
    }

    fn rule(
        &mut self,
        is_init: bool,
        words: &mut Words,
        place: Option<Span>,
    ) -> Result<(), Malformed> {
        let (sort, state, value) =
            (self.sort(words)?, self.argument(words)?, self.argument(words)?);
        expect(self.sort_of(state), sort)?;
        // One word may fill a whole array.
        if !is_init || self.sort_of(value) != Sort::word(sort.width) {
            expect(self.sort_of(value), sort)?;
        }
        let rules = self.netlist.states.get_mut(&state).ok_or(Malformed::FirstOperand("state"))?;
        if !is_init {
            rules.place = place;
        }
        match if is_init { &mut rules.init } else { &mut rules.next }.replace(value) {
            Some(_) => Err(Malformed::SecondRule),
            None => Ok(()),
        }
    }

    fn operation(
        &mut self,
        keyword: &str,
        sort: Sort,
        words: &mut Words,
    ) -> Result<(Operator, Vec<NodeId>), Malformed> {
        if let Some(value) = constant(keyword, sort, words)? {
            return word(sort).map(|_| (Operator::Constant(value), Vec::new()));
        }
        let mut operator = operator(keyword).ok_or_else(|| Malformed::Keyword(keyword.into()))?;
        let count = match operator {
            Operator::Constant(_) | Operator::Input | Operator::State => 0,
            Operator::Extend { .. } | Operator::Slice { .. } | Operator::Unary(_) => 1,
            Operator::Concat | Operator::Binary(_) | Operator::Test(_) | Operator::Read => 2,
            Operator::Choose | Operator::Write => 3,
        };
        let args = (0..count).map(|_| self.argument(words)).collect::<Result<Vec<_>, _>>()?;
        let sorts: Vec<_> = args.iter().map(|&arg| self.sort_of(arg)).collect();
        expect(sort, result_sort(&mut operator, &sorts, words)?.unwrap_or(sort))?;
        Ok((operator, args))
    }
}

/// Checks the operands, and reads what follows them. `None` for a leaf, which has any sort.
fn result_sort(
    operator: &mut Operator,
    sorts: &[Sort],
    words: &mut Words,
) -> Result<Option<Sort>, Malformed> {
    let is_product = matches!(
        operator,
        Operator::Test(Test::MultiplyOverflows { .. })
            | Operator::Binary(
                Binary::Multiply
                    | Binary::Divide { .. }
                    | Binary::Remainder { .. }
                    | Binary::Modulo
            )
    );
    if is_product && sorts[0].width > WIDEST_PRODUCT {
        return Err(Malformed::ProductWidth);
    }
    let element = |array: Sort, index: Sort| {
        let index_width = array.index_width.ok_or(Malformed::FirstOperand("array"))?;
        expect(index, Sort::word(index_width)).map(|_| Sort::word(array.width))
    };
    Ok(Some(match (operator, sorts) {
        (Operator::Extend { .. }, &[a]) => {
            Sort::word(word(a)?.width.saturating_add(words.number("a count of bits")?))
        }
        (Operator::Slice { low }, &[a]) => {
            let high: u32 = words.number("the high bit")?;
            *low = words.number("the low bit")?;
            if *low > high || high >= word(a)?.width {
                return Err(Malformed::Slice { sort: a, high, low: *low });
            }
            Sort::word(high - *low + 1)
        }
        (Operator::Concat, &[a, b]) => Sort::word(word(a)?.width + word(b)?.width),
        (Operator::Unary(Unary::AllOnes | Unary::AnyOne | Unary::Parity), &[a]) => {
            word(a).map(|_| Sort::BIT)?
        }
        (Operator::Unary(_), &[a]) => word(a)?,
        (Operator::Binary(_), &[a, b]) => expect(b, word(a)?)?,
        (Operator::Test(Test::Equal | Test::Unequal), &[a, b]) => {
            expect(b, a).map(|_| Sort::BIT)?
        }
        (Operator::Test(_), &[a, b]) => expect(b, word(a)?).map(|_| Sort::BIT)?,
        (Operator::Choose, &[condition, a, b]) => expect(condition, Sort::BIT).and(expect(b, a))?,
        (Operator::Read, &[array, index]) => element(array, index)?,
        (Operator::Write, &[array, index, value]) => {
            expect(value, element(array, index)?).map(|_| array)?
        }
        _ => return Ok(None),
    }))
}

fn expect(found: Sort, wanted: Sort) -> Result<Sort, Malformed> {
    if found == wanted { Ok(found) } else { Err(Malformed::Sort { wanted, found }) }
}

fn word(sort: Sort) -> Result<Sort, Malformed> {
    if sort.is_array() { Err(Malformed::Array(sort)) } else { Ok(sort) }
}

fn constant(keyword: &str, sort: Sort, words: &mut Words) -> Result<Option<BigUint>, Malformed> {
    let limit = || BigInt::from(1) << sort.width;
    let mut digits = |radix| {
        let text = words.word("digits")?;
        let short = Some(text).filter(|text| text.len() <= WIDEST_WORD as usize);
        let value = short.and_then(|text| BigInt::parse_bytes(text.as_bytes(), radix));
        let fits = value.filter(|value| *value < limit() && value * 2 >= -limit());
        fits.ok_or_else(|| Malformed::Number { text: text.into(), sort, radix })
    };
    let value = match keyword {
        "const" => digits(2)?,
        "constd" => digits(10)?,
        "consth" => digits(16)?,
        "zero" => 0.into(),
        "one" => 1.into(),
        "ones" => (-1).into(),
        _ => return Ok(None),
    };
    Ok(((value + limit()) % limit()).to_biguint())
}

fn operator(keyword: &str) -> Option<Operator> {
    let signed = keyword.starts_with('s');
    Some(match keyword {
        "input" => Operator::Input,
        "state" => Operator::State,
        "uext" | "sext" => Operator::Extend { signed },
        "slice" => Operator::Slice { low: 0 },
        "concat" => Operator::Concat,
        "ite" => Operator::Choose,
        "read" => Operator::Read,
        "write" => Operator::Write,
        "not" => Operator::Unary(Unary::Not),
        "inc" => Operator::Unary(Unary::Increment),
        "dec" => Operator::Unary(Unary::Decrement),
        "neg" => Operator::Unary(Unary::Negate),
        "redand" => Operator::Unary(Unary::AllOnes),
        "redor" => Operator::Unary(Unary::AnyOne),
        "redxor" => Operator::Unary(Unary::Parity),
        "and" => Operator::Binary(Binary::And),
        "nand" => Operator::Binary(Binary::Nand),
        "or" => Operator::Binary(Binary::Or),
        "nor" => Operator::Binary(Binary::Nor),
        "xor" => Operator::Binary(Binary::Xor),
        "xnor" | "iff" => Operator::Binary(Binary::Xnor),
        "implies" => Operator::Binary(Binary::Implies),
        "rol" => Operator::Binary(Binary::RotateLeft),
        "ror" => Operator::Binary(Binary::RotateRight),
        "sll" => Operator::Binary(Binary::ShiftLeft),
        "srl" => Operator::Binary(Binary::ShiftRight { signed: false }),
        "sra" => Operator::Binary(Binary::ShiftRight { signed: true }),
        "add" => Operator::Binary(Binary::Add),
        "sub" => Operator::Binary(Binary::Subtract),
        "mul" => Operator::Binary(Binary::Multiply),
        "udiv" | "sdiv" => Operator::Binary(Binary::Divide { signed }),
        "urem" | "srem" => Operator::Binary(Binary::Remainder { signed }),
        "smod" => Operator::Binary(Binary::Modulo),
        "eq" => Operator::Test(Test::Equal),
        "neq" => Operator::Test(Test::Unequal),
        "ult" | "slt" => Operator::Test(Test::Less { signed }),
        "ulte" | "slte" => Operator::Test(Test::AtMost { signed }),
        "ugt" | "sgt" => Operator::Test(Test::Greater { signed }),
        "ugte" | "sgte" => Operator::Test(Test::AtLeast { signed }),
        "uaddo" | "saddo" => Operator::Test(Test::AddOverflows { signed }),
        "usubo" | "ssubo" => Operator::Test(Test::SubtractOverflows { signed }),
        "umulo" | "smulo" => Operator::Test(Test::MultiplyOverflows { signed }),
        "udivo" | "sdivo" => Operator::Test(Test::DivideOverflows { signed }),
        _ => return None,
    })
}
