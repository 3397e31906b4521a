//! What a program says of the functions that it calls and does not define.

use super::DebugInfo;
use crate::{Parameter, Signature};
use std::sync::Arc;

pub struct Declaration {
    pub signature: Signature,
    pub is_variadic: bool,
    pub returns: bool,
}

impl DebugInfo {
    pub fn declaration(self: &Arc<Self>, name: &str) -> Option<Declaration> {
        let entry = self.named(name, &[gimli::DW_TAG_subprogram]).find(|entry| {
            let has = |attribute| entry.attribute(attribute).is_some();
            // GCC describes a built-in function that it calls by its name alone.
            let is_complete = has(gimli::DW_AT_prototyped)
                || entry.linkage_name().is_some_and(|own| own.starts_with("_Z"));
            entry.is_declaration() && is_complete
        })?;
        let parameters = entry.children_tagged(gimli::DW_TAG_formal_parameter).enumerate();
        let parameters = parameters
            .map(|(index, own)| Parameter { name: format!("a{index}"), ty: own.declared_type() });
        Some(Declaration {
            signature: Signature {
                parameters: parameters.collect(),
                result: entry.declared_type(),
                declared: true,
            },
            is_variadic: entry
                .children_tagged(gimli::DW_TAG_unspecified_parameters)
                .next()
                .is_some(),
            returns: entry.attribute(gimli::DW_AT_noreturn).is_none(),
        })
    }
}
