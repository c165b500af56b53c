//! The header comments of a case, which `tests/cases/README.md` describes.

use libtest_mimic::Failed;
use warpsmith_driver::{Libdevice, Options, PtxVersion, level_of, pass_names};
use warpsmith_runtime::{Dim3, Launch};

/// The digits of the levels that every case is compiled at.
pub const LEVELS: [&str; 3] = ["0", "1", "3"];

const KEYS: &str = "ABOUT TARGET FLAGS LINK BITCODE EXPECT WARNING OUTPUT INPUT LAUNCH PRINTS FAULT SNAPSHOT \
                    PTX-HAS PTX-LACKS PTX-COUNT IR-HAS IR-LACKS IR-COUNT CUDA CUDA-HAS CUDA-LACKS CUDA-COUNT";

/// The headers that apply at one level.
pub struct Headers<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Headers<'a> {
    /// Refuses a header that it does not know, since a misspelt one would check nothing.
    pub fn parse(source: &'a str, level: &str) -> Result<Self, Failed> {
        let mut headers = Vec::new();
        for (head, value) in source.lines().filter_map(|line| line.strip_prefix("; ")?.split_once(':')) {
            let mut words = head.split(" -O");
            let key = words.next().unwrap_or_default();
            if key.len() < 4 || !key.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'-') {
                continue;
            }
            let levels: Vec<_> = words.collect();
            if !KEYS.split(' ').any(|known| known == key) || !levels.iter().all(|level| LEVELS.contains(level)) {
                return Err(format!("`{head}` is not a header").into());
            }
            if levels.is_empty() || levels.contains(&level) {
                headers.push((key, value.trim()));
            }
        }
        Ok(Self(headers))
    }

    pub fn all(&self, key: &str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |header| header.0 == key).map(|header| header.1)
    }

    pub fn last(&self, key: &str) -> Option<&'a str> {
        self.all(key).last()
    }

    pub fn has_key_starting(&self, prefix: &str) -> bool {
        self.0.iter().any(|header| header.0.starts_with(prefix))
    }

    pub fn options(&self, level: &str) -> Result<Options, Failed> {
        let libdevice = Libdevice::File(crate::toolkit_file("nvvm/libdevice/libdevice.10.bc"));
        let mut options = Options { libdevice, ..Options::default() };
        options.read.target = Some(self.last("TARGET").unwrap_or("sm_90").parse()?);
        options.optimize.level = level_of(level).ok_or("no such level")?;
        options.optimize.verify_each = true;
        for flag in self.all("FLAGS").flat_map(str::split_whitespace) {
            match flag.split_once('=').unwrap_or((flag, "")) {
                ("--libdevice", "") => {} // It is always at hand.
                ("--short-pointers", "") => options.read.short_pointers = true,
                ("--ftz", value) => options.read.ftz = Some(value.parse()?),
                ("--prec-div", value) => options.set_precise_division(value.parse()?),
                ("--prec-sqrt", value) => options.read.precise_sqrt = Some(value.parse()?),
                ("--fmad", value) => options.read.fuse = Some(value.parse()?),
                ("--disable-pass", pass) if pass_names().contains(&pass) => options.optimize.disabled.push(pass.into()),
                _ if flag.starts_with("+ptx") => options.ptx_version = Some(PtxVersion(flag[4..].parse()?)),
                _ => return Err(format!("`{flag}` is not a flag that cases can use").into()),
            }
        }
        Ok(options)
    }

    pub fn launch<'p>(&self, parameters: &'p [u8]) -> Result<Launch<'p>, Failed> {
        let one = Dim3::new(1, 1, 1);
        let mut launch = Launch::new("test", one, one, parameters);
        for setting in self.all("LAUNCH").flat_map(str::split_whitespace) {
            match setting.split_once('=') {
                Some(("grid", extent)) => launch.grid = warpsmith_runtime::parse_extent(extent)?,
                Some(("block", extent)) => launch.block = warpsmith_runtime::parse_extent(extent)?,
                Some(("shared", bytes)) => launch.dynamic_shared_bytes = bytes.parse()?,
                _ => return Err(format!("`{setting}` is not part of a launch").into()),
            }
        }
        Ok(launch)
    }
}
