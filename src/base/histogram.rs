//! Counts of durations, in buckets at most one part in 32 wide.
//!
//! Finding a bucket is apart from adding to it, so that commands that share a clock reading share
//! that work too, and cost one addition each.

/// Each doubling is split into two to this power of buckets.
const PRECISION: u32 = 5;

#[derive(Clone, Copy)]
pub struct Bucket(usize);

impl Bucket {
    #[inline]
    pub fn of(value: u64) -> Self {
        let shift = (value | 1 << PRECISION).ilog2() - PRECISION;
        Self(((shift as usize) << PRECISION) + (value >> shift) as usize)
    }

    fn highest(self) -> u64 {
        let shift = (self.0 >> PRECISION).saturating_sub(1);
        ((self.0 - (shift << PRECISION)) as u64) << shift | ((1 << shift) - 1)
    }
}

/// It grows only as far as its highest value.
#[derive(Clone, Default)]
pub struct Histogram(Vec<u64>);

impl Histogram {
    #[inline]
    pub fn add(&mut self, bucket: Bucket, count: u64) {
        match self.0.get_mut(bucket.0) {
            Some(total) => *total += count,
            None => self.grow(bucket, count),
        }
    }

    #[cold]
    fn grow(&mut self, bucket: Bucket, count: u64) {
        self.0.resize(bucket.0, 0);
        self.0.push(count);
    }

    /// Takes in the values of another.
    pub fn absorb(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(count, more)| *count += more);
    }

    /// The values that were added after it was `earlier`.
    pub fn since(&self, earlier: &Self) -> Self {
        let counts = self.0.iter().zip(earlier.0.iter().chain(std::iter::repeat(&0)));
        Self(counts.map(|(count, &before)| count.saturating_sub(before)).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn total(&self) -> u64 {
        self.0.iter().sum()
    }

    /// For each bucket in use: its highest value, and how many values are no higher.
    pub fn cumulative(&self) -> impl Iterator<Item = (u64, u64)> {
        let used = self.0.iter().enumerate().filter(|&(_, &count)| count > 0);
        used.scan(0, |sum, (index, count)| {
            *sum += count;
            Some((Bucket(index).highest(), *sum))
        })
    }

    /// A value that at least this percentage of the values do not exceed.
    pub fn percentile(&self, percent: f64) -> u64 {
        let total = self.total();
        let rank = total.min((percent * total as f64 / 100.0).ceil() as u64);
        self.cumulative().find(|&(_, count)| count >= rank).map_or(0, |(value, _)| value)
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::SmallRng};

    use super::*;

    #[test]
    fn percentiles_are_just_above_those_of_a_sorted_list() {
        let mut random = SmallRng::seed_from_u64(1);
        let mut values = vec![0, u64::MAX];
        values.resize_with(1000, || random.random::<u64>() >> random.random_range(0..64));
        let mut histogram = Histogram::default();
        values.iter().for_each(|&value| histogram.add(Bucket::of(value), 3));
        values.sort_unstable();
        assert_eq!((histogram.total(), histogram.percentile(0.0)), (3000, 0));
        for percent in 1..=100 {
            let (exact, found) = (values[percent * 10 - 1], histogram.percentile(percent as f64));
            assert!(found >= exact && found - exact <= exact >> PRECISION, "{exact} {found}");
        }
    }
}
