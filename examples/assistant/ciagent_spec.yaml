# Goal completion: do users get what they came for? Here one does not. Run: ciagent simulate
agent: personal-assistant
conversation_adapter: agent:Assistant
numeric_thresholds: {goal_completion: 1}
scenarios:
  - name: says it all at once
    goal: Have a table booked for four on Friday at 7pm.
    turns: ["Book a table for 4 people on Friday at 7pm."]
    outcome: &booked
      correctness: {expected_in_answer: [booked, Friday]}

  # Without `turns`, a model plays this user: ciagent simulate --user-model provider:model
  - name: gives one detail at a time
    persona: Priya, who types on her phone and answers only what she is asked.
    goal: Have a table booked for four on Friday at 7pm.
    turns: ["I need a table for dinner.", "Friday", "7pm", "4 people"]
    stop_when: {tool_called: book_table}
    outcome: *booked
