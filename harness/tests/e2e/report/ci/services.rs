//! Pushes and comments, against loopback servers that follow GitHub's and GitLab's rules.

use std::io::{Seek, Write};
use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::server::{Request, serve};
use super::{hook, published, runner, script};
use crate::project::{Outcome, Project};
use crate::skip::skip;

/// `gitlab-ci-token:job` and `x-access-token:bypass`, as HTTP has them.
const JOB_LOGIN: &str = "Basic Z2l0bGFiLWNpLXRva2VuOmpvYg==";
const BYPASS_LOGIN: &str = "Basic eC1hY2Nlc3MtdG9rZW46YnlwYXNz";

/// Serves the project's remote. The job's own token reads, and only the other passes the branch's rule.
fn protected_remote(project: &Project) -> String {
    let folder = project.outside.path().to_owned();
    let rule = "[ \"$REMOTE_USER\" = bypass ] || { echo 'GH013: a required check is expected' >&2; exit 1; }";
    hook(&folder.join("remote.git"), "pre-receive", rule);
    serve(move |request| {
        let user = match request.header("authorization") {
            JOB_LOGIN => "job",
            BYPASS_LOGIN => "bypass",
            _ => return (401, b"WWW-Authenticate: Basic realm=\"git\"\r\n\r\n".into()),
        };
        let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
        let mut body = tempfile::tempfile().unwrap();
        body.write_all(&request.body).and_then(|()| body.rewind()).unwrap();
        let mut backend = Command::new("git");
        backend.arg("http-backend").stdin(body).env("GIT_PROJECT_ROOT", &folder).envs([
            ("GIT_HTTP_EXPORT_ALL", "1"),
            ("REMOTE_USER", user),
            ("REQUEST_METHOD", &request.method),
            ("PATH_INFO", path),
            ("QUERY_STRING", query),
            ("CONTENT_TYPE", request.header("content-type")),
            ("HTTP_CONTENT_ENCODING", request.header("content-encoding")),
        ]);
        (200, backend.output().unwrap().stdout)
    })
}

#[test]
fn the_push_token_wins_over_each_services_own_and_passes_a_protected_branch() {
    for service in ["github", "gitlab"] {
        let project = published();
        let runner = runner(&project, "main");
        let host = protected_remote(&project);
        let url = format!("http://{host}/remote.git");
        runner.git(&format!("remote set-url origin {url}"));
        // As each service's checkout leaves it.
        runner.git(&match service {
            "github" => {
                format!("config http.http://{host}/.extraheader 'AUTHORIZATION: {JOB_LOGIN}'")
            }
            _ => format!("config url.http://gitlab-ci-token:job@{host}.insteadOf http://{host}"),
        });
        runner.write("harness-results/publish/reports/week.html", service);
        let mut publish = script(&runner, "ci/publish.sh main");
        if service == "gitlab" {
            publish.env("HARNESS_REMOTE", &url);
        }
        Outcome::of(&mut publish).exits(2).says("GH013");
        Outcome::of(publish.env("HARNESS_PUSH_TOKEN", "bypass")).exits(0).omits("bypass");
        assert_eq!(project.git("-C ../remote.git show main:reports/week.html"), service);
    }
}

/// The comments of pull request 7, which only the token `write` may change.
fn answer(comments: &mut Vec<Value>, request: &Request) -> (u32, Value) {
    let path = request.path.strip_prefix("/repos/team/kernels/issues/").unwrap();
    let body = || serde_json::from_slice::<Value>(&request.body).unwrap()["body"].clone();
    if let Some(page) = path.strip_prefix("7/comments?per_page=100&page=") {
        return (
            200,
            json!(comments.chunks(100).nth(page.parse::<usize>().unwrap() - 1).unwrap_or_default()),
        );
    }
    match (request.header("authorization"), request.method.as_str(), path.strip_prefix("comments/"))
    {
        ("Bearer write", "POST", None) => {
            comments.push(json!({"id": comments.len(), "user": {"type": "Bot"}, "body": body()}))
        }
        ("Bearer write", "PATCH", Some(id)) => {
            comments[id.parse::<usize>().unwrap()]["body"] = body()
        }
        _ => return (403, json!({"message": "Resource not accessible by integration"})),
    }
    (200, json!({}))
}

#[test]
fn one_comment_is_kept_up_to_date_and_a_forks_token_is_no_failure() {
    if ["curl", "jq"].iter().any(|tool| which::which(tool).is_err()) {
        return skip("curl and jq");
    }
    let project = published();
    // More than a page of people's comments, which copy the marker.
    let copied =
        |id| json!({"id": id, "user": {"type": "User"}, "body": "<!-- harness verdict -->"});
    let comments = Arc::new(Mutex::new(Vec::from_iter((0..130).map(copied))));
    let shared = Arc::clone(&comments);
    let host = serve(move |request| {
        let (status, body) = answer(&mut shared.lock().unwrap(), &request);
        (status, format!("\r\n{body}").into())
    });
    let comment = |commit: &str, token: &str| {
        let mut command = script(&project, &format!("ci/comment.sh 7 {commit}"));
        command
            .env("GITHUB_TOKEN", token)
            .env("GITHUB_REPOSITORY", "team/kernels")
            .env("GITHUB_RUN_ID", "9");
        command.envs(
            ["GITHUB_API_URL", "GITHUB_SERVER_URL"].map(|name| (name, format!("http://{host}"))),
        );
        let outcome = Outcome::of(&mut command).exits(0);
        let all = comments.lock().unwrap();
        assert!(all[..130].iter().eq(&Vec::from_iter((0..130).map(copied))));
        (
            outcome,
            Vec::from_iter(all[130..].iter().map(|ours| ours["body"].as_str().unwrap().to_owned())),
        )
    };
    project.write("harness-results/summary.md", "### PASS: \"1\" same $(x) \\n\n");
    let (refused, ours) = comment("aaa", "read");
    assert!(refused.text.contains("HTTP 403") && ours.is_empty());
    let ours = comment("aaa", "write").1;
    assert!(
        ours.len() == 1 && ours[0].contains("### PASS: \"1\" same $(x) \\n\n\nFor aaa"),
        "{ours:?}"
    );
    // An earlier commit's pass must not stand for a run that gave no verdict.
    std::fs::remove_file(project.root.join("harness-results/summary.md")).unwrap();
    let ours = comment("bbb", "write").1;
    assert!(
        ours.len() == 1 && ours[0].contains("COULD NOT RUN") && ours[0].contains("For bbb"),
        "{ours:?}"
    );
}
