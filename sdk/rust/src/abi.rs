//! Version 1 of the ABI: the imports, and what is behind the exports of `register!`.

use std::cell::{Cell, RefCell};
use std::ops::Range;

use crate::{Json, Message, Plugin, Point, Verdict, quote};

mod import {
    #[link(wasm_import_module = "mcphost_v1")]
    unsafe extern "C" {
        pub fn output(text: *const u8, size: usize);
        pub fn log(text: *const u8, size: usize);
        pub fn facts(text: *const u8, size: usize);
        pub fn marker(
            label: *const u8,
            label_size: usize,
            value: *const u8,
            size: usize,
            buffer: *mut u8,
            capacity: usize,
        ) -> usize;
        pub fn state_get(key: *const u8, size: usize, buffer: *mut u8, capacity: usize) -> usize;
        pub fn state_set(key: *const u8, key_size: usize, value: *const u8, size: usize);
        pub fn arguments(buffer: *mut u8, capacity: usize) -> usize;
    }
}

// SAFETY, for each call of an import: the host touches only the slices that it is given, and only until it returns.

fn output(text: &str) {
    unsafe { import::output(text.as_ptr(), text.len()) }
}

pub(crate) fn log(line: &str) {
    unsafe { import::log(line.as_ptr(), line.len()) }
}

pub(crate) fn facts(object: &str) {
    unsafe { import::facts(object.as_ptr(), object.len()) }
}

pub(crate) fn marker(label: &str, value: &str) -> String {
    text(receive(|buffer, capacity| unsafe {
        import::marker(
            label.as_ptr(),
            label.len(),
            value.as_ptr(),
            value.len(),
            buffer,
            capacity,
        )
    }))
}

pub(crate) fn state(key: &[u8]) -> Vec<u8> {
    receive(|buffer, capacity| unsafe {
        import::state_get(key.as_ptr(), key.len(), buffer, capacity)
    })
}

pub(crate) fn set_state(key: &[u8], value: &[u8]) {
    unsafe { import::state_set(key.as_ptr(), key.len(), value.as_ptr(), value.len()) }
}

pub(crate) fn arguments() -> String {
    text(receive(|buffer, capacity| unsafe {
        import::arguments(buffer, capacity)
    }))
}

/// Calls an import that gives bytes, and again if they did not fit.
fn receive(give: impl Fn(*mut u8, usize) -> usize) -> Vec<u8> {
    let mut buffer = vec![0; 128];
    let size = give(buffer.as_mut_ptr(), buffer.len());
    let fitted = size <= buffer.len();
    buffer.resize(size, 0);
    if !fitted {
        give(buffer.as_mut_ptr(), size);
    }
    buffer
}

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).expect("mcphost gives UTF-8")
}

/// A plugin, with the buffer that the host fills before each call.
pub struct Instance<P> {
    plugin: RefCell<Option<P>>,
    input: Cell<Vec<u8>>,
}

impl<P: Plugin> Instance<P> {
    #[allow(clippy::new_without_default)]
    pub const fn new() -> Self {
        Instance {
            plugin: RefCell::new(None),
            input: Cell::new(Vec::new()),
        }
    }

    pub fn alloc(&self, size: usize) -> *mut u8 {
        let mut input = vec![0; size];
        let address = input.as_mut_ptr();
        self.input.set(input);
        address
    }

    pub fn configure(&self, settings: Range<usize>) -> i32 {
        std::panic::set_hook(Box::new(|panic| log(&panic.to_string())));
        match P::new(part(&self.input.take(), settings)) {
            Ok(plugin) => {
                let points: Vec<_> = plugin
                    .points()
                    .iter()
                    .map(|point| quote(point.name()))
                    .collect();
                if !points.is_empty() {
                    output(&format!(r#"{{"on":[{}]}}"#, points.join(",")));
                }
                self.plugin.replace(Some(plugin));
                0
            }
            Err(cause) => {
                output(&cause);
                1
            }
        }
    }

    pub fn filter(&self, meta: Range<usize>, message: Range<usize>) -> i32 {
        let input = self.input.take();
        let meta = part(&input, meta);
        let [point, from, kind, method, server, tool] =
            ["point", "from", "kind", "method", "server", "tool"]
                .map(|name| meta.get(name).as_str().unwrap_or_default());
        let point = [Point::Call, Point::Result]
            .into_iter()
            .find(|known| known.name() == point)
            .unwrap_or_default();
        let raw = part(&input, message).raw();
        let message = Message {
            point,
            from: &from,
            kind: &kind,
            method: &method,
            server: &server,
            tool: &tool,
            raw,
        };
        let (status, text) = match self
            .plugin
            .borrow_mut()
            .as_mut()
            .expect("configure comes first")
            .filter(&message)
        {
            Verdict::Pass => return 0,
            Verdict::Replace(message) => (1, message),
            Verdict::Deny(reason) => (2, reason),
            Verdict::Ask(reason) => (3, reason),
        };
        output(&text);
        status
    }
}

/// Returns the part of the input that lies at these addresses.
fn part(input: &[u8], addresses: Range<usize>) -> Json<'_> {
    let start = addresses.start - input.as_ptr() as usize;
    Json::trusted(
        std::str::from_utf8(&input[start..][..addresses.len()]).expect("mcphost gives UTF-8"),
    )
}
