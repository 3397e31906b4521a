//! Evaluates a syntax tree in a scope.

mod calls;
mod quantifiers;

use crate::operators::{self, Number, integer_value, truth_value};
use crate::syntax::QUANTIFIERS;
use crate::syntax::{Binary, Form, Node, TypeName, Unary};
use crate::{Moment, Place, Problem, Scope, Value, access, names, type_names};
use strata_base::{Diagnostic, Source};
use strata_program::{Spelling, Type, closest_name};
use strata_term::Term;

type Evaluated<T = Operand> = Result<T, Diagnostic>;

const UNSIZED_ELEMENTS: &str = "the size of the elements is not known here";

/// The width and signedness that `MININT` and `MAXINT` take.
type Range = (u32, bool);

pub(crate) struct Operand {
    pub value: Value,
    /// That of the widest variable in it, although arithmetic is done in 64 bits.
    range: Option<Range>,
}

impl From<Value> for Operand {
    fn from(value: Value) -> Self {
        Self { range: value.ty.integer().filter(|&(bits, _)| (8..=64).contains(&bits)), value }
    }
}

/// As in C, the unsigned one wins between two of one width.
fn widest(ranges: impl IntoIterator<Item = Option<Range>>) -> Option<Range> {
    ranges.into_iter().flatten().max_by_key(|&(bits, signed)| (bits, !signed))
}

pub(crate) struct Evaluator<'a> {
    source: &'a Source,
    scope: &'a mut dyn Scope,
    moment: Moment,
    /// The variables of the quantifiers around the present node, innermost last.
    bound: Vec<(String, Value)>,
}

impl<'a> Evaluator<'a> {
    pub fn new(source: &'a Source, scope: &'a mut dyn Scope) -> Self {
        Self { source, scope, moment: Moment::Now, bound: Vec::new() }
    }

    pub fn truth(&mut self, node: &Node) -> Evaluated<Term> {
        Ok(self.number(node, None)?.truth())
    }

    pub fn integer(&mut self, node: &Node) -> Evaluated<Term> {
        self.number(node, None)?.integer().map_err(self.blame(node))
    }

    pub fn converted(&mut self, node: &Node, to: &Type) -> Evaluated<Term> {
        self.number(node, to.integer().filter(|&(bits, _)| bits <= 64))?
            .convert(to)
            .map_err(self.blame(node))
    }

    /// `context` is the range for a `MININT` or `MAXINT` that has no typed neighbour inside `node`.
    pub fn operand(&mut self, node: &Node, context: Option<Range>) -> Evaluated {
        let operand = self.declared(node, context)?;
        let is_reference = matches!(operand.value.ty, Type::Reference { .. });
        Ok(if is_reference { operand.value.referent(self.scope).into() } else { operand })
    }

    /// The same, but a reference is not yet taken for its object.
    pub fn declared(&mut self, node: &Node, context: Option<Range>) -> Evaluated {
        match &node.form {
            Form::Integer(value) => {
                Ok(Operand { value: integer_value(Term::word(*value)), range: None })
            }
            Form::Float { bits, width } => {
                Ok(Value::new(Type::Float { bits: *width }, Term::word(*bits)).into())
            }
            Form::MinInt | Form::MaxInt => Ok(limit(
                matches!(node.form, Form::MaxInt),
                context.unwrap_or((self.scope.xlen(), true)),
            )),
            Form::String(bytes) => Ok(Value::string(bytes).into()),
            Form::Name(name) => self.variable(node, name),
            Form::Register(name) => self.register(node, name),
            Form::Unary(operator, inner) => self.unary(node, *operator, inner, context),
            Form::Chain(operands, operators)
                if matches!(operators[0], Binary::And | Binary::Or) =>
            {
                self.logical(operands, operators[0])
            }
            Form::Chain(operands, operators)
                if let ([left, right], Binary::Equal | Binary::NotEqual) =
                    (&operands[..], operators[0])
                    && operands.iter().any(|operand| matches!(operand.form, Form::String(_))) =>
            {
                let is_same = self.text(left)? == self.text(right)?;
                Ok(truth_value(Term::bool(is_same == (operators[0] == Binary::Equal))).into())
            }
            Form::Chain(operands, operators) => self.chain(operands, operators, context),
            Form::Conditional(parts) => self.conditional(node, parts, context),
            Form::Cast(name, inner) => self.cast(name, inner),
            Form::SizeOfType(name) => size_of(&self.named_type(name)?.0).map_err(self.blame(node)),
            Form::Index(parts) => self.index(&parts[0], &parts[1]),
            Form::Member(record, name) => self.member(node, record, name),
            Form::Method(name, operands) => self.method(node, name, operands),
            Form::Call(name, arguments) if QUANTIFIERS.contains(&name.as_str()) => {
                self.quantifier(node, name, arguments)
            }
            Form::Call(name, arguments) => self.call(node, name, arguments),
        }
    }

    fn blame<P: ToString>(&self, node: &Node) -> impl FnOnce(P) -> Diagnostic + use<'a, P> {
        let (source, at) = (self.source, node.at.clone());
        move |cause| source.error(at, cause.to_string())
    }

    fn number(&mut self, node: &Node, context: Option<Range>) -> Evaluated<Number> {
        let value = self.operand(node, context)?.value;
        self.read(&value).map_err(self.blame(node))
    }

    /// An array or a function stands for its address.
    fn read(&mut self, value: &Value) -> Result<Number, Problem> {
        let xlen = self.scope.xlen();
        match (&value.ty, value.address().map(|address| address.resize(xlen, false))) {
            (Type::Array { element, .. }, Some(address)) => {
                Number::new(&Type::Pointer { to: element.clone(), bits: xlen }, address)
            }
            (Type::Function, Some(address)) => {
                Number::new(&Type::pointer(Type::Function, xlen), address)
            }
            (ty, _) => Number::new(ty, value.bits(self.scope)?),
        }
    }

    fn variable(&mut self, node: &Node, name: &str) -> Evaluated {
        if let Some((_, value)) = self.bound.iter().rfind(|(own, _)| own == name) {
            return Ok(value.clone().into());
        }
        if let Some(value) =
            names::lookup(name, self.moment, self.scope).map_err(self.blame(node))?
        {
            return Ok(value.into());
        }
        let mut error = self.blame(node)(format!("nothing is named `{name}` here"));
        error.help = names::advice(name, self.scope);
        Err(error)
    }

    fn register(&mut self, node: &Node, name: &str) -> Evaluated {
        // In the path of a signal, letter case counts.
        let folded = if name.contains('.') { name.to_owned() } else { name.to_ascii_lowercase() };
        let register = self.scope.register(&folded, self.moment).map_err(self.blame(node))?;
        let missing =
            || match name.trim_start_matches('$').bytes().all(|byte| byte.is_ascii_digit()) {
                true => format!("there is no result `${name}` in the history"),
                false => {
                    format!("there is no register `${name}`, and no such variable has been set")
                }
            };
        let found = register.or_else(|| self.scope.convenience(name)).ok_or_else(missing);
        Ok(found.map_err(self.blame(node))?.into())
    }

    fn text(&mut self, node: &Node) -> Evaluated<Option<Vec<u8>>> {
        self.operand(node, None)?.value.text(self.scope).map_err(self.blame(node))
    }

    fn named_type(&mut self, name: &TypeName) -> Evaluated<(Type, Spelling)> {
        type_names::resolve(name, self.scope)
            .map_err(|cause| self.source.error(name.at.clone(), cause.to_string()))
    }

    fn unary(
        &mut self,
        node: &Node,
        operator: Unary,
        inner: &Node,
        context: Option<Range>,
    ) -> Evaluated {
        match operator {
            Unary::Not => Ok(truth_value(self.truth(inner)?.not()).into()),
            Unary::Plus => self.operand(inner, context),
            Unary::Negate | Unary::Complement => {
                let Operand { value, range } = self.operand(inner, context)?;
                let apply = |number: Number| {
                    if operator == Unary::Negate {
                        Ok(number.negated())
                    } else {
                        Ok(number.with_bits(number.integer()?.not()))
                    }
                };
                Ok(Operand {
                    value: self.read(&value).and_then(apply).map_err(self.blame(inner))?,
                    range,
                })
            }
            Unary::Dereference => {
                let pointer = self.operand(inner, None)?.value;
                match access::held(&pointer, self.scope).map_err(self.blame(node))? {
                    Some(held) => Ok(held.into()),
                    None => self.element(inner, &pointer, Term::word(0)),
                }
            }
            Unary::AddressOf => {
                let pointer = self.operand(inner, None)?.value.pointer(self.scope.xlen());
                let refusal = || "this value is not in memory, so it has no address".to_owned();
                Ok(pointer.ok_or_else(refusal).map_err(self.blame(node))?.into())
            }
            Unary::SizeOf => self.size_of_value(inner),
            Unary::Old => {
                let outer = std::mem::replace(&mut self.moment, Moment::Entry);
                let operand = self.operand(inner, context);
                self.moment = outer;
                operand
            }
        }
    }

    /// The parser takes the typedef in `sizeof(node_t)` for a variable.
    fn size_of_value(&mut self, node: &Node) -> Evaluated {
        let ty = self.operand(node, None).map(|operand| operand.value.ty).or_else(|error| {
            let Form::Name(name) = &node.form else { return Err(error) };
            self.scope.named_type(name).map(|(ty, _)| ty).ok_or(error)
        })?;
        size_of(&ty).map_err(self.blame(node))
    }

    /// Stops at an operand that is known to decide the result, as C does.
    fn logical(&mut self, operands: &[Node], operator: Binary) -> Evaluated {
        let deciding = Term::bool(operator == Binary::Or);
        let mut result = deciding.not();
        for operand in operands {
            if result != deciding {
                let truth = self.truth(operand)?;
                result = if operator == Binary::Or { result.or(truth) } else { result.and(truth) };
            }
        }
        Ok(truth_value(result).into())
    }

    /// Evaluates the typed nodes first, so that the others can take their range from the first `peers`.
    fn neighbours(
        &mut self,
        nodes: &[Node],
        peers: usize,
        context: Option<Range>,
    ) -> Evaluated<(Vec<Value>, Option<Range>)> {
        let typed: Vec<Option<Operand>> = nodes
            .iter()
            .map(|node| (!node.is_untyped).then(|| self.operand(node, context)).transpose())
            .collect::<Evaluated<_>>()?;
        let range = widest(typed.iter().take(peers).map(|operand| operand.as_ref()?.range));
        let complete = |(operand, node): (Option<Operand>, &Node)| {
            Ok(operand.map_or_else(|| self.operand(node, range.or(context)), Ok)?.value)
        };
        Ok((typed.into_iter().zip(nodes).map(complete).collect::<Evaluated<_>>()?, range))
    }

    fn chain(&mut self, nodes: &[Node], operators: &[Binary], context: Option<Range>) -> Evaluated {
        let peers = if operators[0].is_shift() { 1 } else { nodes.len() };
        let is_comparison = operators[0].is_comparison();
        let (values, range) = self.neighbours(nodes, peers, context.filter(|_| !is_comparison))?;
        if operators[0] == Binary::Repeat && operators.len() > 1 {
            return Err(self.blame(&nodes[2])("`@` cannot follow `@`".to_owned()));
        }
        let mut result = values[0].clone();
        for (index, &operator) in operators.iter().enumerate() {
            let right = self.read(&values[index + 1]).map_err(self.blame(&nodes[index + 1]))?;
            let is_unsized = |value: &Value| match &value.ty {
                Type::Pointer { to, .. } | Type::Array { element: to, .. } => !to.has_size(),
                _ => false,
            };
            let applied = if operator == Binary::Repeat {
                repeat(result, &right)
            } else if matches!(operator, Binary::Add | Binary::Subtract)
                && values.iter().any(is_unsized)
            {
                Err(UNSIZED_ELEMENTS.into())
            } else {
                operators::apply(
                    operator,
                    &self.read(&result).map_err(self.blame(&nodes[index]))?,
                    &right,
                )
            };
            result = applied.map_err(|cause| {
                self.source.error(nodes[0].at.start..nodes[index + 1].at.end, cause.to_string())
            })?;
        }
        // A pointer that has been moved keeps its type.
        if result.ty.pointee().is_some() {
            let element = values.iter().find_map(|value| value.spelling.as_ref()?.element());
            result.spelling = element.map(Spelling::pointer);
        }
        Ok(Operand { value: result, range: range.filter(|_| !is_comparison) })
    }

    fn conditional(&mut self, node: &Node, parts: &[Node; 3], context: Option<Range>) -> Evaluated {
        let condition = self.truth(&parts[0])?;
        // The branch that is not taken may read through a null pointer.
        if let Some(holds) = condition.as_bool() {
            let (taken, other) =
                if holds { (&parts[1], &parts[2]) } else { (&parts[2], &parts[1]) };
            let peer = (!other.is_untyped).then(|| self.operand(other, None).ok()).flatten();
            let range = peer.as_ref().filter(|_| taken.is_untyped).and_then(|peer| peer.range);
            let mut chosen = self.operand(taken, range.or(context))?;
            let unsigned = Type::unsigned(64);
            if peer.is_some_and(|peer| peer.value.ty == unsigned)
                && let Ok(Number::Integer { bits, .. }) = self.read(&chosen.value)
            {
                chosen.value = Value::new(unsigned, bits);
            }
            return Ok(chosen);
        }
        let (values, range) = self.neighbours(&parts[1..], 2, context)?;
        let numbers = [
            self.read(&values[0]).map_err(self.blame(&parts[1]))?,
            self.read(&values[1]).map_err(self.blame(&parts[2]))?,
        ];
        let ty = match (numbers[0].float_width().max(numbers[1].float_width()), &numbers) {
            (Some(bits), _) => Type::Float { bits },
            (_, [Number::Pointer { ty, .. }, _] | [_, Number::Pointer { ty, .. }]) => ty.clone(),
            _ => Type::Int { bits: 64, signed: !numbers.iter().any(Number::is_unsigned) },
        };
        let [chosen, otherwise] =
            numbers.map(|number| number.convert(&ty).map_err(self.blame(node)));
        Ok(Operand { value: Value::new(ty, condition.select(chosen?, otherwise?)), range })
    }

    fn cast(&mut self, name: &TypeName, inner: &Node) -> Evaluated {
        let (ty, spelling) = self.named_type(name)?;
        let value = self.operand(inner, ty.integer().filter(|&(bits, _)| bits <= 64))?.value;
        let mut bits =
            self.read(&value).and_then(|number| number.convert(&ty)).map_err(self.blame(inner))?;
        if let Some(to) = ty.pointee()
            && bits.as_u64() != Some(0)
            && let Some(offset) = value.cast_offset(to, self.scope).map_err(self.blame(inner))?
        {
            bits = bits.nonzero().select(bits.add(offset), bits);
        }
        Ok(Value::new(ty, bits).spelt(Some(spelling)).into())
    }

    fn index(&mut self, array: &Node, index: &Node) -> Evaluated {
        let (value, key) = (self.operand(array, None)?.value, self.operand(index, None)?.value);
        if let Some(item) = access::item(&value, &key, self.scope).map_err(self.blame(index))? {
            return Ok(item.into());
        }
        let index =
            self.read(&key).and_then(|number| number.integer()).map_err(self.blame(index))?;
        self.element(array, &value, index)
    }

    /// An address with no type points to a register's width of bytes. As in GDB, one that is written
    /// as a number points to an `int`.
    fn element(&mut self, node: &Node, base: &Value, index: Term) -> Evaluated {
        let is_synthetic = matches!(base.place, Place::Synthetic(_));
        let first = base.first_element().or_else(|| is_synthetic.then(|| base.target(self.scope)));
        let element = first.as_ref().map(|first| &first.ty).or(base.ty.pointee());
        if index.as_u64() != Some(0) && element.is_some_and(|element| !element.has_size()) {
            return Err(self.blame(node)(UNSIZED_ELEMENTS.to_owned()));
        }
        if let (Some(first), Some(index)) = (first, index.as_u64()) {
            return Ok(first.later(index).into());
        }
        let (pointer, xlen) = (self.read(base).map_err(self.blame(node))?, self.scope.xlen());
        let declared = if let Number::Pointer { ty, .. } = &pointer {
            ty.pointee().filter(|to| **to != Type::Void)
        } else {
            None
        };
        let ty = declared.cloned().unwrap_or(Type::signed(if node.is_untyped { 32 } else { xlen }));
        let address = pointer
            .integer()
            .map_err(self.blame(node))?
            .add(index.mul(Term::word(ty.size())))
            .truncate(xlen);
        let spelling = declared.and(base.spelling.as_ref()).and_then(Spelling::element);
        Ok(Value { ty, place: Place::Memory { address, at: self.moment }, spelling }.into())
    }

    /// As in GDB, `.` and `->` each do the other's work too.
    fn member(&mut self, node: &Node, holder: &Node, name: &str) -> Evaluated {
        let mut value = self.operand(holder, None)?.value;
        if matches!(&value.ty, Type::Pointer { to: inner, .. } | Type::Array { element: inner, .. } if matches!(**inner, Type::Record(_)))
        {
            value = self.element(holder, &value, Term::word(0))?.value;
        }
        if let Some(member) = access::member(&value, name, self.scope).map_err(self.blame(node))? {
            return Ok(member.into());
        }
        let Type::Record(record) = &value.ty else {
            return Err(self.blame(holder)(format!("a value of type {} has no members", value.ty)));
        };
        let of_class = record.name.as_ref().map(|class| format!("{class}::{name}"));
        if let Some(Ok(Some(shared))) =
            of_class.map(|name| names::lookup(&name, self.moment, self.scope))
            && shared.ty != Type::Function
        {
            return Ok(shared.into());
        }
        let mut error = self.blame(node)(format!("{} has no member `{name}`", value.ty));
        let names = record.members().iter().filter_map(|member| member.name.as_deref());
        error.help = closest_name(name, names).map(|near| format!("did you mean `{near}`?"));
        Err(error)
    }
}

fn limit(greatest: bool, (bits, signed): Range) -> Operand {
    let highest = Term::constant(bits, u128::MAX >> (128 - bits + u32::from(signed)));
    Value::new(Type::Int { bits, signed }, if greatest { highest } else { highest.not() }).into()
}

fn size_of(ty: &Type) -> Result<Operand, Problem> {
    let size = ty
        .has_size()
        .then(|| ty.size())
        .ok_or_else(|| format!("the size of {ty} is not known here"))?;
    Ok(Operand { value: integer_value(Term::word(size)), range: None })
}

fn repeat(first: Value, count: &Number) -> Result<Value, Problem> {
    let count = count
        .integer()?
        .as_u64()
        .filter(|&count| count as i64 > 0)
        .ok_or("the count after `@` must be a known positive number")?;
    if !matches!(first.place, Place::Memory { .. }) {
        return Err("only a value in memory can be repeated with `@`".into());
    }
    let spelling = first.spelling.map(|element| Spelling::Array(Some(count), element.into()));
    Ok(Value { ty: Type::array(first.ty, Some(count)), place: first.place, spelling })
}
