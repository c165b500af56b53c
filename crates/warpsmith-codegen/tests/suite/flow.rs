//! Random control flow, irreducible included, whose edges permute and replace the parameters of their targets.
//!
//! The writer lets values share registers across edges. Each program runs in the simulator and in an interpreter.

use fastrand::Rng;
use warpsmith_ir::analysis::{Cfg, Dominators};
use warpsmith_ir::*;

use crate::harness::{assemble, compile, kernel, module, simulate, through_nvcc};

const MAX_STEPS: usize = 300;

/// `(tied ^ other) + other`, which writes its result before it is done reading.
fn tied_addition() -> Asm {
    let text = |text: &str| Piece::Text(text.into());
    let (result, other) = (Piece::Result(0), Piece::Argument(1));
    let twice =
        |opcode| [text(opcode), result.clone(), text(", "), result.clone(), text(", "), other.clone(), text(";")];
    Asm {
        source: AsmSource::Inline,
        template: [twice("xor.b32 "), twice("add.s32 ")].concat(),
        inputs: vec![Input::Tied(0), Input::Register],
        effects: Effects::PURE,
        requires: Requirement::NONE,
    }
}

/// Gives the value that the program starts from. Its last block stores the result.
fn generate(b: &mut Builder<'_>, row: Value, tied: AsmId, rng: &mut Rng) -> Value {
    let (access, entry) = (Access::plain(Align::of(4)), b.block());
    let input = b.load(access, row, Type::I32);
    let blocks: Vec<Block> = (0..rng.usize(2..9)).map(|_| b.func.add_block()).collect();
    let last = blocks[blocks.len() - 1];
    for (index, &block) in std::iter::once(&entry).chain(&blocks[..blocks.len() - 1]).enumerate() {
        let mut targets = vec![blocks[index]];
        targets
            .extend((0..[0, 1, 1, 1, 1, rng.usize(2..9)][rng.usize(..6)]).map(|_| blocks[rng.usize(..blocks.len())]));
        rng.shuffle(&mut targets);
        targets.into_iter().for_each(|target| b.func.add_edge(block, target, &[]));
        (0..rng.usize(..5)).for_each(|_| _ = b.func.add_param(blocks[index], Type::I32));
    }

    let cfg = Cfg::new(b.func);
    let (dominators, mut visible) = (Dominators::new(b.func, &cfg), SecondaryMap::<Block, Vec<Value>>::new());
    for &block in cfg.order() {
        let mut values = dominators
            .parent(block)
            .map_or(vec![input], |parent| [&visible[parent][..], b.func.params(block)].concat());
        let pick = |rng: &mut Rng, values: &[Value]| values[rng.usize(..values.len()).max(rng.usize(..values.len()))];
        b.position = Position::End(block);
        for _ in 0..rng.usize(..5) {
            let args = [pick(rng, &values), pick(rng, &values)];
            let inst = match rng.u8(..6) {
                0 => b.inst(Op::Freeze, Flags::NONE, &args[..1], &[Type::I32]),
                1 | 5 => b.inst(Op::Asm(tied), Flags::NONE, &args, &[Type::I32]),
                2 => b.inst(Op::Add, Flags::NONE, &args, &[Type::I32]),
                _ => {
                    let factor = b.constant(Type::I32, rng.u64(..) | 1);
                    b.inst(Op::Mul, Flags::NONE, &[args[0], factor], &[Type::I32])
                }
            };
            values.push(b.func.result(inst));
        }
        let edges = b.func.edges(block).len();
        for edge in 0..edges {
            for _ in 0..b.func.params(b.func.edges(block)[edge].target).len() {
                let arg = if rng.u8(..10) == 0 { b.constant(Type::I32, rng.u64(..)) } else { pick(rng, &values) };
                b.func.push_edge_arg(block, edge, arg);
            }
        }
        let (x, y) = (pick(rng, &values), pick(rng, &values));
        let selector = b.with_constant(Op::AShr, x, 28);
        match edges {
            0 => {
                let sum = (0..rng.usize(..3)).fold(y, |sum, _| b.add(sum, pick(rng, &values)));
                b.store(access, row, sum);
            }
            1 => _ = b.inst(Op::Jump, Flags::NONE, &[], &[]),
            2 => {
                let condition = b.convert(Op::Trunc, selector, Type::BOOL);
                b.inst(Op::Branch, Flags::NONE, &[condition], &[]);
            }
            _ => {
                let mut cases: Vec<i64> = (-8..8).chain([-99, 1000]).collect();
                rng.shuffle(&mut cases);
                let cases = cases[1..edges].iter().map(|&case| b.func.signed_constant(Type::I32, case));
                let args: Vec<Value> = std::iter::once(selector).chain(cases).collect();
                b.inst(Op::Switch, Flags::NONE, &args, &[]);
            }
        }
        visible[block] = values;
    }
    b.position = Position::End(last);
    input
}

/// `None` if the program runs on and on.
fn interpret(func: &Function, input: Value, start: u32) -> Option<u32> {
    let mut values =
        Vec::from_iter((0..func.value_count()).map(|index| func.as_bits(Value::new(index)).unwrap_or(0) as u32));
    values[input.index()] = start;
    let mut next = func.next_inst(func.defining_inst(input)?)?;
    for _ in 0..MAX_STEPS {
        let args: Vec<u32> = func.args(next).iter().map(|arg| values[arg.index()]).collect();
        let outcome = match func.op(next) {
            Op::Freeze => args[0],
            Op::Asm(_) => (args[0] ^ args[1]).wrapping_add(args[1]),
            Op::Add => args[0].wrapping_add(args[1]),
            Op::Mul => args[0].wrapping_mul(args[1]),
            Op::AShr => (args[0] as i32 >> args[1]) as u32,
            Op::Trunc => args[0] & 1,
            Op::Store(_) => return Some(args[1]),
            Op::Jump => 0,
            Op::Branch => 1 - args[0],
            _ => args[1..].iter().position(|&case| case == args[0]).map_or(0, |case| case as u32 + 1),
        };
        if let Some(following) = func.next_inst(next) {
            values[func.result(next).index()] = outcome;
            next = following;
            continue;
        }
        let (block, edge) = (func.block_of(next)?, outcome as usize);
        let (target, before) = (func.edges(block)[edge].target, values.clone());
        for (param, arg) in func.params(target).iter().zip(func.edge_args(block, edge)) {
            values[param.index()] = before[arg.index()];
        }
        next = func.first_inst(target)?;
    }
    None
}

/// Adds a random kernel, and gives inputs for which it ends, and its result for each.
fn add_program(module: &mut Module, seed: u64) -> (Vec<u32>, Vec<u32>) {
    let (mut rng, mut input) = (Rng::with_seed(seed), None);
    let tied = module.symbols.asms.push(tied_addition());
    kernel(module, 4, |b, row| input = Some(generate(b, row, tied, &mut rng)));
    let func = module.defined_functions().last().unwrap().1;
    (0..32).map(|_| rng.u32(..)).filter_map(|start| Some((start, interpret(func, input?, start)?))).unzip()
}

#[test]
fn edges_pass_their_arguments_as_if_all_at_once() {
    let mut finished = 0;
    for seed in 0..4000 {
        let mut module = module("sm_75");
        let (starts, expected) = add_program(&mut module, seed);
        let ptx = compile(module, 1);
        if seed % 200 == 0 {
            assemble(&ptx, Target::SM_75);
        }
        if !starts.is_empty() {
            let mut buffer: Vec<u8> = starts.iter().flat_map(|start| start.to_le_bytes()).collect();
            simulate(&ptx, starts.len(), &mut buffer);
            assert!(
                buffer.iter().copied().eq(expected.iter().flat_map(|word| word.to_le_bytes())),
                "seed {seed}:\n{ptx}"
            );
            finished += 1;
        }
    }
    assert!(finished > 3000, "only {finished} programs ever ended");
}

/// The programs become functions that one kernel calls, since nvcc is slow to start.
#[test]
fn cuda_keeps_the_flow_when_it_makes_loops_of_it() {
    let (mut module, mut callees, mut buffer, mut expected) = (module("sm_75"), Vec::new(), Vec::new(), Vec::new());
    for seed in 0..if std::env::var_os("VIA_NVCC").is_some() { 1500 } else { 100 } {
        let (starts, results) = add_program(&mut module, seed);
        let (id, decl) = module.symbols.functions.iter_mut().next_back().unwrap();
        (decl.name, decl.kernel, decl.linkage) = (format!("program{seed}"), None, Linkage::Internal);
        callees.extend((!starts.is_empty()).then_some((id, decl.signature)));
        buffer.extend(starts.iter().cycle().take(32).flat_map(|word| word.to_le_bytes()));
        expected.extend(results.iter().cycle().take(32).flat_map(|word| word.to_le_bytes()));
    }
    kernel(&mut module, 0, |b, start| {
        for (index, (callee, signature)) in (0..).zip(callees) {
            let args = [b.func.function_address(callee), b.field(start, 128 * index)];
            b.inst(Op::Call(signature), Flags::NONE, &args, &[]);
        }
    });
    simulate(&through_nvcc(module), 32, &mut buffer);
    assert_eq!(buffer.chunks(128).zip(expected.chunks(128)).position(|(found, expected)| found != expected), None);
}
