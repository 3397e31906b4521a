//! From L1 to L0. The order of sending is static, so a step becomes one straight line.

use super::l0::{
    Block, COUNTER, ENTRY, EXIT, INPUT, Instruction, L0, LOOP_CHECK, OUTPUT, Region, RegionKind,
    Register, STEP, Statement, WORD, Word,
};
use super::syntax::{
    Action, Actor, Expression, Handler, Leaf, Operator, Program, Stage, queue_region, state_region,
};
use crate::lexer::{Name, line_of};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::ops::Range;

/// The loop runs `steps` times, or without that as many as its caller says.
pub fn lower(program: &Program, steps: Option<u64>) -> L0 {
    let mut lowering = Lowering {
        program,
        statements: Vec::new(),
        line: 1,
        begins: false,
        enters: None,
        names: Vec::new(),
        mail: Vec::new(),
        queues: FxHashMap::default(),
    };
    let blocks =
        vec![lowering.entry(), lowering.loop_check(steps), lowering.step(), lowering.exit()];
    let mut regions = Vec::new();
    let mut declare = |name: String, kind, words: usize| {
        regions.extend((words > 0).then_some(Region { name, kind, words: words as u64 }));
    };
    for actor in &program.actors {
        declare(state_region(&actor.name), RegionKind::State, actor.fields.len());
    }
    for actor in &program.actors {
        for name in actor.handlers.iter().map(|handler| queue_region(&actor.name, &handler.message))
        {
            let most = lowering.queues[&name].most;
            declare(name, RegionKind::Queue, most);
        }
    }
    declare(OUTPUT.to_owned(), RegionKind::Output, program.outputs_per_step());
    declare(INPUT.to_owned(), RegionKind::Input, program.inputs_per_step());
    declare(COUNTER.to_owned(), RegionKind::Control, 1);
    L0 { regions, blocks }
}

pub(super) fn field_word(actor: &Actor, field: &Name) -> Word {
    let index = actor.field(field).expect("names are resolved");
    Word { region: state_region(&actor.name), offset: index as u64 * WORD }
}

pub(super) fn counter_word() -> Word {
    Word { region: COUNTER.to_owned(), offset: 0 }
}

#[derive(Default)]
struct QueueLength {
    now: usize,
    most: usize,
}

struct Lowering<'a> {
    program: &'a Program,
    statements: Vec<Statement>,
    /// These three are for the next statement.
    line: u32,
    begins: bool,
    enters: Option<String>,
    /// The names of the present leaf or handler, by register. Temporaries come after them.
    names: Vec<&'a str>,
    /// The actor and the message of each that is pending.
    mail: Vec<(&'a Name, &'a Name)>,
    queues: FxHashMap<String, QueueLength>,
}

impl<'a> Lowering<'a> {
    fn begin(&mut self, at: &Range<usize>) {
        (self.line, self.begins) = (line_of(&self.program.source, at), true);
    }

    fn emit(&mut self, instruction: Instruction) {
        let named = instruction.result().and_then(|to| self.names.get(to.0 as usize));
        self.statements.push(Statement {
            instruction,
            line: self.line,
            begins: std::mem::take(&mut self.begins),
            enters: self.enters.take(),
            binds: named.map(|name| (*name).to_owned()),
        });
    }

    fn end_block(&mut self, name: &'static str, last: Instruction) -> Block {
        self.emit(last);
        Block { name, statements: std::mem::take(&mut self.statements) }
    }

    fn begin_at_steps(&mut self) {
        let (at, _) = self.program.cores[0].steps.as_ref().expect("finiteness is checked");
        self.begin(at);
    }

    fn entry(&mut self) -> Block {
        for actor in &self.program.actors {
            for (field, first) in &actor.fields {
                self.begin(&field.at);
                self.emit(Instruction::Constant(Register(0), *first));
                self.emit(Instruction::Store(field_word(actor, field), Register(0)));
            }
        }
        self.begin_at_steps();
        self.begins = false;
        self.emit(Instruction::Constant(Register(0), 0));
        self.emit(Instruction::Store(counter_word(), Register(0)));
        self.end_block(ENTRY, Instruction::Jump(LOOP_CHECK))
    }

    fn loop_check(&mut self, steps: Option<u64>) -> Block {
        let [count, limit] = [0, 1].map(Register);
        self.begin_at_steps();
        self.emit(Instruction::Load(count, counter_word()));
        self.emit(steps.map_or(Instruction::Limit(limit), |n| Instruction::Constant(limit, n)));
        self.end_block(LOOP_CHECK, Instruction::BranchBelow([count, limit], [STEP, EXIT]))
    }

    fn step(&mut self) -> Block {
        for stage in self.program.schedule() {
            match stage {
                Stage::Leaf(leaf) => self.leaf(leaf),
                Stage::Actor(actor) => {
                    let is_own = |(to, _): &mut (&Name, &Name)| to.text == actor.name.text;
                    for (_, message) in self.mail.extract_if(.., is_own).collect_vec() {
                        self.handler(actor, actor.handler(message).expect("names are resolved"));
                    }
                }
            }
            self.names.clear();
        }
        let [count, one] = [0, 1].map(Register);
        self.begin_at_steps();
        (self.begins, self.enters) = (false, Some(COUNTER.to_owned()));
        self.emit(Instruction::Load(count, counter_word()));
        self.emit(Instruction::Constant(one, 1));
        self.emit(Instruction::Arithmetic(Operator::Add, [count, count, one]));
        self.emit(Instruction::Store(counter_word(), count));
        self.end_block(STEP, Instruction::Jump(LOOP_CHECK))
    }

    fn exit(&mut self) -> Block {
        self.begin(&self.program.cores[0].name.at);
        self.end_block(EXIT, Instruction::Terminate)
    }

    fn bind(&mut self, name: &'a Name) -> Register {
        self.register_of(name).unwrap_or_else(|| {
            self.names.push(&name.text);
            Register(self.names.len() as u32 - 1)
        })
    }

    fn register_of(&self, name: &Name) -> Option<Register> {
        self.names.iter().position(|own| *own == name.text).map(|index| Register(index as u32))
    }

    fn first_temporary(&self) -> Register {
        Register(self.names.len() as u32)
    }

    fn leaf(&mut self, leaf: &'a Leaf) {
        self.enters = Some(leaf.name.text.clone());
        for (at, action) in &leaf.actions {
            self.begin(at);
            match action {
                Action::Forward { actor, message, arguments } => {
                    // A message with no values is one dummy word.
                    let dummy = arguments.is_empty().then_some(&Expression::Number(0));
                    for value in arguments.iter().chain(dummy) {
                        let length = self.queues.entry(queue_region(actor, message)).or_default();
                        (length.now, length.most) =
                            (length.now + 1, length.most.max(length.now + 1));
                        self.push(queue_region(actor, message), value);
                    }
                    self.mail.push((actor, message));
                }
                Action::Read { actor, field, .. } => {
                    let actor = self.program.actor(actor).expect("names are resolved");
                    let to = self.bind(field);
                    self.emit(Instruction::Load(to, field_word(actor, field)));
                }
                Action::Emit(value) => self.push(OUTPUT.to_owned(), value),
                Action::Input(name) => {
                    let to = self.bind(name);
                    self.emit(Instruction::Pop(to, INPUT.to_owned()));
                }
                Action::Assign(_) => unreachable!("the check of ownership refuses it"),
            }
        }
    }

    fn push(&mut self, region: String, value: &Expression) {
        let from = self.value(value, None, self.first_temporary());
        self.emit(Instruction::Push(region, from));
    }

    fn handler(&mut self, actor: &'a Actor, handler: &'a Handler) {
        let queue = queue_region(&actor.name, &handler.message);
        self.names.clear();
        self.begin(&handler.message.at);
        self.enters = Some(format!("{}.{}", actor.name, handler.message));
        handler.parameters.iter().for_each(|parameter| _ = self.bind(parameter));
        for word in 0..handler.parameters.len().max(1) {
            self.queues.entry(queue.clone()).or_default().now -= 1;
            self.emit(Instruction::Pop(Register(word as u32), queue.clone()));
        }
        for assignment in &handler.body {
            self.begin(&assignment.target[0].at);
            let from = self.value(&assignment.value, Some(actor), self.first_temporary());
            self.emit(Instruction::Store(field_word(actor, &assignment.target[0]), from));
        }
    }

    /// Gives the register that holds the value. It may change those from `free` on.
    fn value(&mut self, value: &Expression, actor: Option<&Actor>, free: Register) -> Register {
        let instruction = match value {
            Expression::Number(number) => Instruction::Constant(free, *number),
            Expression::Path(path) => match self.register_of(&path[0]) {
                Some(register) => return register,
                None => Instruction::Load(
                    free,
                    field_word(actor.expect("names are resolved"), &path[0]),
                ),
            },
            Expression::Binary(operator, operands) => {
                let a = self.value(&operands[0], actor, free);
                let b = self.value(&operands[1], actor, Register(free.0 + 1));
                Instruction::Arithmetic(*operator, [free, a, b])
            }
        };
        self.emit(instruction);
        free
    }
}
