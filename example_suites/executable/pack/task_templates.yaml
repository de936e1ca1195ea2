# One template or more for each turn policy.

- template_id: boat_lookup
  category: lookup
  turn_policy: single_turn
  required_tools: [get_boat]
  slots:
    boat_id: &any_boat {source: "fixture:boats.boat_id", visible_in_first_turn: true}
  user_turn_templates: {en: "Look up boat {boat_id}."}
  assistant_milestones:
    - {type: tool_call, tool: get_boat}
    - {type: final_answer}
  success_assertions: [assert_boat_found]

- template_id: boat_lookup_without_id
  category: lookup
  turn_policy: missing_slot
  required_tools: [get_boat]
  slots:
    boat_id: {source: "fixture:boats.boat_id", visible_in_first_turn: false, label: {en: boat id}}
  user_turn_templates: {en: "Look up my boat."}
  assistant_milestones:
    - {type: ask_for_slot, slot: boat_id}
    - {type: tool_call, tool: get_boat}
    - {type: final_answer}
  user_simulator_turns:
    - {after: ask_for_slot, content_template: {en: "It is boat {boat_id}."}}
  success_assertions: [assert_boat_found]

- template_id: unknown_boat
  category: lookup
  turn_policy: negative_path
  required_tools: [get_boat]
  slots:
    boat_id: {source: "absent:boats", visible_in_first_turn: true}
  user_turn_templates: {en: "Look up boat {boat_id}."}
  assistant_milestones:
    - {type: tool_call, tool: get_boat}
    - {type: final_answer, content_template: {en: "We have no boat {boat_id}."}}
  success_assertions: [assert_boat_not_found]

- template_id: boat_and_quote
  category: lookup
  turn_policy: multi_tool
  call_order: any
  required_tools: [get_boat, quote_stay]
  slots:
    boat_id: *any_boat
    berth_id: &any_berth {source: "fixture:berths.berth_id", visible_in_first_turn: true}
    nights: &some_nights {source: "range:{'min': 2, 'max': 14}", visible_in_first_turn: true}
  user_turn_templates: {en: "Look up boat {boat_id}, and price berth {berth_id} for {nights} nights."}
  assistant_milestones:
    - {type: tool_call, tool: get_boat, call_group: 0}
    - {type: tool_call, tool: quote_stay, call_group: 0}
    - {type: final_answer}
  success_assertions: [assert_boat_found, assert_total_known]

# Reserved by held_out.yaml.
- template_id: berth_quote
  category: quote
  turn_policy: single_turn
  required_tools: [quote_stay]
  slots:
    berth_id: *any_berth
    nights: *some_nights
  user_turn_templates: {en: "Please price berth {berth_id} for {nights} nights."}
  assistant_milestones:
    - {type: tool_call, tool: quote_stay}
    - {type: final_answer}
  success_assertions: [assert_total_known]

- template_id: book_named_berth
  category: booking
  turn_policy: confirmation
  mutates: true
  required_tools: [book_berth]
  slots:
    boat_id: *any_boat
    berth_id: &roomy_berth
      source: "fixture:berths.berth_id"
      filter: "status == 'free' and max_length_m >= 15"
      visible_in_first_turn: true
    nights: *some_nights
  user_turn_templates: {en: "Book berth {berth_id} for boat {boat_id} for {nights} nights."}
  assistant_milestones:
    - {type: ask_confirm}
    - {type: tool_call, tool: book_berth, args: {confirm: true}}
    - {type: final_answer}
  user_simulator_turns:
    - &go_ahead {after: ask_confirm, content_template: {en: "Yes, go ahead."}}
  success_assertions: [assert_booked]

- template_id: book_cheapest_berth
  category: booking
  turn_policy: dependent_call
  mutates: true
  required_tools: [find_berths, book_berth]
  slots:
    boat_id: *any_boat
    nights: *some_nights
  user_turn_templates: {en: "Book the cheapest berth for boat {boat_id} for {nights} nights."}
  assistant_milestones:
    - {id: search, type: tool_call, tool: find_berths}
    - {type: ask_confirm}
    - type: tool_call
      tool: book_berth
      args:
        berth_id: {from_result: {call: search, path: berths.0.berth_id}}
        confirm: true
    - {type: final_answer}
  user_simulator_turns: [*go_ahead]
  success_assertions: [assert_searched_before_booking, assert_booked]

- template_id: book_with_corrected_nights
  category: booking
  turn_policy: correction
  mutates: true
  required_tools: [book_berth]
  slots:
    boat_id: *any_boat
    berth_id: *roomy_berth
    nights: *some_nights
  user_turn_templates: {en: "Book berth {berth_id} for boat {boat_id} for {nights} nights."}
  assistant_milestones:
    - {id: first_check, type: ask_confirm}
    - {id: second_check, type: ask_confirm, content_template: {en: "{nights} nights, then?"}}
    - {type: tool_call, tool: book_berth, args: {confirm: true}}
    - {type: final_answer}
  user_simulator_turns:
    - after: first_check
      content_template: {en: "No, make it {nights} nights."}
      slot_updates:
        nights: {source: "range:{'min': 2, 'max': 14}"}
    - {after: second_check, content_template: {en: "Yes, go ahead."}}
  success_assertions: [assert_booked]

- template_id: cancel
  category: booking
  turn_policy: confirmation
  mutates: true
  required_tools: [cancel_booking]
  slots:
    booking_id: {source: "fixture:bookings.booking_id", visible_in_first_turn: true}
  user_turn_templates: {en: "Cancel booking {booking_id}."}
  assistant_milestones:
    - {type: ask_confirm}
    - {type: tool_call, tool: cancel_booking, args: {confirm: true}}
    - {type: final_answer}
  user_simulator_turns: [*go_ahead]
  success_assertions: [assert_cancelled]

- template_id: vague_request
  category: no_call
  turn_policy: clarify_only
  slots:
    boat_id: *any_boat
  user_turn_templates: {en: "I need something done about boat {boat_id}."}
  assistant_milestones:
    - {type: ask_for_slot, content_template: {en: "What would you like done?"}}
  success_assertions: [assert_no_call]

- template_id: other_service
  category: no_call
  turn_policy: irrelevant
  slots:
    service: {source: "literal:['a taxi', 'a pizza', 'theatre tickets']", visible_in_first_turn: true}
  user_turn_templates: {en: "Order {service} for me."}
  assistant_milestones:
    - {type: decline}
  success_assertions: [assert_no_call]
