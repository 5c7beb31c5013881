//! Weighted least squares on a graph whose edges are measured differences between nodes.
//!
//! Nodes are eliminated one by one, fewest neighbours first (a sparse Cholesky factorisation). Each
//! is then a weighted mean of later nodes plus independent noise, from which levels and errors follow.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

/// A coefficient this small adds nothing to an error.
const NEGLIGIBLE: f64 = 1e-5;

pub struct Edge {
    pub from: usize,
    pub to: usize,
    /// The level of `to` less that of `from`.
    pub difference: f64,
    /// The standard error is above zero.
    pub error: f64,
}

#[derive(Clone, Default)]
struct Node {
    /// Stands for all the nodes that edges join to this one. Its level is zero.
    root: usize,
    /// Its place in the order of elimination. A root has none.
    rank: Option<usize>,
    /// The later nodes that it is a mean of, in order, with their weights.
    shares: Vec<(usize, f64)>,
    /// The variance about that mean.
    noise: f64,
    level: f64,
    variance: f64,
    /// With each node of `shares`.
    covariances: Vec<f64>,
}

pub struct Network {
    nodes: Vec<Node>,
}

/// For each node, the weight of its edge to each neighbour.
type Weights = Vec<BTreeMap<usize, f64>>;

impl Network {
    /// Each connected part is rooted at the first of its nodes in `roots`.
    pub fn solve(count: usize, edges: &[Edge], roots: impl Iterator<Item = usize>) -> Self {
        let mut weights: Weights = vec![BTreeMap::new(); count];
        let mut pulls = vec![0.0; count];
        for edge in edges.iter().filter(|edge| edge.from != edge.to) {
            let weight = edge.error.powi(-2);
            *weights[edge.from].entry(edge.to).or_default() += weight;
            *weights[edge.to].entry(edge.from).or_default() += weight;
            pulls[edge.to] += weight * edge.difference;
            pulls[edge.from] -= weight * edge.difference;
        }
        let roots = parts(&weights, roots.chain(0..count));
        let nodes = roots.into_iter().map(|root| Node { root, ..Node::default() }).collect();
        let mut network = Self { nodes };
        for node in network.eliminate(weights, pulls).into_iter().rev() {
            network.substitute(node);
        }
        network
    }

    /// Gives the order. Each node's `level` is left as its distance from its mean.
    fn eliminate(&mut self, mut weights: Weights, mut pulls: Vec<f64>) -> Vec<usize> {
        let mut queue: BinaryHeap<_> =
            weights.iter().enumerate().map(|(index, all)| Reverse((all.len(), index))).collect();
        let mut order = Vec::new();
        while let Some(Reverse((degree, index))) = queue.pop() {
            let node = &mut self.nodes[index];
            if node.root == index || node.rank.is_some() || degree != weights[index].len() {
                continue;
            }
            let neighbours = std::mem::take(&mut weights[index]);
            let total: f64 = neighbours.values().sum();
            node.rank = Some(order.len());
            node.shares =
                neighbours.iter().map(|(&other, weight)| (other, weight / total)).collect();
            node.noise = 1.0 / total;
            node.level = pulls[index] / total;
            for &(one, share) in &node.shares {
                pulls[one] += share * pulls[index];
                weights[one].remove(&index);
                for (&other, weight) in neighbours.iter().filter(|(other, _)| **other != one) {
                    *weights[one].entry(other).or_default() += share * weight;
                }
                queue.push(Reverse((weights[one].len(), one)));
            }
            order.push(index);
        }
        order
    }

    /// The nodes of its mean are solved already (Takahashi's recurrence).
    fn substitute(&mut self, index: usize) {
        let Node { shares, noise, level, .. } = &self.nodes[index];
        let (mut level, mut variance, mut covariances) = (*level, *noise, Vec::new());
        for &(one, share) in shares {
            let covariance: f64 =
                shares.iter().map(|&(other, share)| share * self.covariance(one, other)).sum();
            level += share * self.nodes[one].level;
            variance += share * covariance;
            covariances.push(covariance);
        }
        let node = &mut self.nodes[index];
        (node.level, node.variance, node.covariances) = (level, variance, covariances);
    }

    /// Of two nodes that were neighbours when the first of them was eliminated.
    fn covariance(&self, one: usize, other: usize) -> f64 {
        let kept_by = |holder: usize, other: usize| {
            let node = &self.nodes[holder];
            let at = node.shares.binary_search_by_key(&other, |share| share.0).ok()?;
            Some(node.covariances[at])
        };
        kept_by(one, other).or_else(|| kept_by(other, one)).unwrap_or(self.nodes[one].variance)
    }

    pub fn root(&self, node: usize) -> usize {
        self.nodes[node].root
    }

    /// Against its root, with the standard error.
    pub fn level(&self, node: usize) -> (f64, f64) {
        (self.nodes[node].level, self.nodes[node].variance.sqrt())
    }

    /// The level of `to` less that of `from`, with the standard error, if edges join them.
    pub fn difference(&self, from: usize, to: usize) -> Option<(f64, f64)> {
        if self.root(from) != self.root(to) {
            return None;
        }
        let key = |node: usize| (self.nodes[node].rank.unwrap_or(usize::MAX), node);
        let mut terms = BTreeMap::from([(key(to), 1.0f64)]);
        *terms.entry(key(from)).or_default() -= 1.0;
        let mut variance = 0.0;
        while let Some(((_, node), coefficient)) = terms.pop_first() {
            if coefficient.abs() > NEGLIGIBLE {
                variance += coefficient.powi(2) * self.nodes[node].noise;
                for &(other, share) in &self.nodes[node].shares {
                    *terms.entry(key(other)).or_default() += coefficient * share;
                }
            }
        }
        Some((self.nodes[to].level - self.nodes[from].level, variance.sqrt()))
    }
}

/// Each node's root.
fn parts(weights: &Weights, roots: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut found = vec![None; weights.len()];
    let mut open = Vec::new();
    for root in roots {
        open.push(root);
        while let Some(node) = open.pop() {
            if found[node].is_none() {
                found[node] = Some(root);
                open.extend(weights[node].keys());
            }
        }
    }
    found.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edge(from: usize, to: usize, difference: f64) -> Edge {
        Edge { from, to, difference, error: 1.0 }
    }

    fn assert_near((level, error): (f64, f64), expected: (f64, f64)) {
        let is_near =
            (level - expected.0).abs() < 1e-9 && (error * error - expected.1).abs() < 1e-9;
        assert!(is_near, "{level} ± {error} is not {expected:?}");
    }

    #[test]
    fn a_loop_shares_out_its_misfit_and_lowers_the_error() {
        let edges = [edge(0, 1, 1.0), edge(1, 2, 1.0), edge(2, 3, 1.0), edge(0, 3, 7.0)];
        let network = Network::solve(5, &edges, [3].into_iter());
        assert_near(network.difference(1, 2).unwrap(), (2.0, 0.75));
        assert_near(network.difference(0, 2).unwrap(), (4.0, 1.0));
        assert_near(network.level(0), (-6.0, 0.75));
        assert_near(network.level(3), (0.0, 0.0));
        assert_eq!(network.difference(3, 4), None);
    }

    #[test]
    fn on_a_tangled_graph_the_residuals_balance_and_both_ways_to_an_error_agree() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut edges: Vec<Edge> = (1..40).map(|to| edge(to - 1, to, random.f64())).collect();
        for _ in 0..30 {
            let (from, to) = (random.usize(..40), random.usize(..40));
            edges.push(Edge { from, to, difference: random.f64(), error: 0.5 + random.f64() });
        }
        let network = Network::solve(40, &edges, [39].into_iter());
        let mut balance = [0.0; 40];
        for Edge { from, to, difference, error } in edges {
            let pull = (network.level(to).0 - network.level(from).0 - difference) / (error * error);
            balance[to] += pull;
            balance[from] -= pull;
        }
        for (node, left) in balance.into_iter().enumerate() {
            let (level, error) = network.level(node);
            assert!(left.abs() < 1e-9, "{left} at {node}");
            assert_near(network.difference(39, node).unwrap(), (level, error * error));
        }
    }
}
