//! Values: their types and definitions, constants, and replacement by aliases.

use cranelift_entity::{EntityRef, PrimaryMap};

use super::{Def, Function};
use crate::{Block, FuncId, GlobalId, Inst, Op, Shape, Slot, Space, Type, Value, sign_extend, truncate};

impl Function {
    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.types[value.index()]
    }

    #[inline]
    pub fn bits(&self, value: Value) -> u32 {
        self.ty(value).bits(self.widths)
    }

    /// The address space of a value that is known to be a pointer.
    #[inline]
    pub fn space(&self, pointer: Value) -> Space {
        self.ty(pointer).space().expect("an address is a pointer")
    }

    /// Changes a result's or a parameter's type. The caller mends its uses.
    pub fn set_type(&mut self, value: Value, ty: Type) {
        debug_assert!(matches!(self.defs[value], Def::Result(_) | Def::Param(_)));
        self.types[value.index()] = ty;
    }

    #[inline]
    pub fn resolve(&self, mut value: Value) -> Value {
        while let Def::Alias(target) = self.defs[value] {
            value = target;
        }
        value
    }

    #[inline]
    pub fn def(&self, value: Value) -> Def {
        self.defs[self.resolve(value)]
    }

    #[inline]
    pub fn defining_inst(&self, value: Value) -> Option<Inst> {
        if let Def::Result(inst) = self.def(value) { Some(inst) } else { None }
    }

    /// The block that defines a value. A constant has none.
    #[inline]
    pub fn defining_block(&self, value: Value) -> Option<Block> {
        match self.def(value) {
            Def::Result(inst) => self.block_of(inst),
            Def::Param(block) => Some(block),
            _ => None,
        }
    }

    /// The arguments of `value`, if it is the result of `op`.
    #[inline]
    pub fn matches<const N: usize>(&self, value: Value, op: Op) -> Option<[Value; N]> {
        self.defining_inst(value).filter(|&inst| self.op(inst) == op).map(|inst| self.operands(inst))
    }

    #[inline]
    pub fn is_constant(&self, value: Value) -> bool {
        !matches!(self.def(value), Def::Result(_) | Def::Param(_))
    }

    /// The zero-extended bits of a constant of up to 64 bits.
    #[inline]
    pub fn as_bits(&self, value: Value) -> Option<u64> {
        if let Def::Bits(bits) = self.def(value) { Some(bits) } else { None }
    }

    #[inline]
    pub fn as_signed(&self, value: Value) -> Option<i64> {
        self.as_bits(value).map(|bits| sign_extend(bits, self.bits(value)))
    }

    /// The 64-bit limbs of a constant wide integer, lowest first, with zeros above its width.
    pub fn limbs(&self, value: Value) -> Option<&[u64]> {
        if let Def::Wide(index) = self.def(value) { Some(&self.wide_constants[index as usize]) } else { None }
    }

    /// The constant with these bits, cut or zero-extended to the type.
    #[inline]
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        if ty.is_wide() {
            return self.constant_from_limbs(ty, &[bits], 0);
        }
        self.intern(Def::Bits(truncate(bits, ty.bits(self.widths))), ty)
    }

    /// The constant with this value, cut or sign-extended to the type.
    pub fn signed_constant(&mut self, ty: Type, value: i64) -> Value {
        self.constant_from_limbs(ty, &[value as u64], (value >> 63) as u64)
    }

    /// The constant with these limbs, lowest first, and `fill` for any that are missing.
    pub fn constant_from_limbs(&mut self, ty: Type, limbs: &[u64], fill: u64) -> Value {
        if !ty.is_wide() {
            return self.constant(ty, limbs.first().copied().unwrap_or(fill));
        }
        let bits = ty.bits(self.widths);
        let limb =
            |index: u32| truncate(limbs.get(index as usize).copied().unwrap_or(fill), (bits - 64 * index).min(64));
        let index = *self.wide_indices.entry((0..bits.div_ceil(64)).map(limb).collect()).or_insert_with_key(|limbs| {
            self.wide_constants.push(limbs.clone());
            self.wide_constants.len() as u32 - 1
        });
        self.intern(Def::Wide(index), ty)
    }

    /// False if no address of a variable or a function was ever made here.
    pub(crate) fn may_name_symbols(&self) -> bool {
        self.constants.keys().any(|constant| matches!(constant.0, Def::Global(_) | Def::Function(_)))
    }

    pub fn undef(&mut self, ty: Type) -> Value {
        self.intern(Def::Undef, ty)
    }

    pub fn global_address(&mut self, global: GlobalId, space: Space) -> Value {
        self.intern(Def::Global(global), Type::Ptr(space))
    }

    pub fn function_address(&mut self, function: FuncId) -> Value {
        self.intern(Def::Function(function), Type::PTR)
    }

    pub fn slot_address(&mut self, slot: Slot) -> Value {
        self.intern(Def::Slot(slot), Type::Ptr(Space::Local))
    }

    /// Adds a stack slot, and gives its address.
    pub fn add_slot(&mut self, shape: Shape) -> Value {
        let slot = self.slots.push(shape);
        self.slot_address(slot)
    }

    /// A value that stands for one not yet known, and must be [replaced](Self::replace) before the function is done.
    pub fn placeholder(&mut self, ty: Type) -> Value {
        self.add_value(Def::Param(self.entry()), ty)
    }

    #[inline]
    fn intern(&mut self, def: Def, ty: Type) -> Value {
        *self.constants.entry((def, ty)).or_insert_with(|| {
            self.types.push(ty);
            self.defs.push(def)
        })
    }

    #[inline]
    pub(super) fn add_value(&mut self, def: Def, ty: Type) -> Value {
        self.types.push(ty);
        self.defs.push(def)
    }

    /// Makes every use of `old`, a result or a parameter, mean `new`. The caller removes its definition.
    ///
    /// Stored argument lists keep naming `old` until they are [refreshed](Self::refresh), which the pass driver does
    /// for the whole function after each pass.
    #[inline]
    pub fn replace(&mut self, old: Value, new: Value) {
        let new = self.resolve(new);
        debug_assert!(matches!(self.defs[old], Def::Result(_) | Def::Param(_)), "{old} is a constant or an alias");
        debug_assert_eq!(self.ty(old), self.ty(new));
        if old != new {
            self.pass_on_name(old, new);
            self.defs[old] = Def::Alias(new);
            self.has_aliases = true;
        }
    }

    /// Takes the aliases out of one instruction's arguments.
    #[inline]
    pub fn refresh(&mut self, inst: Inst) {
        for arg in self.insts[inst].args.as_mut_slice(&mut self.lists) {
            resolve_and_shorten(&mut self.defs, arg);
        }
    }

    /// Takes the aliases out of all instructions and edges. It costs nothing if none was made since the last time.
    pub fn refresh_all(&mut self) {
        if !std::mem::take(&mut self.has_aliases) {
            return;
        }
        for block in self.blocks() {
            let mut walk = self.walk(block);
            while let Some(inst) = walk.next(self) {
                self.refresh(inst);
            }
            for edge in &mut self.blocks[block].edges {
                for arg in edge.args.as_mut_slice(&mut self.lists) {
                    resolve_and_shorten(&mut self.defs, arg);
                }
            }
        }
    }
}

/// Points every alias on the way straight at the end, so that long chains are walked once.
#[inline]
fn resolve_and_shorten(defs: &mut PrimaryMap<Value, Def>, value: &mut Value) {
    let mut link = *value;
    while let Def::Alias(target) = defs[*value] {
        *value = target;
    }
    while let Def::Alias(target) = defs[link] {
        defs[link] = Def::Alias(*value);
        link = target;
    }
}
