//! Finds the shell commands in the JavaScript that Codex's `exec` tool runs, without running it.

use std::collections::HashMap;
use std::str::Chars;
use std::sync::LazyLock;

use regex::Regex;

/// A comment, a string in any of its three quotes, a name, or any other character.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?s)//[^\n]*|/\*.*?(?:\*/|$)|"(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?|`(?:[^`\\]|\\.)*`?|[A-Za-z0-9_$]+|\S"#)
        .unwrap()
});

/// The commands given to `tools.exec_command` as a string, or as a variable that was set to one.
pub fn shell_commands(source: &str) -> Vec<String> {
    let is_code = |token: &&str| !token.starts_with("//") && !token.starts_with("/*");
    let tokens: Vec<&str> = TOKEN.find_iter(source).map(|token| token.as_str()).filter(is_code).collect();
    let mut variables = HashMap::new();
    let mut commands = Vec::new();
    let mut in_call = false;
    for place in 0..tokens.len() {
        match tokens[place..] {
            ["tools", ".", tool, "(", ..] => in_call = matches!(tool, "exec_command" | "shell_command"),
            [name, "=", ..] => {
                variables.insert(name, literal(&tokens[place + 2..]));
            }
            ["{" | ",", key, after, ..] if in_call && matches!(key.trim_matches(['"', '\'']), "cmd" | "command") => {
                let value = &tokens[place + if after == ":" { 3 } else { 1 }..];
                commands.extend(literal(value).or_else(|| variables.get(value.first()?)?.clone()));
                in_call = false;
            }
            _ => {}
        }
    }
    commands
}

/// The value of the string, or sum of strings, that the tokens begin with.
fn literal(tokens: &[&str]) -> Option<String> {
    if let ["String", ".", "raw", template, ..] = tokens {
        return contents(template).map(str::to_owned);
    }
    let mut value = unescape(contents(tokens.first()?)?);
    let addends = tokens[1..].chunks_exact(2).take_while(|pair| pair[0] == "+").map_while(|pair| contents(pair[1]));
    value.extend(addends.map(unescape));
    Some(value)
}

fn contents(token: &str) -> Option<&str> {
    ['"', '\'', '`'].into_iter().find_map(|quote| token.strip_prefix(quote)?.strip_suffix(quote))
}

fn unescape(text: &str) -> String {
    let mut value = String::with_capacity(text.len());
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        if character == '\\' { value.extend(escaped(&mut characters)) } else { value.push(character) }
    }
    value
}

fn escaped(characters: &mut Chars<'_>) -> Option<char> {
    let digits = match characters.next()? {
        'n' => return Some('\n'),
        'r' => return Some('\r'),
        't' => return Some('\t'),
        '\n' => return None,
        'x' => 2,
        'u' => 4,
        other => return Some(other),
    };
    let code = u32::from_str_radix(characters.as_str().get(..digits)?, 16).ok()?;
    characters.nth(digits - 1);
    Some(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_each_command_however_it_is_written() {
        let source = r#"
            // tools.exec_command({cmd: "in a comment"})
            const cmd = 'echo \'a\'\n' + "b\u00e9";
            const results = await Promise.all([
              tools.exec_command({"cmd": "ls // here"}),
              tools.exec_command({ workdir: "/srv", cmd: `cat "x"` }),
              tools.exec_command({ cmd, tty: false }),
              tools.exec_command({ cmd: String.raw`grep '\d'` }),
              tools.other({ cmd: "not a shell" }),
            ]);
            text("tools.exec_command({cmd: 'in a string'})");
        "#;
        assert_eq!(shell_commands(source), ["ls // here", "cat \"x\"", "echo 'a'\nbé", r"grep '\d'"]);
    }
}
