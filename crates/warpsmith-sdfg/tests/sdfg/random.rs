//! Random sketches, against the interpreter. They hold the transformations to never changing a result.
//!
//! `WARPSMITH_SEEDS=1000..5000` runs others than the usual few.

use fastrand::Rng;
use warpsmith_driver::Level;

use crate::harness::compare;
use crate::interpreter::interpret;
use crate::sketch::Version;

const EXTENTS: [&str; 2] = ["M", "N"];

#[derive(Clone)]
struct Array {
    name: String,
    shape: Vec<&'static str>,
}

/// What can be named at a point.
#[derive(Clone, Default)]
struct Scope {
    arrays: Vec<Array>,
    /// Each with the extent that it stays below.
    counters: Vec<(String, &'static str)>,
    symbols: Vec<String>,
    depth: usize,
    is_in_loop: bool,
}

struct Generator {
    random: Rng,
    names: usize,
}

impl Generator {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.random.u32(..count) == 0
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn element(&mut self, scope: &Scope, array: &Array, is_plain: bool) -> String {
        let mut counters = scope.counters.clone();
        let indices = array.shape.iter().map(|&extent| {
            let fitting: Vec<usize> = (0..counters.len()).filter(|&at| counters[at].1 == extent).collect();
            let Some(&innermost) = fitting.last() else {
                return if extent == "1" { "0".into() } else { self.pick(&["0", "1"]).into() };
            };
            let chosen = if self.one_in(3) { self.pick(&fitting) } else { innermost };
            let (counter, _) = counters.remove(chosen);
            match if is_plain { 0 } else { self.random.u32(..14) } {
                1 => format!("{counter} - 1"),
                2 => format!("{counter} + 1"),
                3 => format!("{extent} - 1 - {counter}"),
                4 => format!("Mod({counter} + 2, {extent})"),
                5 => format!("{counter} // 2"),
                6 if !scope.symbols.is_empty() => format!("Mod({}, {extent})", self.pick(&scope.symbols)),
                _ => counter,
            }
        });
        format!("{}[{}]", array.name, Vec::from_iter(indices).join(", "))
    }

    /// The latest arrays are the likeliest, which makes chains.
    fn array(&mut self, scope: &Scope) -> Array {
        let recent = if self.one_in(2) { scope.arrays.len() - 2 } else { 0 };
        self.pick(&scope.arrays[recent..])
    }

    fn value(&mut self, scope: &Scope, depth: u32) -> String {
        match self.random.u32(..if depth == 0 { 7 } else { 14 }) {
            0 => self.random.u32(..5).to_string(),
            1 if !scope.counters.is_empty() => self.pick(&scope.counters).0,
            2 if !scope.symbols.is_empty() => self.pick(&scope.symbols),
            1..7 => {
                let array = self.array(scope);
                self.element(scope, &array, false)
            }
            kind => {
                let [a, b] = [(); 2].map(|()| self.value(scope, depth - 1));
                match kind {
                    7 => format!("Max({a}, {b})"),
                    8 => format!("({a} if {} else {b})", self.condition(scope)),
                    _ => format!("({a} {} {b})", self.pick(&["+", "-", "*", "*", "^"])),
                }
            }
        }
    }

    fn condition(&mut self, scope: &Scope) -> String {
        format!("{} < {}", self.value(scope, 0), self.value(scope, 0))
    }

    /// The header of a map or a loop over these extents, and the scope inside it.
    fn header(&mut self, scope: &Scope, extents: &[&'static str], kind: &str, is_whole: bool) -> (String, Scope) {
        let mut inner = Scope { depth: scope.depth + 1, is_in_loop: kind == "range", ..scope.clone() };
        let (mut names, mut ranges) = (Vec::new(), Vec::new());
        for &extent in extents {
            let outer = scope.counters.iter().find(|counter| counter.1 == extent).map(|counter| &counter.0);
            ranges.push(match (if is_whole { 0 } else { self.random.u32(..9) }, outer) {
                (1..3, _) => format!("1:{extent} - 1"),
                (3, _) => format!("0:{extent}:2"),
                (4, _) if kind == "range" => format!("{extent} - 2:0:-1"),
                (5, Some(outer)) => format!("0:{outer}"),
                (6, Some(outer)) => format!("{outer}:{extent}"),
                _ => format!("0:{extent}"),
            });
            names.push(self.name("i"));
            inner.counters.push((names[names.len() - 1].clone(), extent));
        }
        let over = if kind == "range" {
            format!("range({})", ranges[0].replace(':', ", "))
        } else {
            format!("{kind}[{}]", ranges.join(", "))
        };
        (format!("for {} in {over}:", names.join(", ")), inner)
    }

    /// A map that writes an array, along the axes that no counter covers yet.
    fn write(&mut self, scope: &Scope, array: &Array, is_whole: bool, reduces: bool) -> Vec<String> {
        let is_open =
            |extent: &&str| *extent != "1" && (is_whole || scope.counters.iter().all(|counter| counter.1 != *extent));
        let mut extents: Vec<_> = array.shape.iter().copied().filter(is_open).collect();
        if reduces {
            extents.insert(0, self.pick(&EXTENTS));
        }
        if !is_whole {
            self.random.shuffle(&mut extents);
        }
        let (header, inner) = self.header(scope, &extents, "parallel", is_whole);
        let own = Scope {
            counters: inner.counters[if is_whole { scope.counters.len() } else { 0 }..].to_vec(),
            ..inner.clone()
        };
        let (is_plain, operator) =
            (is_whole || !self.one_in(4), if reduces { self.pick(&["+=", "+=", "^=", "|="]) } else { "=" });
        let depth = self.random.u32(..3);
        let line = format!("{} {operator} {}", self.element(&own, array, is_plain), self.value(&inner, depth));
        if extents.is_empty() { vec![line] } else { nest(header, vec![line]) }
    }

    fn statement(&mut self, scope: &mut Scope) -> Vec<String> {
        match self.random.u32(..if scope.depth > 2 { 9 } else { 15 }) {
            ..3 => {
                let array =
                    Array { name: self.name("T"), shape: self.pick(&[&["1"][..], &["N"], &["M"], &["M", "N"]]).into() };
                let declaration = format!("{} = transient({})", array.name, array.shape.join(", "));
                let lines = self.write(scope, &array, true, false);
                scope.arrays.push(array);
                [vec![declaration], lines].concat()
            }
            kind @ 3..8 => {
                let array = self.array(scope);
                self.write(scope, &array, false, kind >= 6)
            }
            8 => {
                let (value, is_new) = (self.value(scope, 1), scope.symbols.is_empty() || self.one_in(2));
                let name = if is_new { self.name("s") } else { self.pick(&scope.symbols) };
                scope.symbols.push(name.clone());
                vec![format!("{name} = {value}")]
            }
            9 if scope.is_in_loop => {
                nest(format!("if {}:", self.condition(scope)), vec![self.pick(&["break", "continue"]).into()])
            }
            9 | 10 => {
                let (header, inner) =
                    (format!("if {}:", self.condition(scope)), Scope { depth: scope.depth + 1, ..scope.clone() });
                let otherwise =
                    if self.one_in(2) { nest("else:".into(), self.block(inner.clone())) } else { Vec::new() };
                [nest(header, self.block(inner)), otherwise].concat()
            }
            _ => {
                let (extent, kind) =
                    (self.pick(&EXTENTS), self.pick(&["range", "range", "range", "parallel", "sequential", "device"]));
                let (header, inner) = self.header(scope, &[extent], kind, false);
                nest(header, self.block(inner))
            }
        }
    }

    fn block(&mut self, mut scope: Scope) -> Vec<String> {
        (0..self.random.usize(1..4)).flat_map(|_| self.statement(&mut scope)).collect()
    }
}

fn nest(header: String, body: Vec<String>) -> Vec<String> {
    [header].into_iter().chain(body.into_iter().map(|line| format!("    {line}"))).collect()
}

/// Adds statements one by one, and keeps those after which the result is still defined.
fn program(seed: u64, sizes: [i64; 2]) -> String {
    let mut generator = Generator { random: Rng::with_seed(seed), names: 0 };
    let shapes =
        [("A", &["M", "N"][..]), ("B", &["M", "N"]), ("C", &["N", "N"]), ("u", &["M"]), ("v", &["N"]), ("z", &["1"])];
    let arrays: Vec<_> = shapes.iter().map(|&(name, shape)| Array { name: name.into(), shape: shape.into() }).collect();
    let mut text: String =
        arrays.iter().map(|it| format!("{} = argument({})\n", it.name, it.shape.join(", "))).collect();
    let mut scope = Scope { arrays, ..Scope::default() };
    for _ in 0..12 {
        let mut longer_scope = scope.clone();
        let longer = format!("{text}{}\n", generator.statement(&mut longer_scope).join("\n"));
        if interpret(&longer, sizes).is_some() {
            (text, scope) = (longer, longer_scope);
        }
    }
    text
}

#[test]
fn random_programs_keep_their_results() {
    let seeds = std::env::var("WARPSMITH_SEEDS").unwrap_or("0..60".into());
    let (first, end) = seeds.split_once("..").expect("a range such as 0..100");
    let failure = |seed: u64| {
        let (sizes, version) =
            ([3 + seed as i64 % 3, 6], if seed.is_multiple_of(2) { Version::One } else { Version::Two });
        let (text, level) = (program(seed, sizes), if seed % 10 == 9 { Level::Minimal } else { Level::Full });
        Some(format!("seed {seed}: {}\n{text}", compare(&text, sizes, version, level).err()?))
    };
    let failures: Vec<String> = (first.parse().unwrap()..end.parse().unwrap()).filter_map(failure).take(5).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
