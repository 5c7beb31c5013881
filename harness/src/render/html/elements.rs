//! What the sections of both pages are made of.

use std::collections::BTreeSet;

use askama::Template;

use crate::schema::report::{Report, TrackTrend};
use crate::schema::timeline::{Series, Track};
use crate::schema::{CaseId, Commit, Shape};

pub const STYLE: &str = include_str!("../../../assets/html/style.css");

pub const SCRIPT: &str = include_str!("../../../assets/html/page.js");

pub struct Filter {
    pub name: &'static str,
    pub choices: Vec<String>,
}

/// What the filters know an element by.
#[derive(Clone, Default, Template)]
#[template(
    ext = "html",
    source = r#"data-kernel="{{ kernel }}"{% if let Some(shape) = shape %} data-shape="{{ shape }}"{% endif %}"#
)]
pub struct Facets {
    pub kernel: String,
    pub shape: Option<String>,
}

#[derive(Clone, Template)]
#[template(
    ext = "html",
    source = r#"{% if let Some(url) = url %}<a class="sha" href="{{ url }}">{{ id }}</a>{% else %}<span class="sha">{{ id }}</span>{% endif %}"#
)]
pub struct Link {
    pub id: String,
    pub url: Option<String>,
}

impl Facets {
    pub fn of(id: &CaseId) -> Self {
        Self { kernel: id.kernel.clone(), shape: Some(id.shape.to_string()) }
    }
}

impl Link {
    pub fn to(report: &Report, id: &str) -> Self {
        let url = report.commit_url.as_ref().map(|url| format!("{url}{id}"));
        Self { id: format!("{id:.9}"), url }
    }
}

/// One track, as the sections see it.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub report: &'a Report,
    pub index: usize,
    pub track: &'a Track,
    pub trend: &'a TrackTrend,
}

impl<'a> View<'a> {
    pub fn commit_at(self, position: usize) -> &'a Commit {
        &self.report.timeline.line[position].commit
    }

    /// The series measured in the period or at the last recorded commit, with their indices.
    pub fn current(self) -> impl Iterator<Item = (usize, &'a Series)> {
        let from = self.trend.first_column.min(self.track.column_from(self.track.last_position()));
        self.track.series.iter().enumerate().filter(move |(_, series)| series.last().column >= from)
    }

    pub fn anchor(self, series: usize) -> String {
        format!("case-{}-{series}", self.index)
    }
}

pub fn filters<'a>(
    cases: impl Iterator<Item = &'a CaseId>,
    other_kernels: impl IntoIterator<Item = &'a str>,
) -> Vec<Filter> {
    let (mut kernels, shapes): (BTreeSet<&str>, BTreeSet<Shape>) =
        cases.map(|id| (id.kernel.as_str(), id.shape)).unzip();
    kernels.extend(other_kernels);
    vec![
        Filter { name: "kernel", choices: kernels.into_iter().map(str::to_owned).collect() },
        Filter { name: "shape", choices: shapes.iter().map(Shape::to_string).collect() },
    ]
}

/// A case's name without its kernel, as in `6912x2560 · t1`.
pub fn setting(id: &CaseId) -> String {
    let shape = (id.shape != Shape::NONE).then(|| id.shape.to_string());
    let parts = shape.into_iter().chain([format!("t{}", id.threads)]).chain(id.name.clone());
    parts.collect::<Vec<String>>().join(" · ")
}

impl askama::filters::HtmlSafe for Facets {}
impl askama::filters::HtmlSafe for Link {}
