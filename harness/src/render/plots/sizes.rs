//! Each kernel's time against its size.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use plotters::prelude::{Color, PathElement};

use super::sheet::{Panel, fitted};
use crate::render::charts::log_axes::{self, HEIGHT, LogAxis};
use crate::render::charts::plot::{self, WIDTH};
use crate::render::html::elements::View;
use crate::render::html::roofline::device;
use crate::render::table::or_dash;
use crate::schema::{Case, Nanos, Shape};

/// For each kernel, its weights and times.
type Lines<'a> = BTreeMap<&'a str, Vec<(f64, f64)>>;

/// One for each operation, device, named result and unit, since only those times can share an axis.
pub fn panels(view: View) -> Result<Vec<Panel>> {
    let mut groups: BTreeMap<_, Lines> = BTreeMap::new();
    let mut kernels = BTreeSet::new();
    let has_size_and_time = |case: &Case| case.id.shape != Shape::NONE && case.measure.is_none();
    for (_, series) in view.current().filter(|(_, series)| has_size_and_time(&series.latest)) {
        let (case, id) = (&series.latest, &series.latest.id);
        let name: String = id.name.iter().map(|name| format!(", {name}")).collect();
        let unit = case.rate.as_ref().map_or("call", |rate| rate.unit.trim_end_matches("/s"));
        let operation = case.work.defined();
        let title =
            String::from_iter(operation.map(|name| format!("{name}, "))) + &device(case) + &name;
        let lines = groups.entry((operation, case.backend, id.threads, title, unit)).or_default();
        let point = (id.shape.volume(), series.last().time.get());
        lines.entry(&id.kernel).or_default().push(point);
        kernels.insert(id.kernel.as_str());
    }
    groups
        .into_iter()
        .map(|((operation, .., title, unit), lines)| {
            let size = if operation.is_some() {
                "size (the product of its axes)"
            } else {
                "weights (rows × columns)"
            };
            panel(title, [size, unit], lines, &kernels)
        })
        .collect()
}

fn panel(
    title: String,
    [size, unit]: [&str; 2],
    lines: Lines,
    kernels: &BTreeSet<&str>,
) -> Result<Panel> {
    let points = || lines.values().flatten();
    let what = fitted(&format!("time per {unit}"), WIDTH);
    let across = LogAxis::around(points().map(|at| at.0), size, log_axes::count);
    let up = LogAxis::around(points().map(|at| at.1), &what, |time| or_dash(Nanos::new(time)));
    let (mut legend, mut markers) = (Vec::new(), String::new());
    let frame = plot::elements(HEIGHT, |canvas| {
        let chart = log_axes::draw(canvas, &across, &up)?;
        for (index, kernel) in kernels.iter().enumerate() {
            let Some(points) = lines.get(kernel) else { continue };
            let mut path: Vec<(i32, i32)> =
                points.iter().map(|(x, y)| chart.backend_coord(&(x.log10(), y.log10()))).collect();
            path.sort_unstable();
            for &at in &path {
                markers += &plot::kernel_marker(index, at)?;
            }
            canvas.draw(&PathElement::new(path, plot::colour(index).stroke_width(2)))?;
            legend.push((kernel.to_string(), plot::kernel_marker(index, (12, 12))?));
        }
        Ok(())
    })?;
    Ok(Panel { title, parts: vec![(HEIGHT, frame + &markers)], legend })
}
