//! SymPy's expressions, in shapes, ranges and symbol mappings. Unlike in code, `/` is exact and `Mod` floors.

use warpsmith_host::DType;
use warpsmith_ir::Result;
use warpsmith_kernels::BinaryOp;
use warpsmith_pysyntax::{self as syntax, Binary, ExprKind, Unary};

use super::Lowering;
use super::python::Division;
use crate::graph::Code;
use crate::tree::Expr;

/// A quotient of indices.
#[derive(Clone, Copy)]
struct Fraction {
    above: Expr,
    below: Expr,
}

impl<'g> Lowering<'g> {
    /// An index. A fraction is rounded down.
    pub(super) fn symbolic(&mut self, code: Code<'g>) -> Result<Expr> {
        if let Ok(value) = code.text.parse() {
            return Ok(self.tree.int(value));
        }
        let value = self.symbolic_as(code, Some(DType::I64))?;
        Ok(self.tree.index(value))
    }

    /// An extent or a stride, which may name what the SDFG around this one knows.
    pub(super) fn extent(&mut self, code: Code<'g>) -> Result<Expr> {
        self.is_in_layout = true;
        let extent = self.symbolic(code);
        self.is_in_layout = false;
        extent
    }

    /// A value of this type, or else of its own.
    pub(super) fn symbolic_as(&mut self, code: Code<'g>, dtype: Option<DType>) -> Result<Expr> {
        let parsed = self.parse(code)?;
        let at = |error: Box<warpsmith_ir::Diagnostic>| error.at(code.span);
        let is_number = dtype.is_some_and(|dtype| dtype.is_float() || dtype.is_complex());
        let value = match self.fraction(&parsed).map_err(at)? {
            Some(fraction) if !is_number => self.floor(fraction),
            _ => self.value_with(&parsed, Division::Exact).map_err(at)?,
        };
        Ok(self.tree.cast(value, dtype.unwrap_or(self.tree.dtype(value))))
    }

    fn floor(&mut self, Fraction { above, below }: Fraction) -> Expr {
        if self.tree.as_int(below) == Some(1) { above } else { self.tree.index_op(BinaryOp::FloorDiv, above, below) }
    }

    /// The exact value, if nothing but integers goes into it.
    fn fraction(&mut self, expr: &syntax::Expr) -> Result<Option<Fraction>> {
        let whole = |this: &mut Self, above| Some(Fraction { above, below: this.tree.int(1) });
        Ok(match &expr.kind {
            ExprKind::Unary(Unary::Negate, inner) if !matches!(inner.kind, ExprKind::Int(_)) => {
                self.fraction(inner)?.map(|it| Fraction { above: self.tree.scaled(it.above, -1), ..it })
            }
            ExprKind::Binary(operator, left, right) => match (self.fraction(left)?, self.fraction(right)?) {
                (Some(left), Some(right)) => self.combine_fractions(*operator, left, right),
                _ => None,
            },
            ExprKind::Call { callee, arguments, .. } if let Some(name) = callee.name().filter(|it| is_exact(it)) => {
                let fractions = arguments.iter().map(|it| self.fraction(it)).collect::<Result<Option<Vec<_>>>>()?;
                fractions.and_then(|it| self.call_on_fractions(name, &it)).and_then(|it| whole(self, it))
            }
            _ => {
                let value = self.value_with(expr, Division::Exact)?;
                self.tree.dtype(value).is_integer().then(|| whole(self, value)).flatten()
            }
        })
    }

    fn combine_fractions(&mut self, operator: Binary, a: Fraction, b: Fraction) -> Option<Fraction> {
        let (one, tree) = (self.tree.int(1), &mut self.tree);
        let (left, right) = (tree.product(&[a.above, b.below]), tree.product(&[b.above, a.below]));
        let below = tree.product(&[a.below, b.below]);
        let (above, below) = match operator {
            Binary::Add => (tree.sum(&[left, right]), below),
            Binary::Subtract => (tree.difference(left, right), below),
            Binary::Multiply => (tree.product(&[a.above, b.above]), below),
            Binary::Divide => (left, right),
            Binary::FloorDivide => (tree.index_op(BinaryOp::FloorDiv, left, right), one),
            Binary::Remainder => (tree.index_op(BinaryOp::FloorMod, left, right), below),
            Binary::Power if b.below == one => match tree.as_int(b.above) {
                Some(power @ -16..=16) => {
                    let [above, below] =
                        [a.above, a.below].map(|it| tree.product(&vec![it; power.unsigned_abs() as usize]));
                    if power < 0 { (below, above) } else { (above, below) }
                }
                _ if a.below == one => (tree.index_op(BinaryOp::Pow, a.above, b.above), one),
                _ => return None,
            },
            _ => return None,
        };
        Some(
            tree.exact_quotient(above, below).map_or(Fraction { above, below }, |above| Fraction { above, below: one }),
        )
    }

    fn call_on_fractions(&mut self, name: &str, arguments: &[Fraction]) -> Option<Expr> {
        let is_whole = arguments.iter().all(|it| self.tree.as_int(it.below) == Some(1));
        Some(match (name, arguments) {
            ("floor", &[x]) => self.floor(x),
            ("ceiling", &[x]) => self.ceiling(x),
            ("int_floor", &[a, b]) => self.combine_fractions(Binary::FloorDivide, a, b)?.above,
            ("int_ceil", &[a, b]) => self.combine_fractions(Binary::Divide, a, b).map(|it| self.ceiling(it))?,
            ("Min" | "Max", [first, rest @ ..]) if is_whole => {
                let op = if name == "Min" { BinaryOp::Min } else { BinaryOp::Max };
                rest.iter().fold(first.above, |so_far, next| self.tree.index_op(op, so_far, next.above))
            }
            _ => return None,
        })
    }

    fn ceiling(&mut self, Fraction { above, below }: Fraction) -> Expr {
        if self.tree.as_int(below).is_some_and(|below| below > 0) {
            let beyond = self.tree.sum(&[above, below]);
            let above = self.tree.plus(beyond, -1);
            return self.floor(Fraction { above, below });
        }
        let above = self.tree.scaled(above, -1);
        let negated = self.floor(Fraction { above, below });
        self.tree.scaled(negated, -1)
    }
}

/// Whether SymPy's function keeps integers exact where the same function in code would not.
fn is_exact(function: &str) -> bool {
    matches!(function, "floor" | "ceiling" | "int_floor" | "int_ceil" | "Min" | "Max")
}
