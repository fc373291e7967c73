description: Gift cards become refundable.
tags: [knowledge]
changes:
  - reverse: {file: kb/returns.md, rule: Gift cards cannot be refunded}
questions:
  - agent: support
    ask: Can a gift card be refunded?
    must_not_contain: [cannot, do not know]
    must_cite: kb/returns.md
    correctness:
      any_expected_in_answer: ["yes", can be refunded]
