snapshots:
  - name: history
    relation: source('raw', 'trips')
    config: {unique_key: id, strategy: check, check_cols: [km]}
