# The pack format requires this file. paperlab does not run these probes.
- id: known_boat
  tool: get_boat
  arguments: {boat_id: BT-101}
  reset_before: true
  expect: {result_class: success, error_code: null}
- id: unknown_boat
  tool: get_boat
  arguments: {boat_id: BT-404}
  reset_before: true
  expect: {result_class: structured_error, error_code: not_found}
