//! The speed rows as an SVG bar chart, each scaled to its better peer. It follows the reader's choice
//! of light or dark.

use std::fmt::{self, Write};

use crate::report::{Speed, Unit};

const WIDTH: f64 = 760.0;
/// About the width of a letter.
const LETTER: f64 = 7.0;
/// Room for the figures after the longest bar.
const FIGURES: f64 = 110.0;
const TOP: f64 = 70.0;
const BAR: f64 = 8.0;
const ROW: f64 = 3.0 * BAR + 10.0;
/// Each with its class.
const SERIES: [(&str, &str); 3] =
    [("Ochre", "ochre"), ("Redis 8.8", "redis"), ("Valkey 9.1", "valkey")];
const TITLE: &str = "Commands per CPU-second, as a ratio to the better peer";
const STYLE: &str = "text{font:13px system-ui,sans-serif;fill:#1f2328}
.title{font-size:15px}.title,.ratio{font-weight:600}.end{text-anchor:end}.middle{text-anchor:middle}
.paper{fill:#fff}.faint{fill:#59636e;font-weight:400}path{stroke:#d8dee4}
.ochre{fill:#cc7722}.redis{fill:#6e7781}.valkey{fill:#b6bec8}
@media (prefers-color-scheme:dark){text{fill:#e6edf3}.paper{fill:#0d1117}.faint{fill:#9198a1}
path{stroke:#30363d}.ochre{fill:#e8963f}.redis{fill:#9ea7b3}.valkey{fill:#59636e}}";

pub struct Chart<'a>(pub &'a [Speed<'a>]);

impl fmt::Display for Chart<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let most = self.0.iter().filter_map(|speed| speed.figure.ratio()).fold(2.0, f64::max);
        let letters = self.0.iter().map(|speed| speed.name.len()).max().unwrap_or(0);
        let labels = 30.0 + LETTER * letters as f64;
        let (scale, bottom) = ((WIDTH - labels - FIGURES) / most, TOP + ROW * self.0.len() as f64);
        let height = bottom + 28.0;
        writeln!(
            out,
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" role="img">"#
        )?;
        writeln!(out, "<title>{TITLE}</title>\n<style>{STYLE}</style>")?;
        writeln!(out, r#"<rect class="paper" width="100%" height="100%"/>"#)?;
        text(out, [labels, 24.0], "title", TITLE)?;
        for (index, (name, class)) in SERIES.into_iter().enumerate() {
            let x = labels + 110.0 * index as f64;
            bar(out, [x, 41.0], 18.0, class)?;
            text(out, [x + 24.0, 49.0], "legend", name)?;
        }
        for times in 1..=most as u32 {
            let x = labels + scale * f64::from(times);
            writeln!(out, r#"<path d="M{x:.1} {}V{bottom}"/>"#, TOP - 6.0)?;
            text(out, [x, bottom + 16.0], "middle faint", &format!("{times}x"))?;
        }
        for (index, Speed { name, figure, .. }) in self.0.iter().enumerate() {
            let (y, ratio) = (TOP + ROW * index as f64, figure.ratio().unwrap_or(1.0));
            let ours = figure.medians[0].value;
            text(out, [labels - 10.0, y + 2.0 * BAR], "end", name)?;
            for (place, (sample, (_, class))) in figure.medians.iter().zip(SERIES).enumerate() {
                let width = scale * ratio * sample.value / ours;
                bar(out, [labels, y + BAR * place as f64], width, class)?;
            }
            let rate = Unit::SPEED.format(ours);
            let figures = format!(r#"{ratio:.2}x<tspan class="faint" dx="6">{rate}</tspan>"#);
            text(out, [labels + scale * ratio.max(1.0) + 6.0, y + BAR], "ratio", &figures)?;
        }
        writeln!(out, "</svg>")
    }
}

fn text(out: &mut impl Write, [x, y]: [f64; 2], class: &str, text: &str) -> fmt::Result {
    writeln!(out, r#"<text class="{class}" x="{x:.1}" y="{y:.1}">{text}</text>"#)
}

fn bar(out: &mut impl Write, [x, y]: [f64; 2], width: f64, class: &str) -> fmt::Result {
    let height = BAR - 1.0;
    writeln!(
        out,
        r#"<rect class="{class}" x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height}"/>"#
    )
}
