//! Generates kernels: a structured, typed builder over the IR, and building blocks made with it.
//!
//! This crate is internal to warpsmith and has no stable interface.
//!
//! ```
//! use warpsmith_kernels::{Aliasing, DType, ModuleBuilder, Options};
//!
//! let mut module = ModuleBuilder::new(Options::default());
//! let k = module.kernel("saxpy");
//! let (n, a) = (k.scalar_param("n", DType::I64), k.scalar_param("a", DType::F32));
//! let x = k.pointer_param("x", DType::F32, Aliasing::ReadOnly);
//! let y = k.pointer_param("y", DType::F32, Aliasing::Exclusive);
//! let i = k.global_thread_index(0, DType::I64);
//! k.if_then(k.lt(i, n), || k.store_at(y, i, k.add(k.mul(a, k.load_at(x, i)), k.load_at(y, i))));
//! k.finish().unwrap();
//! assert!(warpsmith_ir::verify(&module.finish()).is_ok());
//! ```

mod builder;
pub mod library;

pub use builder::*;
pub use warpsmith_host::DType;
