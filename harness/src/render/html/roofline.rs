//! The latest cases under the memory roof, on logarithmic axes.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use anyhow::Result;
use plotters::prelude::{ChartBuilder, Color, PathElement, RGBColor};
use plotters::style::text_anchor::HPos;

use super::elements::{Facets, View};
use super::plot::{
    self, AMBER, BLUE, Canvas, Chart, INK, PURPLE, RULE, SKY, TEAL, VERMILION, WIDTH,
};
use crate::render::parts::plural;
use crate::schema::profile::Roofline;
use crate::schema::{Backend, BytesPerSecond, Case};
use crate::stats::median;

pub const HEIGHT: u32 = 440;
const COLOURS: [RGBColor; 7] = [BLUE, VERMILION, TEAL, PURPLE, AMBER, SKY, INK];

pub struct Figure {
    pub title: String,
    pub frame: String,
    /// Each with its words on hover, and its SVG.
    pub points: Vec<(Facets, String, String)>,
    /// Each kernel, and its marker's SVG.
    pub legend: Vec<(String, String)>,
}

/// One for each backend and thread count, since each has a roof of its own.
pub fn of(view: View) -> Result<Vec<Figure>> {
    let mut groups: BTreeMap<(Backend, u32), Vec<(&Case, Roofline)>> = BTreeMap::new();
    let mut kernels: BTreeSet<&str> = BTreeSet::new();
    for case in view.current().map(|(_, series)| &series.latest) {
        let is_drawable = |place: &Roofline| {
            [place.operations_per_byte, place.operations_per_second, place.roof]
                .iter()
                .all(|v| v.is_normal())
        };
        if let Some(place) = Roofline::of(case).filter(is_drawable) {
            groups.entry((case.backend, case.id.threads)).or_default().push((case, place));
            kernels.insert(&case.id.kernel);
        }
    }
    groups.into_values().map(|cases| figure(&cases, &kernels)).collect()
}

/// Whole powers of two around the values, as exponents.
fn span(values: impl Iterator<Item = f64> + Clone) -> Range<f64> {
    let logs = values.map(f64::log2);
    (logs.clone().fold(f64::MAX, f64::min) - 0.15).floor()
        ..(logs.fold(f64::MIN, f64::max) + 0.15).ceil()
}

fn figure(cases: &[(&Case, Roofline)], kernels: &BTreeSet<&str>) -> Result<Figure> {
    let rates: Vec<f64> = cases.iter().map(|(_, at)| at.roof / at.operations_per_byte).collect();
    let rate = median(&rates).unwrap_or(1.0);
    let across = span(cases.iter().map(|(_, at)| at.operations_per_byte));
    let roof = [across.start, across.end].map(|x| (x, x + (rate / 1e9).log2()));
    let heights = cases.iter().map(|(_, at)| at.operations_per_second / 1e9);
    let up = span(heights.chain(roof.map(|(_, y)| y.exp2())));

    let mut places = Vec::new();
    let frame = plot::elements(HEIGHT, |canvas| {
        let mut builder = ChartBuilder::on(canvas);
        builder.margin(24).margin_top(44).margin_left(76).margin_bottom(72);
        let chart = builder.build_cartesian_2d(across.clone(), up.clone())?;
        axes(canvas, &chart, &across, &up)?;
        chart.plotting_area().draw(&PathElement::new(roof, INK.stroke_width(4)))?;
        let place = |at: &Roofline| {
            (at.operations_per_byte.log2(), (at.operations_per_second / 1e9).log2())
        };
        places.extend(cases.iter().map(|(_, at)| chart.backend_coord(&place(at))));
        Ok(())
    })?;
    let marker = |kernel: &str, at: (i32, i32)| -> Result<String> {
        let index = kernels.iter().position(|known| *known == kernel).unwrap_or(0);
        plot::elements(HEIGHT, |canvas| {
            plot::marker(canvas, at, index + 2, COLOURS[index % COLOURS.len()])
        })
    };
    let point = |((case, at), place): (&(&Case, Roofline), (i32, i32))| -> Result<_> {
        let (speed, intensity) = (at.operations_per_second / 1e9, at.operations_per_byte);
        let words = format!("{}: {speed:.1} Gop/s at {intensity:.1} operations a byte", case.id);
        Ok((Facets::of(&case.id), words, marker(&case.id.kernel, place)?))
    };
    let own: BTreeSet<&str> = cases.iter().map(|(case, _)| case.id.kernel.as_str()).collect();
    let entry = |kernel: &str| Ok((kernel.to_owned(), marker(kernel, (12, 12))?));
    let (first, rate) = (cases[0].0, BytesPerSecond::new(rate));
    let device = match first.backend {
        Backend::Hip => "GPU".to_owned(),
        _ => format!("CPU, {}", plural(first.id.threads as usize, "thread")),
    };
    Ok(Figure {
        title: format!("{device}: the roof is {}", crate::render::table::or_dash(rate)),
        frame,
        points: cases.iter().zip(places).map(point).collect::<Result<_>>()?,
        legend: own.into_iter().map(entry).collect::<Result<_>>()?,
    })
}

fn axes(canvas: &Canvas, chart: &Chart, across: &Range<f64>, up: &Range<f64>) -> Result<()> {
    let ticks = |span: &Range<f64>| {
        let every = ((span.end - span.start) as usize).div_ceil(7).max(1);
        (span.start as i32..=span.end as i32).step_by(every).map(f64::from)
    };
    let rule = |from: (f64, f64), to: (f64, f64)| {
        chart.plotting_area().draw(&PathElement::new([from, to], RULE.stroke_width(2)))
    };
    for x in ticks(across) {
        rule((x, up.start), (x, up.end))?;
        let (left, top) = chart.backend_coord(&(x, up.start));
        plot::label(
            canvas,
            &format!("{:.6}", x.exp2().to_string()),
            (left, top + 22),
            HPos::Center,
        )?;
    }
    for y in ticks(up) {
        rule((across.start, y), (across.end, y))?;
        let (left, top) = chart.backend_coord(&(across.start, y));
        plot::label(
            canvas,
            &format!("{:.6}", y.exp2().to_string()),
            (left - 10, top),
            HPos::Right,
        )?;
    }
    plot::label(canvas, "Gop/s", (4, 14), HPos::Left)?;
    plot::label(
        canvas,
        "operations a byte",
        (WIDTH as i32 / 2 + 26, HEIGHT as i32 - 16),
        HPos::Center,
    )
}
