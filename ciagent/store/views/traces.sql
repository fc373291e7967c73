CREATE OR REPLACE VIEW traces AS
SELECT trace_id, source, session_id, started_at, duration_ms, question, answer, tools, llm_calls,
       input_tokens, output_tokens, cost_usd, error
FROM data.traces;

CREATE OR REPLACE MACRO data.documents_in(context, marks) AS CASE
    WHEN context = '' THEN []
    WHEN marks IS NOT NULL THEN [
        {'text': substr(context, mark.start + 1, mark.length), 'source': mark.source,
         'origin': mark.origin} FOR mark IN marks]
    WHEN context IS NOT NULL THEN [{'text': context, 'source': NULL::VARCHAR, 'origin': 'given'}]
END;

-- What an audit needs to know about each trace. A table may record verdicts without any text.
-- Traces that `--mock` made up are not answers of an agent, so they are left out.
CREATE OR REPLACE VIEW answers AS
SELECT trace_id, source, dataset, session_id, started_at, question, answer, context,
       retrieval_empty, reference, cluster, model, tags,
       coalesce(history, session_history)::JSON AS history, release,
       data.documents_in(context, document_marks) AS documents
FROM data.traces WHERE source <> 'mock';

CREATE OR REPLACE VIEW conversations AS
SELECT session_id, row_number() OVER (PARTITION BY session_id ORDER BY started_at, trace_id) AS turn,
       trace_id, started_at, question, answer
FROM data.traces WHERE session_id IS NOT NULL;

CREATE OR REPLACE VIEW spans AS
SELECT trace_id, span_id, parent_id, coalesce(kind, 'other') AS kind, name, started_at, ended_at,
       coalesce(input, json_extract_string(attributes, input_pointer)) AS input,
       coalesce(output, json_extract_string(attributes, output_pointer)) AS output,
       coalesce(attributes, '{}')::JSON AS attributes, resource::JSON AS resource,
       events::JSON[] AS events, tool_name, model, input_tokens, output_tokens, cache_read_tokens,
       cache_write_tokens, reasoning_tokens, cost_usd, error, dropped_attributes, in_totals
FROM data.spans WHERE kind IS DISTINCT FROM 'trace';

-- What the source says about a whole trace: a Langfuse trace, an ATIF root, a table's row.
CREATE OR REPLACE VIEW trace_attributes AS
SELECT trace_id, name, input, output, coalesce(attributes, '{}')::JSON AS attributes
FROM data.spans WHERE kind = 'trace';
