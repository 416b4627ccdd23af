apiVersion: runninglake.io/v1alpha1
kind: StorageRule
metadata:
  name: partner-drop
spec:
  watch:
    volume: bronze.partners.drops
    prefix: incoming/
  filters:
    events: [created]
    names: ["*.csv", "**/*.csv.gz"]
    exclude: ["*.tmp"]
    size: {min: 1KiB, max: 5GiB}
  batching: {debounce: 5m, maxFiles: 1000, maxWait: 1h}
  ceilings: {startsPerHour: 30, activeRuns: 5}
  actions:
    - record: {}
  enabled: true
