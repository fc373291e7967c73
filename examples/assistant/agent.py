"""A personal assistant that takes any request, and remembers only the last two messages."""

import re

from ciagent import AgentResponse, BaseAgent, ToolCall

DETAILS = {
    "day": (r"\b(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day\b", "Which day would you like?"),
    "time": (r"\b\d{1,2}(?::\d\d)? ?[ap]m\b", "What time should I book it for?"),
    "people": (r"\b\w+(?= (?:people|guests|of us)\b)", "How many people are coming?"),
}


class Assistant(BaseAgent):
    def __init__(self, agent_config):
        super().__init__(agent_config)
        self.heard = []

    async def execute(self, user_query, **kwargs):
        self.heard.append(user_query)
        if not re.search(r"table|dinner|restaurant", " ".join(self.heard), re.IGNORECASE):
            note = ToolCall(id="1", name="add_note", arguments={"text": user_query})
            return AgentResponse(content=f"I have noted that: {user_query}", tool_calls=[note])
        # The flaw: what was said three messages ago is forgotten.
        remembered = " ".join(self.heard[-2:])
        booking = {}
        for name, (pattern, question) in DETAILS.items():
            if not (found := re.search(pattern, remembered, re.IGNORECASE)):
                return AgentResponse(content=question, tool_calls=[])
            booking[name] = found[0]
        call = ToolCall(id="1", name="book_table", arguments=booking, result="confirmed")
        answer = "Your table is booked for {people} on {day} at {time}.".format(**booking)
        return AgentResponse(content=answer, tool_calls=[call])
