//! A thread that waits for the disk in the engine's place, doing its tasks in order.

use std::cell::OnceCell;
use std::io;
use std::rc::Rc;
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::task::Waker;
use std::thread;

type Tasks = Sender<Box<dyn FnOnce() + Send>>;

/// The thread starts when it is first needed: while another thread shares the process's descriptors,
/// the system counts references to a socket on each read and write.
#[derive(Clone)]
pub struct Worker {
    tasks: Rc<OnceCell<Tasks>>,
    waker: Waker,
}

/// The outcome of a task, once there is one. Dropping it does not stop the task.
pub struct Task<T>(Receiver<io::Result<T>>);

impl Worker {
    /// `waker` is woken after each task. The thread ends with the last handle on it.
    pub fn new(waker: Waker) -> Self {
        Self { tasks: Rc::default(), waker }
    }

    /// Starts the thread, unless it is running.
    pub fn start(&self) -> io::Result<&Tasks> {
        if let Some(tasks) = self.tasks.get() {
            return Ok(tasks);
        }
        let ((sender, tasks), waker): ((Tasks, _), _) = (mpsc::channel(), self.waker.clone());
        thread::Builder::new().name("disk".into()).spawn(move || {
            for task in tasks {
                task();
                waker.wake_by_ref();
            }
        })?;
        Ok(self.tasks.get_or_init(|| sender))
    }

    pub fn run<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> Task<T> {
        let (sender, outcome) = mpsc::sync_channel(1);
        match self.start() {
            // If the thread is gone, the task says so.
            Ok(tasks) => _ = tasks.send(Box::new(move || _ = sender.send(task()))),
            Err(error) => {
                _ = sender.send(Err(error));
                self.waker.wake_by_ref();
            }
        }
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
