//! Removes the traffic that dividing the graph left behind: stores that nothing reads, and plain copies.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::{Plan, Segment, Segmenter, Work};
use crate::body::{Body, BufferId, Buffers, Kind, Role, Store};
use crate::graph;
use crate::index::Variable;

impl Segmenter<'_> {
    pub(super) fn tidy(self) -> Plan {
        let mut plan = Plan { buffers: self.buffers, segments: self.segments };
        plan.drop_unread_stores();
        plan.write_outputs_directly();
        plan.overwrite_inputs();
        plan
    }
}

impl Segment {
    pub fn reads(&self, buffers: &Buffers) -> Vec<BufferId> {
        match &self.work {
            Work::Fused(body) => {
                body.accesses(buffers).iter().filter(|x| x.load().is_some()).map(|x| x.buffer).collect()
            }
            Work::Matmul { operands, .. } => operands.iter().map(|operand| operand.buffer).collect(),
        }
    }

    pub fn writes(&self) -> Vec<BufferId> {
        match &self.work {
            Work::Fused(body) => body.stores.iter().map(|store| store.buffer).collect(),
            Work::Matmul { result, .. } => vec![*result],
        }
    }
}

impl Plan {
    fn drop_unread_stores(&mut self) {
        let mut read = EntitySet::new();
        for segment in self.segments.iter_mut().rev() {
            if let Work::Fused(body) = &mut segment.work {
                body.stores
                    .retain(|store| self.buffers[store.buffer].role != Role::Temporary || read.contains(store.buffer));
            }
            read.extend(segment.reads(&self.buffers));
        }
        self.segments.retain(|segment| !segment.writes().is_empty());
    }

    /// A temporary that is only copied into an output, as the result of a matrix product is, becomes that output.
    fn write_outputs_directly(&mut self) {
        let mut renamed = SecondaryMap::<BufferId, Option<BufferId>>::new();
        for segment in &mut self.segments {
            let Work::Fused(body) = &mut segment.work else { continue };
            let stores = std::mem::take(&mut body.stores);
            let is_needed = |store: &Store| {
                let Kind::Load { buffer, offset, guard: None } = body[store.value].kind else { return true };
                let (from, to) = (&self.buffers[buffer], &self.buffers[store.buffer]);
                let is_whole_copy =
                    offset == store.offset && [from.elements(), to.elements()] == [body.rows * body.columns; 2];
                let is_free =
                    from.role == Role::Temporary && matches!(to.role, Role::Output(_)) && renamed[buffer].is_none();
                if is_whole_copy && is_free {
                    renamed[buffer] = Some(store.buffer);
                }
                !(is_whole_copy && is_free)
            };
            body.stores = stores.into_iter().filter(is_needed).collect();
        }
        self.segments.retain(|segment| !segment.writes().is_empty());
        self.rename(&renamed);
    }

    /// An input's new value goes straight into it where nothing needs the old one any more, and else through a copy.
    fn overwrite_inputs(&mut self) {
        let (mut renamed, mut read_later, mut copies) = (SecondaryMap::new(), EntitySet::new(), Vec::new());
        for segment in self.segments.iter().rev() {
            for replacement in segment.writes() {
                let Role::Replacement(input) = self.buffers[replacement].role else { continue };
                let is_safe = |body: &Body| {
                    !read_later.contains(input) && reads_what_it_writes(body, &self.buffers, input, replacement)
                };
                match &segment.work {
                    Work::Fused(body) if is_safe(body) => renamed[replacement] = Some(input),
                    _ if copies.iter().any(|&(from, _, _)| from == replacement) => {}
                    _ => copies.push((replacement, input, segment.span)),
                }
            }
            read_later.extend(segment.reads(&self.buffers));
        }
        self.rename(&renamed);
        for (from, to, span) in copies {
            let buffer = &self.buffers[to];
            let mut body = Body::new(1, graph::elements(&buffer.shape));
            let order = graph::slowest_first(&buffer.strides);
            let position = super::group::digits(&mut body.indices, Variable::Column, &buffer.shape, &order);
            let offset = body.indices.combine(position.into_iter().zip(buffer.strides.iter().copied()), 0);
            let value = body.add(Kind::Load { buffer: from, offset, guard: None }, buffer.dtype, span);
            body.stores.push(Store { buffer: to, offset, value });
            self.segments.push(Segment { work: Work::Fused(Box::new(body)), span });
        }
    }

    fn rename(&mut self, renamed: &SecondaryMap<BufferId, Option<BufferId>>) {
        let rename = |buffer: BufferId| renamed[buffer].unwrap_or(buffer);
        for segment in &mut self.segments {
            match &mut segment.work {
                Work::Fused(body) => body.rename(rename),
                Work::Matmul { operands, result } => {
                    operands.iter_mut().for_each(|operand| operand.buffer = rename(operand.buffer));
                    *result = rename(*result);
                }
            }
        }
    }
}

/// Whether each element of `input` that the body reads is replaced by the same point, which reads before it writes.
fn reads_what_it_writes(body: &Body, buffers: &Buffers, input: BufferId, replacement: BufferId) -> bool {
    let is_replaced = |offset| body.stores.iter().any(|store| (store.buffer, store.offset) == (replacement, offset));
    let mut loads = body.accesses(buffers).into_iter().filter(|access| access.buffer == input);
    loads.all(|load| is_replaced(load.offset) && body.is_per_point(body.indices.varies(load.offset)))
}
