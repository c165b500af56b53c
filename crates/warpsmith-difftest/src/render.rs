//! Writes a [`Program`] as LLVM IR, with phis for the variables that are not in memory.

use std::collections::{BTreeMap, BTreeSet};

use crate::tree::{Definition, Function, Kind, Node, Program, Variable};
use crate::types::list;

const SHORT_POINTERS: &str = "p3:32:32-p4:32:32-p5:32:32-";

/// `None` if a branch has lost its label, which shrinking can cause.
pub fn render(program: &Program) -> Option<String> {
    let mut definitions = program.globals.clone();
    for function in &program.functions {
        definitions.push(Definition { name: function.name.clone(), text: render_function(function)? });
    }
    let kernel = definitions.pop()?.text;
    let body = with_definitions(&definitions, kernel);
    let declarations: BTreeSet<_> = body.lines().filter_map(declaration).collect();
    let declarations: String = declarations.into_iter().collect();
    let pointers = if program.short_pointers { SHORT_POINTERS } else { "" };
    Some(format!(
        "target datalayout = \"e-{pointers}i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64\"\n\
         target triple = \"nvptx64-nvidia-cuda\"\n\n{body}{declarations}"
    ))
}

/// Puts the definitions that it needs in front of `text`.
fn with_definitions(definitions: &[Definition], mut text: String) -> String {
    for Definition { name, text: definition } in definitions.iter().rev() {
        if text.match_indices(name).any(|(at, _)| word(&text[at + name.len()..]).is_empty()) {
            text = format!("{definition}\n{text}");
        }
    }
    text
}

/// The name at the start of `text`.
fn word(text: &str) -> &str {
    &text[..text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '.').unwrap_or(text.len())]
}

/// Declares the intrinsic that a line calls.
fn declaration(line: &str) -> Option<String> {
    let (result, rest) = line.split_once("call ")?.1.split_once(" @llvm.")?;
    let (name, arguments) = rest.split_once('(')?;
    let mut depth = 0;
    let arguments = arguments.split(|c| {
        depth += i32::from(c == '<') - i32::from(c == '>');
        c == ',' && depth == 0
    });
    let types = arguments.map(str::trim_start).map(|argument| match argument {
        _ if argument.starts_with('<') => argument.split_inclusive('>').next().unwrap_or(argument),
        _ if argument.starts_with("ptr addrspace") => argument.split_inclusive(')').next().unwrap_or(argument),
        _ => word(argument),
    });
    Some(format!("declare {result} @llvm.{name}({})\n", list(types)))
}

fn render_function(function: &Function) -> Option<String> {
    let entry = Block { label: "entry".into(), ..Block::default() };
    let mut writer = Writer { variables: &function.variables, blocks: vec![entry], names: 0 };
    writer.node(&function.body);
    let mut prologue = function.prologue.clone();
    for Variable { name, ty, initial, .. } in function.variables.iter().filter(|variable| variable.in_memory) {
        let text = format!("  %{name} = alloca {ty}\n  store {ty} {initial}, ptr %{name}");
        prologue.push(Definition { name: format!("%{name}"), text });
    }
    let body = Ssa::new(&function.variables, &writer.blocks)?.write();
    Some(format!("{} {{\nentry:\n{}}}\n", function.header, with_definitions(&prologue, body)))
}

#[derive(Default)]
struct Block {
    label: String,
    /// Here and in `assigned`, `^x.3` stands for the value that `x` has on entry to block 3.
    text: String,
    assigned: BTreeMap<String, String>,
    is_ended: bool,
}

struct Writer<'a> {
    variables: &'a [Variable],
    blocks: Vec<Block>,
    names: u32,
}

impl<'a> Writer<'a> {
    fn block(&mut self) -> &mut Block {
        self.blocks.last_mut().expect("there is an entry block")
    }

    fn fresh(&mut self) -> u32 {
        self.names += 1;
        self.names
    }

    fn emit(&mut self, line: &str) {
        let block = self.block();
        block.text.extend(["  ", line, "\n"]);
        block.is_ended = matches!(word(line), "br" | "switch" | "ret" | "unreachable");
    }

    /// Returns the node's value.
    fn node(&mut self, node: &Node) -> String {
        if node.kind == Kind::Sequence {
            node.children.iter().for_each(|child| drop(self.node(child)));
            return String::new();
        }
        let (id, mut values) = (self.fresh(), vec![None; node.children.len()]);
        let mut lines = node.text.split("; ").filter(|line| !line.is_empty()).peekable();
        while let Some(line) = lines.next() {
            if let Some(index) = line.strip_prefix('#') {
                self.node(&node.children[index.parse::<usize>().expect("a child's number")]);
            } else if let Some(label) = line.strip_suffix(':') {
                self.start_block(if label.len() == 1 { format!("{label}{id}") } else { label.into() });
            } else if let Some((name, operand)) = line.strip_prefix('^').and_then(|line| line.split_once(" = ")) {
                let operand = self.expand(operand, node, id, &mut values);
                self.assign(name, operand);
            } else {
                let line = self.expand(line, node, id, &mut values);
                if let Some(operand) = line.strip_prefix("=> ") {
                    return operand.into();
                } else if lines.peek().is_none() && node.kind != Kind::Statement {
                    self.emit(&format!("%_{id} = {line}"));
                    return format!("%_{id}");
                }
                self.emit(&line);
            }
        }
        String::new()
    }

    fn start_block(&mut self, label: String) {
        if !self.block().is_ended {
            self.emit(&format!("br label %{label}"));
        }
        self.blocks.push(Block { label, ..Block::default() });
    }

    fn expand(&mut self, line: &str, node: &Node, id: u32, values: &mut [Option<String>]) -> String {
        substitute(line, &['$', '^', '%'], |sigil, name| match sigil {
            '$' => {
                let index: usize = name.parse().expect("a child's number");
                values[index].get_or_insert_with(|| self.node(&node.children[index])).clone()
            }
            '^' => self.read(name),
            _ if name.len() == 1 => format!("%{name}{id}"),
            _ => format!("%{name}"),
        })
    }

    fn variable(&self, name: &str) -> &'a Variable {
        self.variables.iter().find(|variable| variable.name == name).expect("the variable is declared")
    }

    fn read(&mut self, name: &str) -> String {
        if let Variable { ty, in_memory: true, .. } = self.variable(name) {
            let id = self.fresh();
            self.emit(&format!("%_{id} = load {ty}, ptr %{name}"));
            return format!("%_{id}");
        }
        let block = self.blocks.len() - 1;
        self.block().assigned.get(name).cloned().unwrap_or_else(|| format!("^{name}.{block}"))
    }

    fn assign(&mut self, name: &str, operand: String) {
        match self.variable(name) {
            Variable { ty, in_memory: true, .. } => self.emit(&format!("store {ty} {operand}, ptr %{name}")),
            _ => drop(self.block().assigned.insert(name.into(), operand)),
        }
    }
}

/// Replaces each name that follows one of the sigils.
pub fn substitute(mut text: &str, sigils: &[char], mut replace: impl FnMut(char, &str) -> String) -> String {
    let mut result = String::new();
    while let Some(at) = text.find(sigils) {
        let name = word(&text[at + 1..]);
        result += &text[..at];
        result += &replace(text.as_bytes()[at].into(), name);
        text = &text[at + 1 + name.len()..];
    }
    result + text
}

/// Finds the value of a variable on entry to a block, after Braun et al., "Simple and Efficient Construction of Static
/// Single Assignment Form" (2013). There is no phi where only one assignment arrives.
struct Ssa<'a> {
    variables: &'a [Variable],
    blocks: &'a [Block],
    predecessors: Vec<Vec<usize>>,
    /// For each block, the phi of each variable.
    phis: Vec<BTreeMap<&'a str, String>>,
}

impl<'a> Ssa<'a> {
    fn new(variables: &'a [Variable], blocks: &'a [Block]) -> Option<Self> {
        let numbers: BTreeMap<_, _> = blocks.iter().enumerate().map(|(at, block)| (&*block.label, at)).collect();
        let mut predecessors = vec![Vec::new(); blocks.len()];
        for (from, block) in blocks.iter().enumerate() {
            for target in block.text.split("label %").skip(1) {
                predecessors[*numbers.get(word(target))?].push(from);
            }
        }
        Some(Self { variables, blocks, predecessors, phis: vec![BTreeMap::new(); blocks.len()] })
    }

    fn write(mut self) -> String {
        let texts: Vec<_> = self.blocks.iter().map(|block| self.resolve(&block.text)).collect();
        let mut result = String::new();
        for (index, text) in texts.iter().enumerate() {
            if index > 0 {
                result.extend([&self.blocks[index].label, ":\n"]);
            }
            result.extend(self.phis[index].values().chain([text]).map(String::as_str));
        }
        result
    }

    fn resolve(&mut self, text: &str) -> String {
        substitute(text, &['^'], |_, read| {
            let (name, block) = read.split_once('.').expect("a variable and a block");
            let variable = self.variables.iter().find(|variable| variable.name == name).expect("it is declared");
            self.on_entry(variable, block.parse().expect("a block's number"))
        })
    }

    fn on_exit(&mut self, variable: &'a Variable, block: usize) -> String {
        match self.blocks[block].assigned.get(&variable.name) {
            Some(operand) => self.resolve(operand),
            None => self.on_entry(variable, block),
        }
    }

    fn on_entry(&mut self, variable: &'a Variable, block: usize) -> String {
        let Variable { name, ty, initial, .. } = variable;
        let from = self.predecessors[block].clone();
        match (&from[..], self.only_assignment(name, block)) {
            ([], _) | (_, Some(None)) => return initial.clone(),
            (_, Some(Some(source))) => return self.on_exit(variable, source),
            (&[only], _) => return self.on_exit(variable, only),
            _ => {}
        }
        if !self.phis[block].contains_key(&**name) {
            self.phis[block].insert(name, String::new());
            let blocks = self.blocks;
            let edges =
                list(from.iter().map(|&from| format!("[ {}, %{} ]", self.on_exit(variable, from), blocks[from].label)));
            self.phis[block].insert(name, format!("  %{name}.{block} = phi {ty} {edges}\n"));
        }
        format!("%{name}.{block}")
    }

    /// The one block whose assignment reaches `block`, or `Some(None)` if only the initial value does.
    fn only_assignment(&self, name: &str, block: usize) -> Option<Option<usize>> {
        let (mut seen, mut pending, mut found) =
            (vec![false; self.blocks.len()], self.predecessors[block].clone(), None);
        while let Some(at) = pending.pop() {
            if std::mem::replace(&mut seen[at], true) {
                continue;
            }
            let source = self.blocks[at].assigned.contains_key(name).then_some(at);
            if source.is_none() && at != 0 {
                pending.extend(&self.predecessors[at]);
            } else if found.replace(source).is_some() {
                return None;
            }
        }
        found
    }
}
