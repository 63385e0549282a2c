# Alert rules for the metrics of panelprom. Add this file to Prometheus's rule_files.
groups:
  - name: circuit-breakers
    rules:
      # Asking for "open" would restart the clock at each probe. Only a call can close a
      # circuit, so an idle one may stay open or half-open for ever, and harms nobody.
      # It must have lost a call in the last 90 s, which is less than "for", so a brief
      # outage followed by silence pages nobody. rate() over so short a range would
      # often lack the two samples that it needs when scrapes are a minute apart.
      - alert: CircuitNotClosed
        expr: |
          breakerpanel_state{state="closed"} == 0
            and ignoring (state, outcome) (
              breakerpanel_calls_total{outcome=~"failure|timeout|rejected"} > 0
                unless breakerpanel_calls_total{outcome=~"failure|timeout|rejected"} == breakerpanel_calls_total offset 90s
            )
            unless ignoring (state, force) breakerpanel_forced
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: The circuit of {{ $labels.breaker }} is not closed on {{ $labels.instance }}, and calls are being lost.

      # increase() extrapolates, and makes three closings a little more than 3.
      - alert: CircuitFlapping
        expr: round(increase(breakerpanel_transitions_total{to="closed"}[15m])) > 3
        labels:
          severity: warning
        annotations:
          summary: The circuit of {{ $labels.breaker }} keeps opening and closing on {{ $labels.instance }}.

      - alert: DependencyFailing
        expr: |
          sum by (job, breaker) (rate(breakerpanel_calls_total{outcome=~"failure|timeout"}[5m]))
            / sum by (job, breaker) (rate(breakerpanel_calls_total{outcome=~"success|failure|timeout"}[5m])) > 0.1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls to {{ $labels.breaker }} fail or time out."

      - alert: CallsShed
        expr: |
          sum by (job, breaker) (rate(breakerpanel_calls_total{outcome="shed"}[5m]))
            / sum by (job, breaker) (rate(breakerpanel_calls_total[5m])) > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Limits shed {{ $value | humanizePercentage }} of the calls to {{ $labels.breaker }}.

      - alert: FallbacksFailing
        expr: |
          sum by (job, breaker) (rate(breakerpanel_fallbacks_total{outcome!="success"}[5m]))
            / sum by (job, breaker) (rate(breakerpanel_fallbacks_total[5m])) > 0.1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the fallbacks of {{ $labels.breaker }} give no answer."

      - alert: ForceLeftOn
        expr: breakerpanel_forced{force="open"} == 1
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: The circuit of {{ $labels.breaker }} has been forced open for an hour on {{ $labels.instance }}.
