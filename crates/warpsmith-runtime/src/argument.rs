//! The arguments of a launch as users write them, and their place in a kernel's parameters.
//!
//! ```text
//! argument = TYPE ":" NUMBER  |  FILE ".npy"  |  "{" [ argument { "," argument } ] "}"
//! ```

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
use rustc_apfloat::{Float, Round, Status};
use warpsmith_host::{Class, DType};
use warpsmith_ptx::syntax::Type;
use warpsmith_sim::{Dim3, Kernel, Parameter};

use crate::Error;

/// How deep structs may nest, which also bounds the parser's recursion.
const DEEPEST_STRUCT: usize = 64;
const POINTER_BYTES: usize = 8;

/// The value of one parameter, in C layout, with holes for the addresses of its buffers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Argument {
    text: String,
    value: Value,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Value {
    kind: Kind,
    bytes: Vec<u8>,
    align: usize,
    /// Each buffer, with the offset of its address in `bytes`.
    buffers: Vec<(usize, PathBuf)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Integer,
    Float,
    Buffer,
    Struct,
}

impl Argument {
    /// A number, as memory holds it.
    pub fn number(dtype: DType, bytes: Vec<u8>) -> Self {
        let kind = match dtype.class() {
            Class::Float => Kind::Float,
            Class::Complex => Kind::Struct,
            _ => Kind::Integer,
        };
        Self { text: dtype.to_string(), value: Value { kind, align: bytes.len(), bytes, buffers: Vec::new() } }
    }

    /// The address of an array that is on the device already.
    pub fn pointer(element: DType, address: u64) -> Self {
        let number = Self::number(DType::U64, address.to_le_bytes().into());
        Self { text: format!("[{element}]"), value: Value { kind: Kind::Buffer, ..number.value } }
    }

    /// The files of the buffers that it points to, in order.
    pub fn buffers(&self) -> impl Iterator<Item = &Path> {
        self.value.buffers.iter().map(|(_, file)| file.as_path())
    }

    /// Says why the parameter cannot take this argument, if it cannot.
    fn mismatch(&self, parameter: &Parameter) -> Option<String> {
        let Value { kind, bytes, .. } = &self.value;
        // A struct that is declared with more alignment than its members need is padded to it.
        let padded =
            if *kind == Kind::Struct { bytes.len().next_multiple_of(parameter.align as usize) } else { bytes.len() };
        if padded != parameter.size as usize {
            return Some(format!("it has {} bytes, and the parameter has {}", bytes.len(), parameter.size));
        }
        match (kind, parameter.ty) {
            (Kind::Integer | Kind::Buffer, Type::F32 | Type::F64) => Some("the parameter is a float".to_owned()),
            // Not 16 bits, since some front ends pass a half as an integer.
            (Kind::Float, Type::U32 | Type::S32) => Some("the parameter is an integer".to_owned()),
            (Kind::Float, Type::U64 | Type::S64) => Some("the parameter is an integer or a pointer".to_owned()),
            _ => None,
        }
    }
}

impl fmt::Display for Argument {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl FromStr for Argument {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        // Outside a struct, a file's name may hold commas and braces.
        let value = if text.starts_with('{') && !text.ends_with(".npy") {
            let mut rest = text;
            let value = parse_member(&mut rest, 0)?;
            if !rest.is_empty() {
                return Err(format!("`{rest}` follows the end of the struct"));
            }
            value
        } else {
            parse_leaf(text)?
        };
        Ok(Self { text: text.to_owned(), value })
    }
}

/// Lays the arguments out as `kernel` takes them, after checking their number and their types.
pub fn pack_parameters(
    kernel: &Kernel,
    arguments: &[Argument],
    mut address_of: impl FnMut(&Path) -> u64,
) -> Result<Vec<u8>, Error> {
    let (name, wanted, given) = (&kernel.name, kernel.parameters.len(), arguments.len());
    if wanted != given {
        let plural = if wanted == 1 { "" } else { "s" };
        return Err(Error::Request(format!("kernel `{name}` takes {wanted} argument{plural}, not {given}")));
    }
    let mut packed = vec![0; kernel.parameter_bytes as usize];
    for (number, (argument, parameter)) in (1..).zip(arguments.iter().zip(&kernel.parameters)) {
        if let Some(why) = argument.mismatch(parameter) {
            return Err(Error::Request(format!("argument {number} of kernel `{name}` cannot be `{argument}`: {why}")));
        }
        let place = &mut packed[parameter.offset as usize..][..argument.value.bytes.len()];
        place.copy_from_slice(&argument.value.bytes);
        for (offset, file) in &argument.value.buffers {
            place[*offset..][..POINTER_BYTES].copy_from_slice(&address_of(file).to_le_bytes());
        }
    }
    Ok(packed)
}

/// Reads the extent of a grid or a block: `X`, `X,Y` or `X,Y,Z`.
pub fn parse_extent(text: &str) -> Result<Dim3, String> {
    let (mut extent, mut numbers) = ([1; 3], text.split(','));
    for (place, number) in extent.iter_mut().zip(&mut numbers) {
        *place = number.trim().parse().map_err(|error| format!("`{number}`: {error}"))?;
    }
    numbers.next().map_or(Ok(extent.into()), |_| Err("there are only three dimensions".to_owned()))
}

/// Takes one struct, scalar or buffer off the front of `rest`.
fn parse_member(rest: &mut &str, depth: usize) -> Result<Value, String> {
    if !eat(rest, '{') {
        let (leaf, after) = rest.split_at(rest.find([',', '}']).unwrap_or(rest.len()));
        *rest = after;
        return parse_leaf(leaf.trim());
    }
    if depth == DEEPEST_STRUCT {
        return Err(format!("structs nest more than {DEEPEST_STRUCT} deep"));
    }
    let mut whole = Value { kind: Kind::Struct, bytes: Vec::new(), align: 1, buffers: Vec::new() };
    if eat(rest, '}') {
        // As in C++, an empty struct takes one byte.
        whole.bytes.push(0);
        return Ok(whole);
    }
    loop {
        let member = parse_member(rest, depth + 1)?;
        let start = whole.bytes.len().next_multiple_of(member.align);
        whole.bytes.resize(start, 0);
        whole.bytes.extend(member.bytes);
        whole.align = whole.align.max(member.align);
        whole.buffers.extend(member.buffers.into_iter().map(|(offset, file)| (start + offset, file)));
        if eat(rest, '}') {
            whole.bytes.resize(whole.bytes.len().next_multiple_of(whole.align), 0);
            return Ok(whole);
        }
        if !eat(rest, ',') {
            return Err("a struct's member must be followed by `,` or `}`".to_owned());
        }
    }
}

fn eat(rest: &mut &str, mark: char) -> bool {
    rest.trim_start().strip_prefix(mark).map(|after| *rest = after).is_some()
}

fn parse_leaf(text: &str) -> Result<Value, String> {
    if text.ends_with(".npy") {
        let buffers = vec![(0, text.into())];
        return Ok(Value { kind: Kind::Buffer, bytes: vec![0; POINTER_BYTES], align: POINTER_BYTES, buffers });
    }
    let Some((name, number)) = text.split_once(':') else {
        return Err(format!("`{text}` is not a scalar like `i32:5`, a buffer like `x.npy`, or a struct in braces"));
    };
    let (name, number) = (name.trim(), number.trim());
    let (kind, size, bits) = match name {
        "f16" => (Kind::Float, 2, float_bits::<Half>(number)),
        "bf16" => (Kind::Float, 2, float_bits::<BFloat>(number)),
        "f32" => (Kind::Float, 4, float_bits::<Single>(number)),
        "f64" => (Kind::Float, 8, float_bits::<Double>(number)),
        "i8" | "i16" | "i32" | "i64" | "i128" | "u8" | "u16" | "u32" | "u64" | "u128" => {
            let width = name[1..].parse().expect("each of these names ends in its width");
            (Kind::Integer, width as usize / 8, integer_bits(number, width, name.starts_with('i')))
        }
        _ => return Err(format!("`{name}` is not a type; use i8 to i128, u8 to u128, f16, bf16, f32 or f64")),
    };
    let bits = bits.ok_or_else(|| format!("`{number}` is not a number that `{name}` can hold"))?;
    Ok(Value { kind, bytes: bits.to_le_bytes()[..size].to_vec(), align: size, buffers: Vec::new() })
}

/// Reads a decimal or `0x` integer in two's complement, if the type can hold it.
fn integer_bits(number: &str, width: u32, signed: bool) -> Option<u128> {
    let (negative, digits) = number.strip_prefix('-').map_or((false, number), |digits| (true, digits));
    let magnitude =
        digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| u128::from_str_radix(hex, 16)).ok()?;
    let largest = u128::MAX >> (128 - width + u32::from(signed));
    match (negative, signed) {
        (false, _) => (magnitude <= largest).then_some(magnitude),
        (true, true) => (magnitude <= largest + 1).then_some(magnitude.wrapping_neg()),
        (true, false) => None,
    }
}

/// Reads a float with a single rounding, unless it overflows.
fn float_bits<F: Float>(number: &str) -> Option<u128> {
    // Rust's own grammar is the stricter one, and knows more spellings of the special values.
    let value = match number.parse::<f64>().ok()? {
        wide if wide.is_nan() => F::NAN,
        wide if !number.contains(|c: char| c.is_ascii_digit()) => {
            if wide < 0.0 {
                -F::INFINITY
            } else {
                F::INFINITY
            }
        }
        _ => {
            let read = F::from_str_r(number, Round::NearestTiesToEven).ok()?;
            (!read.status.contains(Status::OVERFLOW)).then_some(read.value)?
        }
    };
    Some(value.to_bits())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes(text: &str) -> Vec<u8> {
        text.parse::<Argument>().unwrap().value.bytes
    }

    #[test]
    fn scalars_take_their_own_size() {
        assert_eq!(bytes("i8:-128"), [0x80]);
        assert_eq!(bytes("u16:0xbeef"), [0xef, 0xbe]);
        assert_eq!(bytes(" i32: -2 "), (-2i32).to_le_bytes());
        assert_eq!(bytes("u64:18446744073709551615"), [0xff; 8]);
        assert_eq!(bytes("i128:-170141183460469231731687303715884105728"), i128::MIN.to_le_bytes());
        assert_eq!(bytes("f32:1e-05"), 1e-5f32.to_le_bytes());
        assert_eq!(bytes("f32:-Infinity"), f32::NEG_INFINITY.to_le_bytes());
        assert_eq!(bytes("f64:3"), 3f64.to_le_bytes());
        assert_eq!(bytes("f16:nan"), [0x00, 0x7e]);
        assert_eq!(bytes("bf16:1.5"), [0xc0, 0x3f]);
    }

    #[test]
    fn a_half_is_rounded_once() {
        // Just above the tie between 1 and the next half. Through a double it would fall on the tie, then to 1.
        assert_eq!(bytes("f16:1.00048828125000000000001"), [0x01, 0x3c]);
    }

    #[test]
    fn structs_follow_the_c_layout() {
        let value = "{u8:1, {i16:2, u8:3}, a b.npy, {}, {f32:0, {c.npy}}}".parse::<Argument>().unwrap().value;
        assert_eq!(value.bytes[..8], [1, 0, 2, 0, 3, 0, 0, 0]);
        assert_eq!(value.buffers, [(8, "a b.npy".into()), (32, "c.npy".into())]);
        assert_eq!((value.bytes.len(), value.align), (40, 8));
    }

    #[test]
    fn a_lone_file_name_may_hold_any_character() {
        for name in ["{run},1/größe.npy", r"C:\data\x.npy"] {
            assert_eq!(name.parse::<Argument>().unwrap().buffers().collect::<Vec<_>>(), [Path::new(name)]);
        }
    }

    #[test]
    fn malformed_arguments_say_why() {
        let deep = "{".repeat(100_000);
        for (text, why) in [
            ("5", "is not a scalar"),
            ("int:5", "is not a type"),
            ("i8:128", "can hold"),
            ("i8:-129", "can hold"),
            ("u32:-1", "can hold"),
            ("i32:1.5", "can hold"),
            ("f16:70000", "can hold"),
            ("f64:1e99999999999999999999", "can hold"),
            ("f32:", "can hold"),
            ("{i32:1", "`,` or `}`"),
            ("{i32:1,}", "is not a scalar"),
            ("{i32:1}}", "follows the end"),
            (&deep, "nest more than 64"),
        ] {
            let error = text.parse::<Argument>().unwrap_err();
            assert!(error.contains(why), "{text}: {error}");
        }
    }
}
