//! C's math library, as one table. What is no single instruction is a call of libdevice.

use warpsmith_host::DType;
use warpsmith_ir::{Effects, Input, Op, Requirement, Rounding, Type, Values};

use super::scalar::part_type;
use super::{Assembly, KernelBuilder, Scalar, Scalars, common_type};

/// How a function is computed.
#[derive(Clone, Copy)]
enum Lowering {
    Instruction(Op),
    /// libdevice's function of the same name, on floats alone.
    Library,
    /// Likewise, with an `int` at this position.
    LibraryWithInt(usize),
    /// Likewise, with an integer result.
    LibraryTo(DType),
    /// A few instructions.
    Inline,
}

macro_rules! functions {
    ($($variant:ident $name:literal $arity:literal $lowering:expr;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum MathFunction {
            $($variant,)*
        }

        impl MathFunction {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// By the name that C gives its `double` form.
            pub fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }

            fn row(self) -> (&'static str, usize, Lowering) {
                use Lowering::*;
                match self {
                    $(Self::$variant => ($name, $arity, $lowering),)*
                }
            }
        }
    };
}

functions! {
    Acos "acos" 1 Library;
    Acosh "acosh" 1 Library;
    Asin "asin" 1 Library;
    Asinh "asinh" 1 Library;
    Atan "atan" 1 Library;
    Atan2 "atan2" 2 Library;
    Atanh "atanh" 1 Library;
    Cbrt "cbrt" 1 Library;
    Ceil "ceil" 1 Instruction(Op::Round(Rounding::Up));
    Copysign "copysign" 2 Instruction(Op::CopySign);
    Cos "cos" 1 Library;
    Cosh "cosh" 1 Library;
    Cospi "cospi" 1 Library;
    CylBesselI0 "cyl_bessel_i0" 1 Library;
    CylBesselI1 "cyl_bessel_i1" 1 Library;
    Erf "erf" 1 Library;
    Erfc "erfc" 1 Library;
    Erfcinv "erfcinv" 1 Library;
    Erfcx "erfcx" 1 Library;
    Erfinv "erfinv" 1 Library;
    Exp "exp" 1 Library;
    Exp10 "exp10" 1 Library;
    Exp2 "exp2" 1 Library;
    Expm1 "expm1" 1 Library;
    Fabs "fabs" 1 Instruction(Op::FAbs);
    Fdim "fdim" 2 Library;
    Floor "floor" 1 Instruction(Op::Round(Rounding::Down));
    Fma "fma" 3 Instruction(Op::Fma);
    Fmax "fmax" 2 Instruction(Op::FMax);
    Fmin "fmin" 2 Instruction(Op::FMin);
    Fmod "fmod" 2 Instruction(Op::FRem);
    Hypot "hypot" 2 Library;
    Ilogb "ilogb" 1 LibraryTo(DType::I32);
    IsFinite "isfinite" 1 Inline;
    IsInf "isinf" 1 Inline;
    IsNan "isnan" 1 Inline;
    J0 "j0" 1 Library;
    J1 "j1" 1 Library;
    Jn "jn" 2 LibraryWithInt(0);
    Ldexp "ldexp" 2 LibraryWithInt(1);
    Lgamma "lgamma" 1 Library;
    Llrint "llrint" 1 LibraryTo(DType::I64);
    Llround "llround" 1 LibraryTo(DType::I64);
    Log "log" 1 Library;
    Log10 "log10" 1 Library;
    Log1p "log1p" 1 Library;
    Log2 "log2" 1 Library;
    Logb "logb" 1 Library;
    Nearbyint "nearbyint" 1 Instruction(Op::Round(Rounding::NearestEven));
    Nextafter "nextafter" 2 Library;
    Normcdf "normcdf" 1 Library;
    Normcdfinv "normcdfinv" 1 Library;
    Pow "pow" 2 Library;
    Rcbrt "rcbrt" 1 Library;
    Remainder "remainder" 2 Library;
    Rint "rint" 1 Instruction(Op::Round(Rounding::NearestEven));
    Round "round" 1 Library;
    Rsqrt "rsqrt" 1 Inline;
    Scalbn "scalbn" 2 LibraryWithInt(1);
    SignBit "signbit" 1 Inline;
    Sin "sin" 1 Library;
    Sinh "sinh" 1 Library;
    Sinpi "sinpi" 1 Library;
    Sqrt "sqrt" 1 Instruction(Op::Sqrt);
    Tan "tan" 1 Library;
    Tanh "tanh" 1 Library;
    Tgamma "tgamma" 1 Library;
    Trunc "trunc" 1 Instruction(Op::Round(Rounding::TowardZero));
    Y0 "y0" 1 Library;
    Y1 "y1" 1 Library;
    Yn "yn" 2 LibraryWithInt(0);
}

impl MathFunction {
    pub fn name(self) -> &'static str {
        self.row().0
    }

    /// The type of its result, for operands of this float or complex type.
    pub fn result_type(self, operand: DType) -> DType {
        match (self, self.row().2) {
            (_, Lowering::LibraryTo(result)) => result,
            (Self::IsNan | Self::IsInf | Self::IsFinite | Self::SignBit, _) => DType::Bool,
            (Self::Fabs, _) => operand.part(),
            _ => operand,
        }
    }

    pub fn arity(self) -> usize {
        self.row().1
    }

    /// Whether this argument is an `int` and no float.
    pub fn takes_int_at(self, position: usize) -> bool {
        matches!(self.row().2, Lowering::LibraryWithInt(own) if own == position)
    }
}

impl KernelBuilder<'_> {
    /// The arguments are promoted to one type, integers to `F64` as in C. 16-bit floats are computed in `F32`.
    pub fn math(&self, function: MathFunction, args: &[Scalar]) -> Scalar {
        let (name, arity, lowering) = function.row();
        if args.len() != arity {
            let plural = if arity == 1 { "" } else { "s" };
            return self.fail(DType::F64, format!("`{name}` takes {arity} argument{plural}, not {}", args.len()));
        }
        let is_int = |index| function.takes_int_at(index);
        let types = args.iter().enumerate().filter(|&(index, _)| !is_int(index)).map(|(_, arg)| arg.dtype);
        let dtype = types.reduce(common_type).filter(|ty| ty.is_float() || ty.is_complex()).unwrap_or(DType::F64);
        let working = if matches!(lowering, Lowering::Instruction(_)) { dtype } else { common_type(dtype, DType::F32) };
        let converted = |(index, &arg)| self.convert(arg, if is_int(index) { DType::I32 } else { working });
        let args: Scalars = args.iter().enumerate().map(converted).collect();
        if dtype.is_complex() {
            let result = self.complex_math(function, &args);
            return result.unwrap_or_else(|| self.undefined_for(&format!("`{name}`"), dtype));
        }
        let result = match lowering {
            Lowering::Instruction(op) => self.float_op(op, &args),
            Lowering::Library if function == MathFunction::Nextafter && dtype != working => {
                self.undefined_for("`nextafter`", dtype)
            }
            Lowering::Library | Lowering::LibraryWithInt(_) => self.library(name, working, &args, working),
            Lowering::LibraryTo(result) => self.library(name, working, &args, result),
            Lowering::Inline => self.inline_math(function, args[0]),
        };
        if result.dtype == working { self.convert(result, dtype) } else { result }
    }

    fn library(&self, name: &str, precision: DType, args: &[Scalar], result: DType) -> Scalar {
        let name = ["__nv_", name, if precision == DType::F32 { "f" } else { "" }].concat();
        let args: Values = args.iter().map(|arg| arg.value).collect();
        Scalar::from_parts(result, &[self.call_library(&name, &args, part_type(result))])
    }

    fn inline_math(&self, function: MathFunction, x: Scalar) -> Scalar {
        let is_single = x.dtype == DType::F32;
        match function {
            MathFunction::IsNan => self.ne(x, x),
            MathFunction::IsInf => self.eq(self.abs(x), f64::INFINITY),
            MathFunction::IsFinite => self.lt(self.abs(x), f64::INFINITY),
            MathFunction::SignBit => self.lt(self.bitcast(x, if is_single { DType::I32 } else { DType::I64 }), 0),
            MathFunction::Rsqrt if is_single => self.single_rsqrt(x),
            _ => self.library(function.name(), x.dtype, &[x], x.dtype),
        }
    }

    /// This is all that libdevice's `rsqrtf` does.
    fn single_rsqrt(&self, x: Scalar) -> Scalar {
        let text = if self.options.ftz { "rsqrt.approx.ftz.f32 $0, $1;" } else { "rsqrt.approx.f32 $0, $1;" };
        let assembly = Assembly { text, effects: Effects::PURE, requires: Requirement::NONE };
        Scalar::from_parts(DType::F32, &[self.assembly(assembly, &[(x.value, Input::Register)], &[Type::F32]).get(0)])
    }
}
