//! Reads JSON in place.

use std::borrow::Cow;
use std::ops::Range;

use crate::spelling::unescape;

/// A view of a JSON value, with its numbers, key order and escapes as they were sent. A look-up that finds nothing
/// returns a view for which [`exists`](Self::exists) is false, so look-ups can be chained.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Json<'a>(&'a str);

impl<'a> Json<'a> {
    /// Returns a view of `text`, if that is one JSON value.
    pub fn parse(text: &'a str) -> Option<Self> {
        is_valid(text).then(|| Self::trusted(text))
    }

    pub(crate) fn trusted(text: &'a str) -> Self {
        Json(text.trim_ascii())
    }

    /// Returns the value's own text.
    pub fn raw(self) -> &'a str {
        self.0
    }

    pub fn exists(self) -> bool {
        !self.0.is_empty()
    }

    pub fn is_object(self) -> bool {
        self.0.starts_with('{')
    }

    pub fn is_array(self) -> bool {
        self.0.starts_with('[')
    }

    pub fn as_str(self) -> Option<Cow<'a, str>> {
        self.0.strip_prefix('"')?.strip_suffix('"').map(unescape)
    }

    pub fn as_bool(self) -> Option<bool> {
        self.0.parse().ok()
    }

    /// Returns the nearest `f64`. For all the digits of a large integer, parse [`raw`](Self::raw).
    pub fn as_f64(self) -> Option<f64> {
        self.0.parse().ok()
    }

    /// Returns a member of an object.
    pub fn get(self, key: &str) -> Self {
        self.members()
            .find(|(name, _)| name == key)
            .map(|(_, value)| value)
            .unwrap_or_default()
    }

    /// Returns the value at a JSON Pointer. Panics if the pointer is not empty and does not start with `/`.
    pub fn pointer(self, pointer: &str) -> Self {
        split_pointer(pointer)
            .iter()
            .fold(self, |value, name| match as_index(name) {
                Some(index) if value.is_array() => value.elements().nth(index).unwrap_or_default(),
                _ => value.get(name),
            })
    }

    /// Returns the members of an object in order, and none for any other value.
    pub fn members(self) -> impl Iterator<Item = (Cow<'a, str>, Self)> {
        let mut parts = self.parts('{');
        std::iter::from_fn(move || Some((parts.next()?.as_str()?, parts.next()?)))
    }

    /// Returns the elements of an array, and none for any other value.
    pub fn elements(self) -> impl Iterator<Item = Self> {
        self.parts('[')
    }

    /// Returns the keys and values directly within this value, if it starts with `opening`.
    fn parts(self, opening: char) -> impl Iterator<Item = Self> {
        let inside = self.0.strip_prefix(opening).unwrap_or("");
        let (mut depth, mut start) = (0, 0);
        tokens(inside).filter_map(move |token| {
            if depth == 0 {
                start = token.start;
            }
            match inside.as_bytes()[token.start] {
                b',' | b':' => return None,
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth -= 1,
                _ => {}
            }
            (depth == 0).then(|| Json(&inside[start..token.end]))
        })
    }
}

/// Returns where each string, word and punctuation mark is. If the text is not JSON, they mean nothing.
pub(crate) fn tokens(text: &str) -> impl Iterator<Item = Range<usize>> {
    let bytes = text.as_bytes();
    let mut at = 0;
    std::iter::from_fn(move || {
        let start = at + bytes[at..].iter().position(|&c| !is_space(c))?;
        at = start + 1;
        if bytes[start] == b'"' {
            while at < bytes.len() && bytes[at] != b'"' {
                at += if bytes[at] == b'\\' { 2 } else { 1 };
            }
            at = bytes.len().min(at + 1);
        } else if !is_punctuation(bytes[start]) {
            at += bytes[at..]
                .iter()
                .take_while(|&&c| !is_space(c) && !is_punctuation(c))
                .count();
        }
        Some(start..at)
    })
}

fn is_space(c: u8) -> bool {
    matches!(c, b' ' | b'\t' | b'\n' | b'\r')
}

fn is_punctuation(c: u8) -> bool {
    matches!(c, b'{' | b'}' | b'[' | b']' | b',' | b':')
}

/// Panics on a malformed pointer, which would otherwise match nothing and let every message pass.
pub(crate) fn split_pointer(pointer: &str) -> Vec<String> {
    assert!(
        pointer.is_empty() || pointer.starts_with('/'),
        "the JSON Pointer {pointer:?} does not start with /"
    );
    pointer
        .split('/')
        .skip(1)
        .map(|name| name.replace("~1", "/").replace("~0", "~"))
        .collect()
}

/// Reads a name of a pointer as an index, which has no sign and no leading zero.
pub(crate) fn as_index(name: &str) -> Option<usize> {
    name.parse()
        .ok()
        .filter(|_| name == "0" || !name.starts_with(['0', '+']))
}

fn is_valid(text: &str) -> bool {
    #[derive(Clone, Copy)]
    enum Want {
        Value,
        Key,
        Colon,
        Comma,
    }
    let (mut want, mut closers, mut previous) = (Want::Value, Vec::new(), "");
    for token in tokens(text).map(|token| &text[token]) {
        let may_close = matches!(want, Want::Comma) || matches!(previous, "{" | "[");
        want = match (want, token, closers.last().copied()) {
            (_, _, Some(closer)) if token == closer && may_close => {
                closers.pop();
                Want::Comma
            }
            (Want::Value, "{", _) => {
                closers.push("}");
                Want::Key
            }
            (Want::Value, "[", _) => {
                closers.push("]");
                Want::Value
            }
            (Want::Value, "true" | "false" | "null", _) => Want::Comma,
            (Want::Value, _, _) if is_string(token) || is_number(token) => Want::Comma,
            (Want::Key, _, _) if is_string(token) => Want::Colon,
            (Want::Colon, ":", _) | (Want::Comma, ",", Some("]")) => Want::Value,
            (Want::Comma, ",", Some("}")) => Want::Key,
            _ => return false,
        };
        previous = token;
    }
    matches!(want, Want::Comma) && closers.is_empty()
}

fn is_string(token: &str) -> bool {
    let [b'"', inside @ .., b'"'] = token.as_bytes() else {
        return false;
    };
    let mut rest = inside;
    loop {
        rest = match rest {
            [] => return true,
            [
                b'\\',
                b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't',
                rest @ ..,
            ] => rest,
            [b'\\', b'u', a, b, c, d, rest @ ..]
                if [a, b, c, d].into_iter().all(u8::is_ascii_hexdigit) =>
            {
                rest
            }
            [b'\\' | 0..b' ', ..] => return false,
            [_, rest @ ..] => rest,
        }
    }
}

fn is_number(token: &str) -> bool {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|c| c.is_ascii_digit());
    let unsigned = token.strip_prefix('-').unwrap_or(token);
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, "0"));
    let exponent = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
    [whole, fraction, exponent].into_iter().all(is_digits)
        && (whole == "0" || !whole.starts_with('0'))
}

#[cfg(test)]
mod tests {
    use super::Json;

    #[test]
    fn only_json_parses() {
        for text in [
            "0",
            " -1.5E+3\r\n",
            r#""\u00e9\"é""#,
            "[]",
            "{}",
            r#"[{"a":[null,true]},{}]"#,
            &("[".repeat(99_999) + &"]".repeat(99_999)),
        ] {
            assert!(Json::parse(text).is_some(), "{text}");
        }
        let near_misses = r#"01 1. .5 +1 1e - NaN nul " "\" "\x" "\u12" "\é [ ] [1,] [,1] [1}  {"a"} {"a":} {"a":1,} {1:2} 1,2 [][] [1:2] é"#;
        for text in near_misses.split(' ').chain(["1 2", "\"\n\""]) {
            assert!(Json::parse(text).is_none(), "{text}");
        }
    }

    #[test]
    fn values_are_read_in_place() {
        let json = Json::parse(
            r#" {"a": [ 1e2, {"b\/": "x\n"}, [] ], "0": true, "n": 9007199254740993} "#,
        )
        .unwrap();
        assert_eq!(
            json.get("a").elements().map(Json::raw).collect::<Vec<_>>(),
            ["1e2", r#"{"b\/": "x\n"}"#, "[]"]
        );
        assert_eq!(json.pointer("/a/0").as_f64(), Some(100.0));
        assert_eq!(json.pointer("/a/1/b~1").as_str().as_deref(), Some("x\n"));
        assert_eq!(json.pointer("/0").as_bool(), Some(true));
        assert_eq!(json.get("n").raw(), "9007199254740993");
        for pointer in ["/A", "/a/3", "/a/01", "/a/+1", "/a/2/0", "/n/0"] {
            assert!(!json.pointer(pointer).exists(), "{pointer}");
        }
    }
}
