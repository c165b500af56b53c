//! Typed pointers, arrays in shared and local memory, loads, stores and asynchronous copies.

use warpsmith_host::DType;
use warpsmith_ir::{
    Access, Align, Effects, Flags, Global, GlobalId, Initializer, Input, Linkage, Requirement, Shape, Space, Spaces,
    Type, Value, Values,
};

use super::scalar::{part_count, stored_type};
use super::{Assembly, KernelBuilder, Operand, Scalar, Scalars, identifier};

/// The most bytes that one instruction moves.
pub const VECTOR_BYTES: u32 = 16;

/// The address of an element, aligned to its size. A `Bool` takes a byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pointer {
    pub address: Value,
    pub dtype: DType,
}

impl Pointer {
    /// The same address, for elements of another type. Nothing is converted.
    pub fn cast(self, dtype: DType) -> Self {
        Self { dtype, ..self }
    }

    pub(super) fn access(self) -> Access {
        Access::plain(Align::of(u64::from(self.dtype.bytes())))
    }
}

impl KernelBuilder<'_> {
    /// An array of each block's own, aligned for vectors. It starts undefined.
    pub fn shared_array(&self, name: &str, dtype: DType, length: u64) -> Pointer {
        // An atomic update of a byte reaches its whole word.
        let size = length.max(1).saturating_mul(dtype.bytes().into()).saturating_add(3) & !3;
        let global = self.add_shared(identifier(name), size, Linkage::Internal, Initializer::Undefined);
        Pointer { address: self.func.borrow_mut().global_address(global, Space::Shared), dtype }
    }

    /// The start of the shared memory that the launch asks for, aligned for vectors.
    pub fn dynamic_shared(&self, dtype: DType) -> Pointer {
        let known = self.module.borrow().dynamic_shared;
        let name = || "_dynamic_shared".to_owned();
        let global = known.unwrap_or_else(|| self.add_shared(name(), 0, Linkage::External, Initializer::External));
        self.module.borrow_mut().dynamic_shared = Some(global);
        Pointer { address: self.func.borrow_mut().global_address(global, Space::Shared), dtype }
    }

    fn add_shared(&self, name: String, size: u64, linkage: Linkage, initializer: Initializer) -> GlobalId {
        self.module.borrow_mut().module.symbols.globals.push(Global {
            name,
            span: self.origin.get().span,
            linkage,
            used: false,
            space: Space::Shared,
            shape: Shape { size, align: Align::of(VECTOR_BYTES.into()) },
            initializer,
            read_only: false,
            externally_initialized: false,
            managed: false,
            handle: None,
        })
    }

    /// An array of each thread's own, which starts undefined. It stays in registers if every index becomes constant.
    pub fn local_array(&self, dtype: DType, length: u64) -> Pointer {
        let size = length.max(1).saturating_mul(u64::from(dtype.bytes()));
        let align = Align::of(size).min(Align::of(VECTOR_BYTES.into()));
        Pointer { address: self.func.borrow_mut().add_slot(Shape { size, align }), dtype }
    }

    pub fn space_of(&self, pointer: Pointer) -> Space {
        self.func.borrow().space(pointer.address)
    }

    /// Chooses between two pointers to one type.
    pub fn select_pointer(&self, condition: Scalar, if_true: Pointer, if_false: Pointer) -> Pointer {
        let condition = self.convert(condition, DType::Bool).value;
        let is_mixed = self.space_of(if_true) != self.space_of(if_false);
        let [x, y] = [if_true, if_false].map(|side| if is_mixed { self.generic(side) } else { side });
        Pointer { address: self.ir(|b| b.select(condition, x.address, y.address)), ..if_true }
    }

    pub fn generic(&self, pointer: Pointer) -> Pointer {
        Pointer { address: self.ir(|b| b.space_cast(pointer.address, Space::Generic)), ..pointer }
    }

    /// `index` elements further on. The index is an integer of any type, and is widened before it is scaled.
    pub fn offset(&self, pointer: Pointer, index: impl Into<Operand>) -> Pointer {
        let index = self.value(index);
        if index.dtype.is_float() || index.dtype.is_complex() {
            self.fail(index.dtype, format!("an index must be an integer, not `{}`", index.dtype));
            return pointer;
        }
        let is_short = self.func.borrow().bits(pointer.address) == 32;
        let index = self.convert(index, if is_short { DType::I32 } else { DType::I64 });
        let bytes = self.index_mul(index, u64::from(pointer.dtype.bytes()));
        Pointer { address: self.ir(|b| b.ptr_add(Flags::NONE, pointer.address, bytes.value)), ..pointer }
    }

    pub fn load(&self, pointer: Pointer) -> Scalar {
        self.load_with(pointer, pointer.access())
    }

    pub fn load_at(&self, pointer: Pointer, index: impl Into<Operand>) -> Scalar {
        self.load(self.offset(pointer, index))
    }

    /// A load that is neither cached nor merged, for what another block wrote during this launch.
    pub fn load_volatile(&self, pointer: Pointer) -> Scalar {
        self.load_with(pointer, Access { volatile: true, ..pointer.access() })
    }

    fn load_with(&self, Pointer { address, dtype }: Pointer, access: Access) -> Scalar {
        self.ir(|b| {
            let parts: Values = b.load_vector(access, address, &[stored_type(dtype); 2][..part_count(dtype)]).collect();
            Scalar::from_stored(b, dtype, &parts)
        })
    }

    /// Converts the value to the pointer's type.
    pub fn store(&self, pointer: Pointer, value: impl Into<Operand>) {
        let value = self.convert(value, pointer.dtype);
        self.ir(|b| {
            let parts: Values = value.stored(b).collect();
            b.store_vector(pointer.access(), pointer.address, &parts);
        });
    }

    pub fn store_at(&self, pointer: Pointer, index: impl Into<Operand>, value: impl Into<Operand>) {
        self.store(self.offset(pointer, index), value);
    }

    /// Loads neighbours, 16 bytes at a time. `count` is a power of two, and the address is aligned to all of their
    /// bytes or to 16.
    pub fn load_vector(&self, pointer: Pointer, count: usize) -> Scalars {
        let (dtype, size) = (pointer.dtype, pointer.dtype.bytes() as usize);
        if size < 4 && count * size >= 4 {
            let words = self.load_vector(pointer.cast(DType::U32), count * size / 4);
            return words.into_iter().flat_map(|word| self.unpack(word, dtype)).collect();
        }
        let (step, parts, mut values) = (count.min(VECTOR_BYTES as usize / size), part_count(dtype), Scalars::new());
        let access = Access::plain(Align::of((step * size) as u64));
        for first in (0..count).step_by(step) {
            self.ir(|b| {
                let address = b.field(pointer.address, (first * size) as u64);
                let loaded: Values = b.load_vector(access, address, &[stored_type(dtype); 4][..step * parts]).collect();
                values.extend(loaded.chunks(parts).map(|parts| Scalar::from_stored(b, dtype, parts)));
            });
        }
        values
    }

    /// The inverse of [`Self::load_vector`]. It converts the values to the pointer's type.
    pub fn store_vector(&self, pointer: Pointer, values: &[Scalar]) {
        let values: Scalars = values.iter().map(|&value| self.convert(value, pointer.dtype)).collect();
        let size = pointer.dtype.bytes() as usize;
        if size < 4 && values.len() * size >= 4 {
            let words: Scalars = values.chunks(4 / size).map(|lanes| self.pack(lanes)).collect();
            return self.store_vector(pointer.cast(DType::U32), &words);
        }
        for (index, chunk) in values.chunks(VECTOR_BYTES as usize / size).enumerate() {
            self.ir(|b| {
                let address = b.field(pointer.address, index as u64 * u64::from(VECTOR_BYTES));
                let parts: Values = chunk.iter().flat_map(|value| value.stored(b)).collect();
                b.store_vector(Access::plain(Align::of((chunk.len() * size) as u64)), address, &parts);
            });
        }
    }

    /// Joins four 8-bit or two 16-bit values of one type into a `U32`, as memory would hold them.
    pub fn pack(&self, lanes: &[Scalar]) -> Scalar {
        self.ir(|b| {
            let lanes: Values = lanes.iter().flat_map(|lane| lane.stored(b)).collect();
            Scalar::from_parts(DType::U32, &[b.pack(&lanes, Type::I32)])
        })
    }

    /// The inverse of [`Self::pack`].
    pub fn unpack(&self, word: Scalar, dtype: DType) -> Scalars {
        self.ir(|b| {
            let lane = |lane| {
                let part = b.extract(word.value, lane, stored_type(dtype));
                Scalar::from_stored(b, dtype, &[part])
            };
            (0..4 / dtype.bytes() as u8).map(lane).collect()
        })
    }

    /// Whether the target can [copy](Self::copy_async) this many bytes asynchronously.
    pub fn can_copy_async(&self, bytes: u32) -> bool {
        self.target().sm() >= 80 && matches!(bytes, 4 | 8 | 16)
    }

    /// Starts to copy `bytes` from global to shared memory. Both addresses are aligned to that.
    ///
    /// Where `is_valid` is false, nothing is read and zeros are written.
    pub fn copy_async(&self, to: Pointer, from: Pointer, bytes: u32, is_valid: Option<Scalar>) {
        let [to, from] = [(to, Space::Shared), (from, Space::Global)]
            .map(|(pointer, space)| (self.ir(|b| b.space_cast(pointer.address, space)), Input::Address(Spaces::NONE)));
        let read =
            is_valid.map(|valid| (self.select(valid, self.int(DType::U32, bytes.into()), 0).value, Input::Register));
        let (cache, last) = (if bytes == 16 { "cg" } else { "ca" }, if read.is_some() { ", $2" } else { "" });
        let args: Vec<_> = [to, from].into_iter().chain(read).collect();
        self.async_copy_step(&format!("cp.async.{cache}.shared.global $0, $1, {bytes}{last};"), COPY, &args);
    }

    /// Waits for all copies of this thread. Other threads see them after a barrier.
    pub fn wait_for_copies(&self) {
        self.async_copy_step("cp.async.wait_all;", WAIT, &[]);
    }

    fn async_copy_step(&self, text: &str, effects: Effects, args: &[(Value, Input)]) {
        self.assembly(Assembly { text, effects, requires: Requirement::since(80, 70) }, args, &[]);
    }
}

const COPY: Effects = Effects::load(Space::Global).and(Effects::store(Space::Shared)).and(Effects::VOLATILE);
/// The copies that are waited for take effect here, at addresses that it does not name.
const WAIT: Effects = Effects { through_arguments: false, ..COPY };
