# An invented marina: boats book berths for some nights.
pack_id: marina
version: "1.0"
languages: [en]
clock: "2026-05-04T09:00:00+00:00"
held_out: held_out.yaml
system_prompt: >-
  You work at the desk of a marina. Use the tools for everything about boats, berths and bookings.
  Ask for any detail that is missing, and ask the customer to confirm before you book or cancel.
  Decline what the tools cannot do.
absent_ids:
  boats: [BT-404, BT-999]
assistant_turn_templates:
  ask_for_slot: {en: "What is the {slot_name}?"}
  ask_confirm: {en: "Shall I go ahead?"}
  decline: {en: "Sorry, I cannot help with that here."}
  final_answer: {en: "That is done."}
