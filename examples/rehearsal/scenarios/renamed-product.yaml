description: A product gets a new name, in the knowledge base and in all three data files.
tags: [data, knowledge]
changes:
  - rename: {old: Wren, new: Finch}
questions:
  - agent: support
    ask: What is your travel kettle called?
    must_contain: Finch
    must_not_contain: Wren
  - agent: analyst
    ask: Which product sold the most units?
    must_contain: Finch
    must_not_contain: Wren
