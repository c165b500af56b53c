//! `fd.ops.*`: the parameters of each operation, in every spelling that nvFuser has printed.

use warpsmith_host::{DType, Number};
use warpsmith_kernels::BinaryOp;

use super::Reader;
use super::call::{Call, Names};
use super::value::Value;
use crate::define::{DataType, Distribution, Elementwise, Refusal, Result, Tensor, axis};
use crate::graph::Shape;

const ARG: Names<'_> = &["arg", "input", "arg1"];
const DIMS: Names<'_> = &["dims", "axes", "dim", "axis"];
const KEEP_DIM: Names<'_> = &["keepdim", "keep_dim"];

type Handler = for<'r, 'a, 'c, 'd> fn(&'r mut Reader<'a>, &'c mut Call<'d>) -> Result<Value>;

impl Reader<'_> {
    pub(super) fn operation(&mut self, mut call: Call<'_>) -> Result<Value> {
        let handler: Handler = match call.name {
            "shape" | "tensor_sizes" | "size" | "at" => |reader, call| reader.sizes_of(call),
            "var_mean" | "var" | "welford" => |reader, call| reader.variance(call),
            "sum" | "prod" | "max" | "min" => |reader, call| reader.reduction(call).map(Value::Tensor),
            "broadcast_in_dim" | "broadcast" | "expand" | "squeeze" | "permute" | "reshape" | "view" | "slice"
            | "pad" | "cat" | "stride_order" | "set" | "segment_set" => {
                |reader, call| reader.movement(call).map(Value::Tensor)
            }
            "index_select" | "gather" | "take_along_axis" | "embedding_fwd" | "triu" | "iota" | "full" => {
                |reader, call| reader.indexing(call).map(Value::Tensor)
            }
            "uniform" | "normal" | "rand_like" | "randn_like" => |reader, call| reader.random(call).map(Value::Tensor),
            "cast" | "where" | "clamp" | "matmul" | "linear" => {
                |reader, call| reader.arithmetic(call).map(Value::Tensor)
            }
            name if Elementwise::named(name).is_some() => |reader, call| reader.elementwise(call).map(Value::Tensor),
            name => {
                let refusal = Refusal::new(format!("unknown operation `{name}`"));
                return Err(refusal.help("docs/nvfuser.md lists the operations that are supported"));
            }
        };
        if call.has_unknown() {
            return Ok(Value::Unknown);
        }
        let value = handler(self, &mut call)?;
        call.finish().map(|()| value)
    }

    fn elementwise(&mut self, call: &mut Call<'_>) -> Result<Tensor> {
        let parameters = Elementwise::named(call.name).map_or(&[][..], |operation| operation.parameters);
        let operands = parameters.iter().map(|&name| self.take_tensor(call, &[name])).collect::<Result<Vec<_>>>()?;
        self.definition.operate(call.name, &operands)
    }

    fn arithmetic(&mut self, call: &mut Call<'_>) -> Result<Tensor> {
        let x = self.take_tensor(call, ARG)?;
        match call.name {
            "cast" => Ok(self.definition.cast(x, call.required(&["dtype"])?.data_type()?)),
            "clamp" => {
                let (least, greatest) = (self.maybe_tensor(call, &["min"])?, self.maybe_tensor(call, &["max"])?);
                self.definition.clamp(x, least, greatest)
            }
            "where" => {
                let (if_true, if_false) = (self.take_tensor(call, &["arg2"])?, self.take_tensor(call, &["arg3"])?);
                self.definition.choose(x, if_true, if_false)
            }
            "linear" => {
                let (weight, bias) =
                    (self.take_tensor(call, &["arg2", "weight"])?, self.maybe_tensor(call, &["bias"])?);
                self.definition.linear(x, weight, bias)
            }
            _ => {
                let other = self.take_tensor(call, &["arg2"])?;
                self.definition.matmul(x, other, None)
            }
        }
    }

    fn sizes_of(&mut self, call: &mut Call<'_>) -> Result<Value> {
        let sizes = match call.required(ARG)? {
            Value::Tensor(x) => Value::of_shape(&self.definition.shape(x)),
            vector => vector,
        };
        if matches!(call.name, "shape" | "tensor_sizes") {
            return Ok(sizes);
        }
        let (sizes, dim) = (sizes.list()?, self.take_integer(call, &["dim", "index"])?);
        Ok(sizes[axis(dim, sizes.len())?].clone())
    }

    fn reduction(&mut self, call: &mut Call<'_>) -> Result<Tensor> {
        let op = match call.name {
            "sum" => BinaryOp::Add,
            "prod" => BinaryOp::Mul,
            "max" => BinaryOp::Maximum,
            _ => BinaryOp::Minimum,
        };
        let (x, dims) = (self.take_tensor(call, ARG)?, self.maybe_integers(call, DIMS)?.unwrap_or_default());
        let keeps_dims = call.flag(KEEP_DIM)?;
        let reduced = self.definition.reduce(op, x, &dims, call.data_type()?)?;
        if keeps_dims { self.definition.keep_dims(reduced, x, &dims) } else { Ok(reduced) }
    }

    fn variance(&mut self, call: &mut Call<'_>) -> Result<Value> {
        let (x, dims) = (self.take_tensor(call, ARG)?, self.maybe_integers(call, DIMS)?.unwrap_or_default());
        if call.name == "welford" {
            return Ok(Value::of_tensors(&self.definition.welford(x, &dims)?));
        }
        let correction = call.optional(&["correction"]).map_or(Ok(Number::Int(1)), |value| self.number(&value))?;
        let mut results = self.definition.var_mean(x, &dims, correction.parts().0)?;
        if call.flag(KEEP_DIM)? {
            for result in &mut results {
                *result = self.definition.keep_dims(*result, x, &dims)?;
            }
        }
        Ok(if call.name == "var" { Value::Tensor(results[0]) } else { Value::of_tensors(&results) })
    }

    fn movement(&mut self, call: &mut Call<'_>) -> Result<Tensor> {
        if call.name == "cat" {
            let parts = call.required(&["tensors"])?;
            let parts = parts.list()?.iter().map(|part| self.tensor(part)).collect::<Result<Vec<_>>>()?;
            let dim = call.optional(&["dim"]).map_or(Ok(0), |dim| self.integer(&dim))?;
            return self.definition.concatenate(&parts, dim, call.flag(&["manual_padding"])?);
        }
        let x = self.take_tensor(call, ARG)?;
        // Old versions repeat the operand's shape.
        call.keyword(&["original_shape"]);
        match call.name {
            "set" => Ok(x),
            "segment_set" => Ok(self.definition.segment_boundary(x)),
            "broadcast_in_dim" => {
                let shape = self.take_integers(call, &["shape", "output_shape"])?;
                let dims = self.take_integers(call, &["broadcast_dims"])?;
                self.definition.broadcast_in_dim(x, &shape, &dims)
            }
            "broadcast" => {
                let is_new = call.required(&["is_broadcast_dim"])?;
                self.definition.broadcast(x, &is_new.list()?.iter().map(Value::flag).collect::<Result<Vec<_>>>()?)
            }
            "slice" => {
                let (starts, ends) =
                    (self.take_integers(call, &["start_indices"])?, self.take_integers(call, &["end_indices"])?);
                let steps =
                    self.maybe_integers(call, &["strides"])?.unwrap_or_else(|| Shape::from_elem(1, starts.len()));
                self.definition.slice(x, [&starts, &ends], &steps, call.flag(&["manual_normalization"])?)
            }
            "pad" => {
                let (widths, filler) =
                    (self.take_integers(call, &["pad_widths"])?, self.maybe_tensor(call, &["value"])?);
                self.definition.pad(x, &widths, filler)
            }
            "squeeze" => {
                let dims = self.take_integers(call, DIMS)?;
                self.definition.squeeze(x, &dims, call.flag(&["squeeze_expanded"])?)
            }
            name => {
                let list = self.take_integers(
                    call,
                    match name {
                        "permute" => DIMS,
                        "stride_order" => &["stride_order"],
                        "expand" => &["shape"],
                        _ => &["new_shape", "shape"],
                    },
                )?;
                match name {
                    "permute" => self.definition.permute(x, &list),
                    "stride_order" => self.definition.stride_order(x, &list),
                    "expand" => self.definition.expand(x, &list),
                    _ => self.definition.reshape(x, &list),
                }
            }
        }
    }

    fn indexing(&mut self, call: &mut Call<'_>) -> Result<Tensor> {
        match call.name {
            "iota" => {
                let length = self.take_integer(call, &["length"])?;
                let (start, step) = (self.maybe_tensor(call, &["start"])?, self.maybe_tensor(call, &["step"])?);
                self.definition.iota(length, start, step, call.data_type()?.unwrap_or(DataType::Plain(DType::I64)))
            }
            "full" => {
                let (shape, value) =
                    (self.take_integers(call, &["shape", "size"])?, self.take_tensor(call, &["fill_value", "arg"])?);
                let data_type = call.data_type()?.unwrap_or(self.definition.data_type(value));
                self.definition.full(&shape, value, data_type)
            }
            "triu" => {
                let x = self.take_tensor(call, ARG)?;
                let diagonal = self.tensor(&call.optional(&["diagonal"]).unwrap_or(Value::integer(0)))?;
                self.definition.upper_triangle(x, diagonal)
            }
            "embedding_fwd" => {
                let (index, table) = (self.take_tensor(call, ARG)?, self.take_tensor(call, &["weight"])?);
                let [_, max_norm, ..] = ["padding_idx", "max_norm", "norm_type", "scale_grad_by_freq", "sparse"]
                    .map(|name| call.optional(&[name]));
                // The others change only the gradient.
                if max_norm.is_some() {
                    return Err(Refusal::new("`max_norm` of `embedding_fwd` is not supported"));
                }
                self.definition.embedding(index, table)
            }
            name => {
                let (x, index) = (self.take_tensor(call, ARG)?, self.take_tensor(call, &["index"])?);
                let dim = self.take_integer(call, &["dim"])?;
                match name {
                    "index_select" => self.definition.index_select(x, index, dim),
                    "gather" => self.definition.gather(x, index, dim),
                    _ => self.definition.take_along_axis(x, index, dim),
                }
            }
        }
    }

    fn random(&mut self, call: &mut Call<'_>) -> Result<Tensor> {
        let distribution =
            if matches!(call.name, "uniform" | "rand_like") { Distribution::Uniform } else { Distribution::Normal };
        let (parameters, shape, usual) = if call.name.ends_with("_like") {
            let like = self.take_tensor(call, ARG)?;
            let parameters = [0, 1].map(|value| self.definition.constant(Number::Int(value), DType::F64));
            (parameters, self.definition.shape(like), self.definition.data_type(like))
        } else {
            let parameters =
                [self.take_tensor(call, &["minval", "mean"])?, self.take_tensor(call, &["maxval", "std"])?];
            (parameters, self.take_integers(call, &["shape"])?, DataType::Plain(DType::F32))
        };
        let state = match [call.keyword(&["rng_seed"]), call.keyword(&["rng_offset"])] {
            [None, None] => None,
            [Some(seed), Some(offset)] => Some([self.tensor(&seed)?, self.tensor(&offset)?]),
            _ => return Err(Refusal::new("`rng_seed` and `rng_offset` are given together or not at all")),
        };
        self.definition.random(distribution, parameters, &shape, call.data_type()?.unwrap_or(usual), state)
    }
}
