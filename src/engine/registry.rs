//! Which clients listen to which names, both ways round: for channels, patterns and key prefixes.

use std::rc::Rc;

use ahash::{HashMap, RandomState};
use indexmap::{IndexMap, IndexSet};

use super::ClientKey;

pub type Name = Rc<[u8]>;

/// Holds no name without a listener, and no client without a name.
#[derive(Default)]
pub struct Registry {
    by_name: IndexMap<Name, IndexSet<ClientKey, RandomState>, RandomState>,
    by_client: HashMap<ClientKey, IndexSet<Name, RandomState>>,
}

impl Registry {
    pub fn names(&self) -> impl ExactSizeIterator<Item = &Name> {
        self.by_name.keys()
    }

    pub fn names_of(&self, client: ClientKey) -> impl Iterator<Item = &Name> {
        self.by_client.get(&client).into_iter().flatten()
    }

    pub fn count_of(&self, client: ClientKey) -> usize {
        self.by_client.get(&client).map_or(0, IndexSet::len)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.by_name.is_empty()
    }

    pub fn listeners(&self, name: &[u8]) -> impl ExactSizeIterator<Item = ClientKey> {
        let listeners = self.by_name.get(name).map(IndexSet::as_slice);
        listeners.unwrap_or_default().iter().copied()
    }

    /// False if the client had the name already.
    pub(super) fn add(&mut self, client: ClientKey, name: &[u8]) -> bool {
        let entry = self.by_name.entry(name.into());
        self.by_client.entry(client).or_default().insert(entry.key().clone());
        entry.or_default().insert(client)
    }

    /// False if the client did not have the name.
    pub(super) fn remove(&mut self, client: ClientKey, name: &[u8]) -> bool {
        let Some(names) = self.by_client.get_mut(&client) else { return false };
        let had_it = names.swap_remove(name);
        if had_it {
            if names.is_empty() {
                self.by_client.remove(&client);
            }
            self.remove_listener(client, name);
        }
        had_it
    }

    pub(super) fn remove_client(&mut self, client: ClientKey) {
        for name in self.by_client.remove(&client).into_iter().flatten() {
            self.remove_listener(client, &name);
        }
    }

    fn remove_listener(&mut self, client: ClientKey, name: &[u8]) {
        let listeners = &mut self.by_name[name];
        listeners.swap_remove(&client);
        if listeners.is_empty() {
            self.by_name.swap_remove(name);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn agrees_with_a_set_of_pairs() {
        let mut random = SmallRng::seed_from_u64(1);
        let (mut registry, mut model) = (Registry::default(), BTreeSet::new());
        for _ in 0..5000 {
            let (client, name) = (ClientKey(random.random_range(0..4)), random.random_range(0..6));
            match random.random_range(0..9) {
                0 => {
                    registry.remove_client(client);
                    model.retain(|pair: &(ClientKey, u8)| pair.0 != client);
                }
                1..5 => {
                    registry.remove(client, &[name]);
                    model.remove(&(client, name));
                }
                _ => {
                    registry.add(client, &[name]);
                    model.insert((client, name));
                }
            }
            let pairs = |name: &Name| registry.listeners(name).map(|key| (key, name[0])).collect();
            let by_name: Vec<Vec<_>> = registry.names().map(pairs).collect();
            assert!(by_name.iter().all(|pairs| !pairs.is_empty()));
            assert_eq!(BTreeSet::from_iter(by_name.concat()), model);
            let by_client = (0..4)
                .map(ClientKey)
                .flat_map(|client| registry.names_of(client).map(move |name| (client, name[0])));
            assert_eq!(by_client.collect::<BTreeSet<_>>(), model);
        }
    }
}
