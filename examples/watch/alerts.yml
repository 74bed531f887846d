# Prometheus alert rules for `rdmascope watch --metrics`, scraped by a job named rdmascope.
# The watch has already let each incident settle, so its alerts need no `for`.
groups:
  - name: rdmascope
    rules:
      - alert: RdmaError
        expr: rdmascope_incident{severity="error"}
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.key }} on {{ $labels.instance }}"
          description: "{{ with $labels.culprit }}At fault: {{ . }}. {{ end }}See `rdmascope explain {{ $labels.rule }}`."

      - alert: RdmaWarning
        expr: rdmascope_incident{severity="warning"}
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.key }} on {{ $labels.instance }}"
          description: "{{ with $labels.culprit }}At fault: {{ . }}. {{ end }}See `rdmascope explain {{ $labels.rule }}`."

      - alert: RdmaLinkOftenPaused
        expr: rate(rdmascope_paused_seconds_total{sender!="other"}[5m]) > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.sender }} pauses priority {{ $labels.priority }} {{ $value | humanizePercentage }} of the time"

      # The rest are about the watch itself. While one fires, a fault may go unseen or unsaved.
      - alert: RdmascopeDown
        expr: up{job="rdmascope"} == 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "The watch on {{ $labels.instance }} does not answer"

      - alert: RdmascopeLinkDown
        expr: rdmascope_capture_link_up == 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "The device that {{ $labels.instance }} watches is down or gone"

      - alert: RdmascopeDropsFrames
        expr: >
          rate(rdmascope_capture_dropped_frames_total[5m])
          > 0.01 * rate(rdmascope_frames_total[5m])
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The watch on {{ $labels.instance }} does not keep up; the network did not lose these frames"

      - alert: RdmascopeLosesOutput
        expr: >
          sum without (result) (increase(rdmascope_saves_total{result="failed"}[15m]))
          + increase(rdmascope_lost_events_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "The watch on {{ $labels.instance }} could not write captures or events; check its disk"
