//! Reductions over any axes, which also give dot products and products of a matrix and a vector.
//!
//! A group of threads shares each output. Neighbouring lanes run along whichever axis is contiguous, reduced or kept.
//! When the outputs are too few to fill the GPU, several blocks share each, and a second launch combines their sums.

use warpsmith_host::{Binary, DType, Expr, Step};
use warpsmith_ir::{Diagnostic, Result, Unroll};

use super::epilogue::{Epilogue, Start};
use super::launcher::Launcher;
use super::tensor::{Axis, Tensor, distance, iterations, loops};
use super::{Library, MULTIPROCESSORS, accumulator_type};
use crate::{Aliasing, BinaryOp, Combiner, Groups, Pointer, Scalar, WARP_SIZE};

const THREADS: u32 = 256;
/// Enough to keep every multiprocessor full.
const WANTED_BLOCKS: i64 = 8 * MULTIPROCESSORS;
/// How many elements a thread should have before its output is shared by more threads, or by more blocks.
const LEAST_FOR_THREADS: i64 = 4;
const LEAST_FOR_BLOCKS: i64 = 16;
/// How many loads each thread keeps in flight.
const UNROLL: u32 = 4;

#[derive(Clone, Debug)]
pub struct Reduction {
    /// A sum, a product, a minimum, a maximum or a bitwise operation.
    pub op: BinaryOp,
    pub input: Tensor,
    pub axes: Vec<usize>,
    /// Has the input's other axes.
    pub output: Tensor,
    pub start: Start,
}

/// Reduces the element-wise product of tensors of one shape over their last axes: those that the output lacks.
pub(super) struct Contraction {
    /// The first decides which way the threads run.
    pub factors: Vec<Tensor>,
    pub dtype: DType,
    pub epilogue: Epilogue,
}

impl Library<'_> {
    pub fn reduce(&mut self, Reduction { op, input, axes, output, start }: &Reduction) -> Result<()> {
        if let Some(axis) = axes.iter().find(|&&axis| axis >= input.rank()) {
            let (name, rank) = (self.name, input.rank());
            return Err(Diagnostic::error(format!("`{name}` reduces axis {axis} of an input that has {rank} axes")));
        }
        let input = self.apart_from(input, output)?;
        let (reduced, kept): (Vec<usize>, Vec<usize>) = (0..input.rank()).partition(|axis| axes.contains(axis));
        let reordered = |list: &[Expr]| kept.iter().chain(&reduced).map(|&axis| list[axis].clone()).collect();
        let input = Tensor { shape: reordered(&input.shape), strides: reordered(&input.strides), ..input };
        self.require_shape("the output", &output.shape, &input.shape[..kept.len()])?;
        let dtype = match op {
            BinaryOp::Add | BinaryOp::Mul => accumulator_type([input.dtype, output.dtype]),
            _ => crate::common_type(input.dtype, output.dtype),
        };
        let epilogue = self.epilogue(output, *op, &1.into(), start)?;
        self.contract(&Contraction { factors: vec![input], dtype, epilogue })
    }

    pub(super) fn contract(&mut self, contraction: &Contraction) -> Result<()> {
        let plan = Plan::new(contraction);
        let by_work = iterations(&plan.reduced) / (LEAST_FOR_BLOCKS * i64::from(plan.groups.size));
        let splits = by_work.min(Expr::from(WANTED_BLOCKS) / plan.blocks().max(1)).max(1);
        if splits.as_int() == Some(1) {
            let launch = plan.kernel(self, None)?;
            self.steps.push(launch);
            return Ok(());
        }
        let splits = self.remember("splits", splits);
        let is_split = Expr::from(1).binary(Binary::Less, &splits);
        let length = is_split.clone().select(splits.clone() * iterations(&plan.kept), 0);
        let partials = self.scratch("partials", contraction.dtype, vec![length]);
        let first = plan.kernel(self, Some((&splits, &partials)))?;

        // The second launch takes the outputs in the first one's order, which is how the partial sums lie.
        let shape: Vec<Expr> = plan.kept.iter().map(|axis| axis.extent.clone()).collect();
        let mut sums = Tensor::row_major(partials.place, partials.dtype, shape.clone());
        sums.strides.push(iterations(&plan.kept));
        sums.shape.push(splits);
        let mut epilogue = contraction.epilogue.clone();
        for (index, tensor) in epilogue.tensors_mut().into_iter().enumerate() {
            tensor.strides =
                plan.kept.iter().map(|axis| axis.strides[contraction.factors.len() + index].clone()).collect();
            tensor.shape.clone_from(&shape);
        }
        let last = Contraction { factors: vec![sums], dtype: contraction.dtype, epilogue };
        let mut second = Plan::new(&last).kernel(self, None)?;
        if let Step::Launch(launch) = &mut second {
            launch.grid[0] = is_split.select(&launch.grid[0], 0);
        }
        self.steps.extend([first, second]);
        Ok(())
    }

    /// Has the host compute a long expression once.
    fn remember(&mut self, name: &str, value: Expr) -> Expr {
        if value.constant().is_some() {
            return value;
        }
        let variable = self.program.add_variable(format!("{}_{name}", self.name), DType::I64);
        self.steps.push(Step::Assign(variable, value));
        variable.into()
    }
}

struct Plan<'a> {
    contraction: &'a Contraction,
    /// The factors, and then the epilogue's tensors.
    tensors: Vec<&'a Tensor>,
    /// With strides for all tensors.
    kept: Vec<Axis>,
    /// With strides for the factors.
    reduced: Vec<Axis>,
    /// The threads that share an output.
    groups: Groups,
}

impl<'a> Plan<'a> {
    fn new(contraction: &'a Contraction) -> Self {
        let Contraction { factors, epilogue, .. } = contraction;
        let tensors: Vec<&Tensor> = factors.iter().chain(epilogue.tensors()).collect();
        let kept = loops(&tensors, 0..epilogue.output.rank());
        let reduced = loops(&tensors[..factors.len()], epilogue.output.rank()..factors[0].rank());

        let nearest = |loops: &[Axis]| loops.last().map_or((usize::MAX, u64::MAX), |axis| distance(&axis.strides[0]));
        let threads_for = |count: Expr| count.as_int().map(|n| (n.clamp(1, THREADS.into()) as u32).next_power_of_two());
        let most_outputs = threads_for(iterations(&kept)).unwrap_or(THREADS);
        let most_ranks = threads_for(iterations(&reduced).div_ceil(LEAST_FOR_THREADS)).unwrap_or(THREADS);
        let lanes_reduce = nearest(&reduced) <= nearest(&kept);
        let usual = if lanes_reduce { WARP_SIZE } else { THREADS / WARP_SIZE };
        let size = usual.max(THREADS / most_outputs).min(most_ranks);
        let outputs = (THREADS / size).min(most_outputs).max(WARP_SIZE / size);
        let groups = Groups { block: [size * outputs, 1, 1], size, stride: if lanes_reduce { 1 } else { outputs } };
        Self { contraction, tensors, kept, reduced, groups }
    }

    fn outputs_in_block(&self) -> u32 {
        self.groups.block[0] / self.groups.size
    }

    /// Before any splitting.
    fn blocks(&self) -> Expr {
        iterations(&self.kept).div_ceil(i64::from(self.outputs_in_block()))
    }

    /// `split` has the number of blocks that share an output, and where their sums go if that is more than one.
    fn kernel(&self, library: &mut Library<'_>, split: Option<(&Expr, &Tensor)>) -> Result<Step> {
        let Contraction { factors, dtype, epilogue } = self.contraction;
        let (Groups { block, size, stride }, outputs) = (self.groups, iterations(&self.kept));
        let k = Launcher::new(library.module, library.name, block[0], &self.tensors);
        let bases: Vec<Pointer> = factors.iter().map(|factor| k.base("input", factor, Aliasing::ReadOnly)).collect();
        let splits = split.map_or(1.into(), |(splits, _)| splits.clone());
        let (tile, part) = k.split(k.block_number(), "splits", &splits);
        let (position, inner) = k.index_div_rem(k.thread_index(0), stride);
        let (outer, rank) = k.index_div_rem(position, size);
        let output = k.index_mad(tile, self.outputs_in_block(), k.index_add(outer, inner));
        let exists = k.is_inside(output, "outputs", &outputs, self.outputs_in_block());
        let offsets = k.offsets(&self.kept, self.tensors.len(), k.select(exists, output, 0));
        let (factor_offsets, output_offsets) = offsets.split_at(factors.len());
        let at = |bases: &[Pointer], offsets: &[Scalar]| -> Vec<Pointer> {
            bases.iter().zip(offsets).map(|(&base, &offset)| k.offset(base, offset)).collect()
        };

        let total = iterations(&self.reduced);
        let (begin, end) = match split {
            None => (k.zero(k.index_type), k.size("length", &total)),
            Some(_) => {
                let chunk =
                    k.size("chunk", &(total.clone().div_ceil(splits.clone() * i64::from(size)) * i64::from(size)));
                let begin = k.index_mul(part, chunk);
                (begin, k.min(k.index_add(begin, chunk), k.size("length", &total)))
            }
        };
        let (rows, sum) = (at(&bases, factor_offsets), k.variable(k.identity(epilogue.op, *dtype)));
        k.named_variable("sum", sum);
        k.for_range_unrolled(
            k.index_add(begin, rank),
            k.select(exists, end, 0),
            size,
            Unroll::Count(UNROLL),
            |index| {
                let elements = at(&rows, &k.offsets(&self.reduced, rows.len(), index));
                let term =
                    elements.into_iter().map(|element| k.convert(k.load(element), *dtype)).reduce(|a, b| k.mul(a, b));
                k.set(sum, k.binary(epilogue.op, k.get(sum), term.expect("there is a factor")));
            },
        );
        let sum = k.block_reduce(Combiner::Each(epilogue.op), &[k.get(sum)], self.groups);

        let finish = || {
            let finisher = epilogue.bind(&k, *dtype);
            finisher.store(&k, &at(&finisher.bases, output_offsets), &sum);
        };
        k.if_then(k.and(exists, k.eq(rank, 0)), || {
            let Some((_, partials)) = split else { return finish() };
            let slot = k.index_mad(part, k.size("outputs", &outputs), output);
            let keep = || k.store_at(k.base("partials", partials, Aliasing::Exclusive), slot, sum[0]);
            k.if_else(k.eq(k.size("splits", &splits), 1), finish, keep);
        });
        k.finish(self.blocks() * splits)
    }
}
