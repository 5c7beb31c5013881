//! What every chart shares. `style.css` finds these colours and swaps them for the theme's.

use anyhow::Result;
use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

/// Okabe and Ito's colours, which stay apart under colour blindness. Shape repeats what they say.
pub const BLUE: RGBColor = RGBColor(0x00, 0x72, 0xB2);
pub const VERMILION: RGBColor = RGBColor(0xD5, 0x5E, 0x00);
pub const TEAL: RGBColor = RGBColor(0x00, 0x9E, 0x73);
pub const PURPLE: RGBColor = RGBColor(0xCC, 0x79, 0xA7);
pub const AMBER: RGBColor = RGBColor(0xE6, 0x9F, 0x00);
pub const SKY: RGBColor = RGBColor(0x56, 0xB4, 0xE9);
pub const INK: RGBColor = RGBColor(0x5B, 0x64, 0x70);
pub const RULE: RGBColor = RGBColor(0xE2, 0xE5, 0xE9);

/// Twice the size that a chart is shown at, since plotters places only whole units.
pub const WIDTH: u32 = 720;
pub const LEFT: u32 = 116;
pub const RIGHT: u32 = 14;

pub type Canvas<'a> = DrawingArea<SVGBackend<'a>, Shift>;
pub type Chart<'a, 'b> =
    ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;

/// The elements that `draw` makes, without the `svg` element around them.
pub fn elements(height: u32, draw: impl FnOnce(&Canvas) -> Result<()>) -> Result<String> {
    elements_within((WIDTH, height), draw)
}

pub fn elements_within(
    size: (u32, u32),
    draw: impl FnOnce(&Canvas) -> Result<()>,
) -> Result<String> {
    let mut svg = String::new();
    {
        let canvas = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        draw(&canvas)?;
        canvas.present()?;
    }
    let inner = svg.split_once('\n').map_or("", |(_, rest)| rest);
    Ok(inner.trim_end().trim_end_matches("</svg>").replace(" opacity=\"1\"", ""))
}

pub fn font() -> TextStyle<'static> {
    ("sans-serif", 26).into_font().color(&INK)
}

pub fn label(canvas: &Canvas, text: &str, at: (i32, i32), side: HPos) -> Result<()> {
    Ok(canvas.draw_text(text, &font().pos(Pos::new(side, VPos::Center)), at)?)
}

/// The `index`th kernel's colour. With its marker's shape, it tells 28 of them apart.
pub fn colour(index: usize) -> RGBColor {
    [BLUE, VERMILION, TEAL, PURPLE, AMBER, SKY, INK][index % 7]
}

/// The `index`th kernel's marker, as elements.
pub fn kernel_marker(index: usize, at: (i32, i32)) -> Result<String> {
    elements(WIDTH, |canvas| marker(canvas, at, index + 2, colour(index)))
}

/// The corners of the `index`th marker shape, about its centre: up, down, diamond, square.
fn corners(index: usize, size: i32) -> Vec<(i32, i32)> {
    let (r, s) = (size, size * 3 / 4);
    match index % 4 {
        0 => vec![(0, -r), (r, s), (-r, s)],
        1 => vec![(0, r), (r, -s), (-r, -s)],
        2 => vec![(0, -r), (r, 0), (0, r), (-r, 0)],
        _ => vec![(-s, -s), (s, -s), (s, s), (-s, s)],
    }
}

pub fn marker(canvas: &Canvas, at: (i32, i32), shape: usize, colour: RGBColor) -> Result<()> {
    let corners = corners(shape, 11).into_iter().map(|(x, y)| (at.0 + x, at.1 + y));
    Ok(canvas.draw(&Polygon::new(corners.collect::<Vec<(i32, i32)>>(), colour.filled()))?)
}
