//! Builds `y = a * x + y`, and runs it on a GPU if there is one, or else on the simulator.

use warpsmith::builder::{Axis, Kernel, Module, Op, Space, Type};
use warpsmith::{DataType, Device, Error, Launch};

fn saxpy(k: &Kernel<'_>) -> Result<(), Error> {
    let n = k.parameter("n", DataType::I32)?;
    let a = k.parameter("a", DataType::F32)?;
    let x = k.parameter("x", Type::Pointer(Space::ReadOnly, DataType::F32))?;
    let y = k.parameter("y", Type::Pointer(Space::Global, DataType::F32))?;

    let first = k.apply(Op::Mul, k.block_index(Axis::X), k.block_size(Axis::X))?;
    let i = k.apply(Op::Add, first, k.thread_index(Axis::X))?;
    k.if_then(k.apply(Op::Lt, i, n)?, || {
        let (x, y) = (k.offset(x, i)?, k.offset(y, i)?);
        let scaled = k.apply(Op::Mul, a, k.load(x)?)?;
        k.store(y, k.apply(Op::Add, scaled, k.load(y)?)?)
    })
}

pub fn main() -> Result<(), Error> {
    let mut device = Device::gpu().unwrap_or_else(|_| Device::simulator());
    let mut module = Module::new(&device.options());
    module.kernel("saxpy", saxpy)?;
    let output = module.compile()?;

    let x: Vec<f32> = (0..1000_u16).map(f32::from).collect();
    let mut y = vec![1.0_f32; 1000];
    let launch = Launch::new("saxpy").grid([4]).block([256]);
    device.launch(&output, &launch, [1000.into(), 2.0_f32.into(), (&x).into(), (&mut y).into()])?;

    assert!(x.iter().zip(&y).all(|(x, y)| *y == 2.0 * x + 1.0));
    println!("y = {:?} ...", &y[..4]);
    Ok(())
}
