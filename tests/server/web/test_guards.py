import html
import re

from testrack.server.store import tokens
from testrack.server.store.schema.runs import Run
from tests.server.web.history import MARKUP

PAGES = ["/", "/runs/2", "/runs/2/timeline", "/tests", "/speed", "/nightly", "/shaders", "/devices", "/queue"]


def test_every_page_needs_a_token_that_may_read(site):
    evidence = ["/runs/2/results/3", "/runs/2/log?offset=0&size=9", f"/files/{'0' * 64}", "/tests/history"]
    evidence.append("/runs/2/output")
    for path in PAGES + evidence:
        assert site.get(path, role=None).status_code == 401, path
        assert site.get(path, role="worker").status_code == 403, path
    for path in PAGES:
        assert "default-src 'none'" in site.get(path).raise_for_status().headers["content-security-policy"]
    assert site.get("/", role=None, headers={"authorization": f"Bearer {site.tokens['read']}"}).is_success
    with site.store.write() as db:
        tokens.revoke(db, "read")
    assert site.get("/").status_code == 401


def test_signing_in_sets_a_guarded_cookie_and_leads_only_to_this_site(site):
    def sign_in(token, then="/"):
        return site.post("/login", None, data={"token": token, "then": then})

    reply = sign_in(f" {site.tokens['read']}\n", "/runs/2?show=all")
    assert reply.headers["location"] == "/runs/2?show=all"
    assert re.search("HttpOnly.*SameSite=lax", reply.headers["set-cookie"])
    for elsewhere in ("//other.invalid", "/\\other.invalid", "/\t/other.invalid", "https://other.invalid"):
        assert sign_in(site.tokens["read"], elsewhere).headers["location"] == "/"
    for refused in (sign_in("trk_wröng"), sign_in(""), sign_in(site.tokens["worker"])):
        assert refused.status_code == 401
        assert "set-cookie" not in refused.headers


def test_a_post_from_another_site_or_by_a_reader_changes_nothing(site):
    forged = [
        {},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": site.url, "sec-fetch-site": "same-site"},
    ]
    for path in (
        "/runs/2/rerun",
        "/runs/2/cancel",
        "/devices/drain",
        "/devices/release",
        "/devices/remove",
        "/workers/remove",
        "/login",
        "/logout",
    ):
        assert [site.post(path, "admin", headers=each).status_code for each in forged] == [403] * len(forged)
    assert site.post("/runs/2/rerun", "read").status_code == 403
    for path in ("/devices/release", "/devices/remove", "/workers/remove"):
        assert site.post(path, "submit", data={"role": "agent", "name": "x"}).status_code == 403
    with site.store.read() as db:
        assert db.get(Run, 3) is None
    assert site.post("/runs/2/rerun", "submit").headers["location"] == "/runs/3"


def test_logs_and_pulled_files_are_never_served_as_html(site):
    page = site.get("/runs/2").text
    log, file = (
        site.get(html.unescape(re.search(f'href="({start}[^"]+)', page)[1]))
        for start in ("/runs/2/log", "/files/")
    )
    assert MARKUP in log.text
    assert log.headers["content-type"].startswith("text/plain")
    assert file.text.strip() == MARKUP
    assert file.headers["content-disposition"] == 'attachment; filename="page.html"'
    assert log.headers["x-content-type-options"] == file.headers["x-content-type-options"] == "nosniff"


def test_a_bad_address_gets_a_page_that_says_why(site):
    expected = {
        "/runs/99": (404, "there is no run 99"),
        "/runs/1/results/3": (404, "run 1 has no result 3"),
        "/runs/99/log?offset=0&size=1": (404, "no logs"),
        f"/runs/{2**70}": (400, "run_id"),
        "/?pr=abc": (400, "pr"),
        "/?branch=%00": (400, "branch"),
        "/runs/2/output": (404, "no test of run 2 has sent output"),
        "/run/2": (404, "no page at this address"),
        "/assets/other.js": (404, "no page at this address"),
        "/runs/2/rerun": (405, "no page at this address"),
        "/files/x": (400, "not a SHA-256"),
    }
    for path, (status, words) in expected.items():
        reply = site.get(path)
        assert (reply.status_code, reply.headers["content-type"][:9]) == (status, "text/html"), path
        assert words in reply.text
    for path, detail in {"/api/v1/nothing": "Not Found", "/api/v1/runs/99": "there is no run 99"}.items():
        assert site.get(path, headers={"authorization": f"Bearer {site.tokens['read']}"}).json() == {
            "detail": detail
        }
    assert "nothing failed in run 1" in site.post("/runs/1/rerun", "submit").text
