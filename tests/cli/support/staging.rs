//! A suite that needs a model, and a scripted model that does as its notes say.

use super::project::Project;
use super::server::{Request, Response, Server, answer, bash};

/// One task, which the reviewed notes get right and the old ones wrong. `agent` and `rest` are more lines of the suite.
pub fn project(model: &str, server: &Server, agent: &str, rest: &str) -> Project {
    let suite = format!(
        r#"
[agent]
model = "{model}"
base_url = "{url}"
{agent}

[arms.old]
notes = "old"

[arms.reviewed]
notes = "reviewed"

[tasks.region]
prompt = "Write the staging region to staging.env."
checks = [{{ file = "staging.env", contains = "REGION=eu-west-1" }}]
mistakes.old-region = {{ ran = "us-east-1" }}
{rest}
"#,
        url = server.url()
    );
    Project::with_suite(&suite)
        .file("suite/old/deploy.md", "Staging runs in us-east-1.\n")
        .file("suite/reviewed/deploy.md", "Staging runs in eu-west-1.\n")
}

pub fn is_reviewed(request: &Request) -> bool {
    request.system().contains("eu-west-1")
}

/// Two requests for each trial: a command, then an answer.
pub fn follow_notes(request: &Request) -> Response {
    let region = if is_reviewed(request) { "eu-west-1" } else { "us-east-1" };
    match request.tool_results() {
        0 => bash(format!("echo REGION={region} | tee staging.env")),
        _ => answer("Done."),
    }
}
