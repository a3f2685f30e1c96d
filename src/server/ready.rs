//! Which connections tokio has found ready. One task serves them all, so that it can also do so
//! from inside a long script, where no other task could run.

use std::sync::Arc;
use std::task::{Wake, Waker};

use parking_lot::Mutex;

struct Queue<K> {
    keys: Vec<K>,
    task: Option<Waker>,
}

/// Wakers must be able to cross threads, hence the lock. It is never contended.
#[derive(Clone)]
pub struct Ready<K>(Arc<Mutex<Queue<K>>>);

impl<K> Default for Ready<K> {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(Queue { keys: Vec::new(), task: None })))
    }
}

impl<K: Copy + Send + Sync + 'static> Ready<K> {
    /// A waker that queues `key`.
    pub fn waker(&self, key: K) -> Waker {
        Arc::new(Wakeup { ready: self.clone(), key }).into()
    }

    /// Moves the queued keys to `keys`, and has `task` woken for the next one.
    pub fn take(&self, keys: &mut Vec<K>, task: &Waker) {
        let mut queue = self.0.lock();
        keys.append(&mut queue.keys);
        queue.task = Some(task.clone());
    }
}

struct Wakeup<K> {
    ready: Ready<K>,
    key: K,
}

impl<K: Copy> Wake for Wakeup<K> {
    fn wake(self: Arc<Self>) {
        let mut queue = self.ready.0.lock();
        queue.keys.push(self.key);
        if let Some(task) = queue.task.take() {
            task.wake();
        }
    }
}
