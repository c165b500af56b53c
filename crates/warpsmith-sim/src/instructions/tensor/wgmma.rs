//! `wgmma`, in which four warps multiply matrices that lie in shared memory.
//!
//! Each warp computes its own 16 rows when it issues the instruction, and then waits for the other three, since one
//! thread may tell others that the whole warpgroup is done with the operands.

use warpsmith_ptx::syntax::{Keyword, Operand, Shape, Space, Type};

use super::fragment::{Fragment, Layout, Matrix, Sparsity};
use super::ignore_synchronization;
use super::product::Product;
use crate::decode::{Decoded, Decoder, require, unknown_form};
use crate::instructions::async_copy;
use crate::machine::{Arrival, Context, Event, Slot, Votes};
use crate::memory::Pointer;
use crate::sanitizer::Queue;

const WARPS: usize = 4;
const ROWS_PER_WARP: usize = 16;
/// Shared memory is laid out and swizzled in units of so many bytes.
const UNIT: u64 = 16;

/// A factor in shared memory.
#[derive(Clone, Copy)]
struct Described {
    descriptor: Slot,
    ty: Type,
    /// Whether adjacent elements run along M or N, rather than along K.
    is_transposed: bool,
}

impl Described {
    /// Reads `rows` rows from `first_row` on, counting along M or N.
    fn read(self, cx: &mut Context, first_row: usize, rows: usize, depth: usize) -> Result<Matrix, Event> {
        let lane = cx.first_lane();
        let descriptor = cx.value(self.descriptor, lane);
        let [start, leading, stride] = [0, 16, 32].map(|shift| (descriptor >> shift & 0x3fff) * UNIT);
        let (phase, width) = (descriptor >> 49 & 7, [UNIT, 128, 64, 32][(descriptor >> 62) as usize]);
        // Eight lines of `width` bytes form a block. Blocks follow one another along the lines and across them.
        let (along, across) = if self.is_transposed && width == UNIT { (stride, leading) } else { (leading, stride) };
        let address = |line: u64, byte: u64| {
            let plain = start + line / 8 * across + line % 8 * width + byte / width * along + byte % width;
            plain ^ ((plain / 128).wrapping_sub(phase) % (width / UNIT) * UNIT)
        };

        let bits = self.ty.bits() as usize;
        let (per_unit, mask) = (8 * UNIT as usize / bits, u64::MAX >> (64 - bits));
        let (row_step, column_step, step) = if self.is_transposed { (per_unit, 1, depth) } else { (1, per_unit, 1) };
        let mut matrix = Matrix::zero(rows, depth);
        for row in (0..rows).step_by(row_step) {
            for column in (0..depth).step_by(column_step) {
                let (line, element) =
                    if self.is_transposed { (column, first_row + row) } else { (first_row + row, column) };
                let pointer =
                    Pointer { space: Space::Shared, address: address(line as u64, (element * bits / 8) as u64) };
                let mut unit = [0; UNIT as usize];
                cx.load_bytes(pointer, &mut unit, UNIT as u32, lane)?;
                let mut unit = u128::from_le_bytes(unit);
                for index in 0..per_unit {
                    matrix.elements[row * depth + column + index * step] = unit as u64 & mask;
                    unit >>= bits;
                }
            }
        }
        Ok(matrix)
    }
}

enum FactorA {
    Registers(Fragment),
    Shared(Described),
}

pub fn wgmma(d: &mut Decoder) -> Decoded {
    ignore_synchronization(d);
    match d.required(&[Keyword::MmaAsync, Keyword::Fence, Keyword::CommitGroup, Keyword::WaitGroup])? {
        Keyword::MmaAsync => multiply(d),
        operation => {
            d.emit(|cx| cx.require_whole_warp());
            async_copy::group(d, Queue::Products, operation)
        }
    }
}

fn multiply(d: &mut Decoder) -> Decoded {
    let Shape { m, n, k } = d.shape()?;
    let (n, k, is_sparse) = (usize::from(n), usize::from(k), d.flag(Keyword::Sp));
    let (d_type, a_type, b_type) = (d.ty()?, d.ty()?, d.ty()?);
    let mut product = Product::read(d, [d_type, a_type, b_type, d_type])?.in_warpgroup();
    let stored = if is_sparse { k / 2 } else { k };
    require(
        usize::from(m) == WARPS * ROWS_PER_WARP
            && n <= 256
            && stored * a_type.bits() as usize == 256
            && a_type != Type::F64,
    )?;

    let (sparsity, [result, a, b], rest) = match d.operands {
        [result, a, b, metadata, selector, rest @ ..] if is_sparse => {
            (Some(Sparsity::read(d, metadata, selector, a_type, stored)?), [result, a, b], rest)
        }
        [result, a, b, rest @ ..] if !is_sparse => (None, [result, a, b], rest),
        _ => return unknown_form(),
    };
    let [accumulates, immediates @ ..] = rest else { return unknown_form() };
    let accumulates = d.source(accumulates, Type::Pred)?;
    let immediates = immediates.iter().map(|operand| d.immediate(operand)).collect::<Decoded<Vec<i64>>>()?;
    let is_in_registers = matches!(a, Operand::Vector(_));
    let (signs, transposes) = match (&immediates[..], a_type.bits(), is_in_registers) {
        (&[], ..) if !a_type.is_float() => ([1, 1], [0, 0]),
        (&[a_sign, b_sign], 8 | 32, _) => ([a_sign, b_sign], [0, 0]),
        (&[a_sign, b_sign, b], 16, true) => ([a_sign, b_sign], [0, b]),
        (&[a_sign, b_sign, a, b], 16, false) => ([a_sign, b_sign], [a, b]),
        _ => return unknown_form(),
    };
    product.negates = signs[0] != signs[1];
    let described = |d: &mut Decoder, operand, ty, transposes: i64| {
        d.source(operand, Type::B64).map(|descriptor| Described { descriptor, ty, is_transposed: transposes != 0 })
    };
    let a = if is_in_registers {
        FactorA::Registers(Layout::factor(a_type, ROWS_PER_WARP, stored).source(d, a)?)
    } else {
        FactorA::Shared(described(d, a, a_type, transposes[0])?)
    };
    let b = described(d, b, b_type, transposes[1])?;
    let accumulator = Layout::accumulator(d_type, ROWS_PER_WARP, n).target(d, result)?;

    d.emit_vectorized(
        #[inline(always)]
        move |cx| {
            cx.require_whole_warp()?;
            let warp = cx.threads.warp;
            let a = match &a {
                FactorA::Registers(fragment) => fragment.read(cx),
                FactorA::Shared(a) => a.read(cx, warp % WARPS * ROWS_PER_WARP, ROWS_PER_WARP, stored)?,
            };
            let b = b.read(cx, 0, n, k)?;
            let c = if cx.read(accumulates).at(cx.first_lane()) {
                accumulator.read(cx)
            } else {
                Matrix::zero(ROWS_PER_WARP, n)
            };
            let columns = sparsity.map(|sparsity| sparsity.columns(cx));
            accumulator.write(cx, &product.compute(&a, columns.as_deref(), &b, &c));

            let barrier = Arrival::NAMED_BARRIERS + warp / WARPS;
            let arrival = Arrival { barrier, warps: Some(WARPS as u32), waits: true, votes: Votes::default() };
            cx.cluster.blocks[cx.rank].barriers.arrive(warp, arrival);
            Err(Event::Pause)
        },
    );
    Ok(())
}
