ALTER TABLE data.spans ADD COLUMN release VARCHAR;
-- The earlier turns, as a JSON list of {role, content}.
ALTER TABLE data.spans ADD COLUMN history VARCHAR USING COMPRESSION zstd;
-- The documents in `context`, as a JSON list of {length, source}. '' stands for one document
-- without a source.
ALTER TABLE data.spans ADD COLUMN context_marks VARCHAR;
-- The documents in a model call's prompt, as a JSON list of {text, source, origin}.
ALTER TABLE data.spans ADD COLUMN prompt_documents VARCHAR USING COMPRESSION zstd;

ALTER TABLE data.traces ADD COLUMN release VARCHAR;
ALTER TABLE data.traces ADD COLUMN history VARCHAR USING COMPRESSION zstd;
-- For a trace that shows no earlier turns itself: those of the traces before it in its session.
ALTER TABLE data.traces ADD COLUMN session_history VARCHAR USING COMPRESSION zstd;
-- Where each document lies in `context`, so that its text is stored once. `start` counts from 1.
ALTER TABLE data.traces ADD COLUMN document_marks
    STRUCT(start BIGINT, length BIGINT, source VARCHAR, origin VARCHAR)[];
