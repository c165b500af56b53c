//! The plain evaluator: dense arrays of doubles, which share nothing with the compiler.

use warpsmith_host::{DType, Number};

#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    pub dtype: DType,
    pub shape: Vec<usize>,
    /// In row-major order.
    pub values: Vec<f64>,
}

impl Array {
    /// The values are rounded to the type.
    pub fn new(dtype: DType, shape: &[usize], values: impl IntoIterator<Item = f64>) -> Self {
        let values = Vec::from_iter(values.into_iter().map(|value| Number::Float(value).convert(dtype).parts().0));
        assert_eq!(values.len(), shape.iter().product::<usize>());
        Self { dtype, shape: shape.to_vec(), values }
    }

    pub fn list(dtype: DType, values: &[f64]) -> Self {
        Self::new(dtype, &[values.len()], values.iter().copied())
    }

    pub fn from_fn(dtype: DType, shape: &[usize], mut element: impl FnMut(&[usize]) -> f64) -> Self {
        let mut position = vec![0; shape.len()];
        let next = |_| {
            let value = element(&position);
            for axis in (0..shape.len()).rev() {
                position[axis] = (position[axis] + 1) % shape[axis];
                if position[axis] > 0 {
                    break;
                }
            }
            value
        };
        Self::new(dtype, shape, (0..shape.iter().product::<usize>()).map(next))
    }

    /// Broadcasts: a position may have leading axes to spare, and any index along an axis of size 1.
    pub fn at(&self, position: &[usize]) -> f64 {
        let own = position[position.len() - self.shape.len()..].iter().zip(&self.shape);
        self.values[own.fold(0, |flat, (&index, &extent)| flat * extent + if extent == 1 { 0 } else { index })]
    }

    pub fn largest(&self) -> f64 {
        self.values.iter().fold(0.0, |largest, value| value.abs().max(largest))
    }

    pub fn permuted(&self, order: &[usize]) -> Self {
        let (shape, mut from) = (Vec::from_iter(order.iter().map(|&axis| self.shape[axis])), order.to_vec());
        Self::from_fn(self.dtype, &shape, |position| {
            order.iter().zip(position).for_each(|(&axis, &index)| from[axis] = index);
            self.at(&from)
        })
    }

    /// Element `p` is element `p + start` of this array, or `filler` where there is none.
    pub fn window(&self, start: &[i64], shape: &[usize], filler: f64) -> Self {
        Self::from_fn(self.dtype, shape, |position| {
            let index = |axis: usize| {
                usize::try_from(position[axis] as i64 + start[axis]).ok().filter(|&i| i < self.shape[axis])
            };
            (0..shape.len()).map(index).collect::<Option<Vec<_>>>().map_or(filler, |from| self.at(&from))
        })
    }

    pub fn reduced(&self, dtype: DType, axes: &[usize], combine: impl Fn(&[f64]) -> f64) -> Self {
        let kept = Vec::from_iter((0..self.shape.len()).filter(|axis| !axes.contains(axis)));
        let rows = self.permuted(&[&kept[..], axes].concat());
        let (shape, reduced) = rows.shape.split_at(kept.len());
        let length: usize = reduced.iter().product();
        Self::new(dtype, shape, (0..shape.iter().product()).map(|row| combine(&rows.values[row * length..][..length])))
    }

    /// The first difference, if the two are further apart anywhere than `slack` plus `relative` times the wanted value.
    pub fn difference(&self, wanted: &Self, slack: f64, relative: f64) -> Option<String> {
        if (self.dtype, &self.shape) != (wanted.dtype, &wanted.shape) {
            return Some(format!("got {}{:?}, not {}{:?}", self.dtype, self.shape, wanted.dtype, wanted.shape));
        }
        let agrees = |x: f64, y: f64| {
            x == y || (x.is_nan() && y.is_nan()) || (y.is_finite() && (x - y).abs() <= slack + relative * y.abs())
        };
        let at = (0..self.values.len()).find(|&at| !agrees(self.values[at], wanted.values[at]))?;
        Some(format!("element {at} of {:?} is {}, not {}", self.shape, self.values[at], wanted.values[at]))
    }
}
