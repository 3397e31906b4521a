//! The exact encoding: bit-vectors, arrays and floats. A one-bit term is a `Bool`.

use crate::float;
use crate::script::{Encoding, Script, literal};
use rustc_hash::FxHashMap;
use strata_term::{Op, Term, TermMap, post_order};
use z3::ast::{Array, Ast, BV, Bool, Dynamic};

#[derive(Default)]
pub struct BitVectors {
    script: Script,
    names: TermMap<String>,
    functions: FxHashMap<(Op, Vec<u32>), String>,
}

fn sort(width: u32) -> String {
    match width {
        0 => "(Array (_ BitVec 64) (_ BitVec 8))".to_owned(),
        1 => "Bool".to_owned(),
        _ => format!("(_ BitVec {width})"),
    }
}

fn function_key(term: Term) -> (Op, Vec<u32>) {
    (term.op(), term.args().iter().chain([&term]).map(|part| part.width()).collect())
}

impl BitVectors {
    /// Gives `call`, a function applied to distinct symbols, the meaning `body`, which has no float.
    pub fn define_function(&mut self, name: String, call: Term, body: Term) {
        let own = call.args().iter().copied().zip(self.script.begin_function(call.args()));
        let outer = std::mem::replace(&mut self.names, own.collect());
        let declared = |arg: &Term| format!("({} {})", self.names[arg], sort(arg.width()));
        let parameters = call.args().iter().map(declared).collect::<Vec<_>>().join(" ");
        post_order([body]).into_iter().for_each(|part| self.introduce(part));
        let (body, sort) = (self.script.end_function(&self.names[&body]), sort(body.width()));
        self.script.text += &format!("(define-fun {name} ({parameters}) {sort}\n  {body})\n");
        self.names = outer;
        self.functions.insert(function_key(call), name);
    }

    fn bits(&self, term: Term) -> String {
        match term.width() {
            1 => format!("(ite {} #b1 #b0)", self.names[&term]),
            _ => self.names[&term].clone(),
        }
    }

    /// The operations whose arguments keep their own sorts.
    fn logical(&mut self, term: Term) -> Option<String> {
        let operator = match term.op() {
            Op::Equal => "=".to_owned(),
            Op::Select => "ite".to_owned(),
            Op::Not if term.width() == 1 => "not".to_owned(),
            Op::And if term.width() == 1 => "and".to_owned(),
            Op::Or if term.width() == 1 => "or".to_owned(),
            Op::Xor if term.width() == 1 => "xor".to_owned(),
            Op::ULess | Op::SLess => {
                let operator = if term.op() == Op::ULess { "bvult" } else { "bvslt" };
                let [a, b] = [0, 1].map(|index| self.bits(term.args()[index]));
                return Some(format!("({operator} {a} {b})"));
            }
            Op::Apply(name) => self.function(term, name),
            // SMT-LIB has no exception flags, so all that is said is that they are a function.
            Op::FloatFlags(operation) => self.function(term, &(operation.name() + "_flags")),
            _ => return None,
        };
        let arguments: String = term.args().iter().map(|a| format!(" {}", self.names[a])).collect();
        Some(if arguments.is_empty() { operator } else { format!("({operator}{arguments})") })
    }

    fn function(&mut self, term: Term, hint: &str) -> String {
        let script = &mut self.script;
        let declare = || {
            let name = script.name(hint);
            let domain: Vec<_> = term.args().iter().map(|arg| sort(arg.width())).collect();
            let (domain, range) = (domain.join(" "), sort(term.width()));
            script.text += &format!("(declare-fun {name} ({domain}) {range})\n");
            name
        };
        self.functions.entry(function_key(term)).or_insert_with(declare).clone()
    }

    /// A bit-vector expression, even for one bit.
    fn arithmetic(&mut self, term: Term) -> String {
        let args: Vec<String> = term.args().iter().map(|&arg| self.bits(arg)).collect();
        let width = term.width();
        let added = width.saturating_sub(term.args()[0].width());
        let operator = match term.op() {
            Op::Extract { low } => format!("(_ extract {} {low})", low + width - 1),
            Op::ZeroExtend => format!("(_ zero_extend {added})"),
            Op::SignExtend => format!("(_ sign_extend {added})"),
            Op::MulHighSigned => return high_product("sign", width, &args),
            Op::MulHighUnsigned => return high_product("zero", width, &args),
            Op::LeadingZeros | Op::TrailingZeros | Op::CountOnes => return count(term, &args[0]),
            Op::Float(operation) => return float::encode(&mut self.script, term, operation, &args),
            op => operator_name(op).to_owned(),
        };
        format!("({operator} {})", args.join(" "))
    }
}

fn operator_name(op: Op) -> &'static str {
    match op {
        Op::Not => "bvnot",
        Op::Negate => "bvneg",
        Op::Add => "bvadd",
        Op::Sub => "bvsub",
        Op::Mul => "bvmul",
        Op::UDiv => "bvudiv",
        Op::SDiv => "bvsdiv",
        Op::URem => "bvurem",
        Op::SRem => "bvsrem",
        Op::And => "bvand",
        Op::Or => "bvor",
        Op::Xor => "bvxor",
        Op::Shl => "bvshl",
        Op::LShr => "bvlshr",
        Op::AShr => "bvashr",
        Op::Concat => "concat",
        Op::Read => "select",
        Op::Write => "store",
        _ => unreachable!("{op:?} is not one SMT-LIB operator"),
    }
}

fn high_product(extension: &str, width: u32, args: &[String]) -> String {
    let [a, b] = [0, 1].map(|index| format!("((_ {extension}_extend {width}) {})", args[index]));
    format!("((_ extract {} {width}) (bvmul {a} {b}))", 2 * width - 1)
}

fn count(term: Term, operand: &str) -> String {
    let width = term.width();
    let if_set = |bit: u32, count: u32, otherwise: &str| {
        let count = literal(width, count.into());
        format!("(ite (= ((_ extract {bit} {bit}) {operand}) #b1) {count} {otherwise})")
    };
    let (none, zero) = (literal(width, width.into()), literal(width, 0));
    match term.op() {
        Op::LeadingZeros => (0..width).fold(none, |rest, bit| if_set(bit, width - 1 - bit, &rest)),
        Op::TrailingZeros => (0..width).rev().fold(none, |rest, bit| if_set(bit, bit, &rest)),
        _ => {
            let bits: Vec<_> = (0..width).map(|bit| if_set(bit, 1, &zero)).collect();
            format!("(bvadd {zero} {})", bits.join(" "))
        }
    }
}

impl Encoding for BitVectors {
    fn script(&mut self) -> &mut Script {
        &mut self.script
    }

    fn introduce(&mut self, term: Term) {
        if self.names.contains_key(&term) {
            return;
        }
        let width = term.width();
        let name = match term.op() {
            Op::Constant(value) if width == 1 => (value == 1).to_string(),
            Op::Constant(value) => literal(width, value),
            Op::Symbol(_) | Op::Register(_) | Op::Loaded(_) => {
                self.script.declare(term, &sort(width))
            }
            _ => {
                let body = self.logical(term).unwrap_or_else(|| match self.arithmetic(term) {
                    bit if width == 1 => format!("(= {bit} #b1)"),
                    bits => bits,
                });
                self.script.define(&sort(width), &body)
            }
        };
        self.names.insert(term, name);
    }

    fn truth(&self, term: Term) -> String {
        self.names[&term].clone()
    }

    fn value(&self, model: &z3::Model, term: Term, arguments: &[Term]) -> Option<u128> {
        let name = match term.op() {
            Op::Apply(_) => self.functions.get(&function_key(term))?,
            _ => self.names.get(&term)?,
        };
        let arguments: Vec<Dynamic> =
            arguments.iter().map(|&a| constant(a)).collect::<Option<_>>()?;
        let domain: Vec<_> = arguments.iter().map(Ast::get_sort).collect();
        let range = constant(Term::zero(term.width().max(1)))?.get_sort();
        let function = z3::FuncDecl::new(&**name, &domain.iter().collect::<Vec<_>>(), &range);
        let applied = function.apply(&arguments.iter().map(|a| a as &dyn Ast).collect::<Vec<_>>());
        number(model, &applied)
    }

    fn byte(&self, model: &z3::Model, base: Term, address: u64) -> Option<u128> {
        let [domain, range] = [64, 8].map(z3::Sort::bitvector);
        let array = Array::new_const(&**self.names.get(&base)?, &domain, &range);
        number(model, &array.select(&BV::from_u64(address, 64)))
    }
}

fn constant(term: Term) -> Option<Dynamic> {
    let value = term.as_constant()?;
    let low = |width| BV::from_u64(value as u64, width);
    Some(match term.width() {
        1 => Bool::from_bool(value == 1).into(),
        width @ ..=64 => low(width).into(),
        width => BV::from_u64((value >> 64) as u64, width - 64).concat(low(64)).into(),
    })
}

fn number(model: &z3::Model, expression: &Dynamic) -> Option<u128> {
    let Some(bits) = expression.as_bv() else {
        return model.eval(&expression.as_bool()?, true)?.as_bool().map(u128::from);
    };
    let read = |part: &BV| model.eval(part, true)?.as_u64().map(u128::from);
    match bits.get_size() {
        ..=64 => read(&bits),
        width => Some(read(&bits.extract(width - 1, 64))? << 64 | read(&bits.extract(63, 0))?),
    }
}

pub fn needs_another_theory(part: Term) -> bool {
    part.is_memory() || matches!(part.op(), Op::Float(_) | Op::FloatFlags(_) | Op::Apply(_))
}
