sources:
  - name: raw
    schema: main
    tables: [{name: trips}]
models:
  - name: merged
    description: Each trip's latest state
    columns:
      - {name: id, description: The key, data_tests: [unique, not_null]}
