//! Loads sessions as a review does: read, parsed, rendered and masked. Equal throughput at each size shows linear time.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use dreamcheck::transcript::load_sessions;
use serde_json::{Value, json};

const MEGABYTES: [usize; 3] = [2, 20, 200];
const PROMPT: &str = "Run the tests, and tell me which key the deploy needs.";

/// The rows of one turn.
type Turn = fn(usize) -> [Value; 3];

fn output(turn: usize) -> String {
    format!("test orders::case_{turn} ... ok, \"token cache\" passed\n").repeat(30) + "DEPLOY_TOKEN=made-up-4417\n"
}

fn claude_code(turn: usize) -> [Value; 3] {
    let row = |kind, step: usize, content| {
        let usage = json!({"input_tokens": 9, "cache_read_input_tokens": 900, "output_tokens": 40});
        json!({
            "type": kind, "uuid": format!("{:036}", 3 * turn + step + 1), "parentUuid": format!("{:036}", 3 * turn + step),
            "timestamp": "2026-03-09T10:00:00Z", "message": {"id": format!("m{turn}"), "content": content, "usage": usage},
        })
    };
    let id = format!("call_{turn}");
    [
        row("user", 0, json!(PROMPT)),
        row("assistant", 1, json!([{"type": "tool_use", "id": id, "name": "Bash", "input": {"command": "make test"}}])),
        row("user", 2, json!([{"type": "tool_result", "tool_use_id": id, "content": output(turn)}])),
    ]
}

fn responses(turn: usize) -> [Value; 3] {
    let id = format!("call_{turn}");
    [
        json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": PROMPT}]}),
        json!({"type": "function_call", "call_id": id, "name": "exec_command", "arguments": r#"{"cmd":"make test"}"#}),
        json!({"type": "function_call_output", "call_id": id, "output": output(turn)}),
    ]
}

fn codex(turn: usize) -> [Value; 3] {
    responses(turn).map(|item| json!({"timestamp": "2026-03-09T10:00:00Z", "type": "response_item", "payload": item}))
}

fn write(path: &Path, turn: Turn, [open, between, close]: [&str; 3], bytes: usize) {
    let mut file = BufWriter::new(File::create(path).unwrap());
    let mut written = 0;
    for row in (0..).flat_map(turn) {
        let row = format!("{}{row}", if written == 0 { open } else { between });
        file.write_all(row.as_bytes()).unwrap();
        written += row.len();
        if written >= bytes {
            break;
        }
    }
    file.write_all(close.as_bytes()).unwrap();
}

fn load(criterion: &mut Criterion) {
    let (lines, document) = (["", "\n", "\n"], [r#"{"messages": ["#, ",", "]}"]);
    let formats: [(&str, Turn, _); 3] =
        [("claude-code", claude_code, lines), ("codex", codex, lines), ("message-list", responses, document)];
    let mut group = criterion.benchmark_group("load");
    group.sample_size(10).sampling_mode(SamplingMode::Flat);
    for (name, turn, layout) in formats {
        for megabytes in MEGABYTES {
            let bytes = megabytes * 1_000_000;
            let mut file = None;
            group.throughput(Throughput::Bytes(bytes as u64));
            group.bench_function(BenchmarkId::new(name, format!("{megabytes}MB")), |bencher| {
                let file = file.get_or_insert_with(|| {
                    let file = tempfile::NamedTempFile::new().unwrap();
                    write(file.path(), turn, layout, bytes);
                    file
                });
                bencher.iter(|| load_sessions(file.path(), &[]).unwrap());
            });
        }
    }
    group.finish();
}

criterion_group!(benches, load);
criterion_main!(benches);
