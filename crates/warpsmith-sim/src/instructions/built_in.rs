//! The functions that the driver provides to every module.

use super::call::{FIRST_VALUE_ROW, STACK_POINTER_ROW, reserve_transfer_rows};
use super::printf;
use crate::FaultKind;
use crate::decode::{Decoded, Decoder};
use crate::machine::{Context, Event, Slot, each_lane};

/// Takes one lane's arguments, and gives its result.
type Function = fn(&mut Context, usize, &[u64]) -> Result<u64, Event>;

/// The name, the size of each parameter, and the meaning.
const BUILT_INS: [(&str, &[u32], Function); 4] = [
    ("vprintf", &[8, 8], vprintf),
    ("__assertfail", &[8, 8, 4, 8, 8], assert_fail),
    ("malloc", &[8], malloc),
    ("free", &[8], free),
];

pub fn is_built_in(name: &str) -> bool {
    BUILT_INS.iter().any(|built_in| built_in.0 == name)
}

/// Emits the body of the routine with this index.
pub fn built_in(d: &mut Decoder, routine: usize) -> Decoded {
    let &(_, sizes, function) =
        BUILT_INS.iter().find(|built_in| built_in.0 == d.function.name).expect("it is built in");
    let declared = d.code.routines[routine].signature.iter().flat_map(|signature| &signature.parameters);
    if !declared.copied().eq(sizes.iter().copied().map(Some)) {
        return Err(format!("its parameters should have the sizes {sizes:?}").into());
    }
    reserve_transfer_rows(d, FIRST_VALUE_ROW + 2 * sizes.len());
    d.emit(move |cx| {
        // The arguments of `vprintf` lie on the caller's stack.
        cx.write_row(Slot::STACK_POINTER, cx.threads.transfer[STACK_POINTER_ROW].0);
        for lane in each_lane(cx.active) {
            let mut words = cx.threads.transfer[FIRST_VALUE_ROW..].iter().map(|row| u64::from(row.0[lane]));
            let argument = |&size: &u32| {
                words.by_ref().take(size as usize / 4).zip([0, 32]).map(|(word, shift)| word << shift).sum()
            };
            let arguments: Vec<u64> = sizes.iter().map(argument).collect();
            let result = function(cx, lane, &arguments)?;
            cx.threads.transfer[FIRST_VALUE_ROW].0[lane] = result as u32;
            cx.threads.transfer[FIRST_VALUE_ROW + 1].0[lane] = (result >> 32) as u32;
        }
        Ok(())
    });
    d.count_pieces();
    d.emit(|_| Err(Event::Return));
    Ok(())
}

fn vprintf(cx: &mut Context, lane: usize, arguments: &[u64]) -> Result<u64, Event> {
    if arguments[0] == 0 {
        return Ok(u64::MAX);
    }
    let (text, count) = printf::format(cx, lane, arguments[0], arguments[1])?;
    if cx.grid.reserve_output(text.len()) {
        cx.cluster.output.extend(text);
    }
    Ok(count)
}

fn assert_fail(cx: &mut Context, lane: usize, arguments: &[u64]) -> Result<u64, Event> {
    let mut text = |index: usize| {
        printf::string(cx, lane, arguments[index], usize::MAX).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    };
    let detail = format!("{}:{}: {}: `{}`", text(1)?, arguments[2], text(3)?, text(0)?);
    Err(cx.fault(lane, FaultKind::Assertion, detail))
}

fn malloc(cx: &mut Context, _: usize, arguments: &[u64]) -> Result<u64, Event> {
    let address = cx.grid.memory.heap.allocate(arguments[0]);
    Ok(address.inspect(|&address| cx.note_malloc(address, arguments[0])).unwrap_or(0))
}

fn free(cx: &mut Context, lane: usize, arguments: &[u64]) -> Result<u64, Event> {
    match arguments[0] {
        address if address == 0 || cx.grid.memory.heap.free(address) => Ok(0),
        address => Err(cx.fault(
            lane,
            FaultKind::OutOfBounds,
            format!("`free` of {address:#x}, where no block from `malloc` starts"),
        )),
    }
}
