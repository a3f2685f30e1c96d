//! Bloom filters that grow by adding layers.
//!
//! Each layer is allowed half the false positives of the one before, so that together they stay
//! inside the rate asked for. The hash has no secret key: a filter means the same on every server.

use super::{Edit, Kind, Object, Stored, Type};
use crate::base::slab::Mover;
use crate::collections::long_bytes::{FrozenBytes, LongBytes};

/// A layer is no bigger than the longest string.
const MOST_BITS: f64 = (512_u64 << 23) as f64;
/// Items that look present are not counted, which would overfill a filter with a looser rate.
const LOOSEST_RATE: f64 = 0.25;
/// Layers aim below their rate, so that chance seldom takes a full one above it.
const MARGIN: f64 = 0.8;
const SEED: u64 = 0x6f63_6872_655f_6266;

pub struct Bloom;

impl Type for Bloom {
    const KIND: Kind = Kind::Bloom;
    type View<'a> = &'a Filter;

    fn view(stored: &Stored) -> &Filter {
        const UNRESERVED: &Filter = &Filter { layers: Vec::new(), expansion: None };
        stored.object().unwrap_or(UNRESERVED)
    }

    fn is_gone(stored: &Stored) -> bool {
        stored.any_object().is_none()
    }
}

/// What a new filter is to hold.
#[derive(Clone, Copy)]
pub struct Plan {
    /// Between 0 and 1.
    pub error_rate: f64,
    pub capacity: u64,
    /// How many times more each layer holds than the last. None for a filter that does not grow.
    pub expansion: Option<u32>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The filter does not grow.
    Full,
    /// A layer would be too big, or its error rate too small to express.
    TooBig,
    /// A layer would take more bytes than the `room` that was given.
    NoRoom,
}

#[derive(Clone)]
pub struct Layer<Bits = LongBytes> {
    /// Whole words of 64 bits, lowest bit first.
    pub bits: Bits,
    pub probes: u32,
    pub error_rate: f64,
    pub capacity: u64,
    pub items: u64,
}

impl Layer {
    fn new(capacity: u64, error_rate: f64, room: usize) -> Result<Self, Refusal> {
        // With k probes, n items in m bits give false positives at (1 - e^(-kn/m))^k.
        let aim = error_rate * MARGIN;
        let probes = (-aim.log2()).round();
        let bits = -probes * capacity as f64 / (1.0 - aim.powf(probes.recip())).ln();
        if !aim.is_normal() || bits > MOST_BITS {
            return Err(Refusal::TooBig);
        }
        if bits / 8.0 > room as f64 {
            return Err(Refusal::NoRoom);
        }
        // That formula flatters tiny filters, which the extra word makes up for.
        let bits = vec![0; 8 * ((bits / 64.0).ceil() as usize + 1)].into();
        Ok(Self { bits, probes: probes as u32, error_rate, capacity, items: 0 })
    }

    /// Whether it is within the bounds that `new` and `add` keep.
    fn is_sound(&self) -> bool {
        (1..=f64::MIN_EXP.unsigned_abs() + 1).contains(&self.probes)
            && (f64::MIN_POSITIVE..=LOOSEST_RATE).contains(&self.error_rate)
            && self.bits.len().is_multiple_of(8)
            && (1..=(8 * self.bits.len() as u64).min(MOST_BITS as u64)).contains(&self.capacity)
            && self.items <= self.capacity
    }

    /// The byte and the bit of each probe. Unlike double hashing, a generator seeded by the hash
    /// keeps probes independent in small layers too.
    #[inline]
    fn places(&self, hash: u64) -> impl Iterator<Item = (usize, u8)> + use<> {
        let words = self.bits.len() as u128 / 8;
        (1..=u64::from(self.probes)).map(move |probe| {
            let state = hash.wrapping_add(probe.wrapping_mul(0xa076_1d64_78bd_642f));
            let product = u128::from(state) * u128::from(state ^ 0xe703_7ed1_a0b4_28db);
            let mixed = (product >> 64) as u64 ^ product as u64;
            let word = ((u128::from(mixed) * words) >> 64) as usize;
            (8 * word + mixed as usize % 64 / 8, 1 << (mixed % 8))
        })
    }

    fn contains(&self, hash: u64) -> bool {
        self.places(hash).all(|(byte, bit)| self.bits[byte] & bit != 0)
    }
}

#[derive(Clone)]
pub struct Filter {
    layers: Vec<Layer>,
    expansion: Option<u32>,
}

pub struct FrozenFilter {
    pub layers: Vec<Layer<FrozenBytes>>,
    pub expansion: Option<u32>,
}

impl Filter {
    pub(super) fn freeze(&mut self) -> FrozenFilter {
        let layers = self.layers.iter_mut().map(|layer| {
            let Layer { probes, error_rate, capacity, items, .. } = *layer;
            Layer { bits: layer.bits.freeze(), probes, error_rate, capacity, items }
        });
        FrozenFilter { layers: layers.collect(), expansion: self.expansion }
    }

    pub fn contains(&self, item: &[u8]) -> bool {
        self.contains_hash(murmur2::murmur64a(item, SEED))
    }

    fn contains_hash(&self, hash: u64) -> bool {
        self.layers.iter().rev().any(|layer| layer.contains(hash))
    }

    /// How many items it can take before it next has to grow, with those that it has.
    pub fn capacity(&self) -> u64 {
        self.layers.iter().map(|layer| layer.capacity).sum()
    }

    /// How many items were new when they were added.
    pub fn items(&self) -> u64 {
        self.layers.iter().map(|layer| layer.items).sum()
    }

    pub fn layers(&self) -> &[Layer] {
        &self.layers
    }

    pub fn expansion(&self) -> Option<u32> {
        self.expansion
    }

    fn add(&mut self, item: &[u8], room: usize) -> Result<bool, Refusal> {
        let hash = murmur2::murmur64a(item, SEED);
        if self.contains_hash(hash) {
            return Ok(false);
        }
        let layer = match self.layers.last_mut().ok_or(Refusal::Full)? {
            last if last.items < last.capacity => last,
            last => {
                let capacity = last.capacity * u64::from(self.expansion.ok_or(Refusal::Full)?);
                let next = Layer::new(capacity, last.error_rate / 2.0, room)?;
                self.layers.push_mut(next)
            }
        };
        for (byte, bit) in layer.places(hash) {
            layer.bits.edit(byte..byte + 1)[0] |= bit;
        }
        layer.items += 1;
        Ok(true)
    }
}

impl Object for Filter {
    fn encoding(&self) -> &'static str {
        "raw"
    }

    fn duplicate(&self) -> Box<dyn Object> {
        Box::new(self.clone())
    }

    fn footprint(&self, _samples: usize) -> usize {
        let layers = self.layers.iter().map(|layer| size_of::<Layer>() + layer.bits.len());
        size_of::<Self>() + layers.sum::<usize>()
    }

    fn compact(&mut self, _: u128, mover: &mut Mover) -> Option<u128> {
        self.layers.iter_mut().for_each(|layer| layer.bits.compact(mover));
        None
    }

    fn parts(&self) -> usize {
        self.layers.len()
    }

    fn release_some(&mut self) -> usize {
        usize::from(self.layers.pop().is_some())
    }
}

impl Edit<'_, Bloom> {
    /// Makes an empty filter.
    pub fn reserve(&mut self, plan: Plan, room: usize) -> Result<(), Refusal> {
        let share = if plan.expansion.is_some() { 0.5 } else { 1.0 };
        let first = Layer::new(plan.capacity, plan.error_rate.min(LOOSEST_RATE) * share, room)?;
        self.set_object(Filter { layers: vec![first], expansion: plan.expansion });
        Ok(())
    }

    /// Makes a filter of saved layers. False if no filter could have had them.
    pub fn assemble(&mut self, layers: Vec<Layer>, expansion: Option<u32>) -> bool {
        let most = if expansion.is_some() { usize::MAX } else { 1 };
        let is_sound = (1..=most).contains(&layers.len()) && layers.iter().all(Layer::is_sound);
        if is_sound {
            self.set_object(Filter { layers, expansion });
        }
        is_sound
    }

    /// Adds to a reserved filter. False if the item seemed to be there already.
    pub fn add(&mut self, item: &[u8], room: usize) -> Result<bool, Refusal> {
        let added = self.object_mut::<Filter>().ok_or(Refusal::Full)?.add(item, room)?;
        if added {
            self.mark_changed();
        }
        Ok(added)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;
    use crate::types::{Entry, Limits};

    /// A filter that took `items` new items, and how many were offered.
    fn filled(plan: Plan, items: u64) -> (Filter, u64) {
        let limits = Limits::from(&Config::default());
        let mut entry = Entry::new(b"key", Kind::Bloom, None, &[]);
        let mut edit = Edit::<Bloom>::new(&mut entry, &limits);
        edit.reserve(plan, usize::MAX).unwrap();
        let mut offered = 0_u64;
        while edit.view().items() < items {
            edit.add(&offered.to_le_bytes(), usize::MAX).unwrap();
            offered += 1;
        }
        (edit.view().clone(), offered)
    }

    #[test]
    fn nothing_is_forgotten_and_false_positives_stay_inside_the_rate() {
        for (error_rate, capacity, expansion, items) in [
            (0.01, 10_000, None, 10_000),
            (0.001, 10_000, None, 10_000),
            (0.25, 10_000, None, 10_000),
            (0.9, 10_000, None, 10_000),
            (0.01, 3, None, 3),
            (0.01, 100, Some(2), 25_500),
            (0.05, 1000, Some(1), 10_000),
            (0.01, 1, Some(4), 5461),
        ] {
            let (filter, offered) = filled(Plan { error_rate, capacity, expansion }, items);
            assert_eq!(filter.capacity(), items);
            assert!((0..offered).all(|item| filter.contains(&item.to_le_bytes())));
            let strangers = offered..offered + 100_000;
            let wrong = strangers.filter(|item| filter.contains(&item.to_le_bytes())).count();
            assert!(wrong as f64 <= error_rate * 100_000.0, "{wrong} at {error_rate}");
        }
    }

    #[test]
    fn an_item_sets_the_same_bits_on_every_server() {
        let (filter, _) = filled(Plan { error_rate: 0.01, capacity: 4, expansion: None }, 4);
        let words = [5771364722125324400, 300617475241886752].map(u64::to_le_bytes);
        assert_eq!(*filter.layers[0].bits, *words.as_flattened());
    }

    #[test]
    fn layers_are_bounded() {
        assert_eq!(Layer::new(1 << 30, 1e-9, usize::MAX).err(), Some(Refusal::TooBig));
        assert_eq!(Layer::new(1, 1e-320, usize::MAX).err(), Some(Refusal::TooBig));
        let (mut filter, _) =
            filled(Plan { error_rate: 1e-300, capacity: 1, expansion: Some(1) }, 1);
        let refusal =
            (1..100_u64).find_map(|item| filter.add(&item.to_le_bytes(), usize::MAX).err());
        assert_eq!(refusal, Some(Refusal::TooBig));
    }
}
