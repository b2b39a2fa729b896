# Rules over the metrics of `p2pdoctor status --format prometheus`. List this file in rule_files.
groups:
  - name: p2pdoctor
    rules:
      - alert: P2PBroken
        expr: p2pdoctor_condition{state=~"hang|corrupt|error|faulty|problem"} == 1
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ $labels.instance }}: {{ $labels.state }},
            {{ if $labels.cause }}{{ $labels.cause }} ({{ $labels.confidence }}){{ else }}cause not found{{ end }}
          description: Keep jobs off this node. p2pdoctor status gives the evidence, and p2pdoctor fix the plan.

      - alert: P2PSlow
        expr: p2pdoctor_pairs{verdict="slow"} > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }}: slow pairs of GPUs: {{ $value }}"
          description: Their data is correct. p2pdoctor bench measures them again.

      - alert: P2PNicSlow
        expr: p2pdoctor_nic_paths{verdict="slow"} > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }}: slow paths between GPUs and NICs: {{ $value }}"
          description: Their data is correct. p2pdoctor bench measures them again.

      - alert: P2PUnproven
        expr: p2pdoctor_verdict{verdict="unknown"} == 1
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }}: no check has proven peer-to-peer"
          description: p2pdoctor status says why.

      # Without this, a node whose timer has stopped would show its last verdict for ever.
      - alert: P2PMetricsStale
        expr: time() - p2pdoctor_status_timestamp_seconds > 900
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }}: the metrics of p2pdoctor are out of date"
          description: Look at p2pdoctor-metrics.timer, or at the DaemonSet.
