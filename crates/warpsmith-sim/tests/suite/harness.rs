//! Wraps a few lines of PTX into a kernel, and runs it.

use warpsmith_sim::{Control, Device, Dim3, Fault, Finding, Launch, LaunchError, Statistics, Vectors, Watch};

pub const HEADER: &str = ".version 8.8\n.target sm_90a\n.address_size 64\n";
pub const ALL_VECTORS: [Vectors; 3] = [Vectors::Portable, Vectors::Avx2, Vectors::Avx512];

/// A kernel with one buffer.
///
/// Its body finds the buffer's address in `data`, its index in the grid in `id`, and the address of the word with that
/// index in `own`. It may use the registers `p0`, `h0`, `r0` and `d0` and their like, up to 79.
#[derive(Clone)]
pub struct Kernel {
    declarations: String,
    directives: String,
    body: String,
    blocks: u32,
    threads: u32,
    pub dynamic_shared_bytes: u32,
    pub vectors: Vectors,
    pub watch: Watch,
    pub is_cooperative: bool,
    words: Vec<u32>,
}

pub struct Run {
    pub words: Vec<u32>,
    pub printed: String,
    pub findings: Vec<Finding>,
    pub result: Result<Statistics, LaunchError>,
}

/// One block of so many threads, with a zero word for each.
pub fn kernel(threads: u32, body: &str) -> Kernel {
    Kernel {
        declarations: String::new(),
        directives: String::new(),
        body: body.to_owned(),
        blocks: 1,
        threads,
        dynamic_shared_bytes: 0,
        vectors: Vectors::Avx512,
        watch: Watch::default(),
        is_cooperative: false,
        words: vec![0; threads as usize],
    }
}

impl Kernel {
    pub fn after(self, declarations: &str) -> Self {
        Self { declarations: declarations.to_owned(), ..self }
    }

    pub fn marked(self, directives: &str) -> Self {
        Self { directives: directives.to_owned(), ..self }
    }

    pub fn blocks(self, blocks: u32) -> Self {
        Self { blocks, words: vec![0; (blocks * self.threads) as usize], ..self }
    }

    pub fn on(self, words: impl IntoIterator<Item = u32>) -> Self {
        Self { words: words.into_iter().collect(), ..self }
    }

    pub fn text(&self) -> String {
        let Self { declarations, directives, body, .. } = self;
        format!(
            "{HEADER}{declarations}
            .visible .entry test(.param .u64 buffer) {directives} {{
                .reg .pred p<80>; .reg .b16 h<80>; .reg .b32 r<80>, id; .reg .b64 d<80>, data, own;
                ld.param.u64 data, [buffer];
                mov.u32 r0, %ctaid.x; mov.u32 r1, %ntid.x; mov.u32 r2, %tid.x; mad.lo.u32 id, r0, r1, r2;
                mad.wide.u32 own, id, 4, data;
                {body}
            }}"
        )
    }

    pub fn launch(&self, control: Control) -> Run {
        let mut device = Device::default();
        device.limit_vectors(self.vectors);
        device.watch(self.watch);
        let text = self.text();
        let program = device.load(&text).unwrap_or_else(|error| panic!("{error}\n{text}"));
        let mut bytes: Vec<u8> = self.words.iter().flat_map(|word| word.to_le_bytes()).collect();
        let address = device.allocate(bytes.len() as u64, "data").unwrap();
        device.write(address, &bytes).unwrap();
        let launch = Launch {
            kernel: "test",
            grid: Dim3::new(self.blocks, 1, 1),
            block: Dim3::new(self.threads, 1, 1),
            dynamic_shared_bytes: self.dynamic_shared_bytes,
            parameters: &address.to_le_bytes(),
            is_cooperative: self.is_cooperative,
        };
        let mut printed = Vec::new();
        let Control { progress, cancel, instruction_budget, threads, .. } = control;
        let progress = progress.map(|progress| progress as &mut dyn FnMut(_));
        let control = Control { output: Some(&mut printed), progress, cancel, instruction_budget, threads };
        let result = device.launch(&program, &launch, control);
        device.read(address, &mut bytes).unwrap();
        let words = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
        Run { words, printed: String::from_utf8(printed).unwrap(), findings: device.take_findings(), result }
    }

    /// A kernel that hangs fails its test instead.
    pub fn attempt(&self) -> Run {
        self.launch(Control { instruction_budget: Some(2_000_000_000), ..Control::default() })
    }

    #[track_caller]
    pub fn run(&self) -> Vec<u32> {
        let run = self.attempt();
        if let Err(error) = run.result {
            panic!("{error}\n{}", self.text());
        }
        run.words
    }

    /// Checks each word of the buffer, given its index.
    #[track_caller]
    pub fn gives(&self, expected: impl Fn(u32) -> u32) {
        assert_eq!(self.run(), (0..self.words.len() as u32).map(expected).collect::<Vec<_>>(), "{}", self.body);
    }

    #[track_caller]
    pub fn fault(&self) -> Fault {
        match self.attempt().result {
            Err(LaunchError::Fault(fault)) => *fault,
            other => panic!("expected a fault, got {other:?}\n{}", self.body),
        }
    }
}

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, limit: u64) -> u64 {
        self.bits() % limit
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize]
    }
}
