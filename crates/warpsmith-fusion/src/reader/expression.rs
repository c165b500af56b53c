//! Evaluates expressions: literals, names, arithmetic, and calls, which it passes on.

use warpsmith_host::{self as host, DType, Number};
use warpsmith_pysyntax::{Binary, Expr, ExprKind, Unary};

use super::Reader;
use super::call::Call;
use super::value::Value;
use crate::define::{DataType, Refusal, Result, axis};

/// How many items a list may have that is made by repeating or joining others.
const MAX_ITEMS: usize = 1 << 10;

impl<'a> Reader<'a> {
    /// The parser bounds the depth of this recursion.
    pub(super) fn evaluate(&mut self, expr: &'a Expr) -> Result<Value> {
        match self.evaluate_kind(expr) {
            Err(refusal) if refusal.is_about_sizes && self.unknown_size.is_some() => Ok(Value::Unknown),
            Err(refusal) => Err(Refusal { diagnostic: refusal.diagnostic.at(self.span(expr.at)), ..refusal }),
            value => value,
        }
    }

    fn evaluate_kind(&mut self, expr: &'a Expr) -> Result<Value> {
        Ok(match &expr.kind {
            ExprKind::Name(name) => match self.names.get(name.as_str()) {
                Some(value) => value.readable()?.clone(),
                None => constant(&[name]).unwrap_or_else(|| Err(Refusal::new(format!("`{name}` is not defined"))))?,
            },
            ExprKind::Int(value) => integer(*value)?,
            ExprKind::Float(value) => Value::literal(Number::Float(*value)),
            ExprKind::Imaginary(value) => Value::literal(Number::Complex(0.0, *value)),
            ExprKind::Bool(value) => Value::Literal((*value).into(), DType::Bool),
            ExprKind::None => Value::None,
            ExprKind::String(text) => Value::Text(text.as_str().into()),
            ExprKind::List(items) | ExprKind::Tuple(items) => self.list(items)?,
            ExprKind::Unary(operator, operand) => self.unary(*operator, operand)?,
            ExprKind::Binary(operator, left, right) => {
                let operands = [self.evaluate(left)?, self.evaluate(right)?];
                self.definition.span = self.span(expr.at);
                self.binary(*operator, operands)?
            }
            ExprKind::Attribute(owner, name) => match expr.path().and_then(|path| constant(&path)) {
                Some(value) => value?,
                None => self.attribute(owner, name)?,
            },
            ExprKind::Subscript(owner, indices) if indices.len() == 1 => self.item(owner, &indices[0])?,
            ExprKind::Call { callee, .. } => self.call(expr, callee)?,
            _ => return Err(Refusal::new("this expression is outside the subset that fusions are written in")),
        })
    }

    /// Only what is written out may nest, so that the parser bounds the depth of every value.
    fn list(&mut self, items: &'a [Expr]) -> Result<Value> {
        let values = self.evaluate_all(items)?;
        let is_nested =
            |value: &Value| matches!(value, Value::List(inner) if inner.iter().any(|x| matches!(x, Value::List(_))));
        let is_written = |item: &Expr| matches!(item.kind, ExprKind::List(_) | ExprKind::Tuple(_));
        if items.iter().zip(&values).any(|(item, value)| !is_written(item) && is_nested(value)) {
            return Err(Refusal::new("a list of lists can be put in another only by writing it out"));
        }
        Ok(Value::List(values.into()))
    }

    fn evaluate_all(&mut self, items: &'a [Expr]) -> Result<Vec<Value>> {
        items.iter().map(|item| self.evaluate(item)).collect()
    }

    pub(super) fn arguments_of(&mut self, call: &'a Expr, name: &'a str) -> Result<Call<'a>> {
        let ExprKind::Call { arguments, keywords, .. } = &call.kind else { unreachable!("the caller matched a call") };
        let positional = self.evaluate_all(arguments)?.into_iter();
        let keywords = keywords.iter().map(|(keyword, value)| match keyword.as_str() {
            // Where PyTorch would put a tensor makes no difference here.
            "device" => Ok((keyword.as_str(), Value::None)),
            _ => Ok((keyword.as_str(), self.evaluate(value)?)),
        });
        let keywords = keywords.collect::<Result<_>>()?;
        self.definition.span = self.span(call.at);
        Ok(Call { name, positional, keywords })
    }

    fn call(&mut self, expr: &'a Expr, callee: &'a Expr) -> Result<Value> {
        let path = callee.path().unwrap_or_default();
        let is_definition = |name| matches!(self.names.get(name), Some(Value::Definition));
        match (&path[..], &callee.kind) {
            (&[fd, "ops", name], _) if is_definition(fd) => {
                let call = self.arguments_of(expr, name)?;
                self.operation(call)
            }
            (&[fd, name], _) if is_definition(fd) => {
                let call = self.arguments_of(expr, name)?;
                self.declaration(call)
            }
            (&["torch", name] | &["torch", "testing", name] | &[name @ "make_tensor"], _) => {
                let call = self.arguments_of(expr, name)?;
                self.make_example(call)
            }
            (&[name @ ("float" | "int" | "len" | "list" | "tuple" | "complex")] | &["math", name @ "sqrt"], _) => {
                let call = self.arguments_of(expr, name)?;
                self.builtin(call)
            }
            (_, ExprKind::Attribute(owner, name)) if path.first().is_none_or(|&root| self.names.contains_key(root)) => {
                let (owner, mut call) = (self.evaluate(owner)?, self.arguments_of(expr, name)?);
                if let Value::Example(example) = owner {
                    return self.change_example(&example, call);
                }
                call.positional = Vec::from_iter([owner].into_iter().chain(call.positional)).into_iter();
                self.operation(call)
            }
            _ => Err(Refusal::new(format!("`{}` cannot be called in a fusion", path.join(".")))
                .help("a definition calls only `fd.define_*`, `fd.ops.*` and `fd.add_output`")),
        }
    }

    fn builtin(&mut self, mut call: Call<'_>) -> Result<Value> {
        let value = match (call.name, call.required(&["x"])?) {
            (_, Value::Unknown) => Value::Unknown,
            ("float", Value::Text(text)) => {
                let value = text.trim().parse().map_err(|_| Refusal::new(format!("{text:?} is not a number")))?;
                Value::literal(Number::Float(value))
            }
            ("float", x) => Value::literal(self.number(&x)?.convert(DType::F64)),
            ("int", x) => Value::integer(self.number(&x)?.to_int()),
            ("sqrt", x) => Value::literal(Number::Float(self.number(&x)?.parts().0.sqrt())),
            ("complex", x) => {
                let [real, imaginary] = [self.number(&x)?, self.number(&call.required(&["imag"])?)?];
                Value::literal(Number::Complex(real.parts().0, imaginary.parts().0))
            }
            ("len", x) => Value::integer(x.list()?.len() as i64),
            (_, x) => Value::List(x.list()?.into()),
        };
        call.finish().map(|()| value)
    }

    fn attribute(&mut self, owner: &'a Expr, name: &str) -> Result<Value> {
        Ok(match (self.evaluate(owner)?, name) {
            (Value::Unknown, _) => Value::Unknown,
            (Value::Tensor(x), "ndim") => Value::integer(self.definition.rank(x) as i64),
            (Value::Example(example), "shape") => Value::of_shape(&example.shape),
            _ => return Err(Refusal::new(format!("the attribute `{name}` is not known"))),
        })
    }

    fn item(&mut self, owner: &'a Expr, index: &'a Expr) -> Result<Value> {
        let (owner, index) = (self.evaluate(owner)?, self.evaluate(index)?);
        let (items, index) = (owner.list()?, self.integer(&index)?);
        let missing = |_| Refusal::new(format!("a list of {} has no item {index}", items.len()));
        Ok(items[axis(index, items.len()).map_err(missing)?].clone())
    }

    fn unary(&mut self, operator: Unary, operand: &'a Expr) -> Result<Value> {
        if let (Unary::Negate, ExprKind::Int(value)) = (operator, &operand.kind) {
            return integer(-value);
        }
        let name = match (operator, self.evaluate(operand)?) {
            (Unary::Plus, value) | (_, value @ Value::Unknown) => return Ok(value),
            (Unary::Negate, Value::Literal(Number::Complex(real, imaginary), _)) => {
                return Ok(Value::literal(Number::Complex(-real, -imaginary)));
            }
            (Unary::Negate, Value::Literal(number, _)) => return computed(host::Unary::Negate.apply(number)),
            (Unary::Negate, value) => ("neg", value),
            (Unary::Invert, value) => ("bitwise_not", value),
            (Unary::Not, value) => ("logical_not", value),
        };
        let operand = self.tensor(&name.1)?;
        self.definition.operate(name.0, &[operand]).map(Value::Tensor)
    }

    fn binary(&mut self, operator: Binary, operands: [Value; 2]) -> Result<Value> {
        use host::Binary as B;
        let (name, on_numbers) = match operator {
            Binary::Add => ("add", Some(B::Add)),
            Binary::Subtract => ("sub", Some(B::Subtract)),
            Binary::Multiply => ("mul", Some(B::Multiply)),
            Binary::Divide => ("truediv", Some(B::Divide)),
            Binary::FloorDivide => ("floordiv", Some(B::FloorDivide)),
            Binary::Remainder => ("remainder", Some(B::FloorModulo)),
            Binary::Power => ("pow", Some(B::Power)),
            Binary::ShiftLeft => ("bitwise_left_shift", Some(B::ShiftLeft)),
            Binary::ShiftRight => ("bitwise_right_shift", Some(B::ShiftRight)),
            Binary::BitAnd => ("bitwise_and", None),
            Binary::BitOr => ("bitwise_or", None),
            Binary::BitXor => ("bitwise_xor", None),
            Binary::And => ("logical_and", None),
            Binary::Or => ("logical_or", None),
            Binary::Equal => ("eq", None),
            Binary::NotEqual => ("ne", None),
            Binary::Less => ("lt", None),
            Binary::LessEqual => ("le", None),
            Binary::Greater => ("gt", None),
            Binary::GreaterEqual => ("ge", None),
        };
        match (on_numbers, &operands) {
            (Some(op), &[Value::Literal(left, _), Value::Literal(right, _)]) => arithmetic(op, left, right),
            (Some(B::Add), [Value::List(left), Value::List(right)]) => list(left.iter().chain(&**right)),
            (Some(B::Multiply), [Value::List(items), Value::Literal(Number::Int(count), _)]) => {
                list(items.iter().cycle().take(items.len().saturating_mul((*count).max(0) as usize)))
            }
            (_, [left, right]) => {
                let operands = [self.tensor(left)?, self.tensor(right)?];
                self.definition.operate(name, &operands).map(Value::Tensor)
            }
        }
    }
}

/// What a name of Python's, PyTorch's or nvFuser's stands for.
fn constant(path: &[&str]) -> Option<Result<Value>> {
    let float = |value| Value::literal(Number::Float(value));
    Some(Ok(match *path {
        [.., "DataType", "Null"] => Value::None,
        [.., "DataType", name] => match DataType::named(name) {
            Some(data_type) => Value::DataType(data_type),
            None => return Some(Err(Refusal::new(format!("the type `DataType.{name}` is not supported")))),
        },
        ["inf"] | ["math" | "torch", "inf"] => float(f64::INFINITY),
        ["nan"] | ["math" | "torch", "nan"] => float(f64::NAN),
        ["math" | "torch", "pi"] => float(std::f64::consts::PI),
        ["torch", name] => match DataType::of_torch(name) {
            Some(data_type) => Value::DataType(data_type),
            None => return Some(Err(Refusal::new(format!("`torch.{name}` is not supported")))),
        },
        _ => return None,
    }))
}

fn integer(value: i128) -> Result<Value> {
    let value = i64::try_from(value).map_err(|_| Refusal::new(format!("the integer {value} has more than 64 bits")))?;
    Ok(Value::integer(value))
}

/// As Python computes it.
fn arithmetic(op: host::Binary, left: Number, right: Number) -> Result<Value> {
    use host::Binary::{Add, Divide, Power, Subtract};
    computed(match (op, right) {
        (Add | Subtract, Number::Complex(real, imaginary)) => {
            let sign = if op == Add { 1.0 } else { -1.0 };
            Ok(Number::Complex(left.parts().0 + sign * real, left.parts().1 + sign * imaginary))
        }
        (Divide, _) | (Power, Number::Int(..0)) => op.apply(left.convert(DType::F64), right),
        _ => op.apply(left, right),
    })
}

fn computed(result: std::result::Result<Number, host::ArithmeticError>) -> Result<Value> {
    result.map(Value::literal).map_err(|why| Refusal::new(format!("this is {why}")))
}

fn list<'v>(items: impl Iterator<Item = &'v Value>) -> Result<Value> {
    let items: Vec<Value> = items.take(MAX_ITEMS + 1).cloned().collect();
    if items.len() > MAX_ITEMS {
        return Err(Refusal::new(format!("this list is past the limit of {MAX_ITEMS} items")));
    }
    Ok(Value::List(items.into()))
}
