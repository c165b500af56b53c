//! The host's side of variables, arrays and expressions.

use rustc_hash::{FxHashMap, FxHashSet};
use warpsmith_host::{self as host, Binary, Buffer, DType, Place, Program, Step, Variable};
use warpsmith_ir::{Diagnostic, Result};
use warpsmith_kernels::{Comparison, MathFunction};

use super::placement::Placement;
use crate::tree::{Array, Expr, Op, Role, Tree, Unary, Var, host_operator};

/// The host's expressions share no parts, so a larger one is left to the device.
const LARGEST: u32 = 400;

pub struct Host {
    pub tree: Tree,
    pub program: Program,
    pub placement: Placement,
    variables: FxHashMap<Var, Variable>,
    buffers: FxHashMap<Array, Buffer>,
    /// One element of memory for each variable that passes from one kernel to another.
    cells: FxHashMap<Var, Buffer>,
    /// The cells that start with a value.
    initialized: FxHashSet<Var>,
    /// The steps that come before all others.
    prologue: Vec<Step>,
}

impl Host {
    pub fn new(tree: Tree, name: &str, placement: Placement) -> Self {
        Self {
            tree,
            program: Program::new(name),
            placement,
            variables: FxHashMap::default(),
            buffers: FxHashMap::default(),
            cells: FxHashMap::default(),
            initialized: FxHashSet::default(),
            prologue: Vec::new(),
        }
    }

    pub fn finish(mut self) -> Program {
        self.program.blocks[Program::ENTRY].steps.splice(..0, self.prologue);
        self.program
    }

    pub fn variable(&mut self, var: Var) -> Variable {
        let data = &self.tree.vars[var];
        *self.variables.entry(var).or_insert_with(|| self.program.add_variable(&data.name, data.dtype))
    }

    /// The variable that the caller sets.
    pub fn parameter(&mut self, var: Var) -> Variable {
        let variable = self.variable(var);
        if self.placement.on_device.contains(&var) {
            self.initialize_cell(var, variable.into());
        }
        variable
    }

    pub fn buffer(&mut self, array: Array) -> Buffer {
        *self.buffers.entry(array).or_insert_with(|| {
            let data = &self.tree.arrays[array];
            let buffer = self.program.add_buffer(&data.name, data.dtype);
            if let Role::Constant(numbers) = &data.role {
                self.prologue.push(Step::Allocate(buffer, (numbers.len() as i64).into()));
                let store = |(index, &number): (i64, &host::Number)| {
                    Step::Store(Place { buffer, index: index.into() }, number.into())
                };
                self.prologue.extend((0..).zip(numbers).map(store));
            }
            buffer
        })
    }

    pub fn cell(&mut self, var: Var) -> Buffer {
        *self.cells.entry(var).or_insert_with(|| {
            let buffer = self.program.add_buffer(&self.tree.vars[var].name, self.tree.vars[var].dtype);
            self.prologue.push(Step::Allocate(buffer, 1.into()));
            buffer
        })
    }

    /// Gives a cell a value at the start, unless it has one.
    pub fn initialize_cell(&mut self, var: Var, value: host::Expr) {
        if self.initialized.insert(var) {
            let store = Step::Store(self.cell(var).into(), value);
            self.prologue.push(store);
        }
    }

    /// Whether the host would have to wait for a value, or cannot compute it.
    pub fn is_on_device(&self, value: Expr) -> bool {
        self.tree.reads(value).any(|read| self.placement.is_on_device(read)) || !is_for_host(&self.tree, value)
    }

    /// A size that decides a launch or an allocation.
    pub fn size(&mut self, value: Expr) -> Result<host::Expr> {
        self.translate(value).ok_or_else(|| {
            Diagnostic::error("a size is too involved for the host")
                .help("assign it to a symbol on an edge between states")
        })
    }

    /// An extent or a stride of an argument, in terms of what the caller gives.
    pub fn at_call(&mut self, size: Expr) -> Result<host::Expr> {
        let placement = std::mem::take(&mut self.placement);
        let translated = self.size(size);
        self.placement = placement;
        translated
    }

    pub fn translate(&mut self, value: Expr) -> Option<host::Expr> {
        is_for_host(&self.tree, value).then(|| self.expr(value))
    }

    fn expr(&mut self, value: Expr) -> host::Expr {
        let (op, dtype) = (self.tree.op(value), self.tree.dtype(value));
        match op {
            _ if let Some(number) = self.tree.as_number(value) => return number.into(),
            Op::Var(var) if self.placement.on_device.contains(&var) => {
                return host::Expr::Element(self.cell(var), Box::new(0.into()));
            }
            Op::Var(var) => return self.variable(var).into(),
            Op::Load(array) => {
                let offset = self.tree.offset(value);
                return host::Expr::Element(self.buffer(array), Box::new(self.expr(offset)));
            }
            _ => {}
        }
        let operands = self.tree.operands(value).to_vec();
        let mut operands = operands.into_iter().map(|operand| self.expr(operand)).collect::<Vec<_>>().into_iter();
        let mut next = || operands.next().expect("the operation has this operand");
        let exact = match (op, host_form(op, dtype)) {
            (Op::Sum, _) => return operands.reduce(add).expect("a sum has terms"),
            (Op::Product, _) => return operands.fold(1.into(), |product, factor| product * factor),
            (Op::Select, _) => return next().select(next(), next()),
            (Op::Cast, _) if dtype == DType::I64 && self.tree.dtype(self.tree.operands(value)[0]).is_integer() => {
                return next();
            }
            (Op::Cast, _) => return next().unary(host::Unary::Cast(dtype)),
            (Op::Compare(comparison), _) => return compare(comparison, next(), next()),
            (Op::Unary(Unary::Invert), _) => next().binary(Binary::BitXor, -1),
            (_, Some(Form::Unary(operator))) => next().unary(operator),
            (_, Some(Form::Binary(operator))) => next().binary(operator, next()),
            (_, None) => unreachable!("it was found to be for the host"),
        };
        // The host computes with 64 bits. Rounding that again gives the same as rounding once.
        if matches!(dtype, DType::I64 | DType::F64 | DType::Bool) {
            exact
        } else {
            exact.unary(host::Unary::Cast(dtype))
        }
    }
}

/// Writes `N - 1` for `N + -1`.
fn add(sum: host::Expr, term: host::Expr) -> host::Expr {
    match term.as_int().and_then(i64::checked_neg) {
        Some(negated @ 1..) => sum - negated,
        _ => sum + term,
    }
}

fn compare(comparison: Comparison, a: host::Expr, b: host::Expr) -> host::Expr {
    match comparison {
        Comparison::Eq => a.binary(Binary::Equal, b),
        Comparison::Ne => a.binary(Binary::NotEqual, b),
        Comparison::Lt => a.binary(Binary::Less, b),
        Comparison::Le => a.binary(Binary::LessEqual, b),
        Comparison::Gt => b.binary(Binary::Less, a),
        Comparison::Ge => b.binary(Binary::LessEqual, a),
    }
}

enum Form {
    Unary(host::Unary),
    Binary(Binary),
}

fn host_form(op: Op, dtype: DType) -> Option<Form> {
    Some(Form::Unary(match op {
        Op::Binary(op) => return host_operator(op, dtype).map(Form::Binary),
        Op::Unary(Unary::Negate) => host::Unary::Negate,
        Op::Unary(Unary::Not) => host::Unary::Not,
        Op::Unary(Unary::Abs) => host::Unary::Abs,
        Op::Math(MathFunction::Floor) => host::Unary::Floor,
        Op::Math(MathFunction::Ceil) => host::Unary::Ceil,
        Op::Math(MathFunction::Sqrt) => host::Unary::Sqrt,
        _ => return None,
    }))
}

/// Whether the host can compute a value, and gets the same bits as the device would.
pub fn is_for_host(tree: &Tree, value: Expr) -> bool {
    let (op, dtype, operands) = (tree.op(value), tree.dtype(value), tree.operands(value));
    let is_plain = |dtype: DType| !dtype.is_complex() && dtype != DType::U64;
    let is_known = match op {
        Op::Constant(..) | Op::Var(_) | Op::Load(_) | Op::Sum | Op::Product | Op::Select => true,
        // On the host a product of more than 64 bits is an error, where the device wraps.
        Op::Binary(warpsmith_kernels::BinaryOp::Mul) if dtype == DType::U32 => false,
        _ if !is_plain(dtype) || !operands.iter().all(|&operand| is_plain(tree.dtype(operand))) => false,
        Op::Cast | Op::Compare(_) | Op::Unary(Unary::Invert) => true,
        _ => host_form(op, dtype).is_some(),
    };
    is_known && tree.size(value) <= LARGEST && operands.iter().all(|&operand| is_for_host(tree, operand))
}
