//! The memory that every program starts from, and its launch on a device.

use std::error::Error;
use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};

use warpsmith_runtime::{Control, Device, Dim3, Launch, Module, Simulator};

use crate::generate::{RESULT_SHARES, SHARE_BYTES};

/// Far more thread-instructions than any program needs.
const INSTRUCTION_BUDGET: u64 = 2_000_000_000;

/// What a run leaves in all buffers.
pub type Memory = Vec<u8>;

/// The buffers with their names, and the parameter that is passed by value.
pub fn first_memory(threads: u32) -> ([(&'static str, Vec<u8>); 4], Vec<u8>) {
    let mut random = fastrand::Rng::with_seed(0);
    let buffers = [("results", RESULT_SHARES), ("out", 1), ("own", 1), ("in", 1)].map(|(name, shares)| {
        let mut bytes = input(threads * SHARE_BYTES, &mut random);
        bytes.resize(bytes.len() * shares as usize, 0);
        (name, bytes)
    });
    (buffers, input(32, &mut random))
}

/// Words of all kinds: any bits, small integers, integers near a limit, and ordinary floats.
fn input(bytes: u32, random: &mut fastrand::Rng) -> Vec<u8> {
    let pairs = (0..bytes / 8).map(|_| match random.u8(..8) {
        0 => random.i64(-4..12) as u64,
        1 => u64::from(random.u32(..9)) << 32 | u64::from(random.i32(-9..9) as u32),
        2 => (1u64 << [7, 15, 31, 32, 63][random.usize(..5)]).wrapping_add_signed(random.i64(-2..2)),
        3 => (random.f64() * 64.0 - 32.0).to_bits(),
        4 => u64::from((random.f32() * 9.0).to_bits()) << 32 | u64::from((f32::from(random.i8(..)) / 2.0).to_bits()),
        _ => random.u64(..),
    });
    pairs.flat_map(u64::to_le_bytes).collect()
}

/// A device with a module loaded.
pub struct Machine {
    device: Box<dyn Device>,
    module: Module,
}

impl Machine {
    pub fn simulator(ptx: &[u8]) -> Result<Self, String> {
        Self::load(Box::<Simulator>::default(), ptx)
    }

    pub fn load(mut device: Box<dyn Device>, ptx: &[u8]) -> Result<Self, String> {
        guarded(|| Ok(Self { module: device.load(str::from_utf8(ptx)?)?, device }))
    }

    pub fn run(&mut self, kernel: &str, threads: u32) -> Result<Memory, String> {
        guarded(|| {
            let (buffers, value) = first_memory(threads);
            let mut addresses = Vec::new();
            for (name, bytes) in &buffers {
                let address = self.device.allocate(bytes.len() as u64, name)?;
                self.device.write(address, bytes)?;
                addresses.push(address);
            }
            // The sixth word pads the parameter that is passed by value.
            let pointers = [0, 1, 1, 2, 3, 0].map(|buffer: usize| addresses[buffer].to_le_bytes()).concat();
            let parameters = &[pointers, value].concat();
            let (grid, block) = (Dim3::new(1, 1, 1), Dim3::new(threads, 1, 1));
            let (instruction_budget, threads) = (Some(INSTRUCTION_BUDGET), NonZeroUsize::new(1));
            let control = Control { instruction_budget, threads, ..Control::default() };
            let launch = Launch::new(kernel, grid, block, parameters);
            self.device.launch(self.module, &launch, control)?;
            let mut memory = Memory::new();
            for (address, (_, mut bytes)) in addresses.into_iter().zip(buffers) {
                self.device.read(address, &mut bytes)?;
                memory.append(&mut bytes);
            }
            Ok(memory)
        })
    }
}

/// A panic is a finding like any other, and must not end a long run.
fn guarded<T>(work: impl FnOnce() -> Result<T, Box<dyn Error>>) -> Result<T, String> {
    let outcome = catch_unwind(AssertUnwindSafe(|| work().map_err(|error| error.to_string())));
    outcome.unwrap_or_else(|_| Err("the simulator panicked".into()))
}
