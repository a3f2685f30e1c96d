//! How the cluster's thread has things done on the engine's.

use std::sync::mpsc::Sender;
use std::task::Waker;

use tokio::sync::oneshot;

use super::view::View;
use crate::engine::Engine;

/// It is tried at the end of each turn, until it returns true.
pub type Errand = Box<dyn FnMut(&mut View, &mut Engine) -> bool + Send>;

/// Errands start in the order in which they are left.
pub struct Desk {
    pub errands: Sender<Errand>,
    pub engine: Waker,
}

impl Desk {
    fn leave(&self, errand: Errand) {
        // The engine is gone only when the process is ending.
        _ = self.errands.send(errand);
        self.engine.wake_by_ref();
    }

    pub fn tell(&self, action: impl FnOnce(&mut View, &mut Engine) + Send + 'static) {
        let mut action = Some(action);
        self.leave(Box::new(move |view, engine| {
            action.take().into_iter().for_each(|action| action(view, engine));
            true
        }));
    }

    /// Changes what commands are routed by.
    pub fn adjust(&self, change: impl FnOnce(&mut View) + Send + 'static) {
        self.tell(|view, engine| {
            change(view);
            view.take_effect(engine);
        });
    }

    /// Waits until `attempt` gives something. It is not tried again once this future is dropped.
    pub async fn until<T: Send + 'static>(
        &self,
        mut attempt: impl FnMut(&mut View, &mut Engine) -> Option<T> + Send + 'static,
    ) -> T {
        let (sender, receiver) = oneshot::channel();
        let mut sender = Some(sender);
        self.leave(Box::new(move |view, engine| {
            let Some(waiting) = sender.take().filter(|sender| !sender.is_closed()) else {
                return true;
            };
            match attempt(view, engine) {
                Some(answer) => _ = waiting.send(answer),
                None => sender = Some(waiting),
            }
            sender.is_none()
        }));
        match receiver.await {
            Ok(answer) => answer,
            Err(_) => std::future::pending().await,
        }
    }

    /// It may run from inside a long script, or while data loads.
    pub async fn ask<T: Send + 'static>(
        &self,
        mut question: impl FnMut(&mut View, &mut Engine) -> T + Send + 'static,
    ) -> T {
        self.until(move |view, engine| Some(question(view, engine))).await
    }

    /// As `ask`, for what reads or changes keys.
    pub async fn between_commands<T: Send + 'static>(
        &self,
        mut action: impl FnMut(&mut View, &mut Engine) -> T + Send + 'static,
    ) -> T {
        self.until(move |view, engine| {
            (!engine.is_inside_command() && !engine.is_loading).then(|| {
                engine.read_clock();
                action(view, engine)
            })
        })
        .await
    }

    /// Waits until the keys of a slot can be counted and listed at no cost.
    pub async fn index_slots(&self) {
        while !self.between_commands(|_, engine| engine.db.index_slots_some()).await {}
    }
}
