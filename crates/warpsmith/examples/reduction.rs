//! Sums an array through shared memory, under the sanitizer. Without its barrier, the kernel is reported as a race.

use warpsmith::builder::{Axis, Kernel, Module, Op, Space, Type};
use warpsmith::{DataType, Device, Error, Launch, Options};

const THREADS: u32 = 128;

fn sum(k: &Kernel<'_>, with_barrier: bool) -> Result<(), Error> {
    let numbers = k.parameter("numbers", Type::Pointer(Space::ReadOnly, DataType::I64))?;
    let total = k.parameter("total", Type::Pointer(Space::Global, DataType::I64))?;
    let (thread, partials) = (k.thread_index(Axis::X), k.shared_array("partials", DataType::I64, THREADS));
    let own = k.offset(partials, thread)?;
    k.set_max_threads(THREADS)?;

    let block = k.offset(numbers, k.apply(Op::Mul, k.block_index(Axis::X), k.block_size(Axis::X))?)?;
    k.store(own, k.load(k.offset(block, thread)?)?)?;
    // This loop runs while the kernel is built, and so leaves straight code.
    for step in (0..THREADS.ilog2()).rev() {
        if with_barrier {
            k.barrier();
        }
        let half = k.constant(1 << step);
        k.if_then(k.apply(Op::Lt, thread, half)?, || {
            k.store(own, k.apply(Op::Add, k.load(own)?, k.load(k.offset(own, half)?)?)?)
        })?;
    }
    k.if_then(k.apply(Op::Eq, thread, k.constant(0))?, || k.atomic(Op::Add, total, k.load(own)?).map(drop))
}

pub fn main() -> Result<(), Error> {
    let mut module = Module::new(&Options::default());
    module.kernel("sum", |k| sum(k, true))?;
    module.kernel("racy_sum", |k| sum(k, false))?;
    let (output, mut device) = (module.compile()?, Device::sanitizer());

    let (numbers, mut total) = (Vec::from_iter(1..=1024_i64), [0_i64]);
    let launch = |kernel| Launch::new(kernel).grid([1024 / THREADS]).block([THREADS]);
    device.launch(&output, &launch("sum"), [(&numbers).into(), (&mut total).into()])?;
    assert_eq!(total, [1024 * 1025 / 2]);
    println!("the sum is {}", total[0]);

    let report = device.launch(&output, &launch("racy_sum"), [(&numbers).into(), (&mut total).into()]).unwrap_err();
    assert!(report.to_string().contains("race"));
    println!("without the barrier:\n{report}");
    Ok(())
}
