//! NumPy's `.npy` files, which hold the buffers of a launch.

use std::fmt;

use warpsmith_host::{Class, DType, Number};

use crate::npy::Header;
use crate::{Layout, Tensor};

/// How many elements a view shows from each end of a long array.
const SHOWN_AT_EACH_END: usize = 4;

/// A whole `.npy` file. Its header is never rewritten, so dtype, shape and order survive a launch.
#[derive(Clone)]
pub struct Array {
    file: Vec<u8>,
    data_start: usize,
    header: Header,
}

impl Array {
    pub fn from_npy(file: Vec<u8>) -> Result<Self, String> {
        let (header, data) = Header::split(&file)?;
        if header.element.array_bytes(&header.shape) != data.len() as u64 {
            return Err(format!("its {} bytes of data do not fit its shape {:?}", data.len(), header.shape));
        }
        Ok(Self { data_start: file.len() - data.len(), file, header })
    }

    pub fn from_tensor(tensor: &Tensor<'_>) -> Self {
        let layout = Layout::dense(tensor.layout.dtype, tensor.layout.shape.clone());
        let file = [&Header::write(layout.dtype, &layout.shape), &*tensor.laid_out(&layout)].concat();
        let mut array = Self::from_npy(file).expect("the header fits the data");
        // The file cannot say `bfloat16`, but a view of it can.
        array.header.element.dtype = Some(layout.dtype);
        array
    }

    /// `None` unless the elements are plain numbers.
    pub fn as_tensor(&self) -> Option<Tensor<'_>> {
        let Header { element, shape, is_fortran_order } = &self.header;
        let mut layout = Layout::dense(element.dtype?, shape.clone());
        if *is_fortran_order {
            layout.strides = Layout::dense(layout.dtype, shape.iter().rev().copied().collect()).strides;
            layout.strides.reverse();
        }
        Some(Tensor { layout, data: self.data().into() })
    }

    pub fn as_npy(&self) -> &[u8] {
        &self.file
    }

    /// The elements, in the order in which the file stores them.
    pub fn data(&self) -> &[u8] {
        &self.file[self.data_start..]
    }

    pub fn data_mut(&mut self) -> &mut [u8] {
        &mut self.file[self.data_start..]
    }

    fn elements(&self) -> std::slice::ChunksExact<'_, u8> {
        self.data().chunks_exact(self.header.element.bytes.max(1) as usize)
    }

    /// How many elements differ from those of `other`, and how many there are.
    pub fn count_changes(&self, other: &Self) -> (usize, usize) {
        (self.elements().zip(other.elements()).filter(|(a, b)| a != b).count(), self.elements().len())
    }
}

/// A view on one line, such as `f32[2, 500] = [0.0, 1.0, 2.0, 3.0, ..., 996.0, 997.0, 998.0, 999.0]`.
impl fmt::Display for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dtype = self.header.element.dtype;
        let show = |element| show_element(dtype, element);
        let shown: Vec<String> = match self.elements().len() {
            count if count <= 4 * SHOWN_AT_EACH_END => self.elements().map(show).collect(),
            count => (self.elements().take(SHOWN_AT_EACH_END).map(show))
                .chain(["...".to_owned()])
                .chain(self.elements().skip(count - SHOWN_AT_EACH_END).map(show))
                .collect(),
        };
        write!(f, "{}{:?} = [{}]", dtype.map_or("bytes", DType::short_name), self.header.shape, shown.join(", "))
    }
}

fn show_element(dtype: Option<DType>, bytes: &[u8]) -> String {
    let Some(dtype) = dtype else { return bytes.iter().map(|byte| format!("{byte:02x}")).collect() };
    let float =
        |value: f64| if dtype.part() == DType::F64 { format!("{value:?}") } else { format!("{:?}", value as f32) };
    match Number::read(bytes, dtype) {
        Number::Int(value) if dtype.class() == Class::Bool => (value != 0).to_string(),
        Number::Int(value) if dtype.class() == Class::Unsigned => (value as u64).to_string(),
        Number::Int(value) => value.to_string(),
        Number::Float(value) => float(value),
        Number::Complex(real, imaginary) => format!("({}, {})", float(real), float(imaginary)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn array(descr: &str, shape: &str, data: &[u8]) -> Result<Array, String> {
        let header = format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}\n");
        Array::from_npy(
            [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat(),
        )
    }

    #[test]
    fn views_show_type_shape_and_ends() {
        let view = |descr, shape, data: &[u8]| array(descr, shape, data).unwrap().to_string();
        assert_eq!(view("'<i2'", "(1, 2)", &[0xff, 0xff, 7, 0]), "i16[1, 2] = [-1, 7]");
        assert_eq!(view("'<f2'", "()", &[0x00, 0x3e]), "f16[] = [1.5]");
        let tensor = Tensor { layout: Layout::dense(DType::BF16, vec![1]), data: vec![0xc0, 0x3f].into() };
        assert_eq!(Array::from_tensor(&tensor).to_string(), "bf16[1] = [1.5]");
        assert_eq!(view("'|b1'", "(2,)", &[1, 0]), "bool[2] = [true, false]");
        assert_eq!(view("'<c8'", "(1,)", &[0, 0, 0x80, 0x3f, 0, 0, 0, 0xc0]), "c64[1] = [(1.0, -2.0)]");
        assert_eq!(view("'<f8'", "(0, 3)", &[]), "f64[0, 3] = []");
        assert_eq!(view("[('a', '|u1'), ('b', '<u2')]", "(1,)", &[1, 2, 3]), "bytes[1] = [010203]");
        assert_eq!(view("'|u1'", "(20,)", &Vec::from_iter(0..20)), "u8[20] = [0, 1, 2, 3, ..., 16, 17, 18, 19]");
    }

    #[test]
    fn files_that_a_gpu_cannot_take_are_refused() {
        let why = |descr: &str, shape, data: &[u8]| array(descr, shape, data).err().unwrap();
        assert!(why("'<f4'", "(2,)", &[0; 7]).contains("do not fit its shape [2]"));
        assert!(why("'>f4'", "(1,)", &[0; 4]).contains("big-endian"));
        assert!(why("[('a', '>u2')]", "(1,)", &[0; 2]).contains("big-endian"));
        assert!(why(&"[".repeat(400), "(1,)", &[]).contains("malformed"));
        assert!(why("'<f4'", "(4294967296, 4294967296)", &[]).contains("do not fit"));
        assert!(why("'|O'", "(1,)", &[0; 8]).contains("Python objects"));
        assert!(Array::from_npy(b"1,2,3\n".to_vec()).err().unwrap().contains("not a .npy file"));
    }
}
