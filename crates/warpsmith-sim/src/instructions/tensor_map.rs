//! Tensor maps, and the bulk copies of tiles that they describe.
//!
//! A map's 128 bytes are opaque. Its fields lie where the code that `ptxas` makes for `tensormap.replace` puts them.

use warpsmith_ptx::syntax::Type::{self, *};
use warpsmith_ptx::syntax::{Keyword, Operand, Space};

use super::async_copy::{Delivery, write_or_reduce};
use super::atomic::Reduction;
use super::float::OUT_OF_BOUNDS_NAN;
use super::load_store::SCOPES;
use crate::FaultKind;
use crate::decode::{Decoded, Decoder, require, unknown_form};
use crate::float::{Format, Rounding};
use crate::machine::{Context, Event, Step};
use crate::memory::{Access, Pointer};

const MAP_BYTES: usize = 128;
const MAP_ALIGNMENT: u32 = 64;
const MAX_RANK: usize = 5;
/// The element types by their number in a map, up to those that are `tf32`.
const ELEMENT_TYPES: [Type; 11] = [U8, U16, U32, S32, U64, S64, F16, F32, F32, F64, Bf16];

/// The position and the width of some bits of a map.
#[derive(Clone, Copy)]
struct Field(usize, usize);

impl Field {
    const ADDRESS: Self = Self(0, 64);
    const RANK: Self = Self(68, 3);
    const ELEMENT_TYPE: Self = Self(71, 4);
    const INTERLEAVE: Self = Self(75, 2);
    const SWIZZLE: Self = Self(77, 2);
    const FILLS_WITH_NAN: Self = Self(79, 1);
    const ROUNDS_TO_TF32: Self = Self(80, 1);

    /// The low and the high bits of the stride of `axis + 1`, in units of 16 bytes.
    fn stride(axis: usize) -> [Self; 2] {
        [Self(96 + 32 * axis, 32), Self(224 + 4 * axis, 4)]
    }

    // These three hold their value less 1.

    fn extent(axis: usize) -> Self {
        Self(256 + 32 * axis, 32)
    }

    fn step(axis: usize) -> Self {
        Self(416 + 3 * axis, 3)
    }

    fn tile_extent(axis: usize) -> Self {
        Self(440 + 8 * axis, 8)
    }
}

struct Map([u8; MAP_BYTES]);

impl Map {
    fn load(cx: &mut Context, pointer: Pointer, lane: usize) -> Result<Self, Event> {
        let mut map = Self([0; MAP_BYTES]);
        cx.load_bytes(pointer, &mut map.0, MAP_ALIGNMENT, lane)?;
        Ok(map)
    }

    fn get(&self, Field(first, width): Field) -> u64 {
        (first..first + width).rev().fold(0, |value, bit| value << 1 | u64::from(self.0[bit / 8] >> (bit % 8) & 1))
    }

    fn set(&mut self, Field(first, width): Field, value: u64) {
        for bit in first..first + width {
            self.0[bit / 8] = self.0[bit / 8] & !(1 << (bit % 8)) | ((value >> (bit - first) & 1) as u8) << (bit % 8);
        }
    }

    fn set_stride(&mut self, axis: usize, bytes: u64) {
        Field::stride(axis).into_iter().zip([4, 36]).for_each(|(field, shift)| self.set(field, bytes >> shift));
    }

    fn set_element_type(&mut self, number: u64) {
        // The two kinds of `tf32` are those of `f32`, with a flag.
        let is_tf32 = matches!(number, 11 | 12);
        self.set(Field::ELEMENT_TYPE, if is_tf32 { number - 4 } else { number });
        self.set(Field::ROUNDS_TO_TF32, is_tf32.into());
    }
}

/// What a host tells `cuTensorMapEncodeTiled`, apart from the address. The innermost axis comes first.
pub struct TensorMap<'a> {
    /// As `tensormap.replace` numbers them.
    pub element_type: u8,
    pub extents: &'a [u32],
    /// In bytes, of every axis but the first.
    pub strides: &'a [u64],
    pub tile: &'a [u32],
    pub swizzle: u8,
    pub fills_with_nan: bool,
}

impl TensorMap<'_> {
    /// The map, whose first eight bytes are left for the tensor's address.
    pub fn encode(&self) -> Result<[u8; MAP_BYTES], String> {
        let Self { extents, strides, tile, .. } = *self;
        if !(1..=MAX_RANK).contains(&extents.len())
            || extents.contains(&0)
            || tile.iter().any(|extent| !(1..=256).contains(extent))
            || strides.iter().any(|stride| stride % 16 != 0 || stride >> 40 != 0)
        {
            return Err(format!("no tensor map has extents {extents:?}, strides {strides:?} and tiles of {tile:?}"));
        }
        let mut map = Map([0; MAP_BYTES]);
        map.set(Field::RANK, extents.len() as u64 - 1);
        map.set_element_type(self.element_type.into());
        map.set(Field::SWIZZLE, self.swizzle.into());
        map.set(Field::FILLS_WITH_NAN, self.fills_with_nan.into());
        for (axis, (&extent, &tile_extent)) in extents.iter().zip(tile).enumerate() {
            map.set(Field::extent(axis), u64::from(extent) - 1);
            map.set(Field::tile_extent(axis), u64::from(tile_extent) - 1);
        }
        (0..extents.len() - 1).zip(strides).for_each(|(axis, &stride)| map.set_stride(axis, stride));
        Ok(map.0)
    }
}

pub fn tensormap(d: &mut Decoder) -> Decoded {
    if d.required(&[Keyword::Replace, Keyword::CpFenceproxy])? == Keyword::Replace { replace(d) } else { publish(d) }
}

fn replace(d: &mut Decoder) -> Decoded {
    use Keyword::*;
    d.ignore(&[Tile]);
    d.type_among(&[B1024])?;
    let (space, ty) = (d.space(), d.type_among(&[B32, B64])?);
    let name = d.required(&[
        GlobalAddress,
        Rank,
        BoxDim,
        GlobalDim,
        GlobalStride,
        ElementStride,
        Elemtype,
        InterleaveLayout,
        SwizzleMode,
        FillMode,
    ])?;
    let (map, axis, value) = match d.operands {
        [map, value] => (map, 0, value),
        [map, axis, value] => (map, d.immediate(axis)? as usize, value),
        _ => return unknown_form(),
    };
    require(axis < MAX_RANK - usize::from(name == GlobalStride))?;
    let (address, value) = (d.address(map, space)?, d.source(value, ty)?);
    d.emit_per_lane(move |cx, lane| {
        let (pointer, value) = (cx.pointer(address, lane), cx.value(value, lane));
        let mut map = Map::load(cx, pointer, lane)?;
        match name {
            GlobalAddress => map.set(Field::ADDRESS, value),
            Rank => map.set(Field::RANK, value),
            BoxDim => map.set(Field::tile_extent(axis), value.wrapping_sub(1)),
            GlobalDim => map.set(Field::extent(axis), value.wrapping_sub(1)),
            ElementStride => map.set(Field::step(axis), value.wrapping_sub(1)),
            GlobalStride => map.set_stride(axis, value),
            Elemtype => map.set_element_type(value),
            InterleaveLayout => map.set(Field::INTERLEAVE, value),
            SwizzleMode => map.set(Field::SWIZZLE, value),
            _ => map.set(Field::FILLS_WITH_NAN, value),
        }
        cx.store_bytes(pointer, &map.0, MAP_ALIGNMENT, lane)
    });
    Ok(())
}

/// `tensormap.cp_fenceproxy`, which copies a map from shared to global memory.
fn publish(d: &mut Decoder) -> Decoded {
    d.ignore(&[Keyword::TensormapGeneric, Keyword::Release, Keyword::Sync, Keyword::Aligned]);
    d.ignore(&SCOPES);
    let (to_space, from_space) = (d.space(), d.space());
    let [to, from, _] = d.operands()?;
    let (to, from) = (d.address(to, to_space)?, d.address(from, from_space)?);
    d.emit(move |cx| {
        let lane = cx.first_lane();
        let map = Map::load(cx, cx.pointer(from, lane), lane)?;
        cx.store_bytes(cx.pointer(to, lane), &map.0, MAP_ALIGNMENT, lane)
    });
    Ok(())
}

/// A box of a tensor. In shared memory its elements lie side by side, swizzled in units of 16 bytes.
struct Tile {
    ty: Type,
    /// The global address of each element, or `None` for one beyond the tensor's bounds.
    elements: Vec<Option<u64>>,
    swizzle_mask: u64,
    fill: u64,
    rounds_to_tf32: bool,
}

impl Tile {
    fn new(map: &Map, corner: &[i64]) -> Result<Self, &'static str> {
        let &ty = ELEMENT_TYPES.get(map.get(Field::ELEMENT_TYPE) as usize).ok_or("has an unknown element type")?;
        if map.get(Field::INTERLEAVE) != 0 {
            return Err("is interleaved, which the simulator lacks");
        }
        if map.get(Field::RANK) + 1 != corner.len() as u64 {
            return Err("has another rank than the instruction");
        }
        let mut elements = vec![Some(map.get(Field::ADDRESS))];
        for (axis, &first) in corner.iter().enumerate() {
            let (stride, step) = match axis.checked_sub(1).map(Field::stride) {
                None => (ty.bytes().into(), 1),
                Some([low, high]) => (map.get(low) << 4 | map.get(high) << 36, map.get(Field::step(axis)) + 1),
            };
            let (inside, last) =
                (0..=map.get(Field::extent(axis)) as i64, first + map.get(Field::tile_extent(axis)) as i64);
            let slice = |index: i64| {
                let offset = inside.contains(&index).then(|| (index as u64).wrapping_mul(stride));
                elements.iter().map(move |&element| Some(element?.wrapping_add(offset?)))
            };
            elements = (first..=last).step_by(step as usize).flat_map(slice).collect();
            if elements.len() > crate::limits::SHARED_BYTES as usize {
                return Err("has a box that is larger than shared memory");
            }
        }
        Ok(Self {
            ty,
            elements,
            swizzle_mask: (1 << map.get(Field::SWIZZLE)) - 1,
            fill: map.get(Field::FILLS_WITH_NAN) * OUT_OF_BOUNDS_NAN * 0x1_0001_0001_0001,
            rounds_to_tf32: map.get(Field::ROUNDS_TO_TF32) != 0,
        })
    }

    /// Visits each element with its place in shared memory and in the tensor.
    fn visit(
        &self,
        cx: &mut Context,
        start: Pointer,
        lane: usize,
        mut visit: impl FnMut(&mut Context, Pointer, Option<Pointer>) -> Step,
    ) -> Step {
        cx.locate_range(start, self.bytes(), 128, Access::Load, lane)?;
        self.elements.iter().zip((start.address..).step_by(self.ty.bytes() as usize)).try_for_each(
            |(element, plain)| {
                let shared = Pointer { address: plain ^ (plain >> 7 & self.swizzle_mask) << 4, ..start };
                visit(cx, shared, element.map(|address| Pointer { space: Space::Global, address }))
            },
        )
    }

    fn bytes(&self) -> u64 {
        self.elements.len() as u64 * u64::from(self.ty.bytes())
    }

    fn load(&self, cx: &mut Context, to: Pointer, lane: usize) -> Step {
        self.visit(cx, to, lane, |cx, shared, global| {
            let value = match global {
                None => self.fill,
                Some(global) if self.rounds_to_tf32 => {
                    Format::TF32.round(Format::F32.unpack(cx.load(global, 4, lane)?), Rounding::Nearest) << 13
                }
                Some(global) => cx.load(global, self.ty.bytes(), lane)?,
            };
            cx.store(shared, self.ty.bytes(), value, lane)
        })
    }

    fn store(&self, cx: &mut Context, from: Pointer, operation: Option<Keyword>, lane: usize) -> Step {
        let reduction = operation.map(|operation| Reduction::new(operation, self.ty)).transpose();
        let reduction = reduction.map_err(|_| {
            cx.fault(lane, FaultKind::IllegalInstruction, format!("no such reduction of `.{}`", self.ty))
        })?;
        self.visit(cx, from, lane, |cx, shared, global| {
            let Some(global) = global else { return Ok(()) };
            let value = cx.load(shared, self.ty.bytes(), lane)?;
            write_or_reduce(cx, global, &value.to_le_bytes()[..self.ty.bytes() as usize], reduction, lane)
        })
    }
}

/// `cp.async.bulk.tensor` and `cp.reduce.async.bulk.tensor`, in tile mode.
pub fn copy(d: &mut Decoder) -> Decoded {
    use Keyword::{Add, And, Dec, Dim1, Dim2, Dim3, Dim4, Dim5, Inc, Max, Min, Or, Reduce, Xor};
    d.ignore(&[Keyword::Tile]);
    let Some(rank) = d.choice(&[(Dim1, 1), (Dim2, 2), (Dim3, 3), (Dim4, 4), (Dim5, 5)]) else { return unknown_form() };
    let operation = d.flag(Reduce).then(|| d.required(&[Add, Min, Max, Inc, Dec, And, Or, Xor])).transpose()?;
    let (to_space, from_space) = (d.space(), d.space());
    let delivery = Delivery::read(d, 2, to_space)?;
    let (loads, shared, tensor) = match d.operands()? {
        [shared, Operand::Coordinates(tensor)] if operation.is_none() => (true, d.address(shared, to_space)?, tensor),
        [Operand::Coordinates(tensor), shared] => (false, d.address(shared, from_space)?, tensor),
        _ => return unknown_form(),
    };
    let [map, corner] = &tensor[..] else { return unknown_form() };
    let (map, corner) = (d.address_from(map, 0, Space::Generic)?, d.sources(corner, rank, S32)?);
    d.emit_per_lane(move |cx, lane| {
        let map = Map::load(cx, cx.pointer(map, lane), lane)?;
        let corner: Vec<i64> = corner.iter().map(|&coordinate| cx.read::<i32>(coordinate).at(lane).into()).collect();
        let tile = Tile::new(&map, &corner)
            .map_err(|problem| cx.fault(lane, FaultKind::IllegalInstruction, format!("the tensor map {problem}")))?;
        let shared = cx.pointer(shared, lane);
        if loads {
            delivery.deliver(cx, shared, tile.bytes(), lane, |cx, to| tile.load(cx, to, lane))
        } else {
            tile.store(cx, shared, operation, lane)
        }
    });
    Ok(())
}
