//! What the input calls its values. Only the CUDA C++ writer reads this, so a function may well have no names.

use std::sync::Arc;

use super::{Def, Function};
use crate::Value;

impl Function {
    /// Any text at all. Several values may share it.
    #[inline]
    pub fn name(&self, value: Value) -> Option<&Arc<str>> {
        if self.names.is_empty() { None } else { self.names.get(&value) }
    }

    /// Names a result, a parameter or the address of a slot. Other constants keep no name.
    pub fn set_name(&mut self, value: Value, name: impl Into<Arc<str>>) {
        let value = self.resolve(value);
        if matches!(self.def(value), Def::Result(_) | Def::Param(_) | Def::Slot(_)) {
            self.names.insert(value, name.into());
        }
    }

    /// Gives `to` the name of `from`, unless it has one of its own.
    #[inline]
    pub fn pass_on_name(&mut self, from: Value, to: Value) {
        if let Some(name) = self.name(from).filter(|_| self.name(self.resolve(to)).is_none()) {
            self.set_name(to, name.clone());
        }
    }
}
