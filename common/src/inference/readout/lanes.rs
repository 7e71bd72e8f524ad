//! Sixteen numbers at a time.

use std::array::from_fn;

pub(crate) const LANES: usize = 16;
pub(crate) type Lanes = [f64; LANES];
pub(crate) const ZERO: Lanes = [0.0; LANES];

/// Lanes for the few positions, out of very many, that have some probability now.
pub(crate) struct Sparse {
    /// One more than the index into `lanes`, so that untouched pages of memory mean none.
    places: Vec<u32>,
    lanes: Vec<Lanes>,
    spare: Vec<u32>,
}

impl Sparse {
    pub(crate) fn new(positions: usize) -> Self {
        Self { places: vec![0; positions], lanes: Vec::new(), spare: Vec::new() }
    }

    /// Adds to `position`, and tells whether it had nothing.
    #[inline(always)]
    pub(crate) fn add(&mut self, position: usize, more: &Lanes) -> bool {
        let place = &mut self.places[position];
        if *place != 0 {
            let lanes = &mut self.lanes[*place as usize - 1];
            *lanes = from_fn(|l| lanes[l] + more[l]);
            return false;
        }
        *place = self.spare.pop().unwrap_or_else(|| {
            self.lanes.push(ZERO);
            self.lanes.len() as u32
        });
        self.lanes[*place as usize - 1] = *more;
        true
    }

    #[inline(always)]
    pub(crate) fn get(&self, position: usize) -> Option<&Lanes> {
        self.lanes.get(self.places.get(position)?.checked_sub(1)? as usize)
    }

    /// Empties `position`, which must have something.
    #[inline(always)]
    pub(crate) fn take(&mut self, position: usize) -> Lanes {
        let place = std::mem::take(&mut self.places[position]);
        self.spare.push(place);
        self.lanes[place as usize - 1]
    }
}
