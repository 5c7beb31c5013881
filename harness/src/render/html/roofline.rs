//! The latest cases under the memory roof, on logarithmic axes.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use plotters::prelude::{Color, PathElement};

use super::elements::{Facets, View};
use crate::render::charts::log_axes::{self, HEIGHT, LogAxis};
use crate::render::charts::plot::{self, INK};
use crate::render::parts::plural;
use crate::render::table::or_dash;
use crate::schema::profile::Roofline;
use crate::schema::{Backend, BytesPerSecond, Case, Rate};
use crate::stats::median;

pub struct Figure {
    pub title: String,
    pub frame: String,
    /// Each with its words on hover, and its SVG.
    pub points: Vec<(Facets, String, String)>,
    /// Each kernel, and its marker's SVG.
    pub legend: Vec<(String, String)>,
}

/// One for each backend and thread count, since each has a roof of its own.
pub fn draw(view: View) -> Result<Vec<Figure>> {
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

/// What a case ran on, as in `CPU, 2 threads`.
pub fn device(case: &Case) -> String {
    let threads = plural(case.id.threads as usize, "thread");
    match case.backend {
        Backend::Hip => "GPU".to_owned(),
        Backend::Cpu => format!("CPU, {threads}"),
        Backend::Command => format!("Commands, {threads}"),
    }
}

fn speed(value: f64) -> String {
    Rate::of_operations(value).to_string()
}

fn figure(cases: &[(&Case, Roofline)], kernels: &BTreeSet<&str>) -> Result<Figure> {
    let rates: Vec<f64> = cases.iter().map(|(_, at)| at.roof / at.operations_per_byte).collect();
    let rate = median(&rates).unwrap_or(1.0);
    let intensities = cases.iter().map(|(_, at)| at.operations_per_byte);
    let across = LogAxis::around(intensities, "operations a byte", log_axes::count);
    let roof = [across.span.start, across.span.end].map(|x| (x, x + rate.log10()));
    let heights = cases.iter().map(|(_, at)| at.operations_per_second);
    let up = LogAxis::around(
        heights.chain(roof.map(|(_, y)| 10f64.powf(y))),
        "operations a second",
        speed,
    );

    let mut places = Vec::new();
    let frame = plot::elements(HEIGHT, |canvas| {
        let chart = log_axes::draw(canvas, &across, &up)?;
        chart.plotting_area().draw(&PathElement::new(roof, INK.stroke_width(4)))?;
        let place =
            |at: &Roofline| (at.operations_per_byte.log10(), at.operations_per_second.log10());
        places.extend(cases.iter().map(|(_, at)| chart.backend_coord(&place(at))));
        Ok(())
    })?;
    let marker = |kernel: &str, at: (i32, i32)| {
        plot::kernel_marker(kernels.iter().position(|known| *known == kernel).unwrap_or(0), at)
    };
    let point = |((case, at), place): (&(&Case, Roofline), (i32, i32))| -> Result<_> {
        let (speed, intensity) = (speed(at.operations_per_second), at.operations_per_byte);
        let words = format!("{}: {speed} at {intensity:.1} operations a byte", case.id);
        Ok((Facets::of(&case.id), words, marker(&case.id.kernel, place)?))
    };
    let own: BTreeSet<&str> = cases.iter().map(|(case, _)| case.id.kernel.as_str()).collect();
    let entry = |kernel: &str| Ok((kernel.to_owned(), marker(kernel, (12, 12))?));
    let first = cases[0].0;
    let name = if first.peak_bytes_per_second.is_some() { "peak" } else { "same-size read" };
    Ok(Figure {
        title: format!("{}; roof: {name}, {}", device(first), or_dash(BytesPerSecond::new(rate))),
        frame,
        points: cases.iter().zip(places).map(point).collect::<Result<_>>()?,
        legend: own.into_iter().map(entry).collect::<Result<_>>()?,
    })
}
