//! Random well-typed programs that terminate. The opcodes are listed here afresh from OMR's naming
//! rules, so that one which the front end lacks shows.

use fastrand::Rng;
use std::fmt::Write;

/// Each type by its prefix.
const TYPES: &str = "bsilfd";
const INTEGERS: &str = "bsil";
const RELATIONS: [&str; 6] = ["eq", "ne", "lt", "le", "gt", "ge"];
const TEMPORARIES: usize = 5;
const BLOCKS: usize = 6;
/// The words at the start of the buffer, which the functions load and store.
const SCRATCH_WORDS: usize = 8;

pub fn type_name(prefix: char) -> &'static str {
    ["Int8", "Int16", "Int32", "Int64", "Float", "Double", "Address"]
        ["bsilfda".find(prefix).unwrap()]
}

/// A value of any type as the Int64 that a buffer holds.
pub fn as_word(ty: char, value: &str) -> String {
    match ty {
        'l' => value.to_owned(),
        'd' => format!("(dbits2l {value})"),
        'f' => format!("(i2l (fbits2i {value}))"),
        _ => format!("({ty}2l {value})"),
    }
}

/// A method `all` that stores each of these Int64 values in its buffer, from word `first` on.
pub fn driver(first: usize, values: &[String]) -> String {
    let mut text = "(method name=all return=NoType args=[Address] (block\n".to_owned();
    for (word, value) in (first..).zip(values) {
        writeln!(text, "  (lstorei offset={} (aload parm=0) {value})", 8 * word).unwrap();
    }
    text + "  (return)))\n"
}

struct Generator {
    random: Rng,
    /// The result and the parameters of each function so far. Each also takes the buffer first.
    signatures: Vec<(char, Vec<char>)>,
    parameters: Vec<char>,
    /// The nodes of the present block that may be used again.
    commoned: Vec<(char, usize)>,
    labels: usize,
    calls_left: usize,
}

/// A file whose first method is [`driver`], and how many words its buffer needs.
pub fn program(seed: u64, functions: usize) -> (String, usize) {
    let (signatures, parameters, commoned) = Default::default();
    let random = Rng::with_seed(seed);
    let mut generator =
        Generator { random, signatures, parameters, commoned, labels: 0, calls_left: 0 };
    let (mut methods, mut calls) = (String::new(), Vec::new());
    for index in 0..functions {
        methods += &generator.function();
        for _ in 0..4 {
            let call = generator.call(index, Generator::constant);
            calls.push(as_word(generator.signatures[index].0, &call));
        }
    }
    (driver(SCRATCH_WORDS, &calls) + &methods, SCRATCH_WORDS + calls.len())
}

impl Generator {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn one_of(&mut self, prefixes: &str) -> char {
        self.pick(prefixes.as_bytes()).into()
    }

    fn function(&mut self) -> String {
        let count = self.pick(&[1, 2, 3, 12, 24]);
        self.parameters = (0..count).map(|_| self.one_of("bsilfdfd")).collect();
        self.calls_left = self.pick(&[0, 2]);
        let (result, index) = (self.one_of(TYPES), self.signatures.len());
        let types: Vec<_> = self.parameters.iter().map(|&ty| type_name(ty)).collect();
        let (name, types) = (type_name(result), types.join(","));
        let mut text =
            format!("(method name=f{index} return={name} args=[Address,{types}]\n (block\n");
        text += "  (istore temp=fuel (iconst 3)) (lstore temp=exposed (lconst -2))\n";
        for (ty, number) in
            TYPES.chars().flat_map(|ty| (0..TEMPORARIES).map(move |number| (ty, number)))
        {
            let value = self.parameter(ty).unwrap_or_else(|| self.constant(ty));
            writeln!(text, "  ({ty}store temp={ty}{number} {value})").unwrap();
        }
        for block in 0..BLOCKS {
            self.commoned.clear();
            write!(text, " )\n (block name=b{block}\n").unwrap();
            for _ in 0..self.random.usize(1..4) {
                writeln!(text, "  {}", self.statement()).unwrap();
            }
            writeln!(text, "  {}", self.exit(block)).unwrap();
        }
        self.commoned.clear();
        write!(text, " )\n (block name=b{BLOCKS}\n  {}\n", self.checksum()).unwrap();
        let returned = if "bs".contains(result) { 'i' } else { result };
        writeln!(text, "  ({returned}return {})))", self.value(returned, 3)).unwrap();
        self.signatures.push((result, self.parameters.clone()));
        text
    }

    /// Mixes every temporary into the buffer. The tree leans right, so all its leaves are live at once.
    fn checksum(&self) -> String {
        let loads = TYPES.chars().flat_map(|ty| {
            (0..TEMPORARIES)
                .map(move |number| as_word(ty, &format!("({ty}load temp={ty}{number})")))
        });
        let mix = |rest: String, value: String| format!("(ladd {value} (lrol {rest} (iconst 7)))");
        format!(
            "(lstorei (aload parm=0) {})",
            loads.fold("(lloadi (aload parm=0))".to_owned(), mix)
        )
    }

    fn statement(&mut self) -> String {
        let ty = self.one_of(TYPES);
        match self.random.u8(..4) {
            0 => format!("({ty}storei {} {})", self.address(), self.value(ty, 3)),
            _ => format!(
                "({ty}store temp={ty}{} {})",
                self.random.usize(..TEMPORARIES),
                self.value(ty, 3)
            ),
        }
    }

    /// Only a jump that spends fuel goes backwards.
    fn exit(&mut self, block: usize) -> String {
        let [target, other] = [(); 2]
            .map(|()| format!("target=b{}", self.random.usize(block + 1..=BLOCKS.min(block + 2))));
        match self.random.u8(..8) {
            0 | 1 => {
                let spend = "(istore temp=fuel (isub (iload temp=fuel) (iconst 1)))";
                format!(
                    "{spend} (ificmpgt target=b{} (iload temp=fuel) (iconst 0))",
                    self.random.usize(..=block)
                )
            }
            2 => format!(
                "(lookup (irem {} (iconst 3)) (case {target}) (case value=-1 {other}) (case value=0 target=b{}))",
                self.value('i', 1),
                block + 1
            ),
            3 => {
                let (ty, operation) = (self.one_of(INTEGERS), self.pick(&["add", "sub", "mul"]));
                let [a, b] = [(); 2].map(|()| self.leaf(ty));
                format!("(overflowchk {target} ({ty}{operation} {a} {b}) {a} {b})")
            }
            _ => {
                let (opcode, children) = self.comparison(2);
                format!("(if{opcode} {target} {children}) {}", self.statement())
            }
        }
    }

    fn comparison(&mut self, depth: u32) -> (String, String) {
        let (ty, relation) = (self.one_of(TYPES), self.pick(&RELATIONS));
        let opcode = match self.random.bool() {
            false => format!("{ty}cmp{relation}"),
            true if INTEGERS.contains(ty) => format!("{ty}ucmp{relation}"),
            true => format!("{ty}cmp{relation}u"),
        };
        (opcode, self.values(&[ty, ty], depth))
    }

    fn address(&mut self) -> String {
        match self.random.u8(..4) {
            0 => "(loadaddr temp=exposed)".to_owned(),
            1 => format!(
                "offset=4104 (aladd (aload parm=0) (lconst {}))",
                self.random.i32(0..48) - 4096
            ),
            2 => format!("offset=8 (aiadd (aload parm=0) (iand {} (iconst 40)))", self.leaf('i')),
            _ => format!("offset=-8 (aladd (aload parm=0) (lconst {}))", 8 * self.random.u8(2..8)),
        }
    }

    fn constant(&mut self, ty: char) -> String {
        let floats = [
            "0.0",
            "-0.0",
            "1.0",
            "-1.5",
            "0.1",
            "nan",
            "inf",
            "-inf",
            "3000000000.0",
            "-10000000000000000000.0",
        ];
        let text = match self.random.u8(..5) {
            0 | 1 if !INTEGERS.contains(ty) => self.pick(&floats).to_owned(),
            _ if !INTEGERS.contains(ty) => format!("{:.3}", (self.random.f64() - 0.3) * 500.0),
            0 => self.random.i64(-2..10).to_string(),
            1 => (self
                .pick(&[1i64 << 7, 1 << 11, -1 << 11, 1 << 15, 1 << 31, 1 << 32, i64::MIN])
                .wrapping_sub(self.random.i64(0..2)))
            .to_string(),
            _ => (self.random.i64(..) >> self.random.u32(..64)).to_string(),
        };
        format!("({ty}const {text})")
    }

    fn parameter(&mut self, ty: char) -> Option<String> {
        let positions: Vec<_> =
            (1..).zip(&self.parameters).filter(|(_, own)| **own == ty).collect();
        self.random.choice(positions).map(|(position, _)| format!("({ty}load parm={position})"))
    }

    fn leaf(&mut self, ty: char) -> String {
        let earlier: Vec<_> = self.commoned.iter().filter(|(own, _)| *own == ty).collect();
        match (self.random.u8(..8), self.random.choice(earlier)) {
            (0 | 1, Some((_, label))) => format!("(@id n{label})"),
            (2 | 3, _) => self.constant(ty),
            (4, _) => self.parameter(ty).unwrap_or_else(|| self.constant(ty)),
            _ => format!("({ty}load temp={ty}{})", self.random.usize(..TEMPORARIES)),
        }
    }

    fn call(
        &mut self,
        callee: usize,
        mut argument: impl FnMut(&mut Self, char) -> String,
    ) -> String {
        let (result, parameters) = self.signatures[callee].clone();
        let arguments: Vec<_> = parameters.into_iter().map(|ty| argument(self, ty)).collect();
        format!("({result}call name=f{callee} (aload parm=0) {})", arguments.join(" "))
    }

    fn values(&mut self, types: &[char], depth: u32) -> String {
        types.iter().map(|&ty| self.value(ty, depth)).collect::<Vec<_>>().join(" ")
    }

    fn value(&mut self, ty: char, depth: u32) -> String {
        let text = if depth == 0 || self.random.u8(..8) == 0 {
            self.leaf(ty)
        } else {
            self.operation(ty, depth - 1)
        };
        if text.starts_with("(@id") || self.random.u8(..4) != 0 {
            return text;
        }
        self.labels += 1;
        self.commoned.push((ty, self.labels));
        text.replacen(' ', &format!(" id=n{} ", self.labels), 1)
    }

    fn operation(&mut self, ty: char, depth: u32) -> String {
        let callees: Vec<_> =
            (0..self.signatures.len()).filter(|&callee| self.signatures[callee].0 == ty).collect();
        match (self.random.u8(..12), self.random.choice(callees)) {
            (0 | 1, Some(callee)) if self.calls_left > 0 => {
                self.calls_left -= 1;
                self.call(callee, Self::leaf)
            }
            (2, _) => format!("({ty}loadi {})", self.address()),
            (3 | 4, _) if ty == 'i' => {
                let (opcode, children) = self.comparison(depth);
                format!("({opcode} {children})")
            }
            _ => {
                let (opcode, children) = self.random.choice(opcodes_giving(ty)).unwrap();
                format!("({opcode} {})", self.values(&children, depth))
            }
        }
    }
}

/// Each with the types of its children.
fn opcodes_giving(ty: char) -> Vec<(String, Vec<char>)> {
    let mut all = Vec::new();
    let mut add = |types: &str, names: &str, children: &str| {
        let fill = |text: &str| text.replace('?', &ty.to_string());
        let named = names.split(' ').map(|name| (fill(name), fill(children).chars().collect()));
        all.extend(named.filter(|_| types.contains(ty)));
    };
    add(TYPES, "?add ?sub ?mul ?div", "??");
    add(TYPES, "?neg", "?");
    add(TYPES, "?select", "i??");
    add(INTEGERS, "?and ?or ?xor ?rem", "??");
    add(INTEGERS, "?shl ?shr ?ushr", "?i");
    add("il", "?mulh ?umulh ?udiv ?umax ?umin", "??");
    add("il", "?rol", "?i");
    add("ilfd", "?max ?min", "??");
    add("ilfd", "?abs", "?");
    add("sil", "?byteswap", "?");
    add("fd", "?sqrt", "?");
    add("i", "iurem", "ii");
    add("i", "inolz inotz ipopcnt", "i");
    add("i", "lnolz lnotz lpopcnt", "l");
    add("i", "lcmp", "ll");
    add("i", "fcmpl fcmpg", "ff");
    add("i", "dcmpl dcmpg", "dd");
    for (to, from) in [("i", "f"), ("f", "i"), ("l", "d"), ("d", "l")] {
        add(to, &format!("{from}bits2?"), from);
    }
    for (position, from) in TYPES.char_indices().filter(|&(_, from)| from != ty) {
        add(TYPES, &format!("{from}2?"), &from.to_string());
        if INTEGERS.contains(from) {
            add(&TYPES[position..], &format!("{from}u2?"), &from.to_string());
        }
    }
    all
}
