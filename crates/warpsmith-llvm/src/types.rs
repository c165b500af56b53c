//! LLVM's types: interned by structure, laid out in memory, and flattened into the IR's scalars.
//!
//! A pointer's pointee and a struct's name are dropped on the way in. Types therefore have no cycles, a member is
//! always older than what contains it, and names in different modules cannot clash.

use std::fmt;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use warpsmith_ir::{Align, Diagnostic, PointerWidths, Result, Shape, Space, Type};

/// An aggregate with more scalars than this stays in memory.
const MAX_PARTS: u64 = 256;
const MAX_VECTOR_LENGTH: u64 = 4096;
/// Sizes stop growing here, so that no sum of them overflows.
pub const MAX_BYTES: u64 = 1 << 46;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ty(u32);

impl Ty {
    pub const VOID: Self = Self(0);
    pub const BOOL: Self = Self(1);
    pub const I8: Self = Self(2);
    pub const I16: Self = Self(3);
    pub const I32: Self = Self(4);
    pub const I64: Self = Self(5);
    pub const HALF: Self = Self(6);
    pub const BFLOAT: Self = Self(7);
    pub const FLOAT: Self = Self(8);
    pub const DOUBLE: Self = Self(9);
    pub const METADATA: Self = Self(10);
    pub const LABEL: Self = Self(11);
    pub const TOKEN: Self = Self(12);
    pub const OPAQUE: Self = Self(13);
    /// A pointer into a space that NVPTX does not define. It is used as a generic one, as by llc, but cannot be cast.
    pub const FOREIGN_PTR: Self = Self(14);
    pub const PTR: Self = Self(15);

    pub const fn pointer(space: Space) -> Self {
        Self(Self::PTR.0 + space as u32)
    }
}

/// The address spaces in the order of [`Space`], with LLVM's numbers for them.
const SPACES: [(Space, u64); 8] = [
    (Space::Generic, 0),
    (Space::Global, 1),
    (Space::Shared, 3),
    (Space::Const, 4),
    (Space::Local, 5),
    (Space::Tensor, 6),
    (Space::SharedCluster, 7),
    (Space::Param, 101),
];

pub fn space(number: u64) -> Result<Space> {
    SPACES.iter().find(|row| row.1 == number).map(|row| row.0).ok_or_else(|| {
        Diagnostic::error(format!("PTX has no address space {number}"))
            .help("use 0 (generic), 1 (global), 3 (shared), 4 (constant) or 5 (local)")
    })
}

/// The type of pointers into the address space of this number.
pub fn pointer_into(number: u64) -> Ty {
    SPACES.iter().find(|row| row.1 == number).map_or(Ty::FOREIGN_PTR, |row| Ty::pointer(row.0))
}

type Fields = SmallVec<[Ty; 4]>;

/// PTX cannot compute with these, but can move their bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WideFloat {
    Quad,
    Extended,
    DoubleDouble,
}

impl WideFloat {
    pub fn bits(self) -> u32 {
        if self == Self::Extended { 80 } else { 128 }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Quad => "fp128",
            Self::Extended => "x86_fp80",
            Self::DoubleDouble => "ppc_fp128",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Void,
    Scalar(Type),
    Vector(Type, u32),
    Array(Ty, u64),
    Struct {
        fields: Fields,
        packed: bool,
    },
    Function(Box<FunctionType>),
    WideFloat(WideFloat),
    /// A type that has no values on a GPU.
    Foreign(&'static str),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FunctionType {
    pub result: Ty,
    pub params: Vec<Ty>,
    pub variadic: bool,
}

/// How values of a type are held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// As its [parts](Types::parts).
    Flat,
    /// A vector whose lanes are not whole bytes: lane by lane, but as one integer part wherever it is stored.
    Bits,
    Memory,
    Unsized,
}

#[derive(Clone, Debug)]
struct Layout {
    shape: Shape,
    form: Form,
    parts: std::ops::Range<u32>,
    /// Where a struct's fields start in [`Types::fields`].
    first_field: u32,
}

/// A member of an aggregate.
#[derive(Clone, Copy, Debug)]
pub struct Member {
    pub ty: Ty,
    pub offset: u64,
    /// Its place among the parts of a flat aggregate.
    pub first_part: usize,
}

/// What a data layout may vary.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DataLayout {
    pub widths: PointerWidths,
    pub max_int_align: Align,
}

impl Default for DataLayout {
    fn default() -> Self {
        Self { widths: PointerWidths::LONG, max_int_align: Align::of(32) }
    }
}

pub struct Types {
    data_layout: DataLayout,
    kinds: Vec<Kind>,
    layouts: Vec<Layout>,
    parts: Vec<(u32, Type)>,
    fields: Vec<Member>,
    interned: FxHashMap<Kind, Ty>,
    /// Plain and packed structs again, to be found without allocating.
    structs: [IndexMap<Fields, Ty, FxBuildHasher>; 2],
}

impl Types {
    pub fn new() -> Self {
        let mut types = Self {
            data_layout: DataLayout::default(),
            kinds: Vec::with_capacity(64),
            layouts: Vec::with_capacity(64),
            parts: Vec::with_capacity(128),
            fields: Vec::new(),
            interned: FxHashMap::default(),
            structs: Default::default(),
        };
        let numbers =
            [Type::BOOL, Type::I8, Type::I16, Type::I32, Type::I64, Type::F16, Type::BF16, Type::F32, Type::F64];
        let foreign = ["metadata", "label", "token", "opaque"].map(Kind::Foreign);
        let spaces = std::iter::once(Space::Generic).chain(SPACES.map(|row| row.0));
        let pointers = spaces.map(|space| Kind::Scalar(Type::Ptr(space)));
        for kind in [Kind::Void].into_iter().chain(numbers.map(Kind::Scalar)).chain(foreign).chain(pointers) {
            types.add(kind);
        }
        types
    }

    /// Lays every type out again. The layout is known only once all modules have been opened.
    pub fn set_data_layout(&mut self, data_layout: DataLayout) {
        if std::mem::replace(&mut self.data_layout, data_layout) != data_layout {
            self.parts.clear();
            self.fields.clear();
            for index in 0..self.kinds.len() {
                self.layouts[index] = self.lay_out(&self.kinds[index].clone());
            }
        }
    }

    fn add(&mut self, kind: Kind) -> Ty {
        let layout = self.lay_out(&kind);
        self.layouts.push(layout);
        self.kinds.push(kind);
        Ty(self.kinds.len() as u32 - 1)
    }

    pub fn intern(&mut self, kind: Kind) -> Ty {
        if let Some(&ty) = self.interned.get(&kind) {
            return ty;
        }
        let ty = self.add(kind.clone());
        self.interned.insert(kind, ty);
        ty
    }

    #[inline]
    pub fn of_scalar(&mut self, scalar: Type) -> Ty {
        match scalar {
            Type::BOOL => Ty::BOOL,
            Type::I8 => Ty::I8,
            Type::I16 => Ty::I16,
            Type::I32 => Ty::I32,
            Type::I64 => Ty::I64,
            Type::F16 => Ty::HALF,
            Type::BF16 => Ty::BFLOAT,
            Type::F32 => Ty::FLOAT,
            Type::F64 => Ty::DOUBLE,
            Type::Ptr(space) => Ty::pointer(space),
            _ => self.intern(Kind::Scalar(scalar)),
        }
    }

    #[inline]
    pub fn int(&mut self, bits: u64) -> Result<Ty> {
        if !(1..=Type::MAX_INT_BITS.into()).contains(&bits) {
            return Err(Diagnostic::error(format!(
                "`i{bits}` is outside the limit of 1 to {} bits",
                Type::MAX_INT_BITS
            )));
        }
        Ok(self.of_scalar(Type::int(bits as u32)))
    }

    pub fn vector(&mut self, element: Ty, length: u64) -> Result<Ty> {
        let (Kind::Scalar(lane), false) = (self.kind(element).clone(), element == Ty::FOREIGN_PTR) else {
            return Err(Diagnostic::error(format!("a vector cannot hold `{}`", self.display(element))));
        };
        let bits = u64::from(lane.bits(self.data_layout.widths));
        let limit = if bits % 8 == 0 { MAX_VECTOR_LENGTH } else { u64::from(Type::MAX_INT_BITS) / bits };
        if !(1..=limit).contains(&length) {
            let element = self.display(element);
            return Err(Diagnostic::error(format!(
                "a vector of {length} `{element}` is outside the limit of 1 to {limit}"
            )));
        }
        Ok(self.intern(Kind::Vector(lane, length as u32)))
    }

    pub fn array(&mut self, element: Ty, length: u64) -> Ty {
        self.intern(Kind::Array(element, length))
    }

    pub fn structure(&mut self, fields: &[Ty], packed: bool) -> Ty {
        if let Some(&ty) = self.structs[usize::from(packed)].get(fields) {
            return ty;
        }
        let ty = self.add(Kind::Struct { fields: fields.into(), packed });
        self.structs[usize::from(packed)].insert(fields.into(), ty);
        ty
    }

    pub fn function(&mut self, function: FunctionType) -> Ty {
        self.add(Kind::Function(Box::new(function)))
    }

    /// A scalar or vector of the shape of `like`, with other lanes.
    pub fn with_lane(&mut self, like: Ty, lane: Type) -> Result<Ty> {
        let element = self.of_scalar(lane);
        match *self.kind(like) {
            Kind::Vector(_, length) => self.vector(element, length.into()),
            _ => Ok(element),
        }
    }

    #[inline]
    pub fn kind(&self, ty: Ty) -> &Kind {
        &self.kinds[ty.0 as usize]
    }

    #[inline]
    fn layout(&self, ty: Ty) -> &Layout {
        &self.layouts[ty.0 as usize]
    }

    #[inline]
    pub fn form(&self, ty: Ty) -> Form {
        self.layout(ty).form
    }

    /// The size includes the padding up to the next element of an array.
    #[inline]
    pub fn shape(&self, ty: Ty) -> Result<Shape> {
        let layout = self.layout(ty);
        if layout.form == Form::Unsized || layout.shape.size >= MAX_BYTES {
            return Err(self.unusable(ty));
        }
        Ok(layout.shape)
    }

    #[cold]
    pub fn unusable(&self, ty: Ty) -> Box<Diagnostic> {
        let name = self.display(ty);
        match self.form(ty) {
            Form::Unsized => Diagnostic::error(format!("`{name}` has no size, so it cannot be used here")),
            _ => Diagnostic::error(format!("`{name}` is past the size limit of {} TiB", MAX_BYTES >> 40)),
        }
    }

    /// The scalars that a value is stored as, with their byte offsets.
    #[inline]
    pub fn parts(&self, ty: Ty) -> &[(u32, Type)] {
        let range = &self.layout(ty).parts;
        &self.parts[range.start as usize..range.end as usize]
    }

    /// The element type and the length of a vector. A scalar is its own only lane.
    #[inline]
    pub fn lanes(&self, ty: Ty) -> Option<(Type, usize)> {
        match *self.kind(ty) {
            Kind::Scalar(scalar) => Some((scalar, 1)),
            Kind::Vector(lane, length) => Some((lane, length as usize)),
            _ => None,
        }
    }

    /// The bits of a scalar, a vector or a wide float.
    pub fn bits(&self, ty: Ty) -> Option<u32> {
        match self.kind(ty) {
            Kind::WideFloat(format) => Some(format.bits()),
            _ => self.lanes(ty).map(|(lane, length)| lane.bits(self.data_layout.widths) * length as u32),
        }
    }

    pub fn is_vector(&self, ty: Ty) -> bool {
        matches!(self.kind(ty), Kind::Vector(..))
    }

    pub fn as_function(&self, ty: Ty) -> Option<&FunctionType> {
        if let Kind::Function(function) = self.kind(ty) { Some(function) } else { None }
    }

    /// How many members an array or a struct has.
    pub fn member_count(&self, ty: Ty) -> Option<u64> {
        match self.kind(ty) {
            Kind::Array(_, length) => Some(*length),
            Kind::Struct { fields, .. } => Some(fields.len() as u64),
            _ => None,
        }
    }

    #[inline]
    pub fn member(&self, ty: Ty, index: u64) -> Result<Member> {
        match *self.kind(ty) {
            Kind::Array(element, length) if index < length => Ok(Member {
                ty: element,
                offset: index.saturating_mul(self.layout(element).shape.size).min(MAX_BYTES),
                first_part: (index as usize).saturating_mul(self.parts(element).len()),
            }),
            Kind::Struct { ref fields, .. } if index < fields.len() as u64 => {
                Ok(self.fields[self.layout(ty).first_field as usize + index as usize])
            }
            _ => Err(Diagnostic::error(format!("`{}` has no member {index}", self.display(ty)))),
        }
    }

    fn lay_out(&mut self, kind: &Kind) -> Layout {
        let (first_part, first_field) = (self.parts.len(), self.fields.len() as u32);
        let natural = |bytes: u64| Align::of(bytes.next_power_of_two());
        let (size, align, form) = match *kind {
            Kind::Void | Kind::Function(_) | Kind::Foreign(_) => (0, Align::ONE, Form::Unsized),
            Kind::WideFloat(format) => {
                self.parts.push((0, Type::int(format.bits())));
                (16, natural(16), Form::Flat)
            }
            Kind::Scalar(scalar) => {
                self.parts.push((0, scalar));
                let size = scalar.bytes(self.data_layout.widths).into();
                (size, natural(size).min(self.data_layout.max_int_align), Form::Flat)
            }
            Kind::Vector(lane, length) => {
                let (size, form) = self.lay_out_vector(lane, length);
                (size, natural(size), form)
            }
            Kind::Array(element, length) => self.lay_out_array(element, length),
            Kind::Struct { ref fields, packed } => self.lay_out_struct(fields, packed),
        };
        if !matches!(form, Form::Flat | Form::Bits) {
            self.parts.truncate(first_part);
        }
        let shape = Shape { size: align.round_up(size.min(MAX_BYTES)), align };
        Layout { shape, form, parts: first_part as u32..self.parts.len() as u32, first_field }
    }

    fn lay_out_vector(&mut self, lane: Type, length: u32) -> (u64, Form) {
        let lane_bits = lane.bits(self.data_layout.widths);
        let bytes = (lane_bits * length).div_ceil(8);
        if !lane_bits.is_multiple_of(8) {
            self.parts.push((0, Type::int(lane_bits * length)));
            return (bytes.into(), Form::Bits);
        }
        let part = match lane {
            _ if !bytes.is_multiple_of(4) => lane,
            Type::F16 => Type::F16x2,
            Type::BF16 => Type::BF16x2,
            Type::I8 | Type::I16 => Type::I32,
            _ => lane,
        };
        self.parts
            .extend((0..bytes).step_by(part.bytes(self.data_layout.widths) as usize).map(|offset| (offset, part)));
        (bytes.into(), Form::Flat)
    }

    fn lay_out_array(&mut self, element: Ty, length: u64) -> (u64, Align, Form) {
        let shape = self.layout(element).shape;
        let size = shape.size.saturating_mul(length);
        let part_count = length.saturating_mul(self.parts(element).len() as u64);
        let form = match self.form(element) {
            Form::Flat | Form::Bits if part_count > MAX_PARTS || size > u32::MAX.into() => Form::Memory,
            Form::Flat | Form::Bits => Form::Flat,
            form => form,
        };
        if form == Form::Flat && part_count > 0 {
            (0..length).for_each(|index| self.copy_parts(element, index * shape.size));
        }
        (size, shape.align, form)
    }

    fn lay_out_struct(&mut self, fields: &[Ty], packed: bool) -> (u64, Align, Form) {
        let (mut size, mut align, mut form, mut part_count) = (0, Align::ONE, Form::Flat, 0);
        for &ty in fields {
            let shape = self.layout(ty).shape;
            let field_align = if packed { Align::ONE } else { shape.align };
            let offset = field_align.round_up(size);
            self.fields.push(Member { ty, offset, first_part: part_count });
            (size, align) = ((offset + shape.size).min(MAX_BYTES), align.max(field_align));
            part_count += self.parts(ty).len();
            form = match (form, self.form(ty)) {
                (Form::Unsized, _) | (_, Form::Unsized) => Form::Unsized,
                (Form::Flat, Form::Flat | Form::Bits) if part_count as u64 <= MAX_PARTS && size <= u32::MAX.into() => {
                    self.copy_parts(ty, offset);
                    Form::Flat
                }
                _ => Form::Memory,
            };
        }
        (size, align, form)
    }

    fn copy_parts(&mut self, member: Ty, offset: u64) {
        for index in self.layout(member).parts.clone() {
            let (inner, ty) = self.parts[index as usize];
            self.parts.push((offset as u32 + inner, ty));
        }
    }

    /// LLVM's spelling, shortened where it is long or deep.
    pub fn display(&self, ty: Ty) -> impl fmt::Display {
        fmt::from_fn(move |f| self.write(f, ty, 3))
    }

    fn write(&self, f: &mut fmt::Formatter<'_>, ty: Ty, depth: u32) -> fmt::Result {
        let inner = |ty| fmt::from_fn(move |f| self.write(f, ty, depth - 1));
        match self.kind(ty) {
            _ if ty == Ty::FOREIGN_PTR => f.write_str("ptr addrspace(...)"),
            Kind::Void => f.write_str("void"),
            Kind::Scalar(scalar) => write!(f, "{}", spelling(*scalar)),
            Kind::Vector(lane, length) => write!(f, "<{length} x {}>", spelling(*lane)),
            Kind::WideFloat(format) => f.write_str(format.name()),
            Kind::Foreign(name) => f.write_str(name),
            _ if depth == 0 => f.write_str("..."),
            Kind::Array(element, length) => write!(f, "[{length} x {}]", inner(*element)),
            Kind::Function(function) => write!(f, "{} (...)", inner(function.result)),
            Kind::Struct { fields, packed } => {
                let shown: Vec<String> = fields.iter().take(8).map(|&field| inner(field).to_string()).collect();
                let (open, close) = if *packed { ("<{", "}>") } else { ("{", "}") };
                write!(f, "{open} {}{} {close}", shown.join(", "), if fields.len() > 8 { ", ..." } else { "" })
            }
        }
    }

    #[cold]
    pub fn mismatch(&self, found: Ty, expected: Ty) -> Box<Diagnostic> {
        Diagnostic::error(format!(
            "type mismatch: expected `{}`, found `{}`",
            self.display(expected),
            self.display(found)
        ))
    }

    #[inline]
    pub fn expect(&self, found: Ty, expected: Ty) -> Result<()> {
        if found == expected { Ok(()) } else { Err(self.mismatch(found, expected)) }
    }
}

fn spelling(scalar: Type) -> impl fmt::Display {
    fmt::from_fn(move |f| match scalar {
        Type::F16 => f.write_str("half"),
        Type::BF16 => f.write_str("bfloat"),
        Type::F32 => f.write_str("float"),
        Type::F64 => f.write_str("double"),
        Type::Ptr(space) if space != Space::Generic => write!(f, "ptr addrspace({})", SPACES[space as usize].1),
        _ => write!(f, "{scalar}"),
    })
}

/// Follows the indices of a `getelementptr` down through a type.
pub struct IndexWalk {
    ty: Ty,
    /// The first index steps over whole values, not into one.
    is_first: bool,
}

/// What one index adds to an address.
#[derive(Clone, Copy)]
pub enum Step {
    Field(u64),
    Stride(u64),
}

impl Step {
    #[inline]
    pub fn offset(self, index: i64) -> u64 {
        match self {
            Self::Field(offset) => offset,
            Self::Stride(stride) => stride.wrapping_mul(index as u64),
        }
    }
}

impl IndexWalk {
    pub fn new(ty: Ty) -> Self {
        Self { ty, is_first: true }
    }

    /// Takes the next index, which is given if it is constant.
    #[inline]
    pub fn step(&mut self, types: &Types, index: Option<i64>) -> Result<Step> {
        if !std::mem::take(&mut self.is_first) {
            self.ty = match (types.kind(self.ty), index) {
                (Kind::Array(element, _), _) => *element,
                (Kind::Vector(lane, _), _) => {
                    self.ty = Ty::VOID;
                    return Ok(Step::Stride(lane.bytes(types.data_layout.widths).into()));
                }
                (Kind::Struct { .. }, Some(index)) => {
                    let member = types.member(self.ty, index as u64)?;
                    self.ty = member.ty;
                    return Ok(Step::Field(member.offset));
                }
                (Kind::Struct { .. }, None) => {
                    return Err(Diagnostic::error("an index into a struct must be constant"));
                }
                _ => return Err(Diagnostic::error("`getelementptr` has more indices than its type has levels")),
            };
        }
        Ok(Step::Stride(types.shape(self.ty)?.size))
    }
}
