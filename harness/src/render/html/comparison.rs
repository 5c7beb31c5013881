//! The page of `compare --html`.

use anyhow::Result;
use askama::Template;
use plotters::prelude::{Circle, Color, PathElement, Rectangle};

use super::elements::{Facets, Filter, SCRIPT, STYLE};
use super::plot::{self, AMBER, BLUE, INK, TEAL, VERMILION};
use crate::render::compare::{interval, label_with_reasons, worst_first};
use crate::render::parts::{percent, setting};
use crate::render::report::{Headline, Tone};
use crate::render::table::or_dash;
use crate::render::verdict;
use crate::schema::{Change, ComparedCase, Comparison, Exit, Verdict};

#[derive(Template)]
#[template(config = "assets/askama.toml", path = "comparison.html")]
struct Page {
    headline: Headline,
    filters: Vec<Filter>,
    rows: Vec<Row>,
    notes: Vec<String>,
}

struct Row {
    facets: Facets,
    name: String,
    tone: Tone,
    verdict: String,
    change: String,
    svg: String,
    figures: [(&'static str, String); 5],
    why: Vec<String>,
}

pub fn comparison(comparison: &Comparison, exit: Exit) -> Result<String> {
    let Comparison { record, base } = comparison;
    let sizes = record.cases.iter().filter_map(|case| {
        Some(case.change?.estimate.ln_1p().abs().max(case.limits.time.0.ln_1p()))
    });
    let reach = 1.3 * sizes.fold(0.04, f64::max);
    let commit: String =
        base.commit.iter().map(|c| format!(" ({} {})", c.short_id(), c.subject)).collect();
    let tone = match exit {
        Exit::Pass => Tone::Good,
        Exit::Inconclusive => Tone::Warn,
        _ => Tone::Bad,
    };
    let page = Page {
        headline: Headline {
            tone,
            title: verdict::outcome(comparison, exit),
            detail: format!("Against {}{commit} on {}", base.name, setting(record)),
        },
        filters: super::elements::filters(
            record.cases.iter().map(|compared| &compared.case.id),
            [],
        ),
        rows: worst_first(&record.cases)
            .into_iter()
            .map(|case| row(case, reach))
            .collect::<Result<_>>()?,
        notes: verdict::provenance(comparison),
    };
    Ok(page.render()?)
}

pub fn failure(message: &str) -> Result<String> {
    let headline = Headline {
        tone: Tone::Bad,
        title: verdict::COULD_NOT_RUN.to_owned(),
        detail: message.to_owned(),
    };
    Ok(Page { headline, filters: Vec::new(), rows: Vec::new(), notes: Vec::new() }.render()?)
}

fn row(compared: &ComparedCase, reach: f64) -> Result<Row> {
    let ComparedCase { case, base, change, limits, .. } = compared;
    let (tone, colour) = match compared.verdict {
        _ if verdict::fails(compared) => (Tone::Bad, VERMILION),
        Some(Verdict::Inconclusive | Verdict::Accepted) => (Tone::Warn, AMBER),
        Some(Verdict::Faster) => (Tone::Good, TEAL),
        _ => (Tone::Quiet, BLUE),
    };
    let whisker = |change: Change| {
        plot::elements(28, |canvas| {
            let x = |change: f64| 180 + (172.0 * (change.ln_1p() / reach).clamp(-1.0, 1.0)) as i32;
            let limit = x(limits.time.0);
            canvas
                .draw(&Rectangle::new([(360 - limit, 0), (limit, 28)], INK.mix(0.16).filled()))?;
            canvas.draw(&PathElement::new([(180, 0), (180, 28)], INK.stroke_width(1)))?;
            canvas.draw(&PathElement::new(
                [(x(change.low), 14), (x(change.high), 14)],
                colour.stroke_width(4),
            ))?;
            Ok(canvas.draw(&Circle::new((x(change.estimate), 14), 7, colour.filled()))?)
        })
    };
    Ok(Row {
        facets: Facets::of(&case.id),
        name: case.id.to_string(),
        tone,
        verdict: label_with_reasons(compared),
        change: or_dash(change.map(interval)),
        svg: change.map(whisker).transpose()?.unwrap_or_default(),
        figures: [
            ("base", or_dash(base.as_ref().and_then(|base| base.figure()))),
            ("new", or_dash(case.figure())),
            ("bytes read", verdict::bytes(compared)),
            ("throughput", or_dash(case.bytes_per_second)),
            ("ceiling", percent(case.ceiling_share)),
        ],
        why: verdict::why(compared),
    })
}
