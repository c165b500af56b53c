//! The attributes that bear on the code we write, by LLVM's names for them. All others are skipped.

use warpsmith_ir::{Align, Diagnostic, Flags, Inlining, Kernel, Result, Scope, Target};

use crate::types::Ty;

/// The attributes of a parameter, an argument or a result.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ParamAttributes {
    pub sign_extend: bool,
    pub no_alias: bool,
    pub read_only: bool,
    pub grid_constant: bool,
    /// The type that is copied. Before LLVM 9 the attribute left that to the pointer's type, and readers fill it in.
    pub by_value: Option<Ty>,
    /// What an indirect operand of inline assembly points to.
    pub element: Option<Ty>,
    pub align: Option<Align>,
    /// The alignment of the parameter itself.
    pub stack_align: Align,
}

impl ParamAttributes {
    pub fn set_flag(&mut self, name: &[u8]) {
        match name {
            b"signext" => self.sign_extend = true,
            b"noalias" => self.no_alias = true,
            b"readonly" | b"readnone" => self.read_only = true,
            b"nvvm.grid_constant" => self.grid_constant = true,
            _ => {}
        }
    }
}

/// The attributes of a function or of a call.
#[derive(Clone, Copy, Debug, Default)]
pub struct FunctionAttributes {
    pub is_kernel: bool,
    pub bounds: Kernel,
    pub inlining: Inlining,
    pub no_return: bool,
    pub never_reads: bool,
    pub never_writes: bool,
    pub ftz: Option<bool>,
    /// The denormal mode of all types, which `ftz` overrides for `float`.
    pub ftz_by_default: bool,
    pub cpu: Option<Cpu>,
}

#[derive(Clone, Copy, Debug)]
pub enum Cpu {
    Known(Target),
    Unsupported,
}

impl FunctionAttributes {
    pub fn set_flag(&mut self, name: &[u8]) {
        match name {
            b"noinline" => self.inlining = Inlining::Never,
            b"alwaysinline" => self.inlining = Inlining::Always,
            b"inlinehint" if self.inlining == Inlining::Unspecified => self.inlining = Inlining::Hinted,
            b"noreturn" => self.no_return = true,
            b"readnone" => (self.never_reads, self.never_writes) = (true, true),
            b"readonly" => self.never_writes = true,
            b"writeonly" => self.never_reads = true,
            _ => {}
        }
    }

    pub fn set_string(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        let flushes = || value.starts_with(b"preserve-sign");
        let text = || String::from_utf8_lossy(value);
        let numbers = || -> Result<[u32; 3]> {
            let invalid =
                || Diagnostic::error(format!("`{}` needs 1 to 3 numbers, not \"{}\"", key.escape_ascii(), text()));
            let mut numbers = [1; 3];
            for (axis, number) in text().split(',').enumerate() {
                *numbers.get_mut(axis).ok_or_else(invalid)? = number.trim().parse().map_err(|_| invalid())?;
            }
            Ok(numbers)
        };
        match key {
            b"target-cpu" if !value.is_empty() => self.cpu = Some(text().parse().map_or(Cpu::Unsupported, Cpu::Known)),
            b"denormal-fp-math-f32" => self.ftz = Some(flushes()),
            b"denormal-fp-math" => self.ftz_by_default = flushes(),
            b"nvptx-f32ftz" => self.ftz = Some(value == b"true"),
            b"nvvm.kernel" => self.is_kernel = true,
            b"nvvm.maxntid" => self.bounds.max_threads = Some(numbers()?),
            b"nvvm.reqntid" => self.bounds.required_threads = Some(numbers()?),
            b"nvvm.cluster_dim" => self.bounds.cluster_size = Some(numbers()?),
            b"nvvm.minctasm" => self.bounds.min_blocks_per_sm = Some(numbers()?[0]),
            b"nvvm.maxnreg" => self.bounds.max_registers = Some(numbers()?[0]),
            b"nvvm.maxclusterrank" => self.bounds.max_cluster_rank = Some(numbers()?[0]),
            b"nvvm.blocksareclusters" => self.bounds.blocks_are_clusters = true,
            _ => {}
        }
        Ok(())
    }

    /// Adds what an attribute group says.
    pub fn merge(&mut self, group: &Self) {
        let (bounds, more) = (self.bounds, group.bounds);
        *self = Self {
            is_kernel: self.is_kernel || group.is_kernel,
            bounds: Kernel {
                max_threads: bounds.max_threads.or(more.max_threads),
                required_threads: bounds.required_threads.or(more.required_threads),
                min_blocks_per_sm: bounds.min_blocks_per_sm.or(more.min_blocks_per_sm),
                max_registers: bounds.max_registers.or(more.max_registers),
                cluster_size: bounds.cluster_size.or(more.cluster_size),
                max_cluster_rank: bounds.max_cluster_rank.or(more.max_cluster_rank),
                blocks_are_clusters: bounds.blocks_are_clusters || more.blocks_are_clusters,
            },
            inlining: if group.inlining == Inlining::Unspecified { self.inlining } else { group.inlining },
            no_return: self.no_return || group.no_return,
            never_reads: self.never_reads || group.never_reads,
            never_writes: self.never_writes || group.never_writes,
            ftz: self.ftz.or(group.ftz),
            ftz_by_default: self.ftz_by_default || group.ftz_by_default,
            cpu: self.cpu.or(group.cpu),
        };
    }
}

/// The number of the calling convention `ptx_kernel`.
pub const KERNEL_CONVENTION: u64 = 71;

pub fn sync_scope(name: &[u8]) -> Result<Scope> {
    match name {
        b"singlethread" => Ok(Scope::Thread),
        b"block" => Ok(Scope::Block),
        b"cluster" => Ok(Scope::Cluster),
        b"device" => Ok(Scope::Device),
        b"" => Ok(Scope::System),
        _ => Err(Diagnostic::error(format!("PTX has no synchronization scope \"{}\"", name.escape_ascii()))
            .help("use \"singlethread\", \"block\", \"cluster\" or \"device\", or none for the whole system")),
    }
}

/// What the flag `fast` stands for.
pub const FAST_MATH: Flags = Flags::NO_NAN
    .union(Flags::NO_INF)
    .union(Flags::NO_SIGNED_ZERO)
    .union(Flags::RECIPROCAL)
    .union(Flags::CONTRACT)
    .union(Flags::REASSOCIATE)
    .union(Flags::APPROXIMATE);
