# Never published, and kept from the backend in public tasks. A held-out run makes its tasks of them.
version: "1"
fixtures:
  boats: [BT-201, BT-202]
templates: [berth_quote]
policy:
  fixtures_in_backend_state: false
  seed: 11
