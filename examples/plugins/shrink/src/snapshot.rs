//! Shortens Playwright's snapshot of a page. Every text, name, state and URL stays, and so does
//! the ref of all but plain text and its layout.

use std::iter::Peekable;

const OPENING: &str = "### Snapshot\n```yaml\n";
const MAX_DEPTH: usize = 200;

/// Roles that nobody acts on, unless the page gives them a pointer or a state.
const PROSE: [&str; 14] = [
    "paragraph",
    "list",
    "rowgroup",
    "cell",
    "code",
    "emphasis",
    "strong",
    "term",
    "definition",
    "blockquote",
    "separator",
    "superscript",
    "subscript",
    "caption",
];

/// Returns `None` for a text without a snapshot, or with one that is not as expected.
pub fn compact(text: &str) -> Option<String> {
    let (before, rest) = text.split_once(OPENING)?;
    let (snapshot, after) = rest.split_once("\n```")?;
    let lines: Vec<_> = snapshot.lines().map(parse_line).collect::<Option<_>>()?;
    let mut lines = lines.into_iter().peekable();
    let nodes = read_nodes(&mut lines, 0);
    if lines.next().is_some() {
        return None;
    }
    let mut out = format!("{before}### Snapshot\n```\n");
    for node in &nodes {
        node.write(0, &mut out);
    }
    let marker = mcphost::marker("layout", snapshot);
    Some(
        out + "```\nAll text is shown. Layout and the refs of plain text are cut: "
            + &marker
            + after,
    )
}

/// A line such as `- link "Home" [ref=e5] [cursor=pointer]: text`, with the lines below it.
#[derive(Default)]
struct Node {
    role: String,
    /// In its quotes.
    name: String,
    /// Such as ` [checked] [level=1]`.
    states: String,
    /// Such as ` [ref=e5]`.
    reference: String,
    url: String,
    text: String,
    children: Vec<Node>,
}

/// Returns a line's depth and node.
fn parse_line(line: &str) -> Option<(usize, Node)> {
    let item = line.trim_start_matches(' ');
    let depth = Some((line.len() - item.len()) / 2).filter(|&depth| depth <= MAX_DEPTH)?;
    let (key, text) = split_item(item.strip_prefix("- ")?)?;
    let mut node = Node {
        text: text.into(),
        ..Node::default()
    };

    // A name ends in a quote or a slash, so what looks like a state within it is never taken for one.
    let mut label = key.as_str();
    while label.ends_with(']') {
        label = &label[..label.rfind(" [")?];
    }
    let (role, name) = label.split_once(' ').unwrap_or((label, ""));
    for state in key[label.len()..].split_inclusive(']') {
        match state {
            " [cursor=pointer]" if role == "link" || role == "button" => {}
            _ if state.starts_with(" [ref=") => node.reference.push_str(state),
            _ => node.states.push_str(state),
        }
    }
    (node.role, node.name) = (role.into(), name.into());
    Some((depth, node))
}

/// Splits `key: text`, where YAML may have put the key in single quotes.
fn split_item(item: &str) -> Option<(String, &str)> {
    let Some(quoted) = item.strip_prefix('\'') else {
        let (key, text) = item
            .split_once(": ")
            .unwrap_or((item.strip_suffix(':').unwrap_or(item), ""));
        return Some((key.into(), text));
    };
    let mut end = quoted.find('\'')?;
    while quoted[end..].starts_with("''") {
        end += 2 + quoted[end + 2..].find('\'')?;
    }
    let text = match &quoted[end + 1..] {
        "" | ":" => "",
        rest => rest.strip_prefix(": ")?,
    };
    Some((quoted[..end].replace("''", "'"), text))
}

fn read_nodes(
    lines: &mut Peekable<impl Iterator<Item = (usize, Node)>>,
    depth: usize,
) -> Vec<Node> {
    let mut nodes = Vec::new();
    while let Some((_, mut node)) = lines.next_if(|(at, _)| *at == depth) {
        node.children = read_nodes(lines, depth + 1);
        node.simplify();
        node.add_to(&mut nodes);
    }
    nodes
}

impl Node {
    /// Moves onto this node's line what fits there. Its children have been simplified.
    fn simplify(&mut self) {
        if self.states.is_empty() && PROSE.contains(&self.role.as_str()) {
            self.reference.clear();
        }
        if self
            .children
            .first()
            .is_some_and(|child| child.role == "/url")
        {
            self.url = self.children.remove(0).text;
        }
        if !self.text.is_empty() || self.children.is_empty() {
            return;
        }
        if self.children.len() == 1 && self.children[0].role == "text" {
            self.text = self.children.remove(0).text;
        } else if let Some(cells) = self
            .children
            .iter()
            .map(Node::as_cell)
            .collect::<Option<Vec<_>>>()
        {
            self.text = format!("| {} |", cells.join(" | "));
            self.children.clear();
        }
    }

    /// Returns the text of a cell that holds nothing else.
    fn as_cell(&self) -> Option<&str> {
        let is_plain = self.role == "cell" && self.states.is_empty() && self.children.is_empty();
        let text = match (self.name.as_str(), self.text.as_str()) {
            (text, "") | ("", text) => unquote(text),
            _ => return None,
        };
        (is_plain && !text.contains('|')).then_some(text)
    }

    fn add_to(mut self, siblings: &mut Vec<Node>) {
        let is_bare = self.name.is_empty() && self.states.is_empty() && self.url.is_empty();
        let mark = match (self.role.as_str(), self.children.as_slice()) {
            _ if !is_bare => return siblings.push(self),
            ("rowgroup", _) if self.text.is_empty() => return siblings.append(&mut self.children),
            // A wrapper stays if its ref is the only way to reach what is in it, as in an editor.
            ("generic" | "listitem", [only])
                if self.text.is_empty() && !only.reference.is_empty() =>
            {
                return siblings.append(&mut self.children);
            }
            ("text", []) => "",
            ("code", []) => "`",
            ("emphasis", []) => "*",
            ("strong", []) => "**",
            _ => return siblings.push(self),
        };
        let text = format!("{mark}{}{mark}", unquote(&self.text));
        match siblings.last_mut() {
            Some(last) if last.role == "text" => last.text.extend([" ", &text]),
            _ => siblings.push(Node {
                role: "text".into(),
                text,
                ..Node::default()
            }),
        }
    }

    fn write(&self, depth: usize, out: &mut String) {
        out.extend(std::iter::repeat_n(' ', depth));
        out.push_str(&self.role);
        for (start, part) in [
            (" ", &self.name),
            ("", &self.states),
            ("", &self.reference),
            (": ", &self.text),
        ] {
            if !part.is_empty() {
                out.extend([start, part]);
            }
        }
        if !self.url.is_empty() {
            out.extend([" -> ", unquote(&self.url)]);
        }
        out.push('\n');
        for child in &self.children {
            child.write(depth + 1, out);
        }
    }
}

/// Takes off the quotes of a text that has no escapes.
fn unquote(text: &str) -> &str {
    let inside = text
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    inside
        .filter(|inside| !inside.contains(['\\', '"']))
        .unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::{OPENING, compact};

    const PAGE: &str = r##"- generic [active] [ref=e1]:
  - list [ref=e2]:
    - listitem [ref=e3]:
      - 'link "It''s: [ref=e0]" [ref=e4] [cursor=pointer]':
        - /url: "#x"
  - generic [ref=e5] [cursor=pointer]: Open [ref=e0]
  - paragraph [ref=e6]:
    - text: "Run:"
    - code [ref=e7]: make
    - link [ref=e8] [cursor=pointer]:
      - /url: /q?x=1
      - emphasis [ref=e9]: now
  - table [ref=e10]:
    - rowgroup [ref=e11]:
      - row [ref=e12]:
        - cell "Tea" [ref=e13]
        - cell [ref=e14]
      - row [ref=e15]:
        - cell "a | b" [ref=e16]
        - cell "Edit" [ref=e17] [cursor=pointer]
  - generic [ref=e18]:
    - paragraph [ref=e19]: A draft
  - textbox "Note" [disabled] [ref=e20]: " a""##;

    const SHRUNK: &str = r#"generic [active] [ref=e1]
 list
  link "It's: [ref=e0]" [ref=e4] -> #x
 generic [cursor=pointer] [ref=e5]: Open [ref=e0]
 paragraph
  text: Run: `make`
  link [ref=e8]: *now* -> /q?x=1
 table [ref=e10]
  row [ref=e12]: | Tea |  |
  row [ref=e15]
   cell "a | b"
   cell "Edit" [cursor=pointer] [ref=e17]
 generic [ref=e18]
  paragraph: A draft
 textbox "Note" [disabled] [ref=e20]: " a"
"#;

    #[test]
    fn what_can_be_read_or_acted_on_stays() {
        let notice = format!(
            "All text is shown. Layout and the refs of plain text are cut: {}",
            mcphost::marker("layout", PAGE)
        );
        let got = compact(&format!("### Page\n{OPENING}{PAGE}\n```\n### Events"));
        assert_eq!(
            got,
            Some(format!(
                "### Page\n### Snapshot\n```\n{SHRUNK}```\n{notice}\n### Events"
            ))
        );
    }

    #[test]
    fn an_unexpected_snapshot_is_not_touched() {
        let deep: String = (0..300)
            .map(|depth| "  ".repeat(depth) + "- generic:\n")
            .collect();
        for snapshot in ["- a\n      - b", "a: b", "- 'a", "- 'a' b", "- a]", &deep] {
            assert_eq!(
                compact(&format!("{OPENING}{snapshot}\n```")),
                None,
                "{snapshot}"
            );
        }
    }
}
