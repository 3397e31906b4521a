//! Definitions of functions, mappings and overloads.

use std::ops::Range;
use std::rc::Rc;

use strata_base::Span;

use super::annotations::quantified;
use super::body::{Body, Rule};
use super::{Environment, Signature, already_defined, unknown};
use crate::builtins::{Target, builtin};
use crate::error::{Result, fail};
use crate::ir::{Function, FunctionId};
use crate::lower::{matching_test, never_matching};
use crate::syntax::ast::{
    Definition, DefinitionKind, FunctionClause, Ident, Literal, MappingClause, Name, Pattern,
    PatternKind, Scheme, Side, TypeExpr, TypeKind,
};
use crate::syntax::intern;
use crate::types::Type;

/// One direction of a mapping.
pub struct Half {
    function: FunctionId,
    /// Where each clause's body is in its code.
    bodies: Vec<Range<usize>>,
    /// Its `_matches` function, once something has named that.
    test: Option<FunctionId>,
}

impl Signature {
    pub fn plain(name: Name, parameters: Vec<Type>, result: Type, target: Target) -> Self {
        Signature { name, variables: Vec::new(), parameters, implicits: 0, result, target }
    }
}

impl Environment<'_> {
    pub(super) fn new_function(
        &mut self,
        name: &str,
        span: Span,
        signature: Vec<String>,
        arity: usize,
    ) -> FunctionId {
        let (name, arity) = (name.into(), arity as u32);
        self.program.functions.push(Function {
            name,
            span,
            signature,
            arity,
            clauses: Vec::new(),
            attributes: Vec::new(),
        });
        FunctionId(self.program.functions.len() as u32 - 1)
    }

    pub(super) fn add_callee(&mut self, name: Name, signature: Rc<Signature>) {
        let callees = Rc::make_mut(self.callees.entry(name).or_default());
        if !callees.iter().any(|known| Rc::ptr_eq(known, &signature)) {
            callees.push(signature);
        }
    }

    pub(super) fn declare(&mut self, signature: Signature, span: Span) -> Result<Rc<Signature>> {
        let (name, signature) = (signature.name, Rc::new(signature));
        if self.signatures.contains_key(name) || self.mappings.contains_key(name) {
            return already_defined(Ident { name, span });
        }
        self.signatures.insert(name, signature.clone());
        self.add_callee(name, signature.clone());
        Ok(signature)
    }

    /// Declares `name : forall variables. (from) -> to`.
    fn declare_written(
        &mut self,
        name: Ident,
        variables: &[Name],
        from: &[&TypeExpr],
        to: &TypeExpr,
        primitive: Option<Target>,
    ) -> Result<Rc<Signature>> {
        let scope = quantified(variables);
        let parameters =
            Type::tuple(from.iter().map(|ty| self.value_type(ty, &scope)).collect::<Result<_>>()?)
                .spread();
        let implicits =
            from.iter().take_while(|ty| matches!(ty.kind, TypeKind::Apply("implicit", _))).count();
        let result = self.value_type(to, &scope)?;
        let target = match primitive {
            Some(target) if target.arity() == Some(parameters.len()) => target,
            _ => {
                let text = parameters.iter().chain([&result]).map(|ty| self.show(ty)).collect();
                Target::Function(self.new_function(name.name, name.span, text, parameters.len()))
            }
        };
        let variables = variables.to_vec();
        self.declare(
            Signature { name: name.name, variables, parameters, implicits, result, target },
            name.span,
        )
    }

    pub(super) fn val(
        &mut self,
        name: Ident,
        scheme: &Scheme,
        external: Option<&str>,
        attributes: &[Name],
    ) -> Result<()> {
        let Scheme { variables, from, to, bidirectional } = scheme;
        if *bidirectional {
            return self.declare_mapping(name, scheme);
        }
        let primitive = external.and_then(builtin).or_else(|| builtin(name.name));
        if let Target::Function(id) =
            self.declare_written(name, variables, &listed(from), to, primitive)?.target
        {
            self.annotate(id, attributes);
        }
        Ok(())
    }

    fn annotate(&mut self, function: FunctionId, attributes: &[Name]) {
        self.program.functions[function.index()]
            .attributes
            .extend(attributes.iter().map(|&name| name.into()));
    }

    /// The signature of a function that has no `val`, from the annotations of its first clause.
    fn declare_inline(&mut self, name: Ident, clause: &FunctionClause) -> Result<Rc<Signature>> {
        let patterns = match &clause.arm.pattern.kind {
            PatternKind::Literal(Literal::Unit) => &[],
            PatternKind::Tuple(items) => &items[..],
            _ => std::slice::from_ref(&clause.arm.pattern),
        };
        let advice = format!("`{}` has no `val`, so", name.name);
        let from = patterns.iter().map(|Pattern { kind, span }| match kind {
            PatternKind::Annotated(_, ty) => Ok(ty),
            _ => fail(*span, format!("{advice} this parameter needs a type")),
        });
        let from = from.collect::<Result<Vec<_>>>()?;
        let Some(to) = &clause.result else {
            return fail(name.span, format!("{advice} its result needs a type"));
        };
        self.declare_written(name, &clause.variables, &from, to, None)
    }

    pub(super) fn function(
        &mut self,
        definition: &Definition,
        clauses: &[FunctionClause],
    ) -> Result<()> {
        let name = definition.name;
        self.declare_test(name.name);
        let signature = match self.signatures.get(name.name) {
            Some(signature) => signature.clone(),
            None => self.declare_inline(name, &clauses[0])?,
        };
        let Target::Function(id) = signature.target else {
            return fail(
                name.span,
                format!("`{}` is a primitive or a constructor, and takes no body", name.name),
            );
        };
        let whole = matches!(definition.kind, DefinitionKind::Function(_));
        if whole && !self.program.functions[id.index()].clauses.is_empty() {
            return already_defined(name);
        }
        self.annotate(id, &definition.attributes);
        for FunctionClause { variables, arm, .. } in clauses {
            let span = if clauses.len() == 1 { definition.span } else { arm.span };
            self.add_clause(&signature, variables, Rule { span, ..Rule::from(arm) })?;
        }
        Ok(())
    }

    fn add_clause(&mut self, signature: &Signature, variables: &[Name], rule: Rule) -> Result<()> {
        let lowered = Body::new(self, signature).clause(variables, rule)?;
        if let Some(half) = self.halves.get_mut(signature.name) {
            half.bodies.push(lowered.body);
        }
        if let Target::Function(id) = signature.target {
            self.program.functions[id.index()].clauses.push(lowered.clause);
        }
        Ok(())
    }

    fn declare_mapping(
        &mut self,
        name: Ident,
        Scheme { variables, from, to, .. }: &Scheme,
    ) -> Result<()> {
        if self.signatures.contains_key(name.name) || self.mappings.contains_key(name.name) {
            return already_defined(name);
        }
        let mut half = |direction, from, to| {
            let own = Ident { name: intern(&format!("{}_{direction}", name.name)), ..name };
            let signature = self.declare_written(own, variables, &listed(from), to, None)?;
            if let Target::Function(function) = signature.target {
                self.halves.insert(own.name, Half { function, bodies: Vec::new(), test: None });
            }
            self.add_callee(name.name, signature.clone());
            Ok(signature)
        };
        let halves = [half("forwards", from, to)?, half("backwards", to, from)?];
        self.mappings.insert(name.name, halves);
        Ok(())
    }

    /// Declares `m_forwards_matches` or `m_backwards_matches`, if that is what this new name is.
    pub(super) fn declare_test(&mut self, name: Name) {
        let Some(half) = name.strip_suffix("_matches") else { return };
        let Some(Half { function, test: None, .. }) = self.halves.get(half) else { return };
        let (span, tested) =
            (self.program.functions[function.index()].span, self.signatures[half].clone());
        let id = self.new_function(name, span, Vec::new(), tested.parameters.len());
        let signature = Signature {
            name,
            result: Type::Bool,
            target: Target::Function(id),
            ..(*tested).clone()
        };
        if self.declare(signature, span).is_ok()
            && let Some(half) = self.halves.get_mut(half)
        {
            half.test = Some(id);
        }
    }

    /// The half's `_matches` function, if the model wrote that by hand.
    pub(super) fn written_test(&self, half: Name) -> Option<FunctionId> {
        self.halves[half]
            .test
            .filter(|test| !self.program.functions[test.index()].clauses.is_empty())
    }

    pub(super) fn mapping(
        &mut self,
        name: Ident,
        scheme: Option<&Scheme>,
        clauses: &[MappingClause],
    ) -> Result<()> {
        if let Some(scheme) = scheme.filter(|_| !self.mappings.contains_key(name.name)) {
            self.declare_mapping(name, scheme)?;
        }
        clauses.iter().try_for_each(|clause| self.mapping_clause(name, clause, None))
    }

    pub(super) fn mapping_clause(
        &mut self,
        name: Ident,
        clause: &MappingClause,
        whole: Option<Span>,
    ) -> Result<()> {
        let Some([forwards, backwards]) = self.mappings.get(name.name).cloned() else {
            return Err(unknown("mapping", name, self.mappings.keys()));
        };
        let (signature, arm) = match clause {
            MappingClause::Forwards(arm) => (forwards, arm),
            MappingClause::Backwards(arm) => (backwards, arm),
            MappingClause::Both(left, right) => {
                let span = whole.unwrap_or(left.pattern.span.to(right.pattern.span));
                let mut add =
                    |signature: &Signature, Side { pattern, guards }: &Side, other: &Side| {
                        self.add_clause(
                            signature,
                            &[],
                            Rule { pattern, guards, body: &other.pattern.to_expr()?, span },
                        )
                    };
                return add(&forwards, left, right).and_then(|()| add(&backwards, right, left));
            }
        };
        self.add_clause(
            &signature,
            &[],
            Rule { span: whole.unwrap_or(arm.span), ..Rule::from(arm) },
        )
    }

    pub(super) fn finish_mappings(&mut self) {
        let mut halves: Vec<Half> = std::mem::take(&mut self.halves).into_values().collect();
        halves.sort_by_key(|half| half.function);
        for Half { function, bodies, test } in halves {
            let Function { span, arity, .. } = self.program.functions[function.index()];
            let [no_match, no] = never_matching(self, span, arity);
            if let Some(test) =
                test.filter(|test| self.program.functions[test.index()].clauses.is_empty())
            {
                let tests = bodies
                    .iter()
                    .enumerate()
                    .map(|(index, body)| matching_test(self, function, index, body));
                self.program.functions[test.index()].clauses = tests.chain([no]).collect();
            }
            if bodies.is_empty() {
                self.program.functions[function.index()].clauses.push(no_match);
            }
        }
    }

    pub(super) fn overload(&mut self, name: Ident, members: &[Ident]) -> Result<()> {
        for member in members {
            let Some(callees) = self.callees.get(member.name).cloned() else {
                return Err(unknown("function", *member, self.callees.keys()));
            };
            callees.iter().for_each(|signature| self.add_callee(name.name, signature.clone()));
        }
        Ok(())
    }
}

/// The parameters on one side of an arrow.
fn listed(from: &TypeExpr) -> Vec<&TypeExpr> {
    match &from.kind {
        TypeKind::Tuple(items) => items.iter().collect(),
        _ => vec![from],
    }
}
