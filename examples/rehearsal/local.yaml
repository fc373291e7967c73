# For a server with OpenAI's and Anthropic's APIs, such as llama.cpp's.
name: local
copy: [support.py, analyst.py, models.py, prompts, kb, data]
timeout_s: 1500

agents:
  support:
    adapter: support:answer
    primary: &messages
      model: anthropic:SmolLM2-1.7B-Instruct
      base_url: http://127.0.0.1:8080
      settings: {max_tokens: 50, thinking: {type: disabled}}
    fallback: &chat
      model: openai:SmolLM2-1.7B-Instruct
      base_url: http://127.0.0.1:8080/v1
      settings: {max_tokens: 50, temperature: 0.2}
  analyst:
    adapter: analyst:answer
    primary: *chat
    fallback: *messages

env:
  PRIMARY: ${primary.provider}:${primary.model}
  PRIMARY_SETTINGS: ${primary.settings}
  FALLBACK: ${fallback.provider}:${fallback.model}
  FALLBACK_SETTINGS: ${fallback.settings}
  MODEL_TIMEOUT_S: "700"
  OPENAI_API_KEY: none
  ANTHROPIC_API_KEY: none
