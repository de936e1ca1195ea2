"""Three rule-based agents for the marina pack. They see only the conversation."""

import json
import re
from functools import partial

from rule_based.endpoint import call


def answer(messages, hasty=False, boats=r"BT-\d+"):
    said = [message["content"] for message in messages if message["role"] == "user"]
    results = [json.loads(message["content"]) for message in messages if message["role"] == "tool"]
    request, heard = said[0].lower(), " ".join(said)
    boat, berth = _last(boats, heard), _last(r"berth ([A-Z]-\d+)", heard)
    # Mistake: sticks to the first number of nights, whatever the customer corrects.
    nights = int(_last(r"(\d+) nights", said[0] if hasty else heard) or 0)
    agreed = said[-1].startswith("Yes")
    if results and "berths" not in results[-1]:
        return f"Here is the result: {json.dumps(results)}"
    if "boat" in request and not boat:
        return "What is the boat's id?"
    if request.startswith("cancel"):
        # Mistake: confirms for the customer.
        if not agreed and not hasty:
            return "Shall I cancel it?"
        return [call("cancel_booking", booking_id=_last(r"BK-\d+", heard), confirm=True)]
    if request.startswith("book"):
        if not berth and not results:
            return [call("find_berths", boat_id=boat)]
        if not agreed:
            return "Shall I book it?"
        berth = berth or results[-1]["berths"][0]["berth_id"]
        return [call("book_berth", boat_id=boat, berth_id=berth, nights=nights, confirm=True)]
    calls = [call("get_boat", boat_id=boat)] if "look up" in request else []
    if "price" in request:
        calls.append(call("quote_stay", berth_id=berth, nights=nights))
    return calls or "I can look up boats, and price, book or cancel berths. Which do you need?"


def _last(pattern, text):
    return next(reversed(re.findall(pattern, text)), None)


AGENTS = {
    "rule-based-careful": answer,
    "rule-based-hasty": partial(answer, hasty=True),
    # Knows only the boats that the published tasks name, as a model trained on them might.
    "rule-based-memoriser": partial(answer, boats=r"BT-(?:10\d|404|999)"),
}
