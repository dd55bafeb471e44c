# Alert rules for the output of `leafprobe stats --prometheus`, taken once a minute.
# docs/monitoring.md explains them.
groups:
  - name: leafprobe
    rules:
      # The median of ten minutes passes over a burst, such as `leafprobe verify`, and over a gap.
      - alert: LeafprobeSweeping
        expr: quantile_over_time(0.5, leafprobe_fruitless_scans_per_second[10m]) > 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Reads of {{ $labels.table }} ({{ $labels.prefix }}) are sweeping"
          description: >-
            About {{ $value | humanize }} statements a second search most leaves in vain.
            Run `leafprobe status`, and then `leafprobe advise`.

      # A watcher mends stale readers and seals by itself, so this gives it half an hour.
      - alert: LeafprobeNotKeptUp
        expr: >-
          max without (state) (leafprobe_readers{state=~"stale|missing"}) == 1
          or leafprobe_broken_seals > 0
          or leafprobe_outdated_seals > 0
          or leafprobe_overdue_leaves > 0
          or leafprobe_up == 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "The readers or seals of {{ $labels.table }} ({{ $labels.prefix }}) are behind"
          description: >-
            Run `leafprobe status` to see why, and check that `leafprobe watch` is running.
