//! The SDK for mcphost plugins written in Rust. A plugin is a type that implements [`Plugin`],
//! in a `cdylib` with a `manifest.json` beside its `Cargo.toml`. Name it to [`register!`], and build it with
//!
//! ```sh
//! cargo build --release --target wasm32-unknown-unknown
//! ```
//!
//! That target discards what `println!` prints, so use [`log`]. A panic is logged, and refuses that one message.

#[doc(hidden)]
#[cfg(target_arch = "wasm32")]
pub mod abi;
mod json;
mod rewrite;
mod spelling;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;

#[cfg(target_arch = "wasm32")]
use abi as host;
#[cfg(not(target_arch = "wasm32"))]
use testing::host;

pub use json::Json;
pub use spelling::quote;

/// A filter of messages. mcphost may start a new one at any time, so keep what must last in [`state`].
pub trait Plugin: Sized {
    /// Reads the operator's settings, which fit the manifest's schema. An error keeps mcphost from starting.
    fn new(settings: Json) -> Result<Self, String>;

    /// Judges one message.
    fn filter(&mut self, message: &Message) -> Verdict;

    /// Chooses among the points of the manifest. With none, the plugin gets all of those.
    fn points(&self) -> &[Point] {
        &[]
    }
}

/// A class of messages. Each message is in exactly one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Point {
    /// A `tools/call` request.
    Call,
    /// Its result or error, also inside a task.
    Result,
    /// All others, in both directions.
    #[default]
    Message,
}

impl Point {
    /// Returns the point's name in a manifest.
    pub fn name(self) -> &'static str {
        match self {
            Point::Call => "call",
            Point::Result => "result",
            Point::Message => "message",
        }
    }
}

/// One JSON-RPC message on its way.
#[derive(Clone, Copy, Debug, Default)]
pub struct Message<'a> {
    pub point: Point,
    /// `client` or `server`.
    pub from: &'a str,
    /// `request`, `notification` or `response`.
    pub kind: &'a str,
    /// A response has its request's.
    pub method: &'a str,
    /// The server's name.
    pub server: &'a str,
    /// The tool's name, for a call or a result.
    pub tool: &'a str,
    /// The whole message, as JSON.
    pub raw: &'a str,
}

impl<'a> Message<'a> {
    /// Returns the value at a JSON Pointer, such as `/params/arguments/path`.
    pub fn pointer(&self, pointer: &str) -> Json<'a> {
        Json::trusted(self.raw).pointer(pointer)
    }

    /// Passes the message's texts through `edit`, in order. Returns [`Verdict::Pass`] if none changed, and otherwise a
    /// replacement that differs only inside the changed strings: numbers, keys, their order and escapes all stay.
    ///
    /// The texts are every string in a call's arguments, in `structuredContent`, and in the `data` of an error or a log
    /// entry; and elsewhere each `text`, `title`, `description`, `message`, `statusMessage`, `instructions` and `systemPrompt`.
    pub fn rewrite(&self, edit: impl FnMut(&str) -> String) -> Verdict {
        self.rewrite_at(&[], edit)
    }

    /// Is [`rewrite`](Self::rewrite) for the strings at or below some JSON Pointers, in which `*` is any one key or index.
    /// It too leaves out keys, base64 payloads, and the protocol's ids, cursors, progress tokens and `requestState`.
    pub fn rewrite_at(&self, pointers: &[&str], edit: impl FnMut(&str) -> String) -> Verdict {
        rewrite::rewrite(self.raw, pointers, edit).map_or(Verdict::Pass, Verdict::Replace)
    }
}

/// What is to become of a message.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Verdict {
    /// Forward it as it is.
    Pass,
    /// Forward this whole message in its place. It must have the same kind, id, method and tool name.
    Replace(String),
    /// Refuse it. The model reads the reason.
    Deny(String),
    /// Let a call go on only if a person approves it. This is an error at the other points.
    Ask(String),
}

/// Writes a line to mcphost's log. Unlike the functions below, it also works outside [`Plugin::filter`].
pub fn log(line: &str) {
    host::log(line)
}

/// Gives policies a JSON object about this message, as `input.facts.NAME`. Use [`quote`] for the strings in it.
pub fn facts(object: &str) {
    host::facts(object)
}

/// Returns a marker to put where `value` was cut or masked. mcphost refuses a call that would save it.
/// The label has 1 to 32 lower-case letters, digits, `-` and `_`.
pub fn marker(label: &str, value: &str) -> String {
    host::marker(label, value)
}

/// Returns a value of the plugin's state, which lasts for the session. It is empty if the key is not set.
pub fn state(key: impl AsRef<[u8]>) -> Vec<u8> {
    host::state(key.as_ref())
}

/// Sets a key of the plugin's state, or removes it if the value is empty.
pub fn set_state(key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) {
    host::set_state(key.as_ref(), value.as_ref())
}

/// Returns the arguments of the call that a result answers, for [`Json::parse`]. It is empty at the other points.
pub fn arguments() -> String {
    host::arguments()
}

/// Makes a type that implements [`Plugin`] the plugin, and puts the crate's `manifest.json` in the module.
#[macro_export]
macro_rules! register {
    ($plugin:ty) => {
        #[cfg(target_arch = "wasm32")]
        const _: () = {
            const TEXT: &[u8] = include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/manifest.json"));

            #[unsafe(link_section = "mcphost_v1_manifest")]
            static MANIFEST: [u8; TEXT.len()] = *TEXT.first_chunk().unwrap();

            thread_local!(static INSTANCE: $crate::abi::Instance<$plugin> = const { $crate::abi::Instance::new() });

            #[unsafe(no_mangle)]
            extern "C" fn mcphost_v1_alloc(size: usize) -> *mut u8 {
                INSTANCE.with(|instance| instance.alloc(size))
            }

            #[unsafe(no_mangle)]
            extern "C" fn mcphost_v1_configure(settings: usize, size: usize) -> i32 {
                INSTANCE.with(|instance| instance.configure(settings..settings + size))
            }

            #[unsafe(no_mangle)]
            extern "C" fn mcphost_v1_filter(meta: usize, meta_size: usize, message: usize, size: usize) -> i32 {
                INSTANCE.with(|instance| instance.filter(meta..meta + meta_size, message..message + size))
            }
        };

        // Outside wasm nothing else uses the plugin, which the compiler would report.
        #[cfg(not(target_arch = "wasm32"))]
        const _: fn($crate::Json) -> bool = |settings| <$plugin as $crate::Plugin>::new(settings).is_ok();
    };
}
