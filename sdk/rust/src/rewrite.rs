//! Finds the strings of a message that a plugin may change, in one pass.

use std::rc::Rc;

use crate::json::{as_index, split_pointer, tokens};
use crate::spelling::{respell, unescape};

/// Returns the message with its edits, or `None` if there were none.
pub(crate) fn rewrite(
    raw: &str,
    pointers: &[&str],
    mut edit: impl FnMut(&str) -> String,
) -> Option<String> {
    let scopes: Vec<_> = pointers
        .iter()
        .map(|pointer| split_pointer(pointer))
        .collect();
    let (mut path, mut wants_key) = (Path(Vec::new()), false);
    let (mut edited, mut copied) = (String::new(), 0);
    for token in tokens(raw) {
        match (&raw.as_bytes()[token.clone()], path.0.last_mut()) {
            ([opening @ (b'{' | b'[')], _) => {
                wants_key = *opening == b'{';
                path.enter(!wants_key);
            }
            ([b'}' | b']'], _) => {
                wants_key = false;
                path.0.pop();
            }
            (
                [b','],
                Some(Step {
                    index: Some(index), ..
                }),
            ) => *index += 1,
            ([b','], _) => wants_key = true,
            ([b'"', .., b'"'], Some(step)) if wants_key => {
                wants_key = false;
                step.key = unescape(&raw[token.start + 1..token.end - 1]).into();
            }
            ([b'"', .., b'"'], _) => {
                let spelt = &raw[token.start + 1..token.end - 1];
                let chosen = scopes.is_empty() && path.is_text()
                    || scopes.iter().any(|names| path.is_under(names));
                if !chosen || path.is_handle() || path.is_payload(spelt) {
                    continue;
                }
                let before = unescape(spelt);
                let after = edit(&before);
                if after != before {
                    edited.push_str(&raw[copied..token.start + 1]);
                    respell(&mut edited, &after, spelt);
                    copied = token.end - 1;
                }
            }
            _ => {}
        }
    }
    (copied > 0).then(|| edited + &raw[copied..])
}

/// Tells who defines the keys in a part of a message.
#[derive(Clone, Copy, PartialEq)]
enum Zone {
    Protocol,
    /// JSON Schema, in which any key may be the name of a property.
    Schema,
    /// A tool's own data, in which no key means anything to MCP.
    FreeForm,
}

/// Leads into one member or element.
struct Step {
    /// For an element, the key of its array.
    key: Rc<str>,
    index: Option<usize>,
    /// Of the object or array.
    zone: Zone,
}

/// Leads from the top of a message to one value.
struct Path(Vec<Step>);

impl Path {
    fn enter(&mut self, is_array: bool) {
        let key = self
            .0
            .last()
            .filter(|_| is_array)
            .map(|step| step.key.clone())
            .unwrap_or_default();
        self.0.push(Step {
            key,
            index: is_array.then_some(0),
            zone: self.zone(),
        });
    }

    fn key(&self) -> &str {
        self.0.last().map_or("", |step| &step.key)
    }

    fn zone(&self) -> Zone {
        match (self.0.as_slice(), self.key()) {
            ([.., last], _) if last.zone != Zone::Protocol => last.zone,
            (_, "structuredContent" | "data") => Zone::FreeForm,
            ([first, _], "arguments") if &*first.key == "params" => Zone::FreeForm,
            (_, key) if key.ends_with("Schema") => Zone::Schema,
            _ => Zone::Protocol,
        }
    }

    fn is_under(&self, names: &[String]) -> bool {
        let fits = |(step, name): (&Step, &String)| {
            name == "*"
                || step
                    .index
                    .map_or(*step.key == **name, |i| as_index(name) == Some(i))
        };
        self.0.len() >= names.len() && self.0.iter().zip(names).all(fits)
    }

    /// Reports whether a string here is for a model or a person to read.
    fn is_text(&self) -> bool {
        match self.key() {
            "title" | "description" => true,
            "text" | "message" | "statusMessage" | "instructions" | "systemPrompt" => {
                self.zone() != Zone::Schema
            }
            _ => self.zone() == Zone::FreeForm,
        }
    }

    /// Reports whether a string here must come back to its sender unchanged.
    fn is_handle(&self) -> bool {
        let names = [
            "jsonrpc",
            "id",
            "method",
            "requestId",
            "taskId",
            "cursor",
            "nextCursor",
            "progressToken",
            "requestState",
        ];
        names.contains(&self.key()) && self.zone() == Zone::Protocol
    }

    /// Reports whether a string here is binary. Servers also copy content blocks into structuredContent,
    /// where only the look of a string can tell.
    fn is_payload(&self, spelt: &str) -> bool {
        const MIN_PAYLOAD: usize = 40; // longer than any account number that happens to be valid base64
        match self.0.as_slice() {
            _ if !matches!(self.key(), "data" | "blob") => false,
            [.., holder, last]
                if last.zone == Zone::Protocol
                    && matches!(&*holder.key, "content" | "contents" | "resource") =>
            {
                true
            }
            _ => spelt.len() >= MIN_PAYLOAD && is_base64(&unescape(spelt)),
        }
    }
}

fn is_base64(text: &str) -> bool {
    text.len() % 4 == 0
        && text
            .trim_end_matches('=')
            .bytes()
            .all(|c| c.is_ascii_alphanumeric() || c == b'+' || c == b'/')
}
