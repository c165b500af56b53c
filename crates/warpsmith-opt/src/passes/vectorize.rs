//! Merges neighbouring loads, or neighbouring stores, of one block into aligned vector accesses.
//!
//! Loads move up to the first of them and stores down to the last, never past an access that they may overlap.
//! Fields of different sizes, as those of a struct, travel as 32-bit words.

use std::cell::LazyCell;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_ir::{
    Access, Align, Builder, Flags, Function, Initializer, Inst, Linkage, Op, Space, Spaces, Symbols, Type, Value,
    Values,
};

use crate::analysis::alias::{Aliases, Location};
use crate::analysis::cost::may_not_return;
use crate::context::{Context, Flow};
use crate::edit::words;

const WIDEST: Align = Align::of(16);
/// How many accesses ahead a neighbour is looked for.
const WINDOW: usize = 96;
/// How many writes a load may be moved past.
const MOST_PASSED: usize = 16;
const STATIC_SHARED_BYTES: u64 = 48 << 10;

/// Aligns the variables that no other module sees. Slots are left to `ptxas`, since padding would grow the stack.
pub fn align_variables(symbols: &mut Symbols) {
    let shared = symbols.globals.values().filter(|global| global.space == Space::Shared);
    let has_room =
        shared.map(|global| WIDEST.round_up(global.shape.size.min(1 << 32))).sum::<u64>() <= STATIC_SHARED_BYTES;
    for global in symbols.globals.values_mut() {
        let is_ours = global.linkage == Linkage::Internal && global.initializer != Initializer::External;
        if is_ours
            && global.handle.is_none()
            && (global.space == Space::Global || global.space == Space::Shared && has_room)
        {
            global.shape.align = global.shape.align.max(WIDEST.at_offset(global.shape.size));
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Load {
        invariant: bool,
    },
    Store,
    /// It touches memory, but stays as it is.
    Other,
    /// It has become part of another access.
    Merged,
}

#[derive(Clone, Copy)]
struct Entry {
    inst: Inst,
    kind: Kind,
    location: Location,
    lane_bytes: u32,
    align: Align,
    writes: Spaces,
}

/// Accesses to be merged, as indices of entries in program order, and the bytes that they cover.
struct Group {
    members: SmallVec<[usize; 8]>,
    location: Location,
}

pub fn run(func: &mut Function, cx: &mut Context) -> bool {
    let flow = cx.flow(func);
    let groups = find_groups(func, cx, &flow);
    for (insts, location) in &groups {
        merge(func, insts, *location);
    }
    !groups.is_empty()
}

fn find_groups(func: &Function, cx: &Context, flow: &Flow) -> Vec<(SmallVec<[Inst; 8]>, Location)> {
    let aliases = LazyCell::new(|| Aliases::new(func, cx, flow));
    let (mut entries, mut anchors, mut groups) = (Vec::new(), Anchors::default(), Vec::new());
    for inst in flow.cfg.order().iter().flat_map(|&block| func.insts(block)).filter(|&inst| !func.op(inst).is_pure()) {
        if !func.op(inst).is_terminator() && !may_not_return(func, cx.symbols, inst) {
            entries.extend(entry_for(func, cx.symbols, inst));
            continue;
        }
        find_anchors(&entries, &mut anchors);
        for first in (0..entries.len()).take_while(|_| !anchors.is_empty()) {
            let Some(group) =
                (Search { func, aliases: &|| &*aliases, entries: &entries }).widest_group(&anchors, first)
            else {
                continue;
            };
            groups.push((group.members.iter().map(|&member| entries[member].inst).collect(), group.location));
            // From now on the whole vector counts as accessed where it will stand.
            let home = if entries[first].kind == Kind::Store { group.members[group.members.len() - 1] } else { first };
            group.members.iter().for_each(|&member| entries[member].kind = Kind::Merged);
            entries[home] = Entry { kind: Kind::Other, location: group.location, ..entries[home] };
        }
        entries.clear();
    }
    groups
}

fn entry_for(func: &Function, symbols: &Symbols, inst: Inst) -> Option<Entry> {
    let effects = symbols.effects(func, inst);
    let (kind, access, lane) = match func.op(inst) {
        Op::Load(access) if access.is_plain() => {
            (Kind::Load { invariant: access.invariant }, access, func.result(inst))
        }
        Op::Store(access) if access.is_plain() => (Kind::Store, access, func.args(inst)[1]),
        _ if effects.reads.union(effects.writes).is_empty() => return None,
        _ => {
            let location = Location { base: Value::from_u32(0), offset: 0, size: None };
            return Some(Entry {
                inst,
                kind: Kind::Other,
                location,
                lane_bytes: 0,
                align: Align::ONE,
                writes: effects.writes,
            });
        }
    };
    let kind = if matches!(func.bits(lane), 8 | 16 | 32 | 64) { kind } else { Kind::Other };
    let location = Location::of_access(func, inst);
    Some(Entry { inst, kind, location, lane_bytes: func.bits(lane) / 8, align: access.align, writes: effects.writes })
}

/// For each base, the offset from it that is known to be best aligned, if that is more than an access there needs.
type Anchors = FxHashMap<Value, (i64, Align)>;

fn find_anchors(entries: &[Entry], anchors: &mut Anchors) {
    if !anchors.is_empty() {
        *anchors = Anchors::default();
    }
    for entry in entries.iter().filter(|entry| entries.len() > 1 && entry.kind != Kind::Other) {
        if entry.align.min(WIDEST).bytes() > entry.location.size.unwrap_or(0).into() {
            let anchor = anchors.entry(entry.location.base).or_default();
            if entry.align > anchor.1 {
                *anchor = (entry.location.offset, entry.align);
            }
        }
    }
}

struct Search<'a> {
    func: &'a Function,
    /// Made only if a question needs them.
    aliases: &'a dyn Fn() -> &'a Aliases<'a>,
    entries: &'a [Entry],
}

impl Search<'_> {
    fn widest_group(&self, anchors: &Anchors, first: usize) -> Option<Group> {
        let entry = self.entries[first];
        let size = entry.location.size.filter(|_| matches!(entry.kind, Kind::Load { .. } | Kind::Store))?;
        let &(anchor, align) = anchors.get(&entry.location.base)?;
        let chunk = |bytes: u32| {
            let into = entry.location.offset.wrapping_sub(anchor) & i64::from(bytes - 1);
            Location { offset: entry.location.offset.wrapping_sub(into), size: Some(bytes), ..entry.location }
        };
        let widest = align.min(WIDEST).bytes() as u32;
        if widest <= size {
            return None;
        }
        let candidates = self.neighbours(first, chunk(widest));
        let widths = std::iter::successors(Some(widest), |bytes| Some(bytes / 2)).take_while(|&bytes| bytes > size);
        widths.map(chunk).find_map(|location| {
            let is_inside = |&member: &usize| location.covers(self.entries[member].location);
            let members: SmallVec<[usize; 8]> = candidates.iter().copied().filter(is_inside).collect();
            let covered: Option<u32> = members.iter().map(|&member| self.entries[member].location.size).sum();
            (covered == location.size && members[0] == first).then_some(Group { members, location })
        })
    }

    /// `first` and the later accesses like it that fall inside `chunk`, overlap none of the others, and can join it.
    fn neighbours(&self, first: usize, chunk: Location) -> SmallVec<[usize; 8]> {
        let Entry { kind, lane_bytes, .. } = self.entries[first];
        let bytes_of =
            |location: Location| ((1u32 << location.size.unwrap_or(0)) - 1) << (location.offset - chunk.offset);
        let (mut found, mut passed) = (SmallVec::<[usize; 8]>::new(), SmallVec::<[&Entry; 8]>::new());
        let (space, spaces) = (self.func.space(chunk.base), Spaces::reached_from(self.func.space(chunk.base)));
        // A parameter is an operand and no load to `ptxas`, so its fields are better left apart.
        let suits = |entry: &Entry| {
            (entry.lane_bytes == lane_bytes || space != Space::Param)
                && chunk.covers(entry.location)
                && (entry.location.offset - chunk.offset) % i64::from(entry.lane_bytes) == 0
        };
        if !suits(&self.entries[first]) {
            return found;
        }
        let mut missing = bytes_of(chunk);
        for (index, entry) in self.entries.iter().enumerate().skip(first).take(WINDOW) {
            if entry.kind == kind
                && suits(entry)
                && bytes_of(entry.location) & !missing == 0
                && !passed.iter().any(|write| self.conflicts(write, entry))
            {
                missing &= !bytes_of(entry.location);
                found.push(index);
                if missing == 0 {
                    break;
                }
                // A smaller group leaves this store where it is, but it overlaps none of that group's members.
                continue;
            }
            let is_blocked = match kind {
                _ if entry.kind == Kind::Merged => false,
                Kind::Store => found.iter().any(|&member| self.conflicts(entry, &self.entries[member])),
                Kind::Load { invariant: false } if entry.writes.overlaps(spaces) => {
                    passed.push(entry);
                    passed.len() > MOST_PASSED
                }
                _ => false,
            };
            if is_blocked {
                break;
            }
        }
        found
    }

    /// Whether `moved` must keep its order with `other`.
    fn conflicts(&self, other: &Entry, moved: &Entry) -> bool {
        let (func, location) = (self.func, moved.location);
        match other.location.size {
            _ if other.kind == (Kind::Load { invariant: true }) => false,
            Some(_) => Location::overlap(func, other.location, location)
                .unwrap_or_else(|| (self.aliases)().may_overlap(func, other.location, location)),
            None => {
                (self.aliases)().may_write(func, other.inst, location)
                    || moved.kind == Kind::Store && (self.aliases)().may_read(func, other.inst, location)
            }
        }
    }
}

/// Whether one access can hold these values as they are.
fn is_vector(func: &Function, lanes: &[Value]) -> bool {
    let bits = func.bits(lanes[0]);
    lanes.iter().all(|&lane| func.bits(lane) == bits) && (bits > 8 || lanes.len() <= 4)
}

/// `members` are in program order.
fn merge(func: &mut Function, members: &[Inst], location: Location) {
    let mut by_offset = SmallVec::<[Inst; 8]>::from_slice(members);
    by_offset.sort_unstable_by_key(|&member| Location::of_access(func, member).offset);
    let access = func.op(members[0]).access().expect("a member is an access");
    let access = Access { align: Align::of(location.size.unwrap_or(1).into()), ..access };
    let is_load = matches!(func.op(members[0]), Op::Load(_));

    let mut builder = Builder::before(func, if is_load { members[0] } else { members[members.len() - 1] });
    let offset = builder.constant(Type::I64, location.offset as u64);
    let address = builder.ptr_add(Flags::NONE, location.base, offset);
    if is_load {
        let lanes: Values = by_offset.iter().flat_map(|&member| builder.func.results(member)).collect();
        let types: SmallVec<[Type; 8]> = lanes.iter().map(|&lane| builder.ty(lane)).collect();
        let loaded: Values = if is_vector(builder.func, &lanes) {
            builder.load_vector(access, address, &types).collect()
        } else {
            let words = builder.load_vector(access, address, &[Type::I32; 4][..access.align.bytes() as usize / 4]);
            words::split(&mut builder, &Values::from_iter(words), &types)
        };
        lanes.into_iter().zip(loaded).for_each(|(old, new)| func.replace(old, new));
    } else {
        let lanes: Values = by_offset.iter().flat_map(|&member| &builder.func.args(member)[1..]).copied().collect();
        let lanes = if is_vector(builder.func, &lanes) { lanes } else { words::join(&mut builder, &lanes) };
        builder.store_vector(access, address, &lanes);
    }
    members.iter().for_each(|&member| func.remove(member));
}
