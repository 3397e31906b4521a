//! Calls in an expression: of the program's functions and methods, and of the language's own.

use super::{Evaluated, Evaluator};
use crate::operators::{integer_value, truth_value};
use crate::syntax::Node;
use crate::{Value, access, overloads};
use strata_program::Type;
use strata_term::Term;

impl Evaluator<'_> {
    /// As in C, a small number that is written out is an `int`, which decides among overloads.
    fn arguments(&mut self, nodes: &[Node]) -> Evaluated<Vec<Value>> {
        let argument = |node: &Node| {
            let value = self.operand(node, None)?.value;
            let bits = value.known(self.scope).ok().filter(|_| node.is_untyped);
            Ok(match bits.filter(|&bits| i32::try_from(bits as i64).is_ok()) {
                Some(bits) => Value::new(Type::signed(32), Term::word(bits)),
                None => value,
            })
        };
        nodes.iter().map(argument).collect()
    }

    fn run(&mut self, node: &Node, call: overloads::Call) -> Evaluated {
        let result = self.scope.call_function(&call.function, &call.arguments);
        Ok(result.map_err(self.blame(node))?.into())
    }

    /// Inside a method, a name can be that of another method.
    fn call_program(&mut self, node: &Node, name: &str, arguments: &[Node]) -> Evaluated {
        let arguments = self.arguments(arguments)?;
        if let Ok(Some(this)) = self.scope.variable("this", self.moment) {
            let object = this.target(self.scope);
            let method = overloads::of_method(&object, name, arguments.clone(), self.scope);
            if let Some(call) = method.map_err(self.blame(node))? {
                return self.run(node, call);
            }
        }
        let function = self.variable(node, name)?.value;
        let call = overloads::of_function(name, function, arguments, self.scope);
        let call = call.map_err(self.blame(node))?;
        self.run(node, call)
    }

    /// What only looks at a container needs none of the program's code.
    pub(super) fn method(&mut self, node: &Node, name: &str, operands: &[Node]) -> Evaluated {
        let holder = self.operand(&operands[0], None)?.value;
        if operands.len() == 1
            && let Some(seen) =
                access::method(&holder, name, self.scope).map_err(self.blame(node))?
        {
            return Ok(seen.into());
        } else if !self.scope.runs_functions() {
            return Err(self.blame(node)(format!("the method `{name}` cannot be called here")));
        }
        let arguments = self.arguments(&operands[1..])?;
        let mut object = holder.target(self.scope);
        // `->` looks through a smart pointer, and `.` does too.
        for _ in 0..2 {
            let method = overloads::of_method(&object, name, arguments.clone(), self.scope);
            if let Some(call) = method.map_err(self.blame(node))? {
                return self.run(node, call);
            }
            object = access::held(&object, self.scope).ok().flatten().unwrap_or(object);
        }
        let error =
            self.blame(node)(format!("the program has no code for `{name}` of {}", object.ty));
        Err(error.with_help("a method that is never called, or always inlined, has none"))
    }

    pub(super) fn call(&mut self, node: &Node, name: &str, arguments: &[Node]) -> Evaluated {
        match (name, arguments) {
            ("$_streq", [left, right]) => {
                return Ok(truth_value(Term::bool(self.text(left)? == self.text(right)?)).into());
            }
            ("$_strlen", [text]) => {
                return Ok(integer_value(Term::word(
                    self.text(text)?.unwrap_or_default().len() as u64
                ))
                .into());
            }
            _ if name != "valid" && self.scope.runs_functions() => {
                return self.call_program(node, name, arguments);
            }
            _ => {}
        }
        let arguments: Vec<Term> =
            arguments.iter().map(|argument| self.integer(argument)).collect::<Evaluated<_>>()?;
        let result = match (name, &arguments[..]) {
            ("valid", &[pointer, bytes]) => self.scope.valid(pointer, bytes).map(truth_value),
            _ => self.scope.call(name, &arguments, self.moment),
        };
        Ok(result.map_err(self.blame(node))?.into())
    }
}
