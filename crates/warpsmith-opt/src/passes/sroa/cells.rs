//! Cuts the promoted slots into cells, and picks a type for each.

use warpsmith_ir::{Function, Op, Type};

use super::uses::{Uses, WORD, length};

/// How often cuts are handed along all copies. Cells that still differ are put together from pieces.
const HANDOVERS: usize = 4;

#[derive(Clone, Copy)]
pub struct Cell {
    pub start: u32,
    pub size: u32,
    /// It has exactly `size` bytes.
    pub ty: Type,
}

pub struct Cells {
    cells: Vec<Cell>,
    /// For each byte, the index of its cell.
    owners: Vec<u32>,
}

/// What is wanted at each byte: nothing, a cut, or a cut with the type of an access that begins there.
struct Cuts<'a> {
    func: &'a Function,
    marks: Vec<Mark>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mark {
    Inside,
    Cut,
    Start(Type),
}

impl Cuts<'_> {
    /// Tells whether that is news.
    #[inline]
    fn mark(&mut self, position: u32, new: Mark) -> bool {
        // The smallest access is the one that fits, and a pointer or a float says more than an integer.
        let rank = |ty: Type| (ty.bytes(self.func.widths), ty.is_int());
        let old = &mut self.marks[position as usize];
        let is_better = match (*old, new) {
            _ if *old == new => false,
            (Mark::Start(old), Mark::Start(new)) => rank(new) < rank(old),
            (Mark::Inside, _) | (Mark::Cut, Mark::Start(_)) => true,
            _ => false,
        };
        if is_better {
            *old = new;
        }
        is_better
    }

    #[inline]
    fn access(&mut self, position: u32, ty: Type) -> u32 {
        let end = position + ty.bytes(self.func.widths);
        self.mark(position, Mark::Start(ty));
        self.mark(end, Mark::Cut);
        end
    }
}

impl Cells {
    pub fn new(func: &Function, uses: &Uses) -> Self {
        let mut cuts = Cuts { func, marks: vec![Mark::Inside; uses.total_size as usize + 1] };
        let mut copies = Vec::new();
        for &inst in &uses.accesses {
            let args = func.args(inst);
            match (func.op(inst), uses.position(args[0])) {
                (Op::Load(_), Some(start)) => {
                    _ = func.results(inst).fold(start, |at, value| cuts.access(at, func.ty(value)))
                }
                (Op::Store(_), Some(start)) => {
                    _ = args[1..].iter().fold(start, |at, &value| cuts.access(at, func.ty(value)))
                }
                (_, to) => {
                    let (from, length) = (uses.position(args[1]), length(func, inst));
                    for start in [to, from].into_iter().flatten() {
                        cuts.mark(start, Mark::Cut);
                        cuts.mark(start + length, Mark::Cut);
                    }
                    copies.extend(to.zip(from).map(|(to, from)| (to, from, length)));
                }
            }
        }
        for _ in 0..HANDOVERS {
            let mut changed = false;
            for &(to, from, length) in &copies {
                for (a, b) in (to..to + length).zip(from..) {
                    changed |= cuts.mark(a, cuts.marks[b as usize]) | cuts.mark(b, cuts.marks[a as usize]);
                }
            }
            if !changed {
                break;
            }
            copies.reverse();
        }
        Self::from_marks(func, &cuts.marks)
    }

    fn from_marks(func: &Function, marks: &[Mark]) -> Self {
        let total = marks.len() - 1;
        let mut this = Self { cells: Vec::with_capacity(total / 4), owners: Vec::with_capacity(total) };
        while this.owners.len() < total {
            let start = this.owners.len();
            let wanted = if let Mark::Start(ty) = marks[start] { Some(ty) } else { None };
            // Bytes that are only ever copied, such as padding, go in aligned words, or in aligned parts of one.
            let aligned = 1 << (start | WORD as usize).trailing_zeros();
            let most = wanted.map_or(aligned, |ty| ty.bytes(func.widths) as usize).min(total - start);
            let room = 1 + marks[start + 1..start + most].iter().take_while(|&&mark| mark == Mark::Inside).count();
            let ty = wanted
                .filter(|ty| ty.bits(func.widths) as usize == 8 * room)
                .unwrap_or(Type::int(8 << room.min(8).ilog2()));
            let size = ty.bytes(func.widths);
            this.owners.resize(start + size as usize, this.cells.len() as u32);
            this.cells.push(Cell { start: start as u32, size, ty });
        }
        this
    }

    pub fn count(&self) -> usize {
        self.cells.len()
    }

    #[inline]
    pub fn get(&self, index: usize) -> Cell {
        self.cells[index]
    }

    /// The cells that hold these bytes, with their indices.
    #[inline]
    pub fn within(&self, start: u32, size: u32) -> impl Iterator<Item = (usize, Cell)> {
        let owner = |position: u32| self.owners[position as usize] as usize;
        let indices = if size == 0 { 0..0 } else { owner(start)..owner(start + size - 1) + 1 };
        indices.map(|index| (index, self.cells[index]))
    }
}

/// Whether the cells are the lanes of a packed value at `start`.
pub fn are_lanes(mut cells: impl Iterator<Item = Cell>, start: u32, size: u32) -> bool {
    cells.next().is_some_and(|first| {
        first.start == start
            && matches!((first.size, size), (1 | 2, 4) | (4, 8))
            && cells.all(|cell| cell.size == first.size)
    })
}
