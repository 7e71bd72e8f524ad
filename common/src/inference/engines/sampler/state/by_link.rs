//! A table that only a link can index.

use std::ops::{Index, IndexMut};

use crate::trace::LinkId;

#[derive(Clone)]
pub(crate) struct ByLink<T>(pub(crate) Vec<T>);

impl<T> Index<LinkId> for ByLink<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, link: LinkId) -> &T {
        &self.0[link as usize]
    }
}

impl<T> IndexMut<LinkId> for ByLink<T> {
    #[inline(always)]
    fn index_mut(&mut self, link: LinkId) -> &mut T {
        &mut self.0[link as usize]
    }
}
