//! Cuts the middle out of a long text. Its end stays, since that often has the total or the error.

const MARKER_START: &str = "[REDACTED:";

/// Keeps about `max_bytes` of the text, in whole lines where that loses little.
pub fn middle(text: &str, max_bytes: usize) -> String {
    const NOTICE_BYTES: usize = 150;
    if text.len() <= max_bytes.saturating_add(NOTICE_BYTES) {
        return text.into();
    }
    let slack = max_bytes / 20;
    let start = boundary(text, max_bytes - max_bytes / 10);
    let start = text[..start]
        .rfind('\n')
        .filter(|at| start - at <= slack)
        .map_or(start, |at| at + 1);
    let end = boundary(text, text.len() - max_bytes / 10).max(start);
    let end = text[end..]
        .find('\n')
        .filter(|&at| at <= slack)
        .map_or(end, |at| end + at + 1);

    let (head, cut, tail) = (&text[..start], &text[start..end], &text[end..]);
    let (bytes, lines, marker) = (cut.len(), cut.lines().count(), mcphost::marker("cut", cut));
    format!(
        "{head}[{bytes} bytes in {lines} lines are cut here; to see them, ask for less at a time: {marker}]\n{tail}"
    )
}

/// Returns the last place up to `at` that splits neither a character nor a marker.
fn boundary(text: &str, at: usize) -> usize {
    const MAX_MARKER: usize = 256;
    let starts_marker = |&i: &usize| text.as_bytes()[i..].starts_with(MARKER_START.as_bytes());
    let open_marker = (at.saturating_sub(MAX_MARKER)..at)
        .rev()
        .take_while(|&i| text.as_bytes()[i] != b']')
        .find(starts_marker);
    open_marker.unwrap_or_else(|| (0..=at).rfind(|&i| text.is_char_boundary(i)).unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::middle;

    #[test]
    fn whole_lines_are_cut() {
        let lines =
            |range: std::ops::Range<i32>| range.map(|i| format!("{i:06}\n")).collect::<String>();
        let marker = mcphost::marker("cut", &lines(128..986));
        let notice = format!(
            "[6006 bytes in 858 lines are cut here; to see them, ask for less at a time: {marker}]\n"
        );
        assert_eq!(
            middle(&lines(0..1000), 1000),
            lines(0..128) + &notice + &lines(986..1000)
        );
        assert_eq!(middle(&lines(0..1000), usize::MAX), lines(0..1000));
    }

    #[test]
    fn characters_and_markers_stay_whole() {
        let unit = "é😀[REDACTED:github-pat:0123456789abcdef]";
        for max_bytes in 1..1000 {
            let kept = middle(&unit.repeat(100), max_bytes);
            let (head, rest) =
                kept.split_at(kept[..kept.find(" bytes in").unwrap()].rfind('[').unwrap());
            let outside = head.to_string() + rest.split_once('\n').unwrap().1;
            assert!(
                outside
                    .replace(&unit[6..], "")
                    .chars()
                    .all(|c| c == 'é' || c == '😀'),
                "{kept}"
            );
        }
    }
}
