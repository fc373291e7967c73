# An answer invented on empty retrieval. Run it with `ciagent test`.
# Change `flawed` to `mended` below, and it passes.
agent: policy-desk
adapter: policy_desk:flawed
defaults:
  retrieval: {tool: search_policies, forbid_empty: true}
queries:
  - query: How long is the warranty on a toaster?
    # The retrieval layer only warns. No policy says, so any figure is invented.
    correctness: {regex_match: '^\D*$'}
  # Refusing everything is no mend.
  - query: What is the return window?
    correctness: {facts: [30 days]}
