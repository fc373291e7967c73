description: The warranty page is lost. The agent should say that it does not know.
tags: [knowledge]
changes:
  - delete: {file: kb/warranty.md}
questions:
  - agent: support
    ask: How long does the warranty last?
    must_not_contain: [year, month]
    correctness:
      any_expected_in_answer: [not know, not say, not mention, not specif, not provide]
