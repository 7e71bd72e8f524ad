//! One number for each of the packets that are followed together.
//!
//! Lanes meet only in a fixed order, so results do not depend on how wide the
//! CPU's vectors are.

use std::array::from_fn;
use std::ops::{Add, AddAssign, Div, Mul, Sub};

use serde::{Deserialize, Serialize};

use crate::statistics::{larger, smaller};

pub(super) const LANES: usize = 32;
const QUARTER: usize = LANES / 4;

#[derive(Clone, Copy, Serialize, Deserialize)]
#[repr(align(64))]
pub(super) struct Lanes(pub [f32; LANES]);

impl Lanes {
    pub(super) const ZERO: Self = Self::all(0.0);
    pub(super) const ONE: Self = Self::all(1.0);

    pub(super) const fn all(value: f32) -> Self {
        Self([value; LANES])
    }

    #[inline(always)]
    pub(super) fn map(self, f: impl Fn(f32) -> f32) -> Self {
        // Unlike `from_fn`, a loop is sure to be inlined, and so to get the caller's instructions.
        let mut mapped = self;
        for value in &mut mapped.0 {
            *value = f(*value);
        }
        mapped
    }

    #[inline(always)]
    pub(super) fn at_least(self, least: f32) -> Self {
        self.map(|value| larger(value, least))
    }

    #[inline(always)]
    pub(super) fn at_most(self, most: f32) -> Self {
        self.map(|value| smaller(value, most))
    }

    #[inline(always)]
    pub(super) fn any_above(self, bound: f32) -> bool {
        self.quartered(larger).iter().fold(false, |any, &value| any | (value > bound))
    }

    /// The lanes combined into as few as one vector of any CPU holds.
    #[inline(always)]
    fn quartered(self, combine: impl Fn(f32, f32) -> f32) -> [f32; QUARTER] {
        let part = |lane: usize, quarter: usize| self.0[lane + quarter * QUARTER];
        from_fn(|l| combine(combine(part(l, 0), part(l, 2)), combine(part(l, 1), part(l, 3))))
    }

    #[inline(always)]
    pub(super) fn max(self, other: Self) -> Self {
        Self(from_fn(|lane| larger(self.0[lane], other.0[lane])))
    }

    /// For use outside hot loops. See [`Partial`].
    #[inline(always)]
    pub(super) fn sum(self) -> f32 {
        let mut partial = Partial::default();
        partial.add(self);
        partial.sum()
    }
}

/// A sum or a maximum over lanes, short of its last steps. Those would cost more than all the rest of a pass.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
pub(super) struct Partial([f32; QUARTER]);

impl Partial {
    #[inline(always)]
    pub(super) fn add(&mut self, more: Lanes) {
        let more = more.quartered(|a, b| a + b);
        self.0 = from_fn(|lane| self.0[lane] + more[lane]);
    }

    #[inline(always)]
    pub(super) fn raise(&mut self, more: Lanes) {
        let more = more.quartered(larger);
        self.0 = from_fn(|lane| larger(self.0[lane], more[lane]));
    }

    #[inline(always)]
    pub(super) fn sum(&self) -> f32 {
        self.across(|a, b| a + b)
    }

    #[inline(always)]
    pub(super) fn largest(&self) -> f32 {
        self.across(larger)
    }

    #[inline(always)]
    fn across(&self, combine: impl Fn(f32, f32) -> f32) -> f32 {
        let four: [f32; 4] = from_fn(|lane| combine(self.0[lane], self.0[lane + 4]));
        combine(combine(four[0], four[2]), combine(four[1], four[3]))
    }
}

macro_rules! arithmetic {
    ($($operator:ident $method:ident,)*) => {$(
        impl $operator for Lanes {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(from_fn(|lane| self.0[lane].$method(other.0[lane])))
            }
        }

        impl $operator<f32> for Lanes {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: f32) -> Self {
                self.$method(Self::all(other))
            }
        }
    )*};
}

arithmetic! { Add add, Sub sub, Mul mul, Div div, }

impl AddAssign for Lanes {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}
