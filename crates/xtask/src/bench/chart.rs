//! The chart of `docs/performance.md`: a pair of bars for each comparison, as SVG.

use std::fmt::Write;

/// Geometric means, in seconds.
pub struct Bars {
    pub work: &'static str,
    pub peer: &'static str,
    pub ours: f64,
    pub theirs: f64,
}

const WIDTH: usize = 720;
const ROW_HEIGHT: usize = 72;
const BARS_START: f64 = 150.0;
const LONGEST_BAR: f64 = 470.0;

/// Each pair has its own linear scale, so that the lengths show the ratio.
pub fn draw(rows: &[Bars]) -> String {
    let height = rows.len() * ROW_HEIGHT + 8;
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {WIDTH} {height}' width='{WIDTH}' font-family='sans-serif' \
         font-size='13'>\n<title>CPU time of warpsmith and its peers; shorter is better</title>\n\
         <rect width='100%' height='100%' fill='white'/>\n"
    );
    for (row, Bars { work, peer, ours, theirs }) in rows.iter().enumerate() {
        let (top, ratio) = (row * ROW_HEIGHT + 22, theirs / ours);
        _ = writeln!(svg, "<text x='12' y='{top}' font-weight='bold'>{work}: {ratio:.1} times as fast</text>");
        for (y, name, seconds, colour) in
            [(top + 20, "warpsmith", ours, "#1a7f5a"), (top + 38, peer, theirs, "#9aa3ad")]
        {
            let length = LONGEST_BAR * seconds / ours.max(*theirs);
            let (bar_top, end, milliseconds) = (y - 12, BARS_START + length + 6.0, seconds * 1e3);
            let digits = (2.0 - milliseconds.log10().floor()).clamp(0.0, 2.0) as usize;
            _ = writeln!(
                svg,
                "<text x='12' y='{y}'>{name}</text>\
                 <rect x='{BARS_START}' y='{bar_top}' width='{length:.1}' height='14' fill='{colour}'/>\
                 <text x='{end:.1}' y='{y}'>{milliseconds:.digits$} ms</text>"
            );
        }
    }
    svg + "</svg>\n"
}
