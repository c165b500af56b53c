//! Vector clocks over all the threads of a grid.
//!
//! A clock is a tree by block that shares its nodes with the clocks that it was made from. So a copy is free, and a join
//! costs only where the two differ, even when each of a million blocks learns of all before it. Recursion follows the
//! tree, whose depth is the logarithm of a block's index.

use std::cmp::Reverse;
use std::sync::Arc;

use crate::machine::ALL_LANES;

const CHILDREN: u64 = 8;

/// The accesses that some lanes made before a time of their cluster.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Fact {
    /// `None` for every warp of the block.
    pub warp: Option<u8>,
    pub lanes: u32,
    pub before: u32,
}

#[derive(Clone, Default)]
pub struct Clock(Option<Arc<Node>>);

/// Node `n` has the facts of block `n`, by warp and from the latest. The last digit of `n - 1` picks its way from the root.
#[derive(Default)]
struct Node {
    facts: Vec<Fact>,
    children: [Clock; CHILDREN as usize],
}

fn descend(block: u64) -> Option<(usize, u64)> {
    block.checked_sub(1).map(|rest| ((rest % CHILDREN) as usize, rest / CHILDREN))
}

/// Sorts the facts, and takes out what others imply.
fn normalized(mut facts: Vec<Fact>) -> Vec<Fact> {
    facts.sort_unstable_by_key(|fact| (fact.warp, Reverse(fact.before)));
    facts.dedup_by(|next, kept| {
        let is_same_time = (next.warp, next.before) == (kept.warp, kept.before);
        kept.lanes |= if is_same_time { next.lanes } else { 0 };
        is_same_time
    });
    let floor = facts.first().filter(|fact| fact.warp.is_none()).map_or(0, |fact| fact.before);
    let (mut warp, mut covered) = (None, 0);
    facts.retain_mut(|fact| {
        covered = if std::mem::replace(&mut warp, fact.warp) == fact.warp { covered } else { 0 };
        fact.lanes &= !covered;
        covered |= fact.lanes;
        fact.lanes != 0 && (fact.before > floor || fact.warp.is_none())
    });
    facts
}

impl Clock {
    pub fn new(block: u64, facts: Vec<Fact>) -> Self {
        let mut node = Node::default();
        match descend(block) {
            Some((child, rest)) => node.children[child] = Self::new(rest, facts),
            None => node.facts = normalized(facts),
        }
        Self(Some(Arc::new(node)))
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    fn is(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }

    /// The lanes of a warp whose accesses at `time` it covers.
    pub fn lanes(&self, mut block: u64, warp: usize, time: u32) -> u32 {
        let mut clock = self;
        while let Some(node) = &clock.0 {
            let Some((child, rest)) = descend(block) else {
                let covers =
                    |fact: &&Fact| time < fact.before && fact.warp.is_none_or(|known| usize::from(known) == warp);
                return node.facts.iter().filter(covers).fold(0, |lanes, fact| lanes | fact.lanes);
            };
            (clock, block) = (&node.children[child], rest);
        }
        0
    }

    #[inline]
    pub fn join(&mut self, other: &Self) {
        if !other.is_empty() && !self.is(other) {
            *self = self.joined(other);
        }
    }

    fn joined(&self, other: &Self) -> Self {
        let (ours, theirs) = match (&self.0, &other.0) {
            (Some(ours), Some(theirs)) if !self.is(other) => (ours, theirs),
            (Some(_), _) => return self.clone(),
            (None, _) => return other.clone(),
        };
        let facts = if theirs.facts.is_empty() {
            ours.facts.clone()
        } else {
            normalized([&ours.facts[..], &theirs.facts].concat())
        };
        let children = std::array::from_fn(|child| ours.children[child].joined(&theirs.children[child]));
        let node = Node { facts, children };
        // Keeping a node that says it all lets later joins stop there.
        let says_all =
            |old: &&Arc<Node>| old.facts == node.facts && old.children.iter().zip(&node.children).all(|(a, b)| a.is(b));
        Self(Some([theirs, ours].into_iter().find(says_all).cloned().unwrap_or_else(|| Arc::new(node))))
    }
}

impl Fact {
    pub fn of_block(before: u32) -> Self {
        Self { warp: None, lanes: ALL_LANES, before }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_join_covers_exactly_what_its_parts_do() {
        let mut state = 1u64;
        let mut below = |limit: u64| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 33) % limit
        };
        let mut clocks = vec![(Clock::default(), Vec::new()); 4];
        for _ in 0..300 {
            let (block, before) = ([0, 1, 9, 700][below(4) as usize], below(40) as u32);
            let fact = match below(8) {
                0 => Fact::of_block(before / 2),
                _ => Fact { warp: Some(below(2) as u8), lanes: (below(1 << 8) & below(1 << 8)) as u32, before },
            };
            let (other, facts) = if below(3) == 0 {
                clocks[below(4) as usize].clone()
            } else {
                (Clock::new(block, vec![fact]), vec![(block, fact)])
            };
            let (clock, known) = &mut clocks[below(4) as usize];
            clock.join(&other);
            known.extend(facts.into_iter().filter(|fact| !known.contains(fact)).collect::<Vec<_>>());
            for (warp, time) in (0..2).flat_map(|warp| (0..40).map(move |time| (warp, time))) {
                let covers =
                    |(at, fact): &&(u64, Fact)| *at == block && time < fact.before && fact.warp.unwrap_or(warp) == warp;
                let expected = known.iter().filter(covers).fold(0, |lanes, (_, fact)| lanes | fact.lanes);
                assert_eq!(clock.lanes(block, warp.into(), time), expected);
            }
        }
    }
}
