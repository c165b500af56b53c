//! How the blocks that share a row combine their parts.
//!
//! Each writes its part to global memory and takes a ticket. The one with the last ticket merges all parts, in the
//! order of the blocks, so every run gives the same bits. The others leave, or, if they need the result, wait until it
//! has written that too and taken one more ticket.

use warpsmith_host::DType;
use warpsmith_ir::{Scope, Unroll};
use warpsmith_kernels::{BinaryOp, Scalar, Scalars};

use super::combine::State;
use super::teams::Member;
use crate::schedule::pieces;

impl Member<'_, '_, '_> {
    /// The state of the whole row, given that of this block's part.
    pub fn meet(&self, group: Scalar, state: &State<'_, '_>, own: &[Scalar]) -> Scalars {
        let (kernel, k, teams) = (self.kernel, &self.kernel.k, self.teams);
        // For each value of the state and each group: the part of each block, and then the whole.
        let entries = teams.groups() * (teams.splits + 1) * teams.rows;
        let sizes = own.iter().map(|value| pieces(entries * i64::from(value.dtype.bytes()), 16) * 16);
        let starts: Vec<i64> = [0]
            .into_iter()
            .chain(sizes)
            .scan(0, |end, size| {
                *end += size;
                Some(*end)
            })
            .collect();
        let memory = kernel.scratch("parts", DType::U8, starts[own.len()], false);
        let tickets = k.offset(kernel.scratch("tickets", DType::U32, teams.groups(), true), group);
        let places = |split: Scalar| {
            let entry = k.index_mad(k.index_mad(group, teams.splits + 1, split), teams.rows, self.row_in_block);
            own.iter().zip(&starts).map(move |(value, &start)| {
                k.offset(k.offset(memory.cast(value.dtype), entry).cast(DType::U8), start).cast(value.dtype)
            })
        };
        let read = |split| -> Scalars { places(split).map(|place| k.load_volatile(place)).collect() };
        let is_first = k.eq(k.thread_index(0), 0);
        // The barrier orders the block's writes before its first thread's fence, and the fence before the ticket.
        let hand_in = |split, values: &[Scalar]| {
            k.if_then(k.eq(self.rank, 0), || {
                places(split).zip(values).for_each(|(place, &value)| k.store(place, value))
            });
            k.barrier();
            k.guarded(is_first, k.boolean(false), || {
                k.fence(Scope::Device);
                let ticket = k.atomic(BinaryOp::Add, tickets, 1);
                k.fence(Scope::Device);
                k.eq(ticket, teams.splits - 1)
            })
        };
        let merge_parts = || {
            let running = state.start();
            k.for_range_unrolled(self.rank, teams.splits, teams.members, Unroll::Never, |split| {
                state.add(&running, &read(split));
            });
            state.across(&running.get(k), self.groups())
        };

        let is_last = k.barrier_any(hand_in(self.split, own));
        if !teams.is_cooperative() {
            k.if_then(k.not(is_last), || k.exit());
            return merge_parts();
        }
        let whole = kernel.index(teams.splits);
        k.if_then(is_last, || hand_in(whole, &merge_parts()));
        k.if_then(is_first, || k.do_while(|| k.le(k.load_acquire(tickets), teams.splits)));
        k.barrier();
        read(whole)
    }
}
