"""One retry and pacing layer, against a server that misbehaves."""

import gzip
import socket
import struct
import time
from email.utils import formatdate

import pytest

from pytest_paperlab import Model, RetryPolicy, run
from pytest_paperlab.inference.failures import http_failure
from pytest_paperlab.inference.pacing import requests_per_minute

from support.server import Response, completion
from support.suite import config, model, rows


def error(status, message="no", headers=None, **fields):
    return Response({"error": {"message": message, **fields}}, status, headers or {})


def google_429(*quotas):
    details = [{"violations": [{"quotaId": each} for each in quotas]}, {"retryDelay": "0.2s"}]
    return Response([{"error": {"code": 429, "message": "Over quota", "details": details}}], 429)


def drop(handler):
    pass


def reset(handler):
    handler.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    handler.connection.close()


def cut_body(handler):
    handler.wfile.write(b'HTTP/1.1 200 OK\r\nContent-Length: 500\r\n\r\n{"choices": [')


def drip(handler):
    handler.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
    while not handler.server.stopping.wait(0.02):
        handler.wfile.write(b" ")


def hang(handler):
    handler.server.stopping.wait()


def endless(handler):
    handler.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
    for _ in range(1000):
        handler.wfile.write(b" " * (1 << 20))


def babble(handler):
    handler.wfile.write(b"SSH-2.0-OpenSSH\r\n\r\n")


TRANSIENT = [
    error(429),
    error(503),
    error(408),
    drop,
    reset,
    cut_body,
    babble,
    error(200, code=502),
    Response({"choices": []}),
    Response({"choices": [{"message": {"content": "half"}, "finish_reason": "error"}]}),
    completion("half", "abort"),
    completion("half", "insufficient_system_resource"),
    Response(b"<html>Bad gateway</html>"),
    Response(b"[" * 100_000),
]


def measure(server, count=1, force_litellm=False, **changes):
    return run(config(server, **changes), data=rows(count), force_litellm=force_litellm).models["m"]


@pytest.mark.parametrize("force_litellm", [False, True], ids=["direct", "litellm"])
def test_a_third_of_first_tries_fail_and_no_row_is_lost(server, force_litellm):
    def flaky(request):
        row = int(request.prompt[4:])
        fails = row % 3 == 0 and request.attempt == 1
        return TRANSIENT[row // 3 % len(TRANSIENT)] if fails else f"word{row}"

    server.answer = flaky
    result = measure(server, 72, force_litellm)
    assert (result.scores["exact_match"].value, result.error_count) == (1, 0)
    assert result.requests_sent == len(server.requests) == 96


@pytest.mark.parametrize("force_litellm", [False, True], ids=["direct", "litellm"])
def test_three_attempts_are_three_requests(server, force_litellm):
    server.answer = lambda request: error(500, "broken")
    result = measure(server, 1, force_litellm, retry={"max_attempts": 3, "base_delay": 0})
    assert len(server.requests) == result.outcomes[0].attempts == 3
    assert "broken" in result.outcomes[0].error


@pytest.mark.parametrize("force_litellm", [False, True], ids=["direct", "litellm"])
@pytest.mark.parametrize("header", [{"Retry-After": "0.4"}, {"retry-after-ms": "400"}])
def test_retry_after_holds_back_the_whole_model(server, force_litellm, header):
    def throttle(request):
        if request is server.requests[0]:
            return error(429, headers=header)
        time.sleep(0.15)
        return request.prompt

    server.answer = throttle
    assert measure(server, 4, force_litellm, concurrency=2).passed
    assert min(each.at for each in server.requests[2:]) - server.requests[0].at >= 0.39


def test_delays_double_with_jitter_up_to_the_cap():
    policy = RetryPolicy(base_delay=2, max_delay=10)
    for attempt, most in [(1, 2), (2, 4), (3, 8), (4, 10), (5000, 10)]:
        delays = {policy.delay(attempt, None) for _ in range(50)}
        assert most / 2 <= min(delays) < max(delays) <= most
    assert (policy.delay(1, 3600), policy.delay(1, 0)) == (10, 0)


def test_retry_after_may_be_a_date_or_nonsense():
    def wait(value):
        return http_failure(429, "", {"retry-after": value}).retry_after

    assert 28 < wait(formatdate(time.time() + 30, usegmt=True)) <= 30
    assert [wait(value) for value in ("soon", "-1", "nan", "inf")] == [None] * 4


@pytest.mark.parametrize(
    ("response", "code"),
    [
        (error(401), "key_refused"),
        (error(403), "key_refused"),
        (error(404), "model_not_found"),
        (error(402), "quota_spent"),
        (error(429, "You exceeded your current quota", code="insufficient_quota"), "quota_spent"),
        (error(429, "Quota exceeded for metric: requests, limit: 0."), "quota_spent"),
        (error(429, "Rate limit exceeded: free-models-per-day"), "quota_spent"),
        (error(200, code=401), "key_refused"),
        (error(400, "API key not valid. Please pass a valid API key."), "key_refused"),
        (error(400, "You have reached your specified API usage limits."), "quota_spent"),
        (error(403, "Budget limit exceeded"), "quota_spent"),
        (error(429, "Rate limit reached on tokens per day (TPD): Limit 100000"), "quota_spent"),
        (google_429("InputTokensPerModelPerMinute", "RequestsPerDayPerProject"), "quota_spent"),
    ],
)
def test_a_refused_key_or_spent_quota_stops_the_model_at_once(server, response, code):
    server.answer = lambda request: response
    result = measure(server, 100, gates=[{"metric": "error_rate", "max": 1}])
    assert (result.passed, result.error_code) == (False, code)
    assert len(server.requests) <= 4


@pytest.mark.parametrize(
    ("response", "wait"),
    [
        (error(429, "Over 20 requests per minute. Paid plans have no daily limit."), 0),
        (error(402, "In-flight budget exhausted", {"Retry-After": "0.1"}), 0.1),
        (error(498), 0),
        (google_429("RequestsPerMinutePerProject"), 0.2),
    ],
)
def test_a_passing_limit_is_waited_out(server, response, wait):
    server.answer = lambda request: response if request.attempt == 1 else request.prompt
    assert measure(server).error_count == 0
    assert server.requests[1].at - server.requests[0].at >= wait


def test_a_stop_wakes_requests_that_are_waiting(server):
    server.answer = lambda request: (
        error(503) if request.prompt == "word0" else time.sleep(0.1) or error(401)
    )
    result = measure(server, 2, retry={"base_delay": 3600, "max_delay": 3600})
    assert (result.error_code, len(server.requests)) == ("key_refused", 2)


@pytest.mark.parametrize(
    ("response", "said"),
    [
        (error(400, "context too long"), "HTTP 400: context too long"),
        (error(400, "bad input: 'Ann earns $5 per day'"), "bad input"),
        (error(403, "Request blocked: prompt injection patterns detected"), "blocked"),
        (error(403, "Your input was flagged by moderation"), "flagged"),
        (Response({"detail": [{"msg": "bad field"}]}, 422), "bad field"),
        (Response(status=307, headers={"Location": "/elsewhere"}), "redirect to /elsewhere"),
        (endless, "larger than the limit of 16 MiB"),
        (
            Response(gzip.compress(b" " * (40 << 20), 1), 200, {"Content-Encoding": "gzip"}),
            "16 MiB",
        ),
        (completion({"content": None, "reasoning": "word0"}, "length"), "raise max_tokens"),
        (completion("<think>word0", "length"), "cut off before any answer"),
        (completion("", "content_filter"), "content_filter"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_failures_cost_their_row_and_no_retry(server, response, said):
    server.answer = lambda request: response if request.prompt == "word0" else request.prompt
    result = measure(server, 3)
    assert said in result.outcomes[0].error
    assert (result.error_count, result.stopped, len(server.requests)) == (1, None, 3)


@pytest.mark.parametrize("fault", [hang, drip])
def test_the_deadline_covers_the_whole_reply(server, fault):
    server.answer = lambda request: fault
    result = measure(server, retry={"timeout": 0.2, "max_attempts": 2, "base_delay": 0})
    assert "timed out" in result.outcomes[0].error
    assert len(server.requests) == 2


def test_a_server_that_is_down_is_not_tried_for_every_row(server):
    server.stop()
    result = measure(server, 500, retry={"max_attempts": 2, "base_delay": 0})
    assert result.error_code == "unreachable"
    assert result.requests_sent < 40


def test_hard_throttling_loses_no_row(server):
    server.answer = lambda request: (
        request.prompt if request.attempt == 5 else error(429, headers={"Retry-After": "0.01"})
    )
    assert measure(server, 20).passed


def test_reasoning_is_not_scored_but_is_kept(server):
    server.answer = lambda request: f"<think>maybe 7</think>{request.prompt}"
    result = measure(server)
    assert result.scores["exact_match"].value == 1
    assert result.outcomes[0].output.startswith("<think>")


def test_a_truncated_answer_is_scored_and_counted(server):
    server.answer = lambda request: completion(request.prompt, "length")
    result = measure(server, 2, gates=[{"metric": "truncated_rate", "max": 0}])
    assert (result.error_count, result.passed) == (0, False)
    assert result.warnings == ["2 replies hit the token limit; raise max_tokens"]


def test_concurrency_is_kept_to(server):
    active, peaks = [], []

    def count(request):
        active.append(1)
        time.sleep(0.03)
        peaks.append(len(active))
        active.pop()
        return request.prompt

    server.answer = count
    measure(server, 12, models=[model(server, concurrency=3)], repeats=2)
    assert (max(peaks), len(peaks)) == (3, 24)


@pytest.mark.parametrize(
    ("model_id", "rate"),
    [("openrouter/a/b:free", 20), ("gemini/x-flash", 10), ("gemini/x-pro", 5), ("openai/x", None)],
)
def test_free_tiers_are_paced_by_default(model_id, rate):
    assert requests_per_minute(Model(id=model_id, label="m")) == rate
