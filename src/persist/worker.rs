//! A thread that waits for the disk in the engine's place, doing its tasks in order.

use std::io;
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::task::Waker;
use std::thread;

#[derive(Clone)]
pub struct Worker(Sender<Box<dyn FnOnce() + Send>>);

/// The outcome of a task, once there is one. Dropping it does not stop the task.
pub struct Task<T>(Receiver<io::Result<T>>);

impl Worker {
    /// `waker` is woken after each task. The thread ends with the last handle on it.
    pub fn start(waker: Waker) -> io::Result<Self> {
        let (sender, tasks) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
        thread::Builder::new().name("disk".into()).spawn(move || {
            for task in tasks {
                task();
                waker.wake_by_ref();
            }
        })?;
        Ok(Self(sender))
    }

    pub fn run<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> Task<T> {
        let (sender, outcome) = mpsc::sync_channel(1);
        // If the thread is gone, the task says so.
        _ = self.0.send(Box::new(move || _ = sender.send(task())));
        Task(outcome)
    }
}

impl<T> Task<T> {
    /// The outcome, if it is there or `waits` says to wait for it. It is given once.
    #[inline]
    pub fn outcome(&self, waits: bool) -> Option<io::Result<T>> {
        match if waits { self.0.recv().map_err(Into::into) } else { self.0.try_recv() } {
            Ok(outcome) => Some(outcome),
            Err(TryRecvError::Empty) => None,
            Err(TryRecvError::Disconnected) => {
                Some(Err(io::Error::other("the disk thread failed")))
            }
        }
    }
}
