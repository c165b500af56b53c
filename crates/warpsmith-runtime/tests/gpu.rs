//! The GPU device, driven against `mock_driver.c`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;
use warpsmith_runtime::{Control, Cost, Device, Dim3, Error, Gpu, Launch, Simulator, Watch, pack_parameters};

const FILL: &str = "
.version 7.8
.target sm_80
.address_size 64
.visible .entry fill(.param .u8 value, .param .u64 out) { ret; }
";

/// A driver of its own for each test, since the mock keeps its state in globals.
struct MockDriver {
    library: PathBuf,
    _folder: TempDir,
}

impl MockDriver {
    /// Builds a driver whose GPU has this compute capability, or that has no GPU if it is 0.
    fn new(sm: u32) -> Self {
        let folder = TempDir::new().unwrap();
        let library = folder.path().join("libmockcuda.so");
        let headers = Path::new(&std::env::var_os("CUDA_HOME").unwrap()).join("include");
        let built = Command::new("cc")
            .args(["-shared", "-fPIC", "-Wall", "-Werror", "-Werror=missing-prototypes", &format!("-DSM={sm}")])
            .args([Path::new("-I"), &headers, Path::new("tests/mock_driver.c"), Path::new("-o"), &library])
            .status();
        assert!(built.unwrap().success(), "the mock needs cuda.h; `cargo xtask test` installs it");
        Self { library, _folder: folder }
    }

    fn open(&self) -> Result<Gpu, Error> {
        Gpu::open_with_driver(self.library.as_os_str())
    }
}

fn fill(gpu: &mut Gpu, out: u64, shared_kib: u32) -> Result<Cost, Error> {
    let module = gpu.load(FILL)?;
    let arguments = ["u8:42", "out.npy"].map(|text| text.parse().unwrap());
    let parameters = &pack_parameters(&gpu.kernels(module)[0], &arguments, |_| out)?;
    let (grid, block) = (Dim3::new(1, 2, 3), Dim3::new(4, 5, 6));
    let launch = Launch {
        kernel: "fill",
        grid,
        block,
        dynamic_shared_bytes: shared_kib << 10,
        parameters,
        is_cooperative: false,
    };
    gpu.launch(module, &launch, Control::default())
}

#[test]
fn a_launch_reaches_the_driver_whole_and_everything_is_given_back() {
    let driver = MockDriver::new(86);
    // SAFETY: the library is our mock, which defines this function.
    let library = unsafe { libloading::Library::new(&driver.library) }.unwrap();
    // SAFETY: as above.
    let live_handles = unsafe { library.get::<extern "C" fn() -> i32>(b"mock_live_handles") }.unwrap();

    let mut gpu = driver.open().unwrap();
    assert_eq!((gpu.name(), gpu.target().to_string().as_str()), ("Mock GPU", "sm_86"));
    gpu.allocate(0, "empty").unwrap();
    let (out, mut bytes) = (gpu.allocate(9, "out").unwrap(), [0; 9]);
    gpu.write(out, &[9; 9]).unwrap();
    assert_eq!(fill(&mut gpu, out, 64).unwrap().time, Duration::from_micros(2500));
    gpu.read(out, &mut bytes).unwrap();
    assert_eq!(bytes, [42, 1, 2, 3, 4, 5, 6, 64, 9]);

    assert_eq!(live_handles(), 6, "a context, two events, two buffers and a module");
    drop(gpu);
    assert_eq!(live_handles(), 0);
}

#[test]
fn both_devices_fill_copy_and_free_alike() {
    let driver = MockDriver::new(90);
    let devices: [&mut dyn Device; 2] = [&mut driver.open().unwrap(), &mut Simulator::default()];
    for device in devices {
        for element in [&[7][..], &[1, 2], &[1, 2, 3, 4], &[5; 8], &[1, 2, 3, 4, 5, 6, 7, 8]] {
            let (first, second) = (device.allocate(48, "first").unwrap(), device.allocate(48, "second").unwrap());
            device.write(first, &[0; 48]).unwrap();
            device.fill(first + 8, element, 5).unwrap();
            device.copy(second, first, 48).unwrap();
            device.free(first).unwrap();
            assert!(device.free(first).is_err());
            let (mut bytes, mut expected) = ([9; 48], [vec![0; 8], element.repeat(5)].concat());
            device.read(second, &mut bytes).unwrap();
            expected.resize(48, 0);
            assert_eq!(bytes[..], expected, "on {}", device.name());
        }
    }
}

#[test]
fn a_sequence_is_timed_as_a_whole() {
    let driver = MockDriver::new(90);
    let mut gpu = driver.open().unwrap();
    let (module, out, one) = (gpu.load(FILL).unwrap(), gpu.allocate(8, "out").unwrap(), Dim3::new(1, 1, 1));
    let parameters = [0, out].map(u64::to_le_bytes);
    gpu.begin().unwrap();
    for is_cooperative in [false, true] {
        let launch = Launch { is_cooperative, ..Launch::new("fill", one, one, parameters.as_flattened()) };
        gpu.enqueue(module, &launch, Control::default()).unwrap();
    }
    assert_eq!(gpu.finish().unwrap().time, Duration::from_micros(7500));
    assert!(gpu.watch(Watch { sanitize: true, traffic: false }).is_err());
}

#[test]
fn flushing_the_cache_is_not_timed() {
    let driver = MockDriver::new(90);
    let mut gpu = driver.open().unwrap();
    let out = gpu.allocate(8, "out").unwrap();
    gpu.flush_cache().unwrap();
    assert_eq!(fill(&mut gpu, out, 0).unwrap().time, Duration::from_micros(2500));
}

#[test]
fn failures_carry_the_drivers_words() {
    let driver = MockDriver::new(90);
    let mut gpu = driver.open().unwrap();
    assert_eq!(
        gpu.load("nonsense").unwrap_err().to_string(),
        "cuModuleLoadDataEx failed: as planned (CUDA_ERROR_INVALID_PTX)\nline 1; fatal: Missing .version directive"
    );
    assert!(fill(&mut gpu, 0, 100).unwrap_err().to_string().contains("the limit is 101376"));
    assert!(fill(&mut gpu, 0, 0).unwrap_err().to_string().contains("CUDA_ERROR_ILLEGAL_ADDRESS"));
}

#[test]
fn a_gpu_newer_than_every_target_gets_the_newest() {
    assert_eq!(MockDriver::new(130).open().unwrap().target().to_string(), "sm_121");
}

#[test]
fn no_driver_no_device_and_an_old_gpu_each_say_so() {
    let why = |opened: Result<Gpu, Error>| opened.err().unwrap().to_string();
    assert!(why(Gpu::open_with_driver("./missing.so".as_ref())).contains("cannot load the CUDA driver"));
    assert!(why(MockDriver::new(0).open()).contains("CUDA_ERROR_NO_DEVICE"));
    assert_eq!(why(MockDriver::new(70).open()), "Mock GPU is an sm_70; warpsmith needs sm_75 or newer");
}
