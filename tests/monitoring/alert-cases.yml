# For `promtool test rules`. Each series has a sample a minute, the least that the rules need.
rule_files: [../../examples/weft-alerts.yml]
evaluation_interval: 30s

tests:
  - name: a stalled job raises one alert, and a job that moves data raises none
    interval: 1m
    input_series:
      - {series: 'weft_longest_wait_seconds{instance="a",pid="1",job_id="7",peer="b"}', values: 0+60x9}
      - {series: 'weft_longest_wait_seconds{instance="b",pid="1",job_id="7",peer="c"}', values: 0+60x9}
      - {series: 'weft_sent_bytes_total{instance="a",pid="1",job_id="7"}', values: 5+0x9}
      - {series: 'weft_received_bytes_total{instance="a",pid="1",job_id="7"}', values: 5+0x9}
      - {series: 'weft_longest_wait_seconds{instance="a",pid="2",job_id="8",peer="b"}', values: 0+60x9}
      - {series: 'weft_sent_bytes_total{instance="a",pid="2",job_id="8"}', values: 5+0x9}
      - {series: 'weft_received_bytes_total{instance="a",pid="2",job_id="8"}', values: 5+5x9}
    alert_rule_test:
      - {eval_time: 2m, alertname: WeftJobStalled}
      - eval_time: 3m
        alertname: WeftJobStalled
        exp_alerts:
          - exp_labels: {severity: critical, job_id: "7"}
            exp_annotations:
              summary: Job 7 has waited 3m 0s for a peer.
              description: &why Run `weft why` on the job's hosts to find the rank that holds it up.

  - name: a job without an id is not hidden by another that runs
    interval: 1m
    input_series:
      - {series: 'weft_longest_wait_seconds{instance="a",pid="1",peer="b"}', values: 0+60x3 0}
      - {series: 'weft_sent_bytes_total{instance="a",pid="2"}', values: 5+5x9}
      - {series: 'weft_received_bytes_total{instance="a",pid="2"}', values: 5+5x9}
    alert_rule_test:
      - eval_time: 3m
        alertname: WeftJobStalled
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: A job has waited 3m 0s for a peer., description: *why}
      - {eval_time: 4m, alertname: WeftJobStalled}

  - name: a path raises its alert once its state has lasted, and until it ends
    interval: 1m
    input_series:
      - {series: 'weft_paths_down{instance="a",pid="1",nic="n0"}', values: 0 1 1 0}
      - {series: 'weft_paths_down{instance="a",pid="2",nic="n0"}', values: 0 2 2 0}
      - {series: 'weft_paths_silent{instance="a",pid="1",nic="n1"}', values: 0 1 1 0}
      - {series: 'weft_paths_slow{instance="a",pid="1",nic="n2"}', values: 0 1 1 0}
      - {series: 'weft_paths_slow{instance="a",pid="1",nic="n3"}', values: 0 1 0 0}
    promql_expr_test:
      - {eval_time: 1m, expr: &firing 'sum by (alertname, nic) (ALERTS{alertstate="firing"})'}
      - eval_time: 2m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="WeftPathDown",nic="n0"}', value: 1}
          - {labels: '{alertname="WeftPathSilent",nic="n1"}', value: 1}
          - {labels: '{alertname="WeftRailSlow",nic="n2"}', value: 1}
      - {eval_time: 3m, expr: *firing}

  - name: errors count when they grow, and when a series starts above zero, even if its job dies
    interval: 1m
    input_series:
      - {series: 'weft_errors_total{instance="a",pid="1",nic="none"}', values: 0+0x30}
      - {series: 'weft_errors_total{instance="a",pid="1",nic="grows"}', values: 0+0x9 2+0x20}
      - {series: 'weft_errors_total{instance="a",pid="2",nic="new"}', values: _x10 3+0x20}
      - {series: 'weft_errors_total{instance="a",pid="3",nic="dies"}', values: _x10 3 stale}
      - {series: 'weft_errors_total{instance="a",pid="4",nic="gap"}', values: 3 stale _x8 3+0x20}
    promql_expr_test:
      - {eval_time: 9m, expr: *firing}
      - eval_time: 12m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="WeftErrors",nic="grows"}', value: 1}
          - {labels: '{alertname="WeftErrors",nic="new"}', value: 1}
          - {labels: '{alertname="WeftErrors",nic="dies"}', value: 1}
      - {eval_time: 16m, expr: *firing}

  - name: only weft's own exporters are missed
    interval: 1m
    input_series:
      - {series: 'up{job="weft",instance="a"}', values: 1 0 0 0}
      - {series: 'up{job="weft",instance="b"}', values: 1 1 0 1}
      - {series: 'up{job="node",instance="c"}', values: 0 0 0 0}
    promql_expr_test:
      - {eval_time: 2m, expr: *firing}
      - eval_time: 3m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="WeftExporterDown"}', value: 1}
