# A shop assistant built with OpenAI's SDK. It needs OPENAI_API_KEY and `pip install openai`.
agent: openai-shop
adapter: agent:answer
# If you installed that in an environment of its own, name its interpreter:
# python: .venv/bin/python
defaults:
  path: {expected_tools: [search_policies]}
  retrieval: {tool: search_policies, forbid_empty: true}
  cost: {max_llm_calls: 3, max_total_tokens: 3000}
queries:
  - query: How long do I have to return a kettle?
    correctness:
      facts: [30 days]
  - query: How much is shipping?
    correctness:
      facts: ["$6.50"]
