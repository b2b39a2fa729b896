# For promtool test rules, beside deploy/prometheus/alerts.yml.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: only what is broken pages, and at once
    interval: 1m
    input_series:
      - {series: 'p2pdoctor_condition{instance="a",state="corrupt",cause="acs-redirect",confidence="likely"}', values: 1}
      - {series: 'p2pdoctor_condition{instance="b",state="hang"}', values: 1}
      - {series: 'p2pdoctor_condition{instance="c",state="ok"}', values: 1}
      - {series: 'p2pdoctor_condition{instance="d",state="unknown"}', values: 1}
      - {series: 'p2pdoctor_condition{instance="e",state="slow"}', values: 1}
      - {series: 'p2pdoctor_pairs{instance="c",verdict="slow"}', values: 0}
      - {series: 'p2pdoctor_pairs{instance="e",verdict="slow"}', values: 2}
      - {series: 'p2pdoctor_nic_paths{instance="c",verdict="slow"}', values: 0}
      - {series: 'p2pdoctor_nic_paths{instance="f",verdict="slow"}', values: 1}
    alert_rule_test:
      - eval_time: 0m
        alertname: P2PBroken
        exp_alerts:
          - exp_labels: {instance: a, state: corrupt, cause: acs-redirect, confidence: likely, severity: critical}
            exp_annotations:
              summary: "a: corrupt, acs-redirect (likely)"
              description: &advice Keep jobs off this node. p2pdoctor status gives the evidence, and p2pdoctor fix the plan.
          - exp_labels: {instance: b, state: hang, severity: critical}
            exp_annotations: {summary: "b: hang, cause not found", description: *advice}
      - eval_time: 0m
        alertname: P2PSlow
        exp_alerts:
          - exp_labels: {instance: e, verdict: slow, severity: warning}
            exp_annotations:
              summary: "e: slow pairs of GPUs: 2"
              description: Their data is correct. p2pdoctor bench measures them again.
      - eval_time: 0m
        alertname: P2PNicSlow
        exp_alerts:
          - exp_labels: {instance: f, verdict: slow, severity: warning}
            exp_annotations:
              summary: "f: slow paths between GPUs and NICs: 1"
              description: Their data is correct. p2pdoctor bench measures them again.

  - name: a reboot is quiet, and a node that stays unproven is not
    interval: 1m
    input_series:
      - {series: 'p2pdoctor_verdict{instance="rebooted",verdict="unknown"}', values: 1+0x10 0+0x60}
      - {series: 'p2pdoctor_verdict{instance="gated",verdict="unknown"}', values: 1+0x70}
    alert_rule_test:
      - {eval_time: 10m, alertname: P2PUnproven, exp_alerts: []}
      - eval_time: 65m
        alertname: P2PUnproven
        exp_alerts:
          - exp_labels: {instance: gated, verdict: unknown, severity: warning}
            exp_annotations:
              summary: "gated: no check has proven peer-to-peer"
              description: p2pdoctor status says why.

  - name: a file that is no longer written is noticed
    interval: 1m
    input_series:
      - {series: 'p2pdoctor_status_timestamp_seconds{instance="running"}', values: 0+60x30}
      - {series: 'p2pdoctor_status_timestamp_seconds{instance="stopped"}', values: 0+0x30}
    alert_rule_test:
      - {eval_time: 15m, alertname: P2PMetricsStale, exp_alerts: []}
      - eval_time: 25m
        alertname: P2PMetricsStale
        exp_alerts:
          - exp_labels: {instance: stopped, severity: warning}
            exp_annotations:
              summary: "stopped: the metrics of p2pdoctor are out of date"
              description: Look at p2pdoctor-metrics.timer, or at the DaemonSet.
