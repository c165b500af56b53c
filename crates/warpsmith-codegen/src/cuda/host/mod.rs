//! Writes a host program as one `extern "C"` function that allocates, launches and checks for errors.
//!
//! An error of the CUDA runtime or of the program's arithmetic is thrown, and caught at the function's end.

mod support;
mod value;

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use warpsmith_host::{
    self as host, Argument, Buffer, DType, Exit, Launch, Parameter, Place, Program, Step, Usage, Variable,
};
use warpsmith_ir::{Diagnostic, EntityRef, EntitySet, Function, PointerWidths, Result, SecondaryMap};

use super::expr::{CType, Expr};
use super::listing::{Line, Listing, write_line};
use super::names::{Namer, quoted};
use super::structure::{self, Choice, Code, Flow};
use support::Support;

/// `kernels` has the C++ name for each name that a launch may give.
pub fn write(program: &Program, kernels: FxHashMap<&str, &str>, namer: &mut Namer, out: &mut String) -> Result<()> {
    let (namespace, name) = (namer.global("host", ""), namer.global(&format!("run_{}", program.name), ""));
    let support = Support::new();
    support.names().chain(["stream", "error"]).for_each(|taken| _ = namer.local(Some(taken), ""));
    let mut writer = Writer {
        program,
        kernels,
        namer,
        support,
        headers: BTreeSet::from(["limits.h", "math.h", "stdio.h"]),
        variables: SecondaryMap::new(),
        buffers: SecondaryMap::new(),
        is_read: EntitySet::new(),
        locals: Vec::new(),
    };
    let params = writer.parameters();
    let comment = writer.comment()?;

    let skeleton = skeleton(program);
    let (flow, mut code) = (Flow::new(&skeleton), SecondaryMap::new());
    for &block in &flow.cfg.order()[1..] {
        code[block] = writer.block(&program.blocks[host::Block::new(block.index() - 1)])?;
    }
    let mut listing = Listing::new();
    for local in std::mem::take(&mut writer.locals) {
        listing.push(Line::new(writer.declaration(local)));
    }
    structure::write(&skeleton, &flow, code, writer.namer, &mut listing);

    out.push_str("\n#ifndef __CUDACC_RTC__\n\n");
    out.extend(writer.headers.iter().map(|header| format!("#include <{header}>\n")));
    out.push_str(&format!("\nnamespace {namespace} {{\nnamespace {{\n"));
    writer.support.write(out);
    out.extend(["\n} // namespace\n\n", &comment]);
    write_line(out, 0, &format!("extern \"C\" cudaError_t {name}({})", params.join(", ")));
    out.push_str("try {\n");
    listing.finish(out);
    out.push_str(&format!(
        "}} catch (cudaError_t error) {{\n    return error;\n}}\n\n}} // namespace {namespace}\n\n#endif\n"
    ));
    Ok(())
}

/// The program's blocks and edges, each block one later, since nothing may lead to a function's entry.
fn skeleton(program: &Program) -> Function {
    let mut func = Function::new(PointerWidths::LONG, false, 0);
    let blocks: Vec<_> = program.blocks.keys().map(|_| func.add_block()).collect();
    func.add_edge(func.entry(), blocks[Program::ENTRY.index()], &[]);
    for (block, data) in &program.blocks {
        data.exit
            .successors()
            .iter()
            .for_each(|target| func.add_edge(blocks[block.index()], blocks[target.index()], &[]));
    }
    func
}

#[derive(Clone, Copy)]
enum Local {
    Variable(Variable),
    Buffer(Buffer),
}

struct Writer<'a> {
    program: &'a Program,
    kernels: FxHashMap<&'a str, &'a str>,
    namer: &'a mut Namer,
    support: Support,
    headers: BTreeSet<&'static str>,
    /// Empty until the first mention. A buffer's is the text of its pointer.
    variables: SecondaryMap<Variable, String>,
    buffers: SecondaryMap<Buffer, String>,
    is_read: EntitySet<Variable>,
    /// What is mentioned, and is no parameter.
    locals: Vec<Local>,
}

impl Writer<'_> {
    fn parameters(&mut self) -> Vec<String> {
        let mut params = Vec::new();
        for parameter in &self.program.parameters {
            let declaration = self.program.declaration(parameter);
            let (name, ty) = (self.namer.local(Some(&declaration.name), "arg"), self.type_name(declaration.dtype));
            match parameter {
                Parameter::Scalar(variable) => {
                    params.push(format!("{ty} {name}"));
                    self.variables[*variable] = name;
                }
                Parameter::Array(array) => {
                    let constant = if array.usage == Usage::Read { "const " } else { "" };
                    params.extend((!matches!(array.usage, Usage::Alias(_))).then(|| format!("{constant}{ty}* {name}")));
                    self.buffers[array.buffer] = name;
                }
            }
        }
        params.push("cudaStream_t stream".into());
        params
    }

    /// Tells the caller what each array must be like.
    fn comment(&mut self) -> Result<String> {
        let mut text = String::from(
            "// Runs the program on `stream` and waits for it. Each array is in device memory and aligned to 256 bytes.\n",
        );
        let support = std::mem::replace(&mut self.support, Support::new());
        for array in self.program.arrays() {
            let name = self.buffers[array.buffer].clone();
            let role = match array.usage {
                Usage::Read => "read",
                Usage::Update => "read and written",
                Usage::Result => "written",
                Usage::Alias(other) => {
                    self.buffers[array.buffer] = self.buffers[other].clone();
                    text += &format!("//   the result {name} is left in {}\n", self.buffers[other]);
                    continue;
                }
            };
            let mut list = |exprs: &[host::Expr]| {
                let texts: Result<Vec<_>> = exprs.iter().map(|expr| Ok(self.integer(expr)?.text)).collect();
                texts.map(|texts| texts.join(", "))
            };
            text += &format!(
                "//   {name}: {role}, with shape [{}] and strides [{}]\n",
                list(&array.shape)?,
                list(&array.strides)?
            );
        }
        self.support = support;
        Ok(text)
    }

    fn declaration(&mut self, local: Local) -> String {
        match local {
            Local::Variable(variable) => {
                let unused = if self.is_read.contains(variable) { "" } else { "[[maybe_unused]] " };
                format!(
                    "{unused}{} {}{{}};",
                    self.type_name(self.program.variables[variable].dtype),
                    self.variables[variable]
                )
            }
            Local::Buffer(buffer) => {
                let (template, ty) = (self.support.get("Buffer"), self.type_name(self.program.buffers[buffer].dtype));
                format!("{template}<{ty}> {}{{stream}};", self.owner(buffer))
            }
        }
    }

    fn variable(&mut self, variable: Variable) -> String {
        if self.variables[variable].is_empty() {
            self.variables[variable] = self.namer.local(Some(&self.program.variables[variable].name), "v");
            self.locals.push(Local::Variable(variable));
        }
        self.variables[variable].clone()
    }

    fn pointer(&mut self, buffer: Buffer) -> String {
        if self.buffers[buffer].is_empty() {
            self.buffers[buffer] = self.namer.local(Some(&self.program.buffers[buffer].name), "buffer") + ".data";
            self.locals.push(Local::Buffer(buffer));
        }
        self.buffers[buffer].clone()
    }

    /// The `Buffer` object of one that is no parameter.
    fn owner(&mut self, buffer: Buffer) -> String {
        self.pointer(buffer).trim_end_matches(".data").into()
    }

    fn place(&mut self, buffer: Buffer, index: &host::Expr) -> Result<Expr> {
        let pointer = Expr::word(self.pointer(buffer), CType::Other);
        Ok(if index.as_int() == Some(0) { pointer } else { pointer.binary("+", self.integer(index)?, CType::Other) })
    }

    fn at(&mut self, place: &Place) -> Result<String> {
        Ok(self.place(place.buffer, &place.index)?.text)
    }

    fn condition(&mut self, condition: &host::Expr) -> Result<Expr> {
        let value = self.value(condition)?;
        Ok(self.truth(value))
    }

    fn block(&mut self, data: &host::BlockData) -> Result<Code> {
        let lines: Result<Vec<_>> =
            data.steps.iter().map(|step| self.step(step).map(|text| Line::new(text + ";"))).collect();
        let mut code = Code { lines: lines?, ..Code::default() };
        match &data.exit {
            Exit::Return => code.lines.push(Line::new("return cudaStreamSynchronize(stream);")),
            Exit::Jump(_) => {}
            Exit::Branch { condition, .. } => code.choice = Choice::Branch(self.condition(condition)?),
        }
        Ok(code)
    }

    fn step(&mut self, step: &Step) -> Result<String> {
        let (name, args) = match step {
            Step::Assign(variable, value) => {
                let value = self.value(value)?;
                let value = self.assigned(value, self.program.variables[*variable].dtype);
                return Ok(format!("{} = {}", self.variable(*variable), value.text));
            }
            Step::Require(condition, message) => {
                let condition = self.condition(condition)?.text;
                return Ok(format!("{}({condition}, {})", self.support.get("require"), quoted(message.as_bytes())));
            }
            Step::Allocate(buffer, length) => {
                return Ok(format!("{}.allocate({})", self.owner(*buffer), self.integer(length)?.text));
            }
            Step::Store(place, value) => {
                let value = self.value(value)?;
                ("put", vec![self.at(place)?, self.convert(value, self.program.buffers[place.buffer].dtype).text])
            }
            Step::Zero { to, length } => ("zero", vec![self.at(to)?, self.integer(length)?.text]),
            Step::Copy { to, from, length } => ("copy", vec![self.at(to)?, self.at(from)?, self.integer(length)?.text]),
            Step::Launch(launch) => ("launch", self.launch(launch)?),
        };
        let variant = if matches!(step, Step::Launch(Launch { cooperative: true, .. })) { "<true>" } else { "" };
        Ok(format!("{}{variant}(stream, {})", self.support.get(name), args.join(", ")))
    }

    fn launch(&mut self, launch: &Launch) -> Result<Vec<String>> {
        let missing =
            || Diagnostic::internal(format!("the host program launches `{}`, which is no kernel", launch.kernel));
        let mut args = vec![format!("::{}", self.kernels.get(&*launch.kernel).ok_or_else(missing)?)];
        for extent in [&launch.grid, &launch.block] {
            let axes = extent.iter().rposition(|size| size.as_int() != Some(1)).unwrap_or(0) + 1;
            let sizes: Result<Vec<_>> = extent[..axes].iter().map(|size| Ok(self.integer(size)?.text)).collect();
            args.push(format!("{{{}}}", sizes?.join(", ")));
        }
        args.push(self.integer(&launch.shared_bytes)?.text);
        for argument in &launch.arguments {
            args.push(match *argument {
                Argument::Pointer(ref place) => self.at(place)?,
                Argument::Scalar(dtype, ref value) => {
                    let value = self.value(value)?;
                    let text = self.assigned(value, dtype).text;
                    match dtype {
                        DType::F16 => format!("__half_as_ushort({text})"),
                        DType::BF16 => format!("__bfloat16_as_ushort({text})"),
                        _ => text,
                    }
                }
            });
        }
        Ok(args)
    }
}
