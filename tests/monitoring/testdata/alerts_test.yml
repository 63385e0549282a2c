# For promtool test rules. Each series has a sample every interval.
rule_files:
  - ../../../monitoring/alerts.yml

tests:
  - name: a circuit alerts while it loses calls, and not once it is idle
    interval: 1m
    input_series:
      - { series: 'breakerpanel_state{breaker="busy",instance="a",state="closed"}', values: 0x60 }
      - { series: 'breakerpanel_calls_total{breaker="busy",instance="a",outcome="rejected"}', values: 0+10x60 }
      # Open or half-open, it is not closed. Its calls stop after five minutes.
      - { series: 'breakerpanel_state{breaker="idle",instance="a",state="closed"}', values: 0x60 }
      - { series: 'breakerpanel_calls_total{breaker="idle",instance="a",outcome="rejected"}', values: 0+10x5 50x54 }
      # Under reset-timeout = auto, each of a few calls is a probe, and none is rejected.
      - { series: 'breakerpanel_state{breaker="probed",instance="a",state="closed"}', values: 0x60 }
      - { series: 'breakerpanel_calls_total{breaker="probed",instance="a",outcome="timeout"}', values: 0+1x60 }
      - { series: 'breakerpanel_state{breaker="forced",instance="a",state="closed"}', values: 0x70 }
      - { series: 'breakerpanel_calls_total{breaker="forced",instance="a",outcome="rejected"}', values: 0+10x70 }
      - { series: 'breakerpanel_forced{breaker="forced",instance="a",force="open"}', values: 1x70 }
    promql_expr_test:
      - expr: count(ALERTS{alertname="CircuitNotClosed",alertstate="firing"})
        eval_time: 2m
        exp_samples: []
      - expr: count by (breaker) (ALERTS{alertname="CircuitNotClosed",alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - { labels: '{breaker="busy"}', value: 1 }
          - { labels: '{breaker="idle"}', value: 1 }
          - { labels: '{breaker="probed"}', value: 1 }
    alert_rule_test:
      - alertname: CircuitNotClosed
        eval_time: 11m
        exp_alerts:
          - exp_labels: { breaker: busy, instance: a, state: closed, severity: critical }
            exp_annotations: { summary: "The circuit of busy is not closed on a, and calls are being lost." }
          - exp_labels: { breaker: probed, instance: a, state: closed, severity: critical }
            exp_annotations: { summary: "The circuit of probed is not closed on a, and calls are being lost." }
      - alertname: ForceLeftOn
        eval_time: 59m
      - alertname: ForceLeftOn
        eval_time: 61m
        exp_alerts:
          - exp_labels: { breaker: forced, instance: a, force: open, severity: warning }
            exp_annotations: { summary: The circuit of forced has been forced open for an hour on a. }

  - name: a brief outage that leaves an idle circuit open never alerts
    interval: 1m
    input_series:
      - { series: 'breakerpanel_state{breaker="db",instance="a",state="closed"}', values: 1x4 0x20 }
      - { series: 'breakerpanel_calls_total{breaker="db",instance="a",outcome="failure"}', values: 0x4 10x20 }
    promql_expr_test:
      - expr: max_over_time(ALERTS{alertname="CircuitNotClosed",alertstate="firing"}[20m])
        eval_time: 20m
        exp_samples: []

  - name: one recovery is no flapping, and flapping that has stopped is over
    interval: 1m
    input_series:
      - { series: 'breakerpanel_transitions_total{breaker="once",instance="a",to="closed"}', values: 0x5 1x40 }
      - { series: 'breakerpanel_transitions_total{breaker="db",instance="a",to="closed"}', values: 0+1x10 10x35 }
    alert_rule_test:
      - alertname: CircuitFlapping
        eval_time: 10m
        exp_alerts:
          - exp_labels: { breaker: db, instance: a, to: closed, severity: warning }
            exp_annotations: { summary: The circuit of db keeps opening and closing on a. }
      - alertname: CircuitFlapping
        eval_time: 30m

  - name: three recoveries are no flapping, though the samples do not span the whole range
    interval: 70s
    input_series:
      - { series: 'breakerpanel_transitions_total{breaker="db",instance="a",to="closed"}', values: 0x20 1 2 3x20 }
    alert_rule_test:
      - alertname: CircuitFlapping
        eval_time: 30m

  - name: shares are of all instances, and no calls is no share
    interval: 1m
    input_series:
      - { series: 'breakerpanel_calls_total{breaker="db",instance="a",outcome="success"}', values: 0+60x20 }
      - { series: 'breakerpanel_calls_total{breaker="db",instance="b",outcome="timeout"}', values: 0+20x20 }
      - { series: 'breakerpanel_calls_total{breaker="db",instance="b",outcome="shed"}', values: 0+20x20 }
      - { series: 'breakerpanel_calls_total{breaker="fine",instance="a",outcome="success"}', values: 0+99x20 }
      - { series: 'breakerpanel_calls_total{breaker="fine",instance="b",outcome="failure"}', values: 0+1x20 }
      - { series: 'breakerpanel_calls_total{breaker="idle",instance="a",outcome="failure"}', values: 7x20 }
      - { series: 'breakerpanel_fallbacks_total{breaker="db",instance="a",outcome="success"}', values: 0+20x20 }
      - { series: 'breakerpanel_fallbacks_total{breaker="db",instance="a",outcome="rejected"}', values: 0+20x20 }
    alert_rule_test:
      - alertname: DependencyFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: { breaker: db, severity: warning }
            exp_annotations: { summary: 25% of the calls to db fail or time out. }
      - alertname: CallsShed
        eval_time: 15m
        exp_alerts:
          - exp_labels: { breaker: db, severity: warning }
            exp_annotations: { summary: Limits shed 20% of the calls to db. }
      - alertname: FallbacksFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: { breaker: db, severity: warning }
            exp_annotations: { summary: 50% of the fallbacks of db give no answer. }
