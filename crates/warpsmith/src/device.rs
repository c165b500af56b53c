//! Runs compiled code on the simulator or on a GPU.

use std::collections::HashMap;
use std::fmt;

use warpsmith_host::{Parameter, Usage};
use warpsmith_runtime::{self as runtime, Call, Control, Given, Gpu, Simulator, Tensor, Watch};

use crate::builder::{Space, Type};
use crate::{Argument, Array, DataType, Error, Options, Output, Target};

/// Which kernel to start, and in how many threads. By default that is one block of one thread.
#[derive(Clone, Debug)]
#[must_use]
pub struct Launch {
    kernel: String,
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
}

impl Launch {
    /// A launch of the kernel of this name.
    pub fn new(kernel: impl Into<String>) -> Self {
        Self { kernel: kernel.into(), grid: [1; 3], block: [1; 3], shared_bytes: 0 }
    }

    /// The number of blocks along x, and perhaps y and z.
    pub fn grid<const AXES: usize>(self, blocks: [u32; AXES]) -> Self {
        Self { grid: in_three_axes(blocks), ..self }
    }

    /// The number of threads in a block along x, and perhaps y and z.
    pub fn block<const AXES: usize>(self, threads: [u32; AXES]) -> Self {
        Self { block: in_three_axes(threads), ..self }
    }

    /// The dynamic shared memory of each block.
    pub fn shared_bytes(self, bytes: u32) -> Self {
        Self { shared_bytes: bytes, ..self }
    }
}

fn in_three_axes<const AXES: usize>(extents: [u32; AXES]) -> [u32; 3] {
    const { assert!(AXES <= 3, "a launch has at most three axes") };
    std::array::from_fn(|axis| extents.get(axis).copied().unwrap_or(1))
}

/// The simulator, or a GPU. It stays on the thread that opened it.
///
/// It loads each [`Output`] at its first use and keeps it, so a module's variables last from one launch to the next.
pub struct Device {
    inner: Box<dyn runtime::Device>,
    /// By their PTX.
    modules: HashMap<String, runtime::Module>,
}

impl Device {
    fn new(inner: impl runtime::Device + 'static) -> Self {
        Self { inner: Box::new(inner), modules: HashMap::new() }
    }

    /// Runs kernels on the CPU, as an `sm_90` would. It stops at an access that is out of bounds or misaligned.
    pub fn simulator() -> Self {
        Self::new(Simulator::default())
    }

    /// A slower simulator, on which races and uses of uninitialized memory are errors too.
    pub fn sanitizer() -> Self {
        let mut device = Self::simulator();
        device.inner.watch(Watch { sanitize: true, ..Watch::default() }).expect("the simulator can sanitize");
        device
    }

    /// The first GPU. A kernel runs there unchecked, but can reach none of the caller's memory.
    ///
    /// # Errors
    ///
    /// If NVIDIA's driver is missing, or finds no GPU.
    pub fn gpu() -> Result<Self, Error> {
        Gpu::open().map(Self::new).map_err(|why| Error::new(format_args!("no GPU to run on: {why}")))
    }

    /// The default options, fitted to this device: its target, and for a fusion its number of multiprocessors.
    pub fn options(&self) -> Options {
        let mut options = Options::default().target(Target(self.inner.target()));
        options.0.multiprocessors = Some(self.inner.multiprocessors());
        options
    }

    /// Runs one kernel to its end, with an argument for each parameter. What it prints goes to standard output.
    ///
    /// # Errors
    ///
    /// If the launch or an argument does not suit the kernel, or if the kernel faults. No slice has then changed.
    pub fn launch<'a>(
        &mut self,
        output: &Output,
        launch: &Launch,
        arguments: impl IntoIterator<Item = Argument<'a>>,
    ) -> Result<(), Error> {
        let (module, arguments) = (self.load(output)?, Vec::from_iter(arguments));
        let kernels = self.inner.kernels(module);
        let Some(kernel) = kernels.iter().find(|kernel| kernel.name == launch.kernel).cloned() else {
            let names = Vec::from_iter(kernels.iter().map(|kernel| format!("`{}`", kernel.name))).join(", ");
            return Err(Error::new(format_args!("no kernel is named `{}`; there are: {names}", launch.kernel)));
        };
        let signature = output.signatures.get(&kernel.name).map_or(&[][..], Vec::as_slice);
        for (index, argument) in arguments.iter().enumerate() {
            check_kernel_argument(argument, signature.get(index))
                .map_err(|why| Error::new(format_args!("argument {} of kernel `{}` {why}", index + 1, kernel.name)))?;
        }
        let mut addresses = Vec::new();
        let outcome = self.run_kernel(module, &kernel, launch, (&arguments, signature), &mut addresses);
        let freed = addresses.into_iter().try_for_each(|address| self.inner.free(address));
        let contents = self.with_findings(outcome.and_then(|contents| freed.map(|()| contents)))?;
        arguments
            .into_iter()
            .filter_map(|argument| argument.write_back)
            .zip(contents)
            .for_each(|(write, new)| write(&new));
        Ok(())
    }

    /// Gives the new content of each mutable array. What it allocates is in `addresses`, also after a failure.
    fn run_kernel(
        &mut self,
        module: runtime::Module,
        kernel: &runtime::Kernel,
        launch: &Launch,
        (arguments, signature): (&[Argument<'_>], &[(String, Type)]),
        addresses: &mut Vec<u64>,
    ) -> Result<Vec<Vec<u8>>, runtime::Error> {
        let mut values = Vec::new();
        for (index, Argument { dtype, bytes, is_array, .. }) in arguments.iter().enumerate() {
            if !is_array {
                values.push(runtime::Argument::number(*dtype, bytes.clone()));
                continue;
            }
            let name = signature.get(index).map_or_else(|| format!("argument {}", index + 1), |(name, _)| name.clone());
            let address = self.inner.allocate(bytes.len() as u64, &name)?;
            addresses.push(address);
            self.inner.write(address, bytes)?;
            values.push(runtime::Argument::pointer(*dtype, address));
        }
        let launch = runtime::Launch {
            kernel: &kernel.name,
            grid: launch.grid.into(),
            block: launch.block.into(),
            dynamic_shared_bytes: launch.shared_bytes,
            is_cooperative: false,
            parameters: &runtime::pack_parameters(kernel, &values, |_| unreachable!("no argument is a file"))?,
        };
        let mut printed = Vec::new();
        let outcome = self.inner.launch(module, &launch, Control { output: Some(&mut printed), ..Control::default() });
        print!("{}", String::from_utf8_lossy(&printed));
        outcome?;
        let arrays = arguments.iter().filter(|argument| argument.is_array).zip(addresses.iter());
        let read = |(argument, &address): (&Argument<'_>, _)| {
            let mut content = vec![0; argument.bytes.len()];
            self.inner.read(address, &mut content).map(|()| content)
        };
        arrays.filter(|(argument, _)| argument.write_back.is_some()).map(read).collect()
    }

    /// Runs an SDFG or a fusion, and returns the arrays that it makes. Sizes that follow from a shape may be left out.
    ///
    /// # Errors
    ///
    /// If an argument is missing or has the wrong type or shape, if an array that is written is not given as `&mut`,
    /// or if a kernel faults. No slice has then changed.
    pub fn call<'a>(
        &mut self,
        output: &Output,
        arguments: impl IntoIterator<Item = Argument<'a>>,
    ) -> Result<Vec<Array>, Error> {
        let program = output.compiled.host.as_ref().map(|host| &host.program);
        let program =
            program.ok_or_else(|| Error::new("only an SDFG or a fusion can be called; launch a kernel instead"))?;
        let (mut in_order, wanted) = (program.inputs(), program.inputs().count());
        let (mut given, mut write_backs) = (Vec::new(), HashMap::new());
        for argument in arguments {
            let name = argument.name.or_else(|| Some(&program.declaration(in_order.next()?).name));
            let name = name
                .ok_or_else(|| Error::new(format_args!("`{}` takes {wanted} arguments, and no more", program.name)))?;
            let layout = argument.layout().map_err(|why| Error::new(format_args!("`{name}` {why}")))?;
            let is_written = |parameter: &Parameter| {
                matches!(parameter, Parameter::Array(array) if array.usage == Usage::Update)
                    && program.declaration(parameter).name == name
            };
            if argument.write_back.is_none() && program.parameters.iter().any(is_written) {
                return Err(Error::new(format_args!(
                    "`{}` writes `{name}`, so it must be a `&mut` slice",
                    program.name
                )));
            }
            let value = match argument.is_array {
                true => Given::Array(Tensor { layout, data: argument.bytes.into() }),
                false => argument.number(),
            };
            given.push((name, value));
            write_backs.extend(argument.write_back.map(|write| (name, write)));
        }
        let (call, module) = (Call::bind(program, given).map_err(Error::new)?, self.load(output)?);
        let outcome = call.start(&mut *self.inner, module).and_then(|mut execution| {
            execution.run(&mut ())?;
            let fetched = execution.fetch(|usage| usage != Usage::Read)?;
            Ok(Vec::from_iter(fetched.into_iter().map(|fetched| Array::new(fetched.name, fetched.tensor))))
        });
        let mut results = self.with_findings(outcome)?;
        results.retain(|array| write_backs.remove(array.name()).map(|write| write(array.bytes())).is_none());
        Ok(results)
    }

    fn load(&mut self, output: &Output) -> Result<runtime::Module, Error> {
        if let Some(&module) = self.modules.get(output.ptx()) {
            return Ok(module);
        }
        let module = self.inner.load(output.ptx()).map_err(Error::new)?;
        self.modules.insert(output.ptx().to_owned(), module);
        Ok(module)
    }

    /// Makes one error of all that the sanitizer found and of what ended the run.
    fn with_findings<T>(&mut self, outcome: Result<T, runtime::Error>) -> Result<T, Error> {
        let mut reports = Vec::from_iter(self.inner.take_findings().iter().map(ToString::to_string));
        match outcome {
            Ok(value) if reports.is_empty() => return Ok(value),
            Ok(_) => {}
            Err(error) => reports.push(error.to_string()),
        }
        Err(Error::new(reports.join("\nerror: ")))
    }
}

/// PTX tells only the sizes of parameters, but of a kernel from the builder the types are known.
fn check_kernel_argument(argument: &Argument<'_>, parameter: Option<&(String, Type)>) -> Result<(), String> {
    argument.layout()?;
    if let Some(name) = argument.name {
        return Err(format!("is named `{name}`, but a kernel takes its arguments in order"));
    }
    let Some((name, ty)) = parameter else { return Ok(()) };
    let (own, what) = (DataType::of(argument.dtype), if argument.is_array { "an array of " } else { "" });
    match *ty {
        Type::Number(number) if !argument.is_array && number == own => Ok(()),
        Type::Pointer(space, element) if argument.is_array && element == own => {
            let may_be_lost = space != Space::ReadOnly && argument.write_back.is_none();
            if may_be_lost { Err(format!("must be a `&mut` slice, since `{name}` is `{ty}`")) } else { Ok(()) }
        }
        _ => Err(format!("is {what}`{own}`, but `{name}` is `{ty}`")),
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({})", self.inner.name())
    }
}
