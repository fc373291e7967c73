CREATE OR REPLACE VIEW outcomes AS
SELECT trace_id, run_id, case_id, run, origin, layer, check_name, by_judge, status, reason, cause,
       expected, found, source
FROM data.outcomes;

CREATE OR REPLACE VIEW facts AS SELECT kb, path, line, kind, value, about, passage FROM data.facts;
