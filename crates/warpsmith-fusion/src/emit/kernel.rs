//! One kernel while it is being written, with the arguments that its launch will pass.

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use warpsmith_host::{self as host, Argument, DType, Launch, Step};
use warpsmith_ir::{Diagnostic, Result};
use warpsmith_kernels::{Aliasing, KernelBuilder, ModuleBuilder, Pointer, Scalar};

use super::Host;
use crate::body::BufferId;
use crate::schedule::Profile;

pub struct Kernel<'k, 'h> {
    pub k: KernelBuilder<'k>,
    pub profile: &'k Profile<'k>,
    /// `I32` where every index fits it.
    pub index_type: DType,
    signature: RefCell<Signature<'k, 'h>>,
}

/// A parameter is added when it is first used.
struct Signature<'k, 'h> {
    host: &'k mut Host<'h>,
    arguments: Vec<Argument>,
    pointers: FxHashMap<host::Buffer, Pointer>,
    scalars: FxHashMap<usize, Scalar>,
}

#[derive(Clone, Copy, Default)]
pub struct Grid {
    pub blocks: i64,
    pub threads: i64,
    pub shared_bytes: i64,
    /// How many blocks have to fit a multiprocessor.
    pub least_resident: Option<i64>,
    pub is_cooperative: bool,
}

impl<'h> Host<'h> {
    pub(super) fn kernel<'k>(
        &'k mut self,
        module: &'k mut ModuleBuilder,
        name: &str,
        profile: &'k Profile<'k>,
    ) -> Kernel<'k, 'h> {
        let index_type = if profile.needs_wide_indices() { DType::I64 } else { DType::I32 };
        let (arguments, pointers, scalars) = Default::default();
        Kernel {
            k: module.kernel(name),
            profile,
            index_type,
            signature: Signature { host: self, arguments, pointers, scalars }.into(),
        }
    }
}

impl Kernel<'_, '_> {
    pub fn pointer(&self, buffer: BufferId) -> Pointer {
        let is_written = self.profile.body.stores.iter().any(|store| store.buffer == buffer);
        let memory = self.signature.borrow_mut().host.memory(buffer);
        self.pass(memory, if is_written { Aliasing::Exclusive } else { Aliasing::ReadOnly })
    }

    pub fn pass(&self, memory: host::Buffer, aliasing: Aliasing) -> Pointer {
        let Signature { host, arguments, pointers, .. } = &mut *self.signature.borrow_mut();
        *pointers.entry(memory).or_insert_with(|| {
            arguments.push(Argument::Pointer(memory.into()));
            let declaration = &host.program.buffers[memory];
            self.k.pointer_param(&declaration.name, declaration.dtype, aliasing)
        })
    }

    /// Memory that the blocks of this launch meet in.
    pub fn scratch(&self, name: &str, dtype: DType, length: i64, is_zeroed: bool) -> Pointer {
        let memory = {
            let host = &mut *self.signature.borrow_mut().host;
            let memory = host.allocate(name.to_owned(), dtype, length);
            host.steps.extend(is_zeroed.then(|| Step::Zero { to: memory.into(), length: length.into() }));
            memory
        };
        self.pass(memory, Aliasing::Unknown)
    }

    /// The scalar input of this number.
    pub fn parameter(&self, input: usize) -> Scalar {
        let Signature { host, arguments, scalars, .. } = &mut *self.signature.borrow_mut();
        *scalars.entry(input).or_insert_with(|| {
            let variable = host.scalars[input].expect("an input without a buffer is a scalar");
            let (declaration, value) = (&host.program.variables[variable], host::Expr::from(variable));
            if declaration.dtype.is_complex() {
                let parts = [host::Unary::Real, host::Unary::Imaginary].map(|part| value.clone().unary(part));
                arguments.extend(parts.map(|part| Argument::Scalar(declaration.dtype.part(), part)));
            } else {
                arguments.push(Argument::Scalar(declaration.dtype, value));
            }
            self.k.scalar_param(&declaration.name, declaration.dtype)
        })
    }

    pub fn index(&self, value: i64) -> Scalar {
        self.k.int(self.index_type, value)
    }

    pub fn thread(&self) -> Scalar {
        self.k.convert(self.k.thread_index(0), self.index_type)
    }

    pub fn block(&self) -> Scalar {
        self.k.convert(self.k.block_index(0), self.index_type)
    }

    /// The test that `value` is below `extent`, unless it never reaches it, being below `bound`.
    pub fn below(&self, value: Scalar, extent: i64, bound: i64) -> Option<Scalar> {
        (bound > extent).then(|| self.k.lt(value, extent))
    }

    /// Of two conditions, where none stands for true.
    pub fn both(&self, a: Option<Scalar>, b: Option<Scalar>) -> Option<Scalar> {
        a.zip(b).map(|(a, b)| self.k.and(a, b)).or(a).or(b)
    }

    pub fn when(&self, condition: Option<Scalar>, then: impl FnOnce()) {
        match condition {
            Some(condition) => self.k.if_then(condition, then),
            None => then(),
        }
    }

    /// Finishes the kernel, and adds its launch to the host program.
    pub fn launch(self, grid: Grid) -> Result<()> {
        if grid.blocks > i32::MAX.into() {
            let message = format!("this takes {} blocks, and a launch has at most 2^31 - 1", grid.blocks);
            return Err(Diagnostic::error(message).help("divide the tensors along an outer axis"));
        }
        self.k.set_launch_bounds(grid.threads as u32, grid.least_resident.map(|blocks| blocks as u32));
        let Signature { host, arguments, .. } = self.signature.into_inner();
        host.steps.push(Step::Launch(Launch {
            kernel: self.k.finish()?.name,
            grid: [grid.blocks, 1, 1].map(Into::into),
            block: [grid.threads, 1, 1].map(Into::into),
            shared_bytes: grid.shared_bytes.into(),
            cooperative: grid.is_cooperative,
            arguments,
        }));
        Ok(())
    }
}
