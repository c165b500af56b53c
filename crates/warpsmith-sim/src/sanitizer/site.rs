//! The accesses that the code can make, and what each means in PTX's memory model.

use warpsmith_ptx::syntax::Keyword;

use super::Plan;
use crate::decode::Decoder;
use crate::memory::Access;

/// The threads that an operation is meant for, from the fewest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Block,
    Cluster,
    Grid,
}

impl Scope {
    pub const ALL: [Self; 3] = [Self::Block, Self::Cluster, Self::Grid];

    pub fn read(d: &mut Decoder) -> Option<Self> {
        use Keyword::{Cluster, Cta, Gl, Gpu, Sys};
        d.choice(&[
            (Cta, Self::Block),
            (Cluster, Self::Cluster),
            (Gpu, Self::Grid),
            (Gl, Self::Grid),
            (Sys, Self::Grid),
        ])
    }

    /// This scope, and those within it.
    pub fn and_narrower(self) -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().take(self as usize + 1)
    }
}

/// What an asynchronous access must be waited for through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    /// The groups of `cp.async`, which an `mbarrier` can track too.
    Copies,
    BulkCopies,
    /// The groups of `wgmma`.
    Products,
    /// The `mbarrier` that the instruction names.
    Barrier,
}

/// The default is a weak access.
#[derive(Clone, Copy, Default)]
pub struct Semantics {
    /// That of a strong access.
    pub scope: Option<Scope>,
    pub acquires: bool,
    pub releases: bool,
    /// Whether the thread gets to see what a strong access found.
    pub observes: bool,
    /// A compare-and-swap in a function, whose callers may well guess with a weak load.
    pub takes_guesses: bool,
    pub queue: Option<Queue>,
}

impl Semantics {
    pub fn relaxed(scope: Scope) -> Self {
        Self { scope: Some(scope), ..Self::default() }
    }

    pub fn queued(queue: Queue) -> Self {
        Self { queue: Some(queue), ..Self::default() }
    }
}

/// What becomes of undefined bits that an instruction reads piece by piece.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Used,
    /// They go to the next piece that it writes.
    Copied,
    /// They go to registers, in a pass of their own.
    Loaded,
}

#[derive(Clone, Copy)]
pub struct Site {
    /// One of the instruction's ops.
    pub op: u32,
    pub access: Access,
    pub semantics: Semantics,
    pub fate: Fate,
}

/// An index into [`Plan::sites`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SiteId(pub u32);

impl SiteId {
    /// The first of the sites that stand for the kernel as a whole.
    pub const NONE: Self = Self(0);

    /// One of those that [`Decoder::piece_sites`] made.
    pub fn piece(self, access: Access, is_shared: bool) -> Self {
        Self(self.0 + access as u32 + 3 * u32::from(is_shared))
    }
}

impl Plan {
    #[inline]
    pub(super) fn site(&self, id: SiteId) -> &Site {
        &self.sites[id.0 as usize]
    }
}

impl Decoder<'_> {
    /// For the op that is emitted next.
    pub(super) fn site(&mut self, access: Access, semantics: Semantics, fate: Fate) -> SiteId {
        let (op, sites) = (self.code.ops.len() as u32, &mut self.code.plan.sites);
        sites.push(Site { op, access, semantics, fate });
        SiteId(sites.len() as u32 - 1)
    }

    /// For an instruction that may make any access. Only those to shared memory count as asynchronous.
    pub(super) fn piece_sites(&mut self, queue: Option<Queue>, fate: Fate) -> SiteId {
        let first = SiteId(self.code.plan.sites.len() as u32);
        for queue in [None, queue] {
            for access in [Access::Load, Access::Store, Access::Atomic] {
                let scope = (access == Access::Atomic).then_some(Scope::Grid);
                self.site(access, Semantics { scope, queue, ..Semantics::default() }, fate);
            }
        }
        first
    }
}
