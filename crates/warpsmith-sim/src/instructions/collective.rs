//! The instructions through which the lanes of a warp exchange values.

use warpsmith_ptx::syntax::Type::{B32, B64, Pred, S32, U32};
use warpsmith_ptx::syntax::{Keyword, Operand};

use crate::decode::{Decoded, Decoder};
use crate::machine::{Context, Event, LANES, Lanes, Purpose, Slot, each_lane, lanes, lanes_where};

fn members(d: &mut Decoder, operand: &Operand) -> Decoded<Slot> {
    d.required(&[Keyword::Sync])?;
    d.source(operand, B32)
}

/// Meets the members, and returns each lane's living members and everyone's value.
#[inline(always)]
fn exchange(cx: &mut Context, purpose: Purpose, members: Slot, value: Slot) -> Result<(Lanes<u32>, Lanes<u64>), Event> {
    let members = cx.read::<u32>(members).all();
    let mut values = lanes(|lane| cx.value(value, lane));
    cx.meet(purpose, &members, &mut values)?;
    Ok((lanes(|lane| members[lane] & cx.threads.alive), values))
}

/// Computes something of each active lane's members, once for each run of lanes with the same ones.
fn by_group(cx: &Context, members: &Lanes<u32>, compute: impl Fn(u32) -> u32) -> Lanes<u32> {
    let mut results = [0; LANES];
    let mut last = None;
    for lane in each_lane(cx.active) {
        let known = last.filter(|&last: &usize| members[last] == members[lane]);
        results[lane] = known.map_or_else(|| compute(members[lane]), |last| results[last]);
        last = Some(lane);
    }
    results
}

pub fn shuffle(d: &mut Decoder) -> Decoded {
    d.type_among(&[B32])?;
    let mode = d.required(&[Keyword::Up, Keyword::Down, Keyword::Bfly, Keyword::Idx])?;
    let [results, value, distance, bounds, mask] = d.operands()?;
    let (result, predicate) = d.target_and_predicate(results, B32)?;
    let (value, distance, bounds) = (d.source(value, B32)?, d.source(distance, B32)?, d.source(bounds, B32)?);
    let steering = [distance, bounds, members(d, mask)?];
    d.watch_shuffle(result, predicate, value, |d, result, value| emit_shuffle(d, mode, result, None, value, steering));
    emit_shuffle(d, mode, result, predicate, value, steering);
    Ok(())
}

fn emit_shuffle(
    d: &mut Decoder,
    mode: Keyword,
    result: Slot,
    predicate: Option<Slot>,
    value: Slot,
    [distance, bounds, members]: [Slot; 3],
) {
    d.emit_vectorized(
        #[inline(always)]
        move |cx| {
            let (_, values) = exchange(cx, Purpose::Shuffle, members, value)?;
            let (distances, bounds) = (cx.read::<i32>(distance), cx.read::<i32>(bounds));
            // A source out of range is -1.
            let sources = lanes(
                #[inline(always)]
                |lane| {
                    let (own, distance, segment) = (lane as i32, distances.at(lane) & 31, bounds.at(lane) >> 8 & 31);
                    let limit = own & segment | bounds.at(lane) & 31 & !segment;
                    let source = match mode {
                        Keyword::Up => own - distance,
                        Keyword::Down => own + distance,
                        Keyword::Bfly => own ^ distance,
                        _ => own & segment | distance & !segment,
                    };
                    let is_in_range = if mode == Keyword::Up { source >= limit } else { source <= limit };
                    if is_in_range { source } else { -1 }
                },
            );
            cx.write(result, |lane| {
                values[if sources[lane] < 0 { lane } else { sources[lane] as usize % LANES }] as u32
            });
            predicate.inspect(|&predicate| cx.write(predicate, |lane| sources[lane] >= 0));
            Ok(())
        },
    );
}

pub fn vote(d: &mut Decoder) -> Decoded {
    let mode = d.required(&[Keyword::All, Keyword::Any, Keyword::Uni, Keyword::Ballot])?;
    let ty = d.type_among(if mode == Keyword::Ballot { &[B32] } else { &[Pred] })?;
    let [result, predicate, mask] = d.operands()?;
    let (result, predicate, members) = (d.target(result, ty)?, d.source(predicate, Pred)?, members(d, mask)?);
    d.emit(move |cx| {
        let (members, votes) = exchange(cx, Purpose::Vote, members, predicate)?;
        let ballot = lanes_where(|lane| (votes[lane] as i32) < 0);
        let (all, any) = (|lane: usize| members[lane] & !ballot == 0, |lane: usize| members[lane] & ballot != 0);
        match mode {
            Keyword::All => cx.write(result, all),
            Keyword::Any => cx.write(result, any),
            Keyword::Uni => cx.write(result, |lane| all(lane) || !any(lane)),
            _ => cx.write(result, |lane| members[lane] & ballot),
        }
        Ok(())
    });
    Ok(())
}

pub fn matching(d: &mut Decoder) -> Decoded {
    let (needs_all, ty) = (d.required(&[Keyword::All, Keyword::Any])? == Keyword::All, d.type_among(&[B32, B64])?);
    let [results, value, mask] = d.operands()?;
    let ((result, predicate), value, members) =
        (d.target_and_predicate(results, B32)?, d.source(value, ty)?, members(d, mask)?);
    d.emit(move |cx| {
        let (members, values) = exchange(cx, Purpose::Match, members, value)?;
        let equals = lanes(|lane| members[lane] & lanes_where(|other| values[other] == values[lane]));
        cx.write(result, |lane| if needs_all && equals[lane] != members[lane] { 0 } else { equals[lane] });
        predicate.inspect(|&predicate| cx.write(predicate, |lane| equals[lane] == members[lane]));
        Ok(())
    });
    Ok(())
}

pub fn reduce(d: &mut Decoder) -> Decoded {
    use Keyword::{Add, And, Max, Min, Or, Xor};
    let (operation, ty) = (d.required(&[Add, Min, Max, And, Or, Xor])?, d.type_among(&[U32, S32, B32])?);
    let combine: fn(u32, u32) -> u32 = match (operation, ty) {
        (Min, S32) => |a, b| (a as i32).min(b as i32) as u32,
        (Max, S32) => |a, b| (a as i32).max(b as i32) as u32,
        (Min, _) => u32::min,
        (Max, _) => u32::max,
        (And, _) => |a, b| a & b,
        (Or, _) => |a, b| a | b,
        (Xor, _) => |a, b| a ^ b,
        _ => u32::wrapping_add,
    };
    let [result, value, mask] = d.operands()?;
    let (result, value, members) = (d.target(result, ty)?, d.source(value, ty)?, members(d, mask)?);
    d.emit(move |cx| {
        let (members, values) = exchange(cx, Purpose::Reduce, members, value)?;
        let total = |group| each_lane(group).map(|lane| values[lane] as u32).reduce(combine).unwrap_or(0);
        cx.write_row(result, by_group(cx, &members, total));
        Ok(())
    });
    Ok(())
}

/// The lowest member wins.
pub fn elect(d: &mut Decoder) -> Decoded {
    let [results, mask] = d.operands()?;
    let ((result, predicate), members) = (d.target_and_predicate(results, B32)?, members(d, mask)?);
    d.emit(move |cx| {
        let (members, _) = exchange(cx, Purpose::Elect, members, members)?;
        cx.write(result, |lane| members[lane].trailing_zeros());
        predicate.inspect(|&predicate| cx.write(predicate, |lane| members[lane].trailing_zeros() as usize == lane));
        Ok(())
    });
    Ok(())
}

pub fn active_mask(d: &mut Decoder) -> Decoded {
    let ty = d.type_among(&[B32])?;
    let (result, []) = d.uniform(ty)?;
    d.emit(move |cx| {
        cx.write(result, |_| cx.active);
        Ok(())
    });
    Ok(())
}
