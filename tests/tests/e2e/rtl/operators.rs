//! Seeded random designs that use every BTOR2 operator, beside the same in Verilog under Icarus.
//!
//! Two tables feed each operator a pair of operands a cycle, and a register sums its results.

use fastrand::Rng;
use std::fmt::Write;
use strata_tests::{Scratch, strata, tool};

/// Each keyword, with its Verilog over `a`, `b`, their signed views `p` and `q`, and their width `W`.
const UNARY: &[(&str, &str)] = &[("not", "~a"), ("inc", "a + 1"), ("dec", "a - 1"), ("neg", "-a")];
const REDUCING: &[(&str, &str)] = &[("redand", "&a"), ("redor", "|a"), ("redxor", "^a")];
#[rustfmt::skip]
const BINARY: &[(&str, &str)] = &[
    ("and", "a & b"), ("nand", "~(a & b)"), ("or", "a | b"), ("nor", "~(a | b)"), ("xor", "a ^ b"),
    ("xnor", "a ~^ b"), ("add", "a + b"), ("sub", "a - b"), ("mul", "a * b"),
    ("sll", "b >= W ? 0 : a << b"), ("srl", "b >= W ? 0 : a >> b"), ("sra", "p >>> (b >= W ? W : b)"),
    ("rol", "{a, a} << b % W >> W"), ("ror", "{a, a} >> b % W"),
    ("udiv", "b == 0 ? ~b : a / b"), ("urem", "b == 0 ? a : a % b"),
    ("sdiv", "b == 0 ? (p < 0 ? 1 : -1) : wp / wq"), ("srem", "b == 0 ? wp : wp % wq"),
    ("smod", "b == 0 ? wp : (wp % wq + wq) % wq"),
];
#[rustfmt::skip]
const TESTS: &[(&str, &str)] = &[
    ("eq", "a == b"), ("neq", "a != b"), ("ult", "a < b"), ("ulte", "a <= b"), ("ugt", "a > b"),
    ("ugte", "a >= b"), ("slt", "p < q"), ("slte", "p <= q"), ("sgt", "p > q"), ("sgte", "p >= q"),
    ("uaddo", "wa + wb > top"), ("usubo", "wa - wb < 0"), ("umulo", "wa * wb > top"), ("udivo", "0"),
    ("saddo", "beyond(wp + wq)"), ("ssubo", "beyond(wp - wq)"), ("smulo", "beyond(wp * wq)"),
    ("sdivo", "b != 0 && beyond(wp / wq)"),
];
const CYCLES: usize = 16;

/// The two texts, as they are written.
#[derive(Default)]
struct Pair {
    btor: String,
    verilog: String,
    lines: usize,
    /// The name and the node of each sum.
    sums: Vec<(String, usize, u32)>,
}

impl Pair {
    fn line(&mut self, text: String) -> usize {
        self.lines += 1;
        writeln!(self.btor, "{} {text}", self.lines).unwrap();
        self.lines
    }

    fn sort(&mut self, width: u32) -> usize {
        self.line(format!("sort bitvec {width}"))
    }

    fn node(&mut self, keyword: &str, width: u32, rest: impl std::fmt::Display) -> usize {
        let sort = self.sort(width);
        self.line(format!("{keyword} {sort} {rest}"))
    }

    /// A register of at least 16 bits, which takes `sum + sum + sum + value`.
    fn sum(&mut self, name: &str, width: u32, value: usize, verilog: &str) {
        let (wide, zero) = (width.max(16), self.node("zero", width.max(16), ""));
        let (sum, value) = (
            self.node("state", wide, name),
            self.node("uext", wide, format!("{value} {}", wide - width)),
        );
        let next = [sum, sum, value]
            .iter()
            .fold(sum, |all, part| self.node("add", wide, format!("{all} {part}")));
        self.node("init", wide, format!("{sum} {zero}"));
        self.node("next", wide, format!("{sum} {next}"));
        self.verilog += &format!("reg [{wide}-1:0] {name} = 0; reg [{width}-1:0] {name}_now;\n");
        self.verilog += &format!(
            "always @(posedge clk) begin {name}_now = {verilog}; {name} <= 3 * {name} + {name}_now; end\n"
        );
        self.sums.push((name.into(), sum, wide));
    }

    /// A memory of operands, many of them at an edge. Gives its sort and its node.
    fn table(&mut self, name: &str, width: u32, random: &mut Rng) -> (usize, usize) {
        let (index, word) = (self.sort(4), self.sort(width));
        let sort = self.line(format!("sort array {index} {word}"));
        let mut words = self.line(format!("state {sort}"));
        self.verilog += &format!("reg [W-1:0] {name} [0:15];\n");
        for at in 0..CYCLES {
            let edges = [
                0,
                1,
                u128::MAX,
                1 << (width - 1),
                random.u128(..=u128::from(width)),
                random.u128(..) >> random.u32(..128),
            ];
            let value = edges.get(random.usize(..9)).map_or(random.u128(..), |edge| *edge)
                & u128::MAX >> (128 - width);
            let (index, constant) =
                (self.node("constd", 4, at), self.node("consth", width, format!("{value:x}")));
            words = self.line(format!("write {sort} {words} {index} {constant}"));
            self.verilog += &format!("initial {name}[{at}] = {width}'h{value:x};\n");
        }
        let table = self.line(format!("state {sort} {name}"));
        self.line(format!("init {sort} {table} {words}"));
        (sort, table)
    }

    fn of_width(width: u32, random: &mut Rng) -> Self {
        let verilog = format!(
            "module t; localparam W = {width}; reg clk = 0; reg [3:0] pc = 0; always @(posedge clk) pc <= pc + 1;\n"
        );
        let mut pair = Self { verilog, ..Self::default() };
        pair.node("input", 1, "rst");
        let (pc, first) = (pair.node("state", 4, "pc"), pair.node("const", 4, "0000"));
        let next = pair.node("inc", 4, pc);
        pair.node("init", 4, format!("{pc} {first}"));
        pair.node("next", 4, format!("{pc} {next}"));
        pair.node("zero", 1, "retire");
        let [(array, left), (_, right)] =
            ["left", "right"].map(|name| pair.table(name, width, random));
        let [a, b] = [left, right].map(|table| pair.node("read", width, format!("{table} {pc}")));
        pair.verilog += "wire [W-1:0] a = left[pc], b = right[pc]; wire signed [W-1:0] p = a, q = b;
            wire signed [2*W+1:0] wa = a, wb = b, wp = p, wq = q, top = {W{1'b1}};
            function beyond(input signed [2*W+1:0] exact); beyond = exact > top / 2 || exact < -1 - top / 2; endfunction\n";
        for (operators, width, operands) in
            [(UNARY, width, 1), (REDUCING, 1, 1), (BINARY, width, 2), (TESTS, 1, 2)]
        {
            for (keyword, verilog) in operators {
                let value = pair.node(
                    keyword,
                    width,
                    if operands == 1 { format!("{a}") } else { format!("{a} {b}") },
                );
                pair.sum(&format!("of_{keyword}"), width, value, verilog);
            }
        }

        let (low, cut) = (random.u32(..width), random.u32(..width));
        let [x, y] = [a, b].map(|word| pair.node("slice", 1, format!("{word} {low} {low}")));
        let (both, one, ones) = (
            pair.node("concat", 2 * width, format!("{a} -{b}")),
            pair.node("one", width, ""),
            pair.node("ones", width, ""),
        );
        let part = pair.node("slice", cut + 1, format!("{a} {cut} 0"));
        for (keyword, width, operands, verilog) in [
            (
                "slice",
                width,
                format!("{both} {} {low}", low + width - 1),
                format!("{{a, ~b}} >> {low}"),
            ),
            ("sext", width, format!("{part} {}", width - cut - 1), format!("$signed(a[{cut}:0])")),
            ("ite", width, format!("{x} {one} {ones}"), format!("a[{low}] ? 1 : {{W{{1'b1}}}}")),
            ("iff", 1, format!("{x} {y}"), format!("a[{low}] == b[{low}]")),
            ("implies", 1, format!("{x} {y}"), format!("!a[{low}] || b[{low}]")),
        ] {
            let value = pair.node(keyword, width, operands);
            pair.sum(&format!("of_{keyword}"), width, value, &verilog);
        }
        let written = pair.line(format!("write {array} {left} {next} {b}"));
        let chosen = pair.line(format!("ite {array} {y} {written} {left}"));
        let unchanged = pair.node("eq", 1, format!("{written} {left}"));
        pair.sum("of_arrays", 1, unchanged, "left[(pc + 1) % 16] == b");
        pair.line(format!("next {array} {left} {chosen}"));
        pair.line(format!("next {array} {right} {right}"));
        pair.verilog += &format!("always @(posedge clk) if (b[{low}]) left[(pc + 1) % 16] <= b;\n");

        // The binding needs a memory for the program.
        let nibble = pair.sort(4);
        let sort = pair.line(format!("sort array {nibble} {nibble}"));
        let program = pair.line(format!("state {sort} imem"));
        pair.line(format!("next {sort} {program} {program}"));
        let shown: String =
            pair.sums.iter().map(|sum| format!("$display(\"0x%0h\", {});", sum.0)).collect();
        pair.verilog += &format!(
            "initial begin repeat ({}) #1 clk = !clk; #1 {shown} end endmodule\n",
            2 * CYCLES
        );
        pair
    }
}

#[test]
fn the_simulator_and_the_solver_agree_with_icarus() {
    let (scratch, mut random) = (Scratch::new(), Rng::with_seed(16));
    let binding = scratch.write(
        "core.toml",
        "memory = 'imem'\nretire = 'retire'\nstate = { pc = 'pc' }\npatience = 99",
    );
    for width in [1, 3, 8, 31, 32, 63, 64, 65, 128] {
        let mut pair = Pair::of_width(width, &mut random);
        tool!["iverilog", "-o", scratch.path("t"), scratch.write("t.v", &pair.verilog)].output();
        let expected = tool!["vvp", scratch.path("t")].output();
        assert_eq!(expected.lines().count(), pair.sums.len());

        // The edge of reset counts as the first.
        let prints: String =
            pair.sums.iter().map(|sum| format!("; print/x $rtl.{}", sum.0)).collect();
        let design = scratch.write("t.btor", &pair.btor);
        let session = strata![
            "examples/tiny/triangle.bin",
            "--load-address",
            "0",
            "--spec",
            "examples/tiny",
            "--rtl",
            design,
            "--binding",
            binding
        ];
        let replies = session.batch(&format!("stratum rtl; step {}{prints}", CYCLES - 1)).json();
        for ((reply, expected), sum) in replies[2..].iter().zip(expected.lines()).zip(&pair.sums) {
            assert_eq!(reply["value"], expected, "{} on {width} bits", sum.0);
        }

        // An assertion that the sums are not all Icarus's must fail in that cycle.
        if width <= 32 {
            let mut all = pair.node("one", 1, "");
            for ((_, sum, wide), expected) in pair.sums.clone().into_iter().zip(expected.lines()) {
                let constant = pair.node("consth", wide, &expected[2..]);
                let same = pair.node("eq", 1, format!("{sum} {constant}"));
                all = pair.node("and", 1, format!("{all} {same}"));
            }
            pair.line(format!("bad {all}"));
            let check = strata![
                "rtl",
                "check",
                scratch.write("t.btor", &pair.btor),
                "--binding",
                binding,
                "--spec",
                "examples/tiny"
            ];
            check
                .args(["--depth", "16"])
                .run()
                .exits(1)
                .prints(&format!("in cycle {}", CYCLES - 1));
        }
    }
}
