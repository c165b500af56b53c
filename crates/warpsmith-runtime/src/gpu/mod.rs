//! A GPU as a [`Device`], through the CUDA driver.

mod driver;

use std::ffi::{CStr, CString, OsStr, c_int};
use std::ptr::{null_mut, without_provenance_mut};
use std::time::Duration;

use warpsmith_ptx::{Target, Variant};
use warpsmith_sim::{Control, Finding, Kernel, Launch, Program, Watch};

use self::driver::{Driver, Handle};
use crate::{Cost, Device, Error, Module};

const DRIVER_LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
const LOG_BYTES: usize = 16 << 10;
/// Several times any GPU's L2 cache. Triton's benchmarks write as much.
const FLUSH_BYTES: u64 = 256 << 20;
const DEFAULT_STREAM: Handle = null_mut();

/// The first GPU that the driver shows. Any thread but the one that opened it must [attach](Gpu::attach) first.
pub struct Gpu {
    driver: Driver,
    device: c_int,
    context: Handle,
    name: String,
    target: Target,
    multiprocessors: u32,
    shared_limit: u32,
    is_optimizer_off: bool,
    /// The events that mark the start and the end of a sequence.
    events: Vec<Handle>,
    is_clock_running: bool,
    allocations: Vec<u64>,
    /// The allocation that is written to flush the cache.
    flush_address: Option<u64>,
    modules: Vec<(Handle, Vec<Kernel>)>,
}

// SAFETY: the driver's handles belong to the context and not to a thread. Without the context, calls only fail.
unsafe impl Send for Gpu {}

impl Gpu {
    pub fn open() -> Result<Self, Error> {
        Self::open_with_driver(DRIVER_LIBRARY.as_ref())
    }

    pub fn open_with_driver(library: &OsStr) -> Result<Self, Error> {
        let driver =
            Driver::load(library).map_err(|error| Error::Driver(format!("cannot load the CUDA driver: {error}")))?;
        let (mut device, mut major, mut minor, mut shared_limit, mut name) = (0, 0, 0, 0, [0u8; 256]);
        let mut multiprocessors = 0;
        // SAFETY: each pointer is to a local of the type and size that the call asks for.
        unsafe {
            driver.init(0)?;
            driver.device(&mut device, 0)?;
            driver.device_name(name.as_mut_ptr().cast(), name.len() as c_int, device)?;
            driver.device_attribute(&mut major, driver::COMPUTE_CAPABILITY_MAJOR, device)?;
            driver.device_attribute(&mut minor, driver::COMPUTE_CAPABILITY_MINOR, device)?;
            driver.device_attribute(&mut multiprocessors, driver::MULTIPROCESSOR_COUNT, device)?;
            driver.device_attribute(&mut shared_limit, driver::MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, device)?;
        }
        let (name, sm, shared_limit) = (text_before_nul(&name), major * 10 + minor, shared_limit as u32);
        // The driver compiles portable PTX for any later GPU, so one newer than our table still runs.
        let target = Target::all()
            .filter(|target| target.variant() == Variant::Portable && c_int::from(target.sm()) <= sm)
            .last()
            .ok_or_else(|| {
                Error::Driver(format!("{name} is an sm_{sm}; warpsmith needs {} or newer", Target::SM_75))
            })?;

        let mut context = null_mut();
        // SAFETY: `context` is a local. From here on, `drop` releases it.
        unsafe { driver.retain_context(&mut context, device)? };
        let mut gpu = Self {
            driver,
            device,
            context,
            name,
            target,
            multiprocessors: multiprocessors as u32,
            shared_limit,
            is_optimizer_off: false,
            events: vec![],
            is_clock_running: false,
            allocations: vec![],
            flush_address: None,
            modules: vec![],
        };
        // SAFETY: the driver has just made the context.
        unsafe { gpu.driver.set_context(context)? };
        for _ in 0..2 {
            let mut event = null_mut();
            // SAFETY: `event` is a local.
            unsafe { gpu.driver.create_event(&mut event, 0)? };
            gpu.events.push(event);
        }
        Ok(gpu)
    }

    /// Turns off the optimizer of the driver's compiler, to tell its faults from those of the PTX.
    pub fn without_optimizer(mut self) -> Self {
        self.is_optimizer_off = true;
        self
    }

    /// Lets this thread use the GPU, and waits for the work that other libraries have given it on any stream.
    pub fn attach(&mut self) -> Result<(), Error> {
        // SAFETY: the context is retained until `drop`.
        unsafe { self.driver.set_context(self.context).and_then(|()| self.driver.synchronize()) }
    }

    /// Marks the start of a sequence just before its first work, so that the host's preparations are not timed.
    fn start_clock(&mut self) -> Result<(), Error> {
        if std::mem::replace(&mut self.is_clock_running, true) {
            return Ok(());
        }
        // SAFETY: the event is this context's.
        unsafe { self.driver.record_event(self.events[0], DEFAULT_STREAM) }
    }
}

impl Device for Gpu {
    fn name(&self) -> &str {
        &self.name
    }

    fn target(&self) -> Target {
        self.target
    }

    fn multiprocessors(&self) -> u32 {
        self.multiprocessors
    }

    fn watch(&mut self, watch: Watch) -> Result<(), Error> {
        if watch.sanitize {
            return Err(Error::Request(format!(
                "the sanitizer is part of the simulator, and cannot run on {}",
                self.name
            )));
        }
        Ok(())
    }

    fn take_findings(&mut self) -> Vec<Finding> {
        Vec::new()
    }

    fn allocate(&mut self, size: u64, _name: &str) -> Result<u64, Error> {
        let mut address = 0;
        // SAFETY: `address` is a local. The driver refuses a size of zero.
        unsafe { self.driver.allocate(&mut address, size.max(1) as usize)? };
        self.allocations.push(address);
        Ok(address)
    }

    fn free(&mut self, address: u64) -> Result<(), Error> {
        let index = self.allocations.iter().rposition(|&known| known == address);
        self.allocations.remove(index.ok_or_else(|| Error::Request(format!("no allocation starts at {address:#x}")))?);
        // SAFETY: the address is a live allocation. The driver waits for the work that may still use it.
        unsafe { self.driver.free(address) }
    }

    fn fill(&mut self, address: u64, element: &[u8], count: u64) -> Result<(), Error> {
        self.start_clock()?;
        let (count, (words, rest)) = (count as usize, element.as_chunks());
        let words: Vec<u32> = words.iter().copied().map(u32::from_le_bytes).collect();
        // SAFETY: the driver checks the range.
        unsafe {
            match (&words[..], rest) {
                _ if count == 0 => Ok(()),
                ([], &[byte]) => self.driver.fill_8(address, byte, count),
                ([], &[low, high]) => self.driver.fill_16(address, u16::from_le_bytes([low, high]), count),
                ([first, others @ ..], []) if others.iter().all(|word| word == first) => {
                    self.driver.fill_32(address, *first, count * words.len())
                }
                // Each word of the element is a column.
                (_, []) => (words.iter().zip((address..).step_by(4)))
                    .try_for_each(|(&word, column)| self.driver.fill_rows_32(column, element.len(), word, 1, count)),
                _ => Err(Error::Request(format!("cannot fill with elements of {} bytes", element.len()))),
            }
        }
    }

    fn copy(&mut self, to: u64, from: u64, size: u64) -> Result<(), Error> {
        self.start_clock()?;
        // SAFETY: the driver checks both ranges.
        unsafe { self.driver.copy(to, from, size as usize) }
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Error> {
        // SAFETY: the host side is a slice, and the driver checks the device side.
        unsafe { self.driver.write(address, bytes.as_ptr(), bytes.len()) }
    }

    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Error> {
        // SAFETY: the host side is a slice, and the driver checks the device side.
        unsafe { self.driver.read(bytes.as_mut_ptr(), address, bytes.len()) }
    }

    fn load(&mut self, ptx: &str) -> Result<Module, Error> {
        let image = c_string(ptx)?;
        let (mut handle, mut log) = (null_mut(), vec![0u8; LOG_BYTES]);
        let mut options =
            [driver::JIT_ERROR_LOG_BUFFER, driver::JIT_ERROR_LOG_BUFFER_SIZE_BYTES, driver::JIT_OPTIMIZATION_LEVEL];
        let mut values = [log.as_mut_ptr().cast(), without_provenance_mut(log.len()), without_provenance_mut(0)];
        let count = if self.is_optimizer_off { 3 } else { 2 };
        // SAFETY: the image ends in a NUL, both arrays have three entries, and the log has the size that they state.
        unsafe {
            self.driver.load_module(&mut handle, image.as_ptr(), count, options.as_mut_ptr(), values.as_mut_ptr())
        }
        .map_err(|error| Error::Driver(format!("{error}\n{}", text_before_nul(&log)).trim_end().to_owned()))?;
        let module = Module(self.modules.len());
        self.modules.push((handle, Vec::new()));
        // The driver does not tell the types of parameters. The simulator reads them, even where it cannot run the code.
        self.modules[module.0].1 = Program::declared_kernels(ptx).map_err(Error::Ptx)?;
        Ok(module)
    }

    fn kernels(&self, module: Module) -> &[Kernel] {
        &self.modules[module.0].1
    }

    fn enqueue(&mut self, module: Module, launch: &Launch, _control: Control) -> Result<(), Error> {
        let &Launch { grid, block, dynamic_shared_bytes: shared, .. } = launch;
        let (handle, kernels) = &self.modules[module.0];
        let kernel = kernels
            .iter()
            .find(|kernel| kernel.name == launch.kernel)
            .ok_or_else(|| Error::Request(format!("no kernel is named `{}`", launch.kernel)))?;
        // The driver would only say "invalid argument".
        launch.check(kernel, self.shared_limit).map_err(Error::Request)?;
        let mut parameters: Vec<_> =
            kernel.parameters.iter().map(|parameter| launch.parameters[parameter.offset as usize..].as_ptr()).collect();

        let (driver, name, list) = (&self.driver, c_string(launch.kernel)?, parameters.as_mut_ptr());
        let ([x, y, z], [width, height, depth], mut function) = (grid.into(), block.into(), null_mut());
        // SAFETY: the handles are this context's, and there is a pointer to enough bytes for each parameter.
        unsafe {
            driver.function(&mut function, *handle, name.as_ptr())?;
            // Without this, a kernel gets no more than 48 KiB.
            driver.set_function_attribute(function, driver::MAX_DYNAMIC_SHARED_SIZE_BYTES, shared as c_int)?;
            self.start_clock()?;
            let driver = &self.driver;
            if launch.is_cooperative {
                driver.launch_cooperative(function, x, y, z, width, height, depth, shared, DEFAULT_STREAM, list)
            } else {
                driver.launch(function, x, y, z, width, height, depth, shared, DEFAULT_STREAM, list, null_mut())
            }
        }
    }

    fn flush_cache(&mut self) -> Result<(), Error> {
        let address = self.flush_address.map_or_else(|| self.allocate(FLUSH_BYTES, "flush"), Ok)?;
        self.flush_address = Some(address);
        self.fill(address, &[0; 4], FLUSH_BYTES / 4)
    }

    fn begin(&mut self) -> Result<(), Error> {
        self.is_clock_running = false;
        Ok(())
    }

    fn finish(&mut self) -> Result<Cost, Error> {
        self.start_clock()?;
        self.is_clock_running = false;
        let mut milliseconds = 0.0;
        // SAFETY: the events are this context's, and `milliseconds` is a local.
        unsafe {
            self.driver.record_event(self.events[1], DEFAULT_STREAM)?;
            // This also flushes `printf`, and reports a kernel's fault.
            self.driver.synchronize()?;
            self.driver.elapsed_time(&mut milliseconds, self.events[0], self.events[1])?;
        }
        Ok(Cost { time: Duration::from_secs_f64(f64::from(milliseconds) / 1e3), simulation: None })
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        // SAFETY: each handle came from this driver and is given back once.
        // After a kernel's fault every call fails, and that fault has been reported already.
        unsafe {
            _ = self.driver.set_context(self.context);
            self.allocations.iter().for_each(|&address| _ = self.driver.free(address));
            self.modules.iter().for_each(|&(module, _)| _ = self.driver.unload_module(module));
            self.events.iter().for_each(|&event| _ = self.driver.destroy_event(event));
            _ = self.driver.release_context(self.device);
        }
    }
}

fn c_string(text: &str) -> Result<CString, Error> {
    CString::new(text).map_err(|_| Error::Request("the PTX holds a NUL byte".to_owned()))
}

fn text_before_nul(buffer: &[u8]) -> String {
    String::from_utf8_lossy(CStr::from_bytes_until_nul(buffer).map_or(buffer, CStr::to_bytes)).into_owned()
}
