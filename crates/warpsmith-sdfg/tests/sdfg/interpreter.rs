//! Says what a [sketch](crate::sketch) means, by running it in order. It shares nothing with the compiler.
//!
//! It gives nothing for a sketch without a defined result: one that leaves an array, reads what was never written, or
//! has parallel iterations that depend on each other.

use std::collections::{BTreeMap, HashMap};

use warpsmith_pysyntax::{Binary, Expr, ExprKind, Stmt, StmtKind, Unary};

use crate::sketch::{declaration, items, parse};

/// The shape and the elements of each argument.
pub type Arguments = BTreeMap<String, (Vec<u64>, Vec<i64>)>;

pub struct Memory {
    pub before: Arguments,
    pub after: Arguments,
}

/// Keeps every value far from overflowing, also in 32 bits.
const LARGEST: i64 = 1 << 30;

pub fn interpret(text: &str, sizes: [i64; 2]) -> Option<Memory> {
    let mut machine = Machine::default();
    machine.scope.symbols.extend(["M", "N"].map(String::from).into_iter().zip(sizes));
    machine.run(&parse(text)).filter(|_| !machine.has_race)?;
    let mut after = machine.arguments.clone();
    for (name, (_, values)) in &mut after {
        *values = machine.arrays[machine.scope.arrays[name]].1.iter().copied().collect::<Option<_>>()?;
    }
    Some(Memory { before: machine.arguments, after })
}

#[derive(Clone, Default)]
struct Scope {
    symbols: HashMap<String, i64>,
    arrays: HashMap<String, usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Read,
    Write,
    Update(Binary),
}

/// An array and an element in it.
type Place = (usize, usize);

/// A parallel map that is running.
#[derive(Default)]
struct Parallel {
    iteration: usize,
    /// For each element, the one iteration that has used it and the one way in which it was used, while there is one.
    uses: HashMap<Place, (Option<usize>, Option<Use>)>,
}

#[derive(Default)]
struct Machine {
    scope: Scope,
    arrays: Vec<(Vec<i64>, Vec<Option<i64>>)>,
    arguments: Arguments,
    maps: Vec<Parallel>,
    has_race: bool,
}

#[derive(PartialEq)]
enum Flow {
    Next,
    Continue,
    Break,
}

fn apply(operator: Binary, a: i64, b: i64) -> Option<i64> {
    let result = match operator {
        Binary::Add => a + b,
        Binary::Subtract => a - b,
        Binary::Multiply => a * b,
        Binary::FloorDivide => (b > 0).then(|| a.div_euclid(b))?,
        Binary::BitAnd => a & b,
        Binary::BitOr => a | b,
        Binary::BitXor => a ^ b,
        Binary::Less => (a < b).into(),
        Binary::Greater => (a > b).into(),
        Binary::Equal => (a == b).into(),
        other => panic!("a sketch cannot have {other:?}"),
    };
    (result.abs() < LARGEST).then_some(result)
}

impl Machine {
    fn run(&mut self, body: &[Stmt]) -> Option<Flow> {
        for stmt in body {
            match &stmt.kind {
                _ if let Some((kind, name, shape)) = declaration(stmt) => self.declare(kind, name, shape)?,
                StmtKind::Assign { targets, value } => {
                    let value = self.value(value)?;
                    match targets[0].name() {
                        Some(name) => drop(self.scope.symbols.insert(name.into(), value)),
                        None => *self.element(&targets[0], Use::Write)? = Some(value),
                    }
                }
                StmtKind::Update { target, operator, value } => {
                    let (value, element) = (self.value(value)?, self.element(target, Use::Update(*operator))?);
                    *element = Some(apply(*operator, (*element)?, value)?);
                }
                StmtKind::For { target, over: Expr { kind: ExprKind::Call { arguments, .. }, .. }, body } => {
                    let (name, mut counter) = (target.name()?, self.value(&arguments[0])?);
                    let step = arguments.get(2).map_or(Some(1), |step| self.value(step))?;
                    loop {
                        self.scope.symbols.insert(name.into(), counter);
                        if (self.value(&arguments[1])? - counter) * step <= 0 || self.run(body)? == Flow::Break {
                            break;
                        }
                        counter = self.scope.symbols[name] + step;
                    }
                }
                StmtKind::For { target, over, body } => self.map(items(target), over, body)?,
                StmtKind::While { condition, body } => {
                    while self.value(condition)? != 0 && self.run(body)? != Flow::Break {}
                }
                StmtKind::If { branches, otherwise } => {
                    let chosen = if self.value(&branches[0].0)? != 0 { &branches[0].1 } else { otherwise };
                    match self.run(chosen)? {
                        Flow::Next => {}
                        flow => return Some(flow),
                    }
                }
                StmtKind::Continue => return Some(Flow::Continue),
                _ => return Some(Flow::Break),
            }
        }
        Some(Flow::Next)
    }

    fn declare(&mut self, kind: &str, name: &str, shape: &[Expr]) -> Option<()> {
        let shape: Vec<i64> =
            shape.iter().map(|extent| self.value(extent).filter(|&it| it >= 0)).collect::<Option<_>>()?;
        let mut random = fastrand::Rng::with_seed(self.arrays.len() as u64);
        let values: Vec<_> =
            (0..shape.iter().product()).map(|_| (kind == "argument").then(|| random.i64(-9..30))).collect();
        if kind == "argument" {
            let extents = shape.iter().map(|&extent| extent as u64).collect();
            self.arguments.insert(name.into(), (extents, values.iter().flatten().copied().collect()));
        }
        self.scope.arrays.insert(name.into(), self.arrays.len());
        self.arrays.push((shape, values));
        Some(())
    }

    fn map(&mut self, parameters: &[Expr], over: &Expr, body: &[Stmt]) -> Option<()> {
        let ExprKind::Subscript(schedule, slices) = &over.kind else { return None };
        let mut points = vec![Vec::new()];
        for slice in slices {
            let ExprKind::Slice([Some(start), Some(end), step]) = &slice.kind else { return None };
            let step = step.as_ref().map_or(Some(1), |step| self.value(step))?;
            let range = (self.value(start)?..self.value(end)?).step_by(step as usize);
            points =
                points.iter().flat_map(|point| range.clone().map(|index| [&point[..], &[index]].concat())).collect();
        }
        let (outer, depth) = (self.scope.clone(), self.maps.len());
        self.maps.extend((schedule.name() != Some("sequential")).then(Parallel::default));
        for point in points {
            self.maps[depth..].iter_mut().for_each(|map| map.iteration += 1);
            self.scope.symbols.extend(parameters.iter().flat_map(Expr::name).map(String::from).zip(point));
            self.run(body)?;
            self.scope = outer.clone();
        }
        self.maps.truncate(depth);
        Some(())
    }

    fn element(&mut self, element: &Expr, usage: Use) -> Option<&mut Option<i64>> {
        let ExprKind::Subscript(name, indices) = &element.kind else { return None };
        let (array, mut offset) = (*self.scope.arrays.get(name.name()?)?, 0);
        for (index, extent) in indices.iter().zip(self.arrays[array].0.clone()) {
            offset = offset * extent + self.value(index).filter(|index| (0..extent).contains(index))?;
        }
        for Parallel { iteration, uses } in &mut self.maps {
            let (user, way) = uses.entry((array, offset as usize)).or_insert((Some(*iteration), Some(usage)));
            (*user, *way) = (user.filter(|user| user == iteration), way.filter(|&way| way == usage));
            self.has_race |= user.is_none() && way.is_none_or(|way| way == Use::Write);
        }
        Some(&mut self.arrays[array].1[offset as usize])
    }

    fn value(&mut self, expr: &Expr) -> Option<i64> {
        match &expr.kind {
            ExprKind::Name(name) => self.scope.symbols.get(name).copied(),
            ExprKind::Int(value) => Some(*value as i64),
            ExprKind::Unary(Unary::Negate, inner) => Some(-self.value(inner)?),
            ExprKind::Binary(operator, a, b) => apply(*operator, self.value(a)?, self.value(b)?),
            ExprKind::Conditional { condition, then, otherwise } => {
                // A tasklet may read all its inputs, so the other side can race, though it need not be defined.
                let [then, otherwise] = [then, otherwise].map(|side| self.value(side));
                if self.value(condition)? != 0 { then } else { otherwise }
            }
            ExprKind::Call { callee, arguments, .. } => {
                let (a, b) = (self.value(&arguments[0])?, self.value(&arguments[1])?);
                match callee.name()? {
                    "Mod" => (b > 0).then(|| a.rem_euclid(b)),
                    "Min" => Some(a.min(b)),
                    _ => Some(a.max(b)),
                }
            }
            _ => *self.element(expr, Use::Read)?,
        }
    }
}
