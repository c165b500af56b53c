//! Typed connectors: finds each connector whose type differs from its data, and puts a conversion on its edge.
//!
//! DaCe reinterprets the bits there, or refuses the graph. Here the value is converted as by a C cast, each time that
//! an element is read or written, so elements that the inner code does not write keep their bits.

use warpsmith_host::DType;
use warpsmith_ir::{Diagnostic, Result, Severity};

use super::{BlockKind, Container, Node, NodeKind, Region, Sdfg, State};

/// Gives a warning for each conversion, or with `deny` an error for the first.
pub fn insert(sdfg: &mut Sdfg<'_>, deny: bool, warnings: &mut Vec<Diagnostic>) -> Result<()> {
    let mut found = Vec::new();
    in_region(&mut sdfg.body, &sdfg.containers, &mut found);
    if deny && !found.is_empty() {
        let mut error = Box::new(found.swap_remove(0));
        error.severity = Severity::Error;
        return Err(error.help("give both the same type, or drop `--deny-conversions` to have the value converted"));
    }
    warnings.append(&mut found);
    Ok(())
}

fn in_region(region: &mut Region<'_>, containers: &[Container<'_>], found: &mut Vec<Diagnostic>) {
    for block in &mut region.blocks {
        match &mut block.kind {
            BlockKind::State(state) => in_state(state, containers, found),
            BlockKind::Group(body) => in_region(body, containers, found),
            BlockKind::Loop(inner) => in_region(&mut inner.body, containers, found),
            BlockKind::Conditional(branches) => {
                branches.iter_mut().for_each(|(_, body)| in_region(body, containers, found));
            }
            BlockKind::Break | BlockKind::Continue | BlockKind::Return => {}
        }
    }
}

fn in_state(state: &mut State<'_>, containers: &[Container<'_>], found: &mut Vec<Diagnostic>) {
    for edge in &mut state.edges {
        let Some(data) = edge.memlet.as_ref().map(|memlet| &containers[memlet.container]) else { continue };
        let (reader, writer) = (&state.nodes[edge.to], &state.nodes[edge.from]);
        let ends = [
            (reader, edge.to_connector, &reader.typed_inputs, true),
            (writer, edge.from_connector, &writer.typed_outputs, false),
        ];
        for (node, connector, typed, is_read) in ends {
            let Some(connector) = connector else { continue };
            let Some(inner) = inner_type(node, connector, typed).filter(|&inner| inner != data.dtype) else { continue };
            edge.conversion = Some(inner);
            let (name, outer) = (data.name, data.dtype);
            let message = if is_read {
                format!("`{name}` is converted from {outer} to {inner} on its way into the connector `{connector}`")
            } else {
                format!("the connector `{connector}` is converted from {inner} to {outer} on its way out to `{name}`")
            };
            let help = "DaCe would reinterpret the bits or refuse the graph; give both the same type to be portable";
            found.push(*node.origin.blame(Diagnostic::warning(message).help(help)));
        }
    }
    for node in &mut state.nodes {
        if let NodeKind::Nested(nested) = &mut node.kind {
            in_region(&mut nested.sdfg.body, &nested.sdfg.containers, found);
        }
    }
}

/// The type that the code behind a connector works with.
fn inner_type(node: &Node<'_>, connector: &str, typed: &[(&str, DType)]) -> Option<DType> {
    match &node.kind {
        NodeKind::Nested(nested) => nested.sdfg.containers.iter().find(|it| it.name == connector).map(|it| it.dtype),
        NodeKind::Access(_) | NodeKind::MapExit => None,
        NodeKind::MapEntry(_) if connector.starts_with("IN_") || connector.starts_with("OUT_") => None,
        _ => typed.iter().find(|(name, _)| *name == connector).map(|&(_, stated)| stated),
    }
}
