//! One case's codes in the order of their commits, and what paired ratios say of each change.

use std::collections::HashMap;
use std::ops::Range;

use super::network::{Edge, Network};
use crate::schema::report::{Link, PairedTime};
use crate::schema::timeline::{LineCommit, Series, Track};
use crate::stats::{Estimate, LEAST_SPREAD};

/// For two codes that were timed only through others.
const INDIRECT_FREEDOM: usize = 5;

/// The code that stands for a commit.
#[derive(Clone, Copy)]
pub struct Stop {
    pub position: usize,
    node: usize,
    /// Its own first record, or else the one that it was timed for.
    pub point: usize,
    /// False for a commit that was built only to be the other side of a pair.
    pub is_recorded: bool,
}

/// From one stop to the next, where the code changed.
#[derive(Clone, Copy)]
pub struct Hop {
    /// The index of the later stop.
    pub to: usize,
    /// Of the logarithm of the time; `None` where no pairs join the two codes.
    pub change: Option<Estimate>,
    /// The sources stayed the same.
    pub is_rebuild: bool,
}

pub struct Chain {
    pub stops: Vec<Stop>,
    pub hops: Vec<Hop>,
    /// For each point: its code, and the stop that stands for it.
    places: Vec<(usize, usize)>,
    network: Network,
    /// For each node: some record's `paired` names it.
    is_paired: Vec<bool>,
}

/// A pair as its record has it: the other side's position and node.
type Partner = (usize, usize);

/// Code hashes as nodes, and pairs as edges.
#[derive(Default)]
struct Graph {
    /// For each point.
    nodes: Vec<usize>,
    partners: Vec<Vec<Partner>>,
    edges: Vec<Edge>,
    /// By the two nodes, the lower first.
    freedoms: HashMap<[usize; 2], usize>,
    is_paired: Vec<bool>,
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
    fn of<'a>(line: &Line<'a>, track: &Track, series: &'a Series) -> Self {
        let mut graph = Self::default();
        let mut known: HashMap<&str, usize> = HashMap::new();
        let mut node = |code: &'a str| {
            let next = known.len();
            *known.entry(code).or_insert(next)
        };
        let mut paired = Vec::new();
        for point in &series.points {
            // With no hash, only the same commit is the same code.
            let own =
                node(point.code().unwrap_or(&line.commits[track.position_of(point)].commit.id));
            let mut partners = Vec::new();
            for pair in &point.paired {
                let other = node(&pair.code);
                paired.extend([own, other]);
                if let Some(&position) = line.positions.get(&*pair.commit) {
                    partners.push((position, other));
                }
                if other != own {
                    let processes = pair.processes as usize;
                    let error = pair.error.max(LEAST_SPREAD / (processes as f64).sqrt());
                    graph.edges.push(Edge { from: other, to: own, difference: pair.log, error });
                    *graph.freedoms.entry([own.min(other), own.max(other)]).or_default() +=
                        freedom_of(processes);
                }
            }
            graph.nodes.push(own);
            graph.partners.push(partners);
        }
        graph.is_paired = vec![false; known.len()];
        for node in paired {
            graph.is_paired[node] = true;
        }
        graph
    }

    /// The stops that lead from `previous` to the commit that these points are of. Its newest paired
    /// record stands for it, so a stretch that was recorded twice is walked once.
    fn stops_to(&self, position: usize, points: Range<usize>, previous: Option<Stop>) -> Vec<Stop> {
        let recorded = |node: usize| {
            let point = points.clone().find(|&point| self.nodes[point] == node)?;
            Some(Stop { position, node, point, is_recorded: true })
        };
        let newest = points.clone().rfind(|&point| !self.partners[point].is_empty());
        let mut trail = Vec::from_iter(recorded(self.nodes[newest.unwrap_or(points.end - 1)]));
        let earliest = previous.map_or(0, |stop| stop.position);
        while let Some(&last) = trail.last().filter(|stop| stop.is_recorded) {
            let is_new = |&&(at, node): &&Partner| {
                (earliest..position).contains(&at)
                    || (at == position && trail.iter().all(|stop| stop.node != node))
            };
            let of_code = points.clone().filter(|&point| self.nodes[point] == last.node);
            let partners = of_code.flat_map(|point| &self.partners[point]).filter(is_new);
            let Some(&(at, node)) = partners.max_by_key(|partner| partner.0) else { break };
            if previous.is_some_and(|stop| (stop.position, stop.node) == (at, node)) {
                break;
            }
            let rebuilt = Stop { position: at, node, point: last.point, is_recorded: false };
            trail.push(if at == position { recorded(node).unwrap_or(rebuilt) } else { rebuilt });
        }
        trail.reverse();
        trail
    }
}

/// That of the trimmed mean which a record's ratio is.
fn freedom_of(processes: usize) -> usize {
    const MOST: usize = 100;
    Estimate::of(&[0.0; MOST][..processes.min(MOST)], 0.0).map_or(1, |mean| mean.freedom)
}

impl Chain {
    pub fn of(line: &Line, track: &Track, series: &Series) -> Self {
        let graph = Graph::of(line, track, series);
        let points = &series.points;
        let (mut stops, mut start): (Vec<Stop>, usize) = Default::default();
        for of_commit in points.chunk_by(|a, b| track.position_of(a) == track.position_of(b)) {
            let (position, end) = (track.position_of(&of_commit[0]), start + of_commit.len());
            stops.extend(graph.stops_to(position, start..end, stops.last().copied()));
            start = end;
        }
        let newest_first = stops.iter().rev().map(|stop| stop.node);
        let network = Network::solve(graph.is_paired.len(), &graph.edges, newest_first);
        let stops = bridged(stops, &network, &graph.is_paired);

        let mut hops = Vec::new();
        for (to, [old, new]) in (1..stops.len()).map(|to| (to, [stops[to - 1], stops[to]])) {
            if old.node == new.node {
                continue;
            }
            let direct = graph.freedoms.get(&[old.node.min(new.node), old.node.max(new.node)]);
            let freedom = direct.copied().unwrap_or(INDIRECT_FREEDOM);
            let change = network.difference(old.node, new.node);
            let same_sources = match (&points[old.point].build, &points[new.point].build) {
                (Some(old), Some(new)) => {
                    old.inputs == new.inputs && old.toolchain != new.toolchain
                }
                _ => false,
            };
            hops.push(Hop {
                to,
                change: change.map(|(centre, error)| Estimate { centre, error, freedom }),
                is_rebuild: old.position == new.position || same_sources,
            });
        }
        let mut places = Vec::with_capacity(points.len());
        for (point, &node) in points.iter().zip(&graph.nodes) {
            let position = track.position_of(point);
            let end = stops.partition_point(|stop| stop.position <= position);
            let mut at_commit = (0..end).rev().take_while(|&at| stops[at].position == position);
            places.push((node, at_commit.find(|&at| stops[at].node == node).unwrap_or(end - 1)));
        }
        Self { stops, hops, places, network, is_paired: graph.is_paired }
    }

    pub fn stop_of(&self, point: usize) -> usize {
        self.places[point].1
    }

    pub fn is_paired(&self, stop: usize) -> bool {
        self.is_paired[self.stops[stop].node]
    }

    /// The change in the logarithm of the time and its standard error, if pairs join the two stops.
    pub fn between(&self, from: usize, to: usize) -> Option<(f64, f64)> {
        self.network.difference(self.stops[from].node, self.stops[to].node)
    }

    /// The same for all stops that pairs join.
    pub fn part(&self, stop: usize) -> usize {
        self.network.root(self.stops[stop].node)
    }

    /// The hops between two stops.
    pub fn hops_within(&self, from: usize, to: usize) -> &[Hop] {
        let after = |stop: usize| self.hops.partition_point(|hop| hop.to <= stop);
        &self.hops[after(from.min(to))..after(from.max(to))]
    }

    /// How a point's code follows that of the point before it.
    pub fn link(&self, point: usize) -> Link {
        let [old, new] = [point.saturating_sub(1), point].map(|point| self.places[point]);
        let mut open = self.hops_within(old.1, new.1).iter().filter(|hop| hop.change.is_none());
        let is_aside = |(node, stop): (usize, usize)| self.stops[stop].node != node;
        if old.0 == new.0 {
            Link::Known
        } else if open.clone().any(|hop| !hop.is_rebuild) {
            Link::Unpaired
        } else if open.next().is_some() || is_aside(old) || is_aside(new) {
            Link::Rebuilt
        } else {
            Link::Known
        }
    }

    /// For each stop. Ratios have no unit, so each part ends at its newest recorded time.
    pub fn times(&self, series: &Series) -> Vec<PairedTime> {
        let level = |stop: usize| self.network.level(self.stops[stop].node);
        let mut scales = vec![None; self.is_paired.len()];
        for (point, &(_, stop)) in series.points.iter().zip(&self.places) {
            scales[self.part(stop)] = Some(point.log_time() - level(stop).0);
        }
        let time = |stop: usize| {
            let ((log, error), part) = (level(stop), self.part(stop));
            let scale =
                scales[part].unwrap_or_else(|| series.points[self.stops[stop].point].log_time());
            PairedTime { log: log + scale, error, part }
        };
        (0..self.stops.len()).map(time).collect()
    }
}

/// Leaves out unpaired stops that a pair reaches over, so that the pair is not lost.
fn bridged(stops: Vec<Stop>, network: &Network, is_paired: &[bool]) -> Vec<Stop> {
    let mut kept: Vec<Stop> = Vec::with_capacity(stops.len());
    for stop in stops {
        if is_paired[stop.node]
            && let Some(at) = kept.iter().rposition(|earlier| is_paired[earlier.node])
            && kept[at].node != stop.node
            && network.root(kept[at].node) == network.root(stop.node)
        {
            kept.truncate(at + 1);
        }
        kept.push(stop);
    }
    kept
}
