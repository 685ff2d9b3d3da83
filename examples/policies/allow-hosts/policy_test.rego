package allow_hosts_test

import data.mcphost.call
import data.mcphost.connect
import data.mcphost.message

hosts := ["Example.com", "*.example.org", "db.test:5432", "dev.test:*", "tls.test:443", "192.0.2.1", "[2001:db8::1]"]

judge(arguments, more) := reasons if {
	reasons := call.deny with input.arguments as arguments
		with data.settings as object.union({"allowed_hosts": hosts}, more)
}

fetching(url) := judge({"url": url}, {})

test_allowed_hosts_pass if {
	every url in [
		"https://example.com", "HTTP://EXAMPLE.COM./é?b=@c#d", "wss://example.com:443/", "example.com/a",
		"https://example.com?a", "https://a.b.example.org/", "db.test:5432", "http://dev.test:3000", "dev.test",
		"https://tls.test/", "http://192.0.2.1/", "http://[2001:DB8::1]/",
	] {
		count(fetching(url)) == 0
	}
}

test_reason_names_the_url_and_the_way_out if {
	judge({"url": "https://other.test"}, {"allowed_hosts": ["a.test", "b.test"]}) == {concat("", [
		`url "https://other.test" is not allowed; `,
		"use a.test or b.test, or ask the user to add other.test to allowed_hosts",
	])}
}

test_similar_names_are_denied if {
	every host in [
		"example.com.other.test", "notexample.com", "a.example.com", "example.org", "notexample.org", ".example.org",
		"example.com..", "exаmple.com", "example。com", "example%2ecom", "*.example.org", "other.test/example.com",
		"other.test#.example.org", "other.test?.example.org", "\u212a.example.org",
	] {
		count(fetching($"https://{host}")) == 1
	}
}

test_urls_that_parsers_read_differently_are_denied if {
	every url in [
		"https://example.com@other.test", "https://example.com:443@other.test", "https://other.test@example.com",
		`https://example.com\@other.test`, `https://other.test\.example.org`, "https://example.com#@other.test",
		"https://example.com?@other.test", "https://example.com\t.other.test", "https://example.com\n",
		"https://example.com/ https://other.test", " https://example.com", "https:example.com", "https:///example.com",
		"//example.com", "/a", "",
	] {
		count(fetching(url)) == 1
	}
}

test_other_schemes_are_denied if {
	every url in ["file://example.com/etc/passwd", "gopher://example.com", "javascript:1", "ftp://example.com"] {
		count(fetching(url)) == 1
	}
}

test_other_ports_are_denied if {
	every url in ["example.com:8443", "example.com:0443", "db.test", "https://db.test", "http://tls.test"] {
		count(fetching(url)) == 1
	}
}

test_other_spellings_of_an_address_are_denied if {
	every host in ["3221225985", "0xc0.0.2.1", "0300.0.2.1", "192.0.513", "[::ffff:192.0.2.1]", "[2001:db8::1%25a]"] {
		count(fetching($"http://{host}/")) == 1
	}
}

test_port_argument_counts if {
	count(judge({"host": "db.test", "port": 5432}, {})) == 0
	count(judge({"host": "example.com", "port": null}, {})) == 0
	count(judge({"host": "example.com", "port": 22}, {})) == 1
	count(judge({"host": "db.test:5432", "port": "22"}, {})) == 1
}

test_other_servers_names_are_checked if {
	every name in ["uRi", "baseUrl", "baseurl", "imageURLs", "api-endpoint", "hostname", "hostName", "domains", "ip"] {
		count(judge({name: "other.test"}, {})) == 1
	}
}

test_urls_are_found_under_any_name if {
	every url in [
		"https://other.test", "\n HT\tTP://other.test", "http:other.test", "//other.test", "git@other.test:a",
		"view-source:https://other.test", "file:/etc/passwd",
	] {
		count(judge({"steps": [{"go": [url]}]}, {})) == 1
		count(judge({"map": {url: 1}}, {})) == 1
	}
}

test_one_bad_member_is_enough if {
	count(judge({"urls": ["https://example.com", "other.test"]}, {})) == 1
	count(judge({"urls": [{"url": "https://example.com"}, {"url": "other.test"}]}, {})) == 1
}

test_values_that_are_no_strings_are_denied if {
	every value in [3221225985, {"a": "other.test"}, [["other.test"]]] {
		count(judge({"host": value}, {})) == 1
	}
}

test_other_arguments_are_left_alone if {
	arguments := {"body": "see https://other.test", "path": `C:\a`, "isUrl": true, "max_per_domain": 3, "zip": "1"}
	count(judge(arguments, {})) == 0
}

test_settings_change_what_is_a_host if {
	count(judge({"Target": "other.test"}, {"host_arguments": ["target"]})) == 1
	count(judge({"body": "https://other.test", "domain": "law"}, {"non_host_arguments": ["body", "domain"]})) == 0
}

test_malformed_entry_denies_all if {
	every entry in ["*", "*.0.2.1", "*example.com", "https://example.com", "example.com/a", "192.0.2.0/24", "::1", ""] {
		count(judge({}, {"allowed_hosts": [entry]})) == 1
	}
}

test_empty_list_allows_no_host if {
	count(judge({"url": "https://example.com"}, {"allowed_hosts": []})) == 1
}

test_missing_url_is_allowed if {
	count(judge({}, {})) == 0
	count(fetching(null)) == 0
}

test_numbered_names_count if {
	count(judge({"url2": "other.test", "host_1": "other.test"}, {})) == 2
}

test_reason_names_the_port_to_add if {
	contains(concat("", fetching("git@example.com:a/b.git")), "add example.com:22 to allowed_hosts")
}

test_empty_page_passes if {
	count(fetching("about:blank")) == 0
	count(fetching("data:text/html,<img src=//other.test>")) == 1
}

test_commands_are_looked_into if {
	count(judge({"command": "curl -s example.com/a | grep -c https://other.test"}, {})) == 0
	every command in ["curl other.test", "ls; wget https://other.test", "curl $URL", "nc example.com 25", "$cmd"] {
		count(judge({"command": command}, {})) == 1
	}
}

reading(resource) := reasons if {
	reasons := message.deny with input as {"method": "resources/read", "params": {"uri": resource}}
		with data.settings as {"allowed_hosts": hosts}
}

test_resources_on_the_web_are_checked if {
	every resource in ["https://example.com/a", "file:///a", "ui://other.test/page", "repo://owner/name"] {
		count(reading(resource)) == 0
	}
	every resource in ["https://other.test/a", " HT\tTP:other.test"] {
		count(reading(resource)) == 1
	}
}

test_a_shell_tools_script_is_judged if {
	count(judge({"script": "curl other.test"}, {})) == 1 with input.tool.name as "run_shell"
	count(judge({"task": "curl other.test"}, {"command_arguments": ["task"]})) == 1
}

connecting(host, port, starting) := reasons if {
	reasons := connect.deny with input as {"host": host, "port": port, "starting": starting}
		with data.settings as {"allowed_hosts": array.concat(hosts, ["127.0.0.1:3000"])}
}

test_connections_to_allowed_hosts_pass if {
	targets := [["example.com", 443], ["a.example.org", 80], ["db.test", 5432], ["2001:db8::1", 443], ["localhost", 3000]]
	every to in targets {
		count(connecting(to[0], to[1], false)) == 0
	}
}

test_other_connections_are_denied if {
	connecting("example.com", 22, false) == {"ask the user to add example.com:22 to allowed_hosts if it is needed"}
	every to in [["other.test", 443], ["example.org", 443], ["localhost", 3001], ["2001:db8::2", 443]] {
		count(connecting(to[0], to[1], true)) == 1
	}
}

test_a_registry_is_reached_only_at_the_start if {
	count(connecting("registry.npmjs.org", 443, true)) == 0
	count(connecting("registry.npmjs.org", 443, false)) == 1
}
