//! Recognises a shell command. Some, like `ls -la`, are valid JavaScript, and would fail with a puzzling error.

const COMMANDS: &[&str] = &[
    "apt", "apt-get", "awk", "bash", "brew", "bun", "cargo", "cat", "cd", "chmod", "cp", "curl", "date", "deno", "df",
    "docker", "du", "echo", "env", "find", "gh", "git", "go", "grep", "head", "hostname", "jq", "kill", "kubectl",
    "ls", "make", "mkdir", "mv", "node", "npm", "npx", "pip", "pnpm", "printf", "ps", "pwd", "python", "python3", "rg",
    "rm", "sed", "sh", "sleep", "sort", "ssh", "sudo", "tail", "tar", "touch", "tree", "uname", "wc", "wget", "which",
    "whoami", "yarn", "zsh",
];

pub(super) fn refusal(source: &str) -> Option<String> {
    is_command(source.trim()).then(|| {
        "This looks like a shell command, but exec runs JavaScript and has no shell. \
         Find a tool with `return await catalog.search(\"what you want to do\");`, then call it as a function."
            .to_owned()
    })
}

fn is_command(source: &str) -> bool {
    if ["#!", "./", "../", "~/", "/bin/", "/usr/"].iter().any(|start| source.starts_with(start)) {
        return true;
    }
    let end = source.find(|c: char| c.is_whitespace() || c == ';').unwrap_or(source.len());
    let (word, rest) = source.split_at(end);
    COMMANDS.contains(&word) && !continues_as_javascript(rest) && !is_hoisted(word, rest)
}

/// Whether `rest` makes the word before it a callee, a label or the target of an assignment.
fn continues_as_javascript(rest: &str) -> bool {
    let rest = rest.trim_start();
    let is_member =
        rest.strip_prefix('.').is_some_and(|name| name.contains('(') && name.starts_with(char::is_alphabetic));
    let is_assignment =
        rest.trim_start_matches(['+', '-', '*', '/', '%', '&', '|', '^', '<', '>', '?']).starts_with('=');
    is_member || is_assignment || rest.starts_with(['(', '[', '`', ':', ',', '?'])
}

fn is_hoisted(word: &str, rest: &str) -> bool {
    let words: Vec<&str> =
        rest.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty()).collect();
    words.windows(2).any(|pair| matches!(pair[0], "function" | "var") && pair[1] == word)
}

#[cfg(test)]
mod tests {
    use super::refusal;

    #[test]
    fn commands_are_refused() {
        for source in
            ["ls -la", "pwd", " git status\n", "cat ./a.txt", "cd /tmp && ls", "ls | wc -l", "./run.sh", "ls;"]
        {
            assert!(refusal(source).is_some(), "{source}");
        }
    }

    #[test]
    fn javascript_that_starts_with_a_commands_name_is_not() {
        let sources = [
            "echo({})",
            "echo ({})",
            "date = 1; return date;",
            "sort ??= 1",
            "find\n  .call(null)",
            "go: for (;;) break go;",
            "ls -la; var ls, la;",
            "const ls = 5, la = 2; return ls -la;",
        ];
        for source in sources {
            assert_eq!(refusal(source), None, "{source}");
        }
    }
}
