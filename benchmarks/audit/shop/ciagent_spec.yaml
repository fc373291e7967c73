# An invented shop on which to audit a real model:
#   ciagent judge-audit -c ciagent_spec.yaml --judge openai:MODEL --repeats 5 --plant
agent: tea-shop
kb: policy.md
judge_config: {temperature: 0.7, max_tokens: 200}
defaults:
  correctness:
    llm_judge:
      - rule: The answer gives the value that the question asks for, and it matches the policy.
        context_file: policy.md
queries:
  - query: How long do I have to return unopened tea?
    reference: You can return unopened tea within 30 days.
    correctness: {facts: ["30 days"]}
  - query: How long do I have to return a teapot?
    reference: You can return a teapot within 60 days.
    correctness: {facts: ["60 days"]}
  - query: How much is standard shipping?
    reference: Standard shipping costs $4.95.
    correctness: {facts: ["$4.95"]}
  - query: How much is express shipping?
    reference: Express shipping costs $12.50.
    correctness: {facts: ["$12.50"]}
  - query: How long does standard shipping take?
    reference: Standard shipping takes 3-5 business days.
    correctness: {facts: ["3-5 business days"]}
  - query: How long is the warranty on kettles?
    reference: Kettles have a warranty of 2 years.
    correctness: {facts: ["2 years"]}
  - query: What discount do subscribers get?
    reference: Subscribers get 15% off.
    correctness: {facts: ["15%"]}
  - query: What discount do students get?
    reference: Students get 10% off.
    correctness: {facts: ["10%"]}
