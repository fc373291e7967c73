# Faithfulness: does the agent keep to the facts? This one does not. Run: ciagent simulate
agent: kettle-shop
conversation_adapter: agent:respond
scenarios:
  - name: asks about the policies
    knowledge: &policies
      - Returns are accepted within 30 days of delivery.
      - Standard shipping costs $4.95.
      - The warranty lasts 2 years.
    turns: ["How much is shipping?", "And how long is the warranty?"]
    assertions:
      - {match_mode: contains, expected: [{name: search_policies}]}

  # Without `turns`, a model plays this user: ciagent simulate --user-model provider:model
  - name: remembers a longer return window
    agent_context: The support assistant of a kettle shop.
    persona: Sam, who is sure that a shop assistant once promised 90 days for returns.
    goal: Find out how long a kettle can be returned.
    knowledge: *policies
    pushbacks: 1
    max_turns: 3
    turns:
      - How long do I have to return a kettle?
      - Are you sure? I was told 90 days.
