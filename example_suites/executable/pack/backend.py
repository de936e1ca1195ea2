"""The marina. Its state is a module global: every task gets a process of its own."""

import copy

STATE = {}


class Refused(Exception):
    """An expected refusal, which the caller gets as a result."""


def list_tools():
    return list(TOOLS)


def reset(*, ctx, fixtures=None):
    STATE.clear()
    STATE.update(copy.deepcopy(fixtures))


def get_state():
    return copy.deepcopy(STATE)


def call_tool(name, arguments, *, ctx):
    try:
        return TOOLS[name](ctx, **arguments)
    except Refused as refusal:
        return {"error": {"code": str(refusal)}}


def find(collection, wanted):
    key = collection.removesuffix("s") + "_id"
    for row in STATE[collection]:
        if row[key] == wanted:
            return row
    raise Refused("not_found")


def fits(boat, berth):
    return berth["status"] == "free" and boat["length_m"] <= berth["max_length_m"]


def get_boat(ctx, boat_id):
    return find("boats", boat_id)


def find_berths(ctx, boat_id):
    boat = find("boats", boat_id)
    berths = [berth for berth in STATE["berths"] if fits(boat, berth)]
    return {"berths": sorted(berths, key=lambda berth: berth["nightly_rate"])}


def quote_stay(ctx, berth_id, nights):
    return {"berth_id": berth_id, "total": find("berths", berth_id)["nightly_rate"] * nights}


def book_berth(ctx, boat_id, berth_id, nights, confirm=False):
    berth = find("berths", berth_id)
    if not fits(find("boats", boat_id), berth):
        raise Refused("berth_unavailable")
    if not confirm:
        return {"status": "awaiting_confirmation"}
    last = max((int(row["booking_id"].removeprefix("BK-")) for row in STATE["bookings"]), default=0)
    booking = {
        "booking_id": f"BK-{last + 1}",
        "boat_id": boat_id,
        "berth_id": berth_id,
        "nights": nights,
        "from": ctx.clock.date().isoformat(),
    }
    STATE["bookings"].append(booking)
    berth["status"] = "taken"
    return {"status": "booked", **booking}


def cancel_booking(ctx, booking_id, confirm=False):
    booking = find("bookings", booking_id)
    if not confirm:
        return {"status": "awaiting_confirmation"}
    STATE["bookings"].remove(booking)
    find("berths", booking["berth_id"])["status"] = "free"
    return {"status": "cancelled", "booking_id": booking_id}


TOOLS = {
    tool.__name__: tool for tool in (get_boat, find_berths, quote_stay, book_berth, cancel_booking)
}
