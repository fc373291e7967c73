# A runaway loop. Run it with `ciagent test`.
# Change `flawed` to `mended` below, and it passes.
agent: parcel-tracker
adapter: parcel_tracker:flawed
defaults:
  # A limit under `path` only warns. The assertion on each call makes a gate of it.
  path: {max_tool_calls: 3}
  span_assertions:
    - selector: {kind: TOOL, name: track_parcel}
      asserts: [{type: regex, field: attributes.tool.args.attempt, value: '^[1-3]$'}]
queries:
  - query: Where is parcel 404?
  # Never trying again is no mend: this one is found at the second attempt.
  - query: Where is parcel 200?
    correctness: {expected_in_answer: [at the depot]}
