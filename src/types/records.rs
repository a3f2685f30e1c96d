//! A table of records as the big form of a value.

use super::Object;
use crate::base::slab::Mover;
use crate::collections::record::Record;
use crate::collections::table::Table;

impl<const PAIR: bool> Object for Table<Record<(), PAIR>> {
    fn encoding(&self) -> &'static str {
        "hashtable"
    }

    fn duplicate(&self) -> Box<dyn Object> {
        Box::new(self.clone())
    }

    fn footprint(&self, samples: usize) -> usize {
        let samples = samples.min(self.len()).max(1);
        let sampled: usize = self.iter().take(samples).map(|record| record.footprint()).sum();
        let records = sampled as u128 * self.len() as u128 / samples as u128;
        size_of::<Self>() + Table::footprint(self) + records as usize
    }

    fn compact(&mut self, cursor: u128, mover: &mut Mover) -> Option<u128> {
        Table::compact(self, cursor as u64, mover, Record::compact).map(u128::from)
    }

    fn parts(&self) -> usize {
        self.len()
    }

    fn release_some(&mut self) -> usize {
        Table::release_some(self)
    }

    fn prefetch(&self, names: &mut dyn Iterator<Item = &[u8]>) {
        self.prefetch_all(names);
    }
}
