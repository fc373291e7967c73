from tests.report.html.shop import original, shop  # noqa: F401
