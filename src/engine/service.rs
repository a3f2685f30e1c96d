//! Services: parts of the server, in the layers above, that work between turns. Keeping data in
//! files is one.

use std::any::Any;
use std::rc::Rc;

use super::Engine;
use crate::base::clock::Millis;

/// A thread that works for a service wakes the server's task, which leads to `end_turn`.
pub trait Service: Any {
    /// The commands of a turn have run. It is also called from inside a long script.
    fn end_turn(&self, engine: &mut Engine);

    /// Does one short slice of work, between units. True if more can be done at once. It is called
    /// on every tick, and sooner after [`Engine::want_upkeep_by`].
    fn upkeep(&self, engine: &mut Engine) -> bool;

    /// The settings have changed.
    fn configure(&self, engine: &mut Engine);
}

pub(super) struct Services {
    all: Vec<Rc<dyn Service>>,
    pub(super) due: Millis,
}

impl Default for Services {
    fn default() -> Self {
        Self { all: Vec::new(), due: Millis::MAX }
    }
}

impl Engine {
    pub fn add_service(&mut self, service: Rc<dyn Service>) {
        self.services.all.push(service);
    }

    pub fn service<S: Service>(&self) -> Option<Rc<S>> {
        self.services
            .all
            .iter()
            .find_map(|service| (service.clone() as Rc<dyn Any>).downcast().ok())
    }

    pub fn want_upkeep_by(&mut self, time: Millis) {
        self.services.due = self.services.due.min(time);
    }

    /// Ends a turn of commands, after which the woken clients are to be attended to.
    #[inline]
    pub fn end_turn(&mut self) {
        self.clients.end_turn();
        self.each_service(|service, engine| service.end_turn(engine));
    }

    pub(super) fn run_services(&mut self) -> bool {
        let mut has_more = false;
        self.services.due = Millis::MAX;
        self.each_service(|service, engine| has_more |= service.upkeep(engine));
        has_more
    }

    #[inline]
    pub(super) fn each_service(&mut self, mut action: impl FnMut(&dyn Service, &mut Self)) {
        for index in 0..self.services.all.len() {
            action(&*self.services.all[index].clone(), self);
        }
    }
}
