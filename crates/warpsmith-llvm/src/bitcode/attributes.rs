//! The attribute tables: groups, each for one position of a function or a call, and lists of groups.

use rustc_hash::FxHashMap;
use warpsmith_ir::Result;

use super::codes::block;
use super::stream::{Block, Fields, Stream, damaged};
use super::types::TypeTable;
use crate::attributes::{FunctionAttributes, ParamAttributes};
use crate::program::alignment;

const FUNCTION_POSITION: u64 = u32::MAX as u64;

const ALIGNMENT: u64 = 1;
const BY_VALUE: u64 = 3;
const STACK_ALIGNMENT: u64 = 25;
const ELEMENT_TYPE: u64 = 77;
const MEMORY: u64 = 86;

/// The flags that we read, by LLVM's numbers for them.
const FLAGS: [(u64, &str); 9] = [
    (2, "alwaysinline"),
    (4, "inlinehint"),
    (9, "noalias"),
    (14, "noinline"),
    (17, "noreturn"),
    (20, "readnone"),
    (21, "readonly"),
    (24, "signext"),
    (52, "writeonly"),
];

#[derive(Default)]
struct Group {
    /// 0 for the result, and then the parameters.
    position: u64,
    function: FunctionAttributes,
    param: ParamAttributes,
    /// The id of the copied type, if the attribute has one. The type table may come later than this one.
    by_value: Option<Option<u64>>,
    element: Option<u64>,
}

#[derive(Default)]
pub struct AttributeTable {
    groups: FxHashMap<u64, Group>,
    lists: Vec<Box<[u64]>>,
}

#[derive(Default)]
pub struct Listed {
    pub function: FunctionAttributes,
    pub result: ParamAttributes,
    /// It may stop short of the last parameter.
    pub params: Vec<ParamAttributes>,
}

impl AttributeTable {
    pub fn read(&mut self, stream: &mut Stream<'_>, block: Block) -> Result<()> {
        let mut scope = stream.enter(block);
        while stream.next_record(&mut scope)?.is_some() {
            let mut fields = scope.fields();
            if block.id == block::ATTRIBUTE_LISTS {
                self.lists.push(fields.0.into());
            } else {
                self.groups.insert(fields.next()?, read_group(fields)?);
            }
        }
        Ok(())
    }

    /// Lists count from 1, and 0 is the empty one. `params` are the ids of the fixed parameters' types.
    pub fn list(&self, id: u64, params: &[u64], types: &TypeTable) -> Result<Listed> {
        let (mut listed, out_of_range) = (Listed::default(), || damaged("an attribute is out of range"));
        let Some(index) = id.checked_sub(1) else { return Ok(listed) };
        for group in self.lists.get(index as usize).ok_or_else(out_of_range)? {
            let group = self.groups.get(group).ok_or_else(out_of_range)?;
            match group.position {
                FUNCTION_POSITION => listed.function.merge(&group.function),
                0 => listed.result = group.param,
                0x1_0000.. => return Err(out_of_range()),
                position => {
                    let index = position as usize - 1;
                    let copied = |stated: Option<u64>| {
                        stated.or_else(|| types.pointee(*params.get(index)?)).ok_or_else(out_of_range)
                    };
                    let by_value = group.by_value.map(|stated| types.get(copied(stated)?)).transpose()?;
                    let element = group.element.map(|id| types.get(id)).transpose()?;
                    listed.params.resize(listed.params.len().max(index + 1), ParamAttributes::default());
                    listed.params[index] = ParamAttributes { by_value, element, ..group.param };
                }
            }
        }
        Ok(listed)
    }
}

fn read_group(mut fields: Fields<'_>) -> Result<Group> {
    let mut group = Group { position: fields.next()?, ..Group::default() };
    while !fields.is_empty() {
        // Each attribute starts with its form: a flag, a number, a string, a type or ranges.
        match fields.next()? {
            0 | 5 => match fields.next()? {
                BY_VALUE => group.by_value = Some(None),
                kind => {
                    let name = FLAGS.iter().find(|flag| flag.0 == kind).map_or("", |flag| flag.1);
                    group.function.set_flag(name.as_bytes());
                    group.param.set_flag(name.as_bytes());
                }
            },
            1 | 6 => match fields.take()? {
                [ALIGNMENT, bytes] => group.param.align = Some(alignment(bytes)?),
                [STACK_ALIGNMENT, bytes] => group.param.stack_align = alignment(bytes)?,
                [BY_VALUE, ty] => group.by_value = Some(Some(ty)),
                [ELEMENT_TYPE, ty] => group.element = Some(ty),
                // Two bits for each kind of memory, below a version in the top byte.
                [MEMORY, effects] => {
                    const READS: u64 = 0x0055_5555_5555_5555;
                    (group.function.never_reads, group.function.never_writes) =
                        (effects & READS == 0, effects & READS << 1 == 0);
                }
                _ => {}
            },
            form @ (3 | 4) => {
                let key = fields.terminated()?;
                group.function.set_string(&key, &if form == 4 { fields.terminated()? } else { Vec::new() })?;
                group.param.set_flag(&key);
            }
            7 => fields.take().and_then(|[_kind, bits]| fields.skip_range(bits))?,
            8 => fields.take().and_then(|[_kind, count, bits]| (0..count).try_for_each(|_| fields.skip_range(bits)))?,
            _ => return Err(damaged("an attribute of an unknown form")),
        }
    }
    Ok(group)
}
