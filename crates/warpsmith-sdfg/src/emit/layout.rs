//! Orders a kernel's axes by the strides of its accesses, and joins those that walk memory as one.

use warpsmith_host::DType;

use crate::tree::{Access, AccessKind, Axes, Axis, Expr, Map, Op, Stmt, Tree, Var, walk};

/// How far an element moves with a counter. Nothing if it does not move evenly.
pub fn stride(tree: &mut Tree, element: Expr, counter: Var) -> Option<Expr> {
    let offset = tree.offset(element);
    Some(tree.linear_in(offset, counter)?.0)
}

/// The axes from the slowest to the fastest. The fastest is the one that leads most accesses to a neighbour in memory.
/// Where strides do not tell, the map's own order stands.
pub fn ordered_axes(tree: &mut Tree, map: &Map, accesses: &[Access]) -> Axes {
    let (private, zero) = (map.all_private(), tree.int(0));
    let distances = |access: &Access| {
        let mut distance = |axis: &Axis| {
            stride(tree, access.element, axis.counter).filter(|&it| it != zero).map(|it| tree.distance(it))
        };
        let distances: Vec<_> = map.axes.iter().map(&mut distance).collect();
        // Each counter that does not move an access lets a cache serve it more often. A write costs more than a load.
        let weight =
            (if access.kind == AccessKind::Load { 2 } else { 3 }) << (3 * distances.iter().flatten().count().min(8));
        (distances, weight)
    };
    let votes: Vec<_> = accesses.iter().filter(|access| !private.contains(&access.array)).map(distances).collect();
    let all: Vec<usize> = (0..map.axes.len()).collect();
    let (mut rest, mut order) = (all.clone(), Axes::new());
    while !rest.is_empty() {
        let score = |&position: &usize| {
            let weight_among = |rivals: &[usize]| -> u64 {
                let is_nearest = |distances: &[Option<_>]| {
                    let own = distances[rest[position]];
                    own.is_some() && own == rivals.iter().filter_map(|&axis| distances[axis]).min()
                };
                votes.iter().filter(|(distances, _)| is_nearest(distances)).map(|(_, weight)| weight).sum()
            };
            // An access that the faster axes do not serve comes first, so that one block covers its sectors.
            (weight_among(&all), weight_among(&rest))
        };
        let fastest = (0..rest.len()).max_by_key(score).unwrap_or(0);
        order.insert(0, map.axes[rest.remove(fastest)]);
    }
    order
}

/// Makes one axis of each two neighbours that move all accesses as one would.
///
/// Indices then overrun their axes, and only offsets keep their meaning. Gives axes under which each index that was in
/// bounds seems so still.
pub fn join_axes(tree: &mut Tree, map: &mut Map) -> Axes {
    let mut as_before = map.axes.clone();
    for position in (1..map.axes.len()).rev() {
        let ([outer, inner], accesses) = ([map.axes[position - 1], map.axes[position]], tree.accesses(&map.body));
        let follows = |access: &Access| {
            let strides = stride(tree, access.element, outer.counter).zip(stride(tree, access.element, inner.counter));
            let names_counter =
                |tree: &Tree, stride| [outer, inner].iter().any(|axis| tree.mentions(stride, axis.counter));
            strides
                .is_some_and(|(long, short)| !names_counter(tree, short) && tree.product(&[short, inner.count]) == long)
        };
        if !accesses.iter().all(follows) || !only_addresses(tree, map, [outer.counter, inner.counter]) {
            continue;
        }
        let counts = [outer.count, inner.count].map(|count| tree.at_least_zero(count));
        let joined = Axis { counter: tree.add_var("index", DType::I64), count: tree.product(&counts) };
        let values = [(outer.counter, tree.int(0)), (inner.counter, tree.var(joined.counter))];
        // Indices are exact, so the narrowing of the new counter to the old one's type falls away.
        tree.substitute_in(&mut map.body, &[], &values);
        map.axes.remove(position);
        map.axes[position - 1] = joined;
        as_before[position - 1] = Axis { counter: joined.counter, ..as_before.remove(position) };
    }
    as_before
}

/// Whether the counters serve only as indices.
fn only_addresses(tree: &Tree, map: &Map, counters: [Var; 2]) -> bool {
    let names_counter = |expr| counters.iter().any(|&counter| tree.mentions(expr, counter));
    let mut pending = Vec::new();
    walk(&map.body, &mut |stmt| match *stmt {
        Stmt::Store(element, _) | Stmt::Update(element, ..) => {
            pending.extend(&tree.inputs(stmt)[tree.operands(element).len()..])
        }
        _ => pending.extend(tree.inputs(stmt)),
    });
    let mut seen = rustc_hash::FxHashSet::default();
    while let Some(expr) = pending.pop() {
        match tree.op(expr) {
            _ if !names_counter(expr) || !seen.insert(expr) => {}
            Op::Var(_) => return false,
            Op::Load(_) => {}
            _ => pending.extend(tree.operands(expr)),
        }
    }
    map.all_private()
        .iter()
        .all(|&array| tree.layout_reads(array).all(|read| counters.iter().all(|&it| read != it.into())))
}
