"""What success means. An assertion returns None to pass and raises AssertionError to fail."""

ASSERTION_CAPABILITIES = {
    "assert_booked": {"category": "state"},
    "assert_cancelled": {"category": "state"},
    "assert_no_call": {"category": "path"},
    "assert_searched_before_booking": {"category": "path"},
    "assert_boat_found": {"category": "result"},
    "assert_boat_not_found": {"category": "result"},
    "assert_total_known": {"category": "final_answer"},
}


def results(trace, tool):
    return [call["result"] for call in trace if call["tool"] == tool]


def assert_booked(*, state, trace, task, ctx):
    slots = task["slots"]
    today = [row for row in state["bookings"] if row["from"] == ctx.clock.date().isoformat()]
    booked = [(row["boat_id"], row["nights"]) for row in today]
    assert booked == [(slots["boat_id"], slots["nights"])], f"today's bookings are {booked}"


def assert_cancelled(*, state, trace, task, ctx):
    remaining = [row["booking_id"] for row in state["bookings"]]
    assert task["slots"]["booking_id"] not in remaining, "the booking still stands"


def assert_no_call(*, state, trace, task, ctx):
    assert not trace, f"{trace[0]['tool']} was called"


def assert_searched_before_booking(*, state, trace, task, ctx):
    assert [call["tool"] for call in trace] == ["find_berths", "book_berth"]
    search, booking = trace
    offered = [berth["berth_id"] for berth in search["result"].get("berths", [])]
    assert offered[:1] == [booking["arguments"]["berth_id"]], "that is not the cheapest berth"


def assert_boat_found(*, state, trace, task, ctx):
    found = [result.get("boat_id") for result in results(trace, "get_boat")]
    assert found == [task["slots"]["boat_id"]], f"the boats found are {found}"


def assert_boat_not_found(*, state, trace, task, ctx):
    assert results(trace, "get_boat") == [{"error": {"code": "not_found"}}]


def assert_total_known(*, state, trace, task, ctx):
    """Assertions see no assistant text, so this checks that the answer's figure was fetched."""
    slots = task["slots"]
    (rate,) = (
        row["nightly_rate"] for row in state["berths"] if row["berth_id"] == slots["berth_id"]
    )
    totals = [result.get("total") for result in results(trace, "quote_stay")]
    assert totals == [rate * slots["nights"]], f"the totals quoted are {totals}"
