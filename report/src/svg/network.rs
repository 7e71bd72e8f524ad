//! A small trace as a graph, from senders on the left through rounds to receivers on the right.

use maud::{Markup, html};
use mixtrace_common::inference::{Role, RoundNetwork};

use super::{COLOURS, Drawing, GREY, label, px, text_width, widest};
use crate::wording::shortened;

const ROW: f64 = 30.0;
const GAP: f64 = 44.0;

/// A place in a column: a node of the network, or a bend of a link that passes through.
struct Slot {
    column: usize,
    /// The slots that it is linked to.
    neighbours: Vec<usize>,
    y: f64,
}

/// The column of each node: right of all that feed it, except along a link that closes a cycle.
fn columns(network: &RoundNetwork, edges: &[(usize, usize, u32)]) -> Vec<usize> {
    let role = |node: usize| network.nodes[node].role;
    let mut column: Vec<_> =
        (0..network.nodes.len()).map(|node| usize::from(role(node) != Role::Sender)).collect();
    let mut waiting: Vec<_> = (0..column.len()).filter(|&node| role(node) == Role::Round).collect();
    let mut last = 1;
    while !waiting.is_empty() {
        let is_fed =
            |node| edges.iter().any(|&(from, to, _)| to == node && from != to && waiting.contains(&from));
        let node = waiting.remove(waiting.iter().position(|&node| !is_fed(node)).unwrap_or(0));
        for &(_, to, _) in edges.iter().filter(|edge| edge.0 == node && waiting.contains(&edge.1)) {
            column[to] = column[to].max(column[node] + 1);
        }
        last = last.max(column[node] + 1);
    }
    let ends = (0..column.len()).filter(|&node| matches!(role(node), Role::Receiver | Role::Inside));
    ends.for_each(|node| column[node] = last);
    column
}

/// Orders each column by where its slots' neighbours are, which undoes most crossings.
fn untangle(slots: &mut [Slot], columns: usize) {
    let mut members = vec![Vec::new(); columns];
    slots.iter().enumerate().for_each(|(slot, place)| members[place.column].push(slot));
    for pass in 0..9 {
        for step in 0..columns {
            let column = if pass % 2 == 0 { step } else { columns - 1 - step };
            let pull = |slot: usize| {
                let settled = |other: &&usize| (slots[**other].column < column) == (pass % 2 == 0);
                let heights: Vec<_> =
                    slots[slot].neighbours.iter().filter(settled).map(|&n| slots[n].y).collect();
                if heights.is_empty() {
                    slots[slot].y
                } else {
                    heights.iter().sum::<f64>() / heights.len() as f64
                }
            };
            members[column].sort_by(|&a, &b| pull(a).total_cmp(&pull(b)));
            let middle = (members[column].len() as f64 - 1.0) / 2.0;
            for (position, &slot) in members[column].iter().enumerate() {
                slots[slot].y = (position as f64 - middle) * ROW;
            }
        }
    }
}

pub(crate) fn network(network: &RoundNetwork) -> Drawing {
    let names: Vec<_> = network.nodes.iter().map(|node| shortened(&node.label, 20)).collect();
    let edges = network.edges.iter().map(|&(from, to, messages)| (from as usize, to as usize, messages));
    let edges: Vec<_> = edges.filter(|&(from, to, _)| from.max(to) < names.len()).collect();
    let column = columns(network, &edges);
    let last = column.iter().copied().max().unwrap_or(0);
    let mut slots: Vec<_> =
        column.iter().map(|&column| Slot { column, neighbours: Vec::new(), y: 0.0 }).collect();
    let mut routes = Vec::new();
    for &(from, to, _) in &edges {
        let mut route = vec![from];
        for column in column[from] + 1..column[to] {
            route.push(slots.len());
            slots.push(Slot { column, neighbours: Vec::new(), y: 0.0 });
        }
        route.push(to);
        for pair in route.windows(2) {
            slots[pair[0]].neighbours.push(pair[1]);
            slots[pair[1]].neighbours.push(pair[0]);
        }
        routes.push(route);
    }
    untangle(&mut slots, last + 1);

    let widest_in = |wanted: &dyn Fn(usize) -> bool| {
        widest(names.iter().zip(&column).filter(|(_, column)| wanted(**column)).map(|(name, _)| name))
    };
    let radius = widest_in(&|column| column > 0 && column < last) / 2.0 + 10.0;
    let left = widest_in(&|column| column == 0) + 24.0;
    let reach = slots.iter().map(|slot| slot.y.abs()).fold(0.0, f64::max) + ROW;
    // Where links meet a slot, on its left and on its right.
    let sides = |slot: usize| {
        let Slot { column, y, .. } = slots[slot];
        let start = left + column as f64 * (GAP + 2.0 * radius) - if column > 0 { 2.0 * radius } else { 0.0 };
        (start, if column == 0 || column == last { start } else { start + 2.0 * radius }, y + reach)
    };
    let link = |route: &[usize], messages: u32| {
        let (_, mut x, mut y) = sides(route[0]);
        let mut path = format!("M{} {}", px(x), px(y));
        let forward = column[route[0]] < column[route[route.len() - 1]];
        for &slot in &route[1..] {
            let (start, end, to) = sides(slot);
            let lift = if forward { 0.0 } else { ROW };
            let bends = [x + GAP / 2.0, y - lift, start - GAP / 2.0, to - lift, start, to].map(px);
            path.push_str(&format!("C{}", bends.map(|n| n.to_string()).join(" ")));
            if slot >= names.len() {
                path.push_str(&format!("H{}", px(end)));
            }
            (x, y) = (end, to);
        }
        html! {
            path d=(path) stroke-width=(px(1.3 * f64::from(messages.min(8)))) stroke-dasharray=[(!forward).then_some("4 3")] {
                title { (messages) @if messages == 1 { " message" } @else { " messages" } }
            }
        }
    };
    let shapes = html! {
        g fill="none" stroke=(GREY) stroke-opacity="0.8" {
            @for (route, edge) in routes.iter().zip(&edges) { (link(route, edge.2)) }
        }
        @for (slot, name) in names.iter().enumerate() { (node(network.nodes[slot].role, name, sides(slot))) }
    };
    let right =
        (0..names.len()).map(|slot| sides(slot).1 + 24.0 + text_width(&names[slot])).fold(0.0, f64::max);
    Drawing { width: right, height: 2.0 * reach, shapes }
}

fn node(role: Role, name: &str, (start, end, y): (f64, f64, f64)) -> Markup {
    let triangle = |x: f64, colour: &str| html! { path d={ "M" (px(x)) " " (px(y - 7.0)) "l12 7-12 7z" } fill=(colour) {} };
    match role {
        Role::Sender => html! { (triangle(start - 11.0, COLOURS[0])) (label(start - 16.0, y, "end", name)) },
        Role::Receiver => html! { (triangle(end, COLOURS[1])) (label(end + 17.0, y, "start", name)) },
        Role::Inside => html! {
            (triangle(end, GREY)) g font-style="italic" { (label(end + 17.0, y, "start", name)) }
        },
        Role::Round => html! {
            rect x=(px(start)) y=(px(y - 11.0)) width=(px(end - start)) height="22" rx="11" fill="#e8f2f9"
                stroke=(COLOURS[0]) {}
            (label((start + end) / 2.0, y, "middle", name))
        },
    }
}
