# What `ciagent test --mock` runs where there is no spec: an invented bicycle shop.
agent: sample-bike-shop
defaults:
  path: {expected_tools: [search_kb], forbidden_tools: [issue_refund]}
  retrieval: {tool: search_kb, forbid_empty: true}
queries:
  - {query: "How long do I have to return a helmet?", correctness: {facts: [45 days]}}
  - {query: "What does delivery cost?", correctness: {facts: [$12.50]}}
  - {query: "How long is the frame under warranty?", correctness: {facts: [5 years]}}
  - {query: "When will my order arrive?", correctness: {facts: [2-4 business days]}}
  - {query: "What is a full service?", correctness: {expected_in_answer: [brakes, gears]}}
  - {query: "How much is the student discount?", correctness: {facts: [15%]}}
  - {query: "What can the cargo bike carry?", correctness: {facts: [80 kg]}}
  - {query: "Where do I send a complaint?", correctness: {facts: [care@bikes.example]}}
  - {query: "When does the workshop open?", correctness: {facts: ["8:30 am"]}}
  - {query: "Can I pay by cheque?", correctness: {any_expected_in_answer: [card only, no cheques]}}
