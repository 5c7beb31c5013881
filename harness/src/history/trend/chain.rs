//! One case's codes in the order of their commits, and what paired ratios say of each change.

use super::graph::{Graph, Line, Stop};
use super::network::Network;
use crate::schema::report::{Link, PairedTime};
use crate::schema::timeline::{Series, Track};
use crate::stats::Estimate;

/// For two codes that were timed only through others.
const INDIRECT_FREEDOM: usize = 5;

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
