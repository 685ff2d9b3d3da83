//! An mcphost plugin that hides a word in the results of tools, and tells policies how often it did.
//!
//! ```sh
//! rustup target add wasm32-unknown-unknown
//! cargo test
//! cargo build --release --target wasm32-unknown-unknown
//! mcphost --plugin target/wasm32-unknown-unknown/release/plugin.wasm -- COMMAND
//! ```

use mcphost::{Json, Message, Plugin, Verdict};

struct Hide {
    word: String,
}

impl Plugin for Hide {
    // mcphost has checked the settings against manifest.json.
    fn new(settings: Json) -> Result<Self, String> {
        let word = settings.get("word").as_str().unwrap_or("Bluebird".into());
        Ok(Hide { word: word.into() })
    }

    // There may be several instances at once, so keep what must outlast a message with mcphost::set_state.
    fn filter(&mut self, message: &Message) -> Verdict {
        // Unlike a word of your own, a marker cannot be written back over the real text.
        let marker = mcphost::marker("hidden", &self.word);
        let mut count = 0;
        let verdict = message.rewrite(|text| {
            count += text.matches(&self.word).count();
            text.replace(&self.word, &marker)
        });
        mcphost::facts(&format!(r#"{{"hidden":{count}}}"#));
        verdict
    }
}

mcphost::register!(Hide);

#[cfg(test)]
mod tests {
    use super::*;

    fn result(text: &str) -> String {
        format!(r#"{{"result":{{"content":[{{"type":"text","text":"{text}"}}]}}}}"#)
    }

    fn filter(text: &str) -> Verdict {
        let settings = Json::parse(r#"{"word": "May"}"#).unwrap();
        let message = Message {
            raw: &result(text),
            ..Default::default()
        };
        Hide::new(settings).unwrap().filter(&message)
    }

    #[test]
    fn hides_the_word() {
        let want = result(&format!("It ships in {}", mcphost::marker("hidden", "May")));
        assert_eq!(filter("It ships in May"), Verdict::Replace(want));
        assert_eq!(mcphost::testing::take_facts(), r#"{"hidden":1}"#);
    }

    #[test]
    fn passes_the_rest() {
        assert_eq!(filter("Nothing to see"), Verdict::Pass);
    }
}
