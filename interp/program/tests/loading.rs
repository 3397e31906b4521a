//! Programs, arguments and perf maps, from good input and from damaged input.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::Arc;
use strata_base::Source;
use strata_program::{
    Function, Parameter, Program, Signature, Symbols, Target, Type, parse_arguments, unwind,
};

const SOURCE: &str = "\
enum colour { RED, BLUE = -2 };
typedef struct node { struct node *next; unsigned a : 3; int b : 7; union { float f; char c[2][3]; }; } node_t;
node_t head;
enum colour shade;
static inline __attribute__((always_inline)) int twice(int n) {
    return n * head.b;
}
int walk(node_t *at, unsigned char depth) {
    int total = 0;
    for (; at; at = at->next)
        total += twice(at->b + depth);
    return total;
}
";

fn compile(flags: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("program");
    let mut gcc = Command::new("riscv64-linux-gnu-gcc");
    gcc.args(["-xc", "-", "-nostdlib", "-e", "walk", "-o"]).arg(&output).args(flags.split(' '));
    let mut gcc =
        gcc.stdin(Stdio::piped()).spawn().expect("the RISC-V cross compiler is installed");
    write!(gcc.stdin.take().unwrap(), "#line 1 \"src/list.c\"\n{SOURCE}").unwrap();
    assert!(gcc.wait().unwrap().success());
    std::fs::read(output).unwrap()
}

#[test]
fn every_form_of_debug_information_says_the_same() {
    for flags in [
        "-gdwarf-4 -O0 -static",
        "-gdwarf-5 -O2",
        "-g -gz -O1",
        "-g -c",
        "-g -static -march=rv32imac -mabi=ilp32",
    ] {
        let program = Program::from_elf("list", compile(flags)).unwrap();
        let walk = program.function("walk").unwrap();
        let parameters: Vec<String> =
            walk.signature.parameters.iter().map(|it| format!("{} {}", it.ty, it.name)).collect();
        assert_eq!(parameters, ["struct node* at", "char depth"], "{flags}");
        let Type::Record(node) = program.global("head").unwrap().ty else {
            panic!("{flags}: head is no record")
        };
        let (b, word) = (node.member("b").unwrap(), u64::from(program.xlen / 8));
        assert_eq!(
            (b.offset, b.bit_field.map(|field| (field.shift, field.width))),
            (word, Some((3, 7))),
            "{flags}"
        );
        let anonymous = node.members().last().unwrap();
        let Type::Record(union) = &anonymous.ty else { panic!("{flags}: no union") };
        assert_eq!(
            union.member("c").map(|c| (anonymous.offset + c.offset, c.ty.to_string())),
            Some((word + 4, "char[2][3]".to_owned()))
        );
        assert_eq!(program.enumerator("BLUE").unwrap().1, 0xffff_fffe);
        assert_eq!(program.named_type("node_t"), program.named_type("struct node"));
        let (line, addresses) = program.line_breakpoints("list.c", 6).unwrap();
        assert_eq!((line.to_string(), addresses.len()), ("list.c:6".to_owned(), 1), "{flags}");
        let [entry] = program.function_breakpoints("twice")[..] else { panic!("{flags}") };
        assert_eq!(program.inlined_calls_at(entry).len(), 1, "{flags}");
        assert!(
            program
                .line_breakpoints("ist.c", 6)
                .unwrap_err()
                .to_string()
                .contains("did you mean `list.c`?")
        );
    }
}

#[test]
fn line_numbers_alone_declare_no_signature() {
    let program = Program::from_elf("list", compile("-g1")).unwrap();
    assert_eq!(program.function("walk").unwrap().signature, Signature::undeclared(64));
}

/// Every register and byte holds something.
struct Anything(u64);

impl Target for Anything {
    fn pc(&mut self) -> u64 {
        self.0
    }

    fn register(&mut self, _: u16) -> Option<u64> {
        Some(self.0)
    }

    fn read(&mut self, _: u64, out: &mut [u8]) -> bool {
        out.fill(0xfe);
        true
    }
}

fn ask_everything(program: Program) {
    let address = program.function("walk").map_or(program.entry, |walk| walk.address);
    if let Some(Type::Record(node)) = program.global("head").map(|head| head.ty) {
        node.member("f");
    }
    _ = (
        program.line_breakpoints("list.c", 6),
        program.function_breakpoints("twice"),
        program.enumerator("RED"),
    );
    let images = [Arc::new(program)];
    for offset in [0, 12, 24] {
        let target = &mut Anything(address.wrapping_add(offset));
        unwind(&images, target, 8).iter().for_each(|frame| _ = frame.variables(target));
    }
}

#[test]
fn a_damaged_elf_never_panics() {
    let mut random = fastrand::Rng::with_seed(3);
    for good in ["-g -O2", "-gdwarf-4 -O1 -c"].map(compile) {
        for _ in 0..1500 {
            let mut bytes = good.clone();
            for _ in 0..random.usize(1..12) {
                let (at, value) =
                    (random.usize(..bytes.len() - 8), [0, 0xff, random.u8(..)][random.usize(..3)]);
                bytes[at..][..[1, 1, 4, 8][random.usize(..4)]].fill(value);
            }
            Program::from_elf("damaged", bytes).into_iter().for_each(ask_everything);
        }
        for length in (4..good.len()).step_by(97) {
            let error = Program::from_elf("cut", &good[..length]).unwrap_err().to_string();
            assert!(error.contains("truncated"), "{error}");
        }
    }
}

fn arguments(text: &str) -> Result<String, String> {
    let types = [
        Type::signed(32),
        Type::unsigned(8),
        Type::Float { bits: 32 },
        Type::pointer(Type::Void, 64),
    ];
    let parameters = types.map(|ty| Parameter { name: "p".to_owned(), ty }).to_vec();
    let function = Function {
        name: "f".to_owned(),
        address: 0,
        size: 0,
        signature: Signature { parameters, result: Type::Void, declared: true },
    };
    let parsed = parse_arguments(text, &function, 64).map_err(|error| error.to_string())?;
    Ok(parsed.iter().map(ToString::to_string).collect::<Vec<_>>().join(","))
}

#[test]
fn arguments_read_back_as_they_print() {
    let clean = "-2147483648,255,0.1,u64[18446744073709551615,0]";
    assert_eq!(arguments(clean).as_deref(), Ok(clean));
    assert_eq!(
        arguments("\u{feff} minint,\tMAXINT , 1e-1,U64[ -1, 0X0 ]\r\n").as_deref(),
        Ok(clean)
    );
    assert_eq!(arguments("0xffffffff,0,3,f32[]").as_deref(), Ok("-1,0,3.0,f32[]"));
    for (text, cause) in [
        ("1.5,0,0,0", "expected an integer"),
        ("0,256,0,0", "does not fit in u8"),
        ("0,0,0,i32[1", "never closed"),
        ("0,,0,0", "expected a value"),
        ("i8[1],0,0,0", "pointer"),
    ] {
        assert!(arguments(text).unwrap_err().contains(cause), "{text}");
    }
}

#[test]
fn damaged_arguments_and_perf_maps_never_panic() {
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..3000 {
        let mut damage = |text: &str| -> String {
            text.chars()
                .map(|own| {
                    random
                        .choice(['[', ']', ',', '-', 'x', '.', ' ', 'é', '\n'])
                        .filter(|_| random.u8(..) < 24)
                        .unwrap_or(own)
                })
                .collect()
        };
        assert!(
            !arguments(&damage("MININT,0x7f,-1.5e3,i16[1,-2]"))
                .unwrap_or_else(|error| error)
                .is_empty()
        );
        _ = Symbols::from_perf_map(&Source::new(
            "map",
            &damage("ffffffffffffffff 10 a b\n0x20 8 c\n"),
        ))
        .map(|map| map.describe(u64::MAX));
    }
}

#[test]
fn a_perf_map_names_generated_code() {
    let map = Symbols::from_perf_map(&Source::new(
        "map",
        "\u{feff}1000 20 old\r\n\r\n  0X1000\t1A jit: fib(n)\r\n2000 8 _ZN4demo3runEi\n",
    ))
    .unwrap();
    assert_eq!(
        [0x1004, 0x101a, 0x2000].map(|address| map.describe(address)),
        [Some("jit: fib(n)+4".to_owned()), None, Some("demo::run(int)".to_owned())]
    );
    assert_eq!(map.address_of("demo::run"), Some(0x2000));
    assert!(
        Symbols::from_perf_map(&Source::new("map", "1000 20 a\nzz 1 b\n"))
            .unwrap_err()
            .to_string()
            .contains("map:2:1")
    );
}
