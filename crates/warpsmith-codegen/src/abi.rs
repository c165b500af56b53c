//! Where a signature's values lie in parameter memory, as llc and nvcc have them.
//!
//! [`Layout::new`] is the only place that decides. Declarations, definitions, calls, prototypes and returns all
//! print what it gives, so they cannot disagree.

use smallvec::SmallVec;
use warpsmith_ir::{Align, FuncId, Passing, PointerWidths, Shape, Signature, Symbols, Type};

/// `ptxas` allows no more on a parameter of a device function.
const MAX_DEVICE_ALIGN: Align = Align::of(128);
/// The size of a dynamic allocation is a multiple of this, which keeps the stack aligned for later calls.
pub const ALLOCA_UNIT: i64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Convention {
    /// Called by the host, which packs the parameters like the fields of a struct.
    Kernel,
    Device,
}

pub struct Layout<'a> {
    /// Those of no bytes are included, though PTX never sees them.
    pub params: SmallVec<[Parameter<'a>; 8]>,
    pub result: Option<Parameter<'a>>,
}

/// A parameter, or the result.
#[derive(Clone, Copy, Debug)]
pub struct Parameter<'a> {
    pub passing: &'a Passing,
    /// The position of its first value among all the parameters' values.
    pub first_value: usize,
    pub shape: Shape,
    /// The type that it is declared with, to which a narrower integer is extended. `None` for an array of bytes.
    pub scalar: Option<Type>,
}

impl<'a> Layout<'a> {
    pub fn new(signature: &'a Signature, convention: Convention, widths: PointerWidths) -> Self {
        let place = |(first_value, passing): (usize, &'a Passing)| {
            let (mut shape, scalar) = match *passing {
                Passing::Parts(shape, _) | Passing::Memory(shape) => (shape, None),
                Passing::Scalar(ty, _) => {
                    let scalar = declared_type(ty, convention);
                    (scalar_shape(scalar.unwrap_or(ty), widths), scalar)
                }
            };
            if convention == Convention::Device {
                shape.align = shape.align.min(MAX_DEVICE_ALIGN);
            }
            Parameter { passing, first_value, shape, scalar }
        };
        Self {
            params: signature.positions().map(place).collect(),
            result: signature.result.as_ref().map(|passing| place((0, passing))).filter(|result| !result.is_empty()),
        }
    }

    /// The parameters that take up memory, each with its position in the signature.
    pub fn declared(&self) -> impl Iterator<Item = (usize, &Parameter<'a>)> {
        self.params.iter().enumerate().filter(|(_, param)| !param.is_empty())
    }

    /// How many bytes the parameters take when they are packed, as a kernel's are.
    pub fn size(&self) -> u64 {
        self.declared().fold(0, |end, (_, param)| param.shape.align.round_up(end) + param.shape.size.min(1 << 40))
    }
}

impl Parameter<'_> {
    pub fn is_empty(&self) -> bool {
        self.shape.size == 0
    }

    /// The byte offset of each value that it is made of. One that stays in memory has none.
    pub fn offsets(&self) -> impl Iterator<Item = u32> {
        let parts = if let Passing::Parts(_, parts) = self.passing { &parts[..] } else { &[] };
        matches!(self.passing, Passing::Scalar(..)).then_some(0).into_iter().chain(parts.iter().map(|part| part.0))
    }
}

pub fn layout_of(symbols: &Symbols, id: FuncId) -> Layout<'_> {
    let convention = if symbols.functions[id].kernel.is_some() { Convention::Kernel } else { Convention::Device };
    Layout::new(symbols.signature_of(id), convention, symbols.widths)
}

fn declared_type(ty: Type, convention: Convention) -> Option<Type> {
    let least_bits = if convention == Convention::Kernel { 8 } else { 32 };
    match ty {
        Type::Int(bits @ ..=64) => Some(Type::Int(bits.next_power_of_two().max(least_bits))),
        Type::F32 | Type::F64 | Type::Ptr(_) => Some(ty),
        _ => None,
    }
}

/// The memory of a scalar under NVPTX's data layout, which aligns no integer beyond 256 bits.
pub fn scalar_shape(ty: Type, widths: PointerWidths) -> Shape {
    let bytes = u64::from(ty.bytes(widths));
    let align = Align::of(bytes.next_power_of_two().min(32));
    Shape { size: align.round_up(bytes), align }
}
