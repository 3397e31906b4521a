//! Compares two models on seeded cases of one encoding, in the evaluator.

use strata_isa::{AccessKind, Hart, Host, HostStop, Model, Request, SailError, SlotKind};
use strata_smt::{Number, Sampler};
use strata_term::Term;

use crate::form::{Form, deposit};
use crate::report::{CASES, VECTOR_CASES};
use crate::side::Values;
use crate::{Difference, Outcome, Pair, Side, vectors};

/// The CSRs whose behaviour the manual leaves no choice about, with the bits that are compared.
const CSRS: [(&str, u64); 12] = [
    ("fcsr", 0xff),
    ("mscratch", u64::MAX),
    ("sscratch", u64::MAX),
    ("mepc", !3),
    ("sepc", !3),
    ("mstatus", STATUS_BITS),
    ("menvcfg", 0xf0),
    ("senvcfg", 3 << 32 | 0xf0),
    ("vcsr", 7),
    ("vl", u64::MAX),
    ("vstart", u64::MAX),
    ("vtype", u64::MAX),
];
/// TSR, TW, TVM, MPP, SPP and the interrupt enables.
const STATUS_BITS: u64 = 0x70_19aa;
/// FS and VS.
const UNITS_DIRTY: u64 = 0x6600;
/// What a CSR instruction is pointed at.
const TARGETS: [&str; 11] = [
    "fflags", "frm", "fcsr", "mscratch", "sscratch", "vxrm", "vxsat", "vcsr", "vl", "vtype",
    "vlenb",
];

pub(crate) fn compare(pair: &Pair, form: &Form) -> Outcome {
    let mut sampler = Sampler::new(form.encoding.value.into(), []);
    for case in 0..if form.is_vector { VECTOR_CASES } else { CASES } {
        let mut word = draw_word(&pair[0].model, form, &mut sampler);
        let mut start = draw_state(&pair[0].model, &mut sampler);
        if form.is_vector {
            word = vectors::draw(&pair[0], form, case, &mut start, &mut sampler);
        }
        let [ours, theirs] = match pair.each_ref().map(|side| run(side, word, &start)) {
            [Ok(ours), Ok(theirs)] => [ours, theirs],
            // sail-riscv asserts that some reserved groupings do not occur.
            [Ok(ours), Err(SailError::Failed(_))]
                if form.is_vector && ours.get("trap cause") == Some(&2) =>
            {
                continue;
            }
            [Err(error), _] | [_, Err(error)] => return Outcome::Unknown(error.to_string()),
        };
        if ours != theirs {
            return Outcome::Differs(counterexample(&pair[0], word, &start, &ours, &theirs));
        }
    }
    if form.is_vector { Outcome::TestedOnVectors } else { Outcome::Tested }
}

fn draw_word(model: &Model, form: &Form, sampler: &mut Sampler) -> u32 {
    let word = form.encoding.word(sampler.random.u32(..));
    let field = form.fields.iter().find(|field| field.name == "number");
    let targets = Vec::from_iter(TARGETS.iter().filter_map(|name| Some(model.csr(name)?.number)));
    match field {
        Some(field) => word & !field.mask | deposit(sampler.pick(&targets).into(), field.mask),
        None => word,
    }
}

fn draw_state(model: &Model, sampler: &mut Sampler) -> Values {
    let singles = model.slot("f0").is_some_and(|slot| model.slot_info(slot).width == 32)
        || sampler.random.bool();
    let halves = model.extensions().contains(&"zfhmin".into()) && sampler.random.u8(..3) == 0;
    let has_floats = model.extensions().contains(&"f".into());
    let mut state = Values::new();
    for info in model.slots() {
        let value = match info.kind {
            SlotKind::Pc => sampler.random.u64(1..1 << 20) << 2,
            SlotKind::Integer(1..) => sampler.edge(Number::Integer(64)),
            SlotKind::Float(_) if !has_floats => continue,
            SlotKind::Float(_) if halves => {
                sampler.edge(Number::Integer(16)) ^ sampler.pick(&[0, 0x3c00, 0x7c00])
                    | u64::MAX << 16
            }
            SlotKind::Float(_) if singles => sampler.edge(Number::Float(32)) | u64::MAX << 32,
            SlotKind::Float(_) => sampler.edge(Number::Float(64)),
            _ => continue,
        };
        state.insert(info.name.clone(), value & u64::MAX >> (64 - info.width));
    }
    for (name, bits) in CSRS {
        state.insert(name.into(), sampler.random.u64(..) & bits & u64::MAX >> (64 - model.xlen()));
    }
    // Some values of these are reserved, or follow from others.
    let tags = if model.xlen() == 64 && model.extensions().contains(&"ssnpm".into()) {
        1 << 32
    } else {
        0
    };
    state.insert("senvcfg".into(), sampler.pick(&[0, 0xf0, 0x90 | (2 * tags), 0x70 | (3 * tags)]));
    state.insert("menvcfg".into(), sampler.pick(&[0, 0xf0, 0xf0]));
    state.retain(|name, _| !["vl", "vstart", "vtype"].contains(&name.as_str()));
    let [privilege, previous] = [(); 2].map(|()| sampler.pick(&[0, 1, 3]));
    state
        .entry("mstatus".into())
        .and_modify(|status| *status = *status & !(3 << 11) | previous << 11 | UNITS_DIRTY);
    state.insert("privilege".into(), privilege);
    state
}

fn run(side: &Side, word: u32, start: &Values) -> Result<Values, SailError> {
    let (model, mut hart) = (&side.model, side.hart.clone());
    // Backwards, so that vtype is there before vl.
    for (name, &value) in start.iter().rev() {
        match (model.slot(name), model.csr(name)) {
            (Some(slot), _) => hart.set(slot, value),
            (_, Some(csr)) => model.write_csr(&mut hart, csr.number, value)?,
            _ => {}
        }
    }
    model.set_privilege(&mut hart, start["privilege"] as u8)?;
    let mut world = World {
        word,
        pc: start["pc"],
        last_address: u64::MAX >> (64 - model.xlen()),
        seen: Values::new(),
    };
    model.step(&mut hart, &mut world)?;
    observe(model, &hart, start, world.seen)
}

fn observe(
    model: &Model,
    hart: &Hart,
    start: &Values,
    mut state: Values,
) -> Result<Values, SailError> {
    let shown = model
        .slots()
        .iter()
        .filter(|info| start.contains_key(&info.name) || info.kind == SlotKind::Integer(0));
    state.extend(shown.map(|info| (info.name.clone(), hart.get(info.slot))));
    for (csr, bits) in CSRS.iter().filter_map(|(name, bits)| Some((model.csr(name)?, bits))) {
        state.insert(
            csr.name.clone(),
            model.read_csr(hart, csr.number)?.as_u64().unwrap_or(0) & bits,
        );
    }
    state.insert("privilege".into(), model.privilege(hart)?.into());
    Ok(state)
}

fn counterexample(
    side: &Side,
    word: u32,
    start: &Values,
    ours: &Values,
    theirs: &Values,
) -> Difference {
    let mut difference = Difference::at(side, word);
    let named: Vec<_> = difference
        .assembly
        .split([' ', ',', '(', ')'])
        .chain(["fcsr", "mstatus", "privilege"])
        .chain(["vtype", "vl", "vstart", "vcsr"].into_iter().filter(|_| start.contains_key("vl")))
        .collect();
    let show = |value: Option<&u64>| value.map_or("absent".into(), |value| format!("{value:#x}"));
    let inputs =
        start.iter().filter(|(name, _)| named.contains(&name.split('.').next().unwrap_or(name)));
    difference.inputs = inputs.map(|(name, value)| (name.clone(), show(Some(value)))).collect();
    let names = ours.keys().chain(theirs.keys().filter(|name| !ours.contains_key(*name)));
    let differing = names.filter(|name| ours.get(*name) != theirs.get(*name));
    difference.outputs = differing
        .map(|name| (name.clone(), show(ours.get(name)), show(theirs.get(name))))
        .collect();
    difference
}

/// Memory in which everything is allowed, and each byte is a hash of its address. It records by the
/// byte, since a model may split an access as it likes.
struct World {
    word: u32,
    pc: u64,
    /// Memory is circular, as the manual has it. With paging off, sail-riscv leaves the wrap to memory.
    last_address: u64,
    seen: Values,
}

impl World {
    fn addresses(
        &self,
        request: &Request,
    ) -> Result<impl DoubleEndedIterator<Item = u64> + use<>, HostStop> {
        let (first, last) = (request.address.as_u64().ok_or(HostStop)?, self.last_address);
        Ok((0..request.size).map(move |offset| first.wrapping_add(offset.into()) & last))
    }
}

impl Host for World {
    fn permits(&mut self, _: &Request) -> Result<Term, HostStop> {
        Ok(Term::TRUE)
    }

    fn read(&mut self, request: &Request) -> Result<Term, HostStop> {
        let byte = |address: u64| match request.kind {
            AccessKind::Fetch => {
                (u64::from(self.word) >> (8 * (address.wrapping_sub(self.pc) & 7))) as u8
            }
            _ => Sampler::new(address, []).random.u8(..),
        };
        let value = self
            .addresses(request)?
            .rev()
            .fold(0, |value, address| value << 8 | u128::from(byte(address)));
        Ok(Term::constant(8 * request.size, value))
    }

    fn write(&mut self, request: &Request, value: Term) -> Result<(), HostStop> {
        for (address, byte) in self.addresses(request)?.zip(value.to_bytes()) {
            self.seen.insert(format!("byte at {address:#x}"), byte.as_u64().ok_or(HostStop)?);
        }
        Ok(())
    }

    fn trap(&mut self, cause: Term, _: Term) -> Result<(), HostStop> {
        self.seen.insert("trap cause".into(), cause.as_u64().ok_or(HostStop)?);
        Ok(())
    }
}
