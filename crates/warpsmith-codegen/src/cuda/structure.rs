//! Turns a graph of blocks into loops, `if` and `switch`, with `goto` for what is left.
//!
//! As in Ramsey's "Beyond Relooper" (2022), a block with one way in is written where that edge is, and a block where
//! several meet follows its dominator. Having `goto`, we never copy code or add a flag, and irreducible flow needs
//! nothing special. Only the blocks and edges of a function are read, so a bare skeleton will do.

use rustc_hash::FxHashMap;
use warpsmith_ir::analysis::{Cfg, Dominators, Loop, Loops};
use warpsmith_ir::{Block, EntitySet, Function, SecondaryMap, Unroll};

use super::expr::Expr;
use super::listing::{Line, Listing};
use super::names::Namer;

/// Beyond this many scopes, nesting helps no reader and strains the compiler.
const MAX_DEPTH: usize = 32;
/// A way out of a loop that has up to this many blocks may be written inside it.
const SHORT_EXIT: usize = 2;

/// The statements of one block.
#[derive(Clone, Default)]
pub struct Code {
    pub lines: Vec<Line>,
    pub choice: Choice,
    /// What is done on each edge. Those at the end may be missing.
    pub edges: Vec<Vec<Line>>,
}

/// How a block picks one of its edges.
#[derive(Clone, Default)]
pub enum Choice {
    /// It has one edge, or none.
    #[default]
    None,
    /// The first edge if the condition holds.
    Branch(Expr),
    /// The selector, and a `case` label for each edge.
    Switch(Expr, Vec<String>),
}

/// A function's graph, with the analyses that all its users need.
pub struct Flow {
    pub cfg: Cfg,
    pub dominators: Dominators,
    pub loops: Loops,
}

impl Flow {
    pub fn new(func: &Function) -> Self {
        let cfg = Cfg::new(func);
        let dominators = Dominators::new(func, &cfg);
        Self { loops: Loops::new(func, &cfg, &dominators), cfg, dominators }
    }

    /// The outermost loop that holds `from` but not `to`.
    fn left_loop(&self, from: Block, to: Block) -> Option<Loop> {
        let around = std::iter::successors(self.loops.innermost(from), |&inner| self.loops.parent(inner));
        around.take_while(|&found| !self.loops.contains(found, to)).last()
    }
}

pub fn write(func: &Function, flow: &Flow, code: SecondaryMap<Block, Code>, namer: &mut Namer, listing: &mut Listing) {
    let mut builder = Builder {
        places: Places::new(func, flow, &code),
        func,
        flow,
        code: &code,
        tasks: vec![Task::Block(func.entry(), None)],
        steps: Vec::new(),
        frames: Vec::new(),
        labelled: EntitySet::new(),
    };
    while let Some(task) = builder.tasks.pop() {
        builder.run(task);
    }
    let Builder { steps, labelled, .. } = builder;
    print(func, steps, &labelled, code, namer, listing);
}

/// Where each block is written.
#[derive(Default)]
struct Places {
    /// The edges of each block, with those of a `switch` that do the same in one group.
    arms: SecondaryMap<Block, Vec<Vec<usize>>>,
    /// Those that are written at their only way in.
    inline: EntitySet<Block>,
    /// The others, in order: after the dominator's own statements, or after the loop that a block heads.
    after_block: SecondaryMap<Block, Vec<Block>>,
    after_loop: SecondaryMap<Block, Vec<Block>>,
    /// How many blocks each dominates.
    sizes: SecondaryMap<Block, usize>,
    /// For each block, the positions of its predecessors in the dominator tree's preorder, sorted.
    sources: SecondaryMap<Block, Vec<usize>>,
}

impl Places {
    fn new(func: &Function, flow: &Flow, code: &SecondaryMap<Block, Code>) -> Self {
        let Flow { cfg, dominators, loops } = flow;
        let (mut this, mut ways_in) = (Self::default(), SecondaryMap::<Block, u32>::new());
        let mut has_shared_exit = EntitySet::new();
        for &block in dominators.preorder() {
            this.arms[block] = arms(func, block, matches!(code[block].choice, Choice::Switch(..)));
            for arm in &this.arms[block] {
                let target = func.edges(block)[arm[0]].target;
                ways_in[target] += u32::from(!dominators.dominates(target, block));
                this.sources[target].push(dominators.position(block));
            }
        }
        for &block in dominators.preorder().iter().rev() {
            this.sizes[block] += 1;
            if let Some(parent) = dominators.parent(block) {
                this.sizes[parent] += this.sizes[block];
            }
            let exits = func
                .edges(block)
                .iter()
                .filter(|edge| ways_in[edge.target] > 1 || cfg.rank(edge.target) <= cfg.rank(block));
            has_shared_exit
                .extend(exits.filter_map(|edge| flow.left_loop(block, edge.target)).map(|left| loops.header(left)));
        }

        // Of a loop's exits with one way in, the largest follows it. A tie goes to the loop's own test.
        let mut main_exits = SecondaryMap::<Block, Option<(usize, bool, Block)>>::new();
        let placed = || cfg.order()[1..].iter().filter_map(|&block| Some((block, dominators.parent(block)?)));
        for (block, parent) in placed().filter(|&(block, _)| ways_in[block] == 1) {
            let Some(header) = flow.left_loop(parent, block).map(|left| loops.header(left)) else { continue };
            if this.sizes[block] > SHORT_EXIT || !has_shared_exit.contains(header) {
                let is_test = parent == header || func.edges(parent).iter().any(|edge| edge.target == header);
                main_exits[header] = main_exits[header].max(Some((this.sizes[block], is_test, block)));
            }
        }
        for (block, parent) in placed() {
            match flow.left_loop(parent, block).map(|left| loops.header(left)) {
                Some(header) if ways_in[block] > 1 || main_exits[header].is_some_and(|main| main.2 == block) => {
                    this.after_loop[header].push(block);
                }
                None if ways_in[block] > 1 => this.after_block[parent].push(block),
                _ => _ = this.inline.insert(block),
            }
        }
        this
    }
}

fn arms(func: &Function, block: Block, may_share: bool) -> Vec<Vec<usize>> {
    let (mut arms, mut known) = (Vec::<Vec<usize>>::new(), FxHashMap::default());
    for (index, edge) in func.edges(block).iter().enumerate() {
        let arm = match may_share {
            true => *known.entry((edge.target, func.edge_args(block, index))).or_insert(arms.len()),
            false => index,
        };
        arms.resize(arms.len().max(arm + 1), Vec::new());
        arms[arm].push(index);
    }
    // The default reads best at the end.
    arms.rotate_left(usize::from(may_share));
    arms
}

/// The condition under which a block takes this edge.
type Test = (Block, usize);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    Nothing,
    Label(Block),
    Code(Block),
    Edge(Block, usize),
    If(Test),
    Else,
    Switch(Block),
    Case(Block, usize),
    CaseScope(Block, usize),
    Forever(Block),
    While(Test),
    Do(Block),
    DoWhile(Test),
    End,
    Break,
    Continue,
    Goto(Block),
}

/// The block that control reaches if it runs off the end of what is being written.
type Next = Option<Block>;

#[derive(Clone, Copy)]
enum Task {
    Block(Block, Next),
    Body(Block, Next),
    Edge(Block, usize, Next),
    /// Starts a scope. `break` then leads to the second, if this is a loop or a `switch`.
    Open(Step, Next),
    Step(Step),
    Else,
    Close,
}

/// An open scope.
struct Frame {
    /// The position of its first step.
    start: usize,
    exit: Next,
    breaks: u32,
    continues: u32,
}

struct Builder<'a> {
    func: &'a Function,
    flow: &'a Flow,
    code: &'a SecondaryMap<Block, Code>,
    places: Places,
    /// Last first.
    tasks: Vec<Task>,
    steps: Vec<Step>,
    frames: Vec<Frame>,
    labelled: EntitySet<Block>,
}

impl Builder<'_> {
    fn run(&mut self, task: Task) {
        let start = self.tasks.len();
        match task {
            Task::Block(block, next) => self.block(block, next),
            Task::Body(block, next) => self.body(block, next),
            Task::Edge(block, edge, next) => self.edge(block, edge, next),
            Task::Open(step, exit) => {
                self.frames.push(Frame { start: self.steps.len(), exit, breaks: 0, continues: 0 });
                self.steps.push(step);
            }
            Task::Step(step) => self.steps.push(step),
            Task::Else => self.steps.push(Step::Else),
            Task::Close => self.close(),
        }
        self.tasks[start..].reverse();
    }

    fn is_too_deep(&self) -> bool {
        self.frames.len() >= MAX_DEPTH
    }

    fn sequence(&mut self, blocks: &[Block], next: Next) {
        let nexts = blocks.iter().skip(1).map(|&block| Some(block)).chain([next]);
        self.tasks.extend(blocks.iter().zip(nexts).map(|(&block, next)| Task::Block(block, next)));
    }

    fn block(&mut self, block: Block, next: Next) {
        self.steps.push(Step::Label(block));
        let followers = std::mem::take(&mut self.places.after_loop[block]);
        let exit = followers.first().copied().or(next);
        if self.flow.loops.headed_by(block).is_some() && !self.is_too_deep() {
            self.tasks.extend([Task::Open(Step::Forever(block), exit), Task::Body(block, Some(block)), Task::Close]);
        } else {
            self.tasks.push(Task::Body(block, exit));
        }
        self.sequence(&followers, next);
    }

    fn body(&mut self, block: Block, outer_next: Next) {
        if !self.code[block].lines.is_empty() {
            self.steps.push(Step::Code(block));
        }
        let mut followers = std::mem::take(&mut self.places.after_block[block]);
        if self.is_too_deep() {
            let targets = self.func.edges(block).iter().map(|edge| edge.target);
            followers.splice(..0, targets.filter(|&target| self.places.inline.remove(target)));
        }
        let next = followers.first().copied().or(outer_next);
        match self.code[block].choice {
            Choice::None => self.tasks.extend(self.func.edges(block).first().map(|_| Task::Edge(block, 0, next))),
            Choice::Branch(_) => self.branch(block, next),
            Choice::Switch(..) => {
                self.tasks.push(Task::Open(Step::Switch(block), next));
                for arm in &self.places.arms[block] {
                    let (&last, others) = arm.split_last().expect("an arm has an edge");
                    self.tasks.extend(others.iter().map(|&edge| Task::Step(Step::Case(block, edge))));
                    self.tasks.extend([
                        Task::Open(Step::CaseScope(block, last), None),
                        Task::Edge(block, last, None),
                        Task::Close,
                    ]);
                }
                self.tasks.push(Task::Close);
            }
        }
        self.sequence(&followers, outer_next);
    }

    fn has_lines(&self, block: Block, edge: usize) -> bool {
        self.code[block].edges.get(edge).is_some_and(|lines| !lines.is_empty())
    }

    fn is_inline(&self, from: Block, to: Block) -> bool {
        self.places.inline.contains(to) && self.flow.dominators.parent(to) == Some(from)
    }

    /// An arm that never runs off its end becomes a guard, and the other goes on without nesting.
    fn branch(&mut self, block: Block, next: Next) {
        let [first, second] = [0, 1].map(|edge| {
            let target = self.func.edges(block)[edge].target;
            let size = if self.is_inline(block, target) { self.places.sizes[target] } else { 0 };
            let start = self.flow.dominators.position(target);
            let goes_on = next.is_some_and(|next| {
                let sources = &self.places.sources[next];
                let source = sources.get(sources.partition_point(|&source| source < start));
                target == next || source.is_some_and(|&source| source < start + size)
            });
            let is_empty = Some(target) == next && !self.has_lines(block, edge);
            (is_empty, goes_on, size, if size == 1 { self.code[target].lines.len() } else { 0 })
        });
        let (arm, other) = if first.0 || second < first && !(first.1 && second.1) { (1, 0) } else { (0, 1) };
        self.tasks.push(Task::Open(Step::If((block, arm)), None));
        if first.0 || second.0 {
            self.tasks.extend([Task::Edge(block, arm, next), Task::Close]);
        } else if first.1 && second.1 {
            self.tasks.extend([Task::Edge(block, arm, next), Task::Else, Task::Edge(block, other, next), Task::Close]);
        } else {
            self.tasks.extend([Task::Edge(block, arm, None), Task::Close, Task::Edge(block, other, next)]);
        }
    }

    fn edge(&mut self, block: Block, edge: usize, next: Next) {
        if self.has_lines(block, edge) {
            self.steps.push(Step::Edge(block, edge));
        }
        let target = self.func.edges(block)[edge].target;
        if self.is_inline(block, target) {
            return self.tasks.push(Task::Block(target, next));
        } else if next == Some(target) {
            return;
        }
        let steps = &self.steps;
        let mut frames = self
            .frames
            .iter_mut()
            .filter(|frame| matches!(steps[frame.start], Step::Forever(_) | Step::Switch(_)))
            .rev()
            .peekable();
        let step = if let Some(frame) = frames.next_if(|frame| frame.exit == Some(target)) {
            frame.breaks += 1;
            Step::Break
        } else if let Some(frame) = frames.find(|frame| matches!(steps[frame.start], Step::Forever(_)))
            && steps[frame.start] == Step::Forever(target)
        {
            frame.continues += 1;
            Step::Continue
        } else {
            self.labelled.insert(target);
            Step::Goto(target)
        };
        self.steps.push(step);
    }

    /// Moves a loop's first or last test into its head or its foot.
    fn close(&mut self) {
        let frame = self.frames.pop().expect("each scope is closed once");
        let Step::Forever(header) = self.steps[frame.start] else { return self.steps.push(Step::End) };
        // The opposite of the test, and what must be done on the way out, which only a sole `break` can leave for later.
        let guard = |steps: &[Step]| match *steps {
            [Step::If((block, edge)), Step::Break, Step::End] => Some(((block, 1 - edge), Step::Nothing)),
            [Step::If((block, edge)), copies @ Step::Edge(..), Step::Break, Step::End] if frame.breaks == 1 => {
                Some(((block, 1 - edge), copies))
            }
            _ => None,
        };
        let (first, end) = (frame.start + 1, self.steps.len());
        for length in [3, 4].into_iter().filter(|length| first + length <= end) {
            if let Some((test, copies)) = guard(&self.steps[first..first + length]).filter(|found| found.0.0 == header)
            {
                self.steps[first..first + length].fill(Step::Nothing);
                self.steps[frame.start] = Step::While(test);
                return self.steps.extend([Step::End, copies]);
            }
            if let Some((test, copies)) = guard(&self.steps[end - length..]).filter(|_| frame.continues == 0) {
                self.steps.truncate(end - length);
                self.steps[frame.start] = Step::Do(header);
                return self.steps.extend([Step::DoWhile(test), copies]);
            }
        }
        self.steps.push(Step::End);
    }
}

fn print(
    func: &Function,
    steps: Vec<Step>,
    labelled: &EntitySet<Block>,
    mut code: SecondaryMap<Block, Code>,
    namer: &mut Namer,
    listing: &mut Listing,
) {
    let is_written = |step: &Step| match *step {
        Step::Label(block) => labelled.contains(block),
        step => step != Step::Nothing,
    };
    let steps: Vec<Step> = steps.into_iter().filter(is_written).collect();
    let mut labels = SecondaryMap::<Block, (String, Option<usize>)>::new();
    for step in &steps {
        if let Step::Label(block) = *step {
            labels[block].0 = namer.local(None, "label");
        }
    }
    let pragma = |header| match func.unroll(header) {
        Unroll::Never => "#pragma unroll 1\n".to_owned(),
        Unroll::Count(count @ 1..=1024) => format!("#pragma unroll {count}\n"),
        _ => String::new(),
    };
    let mut steps = steps.into_iter().peekable();
    while let Some(step) = steps.next() {
        let test = |(block, edge): Test| match &code[block].choice {
            Choice::Branch(condition) if edge == 1 => condition.clone().not(),
            Choice::Branch(condition) | Choice::Switch(condition, _) => condition.clone(),
            Choice::None => unreachable!("only a choice is tested"),
        };
        let case = |block: Block, edge: usize| match &code[block].choice {
            Choice::Switch(_, labels) => labels[edge].clone(),
            _ => unreachable!("only a switch has cases"),
        };
        match step {
            Step::Nothing => {}
            Step::Label(block) => listing.label(&labels[block].0, labels[block].1),
            Step::Code(block) => code[block].lines.drain(..).for_each(|line| listing.push(line)),
            Step::Edge(block, edge) => code[block].edges[edge].drain(..).for_each(|line| listing.push(line)),
            Step::If((block, edge)) => {
                let edge = edge ^ usize::from(steps.next_if_eq(&Step::Else).is_some());
                listing.open(Line::around("if (", &test((block, edge)), ") {"));
            }
            Step::Else if steps.peek() == Some(&Step::End) => {}
            Step::Else => listing.otherwise(),
            Step::Switch(block) => listing.open(Line::around("switch (", &test((block, 0)), ") {")),
            Step::Case(block, edge) => listing.push(Line::new(case(block, edge))),
            Step::CaseScope(block, edge) => listing.open(Line::new(case(block, edge) + " {")),
            Step::Forever(header) => listing.open(Line::new(pragma(header) + "while (true) {")),
            Step::While(found) => listing.open(Line::around(&(pragma(found.0) + "while ("), &test(found), ") {")),
            Step::Do(header) => listing.open(Line::new(pragma(header) + "do {")),
            Step::DoWhile(found) => listing.close(Line::around("} while (", &test(found), ");")),
            Step::End => listing.close(Line::new("}")),
            Step::Break => listing.push(Line::new("break;")),
            Step::Continue => listing.push(Line::new("continue;")),
            Step::Goto(block) => {
                labels[block].1.get_or_insert(listing.position());
                listing.push(Line::new(format!("goto {};", labels[block].0)));
            }
        }
    }
}
