import json
import logging

from testrack.farm.json_log import JsonLines, SaidOnce


def test_a_log_entry_is_one_line_of_json_without_credentials():
    error = ValueError("redis://:hunter2@host refused trk_hunter2")
    record = logging.LogRecord("x", logging.ERROR, "", 0, "a\n%s", (error,), (ValueError, error, None))
    line = JsonLines("agent").format(record)
    assert "\n" not in line and "hunter2" not in line
    assert json.loads(line)["message"] == "a\nredis://***@host refused trk_***"


def test_a_warning_that_keeps_coming_is_said_once():
    once = SaidOnce()
    entries = [(logging.WARNING, "full"), (logging.ERROR, "down"), (logging.WARNING, "full")]
    entries += [(logging.INFO, "ready")] * 2
    said = [once.filter(logging.LogRecord("x", level, "", 0, text, (), None)) for level, text in entries]
    assert said == [True, True, False, True, True]
