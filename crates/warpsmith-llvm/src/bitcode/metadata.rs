//! Metadata blocks. Of debug information, only the way from a scope to its file is kept.

use std::borrow::Cow;

use warpsmith_ir::Result;

use super::Reader;
use super::codes::metadata as code;
use super::stream::{Bits, Block, Stream, damaged};
use crate::metadata::{self, Item, Tuples};
use crate::program::Program;

/// References are one more than the node's number, and 0 is none.
enum Node<'a> {
    String(Cow<'a, [u8]>),
    Value(u64),
    Tuple(Box<[u64]>),
    File { name: u64, directory: u64 },
    Scope { file: u64 },
    Other,
}

#[derive(Default)]
pub struct Metadata<'a> {
    /// The module's nodes and then, while one is read, a function's.
    nodes: Vec<Node<'a>>,
    /// The nodes of the named metadata that we read.
    pub named: Vec<(Vec<u8>, u64)>,
    /// This module's numbers for two kinds of attachment.
    pub loop_kind: Option<u64>,
    pub invariant_kind: Option<u64>,
}

impl<'a> Metadata<'a> {
    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    pub fn forget_from(&mut self, count: usize) {
        self.nodes.truncate(count);
    }

    pub fn read(&mut self, stream: &mut Stream<'a>, block: Block) -> Result<()> {
        let (mut scope, mut name) = (stream.enter(block), Vec::new());
        while let Some(code) = stream.next_record(&mut scope)? {
            let mut fields = scope.fields();
            match code {
                code::STRING => self.nodes.push(Node::String(fields.bytes().into())),
                code::STRINGS => {
                    fields.take().and_then(|[count, offset]| self.read_strings(count, offset, scope.blob))?
                }
                code::VALUE => self.nodes.push(Node::Value(fields.take::<2>()?[1])),
                code::TUPLE | code::DISTINCT_TUPLE => self.nodes.push(Node::Tuple(fields.0.into())),
                code::FILE => {
                    self.nodes.push(fields.take().map(|[_, name, directory]| Node::File { name, directory })?)
                }
                code::SUBPROGRAM => self.nodes.push(Node::Scope { file: fields.take::<5>()?[4] }),
                code::LEXICAL_BLOCK | code::LEXICAL_BLOCK_FILE => {
                    self.nodes.push(Node::Scope { file: fields.take::<3>()?[2] })
                }
                code::NAME => name = fields.bytes(),
                code::NAMED if metadata::is_wanted(&name) => {
                    self.named.extend(fields.0.iter().map(|&node| (name.clone(), node)))
                }
                code::KIND => match (fields.next()?, &fields.bytes()[..]) {
                    (kind, b"llvm.loop") => self.loop_kind = Some(kind),
                    (kind, b"invariant.load") => self.invariant_kind = Some(kind),
                    _ => {}
                },
                code::NAMED | code::GLOBAL_ATTACHMENT | code::INDEX_OFFSET | code::INDEX => {}
                _ => self.nodes.push(Node::Other),
            }
        }
        Ok(())
    }

    /// The blob has the lengths, and from `offset` on the characters.
    fn read_strings(&mut self, count: u64, offset: u64, blob: &'a [u8]) -> Result<()> {
        let invalid = || damaged("a metadata string is out of range");
        let (lengths, mut text) =
            blob.split_at_checked(offset as usize).filter(|_| count <= 2 * offset).ok_or_else(invalid)?;
        let mut lengths = Bits::new(lengths);
        for _ in 0..count {
            self.nodes.push(Node::String(text.split_off(..lengths.variable(6) as usize).ok_or_else(invalid)?.into()));
        }
        Ok(())
    }

    fn referenced(&self, reference: u64) -> Option<&Node<'a>> {
        self.nodes.get(reference.checked_sub(1)? as usize)
    }

    pub fn string(&self, node: u64) -> Option<&[u8]> {
        if let Node::String(text) = self.nodes.get(node as usize)? { Some(text) } else { None }
    }

    /// The path of the file of the scope that a location refers to.
    pub fn path_of(&self, scope: u64) -> Option<String> {
        let file = if let Node::Scope { file } = self.referenced(scope)? { *file } else { scope };
        let Node::File { name, directory } = *self.referenced(file)? else { return None };
        let string = |reference: u64| reference.checked_sub(1).and_then(|node| self.string(node)).unwrap_or_default();
        Some(metadata::source_path(string(directory), string(name)))
    }
}

impl<'a> Tuples<'a> for Reader<'a> {
    fn tuple(&mut self, _: &mut Program<'a>, node: u64) -> Result<Vec<Item<'a>>> {
        let Some(Node::Tuple(references)) = self.metadata.nodes.get(node as usize) else { return Ok(Vec::new()) };
        let item = |&reference: &u64| match self.metadata.referenced(reference) {
            Some(Node::String(text)) => Item::String(text.clone()),
            Some(Node::Value(value)) => self.constant(*value).map_or(Item::Other, Item::Constant),
            Some(Node::Tuple(_)) => Item::Node(reference - 1),
            _ => Item::Other,
        };
        Ok(references.iter().map(item).collect())
    }
}
