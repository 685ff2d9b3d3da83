//! A stand-in for mcphost under `cargo test`. Each thread, and so each test, has its own.

use std::cell::RefCell;
use std::collections::HashMap;

#[derive(Default)]
struct Session {
    arguments: String,
    facts: String,
    state: HashMap<Vec<u8>, Vec<u8>>,
}

thread_local!(static SESSION: RefCell<Session> = RefCell::default());

/// Sets what [`arguments`](crate::arguments) returns.
pub fn set_arguments(object: &str) {
    SESSION.with_borrow_mut(|session| session.arguments = object.into());
}

/// Takes what the plugin last gave to [`facts`](crate::facts), which is empty if it gave nothing.
pub fn take_facts() -> String {
    SESSION.with_borrow_mut(|session| std::mem::take(&mut session.facts))
}

pub(crate) mod host {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

    use super::SESSION;
    use crate::Json;

    pub fn log(line: &str) {
        eprintln!("{line}");
    }

    pub fn facts(object: &str) {
        assert!(
            Json::parse(object).is_some_and(Json::is_object),
            "facts are a JSON object, and these are not: {object}"
        );
        SESSION.with_borrow_mut(|session| session.facts = object.into());
    }

    /// Has the shape of a real marker, but other digits.
    pub fn marker(label: &str, value: &str) -> String {
        let is_label = (1..=32).contains(&label.len())
            && label
                .bytes()
                .all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_'));
        assert!(
            is_label,
            "a label has 1 to 32 lower-case letters, digits, - and _, and this does not: {label}"
        );
        format!(
            "[REDACTED:plugin.{label}:{:016x}]",
            BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
        )
    }

    pub fn state(key: &[u8]) -> Vec<u8> {
        SESSION.with_borrow(|session| session.state.get(key).cloned().unwrap_or_default())
    }

    pub fn set_state(key: &[u8], value: &[u8]) {
        SESSION.with_borrow_mut(|session| session.state.insert(key.into(), value.into()));
    }

    pub fn arguments() -> String {
        SESSION.with_borrow(|session| session.arguments.clone())
    }
}
