//! Library nodes. Each becomes plain maps, so that it can fuse with its neighbours and run inside a kernel too.
//! Those that are still products, reductions or transpositions after fusion get the tuned kernels.

use warpsmith_ir::{Diagnostic, Result};
use warpsmith_kernels::{BinaryOp, MathFunction};

use super::Lowering;
use super::python::unsupported;
use super::state::{Port, Ports};
use super::window::Window;
use crate::graph::Code;
use crate::json::Json;
use crate::tree::{Expr, Exprs, Unary};

/// Names an axis of a contraction, like a letter of `einsum`.
pub type Letter = usize;

/// A window with a letter for each axis.
pub type Lettered = (Window, Vec<Letter>);

/// `output = alpha * sum(product of factors) + beta * addend`, summed over the letters that the output lacks.
pub struct Contraction {
    pub factors: Vec<Lettered>,
    /// Axes of one element may be missing from the window.
    pub output: Lettered,
    pub alpha: Expr,
    pub beta: Expr,
    /// By default, the output.
    pub addend: Option<Window>,
    /// Whether the first factor is conjugated.
    pub conjugates: bool,
}

/// A library node with its operands.
struct Call<'g> {
    attributes: Json<'g>,
    inputs: Vec<Port<'g>>,
    output: Window,
}

impl<'g> Call<'g> {
    /// An input by its name, or the only one.
    fn input(&self, name: &str) -> Result<Window> {
        let only = self.inputs.first().filter(|_| name.is_empty());
        let port = self.inputs.iter().find(|port| port.name == name).or(only);
        port.map(|port| port.window.clone()).ok_or_else(|| Diagnostic::error(format!("the input `{name}` is missing")))
    }

    fn code(&self, key: &str) -> Result<Option<Code<'g>>> {
        self.attributes.get(key).map(|json| Ok(Code { text: json.text()?, span: json.span() })).transpose()
    }

    fn flag(&self, key: &str) -> bool {
        self.attributes.get(key).is_some_and(Json::is_true)
    }

    /// A list of axes, of which a negative one counts from the end.
    fn axes(&self, key: &str, rank: usize) -> Result<Vec<usize>> {
        self.attributes.each(key, |json| {
            let axis =
                json.text()?.parse::<isize>().ok().filter(|axis| (-(rank as isize)..rank as isize).contains(axis));
            axis.map(|axis| axis.rem_euclid(rank as isize) as usize)
                .ok_or_else(|| json.is_not(&format!("one of {rank} axes")))
        })
    }

    /// The axis that Fortran's `dim` names.
    fn dimension(&self, rank: usize) -> Result<usize> {
        let dimension = self.attributes.get("dim").map_or(Ok(1), Json::index)?;
        (1..=rank).contains(&dimension).then(|| dimension - 1).ok_or_else(|| self.attributes.is_not("a `dim` in range"))
    }
}

fn lambda<'g>(text: &'static str, attributes: Json<'g>) -> Code<'g> {
    Code { text, span: attributes.span() }
}

const SUM: &str = "lambda a, b: a + b";

impl<'g> Lowering<'g> {
    pub(super) fn library_node(&mut self, class: &str, attributes: Json<'g>, ports: Ports<'g>) -> Result<()> {
        let expand = match class {
            "MatMul" | "Gemm" | "BatchedMatMul" => Self::matrix_product,
            "Gemv" => Self::matrix_vector_product,
            "Dot" => Self::dot,
            "Ger" => Self::outer_product,
            "Axpy" => Self::axpy,
            "Einsum" => Self::einsum,
            "TensorDot" => Self::tensor_dot,
            "Transpose" => Self::transpose,
            "TensorTranspose" => Self::tensor_transpose,
            "Reduce" => Self::reduce,
            "Norm2" => Self::norm,
            "CopyLibraryNode" => {
                |this: &mut Self, call: &Call<'g>| this.copy(&call.output, &call.input("")?, &call.output, None)
            }
            "FillLibraryNode" => Self::fill,
            "Broadcast" => Self::broadcast,
            "MergeLibraryNode" => Self::merge,
            "CShift" => Self::rotate,
            _ => return Err(unsupported(format!("the library node `{class}`"))),
        };
        let [Port { window, resolution, .. }] = &ports.outputs[..] else {
            return Err(Diagnostic::error(format!("a `{class}` has one output, and this has {}", ports.outputs.len())));
        };
        let mut call = Call { attributes, inputs: ports.inputs, output: window.clone() };
        // An input that shares memory with the output is read while the output is written.
        let is_addend =
            |port: &Port<'_>| port.window == *window && ["_c", "_cin", "_y"].contains(&port.name) && class != "Dot";
        let overlaps = call.inputs.iter().any(|port| port.window.array == window.array && !is_addend(port));
        let accumulates = class == "Reduce" && attributes.get("identity").is_none();
        if accumulates || !overlaps && resolution.is_none() {
            return expand(self, &call);
        }
        call.output = self.temporary("result", window.dtype(&self.tree), window.shape());
        if attributes.get("beta").is_some() {
            self.copy(&call.output, window, window, None)?;
        }
        expand(self, &call)?;
        self.copy(window, &call.output, window, *resolution)
    }

    /// A number among the attributes, in the output's type.
    fn scalar(&mut self, call: &Call<'g>, key: &str, default: i64) -> Result<Expr> {
        let (dtype, default) = (call.output.dtype(&self.tree), self.tree.int(default));
        call.code(key)?.map_or(Ok(self.tree.cast(default, dtype)), |code| self.symbolic_as(code, Some(dtype)))
    }

    /// Contracts with the node's own `alpha` and `beta`.
    fn scaled_contraction(
        &mut self,
        call: &Call<'g>,
        factors: Vec<Lettered>,
        letters: Vec<Letter>,
        addend: Option<Window>,
    ) -> Result<()> {
        let (alpha, beta) = (self.scalar(call, "alpha", 1)?, self.scalar(call, "beta", 0)?);
        let (output, conjugates) = ((call.output.clone(), letters), call.flag("conjugate"));
        self.contract(&Contraction { factors, output, alpha, beta, addend, conjugates })
    }

    /// NumPy's `matmul`. Operands may have further axes of one element, so the output's rank tells what is meant.
    fn matrix_product(&mut self, call: &Call<'g>) -> Result<()> {
        let [a, b] = [("_a", "transA"), ("_b", "transB")].map(|(name, transposes)| {
            let window = call.input(name)?;
            Ok([window.squeezed(&self.tree), window].map(|it| if call.flag(transposes) { it.transposed() } else { it }))
        });
        let (a, b): (Result<_>, Result<_>) = (a, b);
        let (a, b, rank) = (a?, b?, call.output.squeezed(&self.tree).rank());
        for (a, b) in [(0, 0), (1, 1), (0, 1), (1, 0)].map(|(left, right)| (&a[left], &b[right])) {
            let batches = a.rank().max(b.rank()).saturating_sub(2);
            let [row, column, inner] = [batches, batches + 1, batches + 2];
            let lettered = |window: &Window, matrix: [Letter; 2]| match window.rank() {
                rank @ 0..2 => (window.clone(), vec![inner; rank]),
                rank => (window.clone(), (batches + 2 - rank..batches).chain(matrix).collect()),
            };
            let factors = vec![lettered(a, [row, inner]), lettered(b, [inner, column])];
            let letters: Vec<Letter> =
                (0..inner).filter(|letter| factors.iter().any(|it| it.1.contains(letter))).collect();
            let is_long = |factors: &[Lettered], letter| self.extent_of(factors, letter).is_some();
            let agree = is_long(&factors[..1], inner) == is_long(&factors[1..], inner);
            if agree && letters.iter().filter(|&&letter| is_long(&factors, letter)).count() == rank {
                return self.scaled_contraction(call, factors, letters, call.input("_cin").or(call.input("_c")).ok());
            }
        }
        Err(Diagnostic::error("the shapes of the operands do not make a matrix product"))
    }

    fn matrix_vector_product(&mut self, call: &Call<'g>) -> Result<()> {
        let matrix = self.with_rank(call.input("_A")?, 2)?;
        let matrix = (matrix, if call.flag("transA") { vec![1, 0] } else { vec![0, 1] });
        let vector = (self.with_rank(call.input("_x")?, 1)?, vec![1]);
        let addend = call.input("_y").ok().map(|addend| addend.squeezed(&self.tree));
        self.scaled_contraction(call, vec![matrix, vector], vec![0], addend)
    }

    fn dot(&mut self, call: &Call<'g>) -> Result<()> {
        let factors = ["_x", "_y"].map(|name| Ok((self.with_rank(call.input(name)?, 1)?, vec![0])));
        self.scaled_contraction(call, factors.into_iter().collect::<Result<_>>()?, Vec::new(), None)
    }

    fn outer_product(&mut self, call: &Call<'g>) -> Result<()> {
        let [x, y] =
            [("_x", 0), ("_y", 1)].map(|(name, letter)| Ok((self.with_rank(call.input(name)?, 1)?, vec![letter])));
        let factors = [x, y].into_iter().collect::<Result<_>>()?;
        self.add_product(call, "alpha", factors, vec![0, 1], call.input("_A")?)
    }

    fn axpy(&mut self, call: &Call<'g>) -> Result<()> {
        let factors = vec![(self.with_rank(call.input("_x")?, 1)?, vec![0])];
        self.add_product(call, "a", factors, vec![0], call.input("_y")?.squeezed(&self.tree))
    }

    fn add_product(
        &mut self,
        call: &Call<'g>,
        scale: &str,
        factors: Vec<Lettered>,
        letters: Vec<Letter>,
        to: Window,
    ) -> Result<()> {
        let (alpha, beta, output) =
            (self.scalar(call, scale, 1)?, self.scalar(call, "", 1)?, (call.output.clone(), letters));
        self.contract(&Contraction { factors, output, alpha, beta, addend: Some(to), conjugates: false })
    }

    fn einsum(&mut self, call: &Call<'g>) -> Result<()> {
        let formula = call.code("einsum_str")?.map_or("", |code| code.text);
        let letters = |text: &str| text.bytes().filter(|&c| c != b' ').map(Letter::from).collect::<Vec<_>>();
        let (inputs, output) =
            formula.split_once("->").map_or((formula, None), |(it, output)| (it, Some(letters(output))));
        let mut ports: Vec<_> = call.inputs.iter().collect();
        ports.sort_by_key(|port| port.name);
        let is_plain = formula.bytes().all(|c| c.is_ascii_alphabetic() || b" ,->".contains(&c));
        if !is_plain || inputs.split(',').count() != ports.len() || formula.len() > 256 {
            return Err(unsupported(format!(
                "the formula `{}` for {} inputs",
                super::excerpt(formula, 0),
                ports.len()
            )));
        }
        let factor = |(port, text): (&Port<'_>, &str)| {
            Ok((self.with_rank(port.window.clone(), letters(text).len())?, letters(text)))
        };
        let factors = ports.into_iter().zip(inputs.split(',')).map(factor).collect::<Result<_>>()?;
        let occurs_once = |letter: &u8| inputs.bytes().filter(|c| c == letter).count() == 1;
        let output = output.unwrap_or_else(|| (b'A'..=b'z').filter(occurs_once).map(Letter::from).collect());
        self.scaled_contraction(call, factors, output, None)
    }

    fn tensor_dot(&mut self, call: &Call<'g>) -> Result<()> {
        let (left, right) = (call.input("_left_tensor")?, call.input("_right_tensor")?);
        let (left_axes, right_axes) = (call.axes("left_axes", left.rank())?, call.axes("right_axes", right.rank())?);
        let paired = |axis| left_axes.iter().zip(&right_axes).find(|pair| *pair.1 == axis).map(|pair| *pair.0);
        let right_letters: Vec<_> = (0..right.rank()).map(|axis| paired(axis).unwrap_or(left.rank() + axis)).collect();
        let all = (0..left.rank()).chain(right_letters.iter().copied());
        let kept: Vec<Letter> = all.filter(|letter| !left_axes.contains(letter)).collect();
        let order = call.axes("permutation", kept.len())?;
        let letters = if order.is_empty() { kept } else { order.iter().map(|&axis| kept[axis]).collect() };
        let left_letters = (0..left.rank()).collect();
        self.scaled_contraction(call, vec![(left, left_letters), (right, right_letters)], letters, None)
    }

    fn transpose(&mut self, call: &Call<'g>) -> Result<()> {
        self.copy(&call.output, &call.input("")?.squeezed(&self.tree).transposed(), &call.output, None)
    }

    fn tensor_transpose(&mut self, call: &Call<'g>) -> Result<()> {
        let input = call.input("")?;
        let (letters, order) = ((0..input.rank()).collect(), call.axes("axes", input.rank())?);
        self.scaled_contraction(call, vec![(input, letters)], order, None)
    }

    fn reduce(&mut self, call: &Call<'g>) -> Result<()> {
        let input = call.input("")?;
        let axes = call.attributes.get("axes").map(|_| call.axes("axes", input.rank())).transpose()?;
        if call.code("identity")?.is_some() {
            let identity = self.scalar(call, "identity", 0)?;
            self.set_each(&call.output, |_, _| identity)?;
        }
        let resolution = call.code("wcr")?.unwrap_or(lambda("lambda a, b: a", call.attributes));
        self.reduce_into(&call.output, &input, axes, resolution, |_, value| value)
    }

    fn norm(&mut self, call: &Call<'g>) -> Result<()> {
        let (input, output, zero) = (call.input("")?, &call.output, self.tree.int(0));
        let axes =
            call.attributes.get("dim").map(|_| call.dimension(input.rank()).map(|axis| vec![axis])).transpose()?;
        self.set_each(output, |_, _| zero)?;
        self.reduce_into(output, &input, axes, lambda(SUM, call.attributes), |this, value| {
            let magnitude = this.tree.unary(Unary::Abs, value);
            this.tree.binary(BinaryOp::Mul, magnitude, magnitude)
        })?;
        self.set_each(output, |this, indices| {
            let sum = output.read(&mut this.tree, indices);
            this.math(MathFunction::Sqrt, &[sum])
        })
    }

    /// Without axes, it reduces over all.
    pub(super) fn reduce_into(
        &mut self,
        output: &Window,
        input: &Window,
        axes: Option<Vec<usize>>,
        resolution: Code<'g>,
        term: impl FnOnce(&mut Self, Expr) -> Expr,
    ) -> Result<()> {
        let (shape, output) = (input.shape(), output.squeezed(&self.tree));
        let is_kept = |axis: &usize| {
            axes.as_ref().is_some_and(|it| !it.contains(axis)) && self.tree.as_int(shape[*axis]) != Some(1)
        };
        let kept: Vec<usize> = (0..shape.len()).filter(is_kept).collect();
        self.require_rank(&output, kept.len())?;
        self.for_each_index(&shape, |this, indices| {
            let value = input.read(&mut this.tree, indices);
            let value = term(this, value);
            this.write(&output, &kept.iter().map(|&axis| indices[axis]).collect::<Exprs>(), value, Some(resolution))
        })
    }

    fn fill(&mut self, call: &Call<'g>) -> Result<()> {
        let value = match call.input("") {
            Ok(input) => input.read(&mut self.tree, &[]),
            Err(_) => self.scalar(call, "value", 0)?,
        };
        let value = self.hold("value", value);
        self.set_each(&call.output, |_, _| value)
    }

    fn broadcast(&mut self, call: &Call<'g>) -> Result<()> {
        let (input, rank) = (call.input("")?, call.output.rank());
        // A null `dim` asks for NumPy's rule, and an absent one is 1.
        let is_numpy = call.attributes.members()?.any(|(key, value)| key == "dim" && value.is_null());
        let added = (!is_numpy).then(|| call.dimension(rank)).transpose()?;
        self.set_each(&call.output, |this, indices| {
            let others: Exprs = (0..rank).filter(|&axis| Some(axis) != added).map(|axis| indices[axis]).collect();
            this.read_broadcast(&input, &others)
        })
    }

    fn merge(&mut self, call: &Call<'g>) -> Result<()> {
        let inputs = [call.input("_mrg_mask")?, call.input("_mrg_t")?, call.input("_mrg_f")?];
        self.set_each(&call.output, |this, indices| {
            let [mask, then, otherwise] = inputs.map(|input| this.read_broadcast(&input, indices));
            this.tree.select(mask, then, otherwise)
        })
    }

    fn rotate(&mut self, call: &Call<'g>) -> Result<()> {
        let input = self.with_rank(call.input("")?, call.output.rank())?;
        let (axis, shift) = (
            call.dimension(input.rank())?,
            self.symbolic(call.code("shift")?.unwrap_or(lambda("0", call.attributes)))?,
        );
        let is_numpy = call.code("direction")?.is_some_and(|direction| direction.text.ends_with("NUMPY"));
        let shift = self.tree.scaled(shift, if is_numpy { -1 } else { 1 });
        self.set_each(&call.output, |this, indices| {
            let (mut indices, moved) = (Exprs::from(indices), this.tree.sum(&[indices[axis], shift]));
            indices[axis] = this.tree.index_op(BinaryOp::FloorMod, moved, input.shape()[axis]);
            input.read(&mut this.tree, &indices)
        })
    }

    pub(super) fn set_each(&mut self, output: &Window, value: impl FnOnce(&mut Self, &[Expr]) -> Expr) -> Result<()> {
        self.for_each_index(&output.shape(), |this, indices| {
            let value = value(this, indices);
            this.write(output, indices, value, None)
        })
    }

    /// NumPy's broadcasting: axes pair up from the last, and one of one element is stretched.
    fn read_broadcast(&mut self, window: &Window, indices: &[Expr]) -> Expr {
        let window = if window.rank() > indices.len() { window.squeezed(&self.tree) } else { window.clone() };
        let (zero, own) = (self.tree.int(0), &indices[indices.len().saturating_sub(window.rank())..]);
        let stretched = |(&index, extent)| if self.tree.as_int(extent) == Some(1) { zero } else { index };
        let indices: Exprs = own.iter().zip(window.shape()).map(stretched).collect();
        window.read(&mut self.tree, &indices)
    }

    /// The window with this many axes, by dropping or adding axes of one element.
    fn with_rank(&mut self, window: Window, rank: usize) -> Result<Window> {
        let (squeezed, one) = (window.squeezed(&self.tree), self.tree.int(1));
        match squeezed.rank() {
            _ if window.rank() == rank => Ok(window),
            0 => Ok(window.reshaped(&mut self.tree, &vec![one; rank], &vec![one; rank])),
            _ => self.require_rank(&squeezed, rank).map(|()| squeezed),
        }
    }

    fn require_rank(&self, window: &Window, rank: usize) -> Result<()> {
        let (name, found) = (&self.tree.arrays[window.array].name, window.rank());
        if found == rank {
            Ok(())
        } else {
            Err(Diagnostic::error(format!("the part of `{name}` has {found} axes, and must have {rank}")))
        }
    }

    /// The extent of a letter, unless it is one.
    fn extent_of(&self, factors: &[Lettered], letter: Letter) -> Option<Expr> {
        let mut axes = factors.iter().flat_map(|(window, letters)| letters.iter().zip(window.shape()));
        axes.find(|&(&own, extent)| own == letter && self.tree.as_int(extent) != Some(1)).map(|(_, extent)| extent)
    }

    pub(super) fn contract(&mut self, contraction: &Contraction) -> Result<()> {
        let Contraction { factors, output: (output, kept), alpha, beta, addend, conjugates } = contraction;
        let (mut letters, one, zero) = (kept.clone(), self.tree.int(1), self.tree.int(0));
        for letter in factors.iter().flat_map(|(_, letters)| letters) {
            letters.extend((!letters.contains(letter)).then_some(*letter));
        }
        let shape: Exprs = letters.iter().map(|&letter| self.extent_of(factors, letter).unwrap_or(one)).collect();
        let long: Vec<usize> = (0..kept.len()).filter(|&axis| shape[axis] != one).collect();
        let output = output.squeezed(&self.tree);
        self.require_rank(&output, long.len())?;
        let lettered_output = (output.clone(), long.iter().map(|&axis| kept[axis]).collect());
        for (window, own) in factors.iter().chain([&lettered_output]) {
            for (letter, extent) in own.iter().zip(window.shape()).filter(|&(_, extent)| extent != one) {
                let expected = self.extent_of(factors, *letter).and_then(|expected| self.tree.as_int(expected));
                if let Some((found, expected)) = self.tree.as_int(extent).zip(expected).filter(|(a, b)| a != b) {
                    let name = &self.tree.arrays[window.array].name;
                    return Err(Diagnostic::error(format!(
                        "an axis of `{name}` has {found} elements, and must have {expected}"
                    )));
                }
            }
        }

        let in_output = |indices: &[Expr]| long.iter().map(|&axis| indices[axis]).collect::<Exprs>();
        // As in BLAS, nothing is read if beta is zero.
        let has_addend = self.tree.as_number(*beta).is_none_or(|beta| beta.is_true());
        let sum = (has_addend || letters.len() > kept.len()).then_some(Code { text: SUM, span: self.origin.span });
        let start = |this: &mut Self, indices: &[Expr]| {
            let addend = match addend {
                Some(addend) => this.read_broadcast(addend, indices),
                None => output.read(&mut this.tree, &in_output(indices)),
            };
            let start = if has_addend { this.tree.binary(BinaryOp::Mul, *beta, addend) } else { zero };
            this.write(&output, &in_output(indices), start, None)
        };
        if sum.is_some() {
            self.for_each_index(&shape[..kept.len()], start)?;
        }
        self.for_each_index(&shape, |this, indices| {
            let mut product = *alpha;
            for (number, (window, own)) in factors.iter().enumerate() {
                let index_of = |letter| letters.iter().position(|it| it == letter).map_or(zero, |at| indices[at]);
                let value = this.read_broadcast(window, &own.iter().map(index_of).collect::<Exprs>());
                let value = if *conjugates && number == 0 { this.tree.unary(Unary::Conjugate, value) } else { value };
                product = this.tree.binary(BinaryOp::Mul, product, value);
            }
            this.write(&output, &in_output(indices), product, sum)
        })
    }
}
