//! The code of expressions and addresses in a kernel. A value is computed once for as long as it stays valid.

use warpsmith_host::{DType, Number};
use warpsmith_kernels::{Aliasing, BinaryOp, Combiner, Pointer, Scalar, Scalars, WARP_SIZE};

use super::kernel::{Kernel, Memory};
use crate::tree::{Array, Expr, Exprs, Op, Unary};

impl Kernel<'_, '_> {
    pub fn value(&mut self, expr: Expr) -> Scalar {
        if let Some(known) = self.values.get(&self.host.tree, expr, |_| None) {
            return known;
        }
        let value = self.compute(expr);
        if !matches!(self.host.tree.op(expr), Op::WarpReduce(_)) {
            self.values.learn(expr, value);
        }
        value
    }

    fn compute(&mut self, expr: Expr) -> Scalar {
        let (k, tree) = (self.k, &self.host.tree);
        let (op, dtype, operands) = (tree.op(expr), tree.dtype(expr), Exprs::from(tree.operands(expr)));
        match (op, tree.as_number(expr)) {
            (_, Some(Number::Int(value))) => return k.int(dtype, value),
            (_, Some(Number::Float(value))) => return k.float(dtype, value),
            (_, Some(Number::Complex(real, imaginary))) => {
                return k.complex(k.float(dtype.part(), real), k.float(dtype.part(), imaginary));
            }
            (Op::Var(var), _) => return self.read_var(var),
            (Op::Load(_), _) if let Some(&variable) = self.held.get(&expr) => return k.get(variable),
            (Op::Load(_), _) => return k.load(self.address(expr)),
            (Op::Select, _) => return self.select(operands[0], [operands[1], operands[2]]),
            // Dividing 64 bits takes several times as long.
            (Op::Binary(op @ (BinaryOp::Div | BinaryOp::Rem | BinaryOp::FloorDiv | BinaryOp::FloorMod)), _)
                if dtype == DType::I64 && operands.iter().all(|&operand| self.is_narrow_index(operand)) =>
            {
                let [a, b] = [0, 1].map(|side| k.convert(self.value(operands[side]), DType::I32));
                return k.convert(k.binary(op, a, b), dtype);
            }
            _ => {}
        }
        let values: Scalars = operands.iter().map(|&operand| self.value(operand)).collect();
        let wide = values.iter().map(|&value| k.convert(value, DType::I64));
        let result = match op {
            Op::Sum => wide.fold(k.zero(dtype), |sum, term| k.index_add(sum, term)),
            Op::Product => wide.rev().fold(k.int(dtype, 1), |product, factor| k.index_mul(product, factor)),
            Op::Cast => values[0],
            Op::Bitcast => k.bitcast(values[0], dtype),
            Op::Unary(Unary::Negate) => k.neg(values[0]),
            Op::Unary(Unary::Not) => k.not(values[0]),
            Op::Unary(Unary::Invert) => k.invert(values[0]),
            Op::Unary(Unary::Abs) => k.abs(values[0]),
            Op::Unary(Unary::Sign) => k.sign(values[0]),
            Op::Unary(Unary::Real) => k.real(values[0]),
            Op::Unary(Unary::Imaginary) => k.imag(values[0]),
            Op::Unary(Unary::Conjugate) => k.conj(values[0]),
            Op::Binary(op) => k.binary(op, values[0], values[1]),
            Op::Compare(comparison) => k.compare(comparison, values[0], values[1]),
            Op::Math(function) => k.math(function, &values),
            Op::Special(register) => self.special(register),
            Op::WarpReduce(_) if self.axes.is_empty() && !self.is_block_wide => {
                k.fail(dtype, "a warp reduction stands outside any kernel".into())
            }
            Op::WarpReduce(op) => k.warp_reduce(Combiner::Each(op), &values, WARP_SIZE)[0],
            Op::Constant(..) | Op::Var(_) | Op::Load(_) | Op::Select => unreachable!("these are done"),
        };
        k.convert(result, dtype)
    }

    /// Whether it is made of sizes and counters of 32 bits. A wider value of a tasklet is never taken for one.
    fn is_narrow_index(&mut self, operand: Expr) -> bool {
        let tree = &mut self.host.tree;
        let is_index = tree.op(operand) == Op::Cast || tree.index(operand) == operand;
        is_index && !tree.has_loads(operand) && tree.fits_32_bits(operand)
    }

    fn special(&self, register: warpsmith_ir::SpecialRegister) -> Scalar {
        use warpsmith_ir::SpecialRegister::*;
        match register {
            ThreadIndex(axis) => self.k.thread_index(axis),
            BlockIndex(axis) => self.k.block_index(axis),
            BlockSize(axis) => self.k.block_size(axis),
            GridSize(axis) => self.k.grid_size(axis),
            LaneIndex => self.k.lane_index(),
        }
    }

    /// Evaluates both sides, unless the condition may be what keeps one's loads inside their arrays.
    fn select(&mut self, condition: Expr, sides: [Expr; 2]) -> Scalar {
        let (k, condition) = (self.k, self.value(condition));
        let tree = &mut self.host.tree;
        let loads = tree.loads(&sides);
        let is_safe =
            |element| self.values.get(tree, element, |_| None).is_some() || tree.is_in_bounds(element, &self.axes);
        if loads.into_iter().all(is_safe) {
            let [then, otherwise] = sides.map(|side| self.value(side));
            return k.select(condition, then, otherwise);
        }
        let result = k.declare_variable(self.host.tree.dtype(sides[0]));
        let mut open = k.begin_if(condition);
        k.set(result, self.scoped(|this| this.value(sides[0])));
        k.begin_else(&mut open);
        k.set(result, self.scoped(|this| this.value(sides[1])));
        k.end_if(open);
        k.get(result)
    }

    pub fn memory_of(&mut self, array: Array) -> Memory {
        if let Some(&memory) = self.memory.get(&array) {
            return memory;
        }
        let aliasing =
            if self.effects.writes.contains(&array.into()) { Aliasing::Exclusive } else { Aliasing::ReadOnly };
        let buffer = self.host.buffer(array);
        let memory = Memory { start: self.pass_buffer(buffer, aliasing), interleaving: None };
        self.memory.insert(array, memory);
        memory
    }

    /// How many elements into its array an element lies.
    pub fn offset(&mut self, element: Expr) -> Scalar {
        let offset = self.host.tree.offset(element);
        self.k.convert(self.value(offset), DType::I64)
    }

    /// The counters' part of the offset comes first and the constant last, so that neighbours share most of the work.
    pub fn address(&mut self, element: Expr) -> Pointer {
        let (k, memory) = (self.k, self.memory_of(self.host.tree.array_of(element)));
        let tree = &mut self.host.tree;
        let (mut rest, mut parts) = (tree.offset(element), Vec::new());
        for axis in self.axes.iter().rev() {
            if let Some((stride, others)) = tree.linear_in(rest, axis.counter).filter(|&(_, others)| others != rest) {
                parts.push((tree.var(axis.counter), stride));
                rest = others;
            }
        }
        let constant = tree.constant_term(rest);
        let (rest, one) = (tree.plus(rest, constant.wrapping_neg()), tree.int(1));
        let mut offset = k.zero(DType::I64);
        for (index, stride) in parts.into_iter().rev().chain([(rest, one)]) {
            let [index, stride] = [index, stride].map(|part| k.convert(self.value(part), DType::I64));
            offset = k.index_mad(index, stride, offset);
        }
        match memory.interleaving {
            Some(threads) => k.offset(memory.start, k.index_mul(k.index_add(offset, constant), threads)),
            None => k.offset(k.offset(memory.start, offset), k.int(DType::I64, constant)),
        }
    }
}
