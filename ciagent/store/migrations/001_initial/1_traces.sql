-- One row per (trace_id, span_id); the columns follow ciagent.trace.Span.
CREATE TABLE data.spans (
    trace_id VARCHAR NOT NULL,
    span_id VARCHAR NOT NULL,
    source VARCHAR NOT NULL
);

CREATE TABLE data.traces (
    trace_id VARCHAR NOT NULL,
    source VARCHAR NOT NULL,
    session_id VARCHAR,
    started_at TIMESTAMP,
    duration_ms DOUBLE,
    question VARCHAR,
    answer VARCHAR,
    tools VARCHAR[],
    llm_calls BIGINT,
    input_tokens BIGINT,
    output_tokens BIGINT,
    cost_usd DOUBLE,
    error VARCHAR,
    dataset VARCHAR,
    context VARCHAR,
    retrieval_empty BOOLEAN,
    reference VARCHAR,
    cluster VARCHAR,
    model VARCHAR,
    tags VARCHAR[],
    answer_span_ids VARCHAR[]  -- the spans whose output is, or holds, the answer
);
