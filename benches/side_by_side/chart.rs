//! The speed rows as an SVG bar chart, each scaled to its better peer.

use std::fmt::{self, Write};

use crate::report::Figure;

const WIDTH: f64 = 760.0;
const LABELS: f64 = 170.0;
const TOP: f64 = 66.0;
const BAR: f64 = 9.0;
const ROW: f64 = 3.0 * BAR + 12.0;
const SERIES: [(&str, &str); 3] =
    [("Ochre", "#cc7722"), ("Redis 8.8", "#7d8590"), ("Valkey 9.1", "#b6bec8")];

pub struct Chart<'a>(pub Vec<(&'a str, &'a Figure)>);

impl fmt::Display for Chart<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let most = self.0.iter().filter_map(|(_, figure)| figure.ratio()).fold(2.0, f64::max);
        let (scale, bottom) = ((WIDTH - LABELS - 60.0) / most, TOP + ROW * self.0.len() as f64);
        let height = bottom + 28.0;
        writeln!(
            out,
            r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13" fill="#1f2328">"##
        )?;
        writeln!(out, r##"<rect width="100%" height="100%" fill="#fff"/>"##)?;
        text(
            out,
            [16.0, 24.0],
            r#"font-size="15" font-weight="bold""#,
            "Commands per CPU-second, as a ratio to the better peer",
        )?;
        for (index, (name, colour)) in SERIES.into_iter().enumerate() {
            let x = LABELS + 110.0 * index as f64;
            bar(out, [x, 40.0], 18.0, colour)?;
            text(out, [x + 24.0, 49.0], "", name)?;
        }
        for times in 1..=most as u32 {
            let x = LABELS + scale * f64::from(times);
            writeln!(out, r##"<path d="M{x:.1} {}V{bottom}" stroke="#d8dee4"/>"##, TOP - 6.0)?;
            text(out, [x, bottom + 16.0], r#"text-anchor="middle""#, &format!("{times}x"))?;
        }
        for (index, (name, figure)) in self.0.iter().enumerate() {
            let (y, ratio) = (TOP + ROW * index as f64, figure.ratio().unwrap_or(1.0));
            let unit = figure.medians[0].value / ratio;
            text(out, [LABELS - 10.0, y + 2.0 * BAR], r#"text-anchor="end""#, name)?;
            for (place, (sample, (_, colour))) in figure.medians.iter().zip(SERIES).enumerate() {
                bar(out, [LABELS, y + BAR * place as f64], scale * sample.value / unit, colour)?;
            }
            text(
                out,
                [LABELS + scale * ratio + 6.0, y + BAR],
                r#"font-weight="bold""#,
                &format!("{ratio:.2}x"),
            )?;
        }
        writeln!(out, "</svg>")
    }
}

fn text(out: &mut impl Write, [x, y]: [f64; 2], style: &str, text: &str) -> fmt::Result {
    writeln!(out, r#"<text x="{x:.1}" y="{y:.1}" {style}>{text}</text>"#)
}

fn bar(out: &mut impl Write, [x, y]: [f64; 2], width: f64, colour: &str) -> fmt::Result {
    writeln!(
        out,
        r#"<rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{}" fill="{colour}"/>"#,
        BAR - 1.0
    )
}
