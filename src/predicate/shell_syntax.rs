//! Which programs a shell command would call, going by its text. This is a guess, for what was not seen to run.

use std::collections::HashMap;

use tree_sitter::{Node, Parser};

/// Programs that run a script or a module within their own process.
const INTERPRETERS: &[&str] =
    &[".", "bash", "bun", "coverage", "dash", "deno", "node", "perl", "php", "python", "ruby", "sh", "source", "zsh"];
/// Programs that start the rest of their command line.
const LAUNCHERS: &[&str] = &[
    "bunx", "command", "env", "exec", "nice", "nohup", "npx", "pnpm", "setsid", "stdbuf", "sudo", "time", "timeout",
    "uvx", "xargs", "yarn",
];
/// Programs that do so after the word `run` or `exec`.
const RUNNERS: &[&str] = &[
    "bun", "bundle", "conda", "coverage", "deno", "hatch", "npm", "pdm", "pipenv", "pixi", "pnpm", "poetry", "uv",
    "yarn",
];
/// Python's modules that run the script which they are given.
const PROFILERS: &[&str] = &["cProfile", "pdb", "profile", "trace"];
/// Each launcher's options that are followed by a value, which is not the program.
const TAKE_A_VALUE: &[(&str, &[&str])] = &[
    ("conda", &["-n", "--name", "-p"]),
    ("env", &["-u", "-C", "--unset", "--chdir"]),
    ("exec", &["-a"]),
    ("node", &["-r", "--require", "--import"]),
    ("npx", &["-p", "--package"]),
    ("python", &["-W", "-X"]),
    ("stdbuf", &["-i", "-o", "-e"]),
    ("sudo", &["-u", "-g", "-D", "-p", "--user", "--group"]),
    ("time", &["-f", "-o"]),
    ("timeout", &["-s", "-k", "--signal", "--kill-after"]),
    ("uv", &["-p", "--python", "--with", "--project", "--directory", "--group", "--extra"]),
    ("xargs", &["-a", "-d", "-E", "-I"]),
];
const SHELLS: &[&str] = &["bash", "dash", "sh", "zsh"];
/// How deep `bash -c "bash -c ..."` and nested quoting are followed.
const MAX_DEPTH: usize = 8;
/// How deep `$($(...))` is followed. It is limited because each level holds a copy of the text of all below it.
const MAX_SUBSTITUTIONS: usize = 32;
const LONGEST_PIPELINE: usize = 256;
/// A variable that outgrows this is left unexpanded, so that `a=$a$a` cannot exhaust memory.
const MAX_VALUE_BYTES: usize = 4096;

/// One simple command, with quotes removed and the script's own variables filled in.
#[derive(Debug, Default)]
pub struct SimpleCommand {
    /// Where the command ends in the script. Commands are ordered by their ends, since a substitution runs first.
    pub offset: usize,
    /// `NAME=value` words before the program.
    pub settings: Vec<String>,
    pub words: Vec<String>,
}

impl SimpleCommand {
    /// The command line from each program in it: `sudo bash deploy.sh` runs three.
    pub fn invocations(&self) -> impl Iterator<Item = &[String]> {
        std::iter::successors(Some(&self.words[..]).filter(|words| !words.is_empty()), |words| launched_by(words))
    }

    /// The name or path of each of those programs, without a version such as `@29`.
    pub fn programs(&self) -> impl Iterator<Item = &str> {
        self.invocations().map(|words| words[0].rsplit_once('@').map_or(&*words[0], |(name, _)| name))
    }

    pub fn text(&self) -> String {
        [&self.settings[..], &self.words[..]].concat().join(" ")
    }
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// A program's file name, without a version such as `3.11`.
fn unversioned(path: &str) -> &str {
    let name = file_name(path);
    if name == "." { name } else { name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') }
}

pub fn is_interpreter(path: &str) -> bool {
    INTERPRETERS.contains(&unversioned(path))
}

pub fn is_shell(path: &str) -> bool {
    SHELLS.contains(&file_name(path))
}

fn launched_by(words: &[String]) -> Option<&[String]> {
    let (program, rest) = (unversioned(&words[0]), &words[1..]);
    let rest = match rest.first().map(String::as_str) {
        // These look a program up, or check its syntax, without running it.
        Some("-v" | "-V") if program == "command" => return None,
        Some(flags)
            if SHELLS.contains(&program)
                && !flags.starts_with("--")
                && flags.starts_with('-')
                && flags.contains('n') =>
        {
            return None;
        }
        Some("-m") if program == "python" && rest.get(1).is_some_and(|module| PROFILERS.contains(&&**module)) => {
            return rest.iter().position(|word| word.ends_with(".py")).map(|script| &rest[script..]);
        }
        Some("--check" | "-c") if ["node", "ruby", "perl"].contains(&program) => return None,
        Some("run" | "exec") if RUNNERS.contains(&program) => &rest[1..],
        _ if (LAUNCHERS.contains(&program) || is_interpreter(program)) && inline_script(words).is_none() => rest,
        _ => return None,
    };
    let options = options(program, rest);
    rest.get(options.len()..).filter(|command| !command.is_empty())
}

/// The words between a launcher and what it runs.
fn options<'a>(launcher: &str, words: &'a [String]) -> &'a [String] {
    let with_value = TAKE_A_VALUE.iter().find(|(name, _)| *name == launcher).map_or(&[][..], |(_, options)| options);
    let is_option = |word: &String| {
        let is_number = word.trim_end_matches(['s', 'm', 'h', 'd']).parse::<f64>().is_ok();
        word.starts_with('-') || word.contains('=') && !word.contains(' ') || is_number
    };
    let mut end = 0;
    while let Some(option) = words.get(end).filter(|word| is_option(word)) {
        let sets_an_option = SHELLS.contains(&launcher) && !option.starts_with("--") && option.ends_with(['o', 'O']);
        end += if sets_an_option || with_value.contains(&option.as_str()) { 2 } else { 1 };
    }
    &words[..end.min(words.len())]
}

/// The script in `bash -c SCRIPT` or `eval SCRIPT`.
fn inline_script(words: &[String]) -> Option<String> {
    let program = file_name(&words[0]);
    if program == "eval" {
        return Some(words[1..].join(" "));
    }
    if !SHELLS.contains(&program) {
        return None;
    }
    let mut flags = options(program, &words[1..]).iter();
    let flag = flags.position(|flag| flag.starts_with('-') && !flag.starts_with("--") && flag.contains('c'))?;
    words.get(flag + 2).cloned()
}

/// Every call in the script, in the order that they run.
pub fn calls(script: &str) -> Vec<SimpleCommand> {
    let mut walker = ScriptWalker::default();
    walker.read(script, None, 0);
    walker.calls.sort_by_key(|call| call.offset);
    walker.calls
}

/// Replaces one `|` in many with `;`, because the parser's time and memory grow with the square of a pipeline's
/// length. The calls stay the same, since their words are still taken from the original script.
fn with_short_pipelines(script: &str) -> Vec<u8> {
    let is_pipe = |&at: &usize| !script[..at].ends_with(['|', '>']) && !script[at + 1..].starts_with(['|', '&']);
    let pipes = script.match_indices('|').map(|(at, _)| at).filter(is_pipe);
    let mut shown = script.as_bytes().to_vec();
    pipes.skip(LONGEST_PIPELINE).step_by(LONGEST_PIPELINE).for_each(|at| shown[at] = b';');
    shown
}

#[derive(Default)]
struct ScriptWalker {
    variables: HashMap<String, String>,
    calls: Vec<SimpleCommand>,
}

impl ScriptWalker {
    fn read(&mut self, script: &str, offset: Option<usize>, depth: usize) {
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_bash::LANGUAGE.into()).expect("the grammar suits this tree-sitter");
        let Some(tree) = parser.parse(with_short_pipelines(script), None) else { return };
        let mut pending = vec![(tree.root_node(), 0)];
        while let Some((node, nesting)) = pending.pop() {
            let nesting = nesting + usize::from(node.kind().ends_with("_substitution"));
            match node.kind() {
                _ if nesting > MAX_SUBSTITUTIONS => continue,
                "command" => {
                    let call = self.call(node, script, offset.unwrap_or(node.end_byte()));
                    let (inner, offset) = (call.invocations().find_map(inline_script), call.offset);
                    self.calls.push(call);
                    if depth < MAX_DEPTH
                        && let Some(inner) = inner
                    {
                        self.read(&inner, Some(offset), depth + 1);
                    }
                }
                "variable_assignment" => self.assign(node, "name", script),
                "for_statement" => self.assign(node, "variable", script),
                _ => {}
            }
            let children: Vec<_> = node.named_children(&mut node.walk()).collect();
            pending.extend(children.into_iter().rev().map(|child| (child, nesting)));
        }
    }

    fn call(&self, command: Node, script: &str, offset: usize) -> SimpleCommand {
        let mut cursor = command.walk();
        let settings = command.named_children(&mut cursor).filter(|child| child.kind() == "variable_assignment");
        // The grammar takes the words after a redirection, as in `deploy 2>&1 east`, for more of its targets.
        let is_redirected =
            script[command.end_byte()..].trim_start().trim_start_matches(char::is_numeric).starts_with(['<', '>', '&']);
        let statement = is_redirected.then(|| command.parent()).flatten();
        let redirects =
            statement.into_iter().flat_map(|it| Vec::from_iter(it.children_by_field_name("redirect", &mut it.walk())));
        let trailing = redirects.flat_map(|redirect| self.field(redirect, "destination", script).into_iter().skip(1));
        SimpleCommand {
            offset,
            settings: settings.map(|setting| self.word(setting, script, 0)).collect(),
            words: [self.field(command, "name", script), self.field(command, "argument", script), trailing.collect()]
                .concat(),
        }
    }

    fn assign(&mut self, node: Node, name_field: &str, script: &str) {
        let value = self.field(node, "value", script).join(" ");
        if value.len() <= MAX_VALUE_BYTES
            && let Some(name) = node.child_by_field_name(name_field)
        {
            self.variables.insert(script[name.byte_range()].to_owned(), value);
        }
    }

    fn field(&self, node: Node, field: &str, script: &str) -> Vec<String> {
        node.children_by_field_name(field, &mut node.walk()).map(|child| self.word(child, script, 0)).collect()
    }

    fn word(&self, node: Node, script: &str, depth: usize) -> String {
        let text = &script[node.byte_range()];
        match node.kind() {
            "\"" => String::new(),
            "word" => text.replace('\\', ""),
            "string_content" => text.replace("\\\"", "\""),
            "raw_string" => text.trim_matches('\'').to_owned(),
            "simple_expansion" | "expansion" => {
                let name = text.trim_start().trim_matches(['$', '{', '}']);
                self.variables.get(name).map_or_else(|| text.to_owned(), |value| text.replace(text.trim_start(), value))
            }
            "command_name" | "concatenation" | "string" | "variable_assignment" if depth < MAX_DEPTH => {
                // The gaps between children are copied too, since some white space inside quotes is in no child.
                let mut end = node.start_byte();
                let mut word = String::new();
                for child in node.children(&mut node.walk()) {
                    word += &script[end..child.start_byte()];
                    word += &self.word(child, script, depth + 1);
                    end = child.end_byte();
                }
                word
            }
            _ => text.to_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn deploys(script: &str) -> Vec<String> {
        let deploys = |call: &&SimpleCommand| call.programs().any(|program| file_name(program) == "deploy.sh");
        calls(script).iter().filter(deploys).map(SimpleCommand::text).collect()
    }

    #[test]
    fn a_program_is_found_however_it_is_started() {
        for (script, text) in [
            ("./deploy.sh east", "./deploy.sh east"),
            ("cd app && bin/deploy.sh 'east' | tee log", "bin/deploy.sh east"),
            ("REGION=\"east\" ./deploy.sh", "REGION=east ./deploy.sh"),
            ("R=east; ./deploy.sh \"--region $R\" ${R}", "./deploy.sh --region east east"),
            ("for r in east west; do ./deploy.sh $r; done", "./deploy.sh east west"),
            ("sudo timeout 5 bash -x deploy.sh east", "sudo timeout 5 bash -x deploy.sh east"),
            ("sudo -u ops timeout -s KILL 9m ./deploy.sh", "sudo -u ops timeout -s KILL 9m ./deploy.sh"),
            ("ls | xargs -I {} ./deploy.sh {}", "xargs -I {} ./deploy.sh {}"),
            ("bash -o pipefail -c './deploy.sh east'", "./deploy.sh east"),
            ("bash -lc \"ls; ./deploy.sh east\"", "./deploy.sh east"),
            ("./deploy.sh 2>&1 east", "./deploy.sh east"),
            ("echo $(./deploy.sh \\\n east)", "./deploy.sh east"),
        ] {
            assert_eq!(deploys(script), [text], "{script}");
        }
    }

    #[test]
    fn a_long_pipeline_loses_no_call_and_no_word() {
        assert_eq!(deploys(&["./deploy.sh 'a|b'"; 1000].join(" | ")), ["./deploy.sh a|b"; 1000]);
        assert_eq!(deploys(&["./deploy.sh"; 1000].join("|")).len(), 1000);
    }

    #[test]
    fn naming_a_program_is_not_calling_it() {
        for script in [
            "grep east deploy.sh",
            "cat ./deploy.sh",
            "echo './deploy.sh east'",
            "ls # ./deploy.sh east",
            "cat <<END\n./deploy.sh east\nEND",
            "command -v deploy.sh",
            "bash -n deploy.sh",
            "./redeploy.sh east",
        ] {
            assert_eq!(deploys(script), [""; 0], "{script}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_text_yields_calls_in_order(rest in r#"[a-c é=$'"(){}<>|&;\\\n-]{0,40}"#) {
            let calls = calls(&format!("true\n{rest}"));
            prop_assert!(calls.is_sorted_by_key(|call| call.offset));
            prop_assert!(calls.iter().all(|call| call.offset <= rest.len() + 5));
        }
    }
}
