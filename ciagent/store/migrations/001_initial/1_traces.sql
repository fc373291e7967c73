-- One row per (trace_id, span_id); the columns follow ciagent.trace.Span.
-- For long texts, zstd is both faster to write and smaller than what DuckDB would choose.
CREATE TABLE data.spans (
    trace_id VARCHAR NOT NULL,
    span_id VARCHAR NOT NULL,
    source VARCHAR NOT NULL,
    parent_id VARCHAR,
    kind VARCHAR,
    name VARCHAR,
    started_at TIMESTAMP,
    ended_at TIMESTAMP,
    position BIGINT,
    input VARCHAR USING COMPRESSION zstd,
    output VARCHAR USING COMPRESSION zstd,
    -- JSON pointers into `attributes`, for an input or output that stands there already
    input_pointer VARCHAR,
    output_pointer VARCHAR,
    -- JSON kept as text: it was written by our encoder, and checking it again costs time
    attributes VARCHAR USING COMPRESSION zstd,
    resource VARCHAR,
    events VARCHAR[],
    session_id VARCHAR,
    tags VARCHAR[],
    error VARCHAR,
    dropped_attributes BIGINT,
    scope VARCHAR,
    tool_name VARCHAR,
    call_id VARCHAR,
    model VARCHAR,
    llm_calls BIGINT,
    input_tokens BIGINT,
    output_tokens BIGINT,
    cache_read_tokens BIGINT,
    cache_write_tokens BIGINT,
    reasoning_tokens BIGINT,
    cost_usd DOUBLE,
    in_totals BOOLEAN,
    has_children BOOLEAN,
    parent_by_time BOOLEAN,
    document_key VARCHAR,
    question VARCHAR USING COMPRESSION zstd,
    answer VARCHAR USING COMPRESSION zstd,
    -- true for a whole input or output in no known layout, which serves only if nothing else does
    question_is_raw BOOLEAN,
    answer_is_raw BOOLEAN,
    context VARCHAR USING COMPRESSION zstd,  -- '' when a tool or retriever found nothing
    requested_tools VARCHAR[],
    dataset VARCHAR,
    reference VARCHAR,
    cluster VARCHAR,
    digests UBIGINT[] NOT NULL  -- of the records merged into this row, which are not merged again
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
    context VARCHAR USING COMPRESSION zstd,
    retrieval_empty BOOLEAN,
    reference VARCHAR,
    cluster VARCHAR,
    model VARCHAR,
    tags VARCHAR[],
    answer_span_ids VARCHAR[],  -- the spans whose scores are about the answer
    tool_span_ids VARCHAR[]  -- the spans that ran `tools`, or failing that asked for them
);

-- The start times that have been fetched from each service's project.
CREATE TABLE data.pulls (
    feed VARCHAR NOT NULL,
    since TIMESTAMP NOT NULL,
    until TIMESTAMP NOT NULL
);
