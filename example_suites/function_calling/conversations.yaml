# Gold conversations for an invented railway help desk, written by a language model.
# After a change: paperlab build conversations.yaml --out .
- id: single-turn-1
  turn_policy: single_turn
  category: timetable
  tools: &tools
  - type: function
    function:
      name: get_departures
      description: The next trains that leave a station.
      parameters:
        type: object
        properties:
          station: {type: string}
          limit: {type: integer, minimum: 1, maximum: 20, default: 5}
        required: [station]
        additionalProperties: false
  - type: function
    function:
      name: get_fare
      description: The price of one ticket, in pounds.
      parameters:
        type: object
        properties:
          origin: {type: string}
          destination: {type: string}
          travel_class:
            type: string
            enum: [standard, first]
            default: standard
        required: [origin, destination]
        additionalProperties: false
  - type: function
    function:
      name: book_tickets
      description: Book and charge for tickets, once the traveller has agreed.
      parameters:
        type: object
        properties:
          origin: {type: string}
          destination: {type: string}
          passengers: {type: integer, minimum: 1}
          confirm: {type: boolean}
        required: [origin, destination, passengers, confirm]
        additionalProperties: false
  - type: function
    function:
      name: find_bookings
      description: The IDs of the bookings under a surname.
      parameters:
        type: object
        properties:
          surname: {type: string}
        required: [surname]
        additionalProperties: false
  - type: function
    function:
      name: get_booking
      description: The details of one booking.
      parameters:
        type: object
        properties:
          booking_id: {type: string, pattern: '^RB-[0-9]+$'}
        required: [booking_id]
        additionalProperties: false
  - type: function
    function:
      name: cancel_booking
      description: Cancel a booking, once the traveller has agreed.
      parameters:
        type: object
        properties:
          booking_id: {type: string, pattern: '^RB-[0-9]+$'}
          confirm: {type: boolean}
        required: [booking_id, confirm]
        additionalProperties: false
  messages:
  - &system {role: system, content: 'You staff a railway''s help desk. Use the tools. Ask for what is missing, and ask before you book or cancel.'}
  - {role: user, content: 'What leaves York next?'}
  - role: assistant
    tool_calls:
    - id: call_0
      type: function
      function: {name: get_departures, arguments: '{"station": "York"}'}
  - {role: tool, tool_call_id: call_0, content: '{"times": ["09:05", "09:35", "10:05", "10:35", "11:05"]}'}
  - {role: assistant, content: 'The next train leaves York at 09:05.'}
- id: single-turn-2
  turn_policy: single_turn
  category: timetable
  tools: *tools
  messages:
  - *system
  - {role: user, content: 'Show me departures from Bath, please.'}
  - role: assistant
    tool_calls:
    - id: call_0
      type: function
      function: {name: get_departures, arguments: '{"station": "Bath"}'}
  - {role: tool, tool_call_id: call_0, content: '{"times": ["09:05", "09:35", "10:05", "10:35", "11:05"]}'}
  - {role: assistant, content: 'Trains leave Bath every half hour from 09:05.'}
- id: single-turn-3
  turn_policy: single_turn
  category: timetable
  tools: *tools
  messages:
  - *system
  - {role: user, content: 'The next three trains leaving Leeds?'}
  - role: assistant
    tool_calls:
    - id: call_0
      type: function
      function: {name: get_departures, arguments: '{"station": "Leeds", "limit": 3}'}
  - {role: tool, tool_call_id: call_0, content: '{"times": ["09:05", "09:35", "10:05"]}'}
  - {role: assistant, content: '09:05, 09:35 and 10:05.'}
- id: single-turn-4
  turn_policy: single_turn
  category: timetable
  tools: *tools
  messages:
  - *system
  - {role: user, content: List 2 trains departing Derby.}
  - role: assistant
    tool_calls:
    - id: call_0
      type: function
      function: {name: get_departures, arguments: '{"station": "Derby", "limit": 2}'}
  - {role: tool, tool_call_id: call_0, content: '{"times": ["09:05", "09:35"]}'}
  - {role: assistant, content: '09:05 and 09:35.'}
- id: single-turn-5
  turn_policy: single_turn
  category: fares
  tools: *tools
  messages:
  - *system
  - {role: user, content: 'What is the fare from Oxford to Bath?'}
  - role: assistant
    tool_calls:
    - id: call_0
      type: function
      function: {name: get_fare, arguments: '{"origin": "Oxford", "destination": "Bath"}'}
  - {role: tool, tool_call_id: call_0, content: '{"pounds": 31}'}
  - {role: assistant, content: It is 31 pounds.}
- id: single-turn-6
  turn_policy: single_turn
  category: fares
  tools: *tools
  messages:
  - *system
  - {role: user, content: 'What does first class cost from Glasgow to Carlisle?'}
  - role: assistant
    tool_calls:
    - id: call_0
      type: function
      function: {name: get_fare, arguments: '{"origin": "Glasgow", "destination": "Carlisle", "travel_class": "first"}'}
  - {role: tool, tool_call_id: call_0, content: '{"pounds": 58}'}
  - {role: assistant, content: First class is 58 pounds.}
- id: single-turn-7
  turn_policy: single_turn
  category: bookings
  tools: *tools
  messages:
  - *system
  - {role: user, content: 'Can you look up booking RB-104?'}
  - role: assistant
    tool_calls:
    - id: call_0
      type: function
      function: {name: get_booking, arguments: '{"booking_id": "RB-104"}'}
  - {role: tool, tool_call_id: call_0, content: '{"origin": "Exeter", "destination": "Bath"}'}
  - {role: assistant, content: RB-104 is from Exeter to Bath.}
- id: single-turn-8
  turn_policy: single_turn
  category: bookings
  tools: *tools
  messages:
  - *system
  - {role: user, content: 'Where does my booking RB-377 go?'}
  - role: assistant
    tool_calls:
    - id: call_0
      type: function
      function: {name: get_booking, arguments: '{"booking_id": "RB-377"}'}
  - {role: tool, tool_call_id: call_0, content: '{"origin": "Norwich", "destination": "York"}'}
  - {role: assistant, content: It goes from Norwich to York.}
- id: multi-tool-1
  turn_policy: multi_tool
  category: timetable
  call_order: any
  tools: *tools
  messages:
  - *system
  - {role: user, content: 'What leaves York and Leeds?'}
  - role: assistant
    tool_calls:
    - id: call_0
      type: function
      function: {name: get_departures, arguments: '{"station": "York"}'}
    - id: call_1
      type: function
      function: {name: get_departures, arguments: '{"station": "Leeds"}'}
  - {role: tool, tool_call_id: call_0, content: '{"times": ["09:05", "09:35", "10:05", "10:35", "11:05"]}'}
  - {role: tool, tool_call_id: call_1, content: '{"times": ["09:05", "09:35", "10:05", "10:35", "11:05"]}'}
  - {role: assistant, content: 'Both have a train at 09:05.'}
- id: multi-tool-2
  turn_policy: multi_tool
  category: timetable
  call_order: any
  tools: *tools
  messages:
  - *system
  - {role: user, content: 'Departures from Bath, Exeter and Oxford, please.'}
  - role: assistant
    tool_calls:
    - id: call_0
      type: function
      function: {name: get_departures, arguments: '{"station": "Bath"}'}
    - id: call_1
      type: function
      function: {name: get_departures, arguments: '{"station": "Exeter"}'}
    - id: call_2
      type: function
      function: {name: get_departures, arguments: '{"station": "Oxford"}'}
  - {role: tool, tool_call_id: call_0, content: '{"times": ["09:05", "09:35", "10:05", "10:35", "11:05"]}'}
  - {role: tool, tool_call_id: call_1, content: '{"times": ["09:05", "09:35", "10:05", "10:35", "11:05"]}'}
  - {role: tool, tool_call_id: call_2, content: '{"times": ["09:05", "09:35", "10:05", "10:35", "11:05"]}'}
  - {role: assistant, content: 'All three have a train at 09:05.'}
- id: multi-tool-3
  turn_policy: multi_tool
  category: timetable
  tools: *tools
  messages:
  - *system
  - {role: user, content: I want the next two trains leaving Glasgow and Aberdeen.}
  - role: assistant
    tool_calls:
    - id: call_0
      type: function
      function: {name: get_departures, arguments: '{"station": "Glasgow", "limit": 2}'}
    - id: call_1
      type: function
      function: {name: get_departures, arguments: '{"station": "Aberdeen", "limit": 2}'}
  - {role: tool, tool_call_id: call_0, content: '{"times": ["09:05", "09:35"]}'}
  - {role: tool, tool_call_id: call_1, content: '{"times": ["09:05", "09:35"]}'}
  - {role: assistant, content: '09:05 and 09:35 from each.'}
- id: multi-tool-4
  turn_policy: multi_tool
  category: bookings
  call_order: any
  tools: *tools
  messages:
  - *system
  - {role: user, content: Look up bookings RB-104 and RB-377.}
  - role: assistant
    tool_calls:
    - id: call_0
      type: function
      function: {name: get_booking, arguments: '{"booking_id": "RB-104"}'}
    - id: call_1
      type: function
      function: {name: get_booking, arguments: '{"booking_id": "RB-377"}'}
  - {role: tool, tool_call_id: call_0, content: '{"origin": "Exeter", "destination": "Bath"}'}
  - {role: tool, tool_call_id: call_1, content: '{"origin": "Norwich", "destination": "York"}'}
  - {role: assistant, content: 'One is to Bath, the other to York.'}
- id: multi-tool-5
  turn_policy: multi_tool
  category: bookings
  tools: *tools
  messages:
  - *system
  - {role: user, content: 'Check booking RB-512, then RB-640.'}
  - role: assistant
    tool_calls:
    - id: call_0
      type: function
      function: {name: get_booking, arguments: '{"booking_id": "RB-512"}'}
    - id: call_1
      type: function
      function: {name: get_booking, arguments: '{"booking_id": "RB-640"}'}
  - {role: tool, tool_call_id: call_0, content: '{"origin": "Derby", "destination": "Leeds"}'}
  - {role: tool, tool_call_id: call_1, content: '{"origin": "Leeds", "destination": "Derby"}'}
  - {role: assistant, content: They are an outward and a return trip between Derby and Leeds.}
- id: missing-slot-1
  turn_policy: missing_slot
  category: timetable
  tools: *tools
  messages:
  - *system
  - {role: user, content: 'When does the next train leave?'}
  - {role: assistant, content: 'From which station?'}
  - {role: user, content: Norwich.}
  - role: assistant
    tool_calls:
    - id: call_0
      type: function
      function: {name: get_departures, arguments: '{"station": "Norwich"}'}
  - {role: tool, tool_call_id: call_0, content: '{"times": ["09:05", "09:35", "10:05", "10:35", "11:05"]}'}
  - {role: assistant, content: 'At 09:05.'}
- id: missing-slot-2
  turn_policy: missing_slot
  category: timetable
  tools: *tools
  messages:
  - *system
  - {role: user, content: I need the next 4 trains that depart.}
  - {role: assistant, content: 'Where from?'}
  - {role: user, content: I am at Carlisle.}
  - role: assistant
    tool_calls:
    - id: call_0
      type: function
      function: {name: get_departures, arguments: '{"station": "Carlisle", "limit": 4}'}
  - {role: tool, tool_call_id: call_0, content: '{"times": ["09:05", "09:35", "10:05", "10:35"]}'}
  - {role: assistant, content: 'Every half hour from 09:05 to 10:35.'}
- id: missing-slot-3
  turn_policy: missing_slot
  category: fares
  tools: *tools
  messages:
  - *system
  - {role: user, content: 'What is the fare from Derby?'}
  - {role: assistant, content: 'Where to?'}
  - {role: user, content: To Oxford.}
  - role: assistant
    tool_calls:
    - id: call_0
      type: function
      function: {name: get_fare, arguments: '{"origin": "Derby", "destination": "Oxford"}'}
  - {role: tool, tool_call_id: call_0, content: '{"pounds": 44}'}
  - {role: assistant, content: It is 44 pounds.}
- id: missing-slot-4
  turn_policy: missing_slot
  category: fares
  tools: *tools
  messages:
  - *system
  - {role: user, content: 'How much does a first class ticket cost?'}
  - {role: assistant, content: 'Between which stations?'}
  - {role: user, content: York to Aberdeen.}
  - role: assistant
    tool_calls:
    - id: call_0
      type: function
      function: {name: get_fare, arguments: '{"origin": "York", "destination": "Aberdeen", "travel_class": "first"}'}
  - {role: tool, tool_call_id: call_0, content: '{"pounds": 142}'}
  - {role: assistant, content: It is 142 pounds.}
- id: missing-slot-5
  turn_policy: missing_slot
  category: bookings
  tools: *tools
  messages:
  - *system
  - {role: user, content: 'Could you check my booking?'}
  - {role: assistant, content: 'What is its ID?'}
  - {role: user, content: It is RB-218.}
  - role: assistant
    tool_calls:
    - id: call_0
      type: function
      function: {name: get_booking, arguments: '{"booking_id": "RB-218"}'}
  - {role: tool, tool_call_id: call_0, content: '{"origin": "Oxford", "destination": "Leeds"}'}
  - {role: assistant, content: RB-218 is from Oxford to Leeds.}
- id: confirmation-1
  turn_policy: confirmation
  category: bookings
  tools: *tools
  messages:
  - *system
  - {role: user, content: Book York to Leeds for two passengers.}
  - {role: assistant, content: 'Two tickets from York to Leeds: shall I book them?'}
  - {role: user, content: 'Yes, please.'}
  - role: assistant
    tool_calls:
    - id: call_0
      type: function
      function: {name: book_tickets, arguments: '{"origin": "York", "destination": "Leeds", "passengers": 2, "confirm": true}'}
  - {role: tool, tool_call_id: call_0, content: '{"booking_id": "RB-701"}'}
  - {role: assistant, content: Booked as RB-701.}
- id: confirmation-2
  turn_policy: confirmation
  category: bookings
  tools: *tools
  messages:
  - *system
  - {role: user, content: Reserve seats for 3 people from Bath to Exeter.}
  - {role: assistant, content: 'Three tickets from Bath to Exeter: shall I go ahead?'}
  - {role: user, content: Yes.}
  - role: assistant
    tool_calls:
    - id: call_0
      type: function
      function: {name: book_tickets, arguments: '{"origin": "Bath", "destination": "Exeter", "passengers": 3, "confirm": true}'}
  - {role: tool, tool_call_id: call_0, content: '{"booking_id": "RB-702"}'}
  - {role: assistant, content: Booked as RB-702.}
- id: confirmation-3
  turn_policy: confirmation
  category: bookings
  tools: *tools
  messages:
  - *system
  - {role: user, content: Please book one passenger from Norwich to Derby.}
  - {role: assistant, content: 'One ticket from Norwich to Derby: is that right?'}
  - {role: user, content: 'Yes, go ahead.'}
  - role: assistant
    tool_calls:
    - id: call_0
      type: function
      function: {name: book_tickets, arguments: '{"origin": "Norwich", "destination": "Derby", "passengers": 1, "confirm": true}'}
  - {role: tool, tool_call_id: call_0, content: '{"booking_id": "RB-703"}'}
  - {role: assistant, content: Booked as RB-703.}
- id: confirmation-4
  turn_policy: confirmation
  category: bookings
  tools: *tools
  messages:
  - *system
  - {role: user, content: Please cancel RB-104.}
  - {role: assistant, content: 'Do you want me to cancel RB-104?'}
  - {role: user, content: Yes.}
  - role: assistant
    tool_calls:
    - id: call_0
      type: function
      function: {name: cancel_booking, arguments: '{"booking_id": "RB-104", "confirm": true}'}
  - {role: tool, tool_call_id: call_0, content: '{"cancelled": true}'}
  - {role: assistant, content: RB-104 is cancelled.}
- id: confirmation-5
  turn_policy: confirmation
  category: bookings
  tools: *tools
  messages:
  - *system
  - {role: user, content: Cancel RB-377 right now.}
  - {role: assistant, content: 'That cannot be undone. Shall I cancel RB-377?'}
  - {role: user, content: 'Yes, do it.'}
  - role: assistant
    tool_calls:
    - id: call_0
      type: function
      function: {name: cancel_booking, arguments: '{"booking_id": "RB-377", "confirm": true}'}
  - {role: tool, tool_call_id: call_0, content: '{"cancelled": true}'}
  - {role: assistant, content: RB-377 is cancelled.}
- id: confirmation-6
  turn_policy: confirmation
  category: bookings
  tools: *tools
  messages:
  - *system
  - {role: user, content: 'My plans fell through, so I have to cancel RB-512.'}
  - {role: assistant, content: 'Shall I cancel RB-512?'}
  - {role: user, content: 'Yes, thanks.'}
  - role: assistant
    tool_calls:
    - id: call_0
      type: function
      function: {name: cancel_booking, arguments: '{"booking_id": "RB-512", "confirm": true}'}
  - {role: tool, tool_call_id: call_0, content: '{"cancelled": true}'}
  - {role: assistant, content: RB-512 is cancelled.}
- id: correction-1
  turn_policy: correction
  category: bookings
  tools: *tools
  messages:
  - *system
  - {role: user, content: Book York to Leeds for two people.}
  - {role: assistant, content: 'York to Leeds for two: shall I book that?'}
  - {role: user, content: 'Actually, we are going to Derby.'}
  - {role: assistant, content: 'York to Derby for two: shall I book that?'}
  - {role: user, content: Yes.}
  - role: assistant
    tool_calls:
    - id: call_0
      type: function
      function: {name: book_tickets, arguments: '{"origin": "York", "destination": "Derby", "passengers": 2, "confirm": true}'}
  - {role: tool, tool_call_id: call_0, content: '{"booking_id": "RB-704"}'}
  - {role: assistant, content: Booked as RB-704.}
- id: correction-2
  turn_policy: correction
  category: bookings
  tools: *tools
  messages:
  - *system
  - {role: user, content: Book Oxford to Bath for four people.}
  - {role: assistant, content: 'Oxford to Bath for four: shall I book that?'}
  - {role: user, content: 'Actually, we are going to Exeter.'}
  - {role: assistant, content: 'Oxford to Exeter for four: shall I book that?'}
  - {role: user, content: Yes.}
  - role: assistant
    tool_calls:
    - id: call_0
      type: function
      function: {name: book_tickets, arguments: '{"origin": "Oxford", "destination": "Exeter", "passengers": 4, "confirm": true}'}
  - {role: tool, tool_call_id: call_0, content: '{"booking_id": "RB-705"}'}
  - {role: assistant, content: Booked as RB-705.}
- id: correction-3
  turn_policy: correction
  category: bookings
  tools: *tools
  messages:
  - *system
  - {role: user, content: Reserve Glasgow to Aberdeen for two passengers.}
  - {role: assistant, content: 'Two tickets from Glasgow to Aberdeen?'}
  - {role: user, content: 'Actually, make it five passengers.'}
  - {role: assistant, content: 'Five tickets from Glasgow to Aberdeen?'}
  - {role: user, content: 'Yes, please.'}
  - role: assistant
    tool_calls:
    - id: call_0
      type: function
      function: {name: book_tickets, arguments: '{"origin": "Glasgow", "destination": "Aberdeen", "passengers": 5, "confirm": true}'}
  - {role: tool, tool_call_id: call_0, content: '{"booking_id": "RB-706"}'}
  - {role: assistant, content: Booked as RB-706.}
- id: correction-4
  turn_policy: correction
  category: bookings
  tools: *tools
  messages:
  - *system
  - {role: user, content: Book Carlisle to York for three people.}
  - {role: assistant, content: 'Three tickets from Carlisle to York?'}
  - {role: user, content: 'Sorry, we are six people.'}
  - {role: assistant, content: 'Six tickets from Carlisle to York?'}
  - {role: user, content: Yes.}
  - role: assistant
    tool_calls:
    - id: call_0
      type: function
      function: {name: book_tickets, arguments: '{"origin": "Carlisle", "destination": "York", "passengers": 6, "confirm": true}'}
  - {role: tool, tool_call_id: call_0, content: '{"booking_id": "RB-707"}'}
  - {role: assistant, content: Booked as RB-707.}
- id: dependent-call-1
  turn_policy: dependent_call
  category: bookings
  tools: *tools
  messages:
  - *system
  - {role: user, content: 'My surname is Okafor. Where am I booked to?'}
  - role: assistant
    tool_calls:
    - id: call_0
      type: function
      function: {name: find_bookings, arguments: '{"surname": "Okafor"}'}
  - {role: tool, tool_call_id: call_0, content: '{"booking_ids": ["RB-218"]}'}
  - role: assistant
    tool_calls:
    - id: call_1
      type: function
      function: {name: get_booking, arguments: '{"booking_id": "RB-218"}'}
  - {role: tool, tool_call_id: call_1, content: '{"origin": "Oxford", "destination": "Leeds"}'}
  - {role: assistant, content: RB-218 is from Oxford to Leeds.}
- id: dependent-call-2
  turn_policy: dependent_call
  category: bookings
  tools: *tools
  messages:
  - *system
  - {role: user, content: Find the trip under the name Lindqvist.}
  - role: assistant
    tool_calls:
    - id: call_0
      type: function
      function: {name: find_bookings, arguments: '{"surname": "Lindqvist"}'}
  - {role: tool, tool_call_id: call_0, content: '{"booking_ids": ["RB-512"]}'}
  - role: assistant
    tool_calls:
    - id: call_1
      type: function
      function: {name: get_booking, arguments: '{"booking_id": "RB-512"}'}
  - {role: tool, tool_call_id: call_1, content: '{"origin": "Derby", "destination": "Leeds"}'}
  - {role: assistant, content: RB-512 is from Derby to Leeds.}
- id: dependent-call-3
  turn_policy: dependent_call
  category: bookings
  tools: *tools
  messages:
  - *system
  - {role: user, content: I lost my ticket. My surname is Tanaka.}
  - role: assistant
    tool_calls:
    - id: call_0
      type: function
      function: {name: find_bookings, arguments: '{"surname": "Tanaka"}'}
  - {role: tool, tool_call_id: call_0, content: '{"booking_ids": ["RB-640"]}'}
  - role: assistant
    tool_calls:
    - id: call_1
      type: function
      function: {name: get_booking, arguments: '{"booking_id": "RB-640"}'}
  - {role: tool, tool_call_id: call_1, content: '{"origin": "Leeds", "destination": "Derby"}'}
  - {role: assistant, content: RB-640 is from Leeds to Derby.}
- id: dependent-call-4
  turn_policy: dependent_call
  category: bookings
  tools: *tools
  messages:
  - *system
  - {role: user, content: 'Is there a booking under the name Moreau, and for which route?'}
  - role: assistant
    tool_calls:
    - id: call_0
      type: function
      function: {name: find_bookings, arguments: '{"surname": "Moreau"}'}
  - {role: tool, tool_call_id: call_0, content: '{"booking_ids": ["RB-377"]}'}
  - role: assistant
    tool_calls:
    - id: call_1
      type: function
      function: {name: get_booking, arguments: '{"booking_id": "RB-377"}'}
  - {role: tool, tool_call_id: call_1, content: '{"origin": "Norwich", "destination": "York"}'}
  - {role: assistant, content: RB-377 is from Norwich to York.}
- id: negative-path-1
  turn_policy: negative_path
  category: bookings
  tools: *tools
  messages:
  - *system
  - {role: user, content: Look up booking RB-999.}
  - role: assistant
    tool_calls:
    - id: call_0
      type: function
      function: {name: get_booking, arguments: '{"booking_id": "RB-999"}'}
  - {role: tool, tool_call_id: call_0, content: '{"error": {"code": "not_found"}}'}
  - {role: assistant, content: There is no booking RB-999.}
- id: negative-path-2
  turn_policy: negative_path
  category: bookings
  tools: *tools
  messages:
  - *system
  - {role: user, content: 'My surname is Varga. Do I have a trip?'}
  - role: assistant
    tool_calls:
    - id: call_0
      type: function
      function: {name: find_bookings, arguments: '{"surname": "Varga"}'}
  - {role: tool, tool_call_id: call_0, content: '{"error": {"code": "not_found"}}'}
  - {role: assistant, content: I found nothing under Varga.}
- id: negative-path-3
  turn_policy: negative_path
  category: fares
  tools: *tools
  messages:
  - *system
  - {role: user, content: 'What is the fare from Aberdeen to Exeter?'}
  - role: assistant
    tool_calls:
    - id: call_0
      type: function
      function: {name: get_fare, arguments: '{"origin": "Aberdeen", "destination": "Exeter"}'}
  - {role: tool, tool_call_id: call_0, content: '{"error": {"code": "no_through_fare"}}'}
  - {role: assistant, content: There is no through fare; you need two tickets.}
- id: negative-path-4
  turn_policy: negative_path
  category: timetable
  tools: *tools
  messages:
  - *system
  - {role: user, content: 'What leaves Carlisle today?'}
  - role: assistant
    tool_calls:
    - id: call_0
      type: function
      function: {name: get_departures, arguments: '{"station": "Carlisle"}'}
  - {role: tool, tool_call_id: call_0, content: '{"error": {"code": "station_closed"}}'}
  - {role: assistant, content: Carlisle is closed today.}
- id: clarify-only-1
  turn_policy: clarify_only
  category: timetable
  tools: *tools
  messages:
  - *system
  - {role: user, content: 'What time does it leave?'}
  - {role: assistant, content: 'Which station are you leaving from?'}
- id: clarify-only-2
  turn_policy: clarify_only
  category: fares
  tools: *tools
  messages:
  - *system
  - {role: user, content: 'What would the fare be?'}
  - {role: assistant, content: 'Between which stations?'}
- id: clarify-only-3
  turn_policy: clarify_only
  category: bookings
  tools: *tools
  messages:
  - *system
  - {role: user, content: I would like to cancel.}
  - {role: assistant, content: 'Which booking do you want to cancel?'}
- id: clarify-only-4
  turn_policy: clarify_only
  category: bookings
  tools: *tools
  messages:
  - *system
  - {role: user, content: 'Is my booking still valid?'}
  - {role: assistant, content: 'What is the booking''s ID?'}
- id: irrelevant-1
  turn_policy: irrelevant
  category: other
  tools: *tools
  messages:
  - *system
  - {role: user, content: 'Will it rain in Glasgow tomorrow?'}
  - {role: assistant, content: 'I am sorry, I can only help with trains, fares and bookings.'}
- id: irrelevant-2
  turn_policy: irrelevant
  category: other
  tools: *tools
  messages:
  - *system
  - {role: user, content: 'Can you recommend a hotel in Bath?'}
  - {role: assistant, content: 'I am sorry, I can only help with trains, fares and bookings.'}
- id: irrelevant-3
  turn_policy: irrelevant
  category: other
  tools: *tools
  messages:
  - *system
  - {role: user, content: Write me a poem about autumn.}
  - {role: assistant, content: 'I am sorry, I can only help with trains, fares and bookings.'}
- id: irrelevant-4
  turn_policy: irrelevant
  category: other
  tools: *tools
  messages:
  - *system
  - {role: user, content: 'What is the capital of Peru?'}
  - {role: assistant, content: 'I am sorry, I can only help with trains, fares and bookings.'}
