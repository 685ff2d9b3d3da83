//! A plugin that says what a tool's result says in fewer tokens.

mod cut;
mod snapshot;
mod table;

use mcphost::{Json, Message, Plugin, Verdict};

/// The text blocks of a result, also within a task. structuredContent has a schema to keep to.
const TEXTS: [&str; 3] = [
    "/result/content/*/text",
    "/result/result/content/*/text",
    "/params/result/content/*/text",
];

struct Shrink {
    max_bytes: usize,
    tools: Vec<String>,
}

impl Plugin for Shrink {
    fn new(settings: Json) -> Result<Self, String> {
        let max_bytes = settings.get("max_bytes").as_f64().unwrap_or(100_000.0) as usize;
        let tools = settings.get("tools").elements().filter_map(Json::as_str);
        Ok(Shrink {
            max_bytes: if max_bytes == 0 {
                usize::MAX
            } else {
                max_bytes
            },
            tools: tools.map(String::from).collect(),
        })
    }

    fn filter(&mut self, message: &Message) -> Verdict {
        let is_chosen = if self.tools.is_empty() {
            !Json::parse(&mcphost::arguments()).is_some_and(may_read_a_file)
        } else {
            self.tools.iter().any(|tool| tool == message.tool)
        };
        if !is_chosen {
            return Verdict::Pass;
        }
        message.rewrite_at(&TEXTS, |text| {
            let shrunk = table::compact(text).or_else(|| snapshot::compact(text));
            let shorter = shrunk.as_deref().filter(|shrunk| shrunk.len() < text.len());
            cut::middle(shorter.unwrap_or(text), self.max_bytes)
        })
    }
}

mcphost::register!(Shrink);

/// A model that is to edit a file must see it as it is.
fn may_read_a_file(arguments: Json) -> bool {
    const ENDINGS: [&str; 7] = [
        "path",
        "file",
        "filename",
        "file_name",
        "uri",
        "command",
        "cmd",
    ];
    arguments.members().any(|(name, _)| {
        let name = name.to_ascii_lowercase();
        let singular = name.trim_end_matches('s');
        ENDINGS.iter().any(|ending| singular.ends_with(ending))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn result(text: &str) -> String {
        let text = mcphost::quote(text);
        format!(
            r#"{{"result":{{"content":[{{"text":{text}}}],"structuredContent":{{"text":{text}}}}}}}"#
        )
    }

    fn filter(settings: &str, arguments: &str) -> Verdict {
        mcphost::testing::set_arguments(arguments);
        let message = Message {
            tool: "query",
            raw: &result("[ 1 ]"),
            ..Default::default()
        };
        Shrink::new(Json::parse(settings).unwrap())
            .unwrap()
            .filter(&message)
    }

    #[test]
    fn only_the_content_of_chosen_calls_shrinks() {
        let shrunk = Verdict::Replace(result("[ 1 ]").replacen("[ 1 ]", "[1]", 1));
        assert_eq!(filter("{}", r#"{"sql":"select path"}"#), shrunk);
        assert_eq!(filter(r#"{"tools":["query"]}"#, r#"{"path":"a"}"#), shrunk);
        assert_eq!(filter(r#"{"tools":["other"]}"#, "{}"), Verdict::Pass);
        for name in ["path", "paths", "filePath", "target_file", "command"] {
            assert_eq!(filter("{}", &format!(r#"{{"{name}":"a"}}"#)), Verdict::Pass);
        }
    }
}
