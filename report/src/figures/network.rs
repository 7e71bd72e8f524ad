//! A small trace as a graph of rounds, running from left to right.

use mixtrace_common::kinds::infer::{Role, RoundNetwork};
use mixtrace_common::wording::shortened;

use super::drawing::{Anchor, COLOURS, Drawing, Entry, GREY, Path, Shape, Step, label, text_width};

const GAP: f64 = 34.0;
const LINK: &str = "#8c8c8c";

/// A place in a column: a round, a user, or a bend of a link that passes through.
struct Slot {
    /// None for a bend.
    role: Option<Role>,
    name: String,
    column: usize,
    /// The slots that it is linked to.
    neighbours: Vec<usize>,
    y: f64,
}

impl Slot {
    fn height(&self) -> f64 {
        match self.role {
            Some(Role::Round) => 32.0,
            Some(_) => 19.0,
            None => 10.0,
        }
    }
}

/// The way of the links between two nodes.
struct Route {
    /// From left to right.
    slots: Vec<usize>,
    messages: u32,
    /// Whether the messages go from right to left.
    backwards: bool,
}

#[derive(Default)]
struct Layout {
    slots: Vec<Slot>,
    routes: Vec<Route>,
}

/// The column of each round: right of all that feed it, except along a link that closes a cycle.
fn columns(nodes: usize, mut waiting: Vec<usize>, edges: &[(usize, usize, u32)]) -> Vec<usize> {
    let mut column = vec![1; nodes];
    while !waiting.is_empty() {
        let is_fed =
            |node| edges.iter().any(|&(from, to, _)| to == node && from != to && waiting.contains(&from));
        let node = waiting.remove(waiting.iter().position(|&node| !is_fed(node)).unwrap_or(0));
        for &(_, to, _) in edges.iter().filter(|edge| edge.0 == node && waiting.contains(&edge.1)) {
            column[to] = column[to].max(column[node] + 1);
        }
    }
    column
}

impl Layout {
    /// A user appears beside each round that she touches, which keeps her links short.
    fn of(network: &RoundNetwork) -> Self {
        let nodes = &network.nodes;
        let edges = network.edges.iter().map(|&(from, to, messages)| (from as usize, to as usize, messages));
        let edges: Vec<_> = edges.filter(|&(from, to, _)| from.max(to) < nodes.len()).collect();
        let rounds: Vec<_> = (0..nodes.len()).filter(|&node| nodes[node].role == Role::Round).collect();
        let column = columns(nodes.len(), rounds.clone(), &edges);
        let mut layout = Self::default();
        for &node in &rounds {
            layout.add(Some(Role::Round), &nodes[node].label, column[node]);
        }
        for (from, to, messages) in edges {
            let [start, end] = [(from, column[to] - 1), (to, column[from] + 1)].map(|(node, beside)| {
                rounds
                    .binary_search(&node)
                    .unwrap_or_else(|_| layout.add(Some(nodes[node].role), &nodes[node].label, beside))
            });
            let backwards = layout.slots[start].column >= layout.slots[end].column;
            let (start, end) = if backwards { (end, start) } else { (start, end) };
            let between = layout.slots[start].column + 1..layout.slots[end].column;
            let bends: Vec<_> = between.map(|column| layout.add(None, "", column)).collect();
            let route = [vec![start], bends, vec![end]].concat();
            for pair in route.windows(2) {
                layout.slots[pair[0]].neighbours.push(pair[1]);
                layout.slots[pair[1]].neighbours.push(pair[0]);
            }
            layout.routes.push(Route { slots: route, messages, backwards });
        }
        layout.untangle();
        layout
    }

    fn add(&mut self, role: Option<Role>, name: &str, column: usize) -> usize {
        self.slots.push(Slot { role, name: shortened(name, 20), column, neighbours: Vec::new(), y: 0.0 });
        self.slots.len() - 1
    }

    fn columns(&self) -> usize {
        self.slots.iter().map(|slot| slot.column + 1).max().unwrap_or(0)
    }

    /// Again and again, moves each slot toward its neighbours. That undoes most crossings.
    fn untangle(&mut self) {
        let mut members = vec![Vec::new(); self.columns()];
        self.slots.iter().enumerate().for_each(|(slot, place)| members[place.column].push(slot));
        for pass in 0..24 {
            members.reverse();
            for column in &mut members {
                let pull = |&slot: &usize| {
                    let neighbours = &self.slots[slot].neighbours;
                    let sum: f64 = neighbours.iter().map(|&other| self.slots[other].y).sum();
                    (if pass == 0 { 0.0 } else { sum / neighbours.len().max(1) as f64 }, slot)
                };
                let mut wanted: Vec<_> = column.iter().map(pull).collect();
                wanted.sort_by(|a, b| a.0.total_cmp(&b.0));
                let mean = wanted.iter().map(|(y, _)| y).sum::<f64>() / wanted.len() as f64;
                let mut top = mean - column.iter().map(|&slot| self.slots[slot].height()).sum::<f64>() / 2.0;
                *column = wanted.into_iter().map(|(_, slot)| slot).collect();
                for &slot in &*column {
                    self.slots[slot].y = top + self.slots[slot].height() / 2.0;
                    top += self.slots[slot].height();
                }
            }
        }
    }
}

pub(crate) fn network(network: &RoundNetwork) -> Drawing {
    let layout = Layout::of(network);
    let slots = &layout.slots;
    let mut lefts = vec![8.0];
    for column in 0..layout.columns() {
        let names = slots.iter().filter(|slot| slot.column == column).map(|slot| text_width(&slot.name));
        lefts.push(lefts[column] + names.fold(0.0, f64::max) + 20.0 + GAP);
    }
    let top = slots.iter().map(|slot| slot.y).fold(f64::INFINITY, f64::min) - 30.0;
    let bottom = slots.iter().map(|slot| slot.y).fold(top, f64::max) + 24.0;
    // Where links meet a slot, on its left and on its right, and how far down.
    let sides = |slot: &Slot| (lefts[slot.column], lefts[slot.column + 1] - GAP, slot.y - top);
    let link = |&Route { slots: ref route, messages, backwards }: &Route| {
        let (_, mut x, mut y) = sides(&slots[route[0]]);
        let mut path = Path(vec![Step::Move((x, y))]);
        let lift = if slots[route[0]].column == slots[route[1]].column { 28.0 } else { 0.0 };
        for slot in route[1..].iter().map(|&slot| &slots[slot]) {
            let (start, end, to) = sides(slot);
            path.0.push(Step::Curve([
                (x + GAP / 2.0, y - lift),
                (start - GAP / 2.0, to - lift),
                (start, to),
            ]));
            path.0.extend(slot.role.is_none().then_some(Step::Line((end, to))));
            (x, y) = (end, to);
        }
        path.dashed(LINK, 1.3 * f64::from(messages.min(6)), if backwards { "4 3" } else { "" })
    };
    let mut shapes: Vec<_> = layout.routes.iter().map(link).collect();
    shapes.extend(slots.iter().filter_map(|slot| Some(node(slot.role?, &slot.name, sides(slot)))).flatten());
    let row = |&(from, to, messages): &(u32, u32, u32)| {
        let name = |node: u32| Some(Entry::Words(network.nodes.get(node as usize)?.label.clone()));
        Some(vec![name(from)?, name(to)?, Entry::Number(Some(messages.into()))])
    };
    let (columns, rows) = (&["from", "to", "messages"], network.edges.iter().filter_map(row).collect());
    Drawing { width: lefts[lefts.len() - 1], height: bottom - top, shapes, columns, rows }
}

fn node(role: Role, name: &str, (start, end, y): (f64, f64, f64)) -> Vec<Shape> {
    let triangle = |x: f64, colour: &'static str| {
        let mut outline = Path::default();
        outline.polygon([(x, y - 6.0), (x + 11.0, y), (x, y + 6.0)]);
        outline.filled(colour)
    };
    let capsule = || {
        let mut outline = Path::default();
        outline.capsule(start + 11.0, end - 11.0, y, 11.0);
        outline
    };
    match role {
        Role::Sender => vec![triangle(end - 10.0, COLOURS[0]), label((end - 14.0, y), Anchor::End, name)],
        Role::Receiver => vec![triangle(start, COLOURS[1]), label((start + 14.0, y), Anchor::Start, name)],
        Role::Inside => vec![triangle(start, GREY), label((start + 14.0, y), Anchor::Start, name)],
        Role::Round => {
            let name = label(((start + end) / 2.0, y), Anchor::Middle, name);
            vec![capsule().filled("#e8f2f9"), capsule().stroked(COLOURS[0], 1.0), name]
        }
    }
}
