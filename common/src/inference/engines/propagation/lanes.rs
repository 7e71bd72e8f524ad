//! One number for each of the packets that are followed together.
//!
//! Lanes meet only in a fixed order, so results do not depend on how wide the
//! CPU's vectors are.

use std::array::from_fn;
use std::ops::{Add, AddAssign, Div, Mul, Sub};

use crate::inference::readout::lanes::across;

pub(super) const LANES: usize = 32;

#[derive(Clone, Copy)]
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
        Self(from_fn(|lane| f(self.0[lane])))
    }

    #[inline(always)]
    pub(super) fn at_least(self, least: f32) -> Self {
        self.map(|value| larger(value, least))
    }

    #[inline(always)]
    pub(super) fn any_above(self, bound: f32) -> bool {
        self.0.iter().fold(false, |any, &value| any | (value > bound))
    }

    /// For use outside hot loops. See [`Partial`].
    pub(super) fn sum(self) -> f32 {
        let mut partial = Partial::default();
        partial.add(self);
        partial.sum()
    }
}

/// A sum or a maximum over lanes, short of its last steps. Those would cost more than all the rest of a pass.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(super) struct Partial([f32; LANES / 2]);

impl Partial {
    #[inline(always)]
    pub(super) fn add(&mut self, more: Lanes) {
        self.0 = from_fn(|lane| self.0[lane] + (more.0[lane] + more.0[lane + LANES / 2]));
    }

    #[inline(always)]
    pub(super) fn raise(&mut self, more: Lanes) {
        self.0 = from_fn(|lane| larger(self.0[lane], larger(more.0[lane], more.0[lane + LANES / 2])));
    }

    pub(super) fn sum(&self) -> f32 {
        across(&self.0, |a, b| a + b)
    }

    pub(super) fn largest(&self) -> f32 {
        across(&self.0, larger)
    }
}

/// Unlike `f32::max`, this is one instruction.
#[inline(always)]
fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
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
