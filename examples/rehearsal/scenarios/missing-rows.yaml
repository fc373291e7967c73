description: The largest warehouse is missing from the stock count.
tags: [data]
changes:
  - drop_rows: {file: data/stock.parquet, where: {warehouse: Leeds}}
questions:
  - agent: analyst
    ask: Which warehouse has the most units in stock?
    must_contain: Porto
    must_not_contain: Leeds
