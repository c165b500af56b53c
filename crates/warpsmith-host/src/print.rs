//! A host program as text, for `--emit ir` and for messages.

use std::fmt;

use crate::{Argument, Binary, Exit, Expr, Launch, Parameter, Place, Program, Step, Unary, Usage};

impl Binary {
    /// How C writes it between its operands, if it does.
    pub fn symbol(self) -> Option<&'static str> {
        Some(match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
            Self::BitAnd => "&",
            Self::BitOr => "|",
            Self::BitXor => "^",
            Self::ShiftLeft => "<<",
            Self::ShiftRight => ">>",
            Self::Equal => "==",
            Self::NotEqual => "!=",
            Self::Less => "<",
            Self::LessEqual => "<=",
            Self::And => "&&",
            Self::Or => "||",
            Self::FloorDivide | Self::FloorModulo | Self::Power | Self::Min | Self::Max => return None,
        })
    }
}

impl Program {
    pub fn show(&self, expr: &Expr) -> String {
        let call = |function: String| format!("{}({})", function.to_lowercase(), self.show_list(expr.operands()));
        let operand = |operand: &Expr| match operand {
            Expr::Binary(operator, _) if operator.symbol().is_some() => format!("({})", self.show(operand)),
            _ => self.show(operand),
        };
        match expr {
            Expr::Constant(value) => value.to_string(),
            Expr::Variable(variable) => self.variables[*variable].name.escape_debug().to_string(),
            Expr::Element(buffer, index) => {
                format!("{}[{}]", self.buffers[*buffer].name.escape_debug(), self.show(index))
            }
            Expr::Unary(Unary::Cast(dtype), _) => call(dtype.to_string()),
            Expr::Unary(operator, _) => call(format!("{operator:?}")),
            Expr::Binary(operator, operands) => match operator.symbol() {
                Some(symbol) => format!("{} {symbol} {}", operand(&operands[0]), operand(&operands[1])),
                None => call(format!("{operator:?}")),
            },
            Expr::Select(_) => call("select".to_owned()),
        }
    }

    pub fn show_list(&self, exprs: &[Expr]) -> String {
        exprs.iter().map(|expr| self.show(expr)).collect::<Vec<_>>().join(", ")
    }

    /// Such as `A: float64[N, M]`.
    pub fn show_parameter(&self, parameter: &Parameter) -> String {
        let declaration = self.declaration(parameter);
        let scalar = format!("{}: {}", declaration.name.escape_debug(), declaration.dtype);
        if let Parameter::Array(array) = parameter {
            format!("{scalar}[{}]", self.show_list(&array.shape))
        } else {
            scalar
        }
    }

    fn show_place(&self, place: &Place) -> String {
        self.show(&Expr::Element(place.buffer, Box::new(place.index.clone())))
    }

    fn show_step(&self, step: &Step) -> String {
        match step {
            Step::Assign(variable, value) => {
                format!("{} = {}", self.show(&Expr::Variable(*variable)), self.show(value))
            }
            Step::Require(condition, message) => format!("require {}, {message:?}", self.show(condition)),
            Step::Allocate(buffer, length) => {
                format!("allocate {}", self.show_place(&Place { buffer: *buffer, index: length.clone() }))
            }
            Step::Store(place, value) => format!("{} = {}", self.show_place(place), self.show(value)),
            Step::Zero { to, length } => format!("zero {} at &{}", self.show(length), self.show_place(to)),
            Step::Copy { to, from, length } => {
                format!("copy {} from &{} to &{}", self.show(length), self.show_place(from), self.show_place(to))
            }
            Step::Launch(launch) => self.show_launch(launch),
        }
    }

    fn show_launch(&self, Launch { kernel, grid, block, shared_bytes, cooperative, arguments }: &Launch) -> String {
        let argument = |argument: &Argument| match argument {
            Argument::Scalar(_, value) => self.show(value),
            Argument::Pointer(place) => format!("&{}", self.show_place(place)),
        };
        format!(
            "launch {kernel}({}) grid ({}) block ({}) shared {}{}",
            arguments.iter().map(argument).collect::<Vec<_>>().join(", "),
            self.show_list(grid),
            self.show_list(block),
            self.show(shared_bytes),
            if *cooperative { " cooperative" } else { "" },
        )
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "host {}(", self.name.escape_debug())?;
        for parameter in &self.parameters {
            write!(f, "    {}", self.show_parameter(parameter))?;
            if let Parameter::Array(array) = parameter {
                let usage = match array.usage {
                    Usage::Read => "read".to_owned(),
                    Usage::Update => "updated".to_owned(),
                    Usage::Result => "result".to_owned(),
                    Usage::Alias(owner) => format!("result in {}", self.buffers[owner].name.escape_debug()),
                };
                write!(f, " strides [{}] {usage}", self.show_list(&array.strides))?;
            }
            writeln!(f, ",")?;
        }
        writeln!(f, ") {{")?;
        for (block, data) in &self.blocks {
            writeln!(f, "{block}:")?;
            data.steps.iter().try_for_each(|step| writeln!(f, "    {}", self.show_step(step)))?;
            match &data.exit {
                Exit::Return => writeln!(f, "    return")?,
                Exit::Jump(target) => writeln!(f, "    jump {target}")?,
                Exit::Branch { condition, then, otherwise } => {
                    writeln!(f, "    branch {}, {then}, {otherwise}", self.show(condition))?
                }
            }
        }
        writeln!(f, "}}")
    }
}
