"""`ciagent ui`: the store in a browser.

`server` listens, `guard` controls access, and `app` lists the routes. Each other module has the
views of one tab: functions from the `UiProject` and a request's `Fields` to a `Page`.
"""
