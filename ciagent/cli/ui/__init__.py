"""`ciagent ui`: the store in a browser.

`server` listens, `guard` decides who gets in, and `app` lists the routes. Each other module has the
views of one tab: functions from the `Project` and a request's `Fields` to a `Page`.
"""
