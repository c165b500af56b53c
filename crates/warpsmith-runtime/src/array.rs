//! NumPy's `.npy` files, which hold the buffers of a launch.

use std::fmt;

use npyz::{DType, Endianness, NpyHeader, TypeChar, WriteOptions, WriterBuilder};
use rustc_apfloat::ieee::{Half, Single};
use rustc_apfloat::{Float, FloatConvert};
use warpsmith_host::{self as host, Class};

use crate::{Layout, Tensor};

/// How many elements a view shows from each end of a long array.
const SHOWN_AT_EACH_END: usize = 4;

/// The time that `npyz` takes grows exponentially with the depth of brackets. This allows five levels of records.
const DEEPEST_HEADER: i64 = 12;

const CLASSES: [(Class, TypeChar); 5] = [
    (Class::Bool, TypeChar::Bool),
    (Class::Signed, TypeChar::Int),
    (Class::Unsigned, TypeChar::Uint),
    (Class::Float, TypeChar::Float),
    (Class::Complex, TypeChar::Complex),
];

/// A whole `.npy` file. Its header is never rewritten, so dtype, shape and order survive a launch.
#[derive(Clone)]
pub struct Array {
    file: Vec<u8>,
    data_start: usize,
    header: NpyHeader,
    element_bytes: usize,
}

impl Array {
    pub fn from_npy(file: Vec<u8>) -> Result<Self, String> {
        if header_depth(&file) > DEEPEST_HEADER {
            return Err(format!("its header nests more than {DEEPEST_HEADER} deep"));
        }
        let mut data = file.as_slice();
        let header = NpyHeader::from_reader(&mut data).map_err(|error| format!("it is not a .npy file: {error}"))?;
        let dtype = header.dtype();
        let element_bytes = dtype.num_bytes().filter(|_| !dtype.uses_pickled_array());
        let element_bytes = element_bytes.ok_or("it holds Python objects; convert it with `astype`")?;
        if is_big_endian(&dtype) {
            return Err("it is big-endian, and GPUs are not; convert it with `astype`".to_owned());
        }
        let size = header.shape().iter().try_fold(element_bytes as u64, |size, &extent| size.checked_mul(extent));
        if size != Some(data.len() as u64) {
            return Err(format!("its {} bytes of data do not fit its shape {:?}", data.len(), header.shape()));
        }
        Ok(Self { data_start: file.len() - data.len(), file, header, element_bytes })
    }

    /// In C order. `bfloat16`, which NumPy lacks, is saved as `uint16`.
    pub fn from_tensor(tensor: &Tensor<'_>) -> Self {
        let Layout { dtype, shape, .. } = &tensor.layout;
        let class = if *dtype == host::DType::BF16 { Class::Unsigned } else { dtype.class() };
        let (_, letter) = CLASSES.iter().find(|(known, _)| *known == class).expect("every class has a letter");
        let descr = format!("{}{letter}{}", if dtype.bytes() == 1 { '|' } else { '<' }, dtype.bytes());
        let options = WriteOptions::new_header_only().dtype(DType::Plain(descr.parse().expect("NumPy has this type")));
        let mut file = options.shape(shape).writer(Vec::new()).write_header_only().expect("a vector takes any bytes");
        file.extend_from_slice(&tensor.laid_out(&Layout::dense(*dtype, shape.clone())));
        Self::from_npy(file).expect("the header fits the data")
    }

    /// `None` unless the elements are plain numbers.
    pub fn as_tensor(&self) -> Option<Tensor<'_>> {
        let DType::Plain(plain) = self.header.dtype() else { return None };
        let (class, _) = CLASSES.iter().find(|(_, letter)| *letter == plain.type_char())?;
        let dtype = host::DType::of(*class, self.element_bytes.try_into().ok()?)?;
        let layout = Layout { dtype, shape: self.header.shape().to_vec(), strides: self.header.strides().to_vec() };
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
        self.data().chunks_exact(self.element_bytes.max(1))
    }

    /// How many elements differ from those of `other`, and how many there are.
    pub fn count_changes(&self, other: &Self) -> (usize, usize) {
        (self.elements().zip(other.elements()).filter(|(a, b)| a != b).count(), self.elements().len())
    }
}

/// A view on one line, such as `f32[2, 500] = [0.0, 1.0, 2.0, 3.0, ..., 996.0, 997.0, 998.0, 999.0]`.
impl fmt::Display for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dtype = self.header.dtype();
        let class = if let DType::Plain(plain) = &dtype { plain.type_char() } else { TypeChar::RawData };
        let show = |element| show_element(class, element);
        let shown: Vec<String> = match self.elements().len() {
            count if count <= 4 * SHOWN_AT_EACH_END => self.elements().map(show).collect(),
            count => (self.elements().take(SHOWN_AT_EACH_END).map(show))
                .chain(["...".to_owned()])
                .chain(self.elements().skip(count - SHOWN_AT_EACH_END).map(show))
                .collect(),
        };
        match class {
            TypeChar::Bool => f.write_str("bool")?,
            TypeChar::Int | TypeChar::Uint | TypeChar::Float | TypeChar::Complex => {
                write!(f, "{class}{}", self.element_bytes * 8)?
            }
            _ => f.write_str("bytes")?,
        }
        write!(f, "{:?} = [{}]", self.header.shape(), shown.join(", "))
    }
}

fn show_element(class: TypeChar, bytes: &[u8]) -> String {
    let bits = bytes.iter().rev().fold(0u64, |bits, &byte| bits << 8 | u64::from(byte));
    match (class, bytes.len()) {
        (TypeChar::Bool, _) => (bits != 0).to_string(),
        (TypeChar::Uint, ..=8) => bits.to_string(),
        (TypeChar::Int, size @ 1..=8) => ((bits << (64 - 8 * size)) as i64 >> (64 - 8 * size)).to_string(),
        (TypeChar::Float, 2) => {
            let single: Single = Half::from_bits(bits.into()).convert(&mut false).value;
            format!("{:?}", f32::from_bits(single.to_bits() as u32))
        }
        (TypeChar::Float, 4) => format!("{:?}", f32::from_bits(bits as u32)),
        (TypeChar::Float, 8) => format!("{:?}", f64::from_bits(bits)),
        (TypeChar::Complex, size) => {
            let (real, imaginary) = bytes.split_at(size / 2);
            format!("({}, {})", show_element(TypeChar::Float, real), show_element(TypeChar::Float, imaginary))
        }
        _ => bytes.iter().map(|byte| format!("{byte:02x}")).collect(),
    }
}

fn header_depth(file: &[u8]) -> i64 {
    let (length, text) = match *file.strip_prefix(b"\x93NUMPY").unwrap_or_default() {
        [1, _, a, b, ref text @ ..] => (u32::from_le_bytes([a, b, 0, 0]), text),
        [_, _, a, b, c, d, ref text @ ..] => (u32::from_le_bytes([a, b, c, d]), text),
        _ => return 0,
    };
    let depths = text.iter().take(length as usize).scan(0, |depth, byte| {
        *depth += i64::from(b"([{".contains(byte)) - i64::from(b")]}".contains(byte));
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}

fn is_big_endian(dtype: &DType) -> bool {
    match dtype {
        DType::Plain(plain) => plain.endianness() == Endianness::Big,
        DType::Array(_, element) => is_big_endian(element),
        DType::Record(fields) => fields.iter().any(|field| is_big_endian(&field.dtype)),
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
        assert!(why(&"[".repeat(40), "(1,)", &[]).contains("nests more than 12"));
        assert!(why("'|O'", "(1,)", &[0; 8]).contains("Python objects"));
        assert!(Array::from_npy(b"1,2,3\n".to_vec()).err().unwrap().contains("not a .npy file"));
    }
}
