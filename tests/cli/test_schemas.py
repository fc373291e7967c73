import json
from pathlib import Path

from ciagent.cli.schemas import schemas


def test_published_schemas_match_the_models():
    folder = Path(__file__).parents[2] / "schemas"
    published = {path.name: json.loads(path.read_text()) for path in folder.glob("*.json")}
    assert published == json.loads(json.dumps(schemas())), "run `make generated`"
