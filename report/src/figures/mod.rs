//! Figures, sized so that their text can be read in one column of a paper.
//!
//! Each is a [`Drawing`]: shapes that are written as SVG and as PDF, and the data that they show.

mod axis;
mod chart;
mod drawing;
mod heat_map;
mod network;
mod pdf;
mod series;
mod svg;

pub(crate) use self::axis::Axis;
pub(crate) use self::chart::{Chart, Panels};
pub(crate) use self::drawing::{COLOURS, Drawing, GREY};
pub(crate) use self::heat_map::Grid;
pub(crate) use self::network::network;
pub(crate) use self::series::{Datum, Marks, Series};
