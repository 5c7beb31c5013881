//! A frame with two logarithmic axes. Its chart takes base-10 logarithms.

use std::ops::Range;

use anyhow::Result;
use plotters::prelude::{ChartBuilder, Color, PathElement};
use plotters::style::text_anchor::HPos;

use super::plot::{self, Canvas, Chart, RULE, WIDTH};

pub const HEIGHT: u32 = 440;
/// Room for the longest label, such as `500 Gop/s`.
const LEFT: u32 = 140;
const MOST_TICKS: usize = 7;
/// Keeps a marker off the frame, in decades.
const MARGIN: f64 = 0.03;

pub struct LogAxis<'a> {
    pub span: Range<f64>,
    ticks: Vec<f64>,
    title: &'a str,
    format: fn(f64) -> String,
}

impl<'a> LogAxis<'a> {
    /// From the round value below these, which are above zero, to the one above.
    pub fn around(
        values: impl Iterator<Item = f64>,
        title: &'a str,
        format: fn(f64) -> String,
    ) -> Self {
        let logs: Vec<f64> = values.map(|value| value.log10().clamp(-30.0, 30.0)).collect();
        let least = logs.iter().copied().fold(f64::MAX, f64::min) - MARGIN;
        let most = logs.iter().copied().fold(f64::MIN, f64::max) + MARGIN;
        let round = |multiples: &[f64]| -> Vec<f64> {
            let decades = (least.floor() as i32..=most.ceil() as i32).map(f64::from);
            let all: Vec<f64> =
                decades.flat_map(|d| multiples.iter().map(move |m| d + m.log10())).collect();
            let first = all.partition_point(|tick| *tick <= least).saturating_sub(1);
            let last = all.partition_point(|tick| *tick < most).min(all.len() - 1);
            all[first..=last].to_vec()
        };
        let mut finer = [&[1.0, 1.5, 2.0, 3.0, 5.0, 7.0][..], &[1.0, 2.0, 5.0], &[1.0, 3.0]]
            .map(round)
            .into_iter();
        let all = finer.find(|ticks| ticks.len() <= MOST_TICKS).unwrap_or_else(|| round(&[1.0]));
        let ticks = all.iter().copied().step_by(all.len().div_ceil(MOST_TICKS)).collect();
        Self { span: all[0]..all[all.len() - 1], ticks, title, format }
    }

    fn label(&self, tick: f64) -> String {
        (self.format)(10f64.powf(tick))
    }
}

/// A round number, as in `1.5` or `20 M`.
pub fn count(value: f64) -> String {
    let scales = [(1e9, " G"), (1e6, " M"), (1e3, " k")];
    let (scale, suffix) = scales.into_iter().find(|(s, _)| value >= 0.999 * s).unwrap_or((1.0, ""));
    format!("{}{suffix}", (value / scale * 1e4).round() / 1e4)
}

pub fn draw<'a, 'b>(
    canvas: &'a Canvas<'b>,
    across: &LogAxis,
    up: &LogAxis,
) -> Result<Chart<'a, 'b>> {
    let mut builder = ChartBuilder::on(canvas);
    builder.margin_top(56).margin_right(40).margin_left(LEFT).margin_bottom(72);
    let chart = builder.build_cartesian_2d(across.span.clone(), up.span.clone())?;
    let rule = |from: (f64, f64), to: (f64, f64)| -> Result<(i32, i32)> {
        chart.plotting_area().draw(&PathElement::new([from, to], RULE.stroke_width(2)))?;
        Ok(chart.backend_coord(&from))
    };
    for &x in &across.ticks {
        let (left, top) = rule((x, up.span.start), (x, up.span.end))?;
        plot::label(canvas, &across.label(x), (left, top + 24), HPos::Center)?;
    }
    for &y in &up.ticks {
        let (left, top) = rule((across.span.start, y), (across.span.end, y))?;
        plot::label(canvas, &up.label(y), (left - 10, top), HPos::Right)?;
    }
    plot::label(canvas, up.title, (4, 20), HPos::Left)?;
    plot::label(
        canvas,
        across.title,
        ((WIDTH + LEFT - 40) as i32 / 2, HEIGHT as i32 - 18),
        HPos::Center,
    )?;
    Ok(chart)
}
