//! The `.npy` buffers of a launch, on their way to the device and back.

use std::ffi::OsStr;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use warpsmith_runtime::{Argument, Array, Device};

use crate::cli::failure::{Failure, Result};
use crate::cli::output;
use crate::cli::value::read_array;

#[derive(Default)]
pub struct Buffers {
    /// One for each file, however often it is named: two arguments that name the same file alias each other.
    buffers: Vec<Buffer>,
    /// Each way in which the arguments spell a file, with the index of its buffer.
    spellings: Vec<(PathBuf, usize)>,
}

struct Buffer {
    real_path: PathBuf,
    input: Array,
    address: u64,
}

impl Buffers {
    /// Reads the files that the arguments name, and allocates room for each on the device.
    pub fn allocate(arguments: &[Argument], device: &mut dyn Device) -> Result<Self> {
        let mut this = Self::default();
        for path in arguments.iter().flat_map(Argument::buffers) {
            let real_path = path.canonicalize().map_err(Failure::cannot("read", path))?;
            let index = this.buffers.iter().position(|buffer| buffer.real_path == real_path);
            this.spellings.push((path.to_owned(), index.unwrap_or(this.buffers.len())));
            if index.is_none() {
                let input = read_array(path)?;
                let address = device.allocate(input.data().len() as u64, &file_name(path).to_string_lossy());
                this.buffers.push(Buffer { real_path, input, address: address.map_err(Failure::cannot("use", path))? });
            }
        }
        Ok(this)
    }

    pub fn address(&self, path: &Path) -> u64 {
        let (_, index) = self.spellings.iter().find(|(known, _)| known == path).expect("every buffer is allocated");
        self.buffers[*index].address
    }

    /// Gives each buffer on the device the content of its file.
    pub fn upload(&self, device: &mut dyn Device) -> Result {
        self.buffers
            .iter()
            .try_for_each(|buffer| device.write(buffer.address, buffer.input.data()))
            .map_err(Failure::new)
    }

    /// What the device now holds, one array for each buffer.
    pub fn download(&self, device: &mut dyn Device) -> Result<Vec<Array>> {
        let download = |buffer: &Buffer| {
            let mut array = buffer.input.clone();
            device.read(buffer.address, array.data_mut()).map_err(Failure::new)?;
            Ok(array)
        };
        self.buffers.iter().map(download).collect()
    }

    /// The file in `folder` for each name of each buffer, unless two would collide or one is an input.
    pub fn destinations(&self, folder: &Path) -> Result<Vec<(PathBuf, usize)>> {
        let mut destinations: Vec<(PathBuf, usize)> = Vec::new();
        for (spelling, index) in &self.spellings {
            let path = folder.join(file_name(spelling));
            output::spare_inputs(&path, self.buffers.iter().map(|buffer| &buffer.real_path))?;
            match destinations.iter().find(|(taken, _)| *taken == path) {
                None => destinations.push((path, *index)),
                Some((_, owner)) if owner == index => {}
                Some(_) => {
                    let message = format!("two buffers would both be saved as `{}`; rename one", path.display());
                    return Err(Failure::usage(message));
                }
            }
        }
        Ok(destinations)
    }

    /// A line for each of the downloaded `results` that differs from its file.
    pub fn describe_changes(&self, results: &[Array]) -> String {
        let mut text = String::new();
        for (index, (buffer, result)) in self.buffers.iter().zip(results).enumerate() {
            let (changed, total) = result.count_changes(&buffer.input);
            if changed > 0 {
                let (path, _) = self.spellings.iter().find(|(_, i)| *i == index).expect("an argument named the buffer");
                _ = writeln!(text, "{}: {result} ({changed} of {total} changed)", path.display());
            }
        }
        text
    }
}

fn file_name(path: &Path) -> &OsStr {
    path.file_name().expect("the path ends in `.npy`")
}
