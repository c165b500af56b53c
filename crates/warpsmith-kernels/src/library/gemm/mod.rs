//! Matrix products.
//!
//! A block computes one tile of the output. It walks the inner axis in slabs, which it [stages](stage) in two shared
//! buffers by turns, so that the next slab is on its way while a [`Multiplier`] works on this one.
//!
//! Below [`Library::multiply`], both factors are indexed by a row and a depth: the right one is taken transposed.

mod registers;
mod stage;
mod tensor_cores;

use warpsmith_host::{DType, Expr, Step};
use warpsmith_ir::{Diagnostic, Result, Unroll};

use self::registers::Registers;
use self::stage::{Layout, Stage};
use self::tensor_cores::TensorCores;
use super::epilogue::{Epilogue, Start};
use super::launcher::Launcher;
use super::reduce::Contraction;
use super::tensor::{Tensor, distance, iterations, loops, product};
use super::{Library, MULTIPROCESSORS, accumulator_type};
use crate::{Aliasing, BinaryOp, KernelBuilder, Pointer, Scalar, Scalars, VECTOR_BYTES, Variable};

/// The least depth that is worth blocks of its own, and the most parts that the depth is split into.
const LEAST_SPLIT_DEPTH: i64 = 256;
const MOST_SPLITS: i64 = 64;

/// `output = start + alpha * (left @ right)`, with the shapes of NumPy's `matmul`.
///
/// So either factor may be a vector, and leading axes are batches, which broadcast. The sums are taken in the common
/// type of the factors and the output, and in at least 32 bits.
#[derive(Clone, Debug)]
pub struct Product {
    pub left: Tensor,
    pub right: Tensor,
    pub output: Tensor,
    pub alpha: Expr,
    pub start: Start,
}

/// The shape of a block's work.
#[derive(Clone, Copy)]
struct Tile {
    /// Its rows of the left factor and of the right one, which are the output's rows and columns.
    sides: [u32; 2],
    depth: u32,
    threads: u32,
}

/// The elements of a tile that one thread sums: each of these rows by each of these columns, row by row.
struct Share {
    /// What the offsets count from.
    origin: [Scalar; 2],
    rows: Vec<u32>,
    /// In aligned runs of `run` neighbours.
    columns: Vec<u32>,
    run: u32,
}

/// A way to multiply two slabs that lie in shared memory.
trait Multiplier {
    fn tile(&self) -> Tile;

    /// How it wants the slab of one side, given which way that lies in global memory.
    fn layout(&self, side: usize, depth_is_minor: bool) -> Layout;

    fn share(&self, k: &KernelBuilder<'_>) -> Share;

    /// Adds to the sums of the thread's [`Share`].
    fn multiply(&self, k: &KernelBuilder<'_>, slabs: [(Pointer, Layout); 2], sums: &mut [Scalar]);
}

/// How much output there is to divide among blocks.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Scale {
    /// One warp's tile covers it.
    Tiny,
    /// Or unknown.
    Medium,
    /// The largest tiles still fill the GPU, and fetching them takes few registers.
    Large,
}

impl Scale {
    fn of(factors: &[Tensor; 2], output: &Tensor) -> Self {
        let has_whole_vectors = |factor: &Tensor| {
            let whole = VECTOR_BYTES / factor.dtype.bytes();
            (factor.rank() - 2..factor.rank()).any(|axis| factor.vector_length(axis, whole) == whole)
        };
        let sides = output.shape[output.rank() - 2..].iter().map(Expr::as_int).collect::<Option<Vec<_>>>();
        let fills = || tile_count(output, [128, 128]).as_int().is_some_and(|tiles| tiles >= MULTIPROCESSORS);
        match sides.as_deref() {
            Some([..=32, ..=32]) => Self::Tiny,
            Some([(128..), (128..)]) if fills() && factors.iter().all(has_whole_vectors) => Self::Large,
            _ => Self::Medium,
        }
    }
}

fn tile_count(output: &Tensor, sides: [u32; 2]) -> Expr {
    let (batch, matrix) = output.shape.split_at(output.rank() - 2);
    let along = |side: usize| matrix[side].clone().div_ceil(i64::from(sides[side]));
    product(batch) * along(0) * along(1)
}

impl Library<'_> {
    pub fn multiply(&mut self, Product { left, right, output, alpha, start }: &Product) -> Result<()> {
        let least_rank = usize::from(left.rank() > 1) + usize::from(right.rank() > 1);
        if left.rank() == 0 || right.rank() == 0 || output.rank() < least_rank {
            let (name, left, right, output) = (self.name, left.rank(), right.rank(), output.rank());
            let message = format!("`{name}` cannot multiply factors of {left} and {right} axes into one of {output}");
            return Err(Diagnostic::error(message));
        }
        let mut epilogue = self.epilogue(output, BinaryOp::Add, alpha, start)?;
        let mut factors = [self.apart_from(left, output)?, self.apart_from(right, output)?.transposed()];
        // A vector is a matrix of one row.
        for side in [1, 0].into_iter().filter(|&side| [left, right][side].rank() == 1) {
            factors[side] = factors[side].clone().with_axis(0, 1);
            let axis = epilogue.output.rank() + side - 1;
            epilogue = epilogue.map(|tensor| tensor.with_axis(axis, 1));
        }
        let (batch, matrix) = epilogue.output.shape.split_at(epilogue.output.rank() - 2);
        let depth = factors[0].shape[factors[0].rank() - 1].clone();
        for (side, factor) in factors.iter_mut().enumerate() {
            let own = &factor.shape[factor.rank() - 2..];
            *factor = factor.clone().broadcast_to(&[batch, own].concat());
            let (mut shown, mut expected) = (factor.clone(), [batch, &[matrix[side].clone(), depth.clone()]].concat());
            if side == 1 {
                expected.swap(batch.len(), batch.len() + 1);
                shown = shown.transposed();
            }
            self.require_shape(["the left factor", "the right factor"][side], &shown.shape, &expected)?;
        }
        let dtype = accumulator_type([left.dtype, right.dtype, output.dtype]);
        if matrix.iter().any(|extent| extent.as_int() == Some(1)) {
            return self.multiply_vector(factors, dtype, epilogue);
        }
        // Threads run along the output's columns, so those should be its neighbours.
        let strides = &epilogue.output.strides[batch.len()..];
        if distance(&strides[0]) < distance(&strides[1]) {
            factors.reverse();
            epilogue = epilogue.map(Tensor::transposed);
        }
        self.multiply_matrices(factors, dtype, epilogue)
    }

    /// No element of the matrix is used twice, so tiles would gain nothing.
    fn multiply_vector(&mut self, [left, right]: [Tensor; 2], dtype: DType, epilogue: Epilogue) -> Result<()> {
        let row = left.rank() - 2;
        let (rows, columns) = (left.shape[row].clone(), right.shape[row].clone());
        let left_is_vector = rows.as_int() == Some(1);
        let mut factors = vec![left.with_axis(row + 1, columns), right.with_axis(row, rows)];
        if left_is_vector {
            factors.reverse();
        }
        self.contract(&Contraction { factors, dtype, epilogue })
    }

    fn multiply_matrices(&mut self, mut factors: [Tensor; 2], dtype: DType, epilogue: Epilogue) -> Result<()> {
        let (scale, target) = (Scale::of(&factors, &epilogue.output), self.module.options().target);
        let types = factors.each_ref().map(|factor| factor.dtype);
        let multiplier: Box<dyn Multiplier> = match TensorCores::new(types, dtype, target, scale) {
            Some(tensor_cores) => Box::new(tensor_cores),
            None => Box::new(Registers::new(dtype, scale)),
        };
        let (tile, last) = (multiplier.tile(), factors[0].rank() - 1);
        let sizes = tile_count(&epilogue.output, tile.sides).as_int().zip(factors[0].shape[last].as_int());
        let splits = sizes.map_or(1, |(tiles, depth)| {
            let most = (MULTIPROCESSORS / tiles.max(1)).min(depth / LEAST_SPLIT_DEPTH).min(MOST_SPLITS);
            (2..=most).rev().find(|splits| depth % splits == 0).unwrap_or(1)
        });
        if splits == 1 {
            let launch = self.tiled_kernel(&*multiplier, &factors, dtype, &epilogue)?;
            self.steps.push(launch);
            return Ok(());
        }
        // Too few tiles, and a great depth: its parts become a batch, over which a reduction then sums.
        for factor in &mut factors {
            factor.shape[last] = factor.shape[last].clone() / splits;
            factor.strides.insert(0, factor.strides[last].clone() * &factor.shape[last]);
            factor.shape.insert(0, splits.into());
        }
        let mut partials = self.scratch("partials", dtype, [&[splits.into()], &epilogue.output.shape[..]].concat());
        let launch = self.tiled_kernel(&*multiplier, &factors, dtype, &Epilogue::plain(partials.clone()))?;
        self.steps.push(launch);
        partials.shape.rotate_left(1);
        partials.strides.rotate_left(1);
        self.contract(&Contraction { factors: vec![partials], dtype, epilogue })
    }

    fn tiled_kernel(
        &mut self,
        multiplier: &dyn Multiplier,
        factors: &[Tensor; 2],
        dtype: DType,
        epilogue: &Epilogue,
    ) -> Result<Step> {
        let tensors: Vec<&Tensor> = factors.iter().chain(epilogue.tensors()).collect();
        let (tile, row_axis) = (multiplier.tile(), epilogue.output.rank() - 2);
        let k = Launcher::new(self.module, self.name, tile.threads, &tensors);
        // Left to itself, `ptxas` may spill to fit one more block.
        k.set_launch_bounds(tile.threads, Some(2));
        let bases = [0, 1].map(|side| k.base(["left", "right"][side], &factors[side], Aliasing::ReadOnly));

        let tiles = [0, 1].map(|side| factors[side].shape[row_axis].clone().div_ceil(i64::from(tile.sides[side])));
        let (rest, tile_column) = k.split(k.block_number(), "tile_columns", &tiles[1]);
        let batches = loops(&tensors, 0..row_axis);
        let (batch, tile_row) = if batches.is_empty() { (rest, rest) } else { k.split(rest, "tile_rows", &tiles[0]) };
        let corner = [k.index_mul(tile_row, tile.sides[0]), k.index_mul(tile_column, tile.sides[1])];
        let offsets = k.offsets(&batches, tensors.len(), batch);
        let stages = [0, 1].map(|side| {
            Stage::new(&k, multiplier, side, &factors[side], k.offset(bases[side], offsets[side]), corner[side])
        });

        let share = multiplier.share(&k);
        let new_sum = |_| k.named_variable("sum", k.variable(k.zero(dtype)));
        let variables: Vec<Variable> = (0..share.rows.len() * share.columns.len()).map(new_sum).collect();
        let sums = || -> Scalars { variables.iter().map(|&sum| k.get(sum)).collect() };
        // One turn more than there are slabs: the first only fetches, and the last fetches nothing.
        let depth = &factors[0].shape[row_axis + 1];
        let turns = k.pass("turns", DType::I32, &(depth.clone().div_ceil(i64::from(tile.depth)) + 1));
        k.for_range_unrolled(0, turns, 1, Unroll::Never, |turn| {
            let (fetched, start) =
                (k.and(k.named("turn", turn), 1), k.index_mul(k.convert(turn, k.index_type), tile.depth));
            let remaining = k.convert(k.min(k.sub(k.size("depth", depth), start), tile.depth), DType::I32);
            let pending = stages.each_ref().map(|stage| stage.fetch(&k, start, remaining, fetched));
            k.if_then(k.gt(turn, 0), || {
                let mut sums = sums();
                multiplier.multiply(&k, stages.each_ref().map(|stage| stage.slab(&k, k.xor(fetched, 1))), &mut sums);
                variables.iter().zip(sums).for_each(|(&variable, sum)| k.set(variable, sum));
            });
            stage::complete(&k, pending);
        });
        store_share(&k, epilogue, &offsets[2..], (tile, corner), &share, &sums());
        let [rows, columns] = tiles;
        k.finish(iterations(&batches) * rows * columns)
    }
}

/// Finishes one thread's sums. `offsets` lead to the block's matrix in each of the epilogue's tensors.
fn store_share(
    k: &Launcher<'_>,
    epilogue: &Epilogue,
    offsets: &[Scalar],
    (tile, corner): (Tile, [Scalar; 2]),
    share: &Share,
    sums: &[Scalar],
) {
    let (finisher, tensors) = (epilogue.bind(k, sums[0].dtype), epilogue.tensors());
    let row_axis = epilogue.output.rank() - 2;
    let run = tensors.iter().fold(share.run, |run, tensor| tensor.vector_length(row_axis + 1, run)) as usize;
    let origin = [0, 1].map(|side| k.index_add(corner[side], share.origin[side]));
    let moved = |at: &[Pointer], side: usize, steps: Scalar| -> Vec<Pointer> {
        let stride = |tensor: &Tensor| k.size("output_stride", &tensor.strides[row_axis + side]);
        at.iter().zip(&tensors).map(|(&at, tensor)| k.advance(at, steps, stride(tensor))).collect()
    };
    let is_inside = |side: usize, offset: u32| {
        let extent = &epilogue.output.shape[row_axis + side];
        k.is_inside(k.index_add(origin[side], offset), ["rows", "columns"][side], extent, tile.sides[side])
    };
    let matrices: Vec<Pointer> = finisher.bases.iter().zip(offsets).map(|(&base, &at)| k.offset(base, at)).collect();
    let first = moved(&moved(&matrices, 0, origin[0]), 1, origin[1]);
    let columns: Vec<_> = share.columns.iter().step_by(run).map(|&column| (column, is_inside(1, column))).collect();
    for (&row, sums) in share.rows.iter().zip(sums.chunks(share.columns.len())) {
        k.if_then(is_inside(0, row), || {
            let line = moved(&first, 0, k.value(row));
            for (&(column, exists), sums) in columns.iter().zip(sums.chunks(run)) {
                k.if_then(exists, || finisher.store(k, &moved(&line, 1, k.value(column)), sums));
            }
        });
    }
}
