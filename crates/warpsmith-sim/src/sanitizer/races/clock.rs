//! Vector clocks over all the threads of a grid.
//!
//! A clock is a tree, with a node for each warp, that shares its nodes with the clocks that it was made from. So a copy is
//! free, and a join costs only where the two differ, even when each of a million blocks learns of all before it.
//! Recursion follows the tree, whose depth is the logarithm of a block's index.

use std::sync::Arc;

use crate::machine::{LANES, Lanes, lanes_where};

const CHILDREN: usize = 8;

#[derive(Clone, Default)]
pub struct Clock(Option<Arc<Node>>);

#[derive(Clone, Default)]
struct Node {
    /// For each lane, the time of its cluster before which its accesses are covered. Most nodes only lead on.
    before: Option<Arc<Lanes<u32>>>,
    children: [Clock; CHILDREN],
}

/// The children that lead from the root to the node that stands for every warp of a block, and on to one of its warps.
/// The last child leads to warps, and the others to more blocks.
fn path(mut block: u64, warp: Option<usize>) -> impl Iterator<Item = usize> {
    const BLOCKS: u64 = CHILDREN as u64 - 1;
    let to_block = std::iter::from_fn(move || {
        let index = block.checked_sub(1)?;
        block = index / BLOCKS;
        Some((index % BLOCKS) as usize)
    });
    to_block.chain(warp.into_iter().flat_map(|warp| [CHILDREN - 1, warp / CHILDREN, warp % CHILDREN]))
}

fn latest(a: &Lanes<u32>, b: &Lanes<u32>) -> Lanes<u32> {
    std::array::from_fn(|lane| a[lane].max(b[lane]))
}

/// The join of two shared values. It is one of them whenever it can be, which lets later joins stop early.
enum Joined<T> {
    Either,
    Ours,
    Theirs,
    New(Arc<T>),
}

impl<T> Joined<T> {
    #[inline(always)]
    fn of(ours: &Option<Arc<T>>, theirs: &Option<Arc<T>>, join: impl FnOnce(&T, &T) -> Self) -> Self {
        match (ours, theirs) {
            (Some(ours), Some(theirs)) if !Arc::ptr_eq(ours, theirs) => join(ours, theirs),
            (Some(_), None) => Self::Ours,
            (None, Some(_)) => Self::Theirs,
            _ => Self::Either,
        }
    }

    fn is_ours(&self) -> bool {
        matches!(self, Self::Either | Self::Ours)
    }

    fn is_theirs(&self) -> bool {
        matches!(self, Self::Either | Self::Theirs)
    }

    fn value(self, ours: &Option<Arc<T>>, theirs: &Option<Arc<T>>) -> Option<Arc<T>> {
        match self {
            Self::Either | Self::Ours => ours.clone(),
            Self::Theirs => theirs.clone(),
            Self::New(value) => Some(value),
        }
    }
}

impl Clock {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    fn times(&self, block: u64, warp: Option<usize>) -> Option<&Lanes<u32>> {
        path(block, warp)
            .try_fold(self, |clock, child| Some(&clock.0.as_ref()?.children[child]))?
            .0
            .as_ref()?
            .before
            .as_deref()
    }

    /// Covers what each lane of a warp, or of every warp of the block, did before its time.
    pub fn raise(&mut self, block: u64, warp: Option<usize>, before: &Lanes<u32>) {
        let known = self.times(block, warp).copied().unwrap_or([0; LANES]);
        let raised = latest(&known, before);
        if raised != known {
            let root = Arc::make_mut(self.0.get_or_insert_default());
            let node = path(block, warp)
                .fold(root, |node, child| Arc::make_mut(node.children[child].0.get_or_insert_default()));
            node.before = Some(Arc::new(raised));
        }
    }

    /// The lanes of a warp whose accesses at `time` it covers.
    pub fn lanes(&self, block: u64, warp: usize, time: u32) -> u32 {
        let times = [None, Some(warp)].into_iter().filter_map(|warp| self.times(block, warp));
        times.fold(0, |lanes, before| lanes | lanes_where(|lane| time < before[lane]))
    }

    pub fn is(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }

    #[inline]
    pub fn join(&mut self, other: &Self) {
        let joined = Joined::of(&self.0, &other.0, Node::joined);
        if !joined.is_ours() {
            self.0 = joined.value(&self.0, &other.0);
        }
    }
}

impl Node {
    fn joined(&self, other: &Self) -> Joined<Self> {
        let before = Joined::of(&self.before, &other.before, |ours, theirs| match latest(ours, theirs) {
            latest if latest == *theirs => Joined::Theirs,
            latest if latest == *ours => Joined::Ours,
            latest => Joined::New(Arc::new(latest)),
        });
        let mut parts = [const { Joined::Either }; CHILDREN];
        for (child, part) in parts.iter_mut().enumerate() {
            *part = Joined::of(&self.children[child].0, &other.children[child].0, Self::joined);
        }
        if before.is_theirs() && parts.iter().all(Joined::is_theirs) {
            return Joined::Theirs;
        }
        if before.is_ours() && parts.iter().all(Joined::is_ours) {
            return Joined::Ours;
        }
        let mut node = Self { before: before.value(&self.before, &other.before), ..Self::default() };
        for (child, part) in parts.into_iter().enumerate() {
            node.children[child].0 = part.value(&self.children[child].0, &other.children[child].0);
        }
        Joined::New(Arc::new(node))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clocks_that_share_nodes_agree_with_plain_tables() {
        const BLOCKS: [u64; 4] = [0, 1, 9, 700];
        let mut state = 1u64;
        let mut below = |limit: usize| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 33) as usize % limit
        };
        let mut clocks = vec![(Clock::default(), [[[0; LANES]; 2]; BLOCKS.len()]); 4];
        for step in 1..200 {
            let (block, warp, (other, theirs)) =
                (below(4), [None, Some(0), Some(1)][below(3)], clocks[below(4)].clone());
            let (clock, table) = &mut clocks[below(4)];
            if below(3) == 0 {
                clock.join(&other);
                table.as_flattened_mut().iter_mut().zip(theirs.as_flattened()).for_each(|(a, b)| *a = latest(a, b));
            } else {
                let before = std::array::from_fn(|_| below(step) as u32);
                clock.raise(BLOCKS[block], warp, &before);
                warp.map_or(0..2, |warp| warp..warp + 1)
                    .for_each(|warp| table[block][warp] = latest(&table[block][warp], &before));
            }
            for (clock, table) in &clocks {
                let (block, warp, time) = (below(4), below(2), below(step) as u32);
                assert_eq!(clock.lanes(BLOCKS[block], warp, time), lanes_where(|lane| time < table[block][warp][lane]));
            }
        }
    }
}
