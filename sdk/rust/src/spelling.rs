//! The escapes of JSON strings.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

/// Returns `text` as a JSON string, with its quotes.
pub fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    respell(&mut quoted, text, "");
    quoted + "\""
}

/// Returns the text that the inside of a JSON string stands for.
pub(crate) fn unescape(spelt: &str) -> Cow<'_, str> {
    if !spelt.contains('\\') {
        return spelt.into();
    }
    let (mut text, mut copied) = (String::with_capacity(spelt.len()), 0);
    for (escape, c) in escapes(spelt) {
        text.push_str(&spelt[copied..escape.start]);
        text.push(c);
        copied = escape.end;
    }
    (text + &spelt[copied..]).into()
}

/// Adds `text` as the inside of a JSON string, with the escapes that `original` has. That keeps the bytes of
/// the parts which an edit has left alone.
pub(crate) fn respell(out: &mut String, text: &str, original: &str) {
    let (mut ascii, mut others) = ([None; 128], BTreeMap::new());
    for (escape, c) in escapes(original) {
        match ascii.get_mut(c as usize) {
            Some(chosen) => _ = chosen.get_or_insert(&original[escape]),
            None => _ = others.insert(c, &original[escape]),
        }
    }
    let mut copied = 0;
    for (at, c) in text.char_indices() {
        let chosen = ascii
            .get(c as usize)
            .copied()
            .unwrap_or_else(|| others.get(&c).copied());
        if chosen.is_none() && c >= ' ' && c != '"' && c != '\\' {
            continue;
        }
        out.push_str(&text[copied..at]);
        copied = at + c.len_utf8();
        match (chosen, "\"\\\n\r\t".find(c)) {
            (Some(escape), _) => out.push_str(escape),
            (None, Some(short)) => out.push_str(&r#"\"\\\n\r\t"#[2 * short..][..2]),
            (None, None) => out.push_str(&format!(r"\u{:04x}", c as u32)),
        }
    }
    out.push_str(&text[copied..]);
}

/// Returns where each escape is, with its meaning. Half a surrogate pair means U+FFFD.
fn escapes(spelt: &str) -> impl Iterator<Item = (Range<usize>, char)> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + spelt[end..].find('\\')?;
        let (c, size) = read_escape(&spelt[start..])?;
        end = start + size;
        Some((start..end, c))
    })
}

fn read_escape(text: &str) -> Option<(char, usize)> {
    let c = match text[1..].chars().next()? {
        'u' => {
            let units = std::iter::once(code_unit(text)?).chain(code_unit(&text[6..]));
            let c = char::decode_utf16(units)
                .next()?
                .unwrap_or(char::REPLACEMENT_CHARACTER);
            return Some((c, 6 * c.len_utf16()));
        }
        'b' => '\x08',
        'f' => '\x0c',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        c => c,
    };
    Some((c, 1 + c.len_utf8()))
}

fn code_unit(text: &str) -> Option<u16> {
    u16::from_str_radix(text.strip_prefix(r"\u")?.get(..4)?, 16).ok()
}
