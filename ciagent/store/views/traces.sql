CREATE OR REPLACE VIEW traces AS
SELECT trace_id, source, session_id, started_at, duration_ms, question, answer, tools, llm_calls,
       input_tokens, output_tokens, cost_usd, error
FROM data.traces;

-- What an audit needs to know of each trace. A table may record verdicts without any text.
CREATE OR REPLACE VIEW answers AS
SELECT trace_id, source, dataset, session_id, started_at, question, answer, context,
       retrieval_empty, reference, cluster, model, tags
FROM data.traces;
