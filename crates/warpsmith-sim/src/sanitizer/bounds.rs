//! Keeps shared and local variables apart, with gaps in which no access is valid.

use warpsmith_ptx::syntax::{Space, Variable, VariableId};

use crate::decode::Decoder;
use crate::machine::{Context, Lanes, Slot, each_group, each_lane};
use crate::memory::windows::{CONSTANT_START, LOCAL_START, RANK_SHIFT, SHARED_START};
use crate::memory::{Access, Pointer, Region};

/// A descriptor of `wgmma` holds a shared address below this.
const DESCRIPTOR_REACH: u32 = 1 << 18;
/// A block of the most threads, with the widest access each.
const SHARED_GAP: u64 = 1024 * 16;

/// The gap before each shared variable but the first, given their sizes. A dynamic one has none.
pub fn spread_shared(sizes: &[Option<u64>], has_descriptors: bool) -> Vec<u64> {
    let reach = if has_descriptors { DESCRIPTOR_REACH } else { CONSTANT_START / 2 };
    let wanted = |pair: &[Option<u64>]| SHARED_GAP + 2 * pair[0].max(pair[1]).unwrap_or(0).min(reach.into());
    // A gap is a multiple of any alignment in use, so that the variables take no more room than without.
    let room = u64::from(reach - SHARED_START - crate::limits::SHARED_BYTES);
    let total = sizes.windows(2).map(wanted).sum::<u64>().max(room);
    sizes.windows(2).map(|pair| wanted(pair) * room / total / 1024 * 1024).collect()
}

/// The gap after a local variable. That of a function is small, since it may recurse.
pub fn local_gap(size: u64, is_in_kernel: bool) -> u64 {
    if is_in_kernel { size.clamp(1024, 4096) } else { size.clamp(32, 1024) }
}

/// What a range of shared or local memory holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Owner {
    Variable(VariableId),
    /// The parameters of a function and of its calls.
    Parameters,
    Alloca,
    /// The shared memory that belongs to CUDA's libraries.
    Reserved,
    /// The buffer with this address.
    Buffer(u64),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Extent {
    pub start: u32,
    /// `None` for as much as there is.
    pub size: Option<u32>,
    align: u32,
    pub owner: Owner,
}

impl Extent {
    pub fn of(id: VariableId, variable: &Variable, start: u64, is_dynamic: bool) -> Self {
        let size = (!is_dynamic).then(|| variable.size.unwrap_or(0).min(u32::MAX.into()) as u32);
        Self { start: start as u32, size, align: variable.align.min(16), owner: Owner::Variable(id) }
    }

    pub fn reserved(size: u32) -> Self {
        Self { start: SHARED_START, size: Some(size), align: 1, owner: Owner::Reserved }
    }

    #[inline]
    pub fn end(self) -> u32 {
        self.size.map_or(u32::MAX, |size| self.start.saturating_add(size))
    }

    /// Compilers widen a load as far as the variable's alignment makes that safe.
    pub fn holds(self, address: u64, size: u64, access: Access) -> bool {
        let end = u64::from(self.end());
        let reach = if access == Access::Load { end.next_multiple_of(self.align.into()) } else { end };
        address >= self.start.into() && (address < end || size == 0) && address + size <= reach
    }

    /// The one that `address` is in, or else the one that it most likely ran out of.
    #[inline]
    fn nearest(extents: &[Self], address: u32) -> Option<Self> {
        let next = extents.partition_point(|extent| extent.start <= address);
        match (next.checked_sub(1).map(|index| extents[index]), extents.get(next)) {
            // Overruns are far more common than underruns.
            (Some(before), Some(&after)) if address.saturating_sub(before.end()) / 8 > after.start - address => {
                Some(after)
            }
            (before, after) => before.or(after.copied()),
        }
    }
}

/// A part of a thread's stack, by where it starts.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Frame { routine: u32 },
    Alloca { size: u32 },
}

/// For each lane, the parts of its stack from the bottom. Those above the stack pointer are stale.
#[derive(Default)]
pub struct Stacks(Lanes<Vec<(u32, Part)>>);

impl Stacks {
    fn push(&mut self, lane: usize, start: u32, part: Part) {
        let stack = &mut self.0[lane];
        while stack.pop_if(|last| last.0 >= start).is_some() {}
        stack.push((start, part));
    }

    fn depth_of(&self, lane: usize, address: u32) -> usize {
        self.0[lane].partition_point(|part| part.0 <= address).saturating_sub(1)
    }
}

impl Context<'_> {
    /// In a sanitized launch, the variable that a resolved pointer is in or near.
    #[inline(always)]
    pub fn variable_near(&self, Pointer { space, address }: Pointer, lane: usize) -> Option<Extent> {
        let plan = &self.grid.code.plan;
        match space {
            Space::Shared | Space::SharedCluster => {
                let block = (address >> RANK_SHIFT << RANK_SHIFT) as u32;
                let extent = Extent::nearest(&plan.shared, (address as u32) - block)?;
                let size = extent.size.or(Some(self.grid.dynamic_shared_bytes));
                Some(Extent { start: extent.start.wrapping_add(block), size, ..extent })
            }
            Space::Local => {
                let stacks = self.threads.stacks.as_ref()?;
                let &(start, part) = stacks.0[lane].get(stacks.depth_of(lane, address as u32))?;
                let extent = match part {
                    Part::Alloca { size } => Extent { start: 0, size: Some(size), align: 1, owner: Owner::Alloca },
                    Part::Frame { routine } => {
                        Extent::nearest(&plan.locals[routine as usize], (address as u32).saturating_sub(start))?
                    }
                };
                Some(Extent { start: start + extent.start, ..extent })
            }
            _ => None,
        }
    }

    /// Whether the variable at this local address of the first active lane is there for the others too.
    #[inline]
    pub(super) fn stacks_agree(&self, address: u32) -> bool {
        let (Some(stacks), first) = (&self.threads.stacks, self.first_lane()) else { return true };
        let depth = stacks.depth_of(first, address);
        let part = stacks.0[first].get(depth);
        part == Some(&(LOCAL_START, Part::Frame { routine: 0 }))
            || each_lane(self.active).all(|lane| stacks.0[lane].get(depth) == part)
    }

    /// Says where an access lies that `extent` does not hold.
    pub fn describe_overrun(&self, extent: Extent, address: u64) -> String {
        let region =
            Region { start: extent.start.into(), size: extent.size.unwrap_or(0).into(), host: std::ptr::null_mut() };
        region.describe_miss(address, &self.grid.name_of(extent.owner))
    }

    /// Notes new memory of `alloca`, from each active lane's start to its stack pointer.
    pub fn note_alloca(&mut self, starts: &Lanes<u64>) {
        self.monitored(|cx, monitor| {
            for lane in each_lane(cx.active) {
                let (start, end) = (starts[lane] as u32, cx.value(Slot::STACK_POINTER, lane) as u32);
                cx.threads.stacks.get_or_insert_default().push(lane, start, Part::Alloca { size: end - start });
                cx.undefine_local(monitor, 1 << lane, start..end);
            }
        });
    }
}

impl Decoder<'_> {
    /// Notes the variables of the function's frame, which has just been made, and makes them undefined.
    pub(super) fn watch_locals(&mut self) {
        let (body, routine) = (self.function.body.as_ref().expect("only a body has a frame"), self.routine);
        let mut extents = Vec::new();
        let mut parameters = None;
        for id in body.variables.clone().map(VariableId) {
            match (&self.program.module.variables[id.index()], self.frame_offset(id)) {
                (variable, Some(offset)) if variable.space == Space::Local => {
                    extents.push(Extent::of(id, variable, offset, false))
                }
                (_, Some(offset)) => parameters = Some(parameters.unwrap_or(u32::MAX).min(offset as u32)),
                (_, None) => {}
            }
        }
        extents.extend(parameters.map(|start| Extent { start, size: None, align: 1, owner: Owner::Parameters }));
        self.code.plan.locals.resize(self.code.routines.len(), Vec::new());
        self.code.plan.locals[routine as usize].clone_from(&extents);
        if extents.is_empty() {
            return;
        }
        let frame_bytes = self.frame_extent().0 as u32;
        self.emit(move |cx| {
            cx.monitored(|cx, monitor| {
                let starts = cx.read::<u32>(Slot::FRAME_POINTER).all();
                for (lanes, start) in each_group(cx.active, &starts) {
                    let stacks = cx.threads.stacks.get_or_insert_default();
                    each_lane(lanes).for_each(|lane| stacks.push(lane, start, Part::Frame { routine }));
                    for extent in &extents {
                        cx.undefine_local(monitor, lanes, start + extent.start..start + extent.end().min(frame_bytes));
                    }
                }
            });
            Ok(())
        });
    }
}
