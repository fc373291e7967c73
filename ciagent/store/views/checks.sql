CREATE OR REPLACE VIEW outcomes AS
SELECT trace_id, run_id, origin, check_name, status, reason, cause, expected, found, source
FROM data.outcomes;

CREATE OR REPLACE VIEW facts AS SELECT kb, path, line, kind, value, about, passage FROM data.facts;
