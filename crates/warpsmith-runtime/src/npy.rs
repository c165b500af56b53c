//! The header of a `.npy` file: a Python dictionary behind a magic number.
//!
//! The `npyz` crate is not used, because its time grows exponentially with the brackets in a header.

use warpsmith_host::{Class, DType};
use warpsmith_pysyntax::{Expr, ExprKind, parse_expression};

const MAGIC: &[u8] = b"\x93NUMPY";
/// The data starts at a multiple of this.
const ALIGNMENT: usize = 64;
const CLASSES: [(Class, char); 5] =
    [(Class::Bool, 'b'), (Class::Signed, 'i'), (Class::Unsigned, 'u'), (Class::Float, 'f'), (Class::Complex, 'c')];
const MALFORMED: &str = "it is not a .npy file: its header is malformed";

#[derive(Clone)]
pub struct Header {
    pub element: Element,
    pub shape: Vec<u64>,
    pub is_fortran_order: bool,
}

#[derive(Clone, Copy)]
pub struct Element {
    /// `None` for records, strings, dates and the like, which a kernel may still take as bytes.
    pub dtype: Option<DType>,
    pub bytes: u64,
}

impl Header {
    /// Takes the header off the front of a file, and gives the data too.
    pub fn split(file: &[u8]) -> Result<(Self, &[u8]), &'static str> {
        let (length, rest) = match *file.strip_prefix(MAGIC).unwrap_or_default() {
            [1, _, a, b, ref rest @ ..] => (u32::from_le_bytes([a, b, 0, 0]), rest),
            [2 | 3, _, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]), rest),
            _ => return Err("it is not a .npy file"),
        };
        let (text, data) = rest.split_at_checked(length as usize).ok_or(MALFORMED)?;
        let Ok(Expr { kind: ExprKind::Dict(fields), .. }) = parse_expression(&String::from_utf8_lossy(text)) else {
            return Err(MALFORMED);
        };
        let field = |name: &str| {
            let found = fields.iter().find(|(key, _)| matches!(&key.kind, ExprKind::String(key) if key == name));
            found.map(|(_, value)| value).ok_or(MALFORMED)
        };
        let ExprKind::Bool(is_fortran_order) = field("fortran_order")?.kind else { return Err(MALFORMED) };
        Ok((Self { element: element(field("descr")?)?, shape: shape(field("shape")?)?, is_fortran_order }, data))
    }

    /// For C order. `bfloat16`, which NumPy lacks, is written as `uint16`.
    pub fn write(dtype: DType, shape: &[u64]) -> Vec<u8> {
        let class = if dtype == DType::BF16 { Class::Unsigned } else { dtype.class() };
        let (_, letter) = CLASSES.iter().find(|(known, _)| *known == class).expect("every class has a letter");
        let extents: String = shape.iter().map(|extent| format!("{extent}, ")).collect();
        let text = format!("{{'descr': '<{letter}{}', 'fortran_order': False, 'shape': ({extents})}}", dtype.bytes());
        let start = MAGIC.len() + 4;
        let width = (start + text.len() + 1).next_multiple_of(ALIGNMENT) - start - 1;
        [MAGIC, &[1, 0], &(width as u16 + 1).to_le_bytes(), format!("{text:width$}\n").as_bytes()].concat()
    }
}

impl Element {
    /// It saturates, and no file is that long.
    pub fn array_bytes(self, shape: &[u64]) -> u64 {
        shape.iter().copied().fold(self.bytes, u64::saturating_mul)
    }
}

/// From a string such as `<f4`, or a list of fields `(name, type)` and `(name, type, shape)`.
fn element(description: &Expr) -> Result<Element, &'static str> {
    let field_bytes = |field: &Expr| match Vec::from_iter(field.children())[..] {
        [_, inner] => Ok(element(inner)?.bytes),
        [_, inner, extents] => Ok(element(inner)?.array_bytes(&shape(extents)?)),
        _ => Err(MALFORMED),
    };
    match &description.kind {
        ExprKind::String(text) => plain_element(text),
        ExprKind::List(fields) => {
            let bytes = fields.iter().try_fold(0u64, |sum, field| field_bytes(field).map(|n| sum.saturating_add(n)))?;
            Ok(Element { dtype: None, bytes })
        }
        _ => Err(MALFORMED),
    }
}

fn plain_element(text: &str) -> Result<Element, &'static str> {
    let mut characters = text.chars();
    let letter = match (characters.next(), characters.next()) {
        (_, Some('O')) => return Err("it holds Python objects; convert it with `astype`"),
        (Some('>'), _) => return Err("it is big-endian, and GPUs are not; convert it with `astype`"),
        (Some('<' | '|'), Some(letter)) => letter,
        _ => return Err(MALFORMED),
    };
    // A date's unit follows its size, as in `<M8[ns]`.
    let size: u32 = characters.as_str().split('[').next().and_then(|size| size.parse().ok()).ok_or(MALFORMED)?;
    let dtype = CLASSES.iter().find(|(_, known)| *known == letter).and_then(|(class, _)| DType::of(*class, size));
    Ok(Element { dtype, bytes: u64::from(size) * if letter == 'U' { 4 } else { 1 } })
}

fn shape(tuple: &Expr) -> Result<Vec<u64>, &'static str> {
    let extent = |extent: &Expr| if let ExprKind::Int(extent) = extent.kind { extent.try_into().ok() } else { None };
    let ExprKind::Tuple(extents) = &tuple.kind else { return Err(MALFORMED) };
    extents.iter().map(extent).collect::<Option<_>>().ok_or(MALFORMED)
}
