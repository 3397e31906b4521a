//! The models that ship with strata load, and answer through each entry point.

use std::path::Path;
use std::sync::Arc;
use strata_isa::{Host, HostStop, Model, ModelRequest, Request};
use strata_term::Term;

/// Memory from address 0.
struct Memory(Vec<u8>);

impl Host for Memory {
    fn permits(&mut self, _: &Request) -> Result<Term, HostStop> {
        Ok(Term::TRUE)
    }

    fn read(&mut self, request: &Request) -> Result<Term, HostStop> {
        let bytes = &self.0[request.address.as_u64().unwrap() as usize..][..request.size as usize];
        let value = bytes.iter().rfold(0u64, |value, byte| value << 8 | u64::from(*byte));
        Ok(Term::constant(8 * request.size, value.into()))
    }

    fn write(&mut self, request: &Request, value: Term) -> Result<(), HostStop> {
        let (at, size) = (request.address.as_u64().unwrap() as usize, request.size as usize);
        self.0[at..][..size].copy_from_slice(&value.as_u64().unwrap().to_le_bytes()[..size]);
        Ok(())
    }

    fn trap(&mut self, _: Term, _: Term) -> Result<(), HostStop> {
        Err(HostStop)
    }
}

fn load(spec: Option<&Path>, xlen: u32) -> Arc<Model> {
    let request =
        ModelRequest { spec: spec.map(Into::into), xlen: Some(xlen), ..Default::default() };
    Model::load(&request).unwrap_or_else(|error| panic!("{error}"))
}

/// Assembles and steps the lines, and gives one register afterwards.
fn run(model: &Model, lines: &[&str], register: &str) -> u64 {
    let mut memory = Memory(Vec::new());
    for line in lines {
        let word = model.assemble(line).unwrap().unwrap_or_else(|| panic!("{line}"));
        memory
            .0
            .extend(&word.to_le_bytes()[..model.instruction_length(word as u16).unwrap().into()]);
    }
    memory.0.resize(512, 0);
    let mut hart = model.reset(0).unwrap();
    lines.iter().for_each(|_| model.step(&mut hart, &mut memory).unwrap());
    hart.get(model.slot(register).unwrap())
}

#[test]
fn the_built_in_model_steps_spells_and_summarises() {
    let lines = [
        "addi a0, zero, -5",
        "c.li a1, 7",
        "mul a0, a0, a1",
        "sb a0, 256(zero)",
        "lb a2, 256(zero)",
    ];
    for xlen in [32, 64] {
        let model = load(None, xlen);
        assert_eq!(run(&model, &lines, "a2"), (u64::MAX >> (64 - xlen)) - 34);
        assert_eq!(model.assemble("sub a0, zero, a0").unwrap(), Some(0x40a0_0533));
        assert_eq!(model.disassemble(0x40a0_0533).unwrap(), "sub a0, zero, a0");
        let summary = model.summarise(&model.reset(0).unwrap(), 0x0010_8093).unwrap();
        let ra = model.slot_info(model.slot("ra").unwrap());
        assert_eq!(summary.writes, [(ra.slot, ra.leaf.add(Term::constant(xlen, 1)))]);
    }
}

#[test]
fn the_tiny_example_steps() {
    let model = load(Some(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/tiny")), 64);
    assert_eq!(run(&model, &["inc R1", "add R2, R1", "inc R1", "add R2, R1"], "R2"), 3);
}

/// The words are those of LLVM's assembler.
#[test]
fn an_instruction_that_the_model_lacks_is_named_by_its_extension() {
    let base = ModelRequest { isa: Some("rv64i".into()), ..ModelRequest::default() };
    let model = Model::load(&base).unwrap();
    let lacks = |word| model.lacks(word).map(|missing| missing.extension);
    for (word, extension) in [
        (0x02c58533, "M"),    // mul a0,a1,a2
        (0x00b6252f, "A"),    // amoadd.w a0,a1,(a2)
        (0x00c5f553, "F"),    // fadd.s fa0,fa1,fa2
        (0x00053507, "D"),    // fld fa0,0(a0)
        (0x04c5f553, "Zfh"),  // fadd.h fa0,fa1,fa2
        (0x0c05f557, "V"),    // vsetvli a0,a1,e8,m1,ta,ma
        (0x02050087, "V"),    // vle8.v v1,(a0)
        (0xc2202573, "V"),    // csrr a0,vlenb
        (0x20c5a533, "Zba"),  // sh1add a0,a1,a2
        (0x08c5853b, "Zba"),  // add.uw a0,a1,a2
        (0x60059513, "Zbb"),  // clz a0,a1
        (0x6b85d513, "Zbb"),  // rev8 a0,a1
        (0x0ac5c533, "Zbb"),  // min a0,a1,a2
        (0x60c5d53b, "Zbb"),  // rorw a0,a1,a2
        (0x0ac59533, "Zbc"),  // clmul a0,a1,a2
        (0x2a859513, "Zbs"),  // bseti a0,a1,40
        (0x48c5d533, "Zbs"),  // bext a0,a1,a2
        (0x6875d513, "Zbkb"), // brev8 a0,a1
        (0x28c5c533, "Zbkx"), // xperm8 a0,a1,a2
        (0x32c58533, "Zkn"),  // aes64es a0,a1,a2
        (0x10259513, "Zkn"),  // sha256sig0 a0,a1
        (0x70c58533, "Zks"),  // sm4ed a0,a1,a2,1
    ] {
        assert_eq!(lacks(word), Some(Some(extension)), "{word:#x}");
    }
    assert_eq!(lacks(0x4505), Some(Some("C")));
    for always_illegal in ["unimp", "mret", "csrr a0, mstatus"] {
        assert_eq!(lacks(model.read_instruction(always_illegal).unwrap()), None);
    }
    assert_eq!(lacks(0), None);
}
