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
    /// For each lane, the time of its cluster before which its accesses are covered.
    before: Lanes<u32>,
    children: [Clock; CHILDREN],
}

/// The children that lead from the root to a warp's node, or to the node that stands for every warp of a block.
fn path(block: u64, warp: Option<usize>) -> impl Iterator<Item = usize> {
    let mut rest = block * (LANES as u64 + 1) + warp.map_or(0, |warp| warp as u64 + 1);
    std::iter::from_fn(move || {
        let index = rest.checked_sub(1)?;
        rest = index / CHILDREN as u64;
        Some(index as usize % CHILDREN)
    })
}

fn latest(a: &Lanes<u32>, b: &Lanes<u32>) -> Lanes<u32> {
    std::array::from_fn(|lane| a[lane].max(b[lane]))
}

/// The join of two clocks. It is one of them whenever it can be, which lets later joins stop early.
enum Joined {
    Either,
    Ours,
    Theirs,
    New(Clock),
}

impl Clock {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    fn node(&self, block: u64, warp: Option<usize>) -> Option<&Node> {
        path(block, warp).try_fold(self, |clock, child| Some(&clock.0.as_ref()?.children[child]))?.0.as_deref()
    }

    /// Covers what each lane of a warp, or of every warp of the block, did before its time.
    pub fn raise(&mut self, block: u64, warp: Option<usize>, before: &Lanes<u32>) {
        let known = self.node(block, warp).map_or([0; LANES], |node| node.before);
        let raised = latest(&known, before);
        if raised != known {
            let root = Arc::make_mut(self.0.get_or_insert_default());
            let node = path(block, warp)
                .fold(root, |node, child| Arc::make_mut(node.children[child].0.get_or_insert_default()));
            node.before = raised;
        }
    }

    /// The lanes of a warp whose accesses at `time` it covers.
    pub fn lanes(&self, block: u64, warp: usize, time: u32) -> u32 {
        let nodes = [None, Some(warp)].into_iter().filter_map(|warp| self.node(block, warp));
        nodes.fold(0, |lanes, node| lanes | lanes_where(|lane| time < node.before[lane]))
    }

    #[inline]
    pub fn join(&mut self, other: &Self) {
        match self.joined(other) {
            Joined::Either | Joined::Ours => {}
            Joined::Theirs => self.clone_from(other),
            Joined::New(clock) => *self = clock,
        }
    }

    #[inline]
    fn joined(&self, other: &Self) -> Joined {
        match (&self.0, &other.0) {
            (Some(ours), Some(theirs)) if !Arc::ptr_eq(ours, theirs) => ours.joined(theirs),
            (Some(_), None) => Joined::Ours,
            (None, Some(_)) => Joined::Theirs,
            _ => Joined::Either,
        }
    }
}

impl Node {
    fn joined(&self, other: &Self) -> Joined {
        let before = latest(&self.before, &other.before);
        let parts: [Joined; CHILDREN] =
            std::array::from_fn(|child| self.children[child].joined(&other.children[child]));
        if before == other.before && parts.iter().all(|part| matches!(part, Joined::Either | Joined::Theirs)) {
            return Joined::Theirs;
        }
        if before == self.before && parts.iter().all(|part| matches!(part, Joined::Either | Joined::Ours)) {
            return Joined::Ours;
        }
        let mut sides = self.children.iter().zip(&other.children);
        let children = parts.map(|part| match (part, sides.next().expect("there is one for each part")) {
            (Joined::Either | Joined::Ours, (clock, _)) | (Joined::Theirs, (_, clock)) => clock.clone(),
            (Joined::New(clock), _) => clock,
        });
        Joined::New(Clock(Some(Arc::new(Self { before, children }))))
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
