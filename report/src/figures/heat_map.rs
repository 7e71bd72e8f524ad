//! Senders against receivers, darker where more messages went.

use maud::html;
use mixtrace_common::kinds::infer::HeatMap;
use mixtrace_common::wording::shortened;

use super::{Axis, Drawing, INK, label, px, turned_label, widest};

/// The number of shades. Cells of one shade share a path, which keeps the file small.
const SHADES: usize = 48;

/// From white through blue to near black, so that lightness alone carries the value.
fn colour(shade: usize) -> String {
    let stops = [[255.0, 255.0, 255.0], [120.0, 180.0, 220.0], [0.0, 100.0, 170.0], [5.0, 25.0, 70.0]];
    let position = 3.0 * shade as f64 / SHADES as f64;
    let stop = (position as usize).min(2);
    let mix = |channel: usize| {
        let (from, to) = (stops[stop][channel], stops[stop + 1][channel]);
        (from + (to - from) * (position - stop as f64)) as u8
    };
    format!("#{:02x}{:02x}{:02x}", mix(0), mix(1), mix(2))
}

pub(crate) fn heat_map(map: &HeatMap) -> Drawing {
    let names = |names: &[String]| names.iter().map(|name| shortened(name, 24)).collect::<Vec<_>>();
    let (senders, receivers) = (names(&map.senders), names(&map.receivers));
    let cell = (400.0 / senders.len().max(receivers.len()) as f64).floor().clamp(15.0, 44.0);
    let (left, top) = (36.0 + widest(&senders), 12.0);
    let (right, bottom) = (left + cell * receivers.len() as f64, top + cell * senders.len() as f64);
    let upright = widest(&receivers) + 4.0 <= cell;
    let under = bottom + if upright { 22.0 } else { 10.0 + widest(&receivers) };

    let values = map.expected.iter().flatten().copied();
    let scale = Axis::linear("").covering(0.0).fit(values, 5.0);
    let mut cells = vec![String::new(); SHADES + 1];
    for (row, expected) in map.expected.iter().enumerate() {
        for (column, &value) in expected.iter().enumerate().filter(|(_, value)| **value > 0.0) {
            let (x, y) = (px(left + cell * column as f64), px(top + cell * row as f64));
            let shade = (scale.share(value) * SHADES as f64).round() as usize;
            cells[shade].push_str(&format!("M{x} {y}h{0}v{0}h-{0}z", px(cell)));
        }
    }
    let (bar, length) = (right + 22.0, (bottom - top).clamp(140.0, 240.0));
    let step = length / (SHADES + 1) as f64;
    let beside = bar + 36.0 + widest(scale.ticks.iter().map(|(_, text)| text));
    let shapes = html! {
        g shape-rendering="crispEdges" {
            @for (shade, cells) in cells.iter().enumerate() {
                @let y = px(top + length - step * (shade + 1) as f64);
                path d={ (cells) "M" (px(bar)) " " (y) "h14v" (px(step + 0.4)) "h-14z" } fill=(colour(shade)) {}
            }
        }
        g fill="none" stroke=(INK) {
            rect x=(px(left)) y=(px(top)) width=(px(right - left)) height=(px(bottom - top)) {}
            rect x=(px(bar)) y=(px(top)) width="14" height=(px(length)) {}
        }
        @for (row, name) in senders.iter().enumerate() {
            (label(left - 6.0, top + cell * (row as f64 + 0.5), "end", name))
        }
        @for (column, name) in receivers.iter().enumerate() {
            @let x = left + cell * (column as f64 + 0.5);
            @if upright {
                (label(x, bottom + 12.0, "middle", name))
            } @else {
                (turned_label(x, bottom + 6.0, 90, "end", name))
            }
        }
        @for (value, text) in &scale.ticks {
            (label(bar + 19.0, top + length * (1.0 - scale.share(*value)), "start", text))
        }
        (turned_label(12.0, ((top + bottom) / 2.0).max(26.0), 90, "middle", "sender"))
        (label((left + right) / 2.0, under + 12.0, "middle", "receiver"))
        (turned_label(beside, top + length / 2.0, 90, "middle", "expected messages"))
    };
    Drawing { width: beside + 14.0, height: (under + 26.0).max(top + length + 12.0), shapes }
}
