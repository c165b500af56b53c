//! Converts between 32-bit words and the fields that fill them. Each field has 8 to 64 bits, and is aligned to that.

use warpsmith_ir::{Builder, Op, Type, Value, Values};

pub fn split(builder: &mut Builder, words: &[Value], fields: &[Type]) -> Values {
    let mut position = 0;
    let field = |&ty: &Type| {
        let (bits, rest) = (ty.bits(builder.func.widths), &words[position as usize / 32..]);
        let lane = (position % 32 / bits) as u8;
        position += bits;
        let value = match bits {
            64 => builder.pack(&rest[..2], Type::I64),
            32 => rest[0],
            _ => builder.extract(rest[0], lane, Type::int(bits)),
        };
        builder.reinterpret(value, ty)
    };
    fields.iter().map(field).collect()
}

pub fn join(builder: &mut Builder, fields: &[Value]) -> Values {
    let (mut words, mut position) = (Values::new(), 0);
    for &field in fields {
        let (bits, field) = (builder.func.bits(field), builder.to_int(field));
        if bits == 64 {
            words.extend([0, 1].map(|half| builder.extract(field, half, Type::I32)));
        } else if let shift @ 1.. = position % 32 {
            let (low, high) = (words.len() - 1, builder.zext_or_trunc(field, Type::I32));
            let high = builder.with_constant(Op::Shl, high, shift.into());
            words[low] = builder.or(words[low], high);
        } else {
            words.push(builder.zext_or_trunc(field, Type::I32));
        }
        position += bits;
    }
    words
}
