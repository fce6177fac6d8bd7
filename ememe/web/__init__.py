"""What runs in a browser or answers one: the timeline page, `ememe label` and `ememe serve`. Only `cli` uses it.

`pages` puts each page together from `static/`, and `ranking` adds the index. The modules `label_*` are
`ememe label`, and `service_*` are `ememe serve`. Both servers share `hosting`, `limits` and, within this package
alone, `responses`.

`limits` imports nothing slow, since `ememe --help` shows its defaults. `pages` and `service_jobs` need no FastAPI.
"""
