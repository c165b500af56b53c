//! Random tensors, from the Philox 4x32-10 generator of Salmon, Moraes, Dror and Shaw (2011).
//!
//! The seed is the key. The counter holds the offset and the number of a group of elements, which share its four
//! words. An element therefore depends on its position alone, and not on how it is scheduled.

use std::f64::consts::TAU;

use warpsmith_host::{DType, Number};
use warpsmith_kernels::BinaryOp::{Add, Mul, Shl, Shr, Sub, Xor};
use warpsmith_kernels::{Comparison, MathFunction};

use super::types::{Kind, widened};
use super::{DataType, Definition, Refusal, Result, Tensor, checked_shape};
use crate::graph::{Node, Operator, elements};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    /// From the first parameter up to the second, which it leaves out.
    Uniform,
    /// The parameters are the mean and the standard deviation.
    Normal,
}

const MULTIPLIERS: [i64; 2] = [0xd251_1f53, 0xcd9e_8d57];
const KEY_STEPS: [i64; 2] = [0x9e37_79b9, 0xbb67_ae85];
const ROUNDS: usize = 10;

impl Definition {
    /// `state` is a seed and an offset. Without one the seed is 0, and each tensor takes the next offset.
    pub fn random(
        &mut self,
        distribution: Distribution,
        parameters: [Tensor; 2],
        shape: &[i64],
        data_type: DataType,
        state: Option<[Tensor; 2]>,
    ) -> Result<Tensor> {
        let (shape, dtype) = (checked_shape(shape)?, data_type.stored());
        if Kind::of(dtype) != Kind::Float {
            return Err(Refusal::new(format!("random numbers are Half, BFloat16, Float or Double, not {data_type}")));
        }
        if parameters.iter().chain(state.iter().flatten()).any(|&x| self.rank(x) > 0) {
            return Err(Refusal::new("the parameters of a random tensor are scalars, not tensors"));
        }
        let state = state.unwrap_or_else(|| {
            self.random_offset += 1;
            [0, self.random_offset - 1].map(|value| self.constant(Number::Int(value), DType::I64))
        });
        let (count, working) = (elements(&shape), widened(dtype));
        let per_group = if working == DType::F64 { 2 } else { 4 };
        let groups = (count + per_group - 1) / per_group;
        let words = self.philox(state, groups);
        let fractions: Vec<Node> = words.chunks(4 / per_group as usize).map(|words| self.fraction(words)).collect();
        let samples = match distribution {
            Distribution::Uniform => fractions,
            Distribution::Normal => fractions.chunks(2).flat_map(|pair| self.box_muller(pair[0], pair[1])).collect(),
        };
        let columns = samples.into_iter().map(|column| self.reshaped(column, &[groups, 1])).collect();
        let table = self.joined(columns, 1);
        let flat = Tensor::of(self.reshaped(table, &[groups * per_group]));
        let used = self.slice(flat, [&[0], &[count]], &[1], true)?.node;
        let standard = self.reshaped(used, &shape);

        let [first, second] = parameters.map(|x| self.numeric(x, working));
        let scale = if distribution == Distribution::Uniform { self.binary(Sub, second, first) } else { second };
        let scaled = self.binary(Mul, standard, scale);
        let value = self.binary(Add, scaled, first);
        let value = self.convert(value, dtype);
        if distribution == Distribution::Normal {
            return Ok(Tensor::of(value));
        }
        // Rounding may reach the end of the range.
        let [start, end] = [first, second].map(|bound| self.convert(bound, dtype));
        let is_inside = self.compare(Comparison::Ne, value, end);
        Ok(Tensor::of(self.select(is_inside, value, start)))
    }

    fn philox(&mut self, [seed, offset]: [Tensor; 2], groups: i64) -> [Node; 4] {
        let [seed, offset] = [seed, offset].map(|x| self.numeric(x, DType::I64));
        let group = self.counting(groups);
        let [mut key, [c0, c1], [c2, c3]] = [seed, offset, group].map(|whole| {
            let high = self.binary(Shr, whole, 32);
            [whole, high].map(|half| self.convert(half, DType::U32))
        });
        let mut counter = [c0, c1, c2, c3];
        for _ in 0..ROUNDS {
            let [[high0, low0], [high1, low1]] = [0, 1].map(|side| {
                let (word, factor) = (counter[2 * side], self.number(Number::Int(MULTIPLIERS[side]), DType::U32));
                [self.apply(Operator::MultiplyHigh, &[word, factor], DType::U32), self.binary(Mul, word, factor)]
            });
            let [first, third] = [(high1, counter[1], key[0]), (high0, counter[3], key[1])].map(|(high, word, key)| {
                let mixed = self.binary(Xor, high, word);
                self.binary(Xor, mixed, key)
            });
            counter = [first, low1, third, low0];
            key = [0, 1].map(|side| self.binary(Add, key[side], KEY_STEPS[side]));
        }
        counter
    }

    /// A float from one word, or a double from two, above 0 and up to 1.
    fn fraction(&mut self, words: &[Node]) -> Node {
        let (whole, bits) = match *words {
            [low, high] => {
                let [low, high] = [low, high].map(|word| self.convert(word, DType::U64));
                let high = self.binary(Shl, high, 53 - 32);
                let joined = self.binary(Xor, low, high);
                (self.convert(joined, DType::F64), 53)
            }
            _ => (self.convert(words[0], DType::F32), 32),
        };
        let scaled = self.binary(Mul, whole, 0.5_f64.powi(bits));
        self.binary(Add, scaled, 0.5_f64.powi(bits + 1))
    }

    fn box_muller(&mut self, first: Node, second: Node) -> [Node; 2] {
        let logarithm = self.math(MathFunction::Log, first);
        let square = self.binary(Mul, logarithm, -2.0);
        let (radius, angle) = (self.math(MathFunction::Sqrt, square), self.binary(Mul, second, TAU));
        [MathFunction::Sin, MathFunction::Cos].map(|function| {
            let side = self.math(function, angle);
            self.binary(Mul, radius, side)
        })
    }
}
