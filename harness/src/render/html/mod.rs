//! Pages that need no network: the report on history, and one comparison.
//!
//! The templates under `assets/html` escape all that they print, but for the SVG that plotters has
//! escaped already.

mod bars;
mod changes;
mod chart;
mod comparison;
mod elements;
mod history;
mod plot;
mod provenance;
mod roofline;

use anyhow::Result;
use askama::Template;

pub use comparison::{comparison, failure};
use elements::{Filter, SCRIPT, STYLE, View, filters};

use super::report as words;
use super::report::Headline;
use crate::schema::report::Report;

#[derive(Template)]
#[template(config = "assets/askama.toml", path = "report.html")]
struct Page<'a> {
    report: &'a Report,
    headline: Headline,
    period: String,
    filters: Vec<Filter>,
    changes: Vec<changes::Card>,
    acceptances: Vec<changes::Accepted>,
    machines: Vec<MachinePart>,
    strays: Vec<provenance::Stray>,
}

/// One track's share of each section.
struct MachinePart {
    name: String,
    history: history::History,
    drift: Vec<bars::Group>,
    variants: Vec<bars::Group>,
    ceiling: Vec<bars::Group>,
    rooflines: Vec<roofline::Figure>,
    bytes: Vec<bars::Group>,
    isa: Vec<provenance::IsaRow>,
    facts: Vec<(&'static str, Vec<String>)>,
}

pub fn report(report: &Report) -> Result<String> {
    let view = |(index, (track, trend))| View { report, index, track, trend };
    let views: Vec<View> = report.tracks().enumerate().map(view).collect();
    let part = |view: &View| -> Result<MachinePart> {
        Ok(MachinePart {
            name: view.track.name(),
            history: history::of(*view)?,
            drift: bars::drift(*view),
            variants: bars::variants(*view),
            ceiling: bars::ceiling(*view),
            rooflines: roofline::of(*view)?,
            bytes: bars::bytes(*view),
            isa: provenance::isa(*view),
            facts: provenance::facts(*view),
        })
    };
    let machines: Vec<MachinePart> = views.iter().map(part).collect::<Result<_>>()?;
    let series = views.iter().flat_map(|view| &view.track.series);
    let inspected =
        machines.iter().flat_map(|part| &part.isa).map(|row| row.facets.kernel.as_str());
    let mut filters = filters(series.map(|series| &series.latest.id), inspected);
    filters.push(Filter {
        name: "machine",
        choices: machines.iter().map(|m| m.name.clone()).collect(),
    });
    let page = Page {
        report,
        headline: words::headline(report),
        period: words::period(report),
        filters,
        changes: changes::cards(
            report,
            &views,
            &Vec::from_iter(machines.iter().map(|part| &part.history)),
        ),
        acceptances: changes::acceptances(report),
        machines,
        strays: provenance::strays(report),
    };
    Ok(page.render()?)
}
