# Two agents and eight changes to their files. They need OPENAI_API_KEY and ANTHROPIC_API_KEY.
# local.yaml runs the same agents on a local model.
name: production
copy: [support.py, analyst.py, models.py, prompts, kb, data]

agents:
  support:
    adapter: support:answer
    primary:
      model: anthropic:claude-haiku-4-5
      settings: {max_tokens: 2000, thinking: {type: enabled, budget_tokens: 1024}}
    fallback:
      model: openai:gpt-4o-mini
      settings: {max_tokens: 200, temperature: 0.2}
  analyst:
    adapter: analyst:answer
    primary: openai:gpt-4o-mini
    fallback: anthropic:claude-haiku-4-5
    settings: {max_tokens: 200}

# The variables that models.py reads in production.
env:
  PRIMARY: ${primary.provider}:${primary.model}
  PRIMARY_SETTINGS: ${primary.settings}
  FALLBACK: ${fallback.provider}:${fallback.model}
  FALLBACK_SETTINGS: ${fallback.settings}
