//! `bar` and `barrier`, for a warp, a block and a cluster.

use warpsmith_ptx::syntax::Keyword;
use warpsmith_ptx::syntax::Type::{Pred, U32};

use crate::FaultKind;
use crate::decode::{Decoded, Decoder, require};
use crate::machine::{
    ALL_LANES, Arrival, Event, LANES, Purpose, Votes, any_bits, each_lane, has_lane, lane_mask, lanes,
};

pub fn barrier(d: &mut Decoder) -> Decoded {
    d.ignore(&[Keyword::Aligned, Keyword::Cta]);
    match d.one_of(&[Keyword::Warp, Keyword::Cluster]) {
        Some(Keyword::Warp) => warp(d),
        Some(_) => cluster(d),
        None => block(d),
    }
}

fn warp(d: &mut Decoder) -> Decoded {
    d.required(&[Keyword::Sync])?;
    let [members] = d.operands()?;
    let members = d.source(members, U32)?;
    d.emit(move |cx| cx.meet(Purpose::WarpBarrier, &cx.read(members).all(), &mut [0; LANES]));
    Ok(())
}

/// The lanes of a warp first meet, and then arrive as one.
fn block(d: &mut Decoder) -> Decoded {
    let kind = d.required(&[Keyword::Sync, Keyword::Arrive, Keyword::Red])?;
    let mut reduction = None;
    let mut vote = d.constant(0, Pred);
    if kind == Keyword::Red {
        let (operation, ty) = (d.required(&[Keyword::Popc, Keyword::And, Keyword::Or])?, d.type_among(&[U32, Pred])?);
        let [target, operands @ .., predicate] = d.operands else { return require(false) };
        reduction = Some((operation, d.target(target, ty)?));
        vote = d.source(predicate, Pred)?;
        d.operands = operands;
    }
    let threads = d.optional_operand(1).map(|threads| d.source(threads, U32)).transpose()?;
    let [name] = d.operands()?;
    let name = d.source(name, U32)?;
    let votes = reduction.is_some();

    d.emit_vectorized(
        #[inline(always)]
        move |cx| {
            let (names, predicates) = (cx.read::<u32>(name), cx.read::<bool>(vote));
            let mut ballots = lanes(|lane| u64::from(names.at(lane)) << 1 | u64::from(predicates.at(lane)));
            cx.meet(Purpose::BlockBarrier, &[ALL_LANES; LANES], &mut ballots)?;
            let alive = cx.threads.alive;
            let leader = alive.trailing_zeros() as usize % LANES;
            if !has_lane(cx.active, leader) {
                return Err(Event::Pause);
            }
            let (barrier, threads) = (ballots[leader] >> 1, threads.map(|threads| cx.value(threads, leader) as u32));
            if any_bits(|lane| (ballots[lane] >> 1 ^ barrier) as u32 & lane_mask(alive, lane)) != 0 {
                return Err(
                    cx.fault_all(FaultKind::Deadlock, "the lanes of one warp wait at different barriers".to_owned())
                );
            }
            if barrier >= Arrival::NAMED_BARRIERS as u64 || !threads.unwrap_or(0).is_multiple_of(LANES as u32) {
                let detail = "a barrier's number must be below 16, and its count of threads a multiple of 32";
                return Err(cx.fault_all(FaultKind::IllegalInstruction, detail.to_owned()));
            }
            let yes = if votes { each_lane(alive).filter(|&lane| ballots[lane] & 1 != 0).count() as u32 } else { 0 };
            let arrival = Arrival {
                barrier: barrier as usize,
                warps: threads.filter(|&threads| threads != 0).map(|threads| threads / LANES as u32),
                waits: kind != Keyword::Arrive,
                votes: Votes { yes, no: alive.count_ones() - yes },
            };
            cx.note_arrival(arrival);
            cx.cluster.blocks[cx.rank]
                .barriers
                .arrive(cx.threads.warp, arrival)
                .inspect(|&opened| cx.note_opened(opened));
            Err(Event::Pause)
        },
    );
    if let Some((operation, result)) = reduction {
        d.emit(move |cx| {
            let Votes { yes, no } = cx.cluster.blocks[cx.rank].barriers.votes[cx.threads.warp];
            match operation {
                Keyword::Popc => cx.write(result, |_| yes),
                Keyword::And => cx.write(result, |_| no == 0),
                _ => cx.write(result, |_| yes != 0),
            }
            Ok(())
        });
    }
    Ok(())
}

fn cluster(d: &mut Decoder) -> Decoded {
    d.ignore(&[Keyword::Acquire, Keyword::Release, Keyword::Relaxed]);
    let [] = d.operands()?;
    if d.required(&[Keyword::Arrive, Keyword::Wait])? == Keyword::Arrive {
        d.emit(|cx| {
            each_lane(cx.active).for_each(|lane| cx.threads.cluster_arrivals[lane] = cx.cluster.barrier.phase);
            cx.note_cluster_arrival();
            cx.cluster.barrier.arrive(cx.active.count_ones());
            Ok(())
        });
    } else {
        d.emit(|cx| {
            let is_pending = |lane: usize| cx.threads.cluster_arrivals[lane] == cx.cluster.barrier.phase;
            if each_lane(cx.active).any(is_pending) {
                return Err(Event::Wait);
            }
            cx.note_cluster_wait();
            Ok(())
        });
    }
    Ok(())
}
