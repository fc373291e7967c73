-- store/merge/context.py fills these columns for the spans and traces that are stored already.

ALTER TABLE data.spans ADD COLUMN release VARCHAR;
-- The earlier turns, as a JSON list of {role, content}.
ALTER TABLE data.spans ADD COLUMN history VARCHAR USING COMPRESSION zstd;
-- The documents in `context`, as a JSON list of {start, length, source}. `start` counts from 0.
-- '' stands for one document without a source.
ALTER TABLE data.spans ADD COLUMN context_marks VARCHAR USING COMPRESSION zstd;
-- The other documents in the span's input, as a JSON list of {text, source, origin}.
ALTER TABLE data.spans ADD COLUMN prompt_documents VARCHAR USING COMPRESSION zstd;
-- True if the exporter cut off or replaced the input or the output.
ALTER TABLE data.spans ADD COLUMN is_damaged BOOLEAN;

ALTER TABLE data.traces ADD COLUMN release VARCHAR;
ALTER TABLE data.traces ADD COLUMN history VARCHAR USING COMPRESSION zstd;
-- For a trace that shows no earlier turns itself: those of the traces before it in its session.
ALTER TABLE data.traces ADD COLUMN session_history VARCHAR USING COMPRESSION zstd;
-- Where each document lies in `context`, so that its text is stored once. `start` counts from 0.
ALTER TABLE data.traces ADD COLUMN document_marks
    STRUCT(start BIGINT, length BIGINT, source VARCHAR, origin VARCHAR)[];

-- The import prints a note for each of the following.
-- The prefixes of the attributes, if no importer understands the trace's spans.
ALTER TABLE data.traces ADD COLUMN unknown_dialect VARCHAR;
-- True if the question, the answer or the context is missing because an exporter damaged it.
ALTER TABLE data.traces ADD COLUMN is_damaged BOOLEAN;
-- True if the trace holds separate runs. Its question, answer and context are the last run's.
ALTER TABLE data.traces ADD COLUMN has_several_runs BOOLEAN;
-- The source's own total beside ours, in words, if the two differ.
ALTER TABLE data.traces ADD COLUMN total_mismatch VARCHAR;
