//! Builds kernels in which each thread works on a row of bytes, and runs them.

use std::path::Path;
use std::process::Command;

use fastrand::Rng;
use num_bigint::BigUint;
use tempfile::TempDir;
use warpsmith_codegen::Options;
use warpsmith_ir::*;
use warpsmith_sim::{Control, Device, Dim3, Launch};

pub const ALIGNED: Align = Align::of(32);

pub fn module(target: &str) -> Module {
    Module::new(target.parse().unwrap(), PointerWidths::LONG)
}

/// Defines a function. `body` is given its parameters, and ends its last block.
pub fn define(
    module: &mut Module,
    name: &str,
    signature: Signature,
    body: impl FnOnce(&mut Builder<'_>, &[Value]),
) -> FuncId {
    let mut func = Function::new(module.symbols.widths, false, 0);
    let entry = func.entry();
    let params: Vec<Value> = signature.param_types().map(|ty| func.add_param(entry, ty)).collect();
    body(&mut Builder::at_end(&mut func, entry, Origin::default()), &params);
    let decl = FunctionDecl {
        name: name.into(),
        span: Span::NOWHERE,
        linkage: Linkage::External,
        used: false,
        params: vec![ParamInfo::default(); signature.params.len()],
        signature: module.symbols.intern_signature(signature),
        kernel: (name == "test").then(Kernel::default),
        inlining: Inlining::Never,
        no_return: false,
        effects: Effects::BARRIER,
    };
    let id = module.symbols.functions.push(decl);
    module.bodies[id] = Some(func);
    id
}

pub fn ret(b: &mut Builder<'_>, values: &[Value]) {
    b.inst(Op::Return, Flags::NONE, values, &[]);
}

/// Defines the kernel. `body` is given the global address `stride` bytes times the thread's index into the buffer.
pub fn kernel(module: &mut Module, stride: usize, body: impl FnOnce(&mut Builder<'_>, Value)) {
    let params = vec![Passing::Scalar(Type::Ptr(Space::Global), Extension::Zero)];
    define(module, "test", Signature { params, result: None }, |b, params| {
        let thread = b.pure(Op::Special(SpecialRegister::ThreadIndex(0)), Flags::NONE, &[], Type::I32);
        let offset = b.with_constant(Op::Mul, thread, stride as i64);
        let row = b.ptr_add(Flags::NONE, params[0], offset);
        body(b, row);
        ret(b, &[]);
    });
}

pub fn compile(module: Module, threads: usize) -> String {
    verify(&module).unwrap();
    let options = Options { verify: true, threads, ptx_version: None };
    warpsmith_codegen::legalize(module, &options).unwrap().write_ptx(&options, &mut Vec::new()).unwrap()
}

pub fn write_cuda(module: Module, program: Option<&warpsmith_host::Program>) -> String {
    let options = Options { verify: true, ..Options::default() };
    warpsmith_codegen::legalize(module, &options).unwrap().write_cuda(program, &options, &mut Vec::new()).unwrap()
}

/// Runs a program of the toolkit in a new folder that holds `text` as `file`. It must have no complaint.
pub fn run_tool(tool: &str, file: &str, text: &str, arguments: &[&str]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(file), text).unwrap();
    let tool = Path::new(&std::env::var_os("CUDA_HOME").expect(".cargo/config.toml sets it")).join("bin").join(tool);
    let mut command = Command::new(std::path::absolute(tool).unwrap());
    let output =
        command.current_dir(&folder).arg(file).args(arguments).output().expect("`cargo xtask test` installs it");
    let is_quiet = output.stderr.is_empty() || file.ends_with(".ptx");
    assert!(output.status.success() && is_quiet, "{}\n{text}", String::from_utf8_lossy(&output.stderr));
    folder
}

pub fn assemble(ptx: &str, target: Target) {
    run_tool("ptxas", "test.ptx", ptx, &[&format!("-arch={target}"), "-O0"]);
}

/// The PTX that nvcc makes of the module's CUDA C++.
pub fn through_nvcc(module: Module) -> String {
    let target = format!("-arch={}", module.symbols.target);
    let folder = run_tool("nvcc", "test.cu", &write_cuda(module, None), &[&target, "-ptx"]);
    std::fs::read_to_string(folder.path().join("test.ptx")).unwrap()
}

pub fn simulate(ptx: &str, threads: usize, buffer: &mut [u8]) {
    let mut device = Device::default();
    let program = device.load(ptx).unwrap_or_else(|error| panic!("{error}\n{ptx}"));
    let address = device.allocate(buffer.len() as u64, "rows").unwrap();
    device.write(address, buffer).unwrap();
    let (grid, block) = (Dim3::new(1, 1, 1), Dim3::new(threads as u32, 1, 1));
    let parameters = address.to_le_bytes();
    let launch = Launch::new("test", grid, block, &parameters);
    let control = Control { instruction_budget: Some(1 << 30), ..Control::default() };
    device.launch(&program, &launch, control).unwrap_or_else(|error| panic!("{error}\n{ptx}"));
    device.read(address, buffer).unwrap();
}

/// With `VIA_NVCC` set, the module goes through CUDA C++.
pub fn run(module: Module, threads: usize, buffer: &mut [u8]) {
    if std::env::var_os("VIA_NVCC").is_some() {
        return simulate(&through_nvcc(module), threads, buffer);
    }
    let (target, ptx) = (module.symbols.target, compile(module, 1));
    assemble(&ptx, target);
    simulate(&ptx, threads, buffer);
}

pub fn random_bytes(rng: &mut Rng, count: usize) -> Vec<u8> {
    (0..count).map(|_| rng.u8(..)).collect()
}

pub fn ones(bits: u32) -> BigUint {
    (BigUint::from(1_u8) << bits) - 1_u8
}

/// Favours the numbers that find bugs: small ones, runs of ones, and those next to a power of two.
pub fn random_bits(rng: &mut Rng, bits: u32) -> BigUint {
    let uniform = BigUint::from_bytes_le(&random_bytes(rng, bits.div_ceil(8) as usize));
    let number = match rng.u8(..6) {
        0 => BigUint::from(rng.u32(..=bits)),
        1 => ones(rng.u32(..=bits)) + rng.u8(..3),
        2 => ones(rng.u32(..=bits)) << rng.u32(..bits),
        3 => uniform >> rng.u32(..bits),
        _ => uniform,
    };
    (if rng.u8(..5) == 0 { number ^ ones(bits) } else { number }) & ones(bits)
}

pub fn constant(b: &mut Builder<'_>, ty: Type, bits: &BigUint) -> Value {
    b.func.constant_from_limbs(ty, &bits.to_u64_digits(), 0)
}

pub fn bits_of(ty: Type) -> u32 {
    ty.bits(PointerWidths::LONG)
}

/// An operation on operands of one type.
#[derive(Clone, Debug)]
pub struct Operation {
    pub op: Op,
    pub arity: usize,
    pub result: Type,
    /// Stands in for the last operand.
    pub constant: Option<BigUint>,
}

impl Operation {
    pub fn new(op: Op, arity: usize, result: Type) -> Self {
        Self { op, arity, result, constant: None }
    }
}

/// Applies each operation to each row of operands, and asks `is_right` about the operands and the result.
///
/// An integer operand is cut from a longer one, so that the spare bits of its register are set at random.
pub fn check_operations(
    target: &str,
    ty: Type,
    operations: &[Operation],
    rows: &[[BigUint; 3]],
    is_right: impl Fn(&Operation, &[BigUint], &BigUint) -> bool,
) {
    let bits = bits_of(ty);
    let widest = operations.iter().map(|operation| bits_of(operation.result)).fold(bits, u32::max);
    let cell = widest.div_ceil(8).next_multiple_of(32) as usize;
    let stride = cell * (3 + operations.len());
    let mut module = module(target);
    kernel(&mut module, stride, |b, row| {
        let operands = [0, 1, 2].map(|index| {
            let address = b.field(row, index * cell as u64);
            let stored = if ty.is_int() { Type::int(bits.next_multiple_of(64)) } else { ty };
            let value = b.load(Access::plain(ALIGNED), address, stored);
            b.convert(Op::Trunc, value, ty)
        });
        for (index, operation) in operations.iter().enumerate() {
            let mut args = operands[..operation.arity].to_vec();
            if let Some(bits) = &operation.constant {
                args[operation.arity - 1] = constant(b, ty, bits);
            }
            if operation.op == Op::Select {
                let bits = b.to_int(args[0]);
                args[0] = b.convert(Op::Trunc, bits, Type::BOOL);
            }
            let result = b.pure(operation.op, Flags::NONE, &args, operation.result);
            let address = b.field(row, ((3 + index) * cell) as u64);
            b.store(Access::plain(ALIGNED), address, result);
        }
    });

    let (mut buffer, mut rng) = (vec![0; stride * rows.len()], Rng::with_seed(1));
    for (row, operands) in buffer.chunks_mut(stride).zip(rows) {
        for (cell, operand) in row.chunks_mut(cell).zip(operands) {
            let bytes = (BigUint::from(rng.u64(..)) << bits | operand).to_bytes_le();
            cell.iter_mut().zip(bytes).for_each(|(to, from)| *to = from);
        }
    }
    run(module, rows.len(), &mut buffer);
    for (row, operands) in buffer.chunks(stride).zip(rows) {
        for (cell, operation) in row.chunks(cell).skip(3).zip(operations) {
            let (mut args, result) = (operands[..operation.arity].to_vec(), BigUint::from_bytes_le(cell));
            if let Some(bits) = &operation.constant {
                args[operation.arity - 1] = bits.clone();
            }
            assert!(is_right(operation, &args, &result), "{target}, {ty}: {operation:x?} of {args:x?} gave {result:x}");
        }
    }
}
