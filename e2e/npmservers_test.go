//go:build interop

package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

func TestFilesystemServerAnswersTheSame(t *testing.T) {
	t.Parallel()
	withEachSDK(t, func(t *testing.T, s sdk) {
		// One path for both runs, since the answers name it.
		dir := filepath.Join(realTempDir(t), "files")
		server := func() command {
			check(t, os.RemoveAll(dir))
			check(t, os.Mkdir(dir, 0o700))
			check(t, os.WriteFile(filepath.Join(dir, "dot.png"), []byte("\x89PNG\r\n\x1a\n\x00\xff"), 0o600))
			return npmServer(t, "server-filesystem", dir)
		}
		note := dir + "/notes/é.txt"
		wantSameAnswers(t, s, server, []tsStep{
			{"listTools", nil, `"outputSchema"`},
			{"callTool", toolCall("create_directory", object{"path": dir + "/notes"}), "Successfully created"},
			{"callTool", toolCall("write_file", object{"path": note, "content": "café 🙂\n\"<&>\" \\ \u2028 \x00\n"}), "Successfully wrote"},
			{"callTool", toolCall("read_text_file", object{"path": note}), "café 🙂"},
			{"callTool", toolCall("edit_file", object{"path": note, "edits": []object{{"oldText": "café", "newText": "thé"}}}), "+thé"},
			{"callTool", toolCall("read_media_file", object{"path": dir + "/dot.png"}), "iVBORw0KGgo"},
			{"callTool", toolCall("move_file", object{"source": note, "destination": dir + "/moved.txt"}), "Successfully moved"},
			{"callTool", toolCall("directory_tree", object{"path": dir}), "moved.txt"},
			{"callTool", toolCall("read_text_file", object{"path": note}), "ENOENT"},
			{"callTool", toolCall("read_text_file", nil), "validation error"},
			{"ping", nil, "{}"},
		})
	})
}

func TestMemoryServerAnswersTheSame(t *testing.T) {
	t.Parallel()
	withEachSDK(t, func(t *testing.T, s sdk) {
		server := func() command {
			c := npmServer(t, "server-memory")
			c.env = []string{"MEMORY_FILE_PATH=" + filepath.Join(t.TempDir(), "memory.jsonl")}
			return c
		}
		wantSameAnswers(t, s, server, []tsStep{
			{"listTools", nil, "create_entities"},
			{"callTool", toolCall("create_entities", object{"entities": []object{
				{"name": "Ada", "entityType": "person", "observations": []string{"wrote the notes"}},
				{"name": "Engine", "entityType": "machine", "observations": []string{}},
			}}), "wrote the notes"},
			{"callTool", toolCall("create_relations", object{"relations": []object{{"from": "Ada", "to": "Engine", "relationType": "described"}}}), "described"},
			{"callTool", toolCall("search_nodes", object{"query": "notes"}), `"name":"Ada"`},
			{"callTool", toolCall("add_observations", object{"observations": []object{{"entityName": "Nobody", "contents": []string{"x"}}}}), `"isError":true`},
			{"callTool", toolCall("delete_entities", object{"entityNames": []string{"Ada"}}), "deleted"},
			{"callTool", toolCall("read_graph", nil), `"relations":[]`},
			{"listResources", nil, "knowledge-graph"},
		})
	})
}

func TestEverythingServerAnswersTheSame(t *testing.T) {
	t.Parallel()
	withEachSDK(t, func(t *testing.T, s sdk) {
		wantSameAnswers(t, s, func() command { return npmEverything(t) }, []tsStep{
			// The server adds tools once it is initialised, which a round trip outlasts.
			{"ping", nil, "{}"},
			{"listTools", nil, "trigger-sampling-request"},
			{"callTool", toolCall("echo", object{"message": "Zoë 🙂"}), "Zoë 🙂"},
			{"callTool", toolCall("get-sum", object{"a": 0.1, "b": 0.2}), "0.30000000000000004"},
			{"callTool", toolCall("get-tiny-image", nil), "iVBORw0KGgo"},
			{"callTool", toolCall("get-annotated-message", object{"messageType": "error", "includeImage": true}), `"audience"`},
			{"callTool", toolCall("get-structured-content", object{"location": "Chicago"}), `"structuredContent"`},
			{"callTool", toolCall("get-resource-links", object{"count": 2}), "resource_link"},
			{"callTool", toolCall("trigger-sampling-request", object{"prompt": "Name a city"}), "Paris"},
			{"callTool", toolCall("trigger-elicitation-request", nil), "Ada"},
			{"asked", nil, "Name a city"},
			{"listResources", nil, "architecture.md"},
			{"listResourceTemplates", nil, "uriTemplate"},
			{"readResource", object{"uri": "demo://resource/static/document/architecture.md"}, "text/markdown"},
			{"readResource", object{"uri": "demo://missing"}, "not found"},
			{"listPrompts", nil, "args-prompt"},
			{"getPrompt", object{"name": "args-prompt", "arguments": object{"city": "Zürich"}}, "Zürich"},
			{"complete", object{
				"ref":      object{"type": "ref/prompt", "name": "completable-prompt"},
				"argument": object{"name": "department", "value": "E"},
			}, "Engineering"},
		})
	})
}
