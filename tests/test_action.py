"""action.yml's own scripts, run by bash in a shallow clone, against a loopback server with GitHub's API."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest
import yaml
from conftest import ROOT
from project import SUITE, commit, git, make_repository, retriever

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = {step["name"]: step for step in ACTION["runs"]["steps"]}
BOT = {"login": "github-actions[bot]", "type": "Bot"}
pytestmark = pytest.mark.skipif(
    not (shutil.which("git") and shutil.which("bash")), reason="needs git and bash"
)


class GitHub(BaseHTTPRequestHandler):
    """Issue comments, as docs.github.com/rest/issues/comments describes them."""

    def answer(self):
        server, url = self.server, urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}").get("body", "")
        if self.headers["Authorization"] != "Bearer secret-token":
            return self.send(401, {"message": "Bad credentials"})
        if url.path == "/api/v3/user" and server.user["type"] == "User":
            return self.send(200, server.user)
        if url.path == "/api/v3/user" or (self.command != "GET" and server.read_only):
            return self.send(403, {"message": "Resource not accessible by integration"})
        if len(body) > 65_536:
            return self.send(422, {"message": "Body is too long"})
        route = self.command, url.path.removeprefix("/api/v3/repos/team/app/issues/")
        if route == ("GET", "7/comments"):
            query = dict(parse_qsl(url.query))
            size, page = min(100, int(query.get("per_page", 30))), int(query.get("page", 1))
            link = (
                f'<{server.url}/repositories/1/issues/7/comments?per_page={size}&page={page + 1}>; rel="next"'
            )
            more = len(server.comments) > page * size
            return self.send(200, server.comments[(page - 1) * size : page * size], link if more else None)
        if route == ("POST", "7/comments"):
            server.comments.append({"id": len(server.comments), "body": body, "user": server.user})
            return self.send(201, server.comments[-1])
        if route[0] == "PATCH" and (found := re.fullmatch(r"comments/(\d+)", route[1])):
            server.comments[int(found[1])]["body"] = body
            return self.send(200, server.comments[int(found[1])])
        return self.send(404, {"message": "Not Found"})

    do_GET = do_POST = do_PATCH = answer

    def send(self, status, content, link=None):
        self.send_response(status)
        if link:
            self.send_header("Link", link)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def github():
    with HTTPServer(("127.0.0.1", 0), GitHub) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/api/v3"
        server.comments, server.read_only, server.user = [], False, BOT
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def job(write, cli, github, tmp_path_factory):
    """Commits the work tree, and runs the gate and comment steps on a fresh checkout of it."""
    make_repository(write, cli)

    def job(**given):
        commit()
        temp = tmp_path_factory.mktemp("runner")
        git("clone", "--depth=1", Path.cwd().as_uri(), temp / "work")
        (temp / "event.json").write_text('{"pull_request": {"number": 7}}')
        inputs = {name: spec.get("default") for name, spec in ACTION["inputs"].items()}
        inputs |= {"suite": "suites/s.yaml", "base-ref": "main", "token": "secret-token"} | given
        context = {f"inputs.{name}": value for name, value in inputs.items()}
        environment = os.environ | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "NO_PROXY": "127.0.0.1",
            "RUNNER_TEMP": str(temp),
            "GITHUB_API_URL": github.url,
            "GITHUB_REPOSITORY": "team/app",
            "GITHUB_EVENT_PATH": str(temp / "event.json"),
            "GITHUB_OUTPUT": str(temp / "output"),
            "GITHUB_STEP_SUMMARY": str(temp / "summary"),
        }

        def run(step):
            own = {
                name: re.sub(r"\$\{\{ (\S+) }}", lambda found: context[found[1]], value)
                for name, value in step["env"].items()
            }
            command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
            return subprocess.run(
                command, cwd=temp / "work", env=environment | own, capture_output=True, text=True
            )

        gate = run(STEPS["Gate"])
        outputs = dict(line.split("=", 1) for line in (temp / "output").read_text().splitlines())
        context["steps.gate.outputs.reports"] = outputs["reports"]
        comment = run(STEPS["Comment"])
        assert comment.returncode == 0
        log = gate.stdout + gate.stderr + comment.stdout + comment.stderr
        assert "secret-token" not in log
        return gate.returncode, outputs["verdict"], log, temp

    return job


@pytest.mark.parametrize("user", [BOT, {"login": "release-account", "type": "User"}])
def test_one_comment_is_updated_in_place_even_pages_down(user, job, github, write):
    github.user = user
    other = {"login": "someone", "type": "User"}
    github.comments += [{"id": number, "body": "looks fine", "user": other} for number in range(230)]
    write("app.py", retriever(10))
    assert job()[:2] == (1, "fail")
    assert "### FAIL" in github.comments[230]["body"]
    github.comments[0]["body"] = copied = github.comments[230]["body"]
    write("app.py", retriever(0))
    assert job()[:2] == (0, "pass")
    assert (len(github.comments), github.comments[0]["body"]) == (231, copied)
    assert "### PASS" in github.comments[230]["body"]


def test_a_fork_gets_its_verdict_and_cannot_loosen_the_rules(job, github, write):
    github.read_only = True
    write("app.py", retriever(10))
    write("suites/s.yaml", SUITE + "gate: {metrics: {precision@k: null, recall@k: null, ndcg@k: null}}")
    code, verdict, log, temp = job()
    assert (code, verdict, github.comments) == (1, "fail", [])
    assert "::warning::" in log
    assert (temp / "summary").read_text().startswith("### FAIL")
    assert job(**{"base-ref": ""})[:2] == (0, "pass")


def test_a_gate_that_dies_is_invalid_and_says_so(job, github, write):
    write("app.py", "import os\nos._exit(0)")
    code, verdict, _, temp = job()
    assert (code, verdict) == (2, "invalid")
    assert "### INVALID" in (temp / "summary").read_text()
    assert "### INVALID" in github.comments[0]["body"]


def test_no_text_reaches_a_shell_or_acts_as_a_workflow_command(job, write):
    assert not any("${{" in step["run"] for step in STEPS.values())
    odd = write(
        "suites/$(touch ran); `touch ran` 'x'.yaml", SUITE + "gate: {baseline: ../reports/baselines/s.jsonl}"
    )
    shutil.copy("suites/s.lock", odd.replace(".yaml", ".lock"))
    write("app.py", retriever() + "print('::error::from the retriever')")
    write("harness/__init__.py", "raise SystemExit('the project has its own harness')")
    code, _, log, temp = job(suite=odd)
    assert code == 0, log
    assert not (temp / "work/ran").exists()
    assert re.search(r"(?s)::stop-commands::(\w+)\n.*::error::from the retriever.*\n::\1::\n", log)


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_actionlint(write):
    """It reads only an action's inputs, so the steps are also checked as a workflow, as is the recipe."""
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    steps = {
        "on": {"workflow_call": {"inputs": inputs}},
        "jobs": {"gate": {"runs-on": "ubuntu-latest", "steps": list(STEPS.values())}},
    }
    recipe = re.search(r"```yaml\n(# \.github.*?)```", (ROOT / "docs/gate.md").read_text(), re.DOTALL)[1]
    write(".github/workflows/steps.yml", yaml.safe_dump(steps))
    write(".github/workflows/recipe.yml", re.sub(r"OWNER/retrieval-harness@\w+", "./", recipe))
    shutil.copy(ROOT / ".github/workflows/ci.yml", ".github/workflows")
    shutil.copy(ROOT / "action.yml", ".")
    git("init")
    done = subprocess.run(["actionlint"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
