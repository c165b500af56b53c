//! Arithmetic, comparisons, casts and `select`, on scalars and on vectors.

use warpsmith_ir::{Builder, Diagnostic, Flags, Op, Result, Type, Value, Values};

use super::{Body, Held, Operand};
use crate::Division;
use crate::program::{Cast, Operation};
use crate::types::{Kind, Ty, WideFloat};

impl Body<'_, '_> {
    /// Lowers an instruction or a constant expression. Only a cast looks at `to`, its result's type.
    #[inline]
    pub fn operate(&mut self, operation: Operation, operands: &[Operand], to: Ty) -> Result<Operand> {
        match (operation, operands) {
            (Operation::Binary(op, flags), &[a, b]) => self.arithmetic(op, flags, &[a, b]),
            (Operation::Negate(flags), &[a]) => self.arithmetic(Op::FNeg, flags, &[a]),
            (Operation::Cast(cast, flags), &[a]) => self.cast(cast, flags, a, to),
            (Operation::CompareInts(cond), &[a, b]) => self.compare(Op::ICmp(cond), Flags::NONE, a, b),
            (Operation::CompareFloats(cond, flags), &[a, b]) => self.compare(Op::FCmp(cond), flags, a, b),
            (Operation::Select, &[condition, a, b]) => self.select(condition, a, b),
            (Operation::ElementAddress(ty, flags), [base, indices @ ..]) => {
                self.element_address(ty, flags, *base, indices)
            }
            (Operation::ExtractElement, &[vector, index]) => self.extract_element(vector, index),
            (Operation::InsertElement, &[vector, lane, index]) => self.insert_element(vector, lane, index),
            (Operation::Shuffle, &[a, b, mask]) => self.shuffle(a, b, mask),
            _ => Err(Diagnostic::error("this operation has the wrong number of operands")),
        }
    }

    /// The lane type of a scalar or a vector, if it passes `test`.
    #[inline]
    pub(super) fn lane_type(&self, ty: Ty, test: impl Fn(Type) -> bool, expected: &str) -> Result<Type> {
        self.types()
            .lanes(ty)
            .map(|lanes| lanes.0)
            .filter(|&lane| test(lane))
            .ok_or_else(|| self.unexpected(ty, expected))
    }

    /// An operation whose operands and result have one type.
    #[inline]
    pub(super) fn arithmetic<const N: usize>(
        &mut self,
        op: Op,
        flags: Flags,
        operands: &[Operand; N],
    ) -> Result<Operand> {
        use Op::*;
        let ty = operands[0].ty;
        operands[1..].iter().try_for_each(|operand| self.types().expect(operand.ty, ty))?;
        let takes_floats =
            matches!(op, FAdd | FSub | FMul | FDiv | FRem | Fma | FNeg | FAbs | CopySign | Sqrt | Round(_))
                || matches!(op, FMin | FMax | FMinimum | FMaximum);
        let (lane, flags) = if takes_floats {
            let lane = match self.lane_type(ty, Type::is_float, "a floating-point type") {
                Ok(lane) => lane,
                Err(error) => return self.change_wide_sign(op, operands).ok_or(error),
            };
            (lane, self.float_flags(op, flags, lane))
        } else {
            (self.lane_type(ty, Type::is_int, "an integer")?, flags)
        };
        let build = |b: &mut Builder<'_>, args: [Value; N]| b.pure(op, flags, &args, b.ty(args[0]));
        // The IR computes on packed halves, and bitwise operations do not mind where lanes end.
        if lane.is_float() || matches!(op, And | Or | Xor) {
            Ok(self.map_values(operands, build))
        } else {
            self.map_lanes(ty, operands, build)
        }
    }

    /// The one thing that can be done to a wide float without a library.
    #[cold]
    fn change_wide_sign(&mut self, op: Op, operands: &[Operand]) -> Option<Operand> {
        let (first, last) = (operands[0], operands[operands.len() - 1]);
        let Kind::WideFloat(format @ (WideFloat::Quad | WideFloat::Extended)) = *self.types().kind(first.ty) else {
            return None;
        };
        matches!(op, Op::FNeg | Op::FAbs | Op::CopySign).then(|| {
            self.map_values(&[first, last], |b, [x, y]| {
                let one = b.constant_like(x, 1);
                let sign = b.with_constant(Op::Shl, one, i64::from(format.bits()) - 1);
                let flips = match op {
                    Op::FNeg => sign,
                    Op::FAbs => x,
                    _ => b.xor(x, y),
                };
                let flip = b.and(flips, sign);
                b.xor(x, flip)
            })
        })
    }

    /// Applies the floating-point options and the function's denormal mode to an instruction's own flags.
    pub(super) fn float_flags(&self, op: Op, written: Flags, ty: Type) -> Flags {
        let (options, mut flags) = (self.linker.options, written - Flags::APPROXIMATE);
        if let (Op::FAdd | Op::FSub | Op::FMul, Some(fuse)) = (op, options.fuse) {
            flags.set(Flags::CONTRACT, fuse);
        }
        if ty != Type::F32 {
            return flags;
        }
        // Operations on the sign alone keep every other bit.
        flags.set(Flags::FTZ, self.ftz && !matches!(op, Op::FNeg | Op::FAbs | Op::CopySign));
        flags
            | match (op, options.division, options.precise_sqrt) {
                (Op::FDiv, Some(Division::Approximate), _) | (Op::Sqrt, _, Some(false)) => Flags::APPROXIMATE,
                (Op::FDiv, Some(Division::Full), _) if !written.contains(Flags::APPROXIMATE) => Flags::DIV_FULL,
                (Op::FDiv, Some(Division::Full) | None, _) | (Op::Sqrt, _, None) => written & Flags::APPROXIMATE,
                _ => Flags::NONE,
            }
    }

    #[inline]
    fn compare(&mut self, op: Op, flags: Flags, a: Operand, b: Operand) -> Result<Operand> {
        self.types().expect(b.ty, a.ty)?;
        let flags = if let Op::FCmp(_) = op {
            self.float_flags(op, flags, self.lane_type(a.ty, Type::is_float, "a floating-point type")?)
        } else {
            self.lane_type(a.ty, |lane| !lane.is_float(), "an integer or a pointer").map(|_| flags)?
        };
        let ty = self.types_mut().with_lane(a.ty, Type::BOOL)?;
        self.map_lanes(ty, &[a, b], |builder, args| builder.pure(op, flags, &args, Type::BOOL))
    }

    fn select(&mut self, condition: Operand, a: Operand, b: Operand) -> Result<Operand> {
        self.types().expect(b.ty, a.ty)?;
        if self.types().is_vector(condition.ty) {
            let expected = self.types_mut().with_lane(a.ty, Type::BOOL)?;
            self.types().expect(condition.ty, expected)?;
            return self
                .map_lanes(a.ty, &[condition, a, b], |builder, [condition, a, b]| builder.select(condition, a, b));
        }
        let condition = self.condition(condition)?;
        if let Held::Memory(_) = a.held {
            return self.select_large(condition, a, b);
        }
        Ok(self.map_values(&[a, b], |builder, [a, b]| builder.select(condition, a, b)))
    }

    pub fn freeze(&mut self, operand: Operand) -> Result<Operand> {
        if let Held::Memory(_) = operand.held {
            return self.address_of(operand).map(|address| self.held_at(operand.ty, address));
        }
        Ok(self.map_values(&[operand], |builder, [value]| builder.unary(Op::Freeze, Flags::NONE, value)))
    }

    #[inline]
    fn cast(&mut self, cast: Cast, flags: Flags, operand: Operand, to: Ty) -> Result<Operand> {
        use Type::{Int, Ptr};
        let invalid = |body: &Self| {
            let (from, to) = (body.types().display(operand.ty), body.types().display(to));
            Diagnostic::error(format!("type mismatch: this cast cannot turn `{from}` into `{to}`"))
        };
        let (Some((source, count)), Some((target, target_count))) =
            (self.types().lanes(operand.ty), self.types().lanes(to))
        else {
            let wide = [operand.ty, to].into_iter().find(|&ty| matches!(self.types().kind(ty), Kind::WideFloat(_)));
            return match (wide, cast) {
                (Some(_), Cast::Bitcast) if self.types().bits(operand.ty) == self.types().bits(to) => {
                    self.bitcast(operand, to)
                }
                (None, _) | (_, Cast::Bitcast) => Err(invalid(self)),
                (Some(wide), _) => Err(self.unexpected(wide, "a narrower type")),
            };
        };
        let (from_bits, to_bits) = (source.bits(self.func.widths), target.bits(self.func.widths));
        let (floats, widens) = (source.is_float() && target.is_float(), from_bits < to_bits);
        let op = match (cast, source, target) {
            (Cast::Bitcast, Ptr(from), Ptr(to)) if from != to => return Err(invalid(self)),
            (Cast::Bitcast, ..) if from_bits as usize * count == to_bits as usize * target_count => {
                return self.bitcast(operand, to);
            }
            _ if count != target_count => return Err(invalid(self)),
            (Cast::Trunc, Int(from), Int(to)) if from > to => Op::Trunc,
            (Cast::ZExt, Int(_), Int(_)) if widens => Op::ZExt,
            (Cast::SExt, Int(_), Int(_)) if widens => Op::SExt,
            (Cast::FpToUi, _, Int(_)) if source.is_float() => Op::FloatToUnsigned,
            (Cast::FpToSi, _, Int(_)) if source.is_float() => Op::FloatToSigned,
            (Cast::UiToFp, Int(_), _) if target.is_float() => Op::UnsignedToFloat,
            (Cast::SiToFp, Int(_), _) if target.is_float() => Op::SignedToFloat,
            (Cast::FpTrunc, ..) if floats && from_bits > to_bits => Op::FConvert,
            (Cast::FpExt, ..) if floats && widens => Op::FConvert,
            (Cast::PtrToInt, Ptr(_), Int(_)) | (Cast::IntToPtr, Int(_), Ptr(_)) => {
                return self.map_lanes(to, &[operand], |builder, [value]| {
                    let bits = builder.to_int(value);
                    let bits = builder.zext_or_trunc(bits, Type::int(to_bits));
                    builder.reinterpret(bits, target)
                });
            }
            (Cast::AddrSpace, ..) if (operand.ty == Ty::FOREIGN_PTR) != (to == Ty::FOREIGN_PTR) => {
                return Err(Diagnostic::error("PTX cannot cast to or from an address space that it does not have")
                    .help("use 0 (generic), 1 (global), 3 (shared), 4 (constant) or 5 (local)"));
            }
            (Cast::AddrSpace, Ptr(_), Ptr(space)) => {
                return self.map_lanes(to, &[operand], |builder, [pointer]| builder.space_cast(pointer, space));
            }
            _ => return Err(invalid(self)),
        };
        // A conversion to or from a 16-bit float meets `f32` subnormals only as `bfloat`'s, which are never flushed.
        let flushes = self.ftz && matches!((source, target), (Type::F32, Type::F64) | (Type::F64, Type::F32));
        let flags = (flags - Flags::APPROXIMATE) | if flushes { Flags::FTZ } else { Flags::NONE };
        self.map_lanes(to, &[operand], |builder, args| builder.pure(op, flags, &args, target))
    }

    /// Applies `build` to corresponding values of operands of one type, whatever lanes they hold.
    #[inline]
    pub(super) fn map_values<const N: usize>(
        &mut self,
        operands: &[Operand; N],
        build: impl Fn(&mut Builder<'_>, [Value; N]) -> Value,
    ) -> Operand {
        let at = |body: &mut Self, index: usize| {
            let args = std::array::from_fn(|operand| body.values(&operands[operand])[index]);
            build(&mut body.b(), args)
        };
        let ty = operands[0].ty;
        if let Held::Scalar(_) = operands[0].held {
            return Operand::scalar(ty, at(self, 0));
        }
        let values: Values = (0..self.value_count(ty)).map(|index| at(self, index)).collect();
        self.operand(ty, &values)
    }
}
