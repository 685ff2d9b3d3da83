//! Takes the spaces out of JSON, and names the columns of a list of records only once.

use mcphost::{Json, quote};

/// Each level reads all that is below it, so this keeps the time linear.
const MAX_DEPTH: usize = 8;

/// A table must save more bytes than this, to pay for its heading.
const MIN_SAVING: usize = 200;

/// Returns JSON with all the values of `text`, if that is an object or an array.
pub fn compact(text: &str) -> Option<String> {
    let json = Json::parse(text).filter(|json| json.is_object() || json.is_array())?;
    Some(write(json, 0))
}

fn write(value: Json, depth: usize) -> String {
    if depth < MAX_DEPTH && value.is_object() {
        let members = value
            .members()
            .map(|(key, value)| quote(&key) + ":" + &write(value, depth + 1));
        format!("{{{}}}", join(members, ","))
    } else if depth < MAX_DEPTH && value.is_array() {
        table(value, depth).unwrap_or_else(|| array(value.elements(), depth))
    } else {
        value.raw().into()
    }
}

fn array<'a>(values: impl Iterator<Item = Json<'a>>, depth: usize) -> String {
    format!(
        "[{}]",
        join(values.map(|value| write(value, depth + 1)), ",")
    )
}

fn table(records: Json, depth: usize) -> Option<String> {
    if !records.raw()[1..].trim_ascii_start().starts_with('{') {
        return None;
    }
    let columns: Vec<_> = records
        .elements()
        .next()?
        .members()
        .map(|(key, _)| key)
        .collect();
    let width: usize = columns.iter().map(|key| key.len() + r#""":"#.len()).sum();
    let fits = |record: Json| {
        record
            .members()
            .map(|(key, _)| key)
            .eq(columns.iter().cloned())
    };
    if width.saturating_mul(records.elements().count() - 1) <= MIN_SAVING
        || !records.elements().all(fits)
    {
        return None;
    }
    // The marker keeps this shape from being saved in the place of the records.
    let marker = mcphost::marker("table", records.raw());
    let columns = join(columns.iter().map(|key| quote(key)), ",");
    let rows = records
        .elements()
        .map(|record| array(record.members().map(|(_, value)| value), depth + 1));
    let rows = join(rows, ",\n");
    Some(format!(
        "{{\"$table\":\"all records, reshaped {marker}\",\"columns\":[{columns}],\"rows\":[\n{rows}\n]}}"
    ))
}

fn join(parts: impl Iterator<Item = String>, separator: &str) -> String {
    parts.collect::<Vec<_>>().join(separator)
}

#[cfg(test)]
mod tests {
    use super::compact;

    fn records(count: usize, last: &str) -> String {
        format!(
            "[{}{last}]",
            r#"{"id":9007199254740993,"name":"a  \u00e9"},"#.repeat(count)
        )
    }

    #[test]
    fn records_become_rows() {
        let text = records(20, r#"{"id": 1.10, "name": { "a": [ ] }}"#);
        let marker = mcphost::marker("table", &text);
        let rows = "[9007199254740993,\"a  \\u00e9\"],\n".repeat(20) + "[1.10,{\"a\":[]}]";
        let want = format!(
            "{{\"$table\":\"all records, reshaped {marker}\",\"columns\":[\"id\",\"name\"],\"rows\":[\n{rows}\n]}}"
        );
        assert_eq!(compact(&text), Some(want));
    }

    #[test]
    fn few_or_uneven_records_stay() {
        let deep = "[".repeat(100_000) + &"]".repeat(100_000);
        let uneven = [
            r#"{"id":1}"#,
            r#"{"name":1,"id":1}"#,
            r#"{"id":1,"name":1,"a":1}"#,
            "null",
        ];
        for text in uneven
            .map(|last| records(20, last))
            .into_iter()
            .chain([records(1, r#"{"id":1,"name":1}"#), deep])
        {
            assert_eq!(compact(&text), Some(text));
        }
    }

    #[test]
    fn other_text_is_not_touched() {
        for text in [
            "",
            " 1 ",
            "[see below]",
            "{} and more",
            "{\"a\": 1}\n{\"a\": 2}",
        ] {
            assert_eq!(compact(text), None);
        }
    }
}
