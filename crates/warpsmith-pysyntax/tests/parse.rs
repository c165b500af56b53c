//! Text, and the tree or the error that it gives.

use warpsmith_pysyntax::*;

/// The tree in prefix form, such as `(Add a 1)`.
fn show(expr: &Expr) -> String {
    let head = match &expr.kind {
        ExprKind::Name(name) => return name.clone(),
        ExprKind::Int(value) => return value.to_string(),
        ExprKind::Float(value) => return format!("{value:?}"),
        ExprKind::Unary(operator, _) => format!("{operator:?}"),
        ExprKind::Binary(operator, ..) => format!("{operator:?}"),
        ExprKind::Attribute(_, name) | ExprKind::Suffixed(_, name) => format!(".{name}"),
        kind if expr.children().next().is_none() => return format!("{kind:?}"),
        kind => format!("{kind:?}").chars().take_while(char::is_ascii_alphabetic).collect(),
    };
    format!("({head} {})", expr.children().map(show).collect::<Vec<_>>().join(" "))
}

/// The kinds of the statements, with blocks in braces.
fn outline(statements: &[Stmt]) -> String {
    let one = |statement: &Stmt| {
        let kind: String = format!("{:?}", statement.kind).chars().take_while(char::is_ascii_alphabetic).collect();
        let blocks: Vec<&Vec<Stmt>> = match &statement.kind {
            StmtKind::If { branches, otherwise } => branches.iter().map(|(_, body)| body).chain([otherwise]).collect(),
            StmtKind::Def { body, .. }
            | StmtKind::With { body, .. }
            | StmtKind::For { body, .. }
            | StmtKind::Invalid { body, .. } => vec![body],
            _ => Vec::new(),
        };
        blocks.iter().fold(kind, |text, block| format!("{text}{{{}}}", outline(block)))
    };
    statements.iter().map(one).collect::<Vec<_>>().join(" ")
}

#[test]
fn expressions_group_as_in_python() {
    for (text, tree) in [
        ("a - b - c * d", "(Subtract (Subtract a b) (Multiply c d))"),
        ("-a ** -b ** c", "(Negate (Power a (Negate (Power b c))))"),
        ("a * -b // 2", "(FloorDivide (Multiply a (Negate b)) 2)"),
        ("not a == b and c or d", "(Or (And (Not (Equal a b)) c) d)"),
        ("a | b ^ c & d << 1", "(BitOr a (BitXor b (BitAnd c (ShiftLeft d 1))))"),
        ("0 <= i < n", "(And (LessEqual 0 i) (Less i n))"),
        ("a if b else c if d else e", "(Conditional b a (Conditional d c e))"),
        (" (lambda x, y: (x + y))\n", "(Lambda (Add x y))"),
        ("symbol($N, dtype=dace.int64)", "(Call symbol $N (.int64 dace))"),
        ("[1e-5, .5, 0x1e+1, 1_000, 2j, 2i64,\n]", "(List 1e-5 0.5 (Add 30 1) 1000 Imaginary(2.0) (.i64 2))"),
        ("a[i, 1:, ::2]", "(Subscript a i (Slice 1) (Slice 2))"),
        ("((1,), (), 'if', {1: None})", "(Tuple (Tuple 1) Tuple([]) String(\"if\") (Dict 1 None))"),
    ] {
        assert_eq!(show(&parse_expression(text).unwrap()), tree, "{text}");
    }
}

#[test]
fn blocks_survive_the_ways_in_which_text_is_saved() {
    let clean =
        "import a\nif a: # (\n    b = c = 1; d += 2\n\nelif b:\n    for i in f(\n1):\n        break\nelse: e: t = 1\n";
    let indented: String = clean.lines().map(|line| format!("  {line}\n")).collect();
    let variants = [clean.replace('\n', "\r\n"), clean.replace("    ", "\t"), clean.replace(' ', "\u{a0}"), indented];
    for text in variants.iter().map(String::as_str).chain([clean, clean.trim_end()]) {
        assert_eq!(outline(&parse_statements(text).unwrap()), "If{Assign Update}{For{Break}}{Declare}", "{text:?}");
    }
}

#[test]
fn a_script_keeps_what_surrounds_an_invalid_line() {
    let text =
        "```python\ndef f(fd : F) -> None :\n    a, _ = g()\n    del a\n  try:\n    with F() as fd:\n      f(fd)\n```";
    assert_eq!(outline(&parse_script(text)), "Invalid{} Def{Assign Invalid{}} Invalid{With{Expr}} Invalid{}");
}

#[test]
fn errors_point_at_their_cause() {
    for (text, at, message) in [
        ("a = (b c)", 7, "expected `)`, found `c`"),
        ("f(a=1, 2)", 7, "expected a keyword argument"),
        ("a = 1.2.3", 4, "is not a number"),
        ("a ? b", 2, "expected the end of the line, found `?`"),
        ("if a:\nb", 6, "expected an indented block"),
        ("if a:\n    b\n  c", 14, "matches no block"),
    ] {
        let error = parse_statements(text).unwrap_err();
        assert!(error.at == at && error.message.contains(message), "{text}: {error:?}");
    }
}

#[test]
fn deep_code_is_refused_on_a_small_stack() {
    let refuse_all = || {
        let blocks: String = (0..1000).map(|depth| " ".repeat(depth) + "if a:\n").collect();
        let expressions =
            ["(", "[", "-", "a+", "a.", "f(", "a[", "{a:", "lambda:", "a<", "a**"].map(|s| s.repeat(9999) + "a");
        for text in expressions.iter().chain([&blocks]) {
            assert!(parse_statements(text).unwrap_err().message.contains("deep"), "{}", &text[..9]);
        }
    };
    std::thread::Builder::new().stack_size(512 << 10).spawn(refuse_all).unwrap().join().unwrap();
}
