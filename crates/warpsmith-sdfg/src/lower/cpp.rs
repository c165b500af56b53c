//! The C++ tasklets that DaCe's own expansions write: calls of BLAS and cuTENSOR, warp reductions, and copies and fills of memory.
//!
//! Every statement must be one that we know. A BLAS call becomes the same maps as the library node that it came from.

use rustc_hash::FxHashMap;
use smallvec::smallvec;
use warpsmith_host::{DType, Number};
use warpsmith_ir::{Diagnostic, Result};
use warpsmith_kernels::BinaryOp;
use warpsmith_pysyntax as syntax;

use super::functions::dtype_named;
use super::library::{Contraction, Lettered};
use super::state::{Port, Ports};
use super::window::Window;
use super::{Lowering, excerpt};
use crate::graph::Code;
use crate::tree::{Expr, Op};

/// The starts of the statements that only set up a library, without their white space.
const SET_UP: [&str; 4] = [
    "constint__dace_cuda_device=",
    "cublasHandle_t&__dace_cublas_handle=",
    "cublasSetStream(",
    "cublasSetPointerMode(",
];
/// Calls that only check the status of the call that they wrap.
const CHECKS: [&str; 2] = ["dace::blas::CheckCublasError", "DACE_GPU_CHECK"];

/// A tasklet that is being read. Its methods give nothing for what they do not know.
struct Reader<'l, 'g> {
    lowering: &'l mut Lowering<'g>,
    ports: &'l Ports<'g>,
    /// The scalars that earlier statements declared.
    declared: FxHashMap<String, Expr>,
}

impl<'g> Lowering<'g> {
    pub(super) fn cpp_tasklet(&mut self, code: Code<'g>, ports: &Ports<'g>) -> Result<()> {
        if code.text.contains("__state->cutensor_handle.Get(") {
            return self.cutensor(code.text, ports).unwrap_or_else(|| Err(unknown(code, "this use of cuTENSOR")));
        }
        let lines: Vec<&str> = code.text.lines().map(|line| line.split("//").next().unwrap_or(line)).collect();
        let mut reader = Reader { lowering: self, ports, declared: FxHashMap::default() };
        for statement in lines.join(" ").split(';').map(str::trim).filter(|statement| !statement.is_empty()) {
            reader.statement(statement).unwrap_or_else(|| {
                let words: Vec<&str> = statement.split_whitespace().collect();
                Err(unknown(code, &format!("the C++ statement `{}`", excerpt(&words.join(" "), 0))))
            })?;
        }
        Ok(())
    }

    /// A permutation or a contraction. Its many statements only describe the operands, and the letters of their axes.
    fn cutensor(&mut self, text: &str, ports: &Ports<'g>) -> Option<Result<()>> {
        let lettered = |ports: &[Port<'_>], name: &str, list: &str| {
            let window = ports.iter().find(|port| port.name == name)?.window.clone();
            let (letters, _) = text.split_once(list)?.1.split_once('{')?.1.split_once('}')?;
            let letters: Vec<_> = letters
                .split(',')
                .filter(|it| !it.is_empty())
                .map(|it| it.trim().parse().ok())
                .collect::<Option<_>>()?;
            (letters.len() == window.rank() || letters.is_empty()).then_some((window, letters))
        };
        let Ports { inputs, outputs } = ports;
        let (factors, output) = match text.contains("cutensorPermute(") {
            true => (vec![lettered(inputs, "_inp_tensor", " modesA")?], lettered(outputs, "_out_tensor", " modesC")?),
            false => {
                let factors =
                    vec![lettered(inputs, "_left_tensor", " modeA")?, lettered(inputs, "_right_tensor", " modeB")?];
                (factors, lettered(outputs, "_out_tensor", " modeC")?)
            }
        };
        let (alpha, _) = text.split_once(" alpha = (")?.1.split_once(')')?.1.split_once(';')?;
        let alpha = Reader { lowering: self, ports, declared: FxHashMap::default() }.scalar(alpha)?;
        let (alpha, beta) = (self.tree.cast(alpha, output.0.dtype(&self.tree)), self.tree.int(0));
        Some(self.contract(&Contraction { factors, output, alpha, beta, addend: None, conjugates: false }))
    }
}

fn unknown(code: Code<'_>, what: &str) -> Box<Diagnostic> {
    Diagnostic::error(format!("{what} is not supported"))
        .at(code.span)
        .help("write the tasklet in Python, or save the SDFG before its library nodes are expanded")
}

/// `name(arguments)`, with the arguments split at the commas between them.
fn call(text: &str) -> Option<(&str, Vec<&str>)> {
    let (name, rest) = text.split_once('(')?;
    let (inside, mut depth) = (rest.strip_suffix(')')?, 0_usize);
    let mut is_balanced = true;
    let arguments = inside.split(|c| {
        is_balanced &= c != ')' || depth > 0;
        depth = (depth + usize::from(c == '(')).saturating_sub(usize::from(c == ')'));
        c == ',' && depth == 0
    });
    let arguments = arguments.map(str::trim).collect();
    is_balanced.then_some((name.trim(), arguments))
}

/// `x` of `(double *)&x`.
fn without_cast(text: &str) -> &str {
    let cast =
        text.strip_prefix('(').and_then(|rest| rest.split_once(')')).filter(|(it, _)| it.trim_end().ends_with('*'));
    cast.map_or(text, |(_, rest)| rest).trim_start_matches([' ', '&'])
}

impl<'g> Reader<'_, 'g> {
    fn statement(&mut self, mut text: &str) -> Option<Result<()>> {
        if let Some((name, arguments)) = call(text).filter(|(name, _)| CHECKS.contains(name)) {
            text = text[name.len()..].trim().strip_prefix('(')?.strip_suffix(')')?.trim();
            (arguments.len() == 1).then_some(())?;
        }
        let compact: String = text.split_whitespace().collect();
        if SET_UP.iter().any(|start| compact.starts_with(start)) {
            return Some(Ok(()));
        }
        let Some((target, value)) = text.split_once('=') else { return self.procedure(call(text)?) };
        let Some((declared, name)) = target.trim().rsplit_once(' ') else {
            return self.function(target.trim(), call(value.trim())?);
        };
        dtype_named(declared.rsplit([' ', ':']).next()?)?;
        let value = self.scalar(value)?;
        self.declared.insert(name.into(), value);
        Some(Ok(()))
    }

    /// A call whose result is assigned to a connector.
    fn function(&mut self, target: &str, (name, arguments): (&str, Vec<&str>)) -> Option<Result<()>> {
        let output = self.output(target)?;
        if let ("cblas_sdot" | "cblas_ddot", [n, x, x_step, y, y_step]) = (name, &arguments[..]) {
            return self.dot(n, [x, x_step], [y, y_step], &output.window, false);
        }
        let template = name.strip_prefix("dace::warpReduce<")?.strip_suffix(">::reduce")?;
        let op = match template.split(',').next()?.trim().strip_prefix("dace::ReductionType::")? {
            "Sum" => BinaryOp::Add,
            "Product" => BinaryOp::Mul,
            "Min" => BinaryOp::Minimum,
            "Max" => BinaryOp::Maximum,
            "Logical_And" | "Bitwise_And" => BinaryOp::And,
            "Logical_Or" | "Bitwise_Or" => BinaryOp::Or,
            "Logical_Xor" | "Bitwise_Xor" => BinaryOp::Xor,
            _ => return None,
        };
        let (input, tree) = (self.input(arguments.first().filter(|_| arguments.len() == 1)?)?, &mut self.lowering.tree);
        let value = input.read(tree, &[]);
        let value = if template.contains("Logical_") { tree.cast(value, DType::Bool) } else { value };
        let reduced = tree.make(Op::WarpReduce(op), tree.dtype(value), smallvec![value]);
        let reduced = self.lowering.hold("reduced", reduced);
        Some(self.lowering.write(&output.window, &[], reduced, output.resolution))
    }

    fn procedure(&mut self, (name, arguments): (&str, Vec<&str>)) -> Option<Result<()>> {
        // cuBLAS takes a handle first. CBLAS takes the order of the matrices, and DaCe asks for column-major.
        let routine =
            name.strip_prefix("cublas").or(name.strip_prefix("cblas_").filter(|_| arguments[0] == "CblasColMajor"));
        match (routine.and_then(|routine| routine.get(1..)).unwrap_or(name), &arguments[..]) {
            ("gemm", [_, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc]) => {
                self.product([op_a, op_b], [m, n, k, "1"], [alpha, beta], [[a, lda, "0"], [b, ldb, "0"], [c, ldc, "0"]])
            }
            (
                "gemmStridedBatched",
                [_, op_a, op_b, m, n, k, alpha, a, lda, sa, b, ldb, sb, beta, c, ldc, sc, batches],
            ) => self.product(
                [op_a, op_b],
                [m, n, k, batches],
                [alpha, beta],
                [[a, lda, sa], [b, ldb, sb], [c, ldc, sc]],
            ),
            ("gemv", [_, op, m, n, alpha, a, lda, x, x_step, beta, y, y_step]) => {
                let transposes = is_transposed(op)?;
                let (rows, columns, letters) = if transposes { (n, m, vec![0, 1]) } else { (m, n, vec![1, 0]) };
                let matrix = (self.laid_out(&self.input(a)?, &[[n, lda], [m, "1"]])?, letters);
                let vector = (self.laid_out(&self.input(x)?, &[[columns, x_step]])?, vec![1]);
                let output = (self.laid_out(&self.output(y)?.window, &[[rows, y_step]])?, vec![0]);
                self.contract(vec![matrix, vector], output, [alpha, beta], false)
            }
            ("geam", [_, op, _, m, n, alpha, a, lda, beta, _, _, c, ldc]) => {
                let factor = self.matrix(&self.input(a)?, is_transposed(op)?, [(m, 2), (n, 1)], [lda, "1", "0"])?;
                let output = self.matrix(&self.output(c)?.window, false, [(m, 2), (n, 1)], [ldc, "1", "0"])?;
                let [alpha, beta] =
                    [self.scalar(alpha)?, self.scalar(beta)?].map(|it| self.lowering.tree.as_number(it));
                (alpha?.parts() == (1.0, 0.0) && !beta?.is_true()).then_some(())?;
                let from = if factor.1 == output.1 { factor.0 } else { factor.0.transposed() };
                Some(self.lowering.copy(&output.0, &from, &output.0, None))
            }
            (routine @ ("dot" | "dotu" | "dotc"), [_, n, x, x_step, y, y_step, result]) => {
                self.dot(n, [x, x_step], [y, y_step], &self.output(result)?.window, routine == "dotc")
            }
            ("cudaMemcpyAsync" | "memcpy" | "std::memcpy", [to, from, bytes, ..]) => {
                let (from, to) = (self.input(from)?, self.output(to)?.window);
                self.is_size_of(bytes, &to).then(|| self.lowering.copy(&to, &from, &to, None))
            }
            ("cudaMemsetAsync" | "memset" | "std::memset", [to, "0", bytes, ..]) => {
                let (to, zero) = (self.output(to)?.window, self.lowering.tree.int(0));
                self.is_size_of(bytes, &to).then(|| self.lowering.set_each(&to, |_, _| zero))
            }
            _ => None,
        }
    }

    /// Whether `count * sizeof(type)` is all of a window.
    fn is_size_of(&mut self, bytes: &str, window: &Window) -> bool {
        let count = bytes.rsplit_once("* sizeof(").and_then(|(count, _)| self.scalar(count));
        count.is_some_and(|count| self.lowering.tree.index(count) == self.lowering.tree.product(&window.shape()))
    }

    /// `sizes` are m, n, k and the batches. Each matrix is a pointer, a leading dimension and a batch's stride.
    fn product(
        &mut self,
        ops: [&str; 2],
        sizes: [&str; 4],
        scales: [&str; 2],
        matrices: [[&str; 3]; 3],
    ) -> Option<Result<()>> {
        let ([m, n, k, batches], [a, b, c]) = (sizes, matrices);
        let (m, n, k) = ((m, 2), (n, 1), (k, 3));
        let left = self.matrix(&self.input(a[0])?, is_transposed(ops[0])?, [m, k], [a[1], batches, a[2]])?;
        let right = self.matrix(&self.input(b[0])?, is_transposed(ops[1])?, [k, n], [b[1], batches, b[2]])?;
        let output = self.matrix(&self.output(c[0])?.window, false, [m, n], [c[1], batches, c[2]])?;
        self.contract(vec![right, left], output, scales, false)
    }

    fn dot(&mut self, n: &str, x: [&str; 2], y: [&str; 2], result: &Window, conjugates: bool) -> Option<Result<()>> {
        let factors = [x, y].map(|[name, step]| Some((self.laid_out(&self.input(name)?, &[[n, step]])?, vec![0])));
        self.contract(factors.into_iter().collect::<Option<_>>()?, (result.clone(), Vec::new()), ["1", "0"], conjugates)
    }

    fn contract(
        &mut self,
        factors: Vec<Lettered>,
        output: Lettered,
        scales: [&str; 2],
        conjugates: bool,
    ) -> Option<Result<()>> {
        let dtype = output.0.dtype(&self.lowering.tree);
        let [alpha, beta] =
            [self.scalar(scales[0])?, self.scalar(scales[1])?].map(|it| self.lowering.tree.cast(it, dtype));
        Some(self.lowering.contract(&Contraction { factors, output, alpha, beta, addend: None, conjugates }))
    }

    /// A batch of column-major matrices. `sides` are its rows and columns after any transposition, with their letters.
    fn matrix(
        &mut self,
        over: &Window,
        transposes: bool,
        mut sides: [(&str, usize); 2],
        [leading, batches, stride]: [&str; 3],
    ) -> Option<Lettered> {
        sides.rotate_left(transposes.into());
        let [(rows, row), (columns, column)] = sides;
        Some((self.laid_out(over, &[[batches, stride], [columns, leading], [rows, "1"]])?, vec![0, column, row]))
    }

    /// The memory at a pointer, with an extent and a stride for each axis.
    fn laid_out(&mut self, over: &Window, axes: &[[&str; 2]]) -> Option<Window> {
        let [shape, strides] = [0, 1].map(|part| {
            axes.iter()
                .map(|axis| self.scalar(axis[part]).map(|it| self.lowering.tree.index(it)))
                .collect::<Option<Vec<_>>>()
        });
        Some(over.reshaped(&mut self.lowering.tree, &shape?, &strides?))
    }

    fn input(&self, pointer: &str) -> Option<Window> {
        self.ports.inputs.iter().find(|port| port.name == without_cast(pointer)).map(|port| port.window.clone())
    }

    fn output(&self, pointer: &str) -> Option<Port<'g>> {
        self.ports.outputs.iter().find(|port| port.name == without_cast(pointer)).cloned()
    }

    /// A size or a factor. Such arithmetic reads the same in Python.
    fn scalar(&mut self, text: &str) -> Option<Expr> {
        let text = without_cast(text.trim());
        if text.starts_with("__state->cublas_handle.Constants(") {
            let value = ["Zero()", "Pone()"].iter().position(|name| text.ends_with(name))?;
            return Some(self.lowering.tree.constant(DType::I32, Number::Int(value as i64)));
        }
        if let Some(&declared) = self.declared.get(text) {
            return Some(declared);
        }
        self.lowering.value(&syntax::parse_expression(&text.replace("::", ".")).ok()?).ok()
    }
}

fn is_transposed(op: &str) -> Option<bool> {
    match op {
        "CUBLAS_OP_N" | "CblasNoTrans" => Some(false),
        "CUBLAS_OP_T" | "CblasTrans" => Some(true),
        _ => None,
    }
}
