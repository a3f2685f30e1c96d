//! A relay between two loopback ports, whose connections a test can cut or hold up.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use parking_lot::{Condvar, Mutex};

struct State {
    sockets: Vec<TcpStream>,
    /// How many more bytes may pass from the target.
    allowance: usize,
    is_closed: bool,
}

pub struct Proxy {
    pub port: u16,
    shared: Arc<(Mutex<State>, Condvar)>,
}

impl Proxy {
    pub fn to(target: u16) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let state = State { sockets: Vec::new(), allowance: usize::MAX, is_closed: false };
        let shared = Arc::new((Mutex::new(state), Condvar::new()));
        let proxy = Self { port: listener.local_addr().unwrap().port(), shared: shared.clone() };
        thread::spawn(move || {
            for near in listener.incoming().flatten().take_while(|_| !shared.0.lock().is_closed) {
                let Ok(far) = TcpStream::connect((Ipv4Addr::LOCALHOST, target)) else { continue };
                for (from, to, is_rationed) in [(&near, &far, false), (&far, &near, true)] {
                    let [from, to, kept] = [from, to, to].map(|socket| socket.try_clone().unwrap());
                    _ = kept.set_nodelay(true);
                    shared.0.lock().sockets.push(kept);
                    let ration = is_rationed.then(|| shared.clone());
                    thread::spawn(move || relay(from, to, ration));
                }
            }
        });
        proxy
    }

    /// Ends the connections that there are. New ones can be made.
    pub fn cut(&self) {
        self.shared
            .0
            .lock()
            .sockets
            .drain(..)
            .for_each(|socket| _ = socket.shutdown(Shutdown::Both));
    }

    /// Lets this many more bytes come from the target, and holds the rest.
    pub fn allow(&self, bytes: usize) {
        self.shared.0.lock().allowance = bytes;
        self.shared.1.notify_all();
    }
}

fn relay(mut from: TcpStream, mut to: TcpStream, ration: Option<Arc<(Mutex<State>, Condvar)>>) {
    let mut buffer = [0; 16 << 10];
    'open: while let Ok(count @ 1..) = from.read(&mut buffer) {
        let mut bytes = &buffer[..count];
        while !bytes.is_empty() {
            let mut len = bytes.len();
            if let Some((state, changed)) = ration.as_deref() {
                let mut state = state.lock();
                changed.wait_while(&mut state, |state| state.allowance == 0);
                len = len.min(state.allowance);
                state.allowance -= len;
            }
            if to.write_all(bytes.split_off(..len).unwrap()).is_err() {
                break 'open;
            }
        }
    }
    [from, to].iter().for_each(|socket| _ = socket.shutdown(Shutdown::Both));
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.0.lock().is_closed = true;
        self.cut();
        self.allow(usize::MAX);
        // This ends the wait for the next connection.
        _ = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port));
    }
}
