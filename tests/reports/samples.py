"""Reports and results to render."""

from collections import Counter

from testrack.messages.results import RecordedAttempt, Result
from testrack.messages.runs import RunReport, Tally

HOSTILE = '<img src=x onerror="alert(1)"> ]]> ``` | @octocat [bold]$HOME\' \x1b]0;title\x07 \x00'
WHERE = {
    "gpu": "SwiftShader Device",
    "driver": "swiftshader",
    "driver_version": "5.0",
    "os_build": "Debian 12",
}
LAVAPIPE = {"gpu": "llvmpipe (LLVM 15.0.6, 256 bits)", "driver": "lavapipe", "driver_version": "22.3.6"}


def result(number, verdict=None, *, log_range=None, files=None, **fields):
    fields = {"test": f"Ops.case_{number}", "outcome": "failed" if verdict else "passed"} | fields
    attempt = RecordedAttempt(
        outcome=fields["outcome"],
        device="swiftshader-1",
        log=f"logs/engine/case-{number}.1.log",
        log_range=log_range,
        files=files or {},
    )
    usual = {"suite": "engine", "group": "", "device": attempt.device, "platform": "linux-x86_64"}
    fields = usual | WHERE | {"signature": fields.get("message"), "attempts": (attempt,)} | fields
    return Result(id=number, verdict=verdict, **fields)


def report(results=(), status="failed", **fields):
    counts = dict(Counter(each.category for each in results))
    problems = fields.get("problems", ())
    usual = {
        "id": 7,
        "job": "engine",
        "priority": 0,
        "created_at": 0,
        "counts": counts,
        "listed": len(results),
        "errors": [problem.message for problem in problems if problem.blame.is_error],
        "plan": [Tally(suite="engine", group="", counts=counts, **WHERE)],
        "command": ("testrack", "run", "my job.yaml"),
    }
    return RunReport(status=status, **usual | fields)
