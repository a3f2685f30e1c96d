//! The slab against a list of the blocks in use.

use rand::{RngExt, SeedableRng, rngs::SmallRng};

use super::*;

#[test]
fn each_footprint_has_a_class_of_its_own_and_wastes_little() {
    let mut sizes = [0; CLASSES];
    for size in 1..=LARGEST {
        let taken = footprint(size);
        assert!(taken >= size && taken <= 8.max(size + 3).max(size + size / 16));
        assert_eq!(footprint(taken), taken);
        assert!([0, taken].contains(&std::mem::replace(&mut sizes[class(taken)], taken)));
    }
}

#[test]
fn blocks_never_overlap_and_empty_pages_are_released_and_reused() {
    let mut random = SmallRng::seed_from_u64(1);
    let mut slab = Slab::new();
    let mut live: Vec<(NonNull<u8>, usize, u8)> = Vec::new();
    for allocating_share in [0.9, 0.5, 0.0, 0.9, 0.0] {
        for _ in 0..60_000 {
            if random.random_bool(allocating_share) {
                let most = [64, LARGEST][random.random_range(0..2)];
                let (size, fill) = (footprint(random.random_range(1..=most)), random.random());
                let block = slab.allocate(size);
                assert!(block.addr().get().is_multiple_of(layout(size).align()));
                // SAFETY: the block is `size` bytes long.
                unsafe { block.write_bytes(fill, size) };
                live.push((block, size, fill));
            } else if !live.is_empty() {
                let (block, size, fill) = live.swap_remove(random.random_range(0..live.len()));
                // SAFETY: the block is live and filled, and leaves the model here.
                unsafe {
                    assert!(std::slice::from_raw_parts(block.as_ptr(), size) == vec![fill; size]);
                    slab.free(block, size);
                }
            }
        }
        assert_eq!(slab.used, live.iter().map(|(_, size, _)| size).sum::<usize>());
        slab.unmap_empty_arenas();
    }
    assert_eq!((slab.used, slab.spare_count), (0, 0));
    slab.unmap_empty_arenas();
    assert!(slab.open_count == 0 && slab.mapped_count <= ARENA_PAGES);
    assert!(slab.classes.iter().all(|class| class.with_room.is_null() && class.pages == 0));
}
