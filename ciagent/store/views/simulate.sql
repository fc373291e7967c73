CREATE OR REPLACE VIEW ratings AS
SELECT run_id, case_id, run, turn, metric, state, value, label, reason FROM data.ratings;
