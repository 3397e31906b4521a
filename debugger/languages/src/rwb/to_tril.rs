//! From RWB to TRIL.
//!
//! Each `thread` declaration gives two functions of a thread's record and an event: `T.offers` says
//! whether it requests or blocks the event and whether it is bad, and `T.moves` applies its arrow.
//! `run(memory, events)` takes one step after another: the chosen event if there is one, else the
//! next of its list, and after the list the first that is enabled.

use super::expression::{Expression, Operator};
use super::layout::{Ending, Header, WORD};
use super::syntax::{Clause, Index, Pattern, Program, Template, Verb};
use super::variables;
use crate::lexer::line_of;
use crate::lowering::{Lowered, Role, Writer};
use itertools::Itertools;

/// The bits of what `offers` gives.
const REQUESTS: u64 = 1;
const BLOCKS: u64 = 2;
const IS_BAD: u64 = 4;

/// The first two parameters of every function but `run`.
const RECORD: &str = "(aload parm=0)";
const EVENT: &str = "(lload parm=1)";

pub(super) fn to_tril(program: &Program) -> Lowered {
    let mut out = Writer::new(&[&program.source]);
    let first = program.families.first().map_or(&program.templates[0].name, |family| &family.name);
    run(program, line_of(&program.source, &first.at), &mut out);
    for_all_threads(program, "offers", &mut out);
    for_all_threads(program, "moves", &mut out);
    for template in program.threads.iter().map(|thread| thread.template).sorted().dedup() {
        let start = out.here();
        let mut translation = Translation {
            program,
            template: &program.templates[template],
            out: &mut out,
            labels: 0,
            bound: Vec::new(),
        };
        translation.offers();
        translation.moves();
        let locals = variables::of_thread(&program.templates[template], start..out.here());
        out.layers[0].variables.extend(locals);
    }
    shifts(&mut out);
    out.layers[0].variables.extend(variables::of_program(program));
    out.finish()
}

fn run(program: &Program, line: u32, out: &mut Writer) {
    let get = |field: Header| format!("(lloadi offset={} {RECORD})", field.offset());
    let set = |field: Header, value: &str| {
        format!("(lstorei offset={} {RECORD} {value})", field.offset())
    };
    let (event, none) = ("(lload temp=candidate)", "(lconst -1)");
    let offers = format!("(lcall name=all.offers {RECORD} {event})");
    out.mark(0, line, Role::Inner);
    out.method("run", "Int64", &[("Address", "memory"), ("Address", "events")]);
    out.block("next_step");
    out.mark(0, line, Role::Statement);
    out.tree(format!("(lstore temp=candidate {none})"));
    out.tree(format!("(iflcmpge target=Bad {offers} (lconst {IS_BAD}))"));
    out.tree(format!("(iflcmpge target=chosen {} (lconst 0))", get(Header::Chosen)));
    out.tree(format!("(iflcmplt target=listed {} {})", get(Header::Taken), get(Header::Listed)));
    out.tree(format!("(iflcmpne target=EndOfList {} (lconst 0))", get(Header::HasMore)));
    out.block("first_enabled");
    out.tree(format!("(lstore temp=candidate (ladd {event} (lconst 1)))"));
    out.tree(format!(
        "(iflcmpge target=NothingEnabled {event} (lconst {}))",
        program.event_count()
    ));
    out.tree(format!("(iflcmpne target=first_enabled {offers} (lconst {REQUESTS}))"));
    out.tree("(goto target=take)");
    out.block("chosen");
    out.tree(format!("(lstore temp=candidate {})", get(Header::Chosen)));
    out.tree(set(Header::Chosen, none));
    out.tree(set(Header::Listed, "(lconst 0)"));
    out.tree(set(Header::HasMore, "(lconst 0)"));
    out.tree("(goto target=check)");
    out.block("listed");
    out.tree(format!(
        "(lstore temp=candidate (lloadi (aladd (aload parm=1) (lmul {} (lconst {WORD})))))",
        get(Header::Taken)
    ));
    out.block("check");
    out.tree(format!("(iflcmpne target=NotEnabled {offers} (lconst {REQUESTS}))"));
    out.block("take");
    out.tree(set(Header::Last, event));
    out.tree(format!("(lcall name=all.moves {RECORD} {event})"));
    for count in [Header::Step, Header::Taken] {
        out.tree(set(count, &format!("(ladd {} (lconst 1))", get(count))));
    }
    out.tree("(goto target=next_step)");
    for ending in [Ending::Bad, Ending::NothingEnabled, Ending::NotEnabled, Ending::EndOfList] {
        out.block(&format!("{ending:?}"));
        out.tree(format!("(lreturn (lconst {}))", ending as u64));
    }
}

/// `all.NAME` calls each thread's function of that name, and joins the bits that they give.
fn for_all_threads(program: &Program, name: &str, out: &mut Writer) {
    out.method(&format!("all.{name}"), "Int64", &[("Address", "memory"), ("Int64", "event")]);
    out.block("entry");
    out.tree("(lstore temp=bits (lconst 0))");
    let template_of = |&(thread, _): &(usize, usize)| program.threads[thread].template;
    for records in program.records().chunk_by(|a, b| template_of(a) == template_of(b)) {
        let (template, start) = (template_of(&records[0]), records[0].1 as u64 * WORD);
        let (own, size) =
            (&program.templates[template].name, program.record_words(template) as u64 * WORD);
        let end = start + size * records.len() as u64;
        out.tree(format!("(astore temp=thread (aladd {RECORD} (lconst {start})))"));
        out.block(&format!("each_{own}"));
        out.tree(format!("(lstore temp=bits (lor (lload temp=bits) (lcall name={own}.{name} (aload temp=thread) {EVENT})))"));
        out.tree(format!("(astore temp=thread (aladd (aload temp=thread) (lconst {size})))"));
        out.tree(format!(
            "(ifacmpne target=each_{own} (aload temp=thread) (aladd {RECORD} (lconst {end})))"
        ));
    }
    out.tree("(lreturn (lload temp=bits))");
}

/// TRIL's shifts take their count modulo 64, and those of the language do not.
fn shifts(out: &mut Writer) {
    for (name, opcode, beyond) in
        [("left", "lshl", "(lconst 0)"), ("right", "lshr", "(lshr (lload parm=0) (iconst 63))")]
    {
        out.method(&format!("shift.{name}"), "Int64", &[("Int64", "value"), ("Int64", "count")]);
        out.block("entry");
        let shifted = format!("({opcode} (lload parm=0) (l2i (lload parm=1)))");
        out.tree(format!(
            "(lreturn (lselect (lucmplt (lload parm=1) (lconst 64)) {shifted} {beyond}))"
        ));
    }
}

struct Translation<'a> {
    program: &'a Program,
    template: &'a Template,
    out: &'a mut Writer,
    labels: usize,
    /// The names of the present clause's `for`.
    bound: Vec<&'a str>,
}

impl<'a> Translation<'a> {
    fn mark(&mut self, at: &std::ops::Range<usize>, role: Role) {
        self.out.mark(0, line_of(&self.program.source, at), role);
    }

    fn label(&mut self, stem: &str) -> String {
        self.labels += 1;
        format!("{stem}.{}", self.labels)
    }

    fn begin(&mut self, name: &str) {
        self.mark(&self.template.name.at, Role::Inner);
        self.out.method(
            &format!("{}.{name}", self.template.name),
            "Int64",
            &[("Address", variables::RECORD), ("Int64", "event")],
        );
        self.out.block("entry");
    }

    /// Goes to the block of the thread's state, and has `body` fill each.
    fn each_state(&mut self, otherwise: &str, body: fn(&mut Self, &'a [Clause])) {
        let cases = self
            .template
            .states
            .iter()
            .enumerate()
            .map(|(index, state)| format!("(case value={index} target=state.{})", state.name));
        self.out.tree(format!(
            "(lookup (l2i (lloadi {RECORD})) (case target=otherwise) {})",
            cases.format(" ")
        ));
        for state in &self.template.states {
            self.mark(&state.name.at, Role::Inner);
            self.out.block(&format!("state.{}", state.name));
            body(self, &state.clauses);
        }
        self.mark(&self.template.name.at, Role::Inner);
        self.out.block("otherwise");
        self.out.tree(otherwise);
    }

    fn offers(&mut self) {
        self.begin("offers");
        self.out.tree("(lstore temp=request (lconst 0))");
        for (index, variable) in self.template.variables.iter().enumerate() {
            self.mark(&variable.name.at, Role::Inner);
            let value = self.value(&Expression::Value(self.template.parameters.len() + index));
            for (opcode, end) in ["iflcmplt", "iflcmpge"].into_iter().zip(&variable.range.0) {
                self.out.tree(format!("({opcode} target=otherwise {value} {})", self.value(end)));
            }
        }
        self.each_state(&format!("(lreturn (lconst {IS_BAD}))"), |translation, clauses| {
            for clause in clauses {
                let bit = match clause.verb {
                    Verb::Request => REQUESTS,
                    Verb::Block => BLOCKS,
                    Verb::Bad => IS_BAD,
                    Verb::Wait => continue,
                };
                translation.each_copy(clause, &|translation| {
                    translation.mark(
                        &clause.at,
                        if clause.arrow.is_none() { Role::Breakable } else { Role::Inner },
                    );
                    translation.out.tree(format!(
                        "(lstore temp=request (lor (lload temp=request) (lconst {bit})))"
                    ));
                });
            }
            translation.out.tree("(lreturn (lload temp=request))");
        });
    }

    fn moves(&mut self) {
        self.begin("moves");
        self.each_state("(lreturn (lconst 0))", |translation, clauses| {
            for clause in clauses.iter().filter(|clause| clause.arrow.is_some()) {
                translation.each_copy(clause, &|translation| translation.arrow(clause));
            }
            translation.out.tree("(lreturn (lconst 0))");
        });
    }

    fn arrow(&mut self, clause: &Clause) {
        let Some(arrow) = &clause.arrow else { return };
        self.mark(&clause.at, Role::Breakable);
        self.out.label(0, self.template.name.text.clone());
        // Every right side reads the old values.
        for (variable, value) in &arrow.assignments {
            self.out.tree(format!("(lstore temp=new.{variable} {})", self.value(value)));
        }
        for (variable, _) in &arrow.assignments {
            self.out.tree(format!(
                "(lstorei offset={} {RECORD} (lload temp=new.{variable}))",
                (1 + variable) as u64 * WORD
            ));
        }
        if let Some((_, state)) = arrow.state {
            self.out.tree(format!("(lstorei {RECORD} (lconst {state}))"));
        }
        self.out.tree("(lreturn (lconst 0))");
    }

    /// Loops over the copies of a clause, and does `body` for each whose guard holds and that names the event.
    fn each_copy(&mut self, clause: &'a Clause, body: &dyn Fn(&mut Self)) {
        self.mark(&clause.at, Role::Inner);
        let (mut loops, start) = (Vec::new(), self.out.here());
        for (name, span) in &clause.copies.bindings {
            let (again, done) = (self.label("for"), self.label("done"));
            self.out.tree(format!("(lstore temp={name} {})", self.value(&span.0[0])));
            self.out.block(&again);
            self.out.tree(format!(
                "(iflcmpge target={done} (lload temp={name}) {})",
                self.value(&span.0[1])
            ));
            self.bound.push(&name.text);
            loops.push((name, again, done));
        }
        let (applies, next) = (self.label("applies"), self.label("next"));
        if let Some(guard) = &clause.copies.guard {
            self.out.tree(format!("(iflcmpeq target={next} {} (lconst 0))", self.value(guard)));
        }
        for pattern in &clause.events {
            self.out.tree(format!(
                "(ificmpne target={applies} {} (iconst 0))",
                self.names_event(pattern)
            ));
        }
        if !clause.events.is_empty() {
            self.out.tree(format!("(goto target={next})"));
        }
        self.out.block(&applies);
        body(self);
        self.out.block(&next);
        let lines = start..self.out.here();
        for (name, again, done) in loops.into_iter().rev() {
            self.out.layers[0].variables.push(variables::of_binding(name, lines.clone()));
            self.out.tree(format!("(lstore temp={name} (ladd (lload temp={name}) (lconst 1)))"));
            self.out.tree(format!("(goto target={again})"));
            self.out.block(&done);
        }
        self.bound.clear();
    }

    /// An Int32 that is 1 if the event is among those of the pattern.
    fn names_event(&self, pattern: &Pattern) -> String {
        let Pattern::Of { family, indices } = pattern else {
            return format!("(lcmpge {EVENT} (lconst 0))");
        };
        let family = &self.program.families[*family];
        let offset = format!("(lsub {EVENT} (lconst {}))", family.events.start);
        let mut test = format!("(lucmplt {offset} (lconst {}))", family.events.len());
        for (position, (index, range)) in indices.iter().zip(&family.indices).enumerate() {
            let (stride, size) = (family.stride(position), range.end - range.start);
            let own = format!(
                "(ladd (lrem (ldiv {offset} (lconst {stride})) (lconst {size})) (lconst {}))",
                range.start
            );
            test = match index {
                Index::All => test,
                Index::One(value) => format!("(iand {test} (lcmpeq {own} {}))", self.value(value)),
                Index::Within(span) => {
                    let [low, high] = span.0.each_ref().map(|end| self.value(end));
                    format!("(iand {test} (iand (lcmpge {own} {low}) (lcmplt {own} {high})))")
                }
            };
        }
        test
    }

    fn value(&self, expression: &Expression) -> String {
        let (parameters, variables) =
            (self.template.parameters.len(), self.template.variables.len());
        let word = |index: usize| format!("(lloadi offset={} {RECORD})", index as u64 * WORD);
        match *expression {
            Expression::Number(number) => format!("(lconst {number})"),
            Expression::Value(index) if index < parameters => word(1 + variables + index),
            Expression::Value(index) if index < parameters + variables => {
                word(1 + index - parameters)
            }
            Expression::Value(index) => {
                format!("(lload temp={})", self.bound[index - parameters - variables])
            }
            Expression::Conditional(ref parts) => {
                let [condition, chosen, otherwise] = parts.each_ref().map(|part| self.value(part));
                format!("(lselect (lcmpne {condition} (lconst 0)) {chosen} {otherwise})")
            }
            Expression::Binary(operator, ref parts) => {
                binary(operator, parts.each_ref().map(|part| self.value(part)))
            }
            Expression::Name(_) => unreachable!("names are resolved"),
        }
    }
}

fn binary(operator: Operator, [a, b]: [String; 2]) -> String {
    let plain = |opcode: &str| format!("({opcode} {a} {b})");
    let truth = |opcode: &str| format!("(iu2l {})", plain(opcode));
    let logical =
        |opcode: &str| format!("(iu2l ({opcode} (lcmpne {a} (lconst 0)) (lcmpne {b} (lconst 0))))");
    match operator {
        Operator::Multiply => plain("lmul"),
        Operator::Divide => plain("ldiv"),
        Operator::Remainder => plain("lrem"),
        Operator::Add => plain("ladd"),
        Operator::Subtract => plain("lsub"),
        Operator::ShiftLeft => plain("lcall name=shift.left"),
        Operator::ShiftRight => plain("lcall name=shift.right"),
        Operator::BitAnd => plain("land"),
        Operator::BitXor => plain("lxor"),
        Operator::BitOr => plain("lor"),
        Operator::Less => truth("lcmplt"),
        Operator::LessOrEqual => truth("lcmple"),
        Operator::Greater => truth("lcmpgt"),
        Operator::GreaterOrEqual => truth("lcmpge"),
        Operator::Equal => truth("lcmpeq"),
        Operator::NotEqual => truth("lcmpne"),
        Operator::And => logical("iand"),
        Operator::Or => logical("ior"),
    }
}
