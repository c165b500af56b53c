//! Learns from the user's own assembly, without parsing it, which PTX version it needs and which symbols it declares.
//!
//! Too new a version only asks for a newer driver, while too old a one is refused. So each opcode, modifier and
//! special register must be a known one, and counts for the version by which it had every use that it can have
//! together with other known words. Anything else asks for the newest version.

use warpsmith_ir::{PtxVersion, Requirement, Result, Variant};

use crate::Machine;

/// Words, each with its leading `.` or `%`, and single marks. Comments are left out.
pub fn tokens(mut rest: &[u8]) -> impl Iterator<Item = &[u8]> {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_$:".contains(byte);
    std::iter::from_fn(move || {
        loop {
            rest = rest.trim_ascii_start();
            let end: &[u8] = match rest {
                [b'/', b'/', ..] => b"\n",
                [b'/', b'*', ..] => b"*/",
                [first, tail @ ..] => {
                    let starts_word = is_word(first) || b".%".contains(first);
                    let length = if starts_word { tail.iter().take_while(|byte| is_word(byte)).count() } else { 0 };
                    return rest.split_off(..=length);
                }
                [] => return None,
            };
            rest = &rest[rest.windows(end.len()).position(|window| window == end)? + end.len()..];
        }
    })
}

/// The opcodes, the modifiers without their dots, and the special registers, each with the opcode of its instruction.
/// `?` stands for an operand.
fn keywords(assembly: &str) -> impl Iterator<Item = (&[u8], &[u8])> {
    let (mut opcode, mut expects_guard) = (None, false);
    tokens(assembly.as_bytes()).filter_map(move |token| {
        match token {
            b";" => opcode = None,
            b"@" => expects_guard = true,
            b"!" | b"{" | b"}" | [.., b':'] => {}
            _ if std::mem::take(&mut expects_guard) => {}
            [first, ..] if opcode.is_none() || b".%".contains(first) => {
                return Some((*opcode.get_or_insert(token), token.strip_prefix(b".").unwrap_or(token)));
            }
            _ => {}
        }
        None
    })
}

/// Raises `version` to one that serves the assembly, and refuses words that the target surely lacks.
pub fn check(assembly: &str, machine: Machine, version: &mut PtxVersion) -> Result<()> {
    // Blackwell gave old words new uses, such as `ld.v4.b64`, until PTX 8.8.
    let mut bound = if machine.target.sm() >= 100 { 88 } else { 0 };
    for (opcode, word) in keywords(assembly) {
        bound = bound.max(word_version(word));
        let what = format_args!("`{}` in assembly", word.escape_ascii());
        machine.require(word_targets(opcode, word), what, version)?;
    }
    *version = PtxVersion(bound).clamp(*version, machine.most);
    Ok(())
}

#[rustfmt::skip]
fn word_targets(opcode: &[u8], word: &[u8]) -> Requirement {
    let since = |sm| Requirement::since(sm, 0);
    let families = |architectures| Requirement::only(architectures, Variant::Family, 0);
    match (opcode, word) {
        (_, b"wgmma") => Requirement::only(&[90], Variant::Architecture, 0),
        (_, b"tcgen05") => families(&[100, 101, 103, 110]),
        (_, b"setmaxnreg") | (b"tensormap", b"replace") => families(&[90, 100, 101, 103, 110, 120, 121]),
        (b"cvt", b"e2m1x2" | b"e2m3x2" | b"e3m2x2" | b"ue8m0x2") => families(&[100, 101, 103, 110, 120, 121]),
        (_, b"clusterlaunchcontrol" | b"f32x2") | (b"st", b"bulk") => since(100),
        (_, b"stmatrix" | b"elect" | b"bulk" | b"cluster" | b"shared::cluster" | b"mapa" | b"getctarank" | b"multimem"
            | b"griddepcontrol" | b"%clusterid" | b"%nclusterid" | b"%cluster_ctaid" | b"%cluster_nctaid"
            | b"%cluster_ctarank" | b"%cluster_nctarank" | b"%is_explicit_cluster" | b"%aggr_smem_size")
        | (b"atom" | b"red", b"v2" | b"v4" | b"v8" | b"b128" | b"bf16" | b"bf16x2")
        | (b"add" | b"sub" | b"mul" | b"setp" | b"set" | b"ex2" | b"tanh", b"bf16" | b"bf16x2")
        | (_, b"s16x2" | b"u16x2")
        | (b"st" | b"red" | b"fence", b"async")
        | (b"mbarrier", b"try_wait" | b"expect_tx" | b"complete_tx") => since(90),
        (_, b"e4m3x2" | b"e5m2x2") | (b"mma", b"e4m3" | b"e5m2") => since(89),
        (_, b"xorsign") => since(86),
        (_, b"bf16" | b"bf16x2" | b"tf32" | b"cp" | b"mbarrier" | b"redux" | b"createpolicy" | b"applypriority"
            | b"discard" | b"NaN" | b"relu" | b"L2::cache_hint" | b"L2::256B")
        | (b"mma", b"m16n8k16" | b"m16n8k32" | b"m16n8k64" | b"sp" | b"sp::ordered_metadata" | b"f64")
        | (b"min" | b"max", b"f16" | b"f16x2")
        | (b"cvt", b"f16x2") => since(80),
        _ => since(0),
    }
}

/// The words outside all brackets and initializers of module-level assembly, among which are the names that it declares.
pub fn declared_names(assembly: &str) -> impl Iterator<Item = &[u8]> {
    let (mut depth, mut is_initializer) = (0, false);
    tokens(assembly.as_bytes()).filter(move |token| {
        match *token {
            b"(" | b"[" | b"{" => depth += 1,
            b")" | b"]" | b"}" => depth -= 1,
            b"=" | b"," | b";" if depth == 0 => is_initializer = *token == b"=",
            _ => return depth == 0 && !is_initializer,
        }
        false
    })
}

#[rustfmt::skip]
fn word_version(word: &[u8]) -> u8 {
    match word {
        b"abs" | b"activemask" | b"add" | b"addc" | b"and" | b"bar" | b"bfe" | b"bfi" | b"bfind" | b"bra" | b"brev"
        | b"clz" | b"copysign" | b"cos" | b"cvt" | b"cvta" | b"div" | b"dp2a" | b"dp4a" | b"ex2" | b"exit" | b"fma"
        | b"ld" | b"lg2" | b"lop3" | b"mad" | b"madc" | b"match" | b"max" | b"membar" | b"min" | b"mov" | b"mul"
        | b"mul24" | b"nanosleep" | b"neg" | b"not" | b"or" | b"popc" | b"prmt" | b"rcp" | b"redux" | b"rem" | b"ret"
        | b"rsqrt" | b"sad" | b"selp" | b"set" | b"setp" | b"shf" | b"shfl" | b"shl" | b"shr" | b"sin" | b"sqrt"
        | b"st" | b"sub" | b"subc" | b"tanh" | b"trap" | b"vote" | b"xor"
        | b"b8" | b"b16" | b"b32" | b"b64" | b"s8" | b"s16" | b"s32" | b"s64" | b"u8" | b"u16" | b"u32" | b"u64"
        | b"f16" | b"f16x2" | b"f32" | b"f64" | b"pred" | b"reg" | b"v2" | b"v4" | b"x" | b"y" | b"z"
        | b"global" | b"shared" | b"local" | b"const" | b"to" | b"nc" | b"ca" | b"cg" | b"cs" | b"volatile"
        | b"relaxed" | b"acquire" | b"release" | b"acq_rel" | b"cta" | b"gl" | b"gpu" | b"sys" | b"sync" | b"uni"
        | b"rn" | b"rz" | b"rm" | b"rp" | b"rni" | b"rzi" | b"rmi" | b"rpi" | b"ftz" | b"sat" | b"approx" | b"full"
        | b"lo" | b"hi" | b"wide" | b"cc" | b"l" | b"r" | b"wrap" | b"clamp" | b"shiftamt"
        | b"eq" | b"ne" | b"lt" | b"le" | b"gt" | b"ge" | b"equ" | b"neu" | b"ltu" | b"leu" | b"gtu" | b"geu"
        | b"up" | b"down" | b"bfly" | b"idx" | b"all" | b"any" | b"ballot"
        | b"%tid" | b"%ntid" | b"%ctaid" | b"%nctaid" | b"%laneid" | b"%warpid" | b"%smid" | b"%clock" | b"%clock64"
        | b"%globaltimer" | b"%lanemask_eq" | b"%lanemask_lt" | b"%lanemask_le" | b"%lanemask_gt" | b"%lanemask_ge"
        => 72,
        b"bf16" | b"bf16x2" | b"tf32" | b"bmsk" | b"szext" | b"createpolicy" | b"fractional" | b"cp" | b"commit_group"
        | b"wait_group" | b"wait_all" | b"ldmatrix" | b"stmatrix" | b"aligned" | b"trans" | b"x1" | b"x2" | b"x4"
        | b"mma" | b"row" | b"col" | b"m8n8" | b"m16n8k4" | b"m16n8k8" | b"m16n8k16" | b"m16n8k32" | b"shared::cta"
        | b"L1::evict_first" | b"L1::evict_last" | b"L2::evict_first" | b"L2::evict_last" | b"L2::cache_hint"
        => 78,
        b"async" | b"atom" | b"red" | b"cas" | b"exch" | b"inc" | b"dec" | b"noftz" | b"satfinite" | b"e4m3x2"
        | b"e5m2x2"
        => 81,
        _ => PtxVersion::NEWEST.0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_words_keep_the_version_low() {
        let machine = Machine::new(warpsmith_ir::Target::SM_75, None).unwrap();
        let version = |assembly| {
            let mut version = machine.least;
            check(assembly, machine, &mut version).ok().map(|()| version.0)
        };
        assert_eq!(
            version("{ .reg .pred p; // ? .bf16\nagain: @!p add.f32 ?, t, 0f3F800000; @? bra again; }"),
            Some(72)
        );
        assert_eq!(version("mov.u32 ?, %laneid; ldmatrix.sync.aligned.m8n8.x1.shared.b16 {?}, [?];"), Some(78));
        assert_eq!(version("mov.u32 ?, %current_graph_exec;"), Some(90));
        assert_eq!(version("{ mov.b32 t, 1; } { @p pmevent 1; }"), Some(90));
        assert_eq!(version("ld.global.L2::128B.b32 ?, [?];"), Some(90));
        assert_eq!(version("cp.async.wait_all;"), None);
    }
}
