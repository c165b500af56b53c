//! `cvt`, between all integer and floating-point types.

use warpsmith_ptx::syntax::Keyword;
use warpsmith_ptx::syntax::Type::{self, *};

use super::float::format;
use super::integer::{number, saturate};
use crate::decode::{Decoded, Decoder, require};
use crate::float::native::{self, canonical, flush_if};
use crate::float::{Exact, Format, Rounding};
use crate::machine::Slot;

const INTEGERS: [Type; 8] = [U8, U16, U32, U64, S8, S16, S32, S64];
const SCALAR_FLOATS: [Type; 4] = [F16, Bf16, F32, F64];

/// The modifiers of a conversion that involves floating point.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Mode {
    rounding: Rounding,
    /// `.rni` and its kin.
    to_integer: Option<Rounding>,
    ftz: bool,
    sat: bool,
    relu: bool,
    satfinite: bool,
}

impl Mode {
    const PLAIN: Self =
        Self { rounding: Rounding::Nearest, to_integer: None, ftz: false, sat: false, relu: false, satfinite: false };

    fn read(d: &mut Decoder) -> Self {
        use Keyword::{Rmi, Rni, Rpi, Rzi};
        Self {
            rounding: d.rounding().unwrap_or(Rounding::Nearest),
            to_integer: d.choice(&[
                (Rni, Rounding::Nearest),
                (Rzi, Rounding::Zero),
                (Rmi, Rounding::Down),
                (Rpi, Rounding::Up),
            ]),
            ftz: d.flag(Keyword::Ftz),
            sat: d.flag(Keyword::Sat),
            relu: d.flag(Keyword::Relu),
            satfinite: d.flag(Keyword::Satfinite),
        }
    }

    /// `.ftz` concerns single precision alone.
    fn flush(self, format: Format, bits: u64) -> u64 {
        if self.ftz && format == Format::F32 { format.flush(bits) } else { bits }
    }

    fn finish(self, to: Format, bits: u64) -> u64 {
        let bits = self.flush(to, bits);
        let bits = if self.sat { to.saturate(bits) } else { bits };
        let bits = if self.relu { to.rectify(bits) } else { bits };
        if self.satfinite { to.make_finite(bits) } else { bits }
    }

    fn between_floats(self, to: Format, from: Format, bits: u64) -> u64 {
        let bits = match (to, from) {
            // The manual has this flush too, but the hardware does not.
            (Format::F16, _) => bits,
            (Format::F64, Format::F32) if self.ftz && from.is_nan(bits) => from.nan(),
            _ => self.flush(from, bits),
        };
        let converted = match self.to_integer {
            _ if from.is_nan(bits) => converted_nan(to, from, bits),
            Some(rounding) => to.nearest(rounding.to_integer(from.to_f64(bits))),
            None => to.round(from.unpack(bits), self.rounding),
        };
        self.finish(to, converted)
    }
}

/// A NaN keeps its sign and its leading bits only on the way to or from double precision.
fn converted_nan(to: Format, from: Format, bits: u64) -> u64 {
    if to != Format::F64 && from != Format::F64 {
        return to.nan();
    }
    let sign = if from.is_negative(bits) { to.sign() } else { 0 };
    let fraction = bits << (64 - from.fraction_bits) >> (64 - to.fraction_bits);
    let quiet = to.sign() - (1 << (to.fraction_bits - 1));
    sign | quiet | fraction
}

pub fn cvt(d: &mut Decoder) -> Decoded {
    if d.flag(Keyword::Pack) {
        return pack(d);
    }
    let (to, from) = (d.ty()?, d.ty()?);
    if to.is_packed() {
        return to_pair(d, to, from);
    }
    let [target, source] = d.operands()?;
    let (register, source) = (d.wide_target(target, to)?, d.source(source, from)?);
    require(register.rows() <= 2)?;
    // A register that is wider than the result gets it extended.
    let is_wider = register.ty.bits() > to.bits();

    if INTEGERS.contains(&to) && INTEGERS.contains(&from) {
        if d.flag(Keyword::Sat) {
            d.each(register, [source], move |[a]| {
                saturate(number(a, from.is_signed()), to.bits(), to.is_signed()) as u64
            });
        } else {
            let value = if is_wider || to.bits() <= from.bits() { d.extended(source, to) } else { source };
            d.resize(register, value);
        }
        return Ok(());
    }
    let result = if is_wider { d.scratch(to) } else { register.as_type(to) };
    match (SCALAR_FLOATS.contains(&to), SCALAR_FLOATS.contains(&from)) {
        (true, true) => between_floats(d, result, source),
        (true, false) if INTEGERS.contains(&from) => from_integer(d, result, source),
        (false, true) if INTEGERS.contains(&to) => to_integer(d, result, source)?,
        _ => require((to, from) == (Tf32, F32)).map(|()| to_tf32(d, result, source))?,
    }
    if is_wider {
        d.resize(register, result);
    }
    Ok(())
}

/// An element of a single or of halves as a single. `ftz` flushes what is subnormal in the source's format.
pub fn to_single(d: &mut Decoder, source: Slot, element: u32, ftz: bool) -> Slot {
    if source.ty == F32 && !ftz {
        return source;
    }
    d.computed(F32, |d, result| widen(d, result, source, element, ftz))
}

fn widen(d: &mut Decoder, result: Slot, source: Slot, element: u32, ftz: bool) {
    let shift = 16 * element;
    match source.ty.element() {
        F16 => d.map1(result, [source], move |word: u32| {
            let half = word >> shift;
            canonical(native::from_f16(if ftz & (half & 0x7c00 == 0) { half & 0x8000 } else { half }))
        }),
        Bf16 => d.map1(result, [source], move |word: u32| flush_if(ftz, native::from_bf16(word >> shift))),
        _ => d.map1(result, [source], move |a: f32| canonical(flush_if(ftz, a))),
    }
}

/// Rounds two singles to the nearest halves, the first into the upper bits.
fn narrow(d: &mut Decoder, result: Slot, sources: [Slot; 2]) {
    if result.ty.element() == F16 {
        d.map2(result, sources, |high: f32, low: f32| native::to_f16(high) << 16 | native::to_f16(low));
    } else {
        d.map2(result, sources, |high: f32, low: f32| native::to_bf16(high) << 16 | native::to_bf16(low));
    }
}

fn round_single(d: &mut Decoder, result: Slot, source: Slot, rounding: Rounding, ftz: bool) {
    let source = [to_single(d, source, 0, ftz)];
    match rounding {
        Rounding::Nearest => d.map1(result, source, |a: f32| canonical(a.round_ties_even())),
        Rounding::Zero => d.map1(result, source, |a: f32| canonical(a.trunc())),
        Rounding::Down => d.map1(result, source, |a: f32| canonical(a.floor())),
        Rounding::Up => d.map1(result, source, |a: f32| canonical(a.ceil())),
    }
}

fn between_floats(d: &mut Decoder, result: Slot, source: Slot) {
    let mode = Mode::read(d);
    let (to, from) = (format(result.ty), format(source.ty));
    let is_plain = mode == Mode::PLAIN;
    match (result.ty, source.ty, mode.to_integer) {
        _ if is_plain && to == from => d.copy(result, source),
        (F32, F16 | Bf16, _) if is_plain => widen(d, result, source, 0, false),
        (F16 | Bf16, F32, _) if is_plain => narrow(d, result, [source; 2]),
        // The host's conversions treat a NaN as `converted_nan` does.
        (F64, F32, _) if is_plain => d.map1(result, [source], |a: f32| f64::from(a)),
        (F32, F64, _) if is_plain => d.map1(result, [source], |a: f64| a as f32),
        (F32, F32, Some(rounding)) if !mode.sat => round_single(d, result, source, rounding, mode.ftz),
        (F32, F32, None) if mode.sat => {
            d.map1(result, [source], move |a: f32| if flush_if(mode.ftz, a) > 0.0 { a.min(1.0) } else { 0.0 })
        }
        _ => d.each(result, [source], move |[a]| mode.between_floats(to, from, a)),
    }
}

fn from_integer(d: &mut Decoder, result: Slot, source: Slot) {
    let mode = Mode::read(d);
    let (to, source) = (format(result.ty), d.promoted(source));
    match (result.ty, source.ty, mode == Mode::PLAIN) {
        (F32, S32, true) => d.map1(result, [source], |a: i32| a as f32),
        (F32, U32, true) => d.map1(result, [source], |a: u32| a as f32),
        (F64, S32, true) => d.map1(result, [source], |a: i32| f64::from(a)),
        _ => d.each(result, [source], move |[a]| {
            mode.finish(to, to.round(Exact::from_integer(number(a, source.ty.is_signed())), mode.rounding))
        }),
    }
}

fn to_integer(d: &mut Decoder, result: Slot, source: Slot) -> Decoded {
    let (mode, to, from) = (Mode::read(d), result.ty, format(source.ty));
    let rounding = mode.to_integer.ok_or("a conversion to an integer needs `.rni`, `.rzi`, `.rmi` or `.rpi`")?;
    if (to, source.ty) == (S32, F32) {
        let whole = d.computed(F32, |d, whole| round_single(d, whole, source, rounding, mode.ftz));
        d.map1(result, [whole], |a: f32| a as i32);
        return Ok(());
    }
    let nan = if from == Format::F64 || to.bits() == 64 { 1 << (to.bits() - 1) } else { 0 };
    d.each(result, [source], move |[a]| {
        let whole = rounding.to_integer(from.to_f64(mode.flush(from, a)));
        let value = if to.is_signed() { (whole as i64).into() } else { (whole as u64).into() };
        if whole.is_nan() { nan } else { saturate(value, to.bits(), to.is_signed()) as u64 }
    });
    Ok(())
}

fn to_tf32(d: &mut Decoder, result: Slot, source: Slot) {
    let (ties_away, mode) = (d.flag(Keyword::Rna), Mode::read(d));
    if !ties_away {
        return d.each(result, [source], move |[a]| mode.between_floats(Format::TF32, Format::F32, a) << 13);
    }
    // This one is integer arithmetic in the hardware too, so it can turn a NaN into an infinity.
    d.map1(result, [source], move |a: f32| {
        let rounded = (a.to_bits() + if a.is_finite() { 0x1000 } else { 0 }) & !0x1fff;
        if mode.satfinite & !f32::from_bits(rounded).is_finite() { rounded - 0x2000 } else { rounded }
    });
}

/// The first source, or the upper half of the only one, goes to the upper half.
fn to_pair(d: &mut Decoder, to: Type, from: Type) -> Decoded {
    require(matches!(
        (to, from),
        (F16x2 | Bf16x2 | E4m3x2 | E5m2x2, F32) | (E4m3x2 | E5m2x2, F16x2) | (F16x2, E4m3x2 | E5m2x2)
    ))?;
    let mode = Mode::read(d);
    let (result, sources, shift) = if from == F32 {
        d.typed(to, [F32; 2]).map(|(result, sources)| (result, sources, 0))?
    } else {
        d.typed(to, [from]).map(|(result, [source])| (result, [source; 2], from.bits() / 2))?
    };
    if from == F32 && to.bits() == 32 && mode == Mode::PLAIN {
        narrow(d, result, sources);
        return Ok(());
    }
    let convert =
        move |bits: u64| mode.between_floats(format(to), format(from), bits & ((1 << from.element().bits()) - 1));
    d.each(result, sources, move |[high, low]| convert(high >> shift) << (to.bits() / 2) | convert(low));
    Ok(())
}

fn pack(d: &mut Decoder) -> Decoded {
    let to = d.type_among(&[U16, S16, U8, S8, U4, S4, U2, S2])?;
    d.type_among(&[S32])?;
    d.required(&[Keyword::Sat])?;
    let (result, sources) = if to.bits() == 16 {
        let (result, [a, b]) = d.typed(U32, [S32; 2])?;
        (result, [a, b, d.constant(0, B32)])
    } else {
        d.type_among(&[B32])?;
        d.typed(U32, [S32, S32, B32])?
    };
    let bits = to.bits();
    let field = move |value| saturate(number(value, true), bits, to.is_signed()) as u64 & ((1 << bits) - 1);
    d.each(result, sources, move |[a, b, rest]| (rest << bits | field(a)) << bits | field(b));
    Ok(())
}
