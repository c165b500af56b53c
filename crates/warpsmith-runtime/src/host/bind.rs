//! Holds what a caller gives against a host program's parameters, and works out the sizes that were left out.

use warpsmith_host::{
    ArithmeticError, ArrayParameter, Buffer, Class, DType, Environment, Expr, Number, Parameter, Program, Usage,
    Variable,
};

use crate::{Error, Layout, Tensor};

/// The value of one parameter.
#[derive(Clone, Debug)]
pub enum Given<'a> {
    Number(Number),
    /// Copied to the device. One without axes serves as a number too.
    Array(Tensor<'a>),
    /// Used where it is, so it must have the strides that the program expects.
    OnDevice {
        address: u64,
        layout: Layout,
    },
}

/// A host program with a value for each parameter.
pub struct Call<'a> {
    pub(super) program: &'a Program,
    /// For each variable.
    pub(super) values: Vec<Number>,
    /// For each array parameter.
    pub(super) arrays: Vec<BoundArray<'a>>,
}

pub(super) struct BoundArray<'a> {
    pub parameter: &'a ArrayParameter,
    /// On the device.
    pub layout: Layout,
    /// Never a number, and absent for a result.
    pub given: Option<Given<'a>>,
}

/// The widest access that a generated kernel makes.
const VECTOR_BYTES: u64 = 16;

type Result<T> = std::result::Result<T, String>;

impl<'a> Call<'a> {
    pub fn bind(program: &'a Program, arguments: Vec<(&str, Given<'a>)>) -> std::result::Result<Self, Error> {
        Binder { program, values: vec![None; program.variables.len()] }.bind(arguments).map_err(Error::Request)
    }

    /// Gives the parameters, in their order, one argument each.
    pub fn bind_in_order(program: &'a Program, arguments: Vec<Given<'a>>) -> std::result::Result<Self, Error> {
        let (wanted, given) = (program.inputs().count(), arguments.len());
        if given > wanted {
            return Err(Error::Request(format!("`{}` takes {wanted} arguments, not {given}", program.name)));
        }
        Self::bind(program, program.inputs().map(|input| &*program.declaration(input).name).zip(arguments).collect())
    }
}

impl Given<'_> {
    /// An integer that may be too large for a [`Number`], and then needs its type beside it.
    pub fn unsigned(value: u64) -> Self {
        let number = Number::Int(value.cast_signed());
        if value.cast_signed() < 0 { Self::without_axes(number, DType::U64) } else { Self::Number(number) }
    }

    fn without_axes(number: Number, dtype: DType) -> Self {
        Self::Array(Tensor { layout: Layout::dense(dtype, Vec::new()), data: number.to_bytes(dtype).into() })
    }

    fn layout(&self) -> Option<&Layout> {
        match self {
            Self::Number(_) => None,
            Self::Array(Tensor { layout, .. }) | Self::OnDevice { layout, .. } => Some(layout),
        }
    }
}

struct Binder<'a> {
    program: &'a Program,
    values: Vec<Option<Number>>,
}

impl<'a> Binder<'a> {
    fn bind(mut self, arguments: Vec<(&str, Given<'a>)>) -> Result<Call<'a>> {
        let program = self.program;
        let mut arrays = Vec::new();
        for (parameter, given) in program.parameters.iter().zip(self.match_names(arguments)?) {
            let wrong = |why: String| format!("`{}` {why}", program.show_parameter(parameter));
            match (parameter, given) {
                (Parameter::Scalar(_), None) => {}
                (Parameter::Scalar(variable), Some(given)) => {
                    *self.value(*variable) = Some(scalar(given, program.variables[*variable].dtype).map_err(wrong)?);
                }
                (Parameter::Array(array), None) if parameter.is_result() => arrays.push((array, None)),
                (Parameter::Array(_), None) => return Err(wrong("was not given".to_owned())),
                (Parameter::Array(array), Some(given)) => {
                    let given = typed_array(given, program.buffers[array.buffer].dtype, array.shape.len());
                    arrays.push((array, Some(given.map_err(wrong)?)));
                }
            }
        }
        self.infer(&Vec::from_iter(
            arrays.iter().filter_map(|(array, given)| Some((*array, given.as_ref()?.layout()?))),
        ));
        for &variable in &program.unused {
            self.value(variable).get_or_insert(Number::Int(0).convert(program.variables[variable].dtype));
        }
        for parameter in &program.parameters {
            if matches!(parameter, Parameter::Scalar(variable) if self.value(*variable).is_none()) {
                let shown = program.show_parameter(parameter);
                return Err(format!("`{shown}` was not given, and does not follow from the shape of an array"));
            }
        }
        let arrays = arrays.into_iter().map(|(array, given)| self.bind_array(array, given)).collect::<Result<_>>()?;
        let values = self.values.iter().zip(program.variables.values());
        let values = values.map(|(value, variable)| value.unwrap_or(Number::Int(0).convert(variable.dtype))).collect();
        Ok(Call { program, values, arrays })
    }

    /// The argument for each parameter.
    fn match_names(&self, arguments: Vec<(&str, Given<'a>)>) -> Result<Vec<Option<Given<'a>>>> {
        let Program { name: program, parameters, .. } = self.program;
        let inputs = || parameters.iter().enumerate().filter(|(_, parameter)| !parameter.is_result());
        let mut matched = vec![None; parameters.len()];
        for (name, given) in arguments {
            let Some((index, _)) = inputs().find(|(_, input)| self.program.declaration(input).name == name) else {
                let list: Vec<_> = inputs().map(|(_, input)| self.program.show_parameter(input)).collect();
                return Err(format!("`{program}` has no parameter `{name}`; it takes ({})", list.join(", ")));
            };
            if matched[index].replace(given).is_some() {
                return Err(format!("`{name}` is given twice"));
            }
        }
        Ok(matched)
    }

    fn value(&mut self, variable: Variable) -> &mut Option<Number> {
        &mut self.values[variable.as_u32() as usize]
    }

    /// Solves each extent that has one unknown, until none is left. An unknown stride is then the caller's own.
    fn infer(&mut self, arrays: &[(&ArrayParameter, &Layout)]) {
        let mut extents: Vec<_> =
            arrays.iter().flat_map(|(array, layout)| array.shape.iter().zip(&layout.shape)).collect();
        // The plainest come first, so that a disagreement is blamed on the others.
        extents.sort_by_key(|(extent, _)| !matches!(extent, Expr::Variable(_)));
        while extents.iter().filter(|&&(extent, &size)| self.solve(extent, size as i64).is_some()).count() > 0 {}
        for (stride, &given) in arrays.iter().flat_map(|(array, layout)| array.strides.iter().zip(&layout.strides)) {
            if let Expr::Variable(variable) = *stride {
                self.value(variable).get_or_insert(Number::Int(given as i64));
            }
        }
    }

    /// Sets the only unknown of `extent`, if just one value gives `size`. It bisects, as extents grow with their symbols.
    fn solve(&mut self, extent: &Expr, size: i64) -> Option<()> {
        let unknown = extent.variables().into_iter().find(|&variable| self.value(variable).is_none())?;
        let dtype = self.program.variables[unknown].dtype;
        let mut size_at = |guess: i64| {
            *self.value(unknown) = Some(Number::Int(guess));
            let size = extent.evaluate(self).ok().map(Number::to_int);
            *self.value(unknown) = None;
            size
        };
        let (mut low, mut high) = (0, 1 << 48);
        while low < high {
            let middle = (low + high) / 2;
            if size_at(middle).is_some_and(|reached| reached < size) { low = middle + 1 } else { high = middle }
        }
        let is_only = size_at(low) == Some(size) && size_at(low + 1) != Some(size);
        let solution = scalar(Given::Number(Number::Int(low)), dtype).ok().filter(|_| is_only)?;
        *self.value(unknown) = Some(solution);
        Some(())
    }

    fn bind_array(&mut self, parameter: &'a ArrayParameter, given: Option<Given<'a>>) -> Result<BoundArray<'a>> {
        let dtype = self.program.buffers[parameter.buffer].dtype;
        let shape = self.sizes(&parameter.shape).map_err(|why| self.complain(parameter, why))?;
        let strides = self.sizes(&parameter.strides).map_err(|why| self.complain(parameter, why))?;
        let layout = Layout { dtype, shape, strides };
        let why = match &given {
            Some(Given::Array(Tensor { layout: own, .. }) | Given::OnDevice { layout: own, .. })
                if own.shape != layout.shape =>
            {
                format!("must have the shape {:?}, but has {:?}", layout.shape, own.shape)
            }
            Some(Given::OnDevice { layout: own, .. }) if !own.agrees_with(&layout) => {
                format!("must have the strides {:?}, in elements, but has {:?}", layout.strides, own.strides)
            }
            Some(Given::OnDevice { address, .. }) if address % VECTOR_BYTES != 0 => {
                format!("must start at a multiple of {VECTOR_BYTES} bytes; pass a copy of it")
            }
            _ if parameter.usage != Usage::Read && repeats_elements(&layout) => {
                format!("is written, but the strides {:?} put two of its elements in one place", layout.strides)
            }
            _ => return Ok(BoundArray { parameter, layout, given }),
        };
        Err(self.complain(parameter, why))
    }

    fn sizes(&mut self, exprs: &[Expr]) -> Result<Vec<u64>> {
        let size = |expr: &Expr| {
            let size = expr.evaluate(self).map_err(|why| format!("has a size that needs {why}"))?.to_int();
            u64::try_from(size).map_err(|_| format!("has the negative size or stride {size}"))
        };
        exprs.iter().map(size).collect()
    }

    /// Names the array, and the values of the symbols in its shape.
    fn complain(&mut self, array: &ArrayParameter, why: String) -> String {
        let program = self.program;
        let mut symbols: Vec<_> = array.shape.iter().flat_map(Expr::variables).collect();
        symbols.sort_unstable();
        symbols.dedup();
        let known = |symbol| Some(format!("{} = {}", program.variables[symbol].name, (*self.value(symbol))?));
        let values = Vec::from_iter(symbols.into_iter().filter_map(known)).join(", ");
        let context = if values.is_empty() { values } else { format!(" (with {values})") };
        format!("`{}` {why}{context}", program.show_parameter(&Parameter::Array(array.clone())))
    }
}

impl Environment for Binder<'_> {
    type Error = ArithmeticError;

    fn variable(&mut self, variable: Variable) -> std::result::Result<Number, ArithmeticError> {
        self.value(variable).ok_or(ArithmeticError::Undefined)
    }

    fn element(&mut self, _: Buffer, _: i64) -> std::result::Result<Number, ArithmeticError> {
        Err(ArithmeticError::Undefined)
    }
}

/// Whether there are more elements than places for them.
fn repeats_elements(layout: &Layout) -> bool {
    layout.bytes() < Layout::dense(layout.dtype, layout.shape.clone()).bytes()
}

/// A float may be rounded. Any other change of value is refused.
fn scalar(given: Given<'_>, dtype: DType) -> Result<Number> {
    let (number, own_type) = match given {
        Given::Number(number) => (number, None),
        Given::Array(Tensor { layout, data }) if layout.shape.is_empty() => {
            let own_type = if stands_for(layout.dtype, dtype) { dtype } else { layout.dtype };
            (Number::read(&data, own_type), Some(own_type))
        }
        Given::Array(Tensor { layout, .. }) => return Err(format!("is a scalar, but was given {layout}")),
        Given::OnDevice { .. } => return Err("is a scalar, but was given an array on the device".to_owned()),
    };
    let whole = whole_number(number, own_type);
    let number = match (number, whole) {
        // The bits of a large `U64` would pass for a negative number.
        (Number::Int(..0), Some(large @ 0..)) => Number::Float(large as f64),
        _ => number,
    };
    let exact = whole.filter(|_| dtype.is_integer()).map(|whole| Number::Int(whole as i64));
    let converted = exact.unwrap_or(number).convert(dtype);
    let fits = match dtype.class() {
        Class::Complex => true,
        Class::Float => number.parts().1 == 0.0,
        Class::Bool | Class::Signed | Class::Unsigned => whole_number(converted, Some(dtype)) == whole,
    };
    if fits { Ok(converted) } else { Err(format!("cannot hold {number}")) }
}

/// The exact value of a number that has no fraction and no imaginary part. It saturates.
fn whole_number(number: Number, dtype: Option<DType>) -> Option<i128> {
    match (number, number.parts()) {
        (Number::Int(bits), _) if dtype == Some(DType::U64) => Some(bits.cast_unsigned().into()),
        (Number::Int(value), _) => Some(value.into()),
        (_, (real, imaginary)) => (real.fract() == 0.0 && imaginary == 0.0).then_some(real as i128),
    }
}

fn typed_array(given: Given<'_>, dtype: DType, rank: usize) -> Result<Given<'_>> {
    match given.layout() {
        Some(own) if own.shape.len() == rank && stands_for(own.dtype, dtype) => Ok(given),
        Some(own) if rank > 0 || !own.shape.is_empty() => Err(format!("was given {own}")),
        None if rank > 0 => Err("is an array, but was given a number".to_owned()),
        _ => Ok(Given::without_axes(scalar(given, dtype)?, dtype)),
    }
}

/// NumPy has no `bfloat16`, which therefore travels as `uint16`.
fn stands_for(given: DType, wanted: DType) -> bool {
    given == wanted || (given, wanted) == (DType::U16, DType::BF16)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scalar_keeps_its_value_or_is_refused() {
        use DType::*;
        let (int, float) = (|value| Given::Number(Number::Int(value)), |value| Given::Number(Number::Float(value)));
        for (given, dtype, outcome) in [
            (Given::unsigned(u64::MAX), U64, Ok(Number::Int(-1))),
            (Given::unsigned(u64::MAX), F64, Ok(Number::Float(2f64.powi(64)))),
            (Given::unsigned(u64::MAX), I64, Err("1.8446744073709552e19")),
            (Given::unsigned(u64::MAX), Bool, Err("1.8446744073709552e19")),
            (Given::unsigned(1), Bool, Ok(Number::Int(1))),
            (int(-1), U64, Err("-1")),
            (int(i64::MIN), I64, Ok(Number::Int(i64::MIN))),
            (float(2f64.powi(63)), U64, Ok(Number::Int(i64::MIN))),
            (float(2f64.powi(63)), I64, Err("9.223372036854776e18")),
            (float(0.5), I32, Err("0.5")),
            (float(f64::INFINITY), I64, Err("inf")),
        ] {
            assert_eq!(scalar(given, dtype), outcome.map_err(|shown| format!("cannot hold {shown}")));
        }
    }
}
