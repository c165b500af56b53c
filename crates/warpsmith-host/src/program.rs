//! A host program: its parameters, and a graph of blocks of steps. Indices and lengths count elements.

use cranelift_entity::{PrimaryMap, entity_impl};

use crate::{DType, Expr};

/// A scalar on the host. What is assigned to it is converted to its type. One that is no parameter starts at zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Variable(u32);
entity_impl!(Variable);

/// Memory on the device. One that is no parameter needs a [`Step::Allocate`], and is freed when the program ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Buffer(u32);
entity_impl!(Buffer);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Block(u32);
entity_impl!(Block, "block");

#[derive(Clone, Debug)]
pub struct Program {
    /// Like all names but a kernel's, it is the user's text, and need not be an identifier.
    pub name: String,
    /// In the order of a call by position.
    pub parameters: Vec<Parameter>,
    /// The scalar parameters that nothing reads, which a caller may leave out.
    pub unused: Vec<Variable>,
    pub variables: PrimaryMap<Variable, Declaration>,
    pub buffers: PrimaryMap<Buffer, Declaration>,
    /// Execution starts at [`Program::ENTRY`].
    pub blocks: PrimaryMap<Block, BlockData>,
}

#[derive(Clone, Debug)]
pub struct Declaration {
    /// Only among parameters are names unique.
    pub name: String,
    pub dtype: DType,
}

#[derive(Clone, Debug)]
pub enum Parameter {
    /// It need not be given if it follows from the shape of an array, or is by itself an array's stride.
    Scalar(Variable),
    Array(ArrayParameter),
}

/// Its expressions use only scalar parameters. With no axes it is one element, for which a caller may give a number.
#[derive(Clone, Debug)]
pub struct ArrayParameter {
    pub buffer: Buffer,
    pub shape: Vec<Expr>,
    /// Where the kernels expect the elements. The runtime lays the caller's array out so, aligned to 256 bytes.
    pub strides: Vec<Expr>,
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    Read,
    /// Given by the caller, and perhaps written.
    Update,
    /// Made for the caller. It starts with no particular content.
    Result,
    /// A result that is this other parameter's memory, because the program writes that in place.
    Alias(Buffer),
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    pub steps: Vec<Step>,
    pub exit: Exit,
}

#[derive(Clone, Debug, Default)]
pub enum Exit {
    #[default]
    Return,
    Jump(Block),
    Branch {
        condition: Expr,
        then: Block,
        otherwise: Block,
    },
}

/// The device does its part of the steps in order. The host waits for it only at an [`Expr::Element`] and at the end.
#[derive(Clone, Debug)]
pub enum Step {
    Assign(Variable, Expr),
    /// Stops the program with this message unless the condition holds.
    Require(Expr, String),
    /// Gives the buffer this length and no particular content. In a loop it reuses memory of the same length.
    Allocate(Buffer, Expr),
    /// Sets one element to a value, converted to the buffer's type.
    Store(Place, Expr),
    Zero {
        to: Place,
        length: Expr,
    },
    /// The two have one type and do not overlap.
    Copy {
        to: Place,
        from: Place,
        length: Expr,
    },
    Launch(Launch),
}

/// An element of a buffer.
#[derive(Clone, Debug)]
pub struct Place {
    pub buffer: Buffer,
    pub index: Expr,
}

/// It is skipped if an extent of its grid or its block is not positive.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The name of an entry of the module.
    pub kernel: String,
    pub grid: [Expr; 3],
    pub block: [Expr; 3],
    pub shared_bytes: Expr,
    /// Whether all blocks must be resident at once, for a grid barrier.
    pub cooperative: bool,
    /// One for each parameter of the kernel.
    pub arguments: Vec<Argument>,
}

#[derive(Clone, Debug)]
pub enum Argument {
    /// Converted to this type, which is not complex: pass the two parts.
    Scalar(DType, Expr),
    /// A generic pointer.
    Pointer(Place),
}

impl Program {
    pub const ENTRY: Block = Block(0);

    /// A program with one empty block.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            parameters: Vec::new(),
            unused: Vec::new(),
            variables: PrimaryMap::new(),
            buffers: PrimaryMap::new(),
            blocks: PrimaryMap::from_iter([BlockData::default()]),
        }
    }

    pub fn add_variable(&mut self, name: impl Into<String>, dtype: DType) -> Variable {
        self.variables.push(Declaration { name: name.into(), dtype })
    }

    pub fn add_buffer(&mut self, name: impl Into<String>, dtype: DType) -> Buffer {
        self.buffers.push(Declaration { name: name.into(), dtype })
    }

    /// An empty block that returns.
    pub fn add_block(&mut self) -> Block {
        self.blocks.push(BlockData::default())
    }

    pub fn declaration(&self, parameter: &Parameter) -> &Declaration {
        match parameter {
            Parameter::Scalar(variable) => &self.variables[*variable],
            Parameter::Array(array) => &self.buffers[array.buffer],
        }
    }

    /// The parameters that a caller gives, in order.
    pub fn inputs(&self) -> impl Iterator<Item = &Parameter> {
        self.parameters.iter().filter(|parameter| !parameter.is_result())
    }

    pub fn arrays(&self) -> impl Iterator<Item = &ArrayParameter> {
        self.parameters.iter().filter_map(|parameter| match parameter {
            Parameter::Array(array) => Some(array),
            Parameter::Scalar(_) => None,
        })
    }
}

impl Parameter {
    /// Whether the program makes it, and the caller does not give it.
    pub fn is_result(&self) -> bool {
        matches!(self, Self::Array(ArrayParameter { usage: Usage::Result | Usage::Alias(_), .. }))
    }
}

impl Exit {
    pub fn successors(&self) -> Vec<Block> {
        match *self {
            Self::Return => Vec::new(),
            Self::Jump(target) => vec![target],
            Self::Branch { then, otherwise, .. } => vec![then, otherwise],
        }
    }
}

/// The first element.
impl From<Buffer> for Place {
    fn from(buffer: Buffer) -> Self {
        Self { buffer, index: 0.into() }
    }
}
