//! An SDFG as its file states it, checked and typed, with the differences in spelling between DaCe 1 and 2 evened out.
//!
//! Expressions and code stay text here, since their meaning depends on the scope that lowering meets them in.

pub mod conversions;
mod dataflow;
mod load;
mod origin;

use warpsmith_host::DType;
use warpsmith_ir::Span;

pub use self::load::load;
pub use self::origin::Origin;
use crate::json::Json;

/// A piece of Python, C++ or SymPy, and where it stands in the file.
#[derive(Clone, Copy)]
pub struct Code<'a> {
    pub text: &'a str,
    pub span: Span,
}

pub struct Sdfg<'a> {
    /// Its label is the SDFG's name.
    pub origin: Origin<'a>,
    /// The order of a call by position. It leaves out symbols, and may leave out more.
    pub argument_names: Vec<&'a str>,
    pub containers: Vec<Container<'a>>,
    pub symbols: Vec<(&'a str, DType)>,
    pub constants: Vec<Constant<'a>>,
    pub body: Region<'a>,
}

pub struct Container<'a> {
    pub name: &'a str,
    pub span: Span,
    pub kind: ContainerKind,
    pub dtype: DType,
    pub axes: Vec<ContainerAxis<'a>>,
    pub is_transient: bool,
    pub storage: Storage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ContainerKind {
    Scalar,
    Array,
    /// It owns no memory, and is placed anew at each of its access nodes.
    View,
}

pub struct ContainerAxis<'a> {
    pub extent: Code<'a>,
    pub stride: Code<'a>,
    /// Is added to each index.
    pub offset: Code<'a>,
}

/// All data lives on the device, so only two kinds of storage say anything.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    Default,
    Register,
    Shared,
}

pub struct Constant<'a> {
    pub name: &'a str,
    pub dtype: DType,
    /// Empty for a scalar.
    pub shape: Vec<usize>,
    /// In row-major order.
    pub values: Vec<Code<'a>>,
}

/// A state machine.
#[derive(Default)]
pub struct Region<'a> {
    pub blocks: Vec<Block<'a>>,
    pub transitions: Vec<Transition<'a>>,
    pub start: usize,
}

pub struct Block<'a> {
    pub origin: Origin<'a>,
    pub kind: BlockKind<'a>,
}

pub enum BlockKind<'a> {
    State(State<'a>),
    Group(Region<'a>),
    Loop(Box<Loop<'a>>),
    /// The first branch runs whose condition holds or is absent.
    Conditional(Vec<(Option<Code<'a>>, Region<'a>)>),
    Break,
    Continue,
    Return,
}

pub struct Loop<'a> {
    pub init: Option<Code<'a>>,
    pub condition: Option<Code<'a>>,
    pub update: Option<Code<'a>>,
    pub test: LoopTest,
    pub body: Region<'a>,
}

/// Where in an iteration the condition is tested.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LoopTest {
    First,
    BeforeUpdate,
    Last,
}

pub struct Transition<'a> {
    pub from: usize,
    pub to: usize,
    pub condition: Option<Code<'a>>,
    pub assignments: Vec<(&'a str, Code<'a>)>,
}

/// An acyclic graph of dataflow.
pub struct State<'a> {
    pub nodes: Vec<Node<'a>>,
    pub edges: Vec<Edge<'a>>,
    /// The nodes that are in no map, in an order in which they can run.
    pub top: Vec<usize>,
}

pub struct Node<'a> {
    pub origin: Origin<'a>,
    pub kind: NodeKind<'a>,
    /// The connectors that state a type, which for a pointer is that of its elements.
    pub typed_inputs: Vec<(&'a str, DType)>,
    pub typed_outputs: Vec<(&'a str, DType)>,
    /// Edges, by their numbers.
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
    /// The entry of the innermost map around it.
    pub scope: Option<usize>,
}

pub enum NodeKind<'a> {
    /// A container, by its number.
    Access(usize),
    Python(Code<'a>),
    Cpp(Code<'a>),
    MapEntry(Map<'a>),
    MapExit,
    Nested(Box<Nested<'a>>),
    Library {
        class: &'a str,
        attributes: Json<'a>,
    },
}

pub struct Map<'a> {
    pub parameters: Vec<(&'a str, Range<'a>)>,
    pub schedule: Schedule,
    pub block_size: Option<[u32; 3]>,
    /// The nodes directly inside it, in an order in which they can run.
    pub body: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Schedule {
    /// Parallel, and ours to place.
    Default,
    Sequential,
    Device,
    ThreadBlock,
}

pub struct Nested<'a> {
    pub sdfg: Sdfg<'a>,
    pub symbol_mapping: Vec<(&'a str, Code<'a>)>,
}

pub struct Edge<'a> {
    pub from: usize,
    pub to: usize,
    pub from_connector: Option<&'a str>,
    pub to_connector: Option<&'a str>,
    /// Without one, the edge only orders.
    pub memlet: Option<Memlet<'a>>,
    /// The type that the node at its inner end sees, if that is not the data's. See [`conversions`].
    pub conversion: Option<DType>,
}

pub struct Memlet<'a> {
    pub span: Span,
    /// The container that `subset` belongs to.
    pub container: usize,
    /// An absent subset is the whole container.
    pub subset: Option<Vec<Range<'a>>>,
    pub other_subset: Option<Vec<Range<'a>>>,
    /// Tells the ends of a copy within one container apart.
    pub subset_is_source: bool,
    /// The lambda that resolves conflicting writes.
    pub resolution: Option<Code<'a>>,
    pub is_dynamic: bool,
}

#[derive(Clone, Copy)]
pub struct Range<'a> {
    pub start: Code<'a>,
    /// Inclusive.
    pub end: Code<'a>,
    pub step: Code<'a>,
}

impl<'a> Region<'a> {
    /// This region and all in it, but not those of nested SDFGs.
    pub fn regions(&self) -> Vec<&Self> {
        let (mut regions, mut next) = (vec![self], 0);
        while let Some(region) = regions.get(next) {
            for block in &region.blocks {
                match &block.kind {
                    BlockKind::Group(body) => regions.push(body),
                    BlockKind::Loop(inner) => regions.push(&inner.body),
                    BlockKind::Conditional(branches) => regions.extend(branches.iter().map(|(_, body)| body)),
                    _ => {}
                }
            }
            next += 1;
        }
        regions
    }
}
