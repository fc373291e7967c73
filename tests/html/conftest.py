from tests.html.shop import original, shop  # noqa: F401
