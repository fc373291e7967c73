-- What `--resume` needs in order to finish a run as it was started.
ALTER TABLE data.runs ADD COLUMN settings JSON;
ALTER TABLE data.runs ADD COLUMN resume_command VARCHAR;
ALTER TABLE data.runs ADD COLUMN spent_usd DOUBLE;  -- before the run was interrupted
