# For `promtool test rules`. Each alert has a series that must fire it and one that must not.
rule_files: [../../examples/watch/alerts.yml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - series: 'rdmascope_incident{instance="a", rule="pfc-storm", severity="error", key="pfc-storm/10.0.0.2", culprit="10.0.0.2"}'
        values: "_ _ 1 1 stale"
      - series: 'rdmascope_incident{instance="a", rule="packet-loss", severity="warning", key="packet-loss/10.0.0.1>10.0.0.2"}'
        values: "1 1 stale"
    alert_rule_test:
      - {eval_time: 1m, alertname: RdmaError}
      - eval_time: 2m
        alertname: RdmaError
        exp_alerts:
          - exp_labels: {instance: a, rule: pfc-storm, severity: critical, key: pfc-storm/10.0.0.2, culprit: 10.0.0.2}
            exp_annotations:
              summary: pfc-storm/10.0.0.2 on a
              description: "At fault: 10.0.0.2. See `rdmascope explain pfc-storm`."
      - {eval_time: 4m, alertname: RdmaError}
      - eval_time: 1m
        alertname: RdmaWarning
        exp_alerts:
          - exp_labels: {instance: a, rule: packet-loss, severity: warning, key: packet-loss/10.0.0.1>10.0.0.2}
            exp_annotations:
              summary: packet-loss/10.0.0.1>10.0.0.2 on a
              description: See `rdmascope explain packet-loss`.
      - {eval_time: 2m, alertname: RdmaWarning}

  - interval: 1m
    input_series:
      - {series: 'rdmascope_paused_seconds_total{sender="02:00:00:00:00:01", priority="3"}', values: 0+15x20}
      - {series: 'rdmascope_paused_seconds_total{sender="02:00:00:00:00:02", priority="3"}', values: 0+3x20}
      - {series: 'up{job="rdmascope", instance="a"}', values: 0x20}
      - {series: 'up{job="rdmascope", instance="b"}', values: 1x20}
      - {series: 'up{job="node", instance="c"}', values: 0x20}
      - {series: 'rdmascope_capture_link_up{instance="a"}', values: 1x20}
      - {series: 'rdmascope_capture_link_up{instance="b"}', values: 0x20}
      - {series: 'rdmascope_frames_total{instance="a"}', values: 0+100000x20}
      - {series: 'rdmascope_frames_total{instance="b"}', values: 0+100000x20}
      - {series: 'rdmascope_frames_total{instance="drops-unknown"}', values: 0+100000x20}
      - {series: 'rdmascope_capture_dropped_frames_total{instance="a"}', values: 0+5000x20}
      - {series: 'rdmascope_capture_dropped_frames_total{instance="b"}', values: 0+10x20}
      - {series: 'rdmascope_saves_total{instance="a", result="failed"}', values: 0x10 1x10}
      - {series: 'rdmascope_saves_total{instance="b", result="failed"}', values: 0x20}
      - {series: 'rdmascope_saves_total{instance="b", result="saved"}', values: 0+1x20}
      - {series: 'rdmascope_lost_events_total{instance="a"}', values: 0x20}
      - {series: 'rdmascope_lost_events_total{instance="b"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 5m, alertname: RdmaLinkOftenPaused}
      - eval_time: 20m
        alertname: RdmaLinkOftenPaused
        exp_alerts:
          - exp_labels: {sender: "02:00:00:00:00:01", priority: "3", severity: warning}
            exp_annotations: {summary: "02:00:00:00:00:01 pauses priority 3 25% of the time"}
      - eval_time: 20m
        alertname: RdmascopeDown
        exp_alerts:
          - exp_labels: {job: rdmascope, instance: a, severity: warning}
            exp_annotations: {summary: The watch on a does not answer}
      - eval_time: 20m
        alertname: RdmascopeLinkDown
        exp_alerts:
          - exp_labels: {instance: b, severity: warning}
            exp_annotations: {summary: The device that b watches is down or gone}
      - eval_time: 20m
        alertname: RdmascopeDropsFrames
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: The watch on a does not keep up; the network did not lose these frames}
      - {eval_time: 9m, alertname: RdmascopeLosesOutput}
      - eval_time: 20m
        alertname: RdmascopeLosesOutput
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: The watch on a could not write captures or events; check its disk}
