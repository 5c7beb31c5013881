//! One case's pairs as a graph of code hashes, and the way through it along the commits.

use std::collections::HashMap;
use std::ops::Range;

use super::network::Edge;
use super::pooling;
use crate::schema::Statistic;
use crate::schema::timeline::{LineCommit, Series, Track};
use crate::stats::{Estimate, MIN_STD_DEV};

/// One version of the code, and the commit that it stands for.
#[derive(Clone, Copy)]
pub struct Version {
    pub position: usize,
    pub node: usize,
    /// This is the version's own first record, or else the record that it was the other side of.
    pub point: usize,
    /// False for a commit that was built only to be the other side of a pair.
    pub is_recorded: bool,
}

/// A pair as its record has it: the other side's position and node.
type Partner = (usize, usize);

/// Code hashes as nodes, and pairs as edges.
#[derive(Default)]
pub struct Graph {
    /// Each point of the series has its node here.
    pub nodes: Vec<usize>,
    partners: Vec<Vec<Partner>>,
    pub edges: Vec<Edge>,
    /// By the two nodes, the lower first.
    pub dfs: HashMap<[usize; 2], usize>,
    pub is_paired: Vec<bool>,
}

/// The first-parent line, and each commit's position on it.
pub struct Line<'a> {
    commits: &'a [LineCommit],
    positions: HashMap<&'a str, usize>,
}

impl<'a> Line<'a> {
    pub fn new(commits: &'a [LineCommit]) -> Self {
        Self { commits, positions: commits.iter().map(|c| &*c.commit.id).zip(0..).collect() }
    }
}

impl Graph {
    pub fn new<'a>(
        line: &Line<'a>,
        track: &Track,
        series: &'a Series,
        statistic: Statistic,
    ) -> Self {
        let mut graph = Self::default();
        let mut known: HashMap<&str, usize> = HashMap::new();
        let mut node = |code: &'a str| {
            let next = known.len();
            *known.entry(code).or_insert(next)
        };
        let (mut paired, mut ends, mut ratios) = (Vec::new(), Vec::new(), Vec::new());
        for point in &series.points {
            // With no hash, only the same commit is the same code.
            let own =
                node(point.code().unwrap_or(&line.commits[track.position_of(point)].commit.id));
            let mut partners = Vec::new();
            for pair in point.ratios(statistic) {
                let other = node(&pair.code);
                paired.extend([own, other]);
                if let Some(&position) = line.positions.get(&*pair.commit) {
                    partners.push((position, other));
                }
                if other != own {
                    let processes = pair.processes as usize;
                    let std_error = pair.error.max(MIN_STD_DEV / (processes as f64).sqrt());
                    ends.push([other, own]);
                    ratios.push(Estimate { mean: pair.log, std_error, df: trimmed_df(processes) });
                }
            }
            graph.nodes.push(own);
            graph.partners.push(partners);
        }
        pooling::moderate(&mut ratios);
        for ([from, to], ratio) in ends.into_iter().zip(ratios) {
            graph.edges.push(Edge { from, to, difference: ratio.mean, error: ratio.std_error });
            *graph.dfs.entry([from.min(to), from.max(to)]).or_default() += ratio.df;
        }
        graph.is_paired = vec![false; known.len()];
        for node in paired {
            graph.is_paired[node] = true;
        }
        graph
    }

    /// The versions that lead from `previous` to the commit that these points are of. Its newest paired
    /// record stands for it, so a stretch that was recorded twice is walked once.
    pub fn versions_to(
        &self,
        position: usize,
        points: Range<usize>,
        previous: Option<Version>,
    ) -> Vec<Version> {
        let recorded = |node: usize| {
            let point = points.clone().find(|&point| self.nodes[point] == node)?;
            Some(Version { position, node, point, is_recorded: true })
        };
        let newest = points.clone().rfind(|&point| !self.partners[point].is_empty());
        let mut trail = Vec::from_iter(recorded(self.nodes[newest.unwrap_or(points.end - 1)]));
        let earliest = previous.map_or(0, |version| version.position);
        while let Some(&last) = trail.last().filter(|version| version.is_recorded) {
            let is_new = |&&(at, node): &&Partner| {
                (earliest..position).contains(&at)
                    || (at == position && trail.iter().all(|version| version.node != node))
            };
            let of_code = points.clone().filter(|&point| self.nodes[point] == last.node);
            let partners = of_code.flat_map(|point| &self.partners[point]).filter(is_new);
            let Some(&(at, node)) = partners.max_by_key(|partner| partner.0) else { break };
            if previous.is_some_and(|version| (version.position, version.node) == (at, node)) {
                break;
            }
            let rebuilt = Version { position: at, node, point: last.point, is_recorded: false };
            trail.push(if at == position { recorded(node).unwrap_or(rebuilt) } else { rebuilt });
        }
        trail.reverse();
        trail
    }
}

/// A record's ratio is a trimmed mean over its processes, and this gives its degrees of freedom.
fn trimmed_df(processes: usize) -> usize {
    const MOST: usize = 100;
    Estimate::of(&[0.0; MOST][..processes.min(MOST)], 0.0).map_or(1, |mean| mean.df)
}
