import pytest

from tests.ingest.exports import write


@pytest.fixture
def imported(ciagent, sql):
    """Imports documents, which must all be read, and gives the store's traces."""

    def run(*documents, args=()):
        done = ciagent("import", write("export.jsonl", *documents), *args)
        assert done.code == 0, done.text
        return sql(
            "SELECT * FROM traces JOIN (SELECT trace_id, context, retrieval_empty, model, tags "
            "FROM answers) USING (trace_id) ORDER BY trace_id"
        )

    return run
