//! Expressions: typed, interned, and folded as they are built.

use std::rc::Rc;

use cranelift_entity::entity_impl;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};
use warpsmith_host::{DType, Number};
use warpsmith_ir::SpecialRegister;
use warpsmith_kernels::{BinaryOp, Comparison, MathFunction};

use super::{Array, ArrayData, Stmt, Tree, Var, walk_mut};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Expr(u32);
entity_impl!(Expr);

pub type Exprs = SmallVec<[Expr; 4]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// The bits of a real or an imaginary part: an `i64` for an integer or a truth value, else an `f64`.
    Constant(u64, u64),
    Var(Var),
    /// An index for each axis, and then an offset in elements, which is zero unless a view has reshaped the array.
    Load(Array),
    /// This and `Product` are exact, on integers of any type. See [`super::index`].
    Sum,
    Product,
    /// As in C.
    Cast,
    /// The same bits, as NumPy's `view` reads them.
    Bitcast,
    Unary(Unary),
    Binary(BinaryOp),
    Compare(Comparison),
    /// A condition and two values. The one that is not chosen may not be safe to load.
    Select,
    Math(MathFunction),
    Special(SpecialRegister),
    /// Over the lanes of a warp, all of which get the result.
    WarpReduce(BinaryOp),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    Negate,
    Not,
    Invert,
    Abs,
    Sign,
    Real,
    Imaginary,
    Conjugate,
}

/// What a value can depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Resource {
    Var(Var),
    Array(Array),
    /// Which thread evaluates it. Such a value stays where it is.
    Thread,
}

pub(super) struct Node {
    op: Op,
    dtype: DType,
    operands: Exprs,
    /// Sorted.
    leaves: Rc<[Resource]>,
    depth: u32,
    size: u32,
}

impl Tree {
    pub fn op(&self, expr: Expr) -> Op {
        self.nodes[expr].op
    }

    pub fn dtype(&self, expr: Expr) -> DType {
        self.nodes[expr].dtype
    }

    pub fn operands(&self, expr: Expr) -> &[Expr] {
        &self.nodes[expr].operands
    }

    /// The variables and arrays that it names.
    pub fn leaves(&self, expr: Expr) -> &[Resource] {
        &self.nodes[expr].leaves
    }

    pub fn depth(&self, expr: Expr) -> u32 {
        self.nodes[expr].depth
    }

    /// Its number of operations if nothing were shared.
    pub fn size(&self, expr: Expr) -> u32 {
        self.nodes[expr].size
    }

    pub fn mentions(&self, expr: Expr, resource: impl Into<Resource>) -> bool {
        self.leaves(expr).binary_search(&resource.into()).is_ok()
    }

    pub fn has_loads(&self, expr: Expr) -> bool {
        self.leaves(expr).iter().any(|leaf| matches!(leaf, Resource::Array(_)))
    }

    /// The array of an element.
    pub fn array_of(&self, element: Expr) -> Array {
        let Op::Load(array) = self.op(element) else { unreachable!("an element is a load") };
        array
    }

    /// The indices of an element, unless a view has reshaped its array.
    pub fn indices(&self, element: Expr) -> Option<&[Expr]> {
        let (&offset, indices) = self.operands(element).split_last()?;
        (self.as_int(offset) == Some(0)).then_some(indices)
    }

    pub fn as_number(&self, expr: Expr) -> Option<Number> {
        let (Op::Constant(real, imaginary), dtype) = (self.op(expr), self.dtype(expr)) else { return None };
        Some(match (dtype.is_float(), dtype.is_complex()) {
            (true, _) => Number::Float(f64::from_bits(real)),
            (_, true) => Number::Complex(f64::from_bits(real), f64::from_bits(imaginary)),
            _ => Number::Int(real as i64),
        })
    }

    pub fn as_int(&self, expr: Expr) -> Option<i64> {
        if let Some(Number::Int(value)) = self.as_number(expr) { Some(value) } else { None }
    }

    /// Converts the number to the type.
    pub fn constant(&mut self, dtype: DType, number: Number) -> Expr {
        let number =
            if matches!((dtype, number), (DType::I64, Number::Int(_))) { number } else { number.convert(dtype) };
        let op = match (number, number.parts()) {
            (Number::Int(value), _) => Op::Constant(value as u64, 0),
            (_, (real, imaginary)) => Op::Constant(real.to_bits(), imaginary.to_bits()),
        };
        self.intern(op, dtype, Exprs::new())
    }

    /// A constant for use in indices.
    pub fn int(&mut self, value: i64) -> Expr {
        self.constant(DType::I64, Number::Int(value))
    }

    pub fn boolean(&mut self, value: bool) -> Expr {
        self.constant(DType::Bool, value.into())
    }

    pub fn var(&mut self, var: Var) -> Expr {
        self.intern(Op::Var(var), self.vars[var].dtype, Exprs::new())
    }

    pub fn element(&mut self, array: Array, indices: &[Expr]) -> Expr {
        let operands = indices.iter().copied().chain([self.int(0)]).collect();
        self.make(Op::Load(array), self.arrays[array].dtype, operands)
    }

    pub fn cast(&mut self, value: Expr, to: DType) -> Expr {
        self.make(Op::Cast, to, smallvec![value])
    }

    /// Builds an operation whose operands have the right types already.
    pub fn make(&mut self, op: Op, dtype: DType, mut operands: Exprs) -> Expr {
        match op {
            Op::Sum => return self.sum(&operands),
            Op::Product => return self.product(&operands),
            Op::Load(_) => operands.iter_mut().for_each(|index| *index = self.index(*index)),
            _ => {}
        }
        self.fold(op, dtype, &operands).unwrap_or_else(|| self.intern(op, dtype, operands))
    }

    pub(super) fn intern(&mut self, op: Op, dtype: DType, operands: Exprs) -> Expr {
        let key = (op, dtype, operands);
        if let Some(&known) = self.interned.get(&key) {
            return known;
        }
        let own = match op {
            Op::Var(var) => Some(Resource::Var(var)),
            Op::Load(array) => Some(Resource::Array(array)),
            Op::Special(_) | Op::WarpReduce(_) => Some(Resource::Thread),
            _ => None,
        };
        let inner = || key.2.iter().map(|&operand| &self.nodes[operand]);
        let mut leaves: SmallVec<[Resource; 16]> = inner().flat_map(|node| &*node.leaves).copied().chain(own).collect();
        leaves.sort_unstable();
        leaves.dedup();
        let same = inner().find(|node| node.leaves.len() == leaves.len());
        let leaves = same.map_or_else(|| leaves[..].into(), |node| node.leaves.clone());
        let depth = inner().map(|node| node.depth + 1).max().unwrap_or(0);
        let size = inner().fold(u32::from(depth > 0), |size, node| size.saturating_add(node.size));
        let expr = self.nodes.push(Node { op, dtype, operands: key.2.clone(), leaves, depth, size });
        self.interned.insert(key, expr);
        expr
    }

    /// Rebuilds an expression from its leaves up. `change` sees each part once, after its operands.
    pub fn rewrite(
        &mut self,
        expr: Expr,
        done: &mut FxHashMap<Expr, Expr>,
        change: &mut impl FnMut(&mut Self, Expr) -> Expr,
    ) -> Expr {
        if self.leaves(expr).is_empty() {
            return expr;
        }
        if let Some(&known) = done.get(&expr) {
            return known;
        }
        let rebuilt = self.with_operands(expr, |tree, operand| tree.rewrite(operand, done, change));
        let changed = change(self, rebuilt);
        done.insert(expr, changed);
        changed
    }

    /// The same operation on changed operands.
    pub fn with_operands(&mut self, expr: Expr, mut change: impl FnMut(&mut Self, Expr) -> Expr) -> Expr {
        let mut operands = Exprs::from(self.operands(expr));
        operands.iter_mut().for_each(|operand| *operand = change(self, *operand));
        if operands[..] == *self.operands(expr) { expr } else { self.make(self.op(expr), self.dtype(expr), operands) }
    }

    /// Puts values in the place of variables, all at once.
    pub fn substitute(&mut self, expr: Expr, values: &[(Var, Expr)]) -> Expr {
        if !values.iter().any(|&(var, _)| self.mentions(expr, var)) {
            return expr;
        }
        let mut done = self.replacements(values);
        self.rewrite(expr, &mut done, &mut |_, part| part)
    }

    /// Likewise in statements, and in the shapes of the arrays that their maps own.
    pub fn substitute_in(&mut self, body: &mut [Stmt], private: &[Array], values: &[(Var, Expr)]) {
        let (mut done, mut private) = (self.replacements(values), private.to_vec());
        walk_mut(body, &mut |stmt| {
            stmt.change_exprs(&mut |expr| self.rewrite(expr, &mut done, &mut |_, part| part));
            if let Stmt::Map(map) = stmt {
                private.extend(&map.private);
            }
        });
        for array in private {
            self.arrays[array] = self.with_layout(array, &mut |tree, size| tree.substitute(size, values));
        }
    }

    /// An array's description with each extent and stride changed.
    pub fn with_layout(&mut self, array: Array, change: &mut impl FnMut(&mut Self, Expr) -> Expr) -> ArrayData {
        let mut data = self.arrays[array].clone();
        for size in data.shape.iter_mut().chain(&mut data.strides) {
            let changed = change(self, *size);
            *size = self.index(changed);
        }
        data
    }

    fn replacements(&mut self, values: &[(Var, Expr)]) -> FxHashMap<Expr, Expr> {
        values.iter().map(|&(var, value)| (self.var(var), self.cast(value, self.vars[var].dtype))).collect()
    }

    /// Each distinct part of the expressions that names a variable or an array, operands first.
    pub fn parts(&self, roots: &[Expr]) -> Vec<Expr> {
        fn visit(tree: &Tree, expr: Expr, seen: &mut FxHashSet<Expr>, parts: &mut Vec<Expr>) {
            if !tree.leaves(expr).is_empty() && seen.insert(expr) {
                tree.operands(expr).iter().for_each(|&operand| visit(tree, operand, seen, parts));
                parts.push(expr);
            }
        }
        let (mut seen, mut parts) = (FxHashSet::default(), Vec::new());
        roots.iter().for_each(|&root| visit(self, root, &mut seen, &mut parts));
        parts
    }

    /// The distinct elements that the expressions load.
    pub fn loads(&self, roots: &[Expr]) -> Vec<Expr> {
        let roots: Exprs = roots.iter().copied().filter(|&root| self.has_loads(root)).collect();
        let mut parts = self.parts(&roots);
        parts.retain(|&part| matches!(self.op(part), Op::Load(_)));
        parts
    }
}

impl From<Var> for Resource {
    fn from(var: Var) -> Self {
        Self::Var(var)
    }
}

impl From<Array> for Resource {
    fn from(array: Array) -> Self {
        Self::Array(array)
    }
}
