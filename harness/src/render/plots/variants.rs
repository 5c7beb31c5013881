//! The kernels at each shape, as bars.

use anyhow::Result;
use plotters::prelude::{Color, Rectangle};
use plotters::style::text_anchor::HPos;

use super::sheet::{LINE, Panel, fitted};
use crate::render::charts::plot::{self, BLUE, WIDTH};
use crate::render::html::bars::{self, Row};
use crate::render::html::elements::View;

/// Where the bars start, and how long the slowest is.
const LEFT: u32 = 250;
const LENGTH: f64 = 230.0;
const VALUE_END: i32 = 615;

pub fn panels(view: View) -> Result<Vec<Panel>> {
    let mut panels = Vec::new();
    for group in bars::variants(view) {
        let mut panel = Panel::new(format!("{} ({})", group.title, group.remark));
        for row in &group.rows {
            panel.parts.push((LINE, bar(row)?));
        }
        panels.push(panel);
    }
    Ok(panels)
}

fn bar(row: &Row) -> Result<String> {
    let (left, middle) = (LEFT as i32, LINE as i32 / 2);
    plot::elements(LINE, |canvas| {
        let right = left + (LENGTH * row.to / 100.0).max(1.0) as i32;
        canvas.draw(&Rectangle::new([(left, middle - 9), (right, middle + 9)], BLUE.filled()))?;
        plot::label(canvas, &fitted(&row.label, LEFT - 10), (0, middle), HPos::Left)?;
        plot::label(canvas, &fitted(&row.value, LEFT), (VALUE_END, middle), HPos::Right)?;
        plot::label(canvas, &row.aside, (WIDTH as i32 - 10, middle), HPos::Right)
    })
}
