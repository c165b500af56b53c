//! A small language from source to result: a formula over named arrays becomes a kernel with a thread for each element.
//!
//! ```text
//! formula = sum [ "<" sum ]
//! sum     = product { ("+" | "-") product }
//! product = atom { ("*" | "/") atom }
//! atom    = NUMBER | NAME | NAME "(" formula { "," formula } ")" | "(" formula ")" | "-" atom
//! ```
//!
//! `if(condition, a, b)` chooses, and any other function is C's. The parser builds the kernel as it goes, and leaves
//! checking types to the builder.

use std::collections::HashMap;

use warpsmith::builder::{Axis, Kernel, Module, Op, Space, Type, Value};
use warpsmith::{Argument, DataType, Device, Launch, Options};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// From the loosest to the tightest.
const LEVELS: [&[(char, Op)]; 3] =
    [&[('<', Op::Lt)], &[('+', Op::Add), ('-', Op::Sub)], &[('*', Op::Mul), ('/', Op::Div)]];
const THREADS: u32 = 128;

struct Parser<'a, 'k> {
    k: &'a Kernel<'k>,
    source: &'a str,
    rest: &'a str,
    /// This thread's element of each array.
    names: HashMap<&'a str, Value<'k>>,
}

impl<'k> Parser<'_, 'k> {
    fn column(&self) -> u32 {
        (self.source.len() - self.rest.len()) as u32 + 1
    }

    fn eat(&mut self, symbol: char) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(symbol).map(|rest| self.rest = rest).is_some()
    }

    fn close(&mut self) -> Result<()> {
        if self.eat(')') { Ok(()) } else { Err(format!("expected `)` in column {}", self.column()).into()) }
    }

    fn expression(&mut self, level: usize) -> Result<Value<'k>> {
        let Some(operators) = LEVELS.get(level) else { return self.atom() };
        let mut left = self.expression(level + 1)?;
        while let Some(&(_, op)) = operators.iter().find(|(symbol, _)| self.eat(*symbol)) {
            let (column, right) = (self.column() - 1, self.expression(level + 1)?);
            self.k.set_location("formula", 1, column);
            left = self.k.apply(op, left, right)?;
        }
        Ok(left)
    }

    fn atom(&mut self) -> Result<Value<'k>> {
        if self.eat('-') {
            return Ok(self.k.negate(self.atom()?)?);
        }
        if self.eat('(') {
            let inner = self.expression(0)?;
            return self.close().map(|()| inner);
        }
        let (column, word);
        let length = self.rest.find(|c: char| !c.is_alphanumeric() && c != '.').unwrap_or(self.rest.len());
        (column, (word, self.rest)) = (self.column(), self.rest.split_at(length));
        if let Ok(number) = word.parse::<f64>() {
            return Ok(self.k.constant(number));
        }
        if !self.eat('(') {
            return Ok(*self.names.get(word).ok_or(format!("expected a number or an array in column {column}"))?);
        }
        let mut arguments = vec![self.expression(0)?];
        while self.eat(',') {
            arguments.push(self.expression(0)?);
        }
        self.close()?;
        self.k.set_location("formula", 1, column);
        Ok(match (word, &arguments[..]) {
            ("if", &[condition, a, b]) => self.k.select(condition, a, b)?,
            _ => self.k.math(word, &arguments)?,
        })
    }
}

/// Evaluates a formula over arrays of one length.
fn evaluate(source: &str, arrays: &[(&str, &[f64])]) -> Result<Vec<f64>> {
    let mut module = Module::new(&Options::default());
    module.kernel("formula", |k| -> Result<()> {
        let length = k.parameter("length", DataType::I32)?;
        let result = k.parameter("result", Type::Pointer(Space::Global, DataType::F64))?;
        let first = k.apply(Op::Mul, k.block_index(Axis::X), k.block_size(Axis::X))?;
        let index = k.apply(Op::Add, first, k.thread_index(Axis::X))?;
        k.if_then(k.apply(Op::Lt, index, length)?, || {
            let mut parser = Parser { k, source, rest: source, names: HashMap::new() };
            for (name, _) in arrays {
                let array = k.parameter(name, Type::Pointer(Space::ReadOnly, DataType::F64))?;
                parser.names.insert(name, k.load(k.offset(array, index)?)?);
            }
            let value = parser.expression(0)?;
            if !parser.rest.is_empty() {
                return Err(format!("expected an operator in column {}", parser.column()).into());
            }
            Ok(k.store(k.offset(result, index)?, value)?)
        })
    })?;

    let length = arrays[0].1.len();
    let mut result = vec![0.0; length];
    let launch = Launch::new("formula").grid([u32::try_from(length)?.div_ceil(THREADS)]).block([THREADS]);
    let arguments: [Argument; 2] = [i32::try_from(length)?.into(), (&mut result).into()];
    let inputs = arrays.iter().map(|&(_, elements)| elements.into());
    Device::simulator().launch(&module.compile()?, &launch, arguments.into_iter().chain(inputs))?;
    Ok(result)
}

pub fn main() -> Result<()> {
    let arrays = [("x", &[3.0, 5.0, -8.0][..]), ("y", &[4.0, 12.0, 15.0])];
    let result = evaluate("if(x < 0, -1, 2) * sqrt(x * x + pow(y, 2)) / 4", &arrays)?;
    assert_eq!(result, [2.5, 6.5, -4.25]);
    println!("{result:?}");

    let error = evaluate("x + (x < y)", &arrays).unwrap_err().to_string();
    assert!(error.contains("must be `float64`, not `bool`") && error.contains("formula:1:3"));
    println!("{error}");
    Ok(())
}
