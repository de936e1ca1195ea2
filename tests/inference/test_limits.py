"""The spending limit and the rate limit, alone and together."""

import time
from itertools import pairwise

import pytest

from pytest_paperlab import run

from support.server import Response, completion
from support.suite import config, model, rows

#: A token costs $0.001, and a reply of the server's $0.012.
PRICE = {"input": 1000, "output": 1000}


def spend(server, count, max_cost, retry=None, **fields):
    retry = {"base_delay": 0, **(retry or {})}
    suite = config(server, models=[model(server, price=PRICE, **fields)], retry=retry)
    return run(suite, data=rows(count), max_cost=max_cost).models["m"]


def gaps(server):
    return [later.at - earlier.at for earlier, later in pairwise(server.requests)]


def test_a_refused_key_is_sent_once_under_a_limit(server):
    server.answer = lambda request: time.sleep(0.05) or Response(status=401)
    assert spend(server, 8, 1).error_code == "key_refused"
    assert len(server.requests) == 1


def test_requests_that_waited_for_the_budget_keep_the_pace(server):
    server.answer = lambda request: time.sleep(0.5 * (request.prompt == "word0")) or "x"
    spend(server, 4, 1, requests_per_minute=400)
    assert sum(gaps(server)[1:]) > 0.2


def test_waiting_for_room_is_not_reaching_the_limit(server):
    server.answer = lambda request: time.sleep(0.03) or "x"
    # Only one request fits at a time, and the others wait for longer than one could take.
    result = spend(server, 30, 1.5, {"timeout": 0.5, "max_delay": 0}, max_tokens=1000)
    assert (result.stopped, result.error_count) == (None, 0)


@pytest.mark.parametrize(
    ("answer", "max_tokens"),
    [(lambda handler: None, 100), (completion("x" * 400, usage=None), None)],
)
def test_lost_replies_and_those_without_usage_count_against_the_limit(server, answer, max_tokens):
    server.answer = lambda request: answer
    assert spend(server, 20, 0.35, max_tokens=max_tokens).error_code == "max_cost_reached"
    assert len(server.requests) == 3


def test_the_pace_is_kept_after_a_hold(server):
    throttled = Response(status=429, headers={"Retry-After": "0.3"})
    server.answer = lambda request: throttled if len(server.requests) == 1 else "x"
    run(config(server, models=[model(server, requests_per_minute=300)]), data=rows(2))
    assert min(gaps(server)) > 0.1


def test_openrouters_free_models_share_one_pace(server):
    models = [model(server, id=f"openrouter/{n}:free", requests_per_minute=200) for n in "ab"]
    run(config(server, models=models), data=rows(1))
    assert gaps(server)[0] > 0.15
