//! Pages that need no network: the report on history, and one comparison.
//!
//! The templates under `assets/html` escape all that they print, but for the SVG that plotters has
//! escaped already.

mod axis;
pub(super) mod bars;
mod changes;
mod comparison;
pub(super) mod elements;
pub(super) mod history;
mod provenance;
pub(super) mod roofline;

use anyhow::Result;
use askama::Template;

pub use comparison::{comparison, failure};
use elements::{Filter, FilteredHeadline, SCRIPT, STYLE, View, filters, scopes};

use super::headline::{self, Headline, Scope};
use super::report as words;
use crate::schema::report::{Report, Warning};
use crate::suite::Selection;

#[derive(Template)]
#[template(config = "assets/askama.toml", path = "report.html")]
struct Page<'a> {
    report: &'a Report,
    headline: Headline,
    filtered_headlines: Vec<FilteredHeadline>,
    period: String,
    filters: Vec<Filter>,
    changes: Vec<changes::Card>,
    acceptances: Vec<changes::Accepted>,
    machines: Vec<MachinePart>,
    isa: Vec<provenance::IsaRow>,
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
    facts: Vec<(&'static str, Vec<String>)>,
}

impl Page<'_> {
    fn machine_of(&self, warning: &Warning) -> Option<&str> {
        Some(&self.machines[warning.track?].name)
    }
}

pub fn report(report: &Report) -> Result<String> {
    let everything = Selection::default();
    let views = View::all(report, &everything);
    let part = |view: &View| -> Result<MachinePart> {
        Ok(MachinePart {
            name: view.track.name(),
            history: history::draw(*view, 2)?,
            drift: bars::drift(*view),
            variants: bars::variants(*view)
                .into_iter()
                .filter(|group| group.rows.len() > 1)
                .collect(),
            ceiling: bars::ceiling(*view),
            rooflines: roofline::draw(*view)?,
            bytes: bars::bytes(*view),
            facts: provenance::facts(*view),
        })
    };
    let machines: Vec<MachinePart> = views.iter().map(part).collect::<Result<_>>()?;
    let series = views.iter().flat_map(|view| &view.track.series);
    let isa = provenance::isa(&views);
    let inspected = isa.iter().map(|row| row.facets.kernel.as_str());
    let mut filters = filters(series.map(|series| &series.latest.id), inspected);
    filters.push(Filter {
        name: "machine",
        choices: machines.iter().map(|m| m.name.clone()).collect(),
    });
    let page = Page {
        report,
        headline: headline::compose(report, Scope::default()),
        filtered_headlines: filtered_headlines(report, &isa),
        period: words::period(report),
        filters,
        changes: changes::cards(
            report,
            &views,
            &Vec::from_iter(machines.iter().map(|part| &part.history)),
        ),
        acceptances: changes::acceptances(report),
        machines,
        isa,
        strays: provenance::strays(report),
    };
    Ok(page.render()?)
}

fn filtered_headlines(report: &Report, isa: &[provenance::IsaRow]) -> Vec<FilteredHeadline> {
    let tracks = &report.timeline.tracks;
    let mut members = Vec::new();
    for (index, track) in tracks.iter().enumerate() {
        // With one machine there is no filter for it.
        let of_track = Scope { track: (tracks.len() > 1).then_some(index), ..Scope::default() };
        members.push(of_track);
        members
            .extend(isa.iter().map(|row| Scope { kernel: Some(&row.facets.kernel), ..of_track }));
        for id in track.series.iter().map(|series| &series.latest.id) {
            members.push(Scope { kernel: Some(&id.kernel), shape: Some(id.shape), ..of_track });
        }
    }
    let of_scope = |scope: Scope| {
        let machine = scope.track.map(|index| tracks[index].name());
        FilteredHeadline::new(scope, machine, headline::compose(report, scope))
    };
    scopes(members.into_iter()).into_iter().map(of_scope).collect()
}
