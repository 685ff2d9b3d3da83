use mcphost::{Json, Message, Plugin, Point, Verdict};

struct Guest {
    with: String,
    calls_only: bool,
}

impl Plugin for Guest {
    fn new(settings: Json) -> Result<Self, String> {
        Ok(Guest {
            with: settings
                .get("with")
                .as_str()
                .ok_or("with is missing")?
                .into(),
            calls_only: settings.get("calls_only").as_bool().unwrap_or(false),
        })
    }

    fn points(&self) -> &[Point] {
        if self.calls_only { &[Point::Call] } else { &[] }
    }

    fn filter(&mut self, m: &Message) -> Verdict {
        let text = m
            .pointer("/params/arguments/text")
            .as_str()
            .unwrap_or_default();
        let edit = |text: &str| text.replace("yes", &self.with);
        match m.tool {
            "meta" | "arguments" | "pointers" | "everywhere" if m.point == Point::Call => {
                Verdict::Pass
            }
            "ask" | "get" | "swap" | "trap" | "marker" | "facts" if m.point == Point::Result => Verdict::Pass,
            "meta" => Verdict::Deny(
                [m.point.name(), m.from, m.kind, m.method, m.server, m.tool].join(" "),
            ),
            "arguments" => Verdict::Deny(mcphost::arguments()),
            "pointers" => m.rewrite_at(
                &[
                    "/result/a~1b/1",
                    "/result/~0",
                    "/result/list/*/name",
                    "/result/contents",
                ],
                edit,
            ),
            "everywhere" => m.rewrite_at(&[""], edit),
            "ask" => Verdict::Ask(text.into()),
            "get" => Verdict::Deny(format!("found {}", m.pointer(&text).raw())),
            "swap" | "trap" => {
                let old = mcphost::state("k");
                mcphost::set_state("k", &*text);
                assert!(m.tool != "trap", "as asked");
                Verdict::Deny(format!("had {}", String::from_utf8_lossy(&old)))
            }
            "marker" => Verdict::Deny(mcphost::marker("test", &text)),
            "facts" => {
                mcphost::log(&text);
                mcphost::facts(&format!(r#"{{"text":{}}}"#, mcphost::quote(&text)));
                Verdict::Pass
            }
            _ => m.rewrite(edit),
        }
    }
}

mcphost::register!(Guest);
