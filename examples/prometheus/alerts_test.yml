# Run with: promtool test rules examples/prometheus/alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: lasting sweeps fire even with a gap, and a burst does not
    interval: 1m
    input_series:
      - series: 'leafprobe_fruitless_scans_per_second{table="app.events",prefix="events"}'
        values: 0x10 40x10 stale 40x10
      - series: 'leafprobe_fruitless_scans_per_second{table="app.events",prefix="run_events"}'
        values: 0x20 900 900 0x10
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 20m
        exp_samples: []
      - expr: count by (alertname, prefix) (ALERTS{alertstate="firing"})
        eval_time: 31m
        exp_samples: [{labels: '{alertname="LeafprobeSweeping",prefix="events"}', value: 1}]

  - name: an entry that stays behind fires once, whatever the causes
    interval: 1m
    input_series:
      - series: 'leafprobe_readers{table="app.events",prefix="run_events",state="stale"}'
        values: 1x20 0x20
      - series: 'leafprobe_broken_seals{table="app.events",prefix="run_events"}'
        values: 0x10 3x30
      - series: 'leafprobe_readers{table="app.events",prefix="events",state="stale"}'
        values: 0x10 1x2 0x28
      - series: 'leafprobe_readers{table="app.events",prefix="events",state="current"}'
        values: 1x10 0x2 1x28
      - series: 'leafprobe_up{table="app.gone",prefix="gone"}'
        values: 0x40
    promql_expr_test:
      - expr: count by (prefix) (ALERTS{alertname="LeafprobeNotKeptUp",alertstate="firing"})
        eval_time: 35m
        exp_samples:
          - {labels: '{prefix="run_events"}', value: 1}
          - {labels: '{prefix="gone"}', value: 1}
