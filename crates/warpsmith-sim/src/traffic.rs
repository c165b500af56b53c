//! Counts what a launch moves to and from global memory.
//!
//! A request is one instruction of one warp. The memory system serves it in aligned sectors of 32 bytes, so the bytes
//! that it asks for, against those of the sectors that it touches, say how well it coalesces.

use std::fmt;
use std::ops::AddAssign;

use rustc_hash::FxHashMap;
use warpsmith_ptx::syntax::Space;

use crate::decode::Decoder;
use crate::machine::{Context, LANES, each_lane, lanes};
use crate::memory::{Access, Address, GlobalMemory, Pointer, Scatter};
use crate::sanitizer::Pass;

const SECTOR_BYTES: u64 = 32;

/// The loads, the stores or the atomic operations of some launches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Volume {
    /// Counted for each thread, even where several threads name the same bytes.
    pub bytes: u64,
    /// Instructions, counted once for each warp.
    pub requests: u64,
    /// The distinct 32-byte sectors of each request.
    pub sectors: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Volumes {
    pub loads: Volume,
    pub stores: Volume,
    pub atomics: Volume,
}

/// What went to and from each buffer that was touched at all, in the order of their addresses.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub buffers: Vec<BufferTraffic>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BufferTraffic {
    pub name: String,
    pub address: u64,
    pub volumes: Volumes,
}

impl AddAssign for Volume {
    fn add_assign(&mut self, other: Self) {
        self.bytes += other.bytes;
        self.requests += other.requests;
        self.sectors += other.sectors;
    }
}

impl AddAssign for Volumes {
    fn add_assign(&mut self, other: Self) {
        self.loads += other.loads;
        self.stores += other.stores;
        self.atomics += other.atomics;
    }
}

impl AddAssign<&Self> for Traffic {
    fn add_assign(&mut self, other: &Self) {
        for buffer in &other.buffers {
            match self.buffers.binary_search_by_key(&buffer.address, |known| known.address) {
                Ok(index) => self.buffers[index].volumes += buffer.volumes,
                Err(index) => self.buffers.insert(index, buffer.clone()),
            }
        }
    }
}

impl Traffic {
    /// A request that reaches two buffers counts twice.
    pub fn total(&self) -> Volumes {
        let mut total = Volumes::default();
        self.buffers.iter().for_each(|buffer| total += buffer.volumes);
        total
    }
}

impl fmt::Display for Volumes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kinds = [("loaded", self.loads), ("stored", self.stores), ("in atomics", self.atomics)];
        let mut separator = "";
        for (verb, Volume { bytes, requests, sectors }) in kinds.into_iter().filter(|kind| kind.1.requests > 0) {
            write!(f, "{separator}{bytes} bytes {verb} ({requests} requests, {sectors} sectors)")?;
            separator = ", ";
        }
        if separator.is_empty() { f.write_str("no traffic") } else { Ok(()) }
    }
}

/// A line for the total, and one for each buffer.
impl fmt::Display for Traffic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "global memory: {}", self.total())?;
        self.buffers.iter().try_for_each(|buffer| writeln!(f, "  {}: {}", buffer.name, buffer.volumes))
    }
}

/// The counts of the clusters that one host thread has run in one place.
#[derive(Default)]
pub struct Meter {
    /// By the start of the buffer.
    volumes: FxHashMap<u64, Volumes>,
    /// The request in progress: the kind, the address and the size of each piece.
    pieces: Vec<(Access, u64, u64)>,
}

impl Meter {
    fn note(&mut self, pointer: Pointer, size: u64, access: Access) {
        let Pointer { space: Space::Global, address } = pointer.resolved() else { return };
        match self.pieces.last_mut() {
            Some((kind, start, length)) if *kind == access && start.wrapping_add(*length) == address => *length += size,
            _ => self.pieces.push((access, address, size)),
        }
    }

    fn end_request(&mut self, memory: &GlobalMemory) {
        let mut pieces = std::mem::take(&mut self.pieces);
        pieces.sort_unstable();
        let buffer = |address| memory.buffer_at(address).map(|(start, _)| start);
        for run in pieces.chunk_by(|a, b| a.0 == b.0 && buffer(a.1) == buffer(b.1)) {
            // An access outside every buffer is about to fault.
            let Some(start) = buffer(run[0].1) else { continue };
            let mut volume = Volume { requests: 1, ..Volume::default() };
            let mut next_sector = 0;
            for &(_, address, size) in run {
                let end = (address + size).div_ceil(SECTOR_BYTES);
                volume.bytes += size;
                volume.sectors += end.saturating_sub(next_sector.max(address / SECTOR_BYTES));
                next_sector = next_sector.max(end);
            }
            self.add(start, run[0].0, volume);
        }
        pieces.clear();
        self.pieces = pieces;
    }

    #[inline]
    fn add(&mut self, buffer: u64, access: Access, volume: Volume) {
        let Volumes { loads, stores, atomics } = self.volumes.entry(buffer).or_default();
        *[loads, stores, atomics][access as usize] += volume;
    }

    /// Moves the counts into `traffic`.
    pub fn drain_into(&mut self, traffic: &mut Traffic, memory: &GlobalMemory) {
        let describe = |(address, volumes)| {
            let name = memory.buffer_at(address).map_or("", |(_, name)| name).to_owned();
            BufferTraffic { name, address, volumes }
        };
        *traffic += &Traffic { buffers: self.volumes.drain().map(describe).collect() };
    }
}

/// The sectors under aligned accesses of at most a sector each, in a region that starts `skew` bytes into one.
#[inline(always)]
fn sectors(scatter: &Scatter, skew: u32) -> u64 {
    let mut sectors = lanes(|lane| (skew + scatter.offsets[lane]) / SECTOR_BYTES as u32);
    if scatter.is_uniform || scatter.is_dense {
        return (sectors[LANES - 1] - sectors[0] + 1).into();
    }
    if !sectors.is_sorted() {
        sectors.sort_unstable();
    }
    (1..LANES).map(|lane| u64::from(sectors[lane] != sectors[lane - 1])).sum::<u64>() + 1
}

impl Context<'_> {
    #[inline]
    pub fn count_piece(&mut self, pointer: Pointer, size: u64, access: Access) {
        if let Some(meter) = &mut self.cluster.meter
            && self.cluster.monitor.as_ref().is_none_or(|monitor| monitor.pass == Pass::Values)
        {
            meter.note(pointer, size, access);
        }
    }

    fn end_request(&mut self) {
        if let Some(meter) = &mut self.cluster.meter {
            meter.end_request(self.grid.memory);
        }
    }
}

impl Decoder<'_> {
    /// Counts an instruction in which each lane accesses `size` bytes at `address`.
    pub fn count_request(&mut self, address: Address, size: u32, access: Access) {
        if self.watch.traffic && matches!(address.space, Space::Global | Space::Generic) {
            self.emit_vectorized(
                #[inline(always)]
                move |cx| {
                    match (cx.pointer(address, cx.first_lane()).resolved(), cx.locate_warp(address, size, size, access))
                    {
                        (Pointer { space: Space::Global, address }, Some(scatter)) => {
                            let skew =
                                (address as u32).wrapping_sub(scatter.offsets[cx.first_lane()]) % SECTOR_BYTES as u32;
                            let volume = Volume {
                                bytes: (size * cx.active.count_ones()).into(),
                                requests: 1,
                                sectors: sectors(&scatter, skew),
                            };
                            let start = cx.grid.memory.buffer_at(address).map_or(0, |(start, _)| start);
                            cx.cluster.meter.iter_mut().for_each(|meter| meter.add(start, access, volume));
                        }
                        (_, Some(_)) => {}
                        (_, None) => {
                            each_lane(cx.active)
                                .for_each(|lane| cx.count_piece(cx.pointer(address, lane), size.into(), access));
                            cx.end_request();
                        }
                    }
                    Ok(())
                },
            );
        }
    }

    /// Counts, as one request, the pieces that the instruction's ops have accessed one by one.
    pub fn count_pieces(&mut self) {
        if self.watch.traffic {
            self.emit(|cx| {
                cx.end_request();
                Ok(())
            });
        }
    }
}
