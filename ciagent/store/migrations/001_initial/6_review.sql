-- Mined checks that a person turned down, so that they are not proposed again.
CREATE TABLE data.declined_checks (
    agent VARCHAR NOT NULL,
    question VARCHAR NOT NULL,  -- as ciagent.spec.question_key gives it
    value VARCHAR NOT NULL
);
