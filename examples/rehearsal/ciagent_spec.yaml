# The facts that `ciagent rehearse --from-facts` changes, in the form that `mine-checks` writes.
agent: support
kb: kb
queries:
  - query: How long do I have to return a kettle?
    correctness:
      facts:
        - {value: 30 days, source: "returns.md:3"}
  - query: What does standard shipping cost?
    correctness:
      facts:
        - {value: $6.50, source: "shipping.md:3"}
  - query: How long does the warranty last?
    correctness:
      facts:
        - {value: 2 years, source: "warranty.md:3"}
  - query: What does the Heron family kettle cost?
    correctness:
      facts:
        - {value: $79, source: "products.md:5"}
