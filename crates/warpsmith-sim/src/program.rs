//! A loaded module, and what the host may know of it.

use std::sync::OnceLock;

use warpsmith_ptx::syntax::{self, Formal, Function, FunctionId, Module, Relocation, Space, Symbol};

use crate::link::{Linkage, References};
use crate::machine::Code;
use crate::memory::{GlobalMemory, windows};
use crate::{Dim3, LoadError, Vectors, Watch, decode, limits};

/// Decoded on the first launch that needs it.
type LazyCode = OnceLock<Result<Code, LoadError>>;

/// A module of PTX, ready to run on the device that loaded it.
pub struct Program {
    text: String,
    pub(crate) module: Module,
    pub(crate) references: References,
    /// The address of each `.global` and `.const` variable in its own space, and 0 for the others.
    pub(crate) addresses: Vec<u64>,
    /// The allocation that backs the constant space.
    pub(crate) constant_bank: u64,
    kernels: Vec<Kernel>,
    /// For each kernel, its function and, its code under each [`Watch`].
    entries: Vec<(FunctionId, [LazyCode; 4])>,
    variables: Vec<Variable>,
}

impl Program {
    pub(crate) fn load(text: &str, memory: &mut GlobalMemory) -> Result<Self, LoadError> {
        let mut program = Self::parse(text)?;
        program.allocate_variables(memory)?;
        Ok(program)
    }

    /// The kernels of a module that is to run elsewhere.
    pub fn declared_kernels(text: &str) -> Result<Vec<Kernel>, LoadError> {
        Ok(Self::parse(text)?.kernels)
    }

    fn parse(text: &str) -> Result<Self, LoadError> {
        let module = syntax::parse(text).map_err(|error| LoadError::at(text, error.offset, error.message))?;
        let mut program = Self {
            text: text.to_owned(),
            references: References::new(&module),
            addresses: vec![0; module.variables.len()],
            module,
            constant_bank: 0,
            kernels: Vec::new(),
            entries: Vec::new(),
            variables: Vec::new(),
        };
        for (function, id) in program.module.functions.iter().zip((0..).map(FunctionId)) {
            if function.is_kernel && function.body.is_some() {
                program.kernels.push(program.describe_kernel(function, id)?);
                program.entries.push((id, Default::default()));
            }
        }
        Ok(program)
    }

    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }

    pub fn kernel(&self, name: &str) -> Option<&Kernel> {
        self.kernels.iter().find(|kernel| kernel.name == name)
    }

    /// A `.global` or `.const` variable, which the host may read and write.
    pub fn variable(&self, name: &str) -> Option<&Variable> {
        self.variables.iter().find(|variable| variable.name == name)
    }

    /// The code of the kernel with this index in [`Self::kernels`].
    pub(crate) fn code(&self, kernel: usize, vectors: Vectors, watch: Watch) -> Result<&Code, LoadError> {
        let (function, codes) = &self.entries[kernel];
        let code = &codes[usize::from(watch.traffic) + 2 * usize::from(watch.sanitize)];
        let decode = || {
            decode::kernel(self, &self.kernels[kernel], &Linkage::new(self, *function, watch.sanitize), vectors, watch)
        };
        code.get_or_init(decode).as_ref().map_err(LoadError::clone)
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn error(&self, offset: u32, message: String) -> LoadError {
        LoadError::at(&self.text, offset, message)
    }

    fn allocate_variables(&mut self, memory: &mut GlobalMemory) -> Result<(), LoadError> {
        let mut constants_end = u64::from(windows::CONSTANT_START);
        let mut placed = Vec::new();
        for (index, variable) in self.module.variables.iter().enumerate() {
            let (name, size) = (&variable.name, variable.size.unwrap_or(0));
            let refuse = |reason: String| LoadError::at(&self.text, variable.offset, format!("`{name}`: {reason}"));
            if variable.is_extern && !(variable.data.is_empty() && variable.relocations.is_empty()) {
                return Err(refuse("an `.extern` variable cannot have an initializer".to_owned()));
            }
            self.addresses[index] = match variable.space {
                // What is only declared has an address but no bytes. Unoptimized clang passes that of `threadIdx` around.
                Space::Global => {
                    let size = if variable.is_extern { 0 } else { size };
                    memory.allocate(size, variable.align, name).map_err(|error| refuse(error.to_string()))?
                }
                Space::Const if !variable.is_extern => {
                    constants_end = constants_end.next_multiple_of(variable.align.into()) + size;
                    if constants_end > (windows::CONSTANT_START + limits::CONSTANT_BYTES).into() {
                        return Err(refuse(format!("constant memory is limited to {} bytes", limits::CONSTANT_BYTES)));
                    }
                    constants_end - size
                }
                _ => continue,
            };
            placed.push((variable, self.addresses[index]));
        }
        let bank = memory.allocate(constants_end - u64::from(windows::CONSTANT_START), 1, "constant memory");
        self.constant_bank = bank.map_err(|error| self.error(0, error.to_string()))?;

        for (variable, mut address) in placed {
            if variable.space == Space::Const {
                address += self.constant_bank - u64::from(windows::CONSTANT_START);
            }
            let mut write = |offset, bytes: &[u8]| memory.write(address + offset, bytes).expect("initializers fit");
            variable.data.iter().for_each(|(offset, bytes)| write(*offset, bytes));
            for relocation in &variable.relocations {
                let value = self.relocate(relocation).map_err(|message| self.error(variable.offset, message))?;
                write(relocation.offset, &value.to_le_bytes()[..relocation.size as usize]);
            }
            self.variables.push(Variable { name: variable.name.clone(), address, size: variable.size.unwrap_or(0) });
        }
        Ok(())
    }

    fn relocate(&self, relocation: &Relocation) -> Result<u128, String> {
        let address = match relocation.symbol {
            Symbol::Function(function) => windows::function_address(self.references.definition(function)),
            Symbol::Variable(id) => {
                let variable = &self.module.variables[id.index()];
                if self.addresses[id.index()] == 0 {
                    let name = &variable.name;
                    return Err(format!(
                        "an initializer names `{name}`, which is no defined global or constant variable"
                    ));
                }
                self.addresses[id.index()] + if relocation.generic { windows::base(variable.space) } else { 0 }
            }
        };
        Ok(u128::from(address.wrapping_add_signed(relocation.addend) & relocation.mask)
            >> relocation.mask.trailing_zeros())
    }

    fn describe_kernel(&self, function: &Function, id: FunctionId) -> Result<Kernel, LoadError> {
        let name = function.name.clone();
        let mut parameters = Vec::new();
        let mut end = 0u64;
        for formal in &function.parameters {
            let Formal::Variable(variable) = formal else {
                return Err(self.error(function.offset, format!("the kernel `{name}` cannot take a `.reg` parameter")));
            };
            let variable = &self.module.variables[variable.index()];
            let (offset, size) = (end.next_multiple_of(variable.align.into()), variable.size.unwrap_or(0));
            end = offset + size;
            if end > limits::PARAMETER_BYTES.into() {
                let message =
                    format!("the parameters of `{name}` exceed the limit of {} bytes", limits::PARAMETER_BYTES);
                return Err(self.error(variable.offset, message));
            }
            let (name, align) = (variable.name.clone(), variable.align);
            parameters.push(Parameter { name, ty: variable.ty, offset: offset as u32, size: size as u32, align });
        }
        Ok(Kernel {
            name,
            parameters,
            parameter_bytes: end as u32,
            static_shared_bytes: Linkage::new(self, id, false).static_shared_bytes,
            required_block: function.bounds.reqntid.map(Dim3::from),
            largest_block: function.bounds.maxntid.map(Dim3::from),
            required_cluster: function.bounds.reqnctapercluster.map(Dim3::from),
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernel {
    pub name: String,
    pub parameters: Vec<Parameter>,
    /// Where the last parameter ends.
    pub parameter_bytes: u32,
    pub static_shared_bytes: u32,
    /// `.reqntid`
    pub required_block: Option<Dim3>,
    /// `.maxntid`, which limits only the product.
    pub largest_block: Option<Dim3>,
    /// `.reqnctapercluster`
    pub required_cluster: Option<Dim3>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub name: String,
    /// Of its scalars; a struct is an array of `.b8`.
    pub ty: syntax::Type,
    pub offset: u32,
    pub size: u32,
    pub align: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    pub name: String,
    pub address: u64,
    pub size: u64,
}
