//! Time and memory on very large inputs, which should both grow linearly.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use super::Context;
use crate::Result;
use crate::process::{Measured, measure_best};

type Shape = fn(&mut dyn Write, usize) -> io::Result<()>;

/// Each shape with its largest size. It is also measured at a tenth of that.
const SHAPES: &[(&str, usize, Shape)] = &[
    ("straight-line", 500_000, straight_line),
    ("blocks", 100_000, blocks),
    ("functions", 100_000, functions),
    ("aggregate-copy", 70_000, aggregate_copy),
    ("aggregate-update", 70_000, aggregate_update),
    ("nested-types", 100_000, nested_types),
];

const KERNEL: &str = "define ptx_kernel void @test(ptr %out) {";
const END: &str = "  ret void\n}";

pub fn all_shapes(context: &Context) -> Result {
    for &(name, size, shape) in SHAPES {
        let (small, large) = (compile(context, shape, size / 10)?, compile(context, shape, size)?);
        let [small_cost, large_cost] = [(size / 10, &small), (size, &large)]
            .map(|(size, run)| format!("{size:7}: {:7.3} s {:6.0} MB", run.seconds, run.peak_megabytes));
        println!("{name:18} {small_cost}   {large_cost}   {:5.1}x the time", large.seconds / small.seconds);
    }
    Ok(())
}

fn compile(context: &Context, shape: Shape, size: usize) -> Result<Measured> {
    let path = context.scratch_file("large.ll");
    let mut file = BufWriter::new(File::create(&path)?);
    writeln!(file, "target triple = \"nvptx64-nvidia-cuda\"")?;
    shape(&mut file, size)?;
    file.flush()?;
    measure_best(6, || {
        let mut command = context.warpsmith("compile");
        command.arg(&path).args(["-O3", "-o", "/dev/null"]);
        command
    })
}

/// One block of `size` instructions, three in sixteen of them for memory access.
fn straight_line(out: &mut dyn Write, size: usize) -> io::Result<()> {
    writeln!(out, "{KERNEL}\n  %v0 = load i32, ptr %out")?;
    for group in 0..size / 16 {
        writeln!(out, "  %p{group} = getelementptr i32, ptr %out, i64 {}", group + 1)?;
        writeln!(out, "  %m{group} = load i32, ptr %p{group}")?;
        for i in 13 * group..13 * (group + 1) {
            let other = if i % 3 == 0 { format!("%m{group}") } else { format!("%v{}", i.saturating_sub(5)) };
            writeln!(out, "  %v{} = {} i32 %v{i}, {other}", i + 1, ["add", "xor", "mul", "sub"][i % 4])?;
        }
        writeln!(out, "  store i32 %v{}, ptr %p{group}", 13 * (group + 1))?;
    }
    writeln!(out, "{END}")
}

/// `size` blocks: a chain of conditional stores, each joined by a phi.
fn blocks(out: &mut dyn Write, size: usize) -> io::Result<()> {
    writeln!(out, "{KERNEL}\njoin0:\n  %v0 = load i32, ptr %out")?;
    for (i, next) in (0..size / 2).zip(1..) {
        writeln!(out, "  %p{i} = getelementptr i32, ptr %out, i64 {next}\n  %m{i} = load i32, ptr %p{i}")?;
        writeln!(out, "  %c{i} = icmp ult i32 %v{i}, %m{i}\n  br i1 %c{i}, label %then{i}, label %join{next}")?;
        writeln!(
            out,
            "then{i}:\n  %t{i} = mul i32 %v{i}, %m{i}\n  store i32 %t{i}, ptr %p{i}\n  br label %join{next}"
        )?;
        writeln!(out, "join{next}:\n  %v{next} = phi i32 [ %v{i}, %join{i} ], [ %t{i}, %then{i} ]")?;
    }
    writeln!(out, "{END}")
}

/// `size` small functions that may not be inlined, each called once.
fn functions(out: &mut dyn Write, size: usize) -> io::Result<()> {
    for i in 0..size {
        writeln!(out, "define internal i32 @f{i}(i32 %x) noinline {{\n  %a = mul i32 %x, {}", 2 * i + 3)?;
        writeln!(out, "  %b = lshr i32 %a, 7\n  %c = xor i32 %a, %b\n  ret i32 %c\n}}")?;
    }
    writeln!(out, "{KERNEL}\n  %v0 = load i32, ptr %out")?;
    for i in 0..size {
        writeln!(out, "  %v{} = call i32 @f{i}(i32 %v{i})", i + 1)?;
    }
    writeln!(out, "  store i32 %v{size}, ptr %out\n{END}")
}

fn aggregate_copy(out: &mut dyn Write, size: usize) -> io::Result<()> {
    copy_as_one_value(out, &format!("[{size} x float]"), None)
}

fn aggregate_update(out: &mut dyn Write, size: usize) -> io::Result<()> {
    copy_as_one_value(out, &format!("[{size} x float]"), Some(size / 2))
}

/// A struct nested `size` deep around one integer.
fn nested_types(out: &mut dyn Write, size: usize) -> io::Result<()> {
    writeln!(out, "%t0 = type {{ i32 }}")?;
    for i in 0..size {
        writeln!(out, "%t{} = type {{ %t{i} }}", i + 1)?;
    }
    copy_as_one_value(out, &format!("%t{size}"), None)
}

/// Loads an aggregate, changes one float of it or none, and stores it.
fn copy_as_one_value(out: &mut dyn Write, aggregate: &str, changed: Option<usize>) -> io::Result<()> {
    writeln!(out, "{KERNEL}\n  %to = getelementptr {aggregate}, ptr %out, i64 1\n  %v = load {aggregate}, ptr %out")?;
    if let Some(index) = changed {
        writeln!(out, "  %w = insertvalue {aggregate} %v, float 1.0, {index}")?;
    }
    writeln!(out, "  store {aggregate} {}, ptr %to\n{END}", if changed.is_some() { "%w" } else { "%v" })
}
