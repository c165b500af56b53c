//! Connectors whose type differs from their data's. The saved cases check the values of each kind.

use serde_json::json;
use warpsmith_driver::Options;

use crate::harness::compile_with;
use crate::saved::Case;
use crate::semantics::{container, graph, memlet, result, tasklet_graph};
use crate::sketch::{access, edge, state};

#[test]
fn each_conversion_is_a_warning_with_both_types_and_its_line_or_is_denied() {
    for (name, count, words) in [
        ("cast_scalar_in", 1, "`scalar` is converted from float64 to float32 on its way into the connector `value`"),
        ("cast_int32_to_int64", 1, "`keys` is converted from int32 to int64"),
        ("cast_scalar_inout", 2, "the connector `acc` is converted from float32 to float64 on its way out to `t`"),
        ("cast_array", 2, "in nested SDFG `add_in_single` of state"),
        ("cast_tasklet_connector", 4, "the connector `w` is converted from int32 to float64"),
    ] {
        let program = Case::open(name).program;
        let warnings = compile_with(&program, Options::default()).unwrap().warnings;
        assert!(warnings.len() == count && warnings.iter().any(|it| it.contains(words)), "{warnings:#?}");
        assert!(warnings.iter().all(|it| it.contains("(source.py:") && it.contains("--> test.sdfg:")), "{warnings:#?}");
        let denied = compile_with(&program, Options { deny_conversions: true, ..Options::default() }).unwrap_err();
        assert!(denied.starts_with("error") && denied.contains("is converted from"), "{denied}");
    }
    let strict = Options { deny_conversions: true, ..Options::default() };
    assert!(compile_with(&Case::open("row_sums_autoopt").program, strict).unwrap().warnings.is_empty());
}

#[test]
fn each_level_of_nesting_converts_in_turn() {
    let mut inner = tasklet_graph("out = a + b", ["float64", "float64"]);
    for (x, y) in [("int32", "float32"), ("float64", "float64")] {
        let nodes = vec![json!({ "type": "NestedSDFG", "attributes": { "sdfg": inner } }), access("x"), access("y")];
        let edges = vec![
            edge((1, None), (0, Some("x")), json!({ "data": "x" })),
            edge((0, Some("y")), (2, None), memlet("y", "0")),
        ];
        inner = graph(json!({ "x": container(x, &[2]), "y": container(y, &[1]) }), vec![state(nodes, edges)]);
    }
    // 16777217 is the first integer that a `float32` lacks.
    assert_eq!(result(&inner, [&[16777215.9, 2.9], &[0.0]]), [16777216.0]);
}

#[test]
fn a_resolution_combines_in_the_inner_type_and_a_skipped_write_keeps_the_bits() {
    for (text, resolution, wanted) in [("out = a", Some("lambda p, q: p + q"), 5.0), ("if a > b: out = a", None, 2.75)]
    {
        let mut sdfg = tasklet_graph(text, ["float64", "float64"]);
        sdfg["nodes"][0]["nodes"][0]["attributes"]["out_connectors"] = json!({ "out": "int32" });
        sdfg["nodes"][0]["edges"][2]["attributes"]["data"]["attributes"]["wcr"] = json!(resolution);
        assert_eq!(result(&sdfg, [&[3.5, 4.0], &[2.75]]), [wanted], "{text}");
    }
}
