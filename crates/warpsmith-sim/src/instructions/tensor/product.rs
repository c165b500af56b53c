//! The arithmetic of `D = A * B + C`.
//!
//! PTX leaves its rounding open. This follows the published model of an H100 (Khattak and Mikaitis, "Accurate Models
//! of NVIDIA Tensor Cores"): the exact products of a block of the sum, and the accumulator, are cut to a fixed point
//! that the largest exponent among them sets, and added exactly. The sum is then cut to `f32` or rounded to `f16`.

use warpsmith_ptx::syntax::Keyword;
use warpsmith_ptx::syntax::Type::{self, *};

use super::fragment::Matrix;
use crate::decode::{Decoded, Decoder, require};
use crate::float::{Format, Rounding, native};
use crate::instructions::float::format;
use crate::instructions::integer::{extend, saturate};

/// The columns that are worked on together. Every shape has a multiple.
const WIDTH: usize = 8;
/// Below every product, so that a block of zeros has a scale too. A power of two.
const NEGLIGIBLE: f64 = f64::from_bits((1023 - 300) << 52);

#[derive(Clone, Copy)]
enum Arithmetic {
    /// `.xor.popc` counts differing bits instead of multiplying them.
    Integer { saturates: bool, differs: bool },
    /// Fused multiply-adds, one after another.
    Chain(Rounding),
    /// Blocks of `terms` products, with `fraction_bits` bits below the largest exponent.
    FixedPoint { terms: usize, fraction_bits: u32 },
}

#[derive(Clone, Copy)]
pub struct Product {
    /// Of D, A, B and C.
    types: [Type; 4],
    arithmetic: Arithmetic,
    pub negates: bool,
}

impl Product {
    /// Reads the modifiers that the types allow.
    pub fn read(d: &mut Decoder, types: [Type; 4]) -> Decoded<Self> {
        let arithmetic = match types {
            [S32, B1, B1, S32] => {
                d.required(&[Keyword::Popc])?;
                Arithmetic::Integer {
                    saturates: false,
                    differs: d.required(&[Keyword::And, Keyword::Xor])? == Keyword::Xor,
                }
            }
            [S32, U8 | S8, U8 | S8, S32] | [S32, U4 | S4, U4 | S4, S32] => {
                Arithmetic::Integer { saturates: d.flag(Keyword::Satfinite), differs: false }
            }
            [F64, F64, F64, F64] => Arithmetic::Chain(d.rounding().unwrap_or(Rounding::Nearest)),
            [F32, Tf32, Tf32, F32] => Arithmetic::FixedPoint { terms: 8, fraction_bits: 25 },
            _ => {
                require(matches!(
                    types,
                    [F16 | F32, F16, F16, F16 | F32]
                        | [F32, Bf16, Bf16, F32]
                        | [F16 | F32, E4m3 | E5m2, E4m3 | E5m2, F16 | F32]
                ))?;
                Arithmetic::FixedPoint { terms: 16, fraction_bits: 25 }
            }
        };
        Ok(Self { types, arithmetic, negates: false })
    }

    /// Only `wgmma` has units for 8-bit floats, which are wider and less precise.
    pub fn in_warpgroup(self) -> Self {
        let arithmetic = Arithmetic::FixedPoint { terms: 32, fraction_bits: 13 };
        if matches!(self.types[1], E4m3 | E5m2) { Self { arithmetic, ..self } } else { self }
    }

    /// `b` is transposed. `columns` says where the elements of a sparse `a` belong.
    #[inline(always)]
    pub fn compute(&self, a: &Matrix, columns: Option<&[usize]>, b: &Matrix, c: &Matrix) -> Matrix {
        let [d_type, a_type, b_type, c_type] = self.types;
        let sign = if self.negates { -1.0 } else { 1.0 };
        let (depth, a_terms) = (a.columns, Terms::new(a_type, &a.elements, sign));
        let c_terms = Terms::new(c_type, &c.elements, 1.0);
        let dense: Vec<usize> = (0..depth).collect();
        let mut d = Matrix::zero(c.rows(), c.columns);
        let mut by_depth = vec![[0; WIDTH]; b.columns];
        for (strip, first) in b.elements.chunks(WIDTH * b.columns).zip((0..).step_by(WIDTH)) {
            for (column, elements) in strip.chunks(b.columns).enumerate() {
                by_depth.iter_mut().zip(elements).for_each(|(row, &element)| row[column] = element);
            }
            let b_terms = Terms::new(b_type, by_depth.as_flattened(), 1.0);
            for row in 0..c.rows() {
                let (span, at) = (row * depth..(row + 1) * depth, row * c.columns + first);
                let dot = Dot {
                    a: &a_terms.values[span.clone()],
                    a_scales: &a_terms.scales[span.clone()],
                    columns: columns.map_or(&dense[..], |columns| &columns[span]),
                    b: b_terms.values.as_chunks().0,
                    b_scales: b_terms.scales.as_chunks().0,
                };
                let c = [c_terms.values.as_chunks().0[at / WIDTH], c_terms.scales.as_chunks().0[at / WIDTH]];
                d.elements[at..at + WIDTH].copy_from_slice(&match self.arithmetic {
                    Arithmetic::Integer { saturates, differs } => dot.integer(c[0], saturates, differs),
                    Arithmetic::Chain(rounding) => dot.chain(c[0], rounding),
                    Arithmetic::FixedPoint { terms, fraction_bits } => dot.fixed_point(c, terms, fraction_bits, d_type),
                });
            }
        }
        d
    }
}

/// Elements as numbers, each with the power of two that its exponent field stands for.
struct Terms {
    values: Vec<f64>,
    scales: Vec<f64>,
}

impl Terms {
    #[inline(always)]
    fn new(ty: Type, elements: &[u64], sign: f64) -> Self {
        let mut values = vec![0.0; elements.len()];
        macro_rules! convert {
            (|$bits:ident| $value:expr) => {
                for (value, &$bits) in values.iter_mut().zip(elements) {
                    *value = sign * $value;
                }
            };
        }
        match ty {
            F16 => convert!(|bits| f64::from(native::from_f16(bits as u32))),
            Bf16 => convert!(|bits| f64::from(native::from_bf16(bits as u32))),
            Tf32 => convert!(|bits| f64::from(f32::from_bits(bits as u32 & !0x1fff))),
            F32 => convert!(|bits| f64::from(f32::from_bits(bits as u32))),
            _ if ty.is_float() => convert!(|bits| format(ty).to_f64(bits)),
            _ => convert!(|bits| extend(bits, ty.bits(), ty.is_signed()) as f64),
        }
        let least = Format::of(ty).map_or(1.0, smallest_normal);
        let mut scales = vec![0.0; elements.len()];
        for (slot, &value) in scales.iter_mut().zip(&values) {
            *slot = scale(value, least);
        }
        Self { values, scales }
    }
}

#[inline(always)]
fn smallest_normal(format: Format) -> f64 {
    f64::from_bits(((1023 + format.least_exponent()) as u64) << 52)
}

/// A zero takes no part in the alignment, and whatever is not finite decides the sum anyway.
#[inline(always)]
fn scale(value: f64, least: f64) -> f64 {
    if value == 0.0 || !value.is_finite() { 0.0 } else { larger(f64::from_bits(value.to_bits() & 0x7ff << 52), least) }
}

/// Unlike `f64::max`, this is one vector instruction.
#[inline(always)]
fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

type Strip = [f64; WIDTH];

/// A row of A, and a strip of columns of B.
struct Dot<'a> {
    a: &'a [f64],
    a_scales: &'a [f64],
    /// The row of B that each element of `a` meets.
    columns: &'a [usize],
    b: &'a [Strip],
    b_scales: &'a [Strip],
}

impl Dot<'_> {
    #[inline(always)]
    fn integer(&self, mut sums: Strip, saturates: bool, differs: bool) -> [u64; WIDTH] {
        for term in 0..self.a.len() {
            let (a, b) = (self.a[term], self.b[self.columns[term]]);
            for index in 0..WIDTH {
                sums[index] += if differs { (a - b[index]).abs() } else { a * b[index] };
            }
        }
        sums.map(|sum| {
            u64::from(if saturates { saturate((sum as i64).into(), 32, true) as u32 } else { sum as i64 as u32 })
        })
    }

    #[inline(always)]
    fn chain(&self, sums: Strip, rounding: Rounding) -> [u64; WIDTH] {
        if rounding == Rounding::Nearest {
            let mut native = sums;
            for (&a, &column) in self.a.iter().zip(self.columns) {
                native.iter_mut().zip(self.b[column]).for_each(|(sum, b)| *sum = a.mul_add(b, *sum));
            }
            // Only the bits of a NaN can differ from the host's.
            if !native.iter().any(|sum| sum.is_nan()) {
                return native.map(f64::to_bits);
            }
        }
        let unpack = |value: f64| Format::F64.unpack(value.to_bits());
        std::array::from_fn(|index| {
            self.a.iter().zip(self.columns).fold(sums[index].to_bits(), |sum, (&a, &column)| {
                let product = unpack(a).times(unpack(self.b[column][index]));
                Format::F64.round(product.plus(Format::F64.unpack(sum), rounding), rounding)
            })
        })
    }

    #[inline(always)]
    fn fixed_point(
        &self,
        [mut sums, mut largest]: [Strip; 2],
        terms: usize,
        fraction_bits: u32,
        ty: Type,
    ) -> [u64; WIDTH] {
        let mut results = [0; WIDTH];
        for first in (0..self.a.len()).step_by(terms) {
            let block = first..(first + terms).min(self.a.len());
            for term in block.clone() {
                let (a, b) = (self.a_scales[term], self.b_scales[self.columns[term]]);
                for index in 0..WIDTH {
                    largest[index] = larger(a * b[index], largest[index]);
                }
            }
            let (mut units, mut to_fixed) = ([0.0; WIDTH], [0.0; WIDTH]);
            for index in 0..WIDTH {
                units[index] = larger(largest[index], NEGLIGIBLE) / f64::from(1 << fraction_bits);
                to_fixed[index] = 1.0 / units[index];
                sums[index] = (sums[index] * to_fixed[index]).trunc();
            }
            for term in block {
                let (a, b) = (self.a[term], self.b[self.columns[term]]);
                for index in 0..WIDTH {
                    sums[index] += (a * b[index] * to_fixed[index]).trunc();
                }
            }
            if ty == F32 {
                let kept = u32::MAX << 23u32.saturating_sub(fraction_bits);
                for index in 0..WIDTH {
                    let cut = f32::from_bits(cut_to_single(sums[index] * units[index]).to_bits() & kept);
                    (results[index], sums[index]) = (native::canonical(cut).to_bits().into(), cut.into());
                }
            } else {
                for index in 0..WIDTH {
                    let rounded = native::to_f16(cut_to_odd(sums[index] * units[index]));
                    (results[index], sums[index]) = (rounded.into(), native::from_f16(rounded).into());
                }
            }
            if first + terms < self.a.len() {
                largest = sums.map(|sum| scale(sum, smallest_normal(format(ty))));
            }
        }
        results
    }
}

/// Rounds toward zero, except that an overflow gives infinity.
#[inline(always)]
fn cut_to_single(value: f64) -> f32 {
    let nearest = value as f32;
    let went_outward = (f64::from(nearest).abs() > value.abs()) & (value.abs() < 2.0 * (1u128 << 127) as f64);
    f32::from_bits(nearest.to_bits() - u32::from(went_outward))
}

/// Sets the lowest bit if anything is cut off, so that a second rounding is as good as a direct one.
#[inline(always)]
fn cut_to_odd(value: f64) -> f32 {
    let cut = cut_to_single(value);
    f32::from_bits(cut.to_bits() | u32::from(cut.is_finite() & (f64::from(cut) != value)))
}
