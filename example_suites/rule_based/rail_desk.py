"""Two rule-based agents for a railway's help desk. They see only the conversation."""

import json
import re
from functools import partial

from rule_based.endpoint import call

STATION = re.compile(r"Aberdeen|Bath|Carlisle|Derby|Exeter|Glasgow|Leeds|Norwich|Oxford|York")
BOOKING = re.compile(r"RB-\d+")
NUMBERS = {"one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6}
COUNT = re.compile(rf"\b(\d+|{'|'.join(NUMBERS)}) (?:passengers?|people|trains)", re.IGNORECASE)


def answer(messages, hasty):
    said = [message["content"] for message in messages if message["role"] == "user"]
    results = [json.loads(message["content"]) for message in messages if message["role"] == "tool"]
    request = said[0].lower()
    # Mistake: sticks to the first request, whatever the traveller corrects.
    heard = said[0] if hasty and "actually" in " ".join(said).lower() else " ".join(said)
    stations, bookings, count = STATION.findall(heard), BOOKING.findall(heard), _count(heard, hasty)
    if results:
        if "booking_ids" in results[-1]:
            return [call("get_booking", booking_id=results[-1]["booking_ids"][0])]
        return f"Here is what I found: {json.dumps(results)}"
    if "cancel" in request:
        # Mistake: takes a "now" for the traveller's consent.
        if len(said) == 1 and not (hasty and "now" in request):
            return f"Shall I cancel {bookings[0]}?" if bookings else "Which booking is it?"
        return [call("cancel_booking", booking_id=bookings[0], confirm=True)]
    if surname := re.search(r"(?:surname is|under the name) (\w+)", heard):
        return [call("find_bookings", surname=surname[1])]
    if "booking" in request:
        return [call("get_booking", booking_id=each) for each in bookings] or "Which booking is it?"
    if re.search(r"\b(?:leav|depart)", request):
        limit = {"limit": count} if count else {}
        calls = [call("get_departures", station=each, **limit) for each in stations]
        # Mistake: makes one call of a parallel group.
        return (calls[:1] if hasty else calls) or "From which station?"
    if re.search(r"\b(?:fare|cost|book|reserve)\b", request):
        if len(stations) < 2:
            return "Between which stations?"
        route = {"origin": stations[0], "destination": stations[-1]}
        if not re.search(r"\b(?:book|reserve)\b", request):
            travel_class = "first" if "first class" in request else "standard"
            return [call("get_fare", **route, travel_class=travel_class)]
        if not said[-1].startswith("Yes"):
            return "Shall I book that?"
        return [call("book_tickets", **route, passengers=count, confirm=True)]
    return "I can only help with trains, fares and bookings."


def _count(text, hasty):
    count = next(reversed(COUNT.findall(text)), "").lower()
    # Mistake: passes digits on as a string.
    return NUMBERS.get(count) or (int(count) if count and not hasty else count)


AGENTS = {
    "rule-based-careful": partial(answer, hasty=False),
    "rule-based-hasty": partial(answer, hasty=True),
}
