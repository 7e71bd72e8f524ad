//! A drawing as SVG.

use std::fmt::Write;

use maud::{Markup, html};
use mixtrace_common::wording::shortened;

use super::drawing::{Anchor, Drawing, FONT_SIZE, INK, Path, Shape, Step, Text, px};

impl Drawing {
    /// An `svg` element, which is also a whole SVG file.
    pub(crate) fn svg(&self, title: &str) -> Markup {
        let (width, height) = (px(self.width), px(self.height));
        html! {
            svg xmlns="http://www.w3.org/2000/svg" role="img" width=(width) height=(height)
                viewBox={ "0 0 " (width) " " (height) } fill=(INK) stroke-linejoin="round"
                font-family="Helvetica, Arial, sans-serif" font-size=(FONT_SIZE) {
                title { (shortened(title, 200)) }
                rect width="100%" height="100%" fill="#fff" {}
                @for shape in &self.shapes { (element(shape)) }
            }
        }
    }
}

fn element(shape: &Shape) -> Markup {
    html! {
        @match shape {
            Shape::Fill { path, .. } | Shape::Stroke { path, .. } if path.0.is_empty() => {},
            Shape::Fill { path, colour } => path d=(outline(path)) fill=(colour) {},
            Shape::Stroke { path, colour, width, dashes } => {
                path d=(outline(path)) fill="none" stroke=(colour) stroke-width=(px(*width))
                    stroke-dasharray=[(!dashes.is_empty()).then_some(dashes)] {}
            },
            Shape::Text(words) => (text(words)),
            Shape::Moved((x, y), shapes) => g transform={ "translate(" (px(*x)) " " (px(*y)) ")" } {
                @for shape in shapes { (element(shape)) }
            },
        }
    }
}

fn outline(path: &Path) -> String {
    let mut text = String::new();
    for step in &path.0 {
        let (letter, points) = match step {
            Step::Move(point) => ('M', std::slice::from_ref(point)),
            Step::Line(point) => ('L', std::slice::from_ref(point)),
            Step::Curve(points) => ('C', &points[..]),
            Step::Close => ('z', &[][..]),
        };
        text.push(letter);
        for (position, &(x, y)) in points.iter().enumerate() {
            let _ = write!(text, "{}{} {}", if position == 0 { "" } else { " " }, px(x), px(y));
        }
    }
    text
}

fn text(text: &Text) -> Markup {
    let (x, y) = text.place;
    let anchor = match text.anchor {
        Anchor::Start => None,
        Anchor::Middle => Some("middle"),
        Anchor::End => Some("end"),
    };
    let turn = (text.degrees != 0.0).then(|| format!("rotate(-{} {} {})", text.degrees, px(x), px(y)));
    html! {
        text x=(px(x)) y=(px(y + text.drop())) text-anchor=[anchor] transform=[turn]
            font-size=[(text.size != FONT_SIZE).then_some(text.size)]
            fill=[(text.colour != INK).then_some(text.colour)] { (text.words) }
    }
}
