//! Reads L1's text.

use super::syntax::{
    Action, Actor, Assignment, Core, Expression, Handler, Leaf, Operator, Path, Pipeline, Program,
    Steps, Window,
};
use crate::lexer::{self, Kind, Name, Parsed, Tokens, number};
use strata_base::{Parse, Source};

const RESERVED: [&str; 4] = ["forward", "read", "emit", "input"];
/// From the weakest binding to the tightest.
const LEVELS: [&[Operator]; 2] = [
    &[Operator::Add, Operator::Subtract],
    &[Operator::Multiply, Operator::Divide, Operator::Remainder],
];

pub(super) fn parse(source: &Source) -> Parsed<Program> {
    let tokens = &mut lexer::tokens(source, &[Kind::LineEnd, Kind::SlashComment])?;
    let (actors, leaves, pipelines, cores) = Default::default();
    let mut program = Program { source: source.clone(), actors, leaves, pipelines, cores };
    while !tokens.is_done() {
        if tokens.eat("actor") {
            program.actors.push(actor(tokens)?);
        } else if tokens.eat("leaf") {
            program.leaves.push(leaf(tokens)?);
        } else if tokens.eat("pipeline") {
            let name = name_before(tokens, &["{"])?;
            program.pipelines.push(Pipeline { name, stages: tokens.separated("->", self::name)? });
        } else if tokens.eat("core") {
            program.cores.push(core(tokens)?);
        } else {
            return Err(tokens.expected("`actor`, `leaf`, `pipeline` or `core`"));
        }
        tokens.expect("}")?;
    }
    Ok(program)
}

fn words(tokens: &mut Tokens, words: &[&str]) -> Parsed<()> {
    words.iter().try_for_each(|word| tokens.expect(word))
}

fn name(tokens: &mut Tokens) -> Parsed<Name> {
    lexer::name(tokens, &RESERVED)
}

fn name_before(tokens: &mut Tokens, following: &[&str]) -> Parsed<Name> {
    let name = name(tokens)?;
    words(tokens, following).map(|()| name)
}

fn actor(tokens: &mut Tokens) -> Parsed<Actor> {
    let name = name_before(tokens, &["{", "state", "{"])?;
    let mut actor = Actor { name, fields: Vec::new(), windows: Vec::new(), handlers: Vec::new() };
    while actor.fields.is_empty() || !tokens.eat("}") {
        actor.fields.push((name_before(tokens, &[":", "u64", "="])?, number(tokens)?));
    }
    while !tokens.at("}") {
        if tokens.eat("window") {
            let name = name_before(tokens, &[":", "("])?;
            let fields = tokens.list(")", self::name)?;
            words(tokens, &["readers", "("])?;
            actor.windows.push(Window { name, fields, readers: tokens.list(")", self::name)? });
        } else if tokens.eat("on") {
            actor.handlers.push(handler(tokens)?);
        } else {
            return Err(tokens.expected("`window`, `on` or `}`"));
        }
    }
    Ok(actor)
}

fn handler(tokens: &mut Tokens) -> Parsed<Handler> {
    let message = name_before(tokens, &["("])?;
    let parameters = tokens.list(")", |tokens| name_before(tokens, &[":", "u64"]))?;
    tokens.expect("{")?;
    let mut body = Vec::new();
    while !tokens.eat("}") {
        body.push(assignment(tokens)?);
    }
    Ok(Handler { message, parameters, body })
}

fn assignment(tokens: &mut Tokens) -> Parsed<Assignment> {
    let target = path(tokens)?;
    tokens.expect("=")?;
    Ok(Assignment { target, value: expression(tokens)? })
}

fn leaf(tokens: &mut Tokens) -> Parsed<Leaf> {
    let name = name_before(tokens, &["{"])?;
    let mut leaf = Leaf { name, reads: Vec::new(), actions: Vec::new() };
    while tokens.eat("reads") {
        leaf.reads.push([name_before(tokens, &["."])?, self::name(tokens)?]);
    }
    words(tokens, &["process", "{"])?;
    while !tokens.eat("}") {
        leaf.actions.push((tokens.peek().at(), action(tokens)?));
    }
    Ok(leaf)
}

fn action(tokens: &mut Tokens) -> Parsed<Action> {
    if !RESERVED.contains(&tokens.peek().text) {
        return assignment(tokens).map(Action::Assign);
    }
    let word = tokens.advance().text;
    tokens.expect("(")?;
    let action = match word {
        "forward" => Action::Forward {
            actor: name_before(tokens, &[","])?,
            message: name_before(tokens, &["("])?,
            arguments: tokens.list(")", expression)?,
        },
        "read" => Action::Read {
            actor: name_before(tokens, &["."])?,
            window: name_before(tokens, &["."])?,
            field: name(tokens)?,
        },
        "emit" => Action::Emit(expression(tokens)?),
        _ => Action::Input(name(tokens)?),
    };
    tokens.expect(")").map(|()| action)
}

fn core(tokens: &mut Tokens) -> Parsed<Core> {
    let name = name_before(tokens, &["{"])?;
    let mut list =
        |key| words(tokens, &[key, ":", "["]).and_then(|()| tokens.list("]", self::name));
    let (actors, leaves, pipelines) = (list("actors")?, list("leaves")?, list("pipelines")?);
    let mut steps = None;
    if tokens.eat("steps") {
        tokens.expect(":")?;
        let at = tokens.peek().at();
        let count = if tokens.eat("any") { Steps::Any } else { Steps::Exactly(number(tokens)?) };
        steps = Some((at, count));
    }
    Ok(Core { name, actors, leaves, pipelines, steps })
}

fn path(tokens: &mut Tokens) -> Parsed<Path> {
    tokens.separated(".", name)
}

fn expression(tokens: &mut Tokens) -> Parsed<Expression> {
    tokens.nested(|tokens| binary(tokens, 0))
}

fn binary(tokens: &mut Tokens, level: usize) -> Parsed<Expression> {
    let Some(operators) = LEVELS.get(level) else { return operand(tokens) };
    let mut left = binary(tokens, level + 1)?;
    while let Some(&operator) = operators.iter().find(|operator| tokens.eat(operator.sign())) {
        tokens.deepen()?;
        left = Expression::Binary(operator, Box::new([left, binary(tokens, level + 1)?]));
    }
    Ok(left)
}

fn operand(tokens: &mut Tokens) -> Parsed<Expression> {
    match tokens.peek().kind {
        Some(Kind::Number) => number(tokens).map(Expression::Number),
        Some(Kind::Name) => path(tokens).map(Expression::Path),
        _ if tokens.eat("(") => {
            let inner = expression(tokens)?;
            tokens.expect(")").map(|()| inner)
        }
        _ => Err(tokens.expected("a number, a name or `(`")),
    }
}
