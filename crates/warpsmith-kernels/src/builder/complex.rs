//! Complex arithmetic and the elementary functions, in terms of real ones.
//!
//! Finite results agree with C's. Infinite operands may give NaN where C's Annex G recovers an infinity.

use std::f64::consts::{FRAC_PI_2, LN_2, LN_10};

use super::scalar::complex_type;
use super::{BinaryOp, KernelBuilder, MathFunction, Operand, Scalar};

impl KernelBuilder<'_> {
    /// From two real numbers. It is a `C64` if they are floats of up to 32 bits.
    pub fn complex(&self, real: impl Into<Operand>, imag: impl Into<Operand>) -> Scalar {
        let (real, imag) = self.promote(real, imag);
        let dtype = complex_type(real.dtype);
        Scalar::from_parts(dtype, &[real, imag].map(|part| self.convert(part, dtype.part()).value))
    }

    /// These take real numbers too.
    pub fn real(&self, x: Scalar) -> Scalar {
        x.split()[0]
    }

    pub fn imag(&self, x: Scalar) -> Scalar {
        if x.dtype.is_complex() { x.split()[1] } else { self.zero(x.dtype) }
    }

    pub fn conj(&self, x: Scalar) -> Scalar {
        if x.dtype.is_complex() { self.complex(self.real(x), self.neg(self.imag(x))) } else { x }
    }

    /// The angle to the positive real axis.
    pub fn arg(&self, x: Scalar) -> Scalar {
        self.math(MathFunction::Atan2, &[self.imag(x), self.real(x)])
    }

    pub(super) fn complex_binary(&self, op: BinaryOp, x: Scalar, y: Scalar) -> Option<Scalar> {
        let ([a, b], [c, d]) = (x.split(), y.split());
        let is_real = |imag| self.as_float(imag) == Some(0.0);
        Some(match op {
            BinaryOp::Add | BinaryOp::Sub => self.complex(self.binary(op, a, c), self.binary(op, b, d)),
            BinaryOp::Mul | BinaryOp::Div if is_real(d) => self.complex(self.binary(op, a, c), self.binary(op, b, c)),
            BinaryOp::Mul if is_real(b) => self.complex(self.mul(a, c), self.mul(a, d)),
            BinaryOp::Mul => {
                self.complex(self.sub(self.mul(a, c), self.mul(b, d)), self.add(self.mul(a, d), self.mul(b, c)))
            }
            BinaryOp::Div => self.complex_quotient(x, y),
            _ => return None,
        })
    }

    /// Smith's method, which scales by the divisor's larger part so that no square overflows.
    fn complex_quotient(&self, x: Scalar, y: Scalar) -> Scalar {
        let is_flat = self.ge(self.abs(self.real(y)), self.abs(self.imag(y)));
        let [[a, b], [c, d]] = [x, y].map(|z| self.select(is_flat, z, self.times_i(z)).split());
        let ratio = self.select(self.eq(d, 0), d, self.div(d, c));
        let scale = self.add(c, self.mul(d, ratio));
        let (real, imag) = (self.add(a, self.mul(b, ratio)), self.sub(b, self.mul(a, ratio)));
        self.complex(self.div(real, scale), self.div(imag, scale))
    }

    fn times_i(&self, z: Scalar) -> Scalar {
        self.complex(self.neg(self.imag(z)), self.real(z))
    }

    fn over_i(&self, z: Scalar) -> Scalar {
        self.complex(self.imag(z), self.neg(self.real(z)))
    }

    pub(super) fn complex_math(&self, function: MathFunction, args: &[Scalar]) -> Option<Scalar> {
        use MathFunction::*;
        let (z, [x, y]) = (args[0], args[0].split());
        let of = |function, x| self.math(function, &[x]);
        // A circular function is its hyperbolic one, turned by a right angle.
        let turned = |function| self.over_i(of(function, self.times_i(z)));
        let with_angle = |real, imag| self.complex(self.mul(real, of(Cos, y)), self.mul(imag, of(Sin, y)));
        Some(match function {
            Fabs => self.abs(z),
            Sqrt => self.complex_sqrt(z),
            Rsqrt => self.div(1, of(Sqrt, z)),
            Fma => self.add(self.mul(z, args[1]), args[2]),
            Exp => {
                let magnitude = of(Exp, x);
                with_angle(magnitude, magnitude)
            }
            Exp2 => of(Exp, self.mul(z, LN_2)),
            Exp10 => of(Exp, self.mul(z, LN_10)),
            Expm1 => self.sub(of(Exp, z), 1),
            Log => self.complex(of(Log, self.abs(z)), self.arg(z)),
            Log2 => self.div(of(Log, z), LN_2),
            Log10 => self.div(of(Log, z), LN_10),
            Log1p => of(Log, self.complex(self.add(x, 1), y)),
            Pow => {
                let of_zero = self.convert(self.eq(args[1], 0), z.dtype);
                self.select(z, of(Exp, self.mul(args[1], of(Log, z))), of_zero)
            }
            Sinh => with_angle(of(Sinh, x), of(Cosh, x)),
            Cosh => with_angle(of(Cosh, x), of(Sinh, x)),
            Tanh => {
                let (t, u) = (of(Tanh, x), of(Tan, y));
                self.div(self.complex(t, u), self.complex(1, self.mul(t, u)))
            }
            Sin => turned(Sinh),
            Cos => of(Cosh, self.times_i(z)),
            Tan => turned(Tanh),
            Asinh => turned(Asin),
            Atan => turned(Atanh),
            // Kahan's forms, from "Branch cuts for complex elementary functions" (1987).
            Asin => {
                let [a, b] = of(Sqrt, self.complex(self.sub(1, x), self.neg(y))).split();
                let [c, d] = of(Sqrt, self.complex(self.add(1, x), y)).split();
                let real = self.math(Atan2, &[x, self.sub(self.mul(a, c), self.mul(b, d))]);
                self.complex(real, of(Asinh, self.sub(self.mul(a, d), self.mul(b, c))))
            }
            Acos => {
                let [real, imag] = of(Asin, z).split();
                self.complex(self.sub(FRAC_PI_2, real), self.neg(imag))
            }
            Acosh => {
                let [real, imag] = of(Acos, z).split();
                self.complex(self.abs(imag), self.math(Copysign, &[real, y]))
            }
            Atanh => self.mul(self.sub(of(Log1p, z), of(Log1p, self.neg(z))), 0.5),
            IsNan | IsInf => self.or(of(function, x), of(function, y)),
            IsFinite => self.and(of(function, x), of(function, y)),
            _ => return None,
        })
    }

    fn complex_sqrt(&self, z: Scalar) -> Scalar {
        let [x, y] = z.split();
        let mean = self.add(self.mul(self.abs(x), 0.5), self.mul(self.abs(z), 0.5));
        let large = self.math(MathFunction::Sqrt, &[mean]);
        let small = self.select(large, self.div(self.abs(y), self.mul(large, 2)), 0);
        let is_left = self.lt(x, 0);
        let imag = self.math(MathFunction::Copysign, &[self.select(is_left, large, small), y]);
        self.complex(self.select(is_left, small, large), imag)
    }
}
