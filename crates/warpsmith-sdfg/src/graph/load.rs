//! From JSON to the graph. An attribute at its default is left out of the file, and filled in here.

use rustc_hash::FxHashMap;
use warpsmith_host::DType;
use warpsmith_ir::{Diagnostic, Result};

use super::*;
use crate::MAX_NESTING;

const SUPPORTED: &str = "docs/dace.md lists what warpsmith supports";

pub fn load(root: Json<'_>) -> Result<Sdfg<'_>> {
    let origin = Origin { span: root.span(), kind: "SDFG", label: "", state: None, line: None };
    load_sdfg(root, &root.each("source_files", Json::text)?, origin, 0)
}

/// Reads the blocks of one SDFG.
struct Loader<'a, 'f> {
    /// What a `file_index` counts in.
    files: &'f [&'a str],
    /// For a container that we do not support, what it is. That is told where it is used.
    containers: FxHashMap<&'a str, std::result::Result<usize, String>>,
}

fn load_sdfg<'a>(json: Json<'a>, files: &[&'a str], outer: Origin<'a>, depth: usize) -> Result<Sdfg<'a>> {
    if json.get("type").and_then(Json::as_text) != Some("SDFG") {
        return Err(json.is_not("an object whose `type` is `SDFG`"));
    }
    let attributes = json.require("attributes")?;
    let name = attributes.require("name")?.text()?;
    let mut loader = Loader { files, containers: FxHashMap::default() };
    let origin = loader.origin(json, "SDFG", name, Origin { state: None, ..outer });

    let (mut containers, mut unsupported) = (Vec::new(), None);
    attributes.each_member("_arrays", |name, json| {
        let number = load_container(name, json)?.map(|container| {
            containers.push(container);
            containers.len() - 1
        });
        if let Err(what) = &number {
            unsupported.get_or_insert_with(|| unsupported_container(name, what).at(json.span()));
        }
        loader.containers.insert(name, number);
        Ok(())
    })?;
    let body = loader.region(json, origin, depth + 1)?;
    if let Some(error) = unsupported {
        return Err(origin.blame(error));
    }
    let typed = |name: &'a str, json: Json<'a>| {
        dtype(json).map_err(|what| origin.blame(unsupported_container(name, &what).at(json.span())))
    };
    let symbols = attributes.each_member("symbols", |name, json| Ok((name, typed(name, json)?)))?;
    let constants = attributes.each_member("constants_prop", |name, json| {
        let [descriptor, value] = pair(json)?;
        let stated = descriptor.require("attributes")?.get("dtype");
        load_constant(name, stated.map_or(Ok(DType::I32), |json| typed(name, json))?, value)
    })?;
    let argument_names = attributes.each("arg_names", Json::text)?;
    Ok(Sdfg { origin, argument_names, containers, symbols, constants, body })
}

fn unsupported_container(name: &str, what: &str) -> Box<Diagnostic> {
    Diagnostic::error(format!("`{name}` {what}, which is not supported")).help(SUPPORTED)
}

/// The inner error completes a sentence about the container.
fn load_container<'a>(name: &'a str, json: Json<'a>) -> Result<std::result::Result<Container<'a>, String>> {
    let kind = match json.require("type")?.text()? {
        "Scalar" => ContainerKind::Scalar,
        "Array" => ContainerKind::Array,
        "ArrayView" | "View" => ContainerKind::View,
        other => return Ok(Err(format!("is a `{other}`"))),
    };
    let attributes = json.require("attributes")?;
    let dtype = match attributes.get("dtype").map_or(Ok(DType::I32), dtype) {
        Ok(dtype) => dtype,
        Err(what) => return Ok(Err(what)),
    };
    let fixed = |text| Code { text, span: json.span() };
    let (mut shape, mut strides) = (attributes.each("shape", code)?, attributes.each("strides", code)?);
    if kind == ContainerKind::Scalar {
        (shape, strides) = (vec![fixed("1")], vec![fixed("1")]);
    }
    let mut offsets = attributes.each("offset", code)?;
    offsets.resize(shape.len(), fixed("0"));
    if shape.len() != strides.len() || shape.len() > MAX_AXES {
        return Err(json.is_not(&format!("as many strides as extents for `{name}`, and at most {MAX_AXES}")));
    }
    let axis = |axis: usize| ContainerAxis { extent: shape[axis], stride: strides[axis], offset: offsets[axis] };
    let storage = match enum_name(attributes, "storage") {
        "Register" => Storage::Register,
        "GPU_Shared" => Storage::Shared,
        "Default" | "CPU_Heap" | "CPU_Pinned" | "CPU_ThreadLocal" | "GPU_Global" => Storage::Default,
        other => return Ok(Err(format!("has the storage `{other}`"))),
    };
    let (axes, is_transient) = ((0..shape.len()).map(axis).collect(), flag(attributes, "transient"));
    Ok(Ok(Container { name, span: json.span(), kind, dtype, axes, is_transient, storage }))
}

/// As many as NumPy allows.
const MAX_AXES: usize = 64;

fn load_constant<'a>(name: &'a str, dtype: DType, value: Json<'a>) -> Result<Constant<'a>> {
    let (mut level, mut shape) = (vec![value.get("data").unwrap_or(value)], Vec::new());
    while level.first().is_some_and(|first| first.items().is_ok()) {
        let rows = level.iter().map(|row| Ok(row.items()?.collect())).collect::<Result<Vec<Vec<_>>>>()?;
        if rows.iter().any(|row| row.len() != rows[0].len()) || shape.len() == MAX_AXES {
            return Err(value.is_not("an array whose rows have one length"));
        }
        shape.push(rows[0].len());
        level = rows.concat();
    }
    Ok(Constant { name, dtype, shape, values: level.into_iter().map(code).collect::<Result<_>>()? })
}

fn dtype(json: Json<'_>) -> std::result::Result<DType, String> {
    let name = json.get("type").unwrap_or(json).as_text().unwrap_or("?");
    crate::lower::dtype_named(name).ok_or_else(|| format!("has the data type `{name}`"))
}

fn code(json: Json<'_>) -> Result<Code<'_>> {
    // DaCe 1 saves an expression that has an approximation as `{"main", "approx"}`.
    let json = json.get("string_data").or(json.get("main")).unwrap_or(json);
    Ok(Code { text: json.text()?, span: json.span() })
}

fn optional_code<'a>(attributes: Json<'a>, key: &str) -> Result<Option<Code<'a>>> {
    Ok(attributes.get(key).map(code).transpose()?.filter(|code| !code.text.trim().is_empty()))
}

fn flag(attributes: Json<'_>, key: &str) -> bool {
    attributes.get(key).is_some_and(Json::is_true)
}

fn enum_name<'a>(attributes: Json<'a>, key: &str) -> &'a str {
    let spelled = attributes.get(key).and_then(Json::as_text).unwrap_or("Default");
    spelled.rsplit('.').next().unwrap_or(spelled)
}

fn pair(json: Json<'_>) -> Result<[Json<'_>; 2]> {
    json.items()?.collect::<Vec<_>>().try_into().map_err(|_| json.is_not("a list of two"))
}

fn subset(json: Json<'_>) -> Result<Vec<Range<'_>>> {
    let one = Code { text: "1", span: json.span() };
    if json.get("indices").is_some() {
        return json.each("indices", |index| Ok(Range { start: code(index)?, end: code(index)?, step: one }));
    }
    json.require("ranges")?;
    json.each("ranges", |range| {
        if let Some(tile) = range.get("tile").filter(|tile| tile.as_text() != Some("1")) {
            return Err(Diagnostic::error("a range with tiles is not supported").at(tile.span()).help(SUPPORTED));
        }
        let part = |key| code(range.require(key)?);
        Ok(Range { start: part("start")?, end: part("end")?, step: part("step")? })
    })
}

/// The two ends of an edge among `count` nodes.
fn ends(json: Json<'_>, count: usize) -> Result<(usize, usize)> {
    let end = |key| match json.require(key)?.index()? {
        id if id < count => Ok(id),
        id => Err(Diagnostic::error(format!("an edge names node {id}, but there are only {count}")).at(json.span())),
    };
    Ok((end("src")?, end("dst")?))
}

impl<'a> Loader<'a, '_> {
    fn origin(&self, json: Json<'a>, kind: &'static str, label: &'a str, outer: Origin<'a>) -> Origin<'a> {
        let line = || {
            let info = json.get("attributes")?.get("debuginfo")?;
            let indexed = || self.files.get(info.get("file_index")?.index().ok()?).copied();
            let file = info.get("filename").and_then(Json::as_text).or_else(indexed)?;
            // What DaCe's own transformations made is told by the line of what holds it.
            let in_dace = ["sdfg", "libraries", "transformation", "frontend"];
            let is_users = !file.split("dace/").skip(1).any(|rest| in_dace.iter().any(|it| rest.starts_with(it)));
            Some((file, info.get("start_line")?.index().ok().filter(|&line| line > 0 && is_users)?))
        };
        Origin { span: json.span(), kind, label, state: outer.state, line: line().or(outer.line) }
    }

    fn region(&self, json: Json<'a>, outer: Origin<'a>, depth: usize) -> Result<Region<'a>> {
        if depth > MAX_NESTING {
            return Err(crate::too_deep().at(json.span()));
        }
        let blocks = json.each("nodes", |block| self.block(block, outer, depth))?;
        let transitions = json.each("edges", |edge| {
            let (from, to) = ends(edge, blocks.len()).map_err(|error| outer.blame(error))?;
            let data = edge.require("attributes")?.require("data")?;
            let data = data.get("attributes").unwrap_or(data);
            let assignments = data.each_member("assignments", |name, value| Ok((name, code(value)?)))?;
            Ok(Transition { from, to, condition: optional_code(data, "condition")?, assignments })
        })?;
        let mut is_entered = vec![false; blocks.len()];
        transitions.iter().for_each(|transition| is_entered[transition.to] = true);
        let sources: Vec<usize> = (0..blocks.len()).filter(|&block| !is_entered[block]).collect();
        // The stated start can be stale, so it only decides what the graph leaves open.
        let stated = json.get("start_block").or(json.get("start_state")).map(Json::index).transpose()?;
        let start = match (&sources[..], stated) {
            (&[only], _) => only,
            (_, Some(stated)) if stated < blocks.len() => stated,
            _ if blocks.is_empty() => 0,
            _ => return Err(outer.error("no block is the start").help("set the `start_block` and save it again")),
        };
        Ok(Region { blocks, transitions, start })
    }

    fn block(&self, json: Json<'a>, outer: Origin<'a>, depth: usize) -> Result<Block<'a>> {
        let (label, class) = (json.get("label").and_then(Json::as_text).unwrap_or(""), json.require("type")?.text()?);
        let origin = self.origin(json, if class == "SDFGState" { "state" } else { "block" }, label, outer);
        let attributes = json.get("attributes").unwrap_or(json);
        let kind = match class {
            "SDFGState" => BlockKind::State(self.state(json, origin, depth)?),
            "ControlFlowRegion" | "FunctionCallRegion" | "NamedRegion" => {
                BlockKind::Group(self.region(json, origin, depth + 1)?)
            }
            "LoopRegion" => BlockKind::Loop(Box::new(Loop {
                init: optional_code(attributes, "init_statement")?,
                condition: optional_code(attributes, "loop_condition")?,
                update: optional_code(attributes, "update_statement")?,
                test: match attributes.get("update_before_condition").is_none_or(Json::is_true) {
                    _ if !flag(attributes, "inverted") => LoopTest::First,
                    true => LoopTest::Last,
                    false => LoopTest::BeforeUpdate,
                },
                body: self.region(json, origin, depth + 1)?,
            })),
            "ConditionalBlock" => BlockKind::Conditional(json.each("branches", |branch| {
                let [condition, body] = pair(branch)?;
                let condition = (!condition.is_null()).then(|| code(condition)).transpose()?;
                Ok((condition, self.region(body, origin, depth + 1)?))
            })?),
            "BreakBlock" => BlockKind::Break,
            "ContinueBlock" => BlockKind::Continue,
            "ReturnBlock" => BlockKind::Return,
            other => return Err(origin.error(format!("a `{other}` is not supported")).help(SUPPORTED)),
        };
        Ok(Block { origin, kind })
    }

    fn state(&self, json: Json<'a>, origin: Origin<'a>, depth: usize) -> Result<State<'a>> {
        let inside = Origin { state: Some(origin.label), ..origin };
        let nodes = json.each("nodes", |node| self.node(node, inside, depth))?;
        let edges = json.each("edges", |edge| self.edge(edge, nodes.len()).map_err(|error| origin.blame(error)))?;
        let mut state = State::new(nodes, edges, origin)?;
        // A library node has no line of its own, but the data that it writes has.
        for node in 0..state.nodes.len() {
            let written = state.nodes[node].outputs.first().map(|&edge| state.edges[edge].to);
            if let Some(written) = written.filter(|_| state.nodes[node].origin.line == origin.line) {
                state.nodes[node].origin.line = state.nodes[written].origin.line;
            }
        }
        Ok(state)
    }

    fn node(&self, json: Json<'a>, outer: Origin<'a>, depth: usize) -> Result<Node<'a>> {
        let (class, attributes) = (json.require("type")?.text()?, json.require("attributes")?);
        let label = attributes.get("label").or(json.get("label")).and_then(Json::as_text).unwrap_or("");
        let kind = match class {
            "AccessNode" => "access node",
            "Tasklet" => "tasklet",
            "MapEntry" | "MapExit" => "map",
            "NestedSDFG" => "nested SDFG",
            "LibraryNode" => "library node",
            _ => "node",
        };
        let origin = self.origin(json, kind, label, outer);
        let blame = |error| origin.blame(error);
        let kind = if class == "NestedSDFG" {
            let sdfg = load_sdfg(attributes.require("sdfg").map_err(blame)?, self.files, origin, depth)?;
            let symbol_mapping = attributes.each_member("symbol_mapping", |name, value| Ok((name, code(value)?)))?;
            NodeKind::Nested(Box::new(Nested { sdfg, symbol_mapping }))
        } else {
            self.node_kind(class, json, attributes).map_err(blame)?
        };
        let typed = |key| connectors(attributes, key).map_err(blame);
        let (typed_inputs, typed_outputs) = (typed("in_connectors")?, typed("out_connectors")?);
        Ok(Node { origin, kind, typed_inputs, typed_outputs, inputs: Vec::new(), outputs: Vec::new(), scope: None })
    }

    fn node_kind(&self, class: &str, json: Json<'a>, attributes: Json<'a>) -> Result<NodeKind<'a>> {
        Ok(match class {
            "AccessNode" => NodeKind::Access(self.container(attributes.require("data")?)?),
            "Tasklet" => {
                let text = optional_code(attributes, "code")?.unwrap_or(Code { text: "", span: json.span() });
                match attributes.get("code").and_then(|code| code.get("language")?.as_text()).unwrap_or("Python") {
                    "Python" => NodeKind::Python(text),
                    "CPP" => NodeKind::Cpp(text),
                    other => return Err(Diagnostic::error(format!("`{other}` code is not supported")).help(SUPPORTED)),
                }
            }
            "MapEntry" => NodeKind::MapEntry(load_map(attributes)?),
            "MapExit" => NodeKind::MapExit,
            "LibraryNode" => {
                let path = json.require("classpath")?.text()?;
                NodeKind::Library { class: path.rsplit('.').next().unwrap_or(path), attributes }
            }
            other => return Err(Diagnostic::error(format!("a `{other}` is not supported")).help(SUPPORTED)),
        })
    }

    fn container(&self, json: Json<'a>) -> Result<usize> {
        let name = json.text()?;
        let error = match self.containers.get(name) {
            Some(Ok(number)) => return Ok(*number),
            Some(Err(what)) => unsupported_container(name, what),
            None => Diagnostic::error(format!("no container is named `{name}`")),
        };
        Err(error.at(json.span()))
    }

    fn edge(&self, json: Json<'a>, nodes: usize) -> Result<Edge<'a>> {
        let (from, to) = ends(json, nodes)?;
        let attributes = json.require("attributes")?.require("data")?.require("attributes")?;
        let memlet = |data| -> Result<_> {
            Ok(Memlet {
                span: attributes.span(),
                container: self.container(data)?,
                subset: attributes.get("subset").map(subset).transpose()?,
                other_subset: attributes.get("other_subset").map(subset).transpose()?,
                subset_is_source: attributes.get("is_data_src").is_none_or(Json::is_true),
                resolution: optional_code(attributes, "wcr")?,
                is_dynamic: flag(attributes, "dynamic"),
            })
        };
        let connector = |key| json.get(key).map(Json::text).transpose();
        Ok(Edge {
            from,
            to,
            from_connector: connector("src_connector")?,
            to_connector: connector("dst_connector")?,
            memlet: attributes.get("data").map(memlet).transpose()?,
            conversion: None,
        })
    }
}

fn load_map(attributes: Json<'_>) -> Result<Map<'_>> {
    let (names, ranges) = (attributes.each("params", Json::text)?, subset(attributes.require("range")?)?);
    if names.len() != ranges.len() || names.len() > MAX_AXES {
        return Err(attributes.is_not(&format!("one range for each parameter, and at most {MAX_AXES}")));
    }
    let schedule = match enum_name(attributes, "schedule") {
        "Default" | "CPU_Multicore" | "GPU_Default" | "GPU_ThreadBlock_Dynamic" => Schedule::Default,
        "Sequential" | "Unrolled" => Schedule::Sequential,
        "GPU_Device" => Schedule::Device,
        "GPU_ThreadBlock" => Schedule::ThreadBlock,
        other => return Err(Diagnostic::error(format!("the schedule `{other}` is not supported")).help(SUPPORTED)),
    };
    let sizes = attributes.each("gpu_block_size", Json::index)?;
    let size = |axis: usize| sizes.get(axis).map_or(1, |&size| size.clamp(1, 1 << 16) as u32);
    let block_size = (!sizes.is_empty()).then(|| [0, 1, 2].map(size));
    Ok(Map { parameters: names.into_iter().zip(ranges).collect(), schedule, block_size, body: Vec::new() })
}

fn connectors<'a>(attributes: Json<'a>, key: &str) -> Result<Vec<(&'a str, DType)>> {
    let mut typed = Vec::new();
    attributes.each_member(key, |name, json| {
        let is_pointer = json.get("type").and_then(Json::as_text) == Some("pointer");
        let element = if is_pointer { json.get("dtype") } else { Some(json) };
        if let Some(element) = element.filter(|element| !element.is_null() && element.as_text() != Some("void")) {
            let dtype = dtype(element).map_err(|what| unsupported_container(name, &what).at(json.span()))?;
            typed.push((name, dtype));
        }
        Ok(())
    })?;
    Ok(typed)
}
